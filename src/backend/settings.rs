//! The section `[cloud]`, and `endpoint` under `[mcp]`. Each back end reads its own keys.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use url::Url;

use super::interface::{Backend, Protocol};
use super::protocols::{PROTOCOLS, endpoint};
use crate::config::{Field, Key, Problems, Table, Type, keys, words};
use crate::system::net::{Dialer, Proxy};
use crate::tools::{CLOUD, ENDPOINT, ListingLimits};

keys! {
    /// The keys of `[cloud]` that every protocol has.
    pub const COMMON_KEYS;
    /// The protocol of the voice cloud. With `"none"`, the speaker dials nobody.
    PROTOCOL = Key::new("protocol", Type::Choice(|| words(&protocol_choices())))
        .default_text("none");
    /// A PEM file of certificates to trust besides the system's. Certificate checks cannot be
    /// switched off.
    CA_FILE = Key::new("ca_file", Type::Text);
    /// The proxy for every connection to the cloud, such as `"http://proxy.example:3128"`, or
    /// `"none"` for direct connections.
    PROXY = Key::new("proxy", Type::Text).default_described("from the proxy variables");
    /// The time between pings. Three of these with no sign of life end the connection.
    HEARTBEAT = Key::new("heartbeat", Type::Duration).default_text("15s");
}

const SHORTEST_HEARTBEAT: Duration = Duration::from_millis(100);
/// For an endpoint whose `[cloud]` is absent or wrong.
const FALLBACK_HEARTBEAT: Duration = Duration::from_secs(15);

/// Every key of `[cloud]`. One that several protocols have is listed once.
pub fn all_keys() -> Vec<Key> {
    let mut all = COMMON_KEYS.to_vec();
    for key in PROTOCOLS.iter().flat_map(|protocol| protocol.keys) {
        if !contains(&all, key) {
            all.push(*key);
        }
    }
    all
}

/// The keys that each protocol adds, for the manual.
#[cfg(test)]
pub fn keys_by_protocol() -> impl Iterator<Item = (&'static str, &'static [Key])> {
    PROTOCOLS.iter().map(|row| (row.name, row.keys))
}

/// What the voice cloud can take of a list of tools. With no cloud it is the first protocol's, so
/// that tools which are tried without one do not fail once there is one.
pub fn listing_limits(cloud: Option<&Settings>) -> &'static ListingLimits {
    let name = cloud.map(|settings| settings.protocol);
    let chosen = PROTOCOLS.iter().find(|row| Some(row.name) == name);
    &chosen.unwrap_or(&PROTOCOLS[0]).listing
}

fn contains(keys: &[Key], key: &Key) -> bool {
    keys.iter().any(|known| known.name == key.name)
}

fn protocol_choices() -> Vec<(&'static str, Option<&'static Protocol>)> {
    let protocols = PROTOCOLS.iter().map(|row| (row.name, Some(row)));
    protocols.chain([("none", None)]).collect()
}

/// The settings of one link.
#[derive(Clone, Debug)]
pub struct Settings {
    pub(super) protocol: &'static str,
    /// The caller under whose policy its calls run. It is also the link's name in the log.
    pub(super) caller: &'static str,
    pub(super) network: NetworkSettings,
    pub(super) backend: Arc<dyn Backend>,
}

impl PartialEq for Settings {
    fn eq(&self, other: &Self) -> bool {
        self.network == other.network && *self.backend == *other.backend
    }
}

/// The common keys, which the endpoint shares with the voice link.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct NetworkSettings {
    ca_file: Option<PathBuf>,
    proxy: Option<Proxy>,
    pub heartbeat: Duration,
}

impl Settings {
    /// Reads `[cloud]`. With `None` the speaker dials nobody.
    pub fn read(main: Table<'_>) -> Option<Self> {
        let table = main.section("cloud", &all_keys());
        if !table.has(PROTOCOL)
            && let Some(first) = table.fields().next()
        {
            first.warn("`protocol` is not set, so the speaker dials nobody");
        }

        let Some(protocol) = table.choice(PROTOCOL, &protocol_choices()).flatten() else {
            // The endpoint uses it even so, and must not go around a misspelt proxy.
            table.get::<Proxy>(PROXY);
            return None;
        };
        let backend = (protocol.read)(table);

        let mut foreign = all_keys();
        foreign.retain(|key| !contains(protocol.keys, key) && !contains(COMMON_KEYS, key));
        table.forbid(&foreign, "belongs to another protocol");

        Some(Self {
            protocol: protocol.name,
            caller: CLOUD,
            network: NetworkSettings::read(table),
            backend: backend?,
        })
    }

    /// Reads `endpoint` under `[mcp]`, with the common keys of `[cloud]`.
    pub fn read_endpoint(mcp: Table<'_>, main: Table<'_>) -> Option<Self> {
        let backend = endpoint::read(mcp)?;

        // `Settings::read` reports the mistakes in `[cloud]`.
        let problems = &Problems::default();
        let unreported = Field {
            problems,
            ..main.field
        };
        let cloud = unreported
            .table_with_any_keys()?
            .section("cloud", COMMON_KEYS);

        Some(Self {
            protocol: endpoint::NAME,
            caller: ENDPOINT,
            network: NetworkSettings::read(cloud),
            backend,
        })
    }

    /// What is dialled, as far as the configuration tells. A URL may hold a secret, so show only
    /// its host.
    pub async fn urls(&self) -> Vec<Url> {
        self.backend.urls().await
    }

    pub fn dialer(&self) -> Dialer {
        Dialer::new(self.network.ca_file.clone()).with_proxy(self.network.proxy.clone())
    }
}

impl NetworkSettings {
    fn read(table: Table<'_>) -> Self {
        let heartbeat = table.get(HEARTBEAT).unwrap_or(FALLBACK_HEARTBEAT);
        if heartbeat < SHORTEST_HEARTBEAT
            && let Some(field) = table.at(HEARTBEAT)
        {
            field.error("`heartbeat` must be at least 100ms");
        }

        Self {
            ca_file: table.get(CA_FILE),
            proxy: table.get(PROXY),
            heartbeat: heartbeat.max(SHORTEST_HEARTBEAT),
        }
    }
}
