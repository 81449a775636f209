//! The callers' fixed tokens, read again when they may have changed.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::{Arc, Weak};
use std::time::Duration;

use subtle::ConstantTimeEq;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use super::client::{Fingerprint, fingerprint};
use crate::config::Secret;
use crate::system::{Blocking, BlockingError};
use crate::tools::{Dispatcher, Registry};

/// How soon a replaced token file counts without a reload. No request causes more reading.
const FRESH_FOR: Duration = Duration::from_secs(2);

/// How long reading all the tokens may take.
const READ_TIMEOUT: Duration = Duration::from_secs(10);

/// The fixed tokens at one moment.
#[derive(Default)]
pub struct TokenTable {
    /// The callers that have a usable token of their own.
    callers: BTreeMap<String, Fingerprint>,
    /// Why the others that have a `token` are locked out.
    lockouts: Vec<String>,
}

impl TokenTable {
    fn read(sources: Vec<(String, Secret)>) -> Self {
        let mut table = Self::default();
        let mut owners = BTreeMap::new();

        for (name, source) in sources {
            let token = match source.read() {
                Ok(token) if !token.is_empty() => fingerprint(&token),
                Ok(_) => {
                    table.lock_out(&name, "its token is empty");
                    continue;
                }
                Err(error) => {
                    table.lock_out(&name, error);
                    continue;
                }
            };
            if let Some(other) = owners.insert(token, name.clone()) {
                table.callers.remove(&other);
                table.lockouts.push(format!(
                    "the callers {other} and {name} are locked out: they have the same token"
                ));
            } else {
                table.callers.insert(name, token);
            }
        }
        table
    }

    fn lock_out(&mut self, caller: &str, cause: impl Display) {
        let lockout = format!("the caller {caller} is locked out: {cause}");
        self.lockouts.push(lockout);
    }

    /// The caller that a token belongs to.
    ///
    /// It compares all the digests, each in constant time, so its duration tells nothing of them.
    pub fn owner_of(&self, token: &Fingerprint) -> Option<&str> {
        let mut owner = None;
        for (caller, own) in &self.callers {
            if own.ct_eq(token).into() {
                owner = Some(caller.as_str());
            }
        }
        owner
    }

    /// Whether a token that was once accepted for `caller` still is that caller's.
    pub fn still_holds(&self, caller: &str, token: &Fingerprint) -> bool {
        self.callers.get(caller) == Some(token)
    }
}

/// Keeps a [`TokenTable`] up to date with the configuration and the token files.
pub struct Tokens {
    dispatcher: Arc<Dispatcher>,
    cache: Mutex<Cache>,
    disk: Blocking<()>,
}

#[derive(Default)]
struct Cache {
    table: Arc<TokenTable>,
    registry: Weak<Registry>,
    read_at: Option<Instant>,
}

impl Tokens {
    pub fn new(dispatcher: Arc<Dispatcher>) -> Self {
        Self {
            dispatcher,
            cache: Mutex::default(),
            disk: Blocking::new(()),
        }
    }

    /// The tokens as they are now. Each new lockout is logged once.
    pub async fn current(&self) -> Result<Arc<TokenTable>, BlockingError> {
        let mut cache = self.cache.lock().await;
        let registry = self.dispatcher.registry();
        let is_fresh = cache.read_at.is_some_and(|at| at.elapsed() <= FRESH_FOR);
        if is_fresh && cache.registry.ptr_eq(&Arc::downgrade(&registry)) {
            return Ok(cache.table.clone());
        }

        let table = Arc::new(self.read(&registry).await?);
        for lockout in &table.lockouts {
            if !cache.table.lockouts.contains(lockout) {
                log::error!("{lockout}");
            }
        }
        *cache = Cache {
            table: table.clone(),
            registry: Arc::downgrade(&registry),
            read_at: Some(Instant::now()),
        };
        Ok(table)
    }

    async fn read(&self, registry: &Registry) -> Result<TokenTable, BlockingError> {
        let callers = registry.callers.iter();
        let sources =
            callers.filter_map(|(name, caller)| Some((name.clone(), caller.token.clone()?)));
        let sources = sources.collect();

        let read = self.disk.run(|()| TokenTable::read(sources));
        timeout(READ_TIMEOUT, read)
            .await
            .unwrap_or(Err(BlockingError::Stuck))
    }
}
