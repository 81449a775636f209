//! Who a request comes from, and the token that proved it.

use std::sync::Arc;

use sha2::{Digest, Sha256};

/// The SHA-256 digest of a token.
pub type Fingerprint = [u8; 32];

pub fn fingerprint(token: &str) -> Fingerprint {
    Sha256::digest(token).into()
}

/// The holder of a token that was accepted.
#[derive(Clone, PartialEq, Eq)]
pub struct Client {
    /// The name of the `[caller]` whose rights it has.
    pub caller: String,
    pub fingerprint: Fingerprint,
    /// `None` for a caller's fixed token.
    pub oauth: Option<AccessToken>,
}

/// A token from the authorization server, kept to ask about it again.
#[derive(Clone, PartialEq, Eq)]
pub struct AccessToken {
    pub text: Arc<str>,
    /// In seconds since 1970.
    pub expires_at: Option<i64>,
}

impl AccessToken {
    pub fn has_expired(&self) -> bool {
        let now = jiff::Timestamp::now().as_second();
        self.expires_at.is_some_and(|end| end <= now)
    }
}
