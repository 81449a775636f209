//! JoyInside's part of `[cloud]`.

use url::Url;

use crate::audio::Codec;
use crate::config::{Field, FromField, HTTP, Secret, Table, WEBSOCKET};

pub const KEYS: &[&str] = &[
    "url",
    "api_url",
    "access_key",
    "secret_key",
    "token",
    "bot_id",
    "vendor_id",
    "app_id",
    "product_id",
    "device_type",
    "codec",
    "binary",
];

const URL: &str = "wss://ws.joyinside.com/soulmate/voiceChat/v1";
const API_URL: &str = "https://api.joyinside.com";

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub(super) url: Url,
    pub(super) api_url: Url,
    pub(super) credentials: Credentials,
    pub(super) bot: Bot,
    pub codec: Codec,
    /// Whether audio travels in binary frames, rather than as Base64 in JSON.
    pub(super) binary: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Credentials {
    Keys {
        access_key: Secret,
        secret_key: Secret,
    },
    /// Kept fresh by the operator's own back end, so that the secret key stays off the device.
    Token(Secret),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Bot {
    Known(String),
    ToRegister(Registration),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Registration {
    pub vendor_id: String,
    /// `appId` or `productId`, and its value.
    pub product: (&'static str, String),
    pub device_type: &'static str,
}

/// The console's ids are often all digits, and get typed without quotes.
struct Id(String);

impl FromField for Id {
    fn from_field(field: Field<'_>) -> Option<Self> {
        field
            .node
            .to_json()
            .as_u64()
            .map(|digits| digits.to_string())
            .or_else(|| field.parse())
            .map(Self)
    }
}

impl Settings {
    /// With a ready token, the API is never called.
    pub fn urls(&self) -> Vec<Url> {
        let api = matches!(self.credentials, Credentials::Keys { .. }).then_some(&self.api_url);
        api.into_iter().chain([&self.url]).cloned().collect()
    }

    pub fn read(table: Table<'_>) -> Option<Self> {
        let credentials = if table.has("token") {
            table.forbid(
                &["access_key", "secret_key"],
                "and `token` do not go together",
            );
            table
                .need_at("bot_id")
                .and_then(|_| table.get("token"))
                .map(Credentials::Token)
        } else {
            let keys = table.need("access_key").zip(table.need("secret_key"));
            keys.map(|(access_key, secret_key)| Credentials::Keys {
                access_key,
                secret_key,
            })
        };
        let url = table
            .at("url")
            .and_then(|field| field.url(WEBSOCKET))
            .or_else(|| URL.parse().ok());
        let api_url = table
            .at("api_url")
            .and_then(|field| field.url(HTTP))
            .or_else(|| API_URL.parse().ok());
        let codec = table
            .choice("codec", &[("opus", Codec::Opus), ("pcm", Codec::Pcm)])
            .unwrap_or(Codec::Opus);
        let (binary, bot) = (table.get("binary").unwrap_or(true), read_bot(table));
        Some(Self {
            url: url?,
            api_url: api_url?,
            credentials: credentials?,
            bot: bot?,
            codec,
            binary,
        })
    }
}

fn read_bot(table: Table<'_>) -> Option<Bot> {
    let id = |key| table.get::<Id>(key).map(|id| id.0);
    let device_type = table.choice(
        "device_type",
        &[("production", "PHYSICAL_ROBOT"), ("test", "APP_ROBOT")],
    );
    let product = match (
        table.has("bot_id"),
        table.has("vendor_id"),
        table.has("app_id"),
        table.has("product_id"),
    ) {
        (true, ..) => return id("bot_id").map(Bot::Known),
        (_, true, true, false) => ("appId", id("app_id")?),
        (_, true, false, true) => ("productId", id("product_id")?),
        _ => {
            table.field.error(
                "JoyInside needs `bot_id`, or `vendor_id` with one of `app_id` and `product_id`",
            );
            return None;
        }
    };
    Some(Bot::ToRegister(Registration {
        vendor_id: id("vendor_id")?,
        product,
        device_type: device_type.unwrap_or("PHYSICAL_ROBOT"),
    }))
}
