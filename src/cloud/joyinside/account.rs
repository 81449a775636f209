//! Tokens, and the registration that happens once in a device's life.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use hmac::{Hmac, KeyInit, Mac};
use hyper::{HeaderMap, StatusCode};
use serde_json::{Value, json};
use tokio::time::Instant;
use uuid::Uuid;

use super::JoyInside;
use super::settings::{Bot, Credentials, Registration, Settings};
use crate::cloud::dialect::{Dialect, number};
use crate::cloud::fault::{Cause, Fault, of_status};
use crate::cloud::service::{Address, Context, Service, authorization, below, reveal};
use crate::config::json::text;
use crate::config::{as_text, conceal};
use crate::conversation::Mode;
use crate::system::Blocking;
use crate::tools::Catalogue;

/// Holds each `botId` that was ever given, under `VENDOR/PRODUCT/DEVICE`.
const STATE_FILE: &str = "joyinside";
const RENEW_EARLY: Duration = Duration::from_secs(300);

pub struct Account {
    settings: Settings,
    /// The cloud's key to the dialogue so far. It outlasts connections.
    session: Uuid,
    registered: Option<String>,
    token: Option<Token>,
    disk: Blocking<()>,
}

#[derive(Debug, PartialEq)]
struct Token {
    text: String,
    renew_at: Instant,
}

impl Service for Account {
    fn prepare<'a>(&'a mut self, context: &'a Context) -> BoxFuture<'a, Result<Address, Fault>> {
        Box::pin(async move {
            let bot_id = match self.settings.bot.clone() {
                Bot::Known(bot_id) => bot_id,
                Bot::ToRegister(registration) => {
                    self.registered_bot(&registration, context).await?
                }
            };
            let token = match self
                .token
                .take()
                .filter(|token| Instant::now() < token.renew_at)
            {
                Some(token) => token,
                None => self.fetch_token(("botId", &bot_id), context).await?,
            };
            let headers = authorization(&self.token.insert(token).text)?;
            let mut url = self.settings.url.clone();
            url.query_pairs_mut()
                .append_pair("botId", &bot_id)
                .append_pair("sessionId", &format!("{bot_id}_{}", self.session))
                .append_pair("requestId", &Uuid::new_v4().to_string())
                .append_pair("uid", &context.profile.client_id)
                .extend_pairs(
                    (context.profile.mode == Mode::Manual).then_some(("needManualCall", "true")),
                );
            Ok(Address { url, headers })
        })
    }

    fn dialect(&self, context: &Context, catalogue: Arc<Catalogue>) -> Box<dyn Dialect> {
        Box::new(JoyInside::new(
            self.settings.codec,
            self.settings.binary,
            &context.profile.client_id,
            catalogue,
        ))
    }

    fn distrust(&mut self, cause: Cause) {
        self.token.take_if(|_| cause != Cause::Unreachable);
    }
}

impl Account {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            session: Uuid::new_v4(),
            registered: None,
            token: None,
            disk: Blocking::new(()),
        }
    }

    async fn registered_bot(
        &mut self,
        registration: &Registration,
        context: &Context,
    ) -> Result<String, Fault> {
        let key = format!(
            "{}/{}/{}",
            registration.vendor_id, registration.product.1, context.profile.device_id
        );
        let store = context.store.clone();
        let loaded = self
            .disk
            .run(move |()| store.load::<BTreeMap<String, String>>(STATE_FILE))
            .await;
        let mut bots = match (loaded, &self.registered) {
            (Ok(Ok(bots)), _) => bots.unwrap_or_default(),
            (_, Some(bot_id)) => return Ok(bot_id.clone()),
            // Nobody knows what a second registration does, so none is risked.
            _ => return Err(Cause::Configuration.because("the stored botId cannot be read")),
        };
        let bot_id = match bots.get(&key).or(self.registered.as_ref()) {
            Some(bot_id) => bot_id.clone(),
            None => self.register(registration, context).await?,
        };
        self.registered = Some(bot_id.clone());
        if bots.insert(key, bot_id.clone()).is_none() {
            // The store reports a failure, and the next connection tries again.
            let store = context.store.clone();
            let _ = self.disk.run(move |()| store.save(STATE_FILE, &bots)).await;
        }
        Ok(bot_id)
    }

    async fn register(
        &self,
        registration: &Registration,
        context: &Context,
    ) -> Result<String, Fault> {
        let Registration {
            vendor_id,
            product: (product_key, product),
            device_type,
        } = registration;
        let token = self.fetch_token(("vendorId", vendor_id), context).await?;
        let (device_id, name) = (&context.profile.device_id, &context.profile.name);
        let body = json!({ "vendorId": vendor_id, *product_key: product, "deviceId": device_id, "type": device_type, "name": name });
        let url = below(&self.settings.api_url, &["device", "register"]);
        let (status, reply) = context
            .post(&url, authorization(&token.text)?, &body)
            .await?;
        match (status, text(&reply["data"])) {
            (StatusCode::OK, bot_id) if reply["state"] == "SUCCESS" && !bot_id.is_empty() => {
                log::info!("registered with JoyInside as {bot_id}");
                Ok(bot_id.to_owned())
            }
            (StatusCode::OK, _) => {
                let (code, cause) = (as_text(&reply["code"]), text(&reply["result"]));
                Err(Cause::Rejected.because(format!(
                    "JoyInside rejected the registration with code {code}: {cause}"
                )))
            }
            _ => Err(of_status("JoyInside", status)),
        }
    }

    /// Signing anew also renews a token, so the refresh token is never needed.
    async fn fetch_token(
        &self,
        (id_key, id): (&str, &str),
        context: &Context,
    ) -> Result<Token, Fault> {
        let (access_key, secret_key) = match &self.settings.credentials {
            Credentials::Token(token) => {
                return Ok(Token {
                    text: reveal(token).await?,
                    renew_at: Instant::now(),
                });
            }
            Credentials::Keys {
                access_key,
                secret_key,
            } => (reveal(access_key).await?, reveal(secret_key).await?),
        };
        let (nonce, timestamp) = (
            Uuid::new_v4().to_string(),
            jiff::Timestamp::now().as_millisecond().to_string(),
        );
        let body = json!({
            "accessKeyId": access_key, "accessNonce": nonce, "accessTimestamp": timestamp, "accessVersion": "V2",
            "accessSign": sign(&access_key, &secret_key, &nonce, &timestamp), id_key: id,
        });
        let (status, reply) = context
            .post(
                &below(&self.settings.api_url, &["auth", "getToken"]),
                HeaderMap::new(),
                &body,
            )
            .await?;
        read_token(status, &reply, Instant::now())
    }
}

pub fn sign(access_key: &str, secret_key: &str, nonce: &str, timestamp: &str) -> String {
    let message = format!(
        "accesskeyid={access_key}&accessnonce={nonce}&accesstimestamp={timestamp}&accessversion=V2"
    );
    // HMAC takes a key of any length.
    let mac = Hmac::<md5::Md5>::new_from_slice(secret_key.as_bytes());
    mac.map(|mac| hex::encode(mac.chain_update(message).finalize().into_bytes()))
        .unwrap_or_default()
}

fn read_token(status: StatusCode, reply: &Value, now: Instant) -> Result<Token, Fault> {
    const DOCUMENTED_SECONDS: i64 = 7200;
    const WEEK: i64 = 7 * 24 * 3600;
    let token = text(&reply["accessToken"]);
    if !token.is_empty() {
        conceal(token);
        let lifetime = Duration::from_secs(
            number(&reply["expireIn"])
                .unwrap_or(DOCUMENTED_SECONDS)
                .clamp(0, WEEK) as u64,
        );
        return Ok(Token {
            text: token.to_owned(),
            renew_at: now + lifetime.saturating_sub(RENEW_EARLY),
        });
    }
    let today = jiff::Timestamp::now().strftime("%Y-%m-%d %H:%M UTC");
    Err(match number(&reply["code"]) {
        Some(1001) => {
            Cause::Configuration.because("JoyInside finds a key or an id empty (code 1001)")
        }
        Some(1003) => Cause::Clock.because(format!(
            "the clock is wrong: it reads {today}, over 15 minutes from JoyInside's (code 1003)"
        )),
        Some(1004) => Cause::Rejected
            .because("JoyInside rejected the vendor_id or bot_id as unknown (code 1004)"),
        Some(1005) => Cause::Rejected.because(
            "JoyInside rejected the signature: check access_key and secret_key (code 1005)",
        ),
        _ if status != StatusCode::OK => of_status("JoyInside", status),
        _ => Cause::Protocol.because(format!(
            "JoyInside gave no token (code {}): {}",
            as_text(&reply["code"]),
            text(&reply["msg"])
        )),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_signature_matches_the_known_vector() {
        let signature = sign(
            "demo-access-key",
            "demo-secret-key",
            "00000000-1111-4222-8333-444444444444",
            "1767225600000",
        );
        assert_eq!(signature, "ea72327e1d1c62a7556fe890f90acf57");
    }

    #[test]
    fn a_token_is_renewed_five_minutes_early_and_each_refusal_reads_as_what_it_is() {
        let now = Instant::now();
        let read = |reply| read_token(StatusCode::OK, &reply, now);
        let token =
            read(json!({ "code": "200", "accessToken": "a", "expireIn": "28800" })).unwrap();
        assert_eq!(
            token,
            Token {
                text: "a".into(),
                renew_at: now + Duration::from_secs(28_500)
            }
        );
        for (code, cause) in [
            (1001, Cause::Configuration),
            (1003, Cause::Clock),
            (1005, Cause::Rejected),
            (1006, Cause::Protocol),
        ] {
            assert_eq!(read(json!({ "code": code })).unwrap_err().kind, cause);
        }
    }
}
