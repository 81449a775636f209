//! Fetches JoyInside's access tokens.

use std::time::Duration;

use hmac::{Hmac, KeyInit, Mac};
use hyper::{HeaderMap, StatusCode};
use serde_json::json;
use tokio::time::Instant;
use uuid::Uuid;

use super::settings::{Credentials, Settings};
use crate::backend::dialect::number;
use crate::backend::fault::{Fault, FaultKind};
use crate::backend::http::{JsonResponse, join_path, post};
use crate::backend::interface::read_secret;
use crate::config::json::text;
use crate::config::{as_text, conceal};
use crate::system::net::Dialer;

/// How long before its end a token is no longer used for a new connection.
const RENEWAL_MARGIN: Duration = Duration::from_secs(300);
const DOCUMENTED_LIFETIME_SECONDS: i64 = 7200;
const LONGEST_LIFETIME_SECONDS: i64 = 7 * 24 * 3600;

#[derive(Debug, PartialEq)]
pub struct Token {
    pub text: String,
    pub renew_at: Instant,
}

/// Gets a token for the vendor or the bot with this id. `id_member` says which of them it is.
///
/// Signing anew also renews a token, so the refresh token is never needed.
pub async fn fetch(
    settings: &Settings,
    dialer: &Dialer,
    id_member: &str,
    id: &str,
) -> Result<Token, Fault> {
    let (access_key, secret_key) = match &settings.credentials {
        Credentials::Keys {
            access_key,
            secret_key,
        } => (access_key, secret_key),
        Credentials::Token(token) => {
            let text = read_secret(token).await?;
            let renew_at = Instant::now();
            return Ok(Token { text, renew_at });
        }
    };
    let access_key = read_secret(access_key).await?;
    let secret_key = read_secret(secret_key).await?;

    let nonce = Uuid::new_v4().to_string();
    let timestamp = jiff::Timestamp::now().as_millisecond().to_string();
    let body = json!({
        "accessKeyId": access_key,
        "accessNonce": nonce,
        "accessTimestamp": timestamp,
        "accessVersion": "V2",
        "accessSign": sign(&access_key, &secret_key, &nonce, &timestamp),
        id_member: id,
    });

    let url = join_path(&settings.api_url, &["auth", "getToken"]);
    let response = post(dialer, &url, HeaderMap::new(), &body).await?;
    read_token(&response, Instant::now())
}

/// The `accessSign` of a request for a token.
pub fn sign(access_key: &str, secret_key: &str, nonce: &str, timestamp: &str) -> String {
    let message = format!(
        "accesskeyid={access_key}&accessnonce={nonce}&accesstimestamp={timestamp}&accessversion=V2"
    );

    // HMAC takes a key of any length, so this cannot fail.
    let Ok(mac) = Hmac::<md5::Md5>::new_from_slice(secret_key.as_bytes()) else {
        return String::new();
    };
    hex::encode(mac.chain_update(message).finalize().into_bytes())
}

fn read_token(response: &JsonResponse, now: Instant) -> Result<Token, Fault> {
    let token = text(&response.json["accessToken"]);
    if token.is_empty() {
        return Err(refusal(response));
    }
    conceal(token);

    let seconds = number(&response.json["expireIn"]).unwrap_or(DOCUMENTED_LIFETIME_SECONDS);
    let lifetime = Duration::from_secs(seconds.clamp(0, LONGEST_LIFETIME_SECONDS) as u64);
    Ok(Token {
        text: token.to_owned(),
        renew_at: now + lifetime.saturating_sub(RENEWAL_MARGIN),
    })
}

fn refusal(response: &JsonResponse) -> Fault {
    let code = &response.json["code"];
    let today = jiff::Timestamp::now().strftime("%Y-%m-%d %H:%M UTC");

    match number(code) {
        Some(1001) => {
            FaultKind::Configuration.because("JoyInside finds a key or an id empty (code 1001)")
        }
        Some(1003) => FaultKind::Clock.because(format!(
            "the clock is wrong: it reads {today}, over 15 minutes from JoyInside's (code 1003)"
        )),
        Some(1004) => FaultKind::Rejected
            .because("JoyInside rejected the vendor_id or bot_id as unknown (code 1004)"),
        Some(1005) => FaultKind::Rejected.because(
            "JoyInside rejected the signature: check access_key and secret_key (code 1005)",
        ),
        _ if response.status != StatusCode::OK => response.fault("JoyInside"),
        _ => FaultKind::Protocol.because(format!(
            "JoyInside gave no token (code {}): {}",
            as_text(code),
            response.reason
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(body: &serde_json::Value, now: Instant) -> Result<Token, Fault> {
        let response = JsonResponse::parse(StatusCode::OK, body.to_string().as_bytes());
        read_token(&response, now)
    }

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
    fn a_token_is_renewed_five_minutes_early() {
        let now = Instant::now();
        let body = json!({ "code": "200", "accessToken": "granted-token", "expireIn": "28800" });

        let expected = Token {
            text: "granted-token".into(),
            renew_at: now + Duration::from_secs(28_500),
        };
        assert_eq!(read(&body, now), Ok(expected));
    }

    #[test]
    fn each_refusal_reads_as_what_it_is() {
        let cases = [
            (1001, FaultKind::Configuration),
            (1003, FaultKind::Clock),
            (1005, FaultKind::Rejected),
            (1006, FaultKind::Protocol),
        ];

        for (code, cause) in cases {
            let refusal = read(&json!({ "code": code }), Instant::now());
            assert_eq!(refusal.unwrap_err().kind, cause);
        }
    }
}
