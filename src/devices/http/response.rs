//! Turns a server's response into a step's value or its failure.

use std::borrow::Cow;

use hyper::StatusCode;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::config::excerpt;
use crate::config::json::{JsonError, parse_bounded};
use crate::devices::{Code, Failure, ValueUse};
use crate::system::http::Response;

/// The value of a step that got `response` from `device`.
pub fn value(device: &str, response: &Response, value_use: ValueUse) -> Result<Value, Failure> {
    if !response.status.is_success() {
        return Err(status_failure(device, response));
    }
    if value_use == ValueUse::Unused && !response.is_json() {
        // A relay may well answer a switch with a picture.
        return Ok(Value::Null);
    }

    let text = response.text().map_err(|error| {
        Code::Failed.because(format!("The answer of {device} cannot be read: {error}."))
    })?;
    let text = text.trim();
    let is_json = response.is_json() || is_json_by_its_looks(text, value_use);
    if text.is_empty() || !is_json {
        return Ok(text.into());
    }

    match parse_bounded(quote_big_integers(text).as_bytes()) {
        Ok(value) => Ok(value),
        Err(JsonError::Syntax(_)) if !response.is_json() => Ok(text.into()),
        Err(JsonError::Syntax(error)) => Err(Code::Failed.because(format!(
            "{device} answered with JSON that is broken or nested to the limit of 128: {error}."
        ))),
        Err(JsonError::TooManyValues(_)) if value_use == ValueUse::Unused => Ok(Value::Null),
        Err(error) => {
            Err(Code::Failed.because(format!("The answer of {device} cannot be read: {error}.")))
        }
    }
}

/// Whether a reply with another media type is to be read as JSON. Many devices call it text.
///
/// `1.10` and `1e5` may be a version and an id. They count as numbers only where the steps compute
/// with them, as with a thermometer's `21.50`.
fn is_json_by_its_looks(text: &str, value_use: ValueUse) -> bool {
    match text.parse::<serde_json::Number>() {
        Ok(number) => value_use == ValueUse::Computed || number.to_string() == text,
        Err(_) => serde_json::from_str::<IgnoredAny>(text).is_ok(),
    }
}

/// Turns each integer that 64 bits cannot hold into a string, as a float would lose its digits.
fn quote_big_integers(json: &str) -> Cow<'_, str> {
    let mut quoted = String::new();
    let mut copied = 0;
    let mut start = 0;
    while start < json.len() {
        let token = next_token(&json[start..]);
        if is_big_integer(token) {
            quoted.extend([&json[copied..start], "\"", token, "\""]);
            copied = start + token.len();
        }
        start += token.len();
    }

    if copied == 0 {
        return json.into();
    }
    (quoted + &json[copied..]).into()
}

/// The string, the number or the single other character that `json` starts with.
fn next_token(json: &str) -> &str {
    let length = if json.starts_with('"') {
        let mut is_escaped = false;
        let closing = json.bytes().skip(1).position(|byte| {
            let closes = byte == b'"' && !is_escaped;
            is_escaped = byte == b'\\' && !is_escaped;
            closes
        });
        closing.map_or(json.len(), |offset| offset + 2)
    } else {
        let is_in_number = |byte: &u8| byte.is_ascii_digit() || b"+-.eE".contains(byte);
        let number = json.bytes().take_while(is_in_number).count();
        json.ceil_char_boundary(number.max(1))
    };
    &json[..length]
}

fn is_big_integer(token: &str) -> bool {
    let digits = token.strip_prefix('-').unwrap_or(token);
    let is_integer = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    is_integer && token.parse::<i64>().is_err() && token.parse::<u64>().is_err()
}

fn status_failure(device: &str, response: &Response) -> Failure {
    let code = match response.status {
        StatusCode::FORBIDDEN => Code::Denied,
        StatusCode::TOO_MANY_REQUESTS => Code::RateLimited,
        StatusCode::BAD_GATEWAY | StatusCode::SERVICE_UNAVAILABLE => Code::Offline,
        StatusCode::GATEWAY_TIMEOUT => Code::Timeout,
        _ => Code::Failed,
    };

    let mut error = match &response.proxy {
        Some(proxy) => format!("{device}, or {proxy}, answered {}", response.status),
        None => format!("{device} answered {}", response.status),
    };
    if response.status.is_redirection() {
        error += ", and redirects are not followed";
    }
    code.because(format!("{error}. {}", excerpt(&response.text_lossy())).trim_end())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_integers_past_64_bits_are_quoted() {
        let small = r#""\"99999999999999999999", 18446744073709551615, -9223372036854775808"#;
        let float = "0.99999999999999999999, 99999999999999999999e0";
        assert_eq!(
            quote_big_integers(&format!("[{small}, {float}, -9223372036854775809]")),
            format!(r#"[{small}, {float}, "-9223372036854775809"]"#)
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn quoting_adds_nothing_but_quotes(text in r#"(["\\\[,.e灯-]|[0-9]{1,25}){0,12}"#) {
            prop_assert_eq!(quote_big_integers(&text).replace('"', ""), text.replace('"', ""));
        }
    }
}
