//! The keys of an `http` device and of its steps.

use crate::config::{Key, Type, keys, words};

/// The methods that a step may name.
pub const METHODS: &[(&str, ())] = &[
    ("GET", ()),
    ("HEAD", ()),
    ("POST", ()),
    ("PUT", ()),
    ("PATCH", ()),
    ("DELETE", ()),
    ("OPTIONS", ()),
];

keys! {
    pub const SETTINGS;
    /// The start of every request's URL.
    pub URL = Key::new("url", Type::Text).required();
    /// A secret that is sent as `Authorization: Bearer`.
    pub TOKEN = Key::new("token", Type::Secret);
    /// Headers that are sent with every request. A value may be a secret.
    pub HEADERS = Key::new("headers", Type::Map(&Type::Secret));
    /// A PEM file with more certificates to trust: a private root, or the server's own.
    pub CA_FILE = Key::new("ca_file", Type::Text);
    /// The URL of a proxy, or `"none"` to connect directly.
    pub PROXY = Key::new("proxy", Type::Text).default_described("from the proxy variables");
    /// How many calls the device serves at once.
    CONCURRENCY = Key::new("concurrency", Type::Integer(1, 256)).default_integer(1);
    /// With no connection after this time, the device is `offline`.
    pub CONNECT_TIMEOUT = Key::new("connect_timeout", Type::Duration).default_text("3s");
}

keys! {
    pub const VERBS;
    /// The request's method. It cannot be an expression.
    pub METHOD = Key::new("method", Type::Choice(|| words(METHODS)))
        .default_described("`GET`, or `POST` with `json`");
    /// What follows the device's `url`. Each expression in it becomes one encoded segment.
    pub PATH = Key::new("path", Type::Text);
    /// A table of query parameters. An undefined value is left out, and a list repeats its name.
    pub QUERY = Key::new("query", Type::Any);
    /// A table of more headers for this request. An undefined value is left out.
    pub STEP_HEADERS = Key::new("headers", Type::Map(&Type::Any));
    /// The request's body, which is sent as JSON.
    pub JSON = Key::new("json", Type::Any);
    /// Whether the request changes nothing.
    pub SAFE = Key::new("safe", Type::Boolean)
        .default_described("true for `GET`, `HEAD` and `OPTIONS` in a tool that only reads");
}
