//! The "OTA" request, which says where to connect, and the activation that it may ask for.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use hmac::{Hmac, KeyInit, Mac};
use hyper::{HeaderMap, StatusCode};
use serde_json::{Value, json};
use url::Url;

use super::{Framing, Xiaozhi};
use crate::cloud::Profile;
use crate::cloud::dialect::{Dialect, number};
use crate::cloud::fault::{Cause, Fault, of_status};
use crate::cloud::service::{
    Activation, Address, Context, Service, authorization, below, headers, reveal,
};
use crate::config::json::text;
use crate::config::{HTTP, Secret, Table, WEBSOCKET, as_text, conceal, excerpt, parse_url};
use crate::tools::Catalogue;

pub const KEYS: &[&str] = &[
    "url",
    "ota_url",
    "token",
    "framing",
    "serial_number",
    "activation_key",
];

const POLLS: usize = 10;
const WHILE_WAITING: Duration = Duration::from_secs(3);
const AFTER_AN_ERROR: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub url: Option<Url>,
    pub ota_url: Option<Url>,
    token: Option<Secret>,
    framing: Option<Framing>,
    /// A serial number and its key, for version 2 of the activation.
    factory: Option<(String, Secret)>,
}

impl Settings {
    pub fn read(table: Table<'_>) -> Option<Self> {
        if !table.has("url") && !table.has("ota_url") {
            table
                .field
                .error("Xiaozhi needs `url`, or `ota_url` to ask for one");
        }
        let has_factory = table.has("serial_number") || table.has("activation_key");
        Some(Self {
            url: table.at("url").and_then(|field| field.url(WEBSOCKET)),
            ota_url: table.at("ota_url").and_then(|field| field.url(HTTP)),
            token: table.get("token"),
            framing: table.within("framing", 1..=3).and_then(Framing::of_version),
            factory: has_factory
                .then(|| {
                    table
                        .need("serial_number")
                        .zip(table.need("activation_key"))
                })
                .flatten(),
        })
    }
}

pub struct Bootstrap {
    settings: Settings,
    grant: Option<Grant>,
    is_grant_trusted: bool,
}

/// What the OTA reply says of the socket.
#[derive(Debug, PartialEq)]
struct Grant {
    url: Option<Url>,
    token: Option<String>,
    framing: Option<Framing>,
}

impl Service for Bootstrap {
    fn prepare<'a>(&'a mut self, context: &'a Context) -> BoxFuture<'a, Result<Address, Fault>> {
        Box::pin(async move {
            if let Some(ota_url) = self
                .settings
                .ota_url
                .as_ref()
                .filter(|_| !self.is_grant_trusted)
            {
                match self.bootstrap(ota_url, context).await {
                    Ok(grant) => (self.grant, self.is_grant_trusted) = (Some(grant), true),
                    // The voice server may well be up while the OTA server is not.
                    Err(fault) if self.url().is_some() => {
                        log::debug!("going on without the OTA reply: {}", fault.message)
                    }
                    Err(fault) => return Err(fault),
                }
            }
            let unusable = || {
                Cause::Protocol.because(
                    "the OTA reply offers no WebSocket URL, and MQTT is not supported: set `url`",
                )
            };
            let url = self.url().ok_or_else(unusable)?.clone();
            let token = match (
                self.grant.as_ref().and_then(|grant| grant.token.clone()),
                &self.settings.token,
            ) {
                (Some(granted), _) => granted,
                (None, Some(configured)) => reveal(configured).await?,
                (None, None) => String::new(),
            };
            let mut headers = identity_headers(&context.profile, self.framing())?;
            headers.extend(authorization(&token)?);
            Ok(Address { url, headers })
        })
    }

    fn dialect(&self, context: &Context, catalogue: Arc<Catalogue>) -> Box<dyn Dialect> {
        Box::new(Xiaozhi::new(
            self.framing(),
            context.profile.mode,
            catalogue,
        ))
    }

    fn distrust(&mut self, _cause: Cause) {
        self.is_grant_trusted = false;
    }
}

impl Bootstrap {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            grant: None,
            is_grant_trusted: false,
        }
    }

    fn url(&self) -> Option<&Url> {
        self.grant
            .as_ref()
            .and_then(|grant| grant.url.as_ref())
            .or(self.settings.url.as_ref())
    }

    fn framing(&self) -> Framing {
        self.settings
            .framing
            .or_else(|| self.grant.as_ref()?.framing)
            .unwrap_or(Framing::Bare)
    }

    /// Returns once the device is activated, however long its owner takes.
    async fn bootstrap(&self, ota_url: &Url, context: &Context) -> Result<Grant, Fault> {
        let (headers, body) = (
            self.request_headers(&context.profile)?,
            description(&context.profile),
        );
        loop {
            let (status, reply) = context.post(ota_url, headers.clone(), &body).await?;
            let grant = read_grant(status, &reply)?;
            if let Some(milliseconds) = number(&reply["server_time"]["timestamp"]) {
                context.note_server_time(milliseconds / 1000);
            }
            let offset = number(&reply["server_time"]["timezone_offset"]);
            let offset = offset.and_then(|minutes| i32::try_from(minutes).ok());
            context
                .status
                .send_modify(|status| status.timezone_offset_minutes = offset);
            let (code, challenge) = (
                &reply["activation"]["code"],
                text(&reply["activation"]["challenge"]),
            );
            let code = if code.is_null() {
                String::new()
            } else {
                excerpt(&as_text(code))
            };
            if code.is_empty() && challenge.is_empty() {
                context.show_activation(None).await;
                return Ok(grant);
            }
            context
                .show_activation(Some(Activation {
                    code,
                    message: excerpt(text(&reply["activation"]["message"])),
                }))
                .await;
            if challenge.is_empty() {
                tokio::time::sleep(WHILE_WAITING).await;
            } else {
                self.poll(&below(ota_url, &["activate"]), &headers, challenge, context)
                    .await?;
            }
        }
    }

    async fn poll(
        &self,
        url: &Url,
        headers: &HeaderMap,
        challenge: &str,
        context: &Context,
    ) -> Result<(), Fault> {
        let proof = match &self.settings.factory {
            Some((serial_number, key)) => proof(serial_number, &reveal(key).await?, challenge)?,
            None => json!({}),
        };
        for _ in 0..POLLS {
            let (wait, is_bound) = match context.post(url, headers.clone(), &proof).await?.0 {
                // Even so, a server that says yes here and no to the next OTA request must not be asked without a pause.
                StatusCode::OK => (Duration::from_millis(500), true),
                StatusCode::ACCEPTED => (WHILE_WAITING, false),
                _ => (AFTER_AN_ERROR, false),
            };
            tokio::time::sleep(wait).await;
            if is_bound {
                break;
            }
        }
        Ok(())
    }

    fn request_headers(&self, profile: &Profile) -> Result<HeaderMap, Fault> {
        let serial_number = self
            .settings
            .factory
            .as_ref()
            .map(|(serial_number, _)| ("serial-number", serial_number.as_str()));
        let always = [
            ("device-id", profile.device_id.as_str()),
            ("client-id", &profile.client_id),
            (
                "activation-version",
                if serial_number.is_some() { "2" } else { "1" },
            ),
            (
                "user-agent",
                concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION")),
            ),
            ("accept-language", &profile.language),
        ];
        headers(always.into_iter().chain(serial_number))
    }
}

pub fn identity_headers(profile: &Profile, framing: Framing) -> Result<HeaderMap, Fault> {
    let version = framing.version().to_string();
    headers([
        ("protocol-version", &*version),
        ("device-id", &profile.device_id),
        ("client-id", &profile.client_id),
    ])
}

fn description(profile: &Profile) -> Value {
    json!({
        "version": 2,
        "language": profile.language,
        "mac_address": profile.device_id,
        "uuid": profile.client_id,
        "application": { "name": env!("CARGO_PKG_NAME"), "version": env!("CARGO_PKG_VERSION") },
        "board": { "type": env!("CARGO_PKG_NAME"), "name": profile.name, "mac": profile.device_id },
    })
}

fn read_grant(status: StatusCode, reply: &Value) -> Result<Grant, Fault> {
    if status != StatusCode::OK {
        return Err(of_status("the OTA server", status));
    }
    if !reply.is_object() {
        return Err(Cause::Protocol.because("the OTA server's reply is not JSON: check `ota_url`"));
    }
    // Both known servers report failure under status 200.
    let error = Some(&reply["error"]).filter(|error| !error.is_null() && *error != "");
    if let Some(cause) = error.or((reply["success"] == false).then(|| &reply["message"])) {
        return Err(Cause::Rejected.because(format!(
            "the OTA server rejected the request: {}",
            as_text(cause)
        )));
    }
    let websocket = &reply["websocket"];
    Ok(Grant {
        url: parse_url(text(&websocket["url"]), WEBSOCKET),
        token: Some(text(&websocket["token"]))
            .filter(|token| !token.is_empty())
            .inspect(|token| conceal(token))
            .map(str::to_owned),
        framing: number(&websocket["version"]).and_then(Framing::of_version),
    })
}

fn proof(serial_number: &str, key: &str, challenge: &str) -> Result<Value, Fault> {
    let mac = Hmac::<sha2::Sha256>::new_from_slice(key.as_bytes())
        .map_err(|error| Cause::Configuration.because(error.to_string()))?;
    let hmac = hex::encode(mac.chain_update(challenge).finalize().into_bytes());
    Ok(
        json!({ "algorithm": "hmac-sha256", "serial_number": serial_number, "challenge": challenge, "hmac": hmac }),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_captured_ota_replies_give_a_grant_and_a_refusal() {
        let replies = crate::cloud::tests::capture("ota")
            .into_iter()
            .filter(|line| line["http_status"] == 200);
        let grants: Vec<_> = replies
            .map(|line| {
                read_grant(
                    StatusCode::OK,
                    &serde_json::from_str(text(&line["body"])).unwrap(),
                )
            })
            .collect();
        let granted = Grant {
            url: "ws://127.0.0.1:8000/xiaozhi/v1/".parse().ok(),
            token: Some("test-ws-token".into()),
            framing: None,
        };
        assert_eq!(
            grants,
            [
                Ok(granted),
                Err(Cause::Rejected.because("the OTA server rejected the request: request error."))
            ]
        );
    }

    #[test]
    fn the_proof_is_the_hmac_of_rfc_4231() {
        let proof = proof("SN-1", "Jefe", "what do ya want for nothing?").unwrap();
        assert_eq!(
            proof["hmac"],
            "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"
        );
    }
}
