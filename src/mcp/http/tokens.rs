//! Finds the caller that a fixed token belongs to.

use std::sync::{Arc, Weak};
use std::time::Duration;

use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::config::Secret;
use crate::system::Blocking;
use crate::tools::Registry;

/// How soon a replaced token file counts without a reload. Strangers' requests cause no more reading than this.
const FRESH_FOR: Duration = Duration::from_secs(2);

type Fingerprint = [u8; 32];

pub struct Tokens {
    known: Mutex<Known>,
    disk: Blocking<()>,
}

#[derive(Default)]
struct Known {
    of: Weak<Registry>,
    read_at: Option<Instant>,
    callers: Vec<(String, Fingerprint)>,
    troubles: Vec<String>,
}

impl Tokens {
    pub fn new() -> Self {
        Self {
            known: Mutex::default(),
            disk: Blocking::new(()),
        }
    }

    /// It compares digests, all of them and each in constant time, so its duration tells nothing of any token.
    pub async fn caller(
        &self,
        registry: &Arc<Registry>,
        token: &str,
    ) -> Result<Option<String>, String> {
        let mut known = self.known.lock().await;
        let of = Arc::downgrade(registry);
        if !known.of.ptr_eq(&of)
            || known
                .read_at
                .is_none_or(|read_at| read_at.elapsed() > FRESH_FOR)
        {
            let sources = registry
                .callers
                .iter()
                .filter_map(|(name, caller)| Some((name.clone(), caller.token.clone()?)));
            let sources = sources.collect();
            let (callers, troubles) = self
                .disk
                .run(|()| read(sources))
                .await
                .map_err(|error| error.to_string())?;
            troubles
                .iter()
                .filter(|trouble| !known.troubles.contains(trouble))
                .for_each(|new| log::error!("{new}"));
            *known = Known {
                of,
                read_at: Some(Instant::now()),
                callers,
                troubles,
            };
        }
        let given = Sha256::digest(token);
        let matching: Vec<_> = known
            .callers
            .iter()
            .filter(|(_, own)| own.ct_eq(&given).into())
            .collect();
        Ok(match matching[..] {
            [(caller, _)] => Some(caller.clone()),
            _ => None,
        })
    }
}

fn read(sources: Vec<(String, Secret)>) -> (Vec<(String, Fingerprint)>, Vec<String>) {
    let (mut callers, mut troubles) = (Vec::<(String, Fingerprint)>::new(), Vec::new());
    for (name, source) in sources {
        match source.read() {
            Ok(token) if token.is_empty() => troubles.push(format!(
                "the caller {name} is locked out: its token is empty"
            )),
            Ok(token) => {
                let fingerprint = Sha256::digest(token).into();
                if let Some((other, _)) = callers.iter().find(|(_, theirs)| *theirs == fingerprint)
                {
                    troubles.push(format!(
                        "the callers {other} and {name} are locked out: they have the same token"
                    ));
                }
                callers.push((name, fingerprint));
            }
            Err(cause) => troubles.push(format!("the caller {name} is locked out: {cause}")),
        }
    }
    (callers, troubles)
}
