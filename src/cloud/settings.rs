//! `[cloud]`, and `endpoint` under `[mcp]`.

use std::path::PathBuf;
use std::time::Duration;

use url::Url;

use super::service::Service;
use super::{endpoint, envelope, joyinside, xiaozhi};
use crate::audio::Codec;
use crate::config::Table;
use crate::system::net::Dialer;
use crate::tools::{CLOUD, ENDPOINT};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Protocol {
    Xiaozhi,
    JoyInside,
    Envelope,
}

const PROTOCOLS: [(&str, Protocol); 3] = [
    ("xiaozhi", Protocol::Xiaozhi),
    ("joyinside", Protocol::JoyInside),
    ("xiaozhi-envelope", Protocol::Envelope),
];

const COMMON_KEYS: &[&str] = &["protocol", "ca_file", "heartbeat"];
const HEARTBEAT: Duration = Duration::from_secs(15);

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub(super) ca_file: Option<PathBuf>,
    pub(super) heartbeat: Duration,
    peer: Peer,
}

#[derive(Clone, Debug, PartialEq)]
enum Peer {
    Xiaozhi(xiaozhi::Settings),
    JoyInside(joyinside::Settings),
    Envelope(envelope::Settings),
    Endpoint(endpoint::Settings),
}

impl Settings {
    /// `None` dials nobody.
    pub fn read(main: Table<'_>) -> Option<Self> {
        let mut all = [COMMON_KEYS, xiaozhi::KEYS, joyinside::KEYS, envelope::KEYS].concat();
        all.sort_unstable();
        all.dedup();
        let table = main.section("cloud", &all);
        let choices: Vec<_> = PROTOCOLS
            .iter()
            .map(|&(name, protocol)| (name, Some(protocol)))
            .chain([("none", None)])
            .collect();
        if let Some(first) = table.fields().next().filter(|_| !table.has("protocol")) {
            first.warn("`protocol` is not set, so the speaker dials nobody");
        }
        let (keys, peer) = match table.choice("protocol", &choices)?? {
            Protocol::Xiaozhi => (
                xiaozhi::KEYS,
                xiaozhi::Settings::read(table).map(Peer::Xiaozhi),
            ),
            Protocol::JoyInside => (
                joyinside::KEYS,
                joyinside::Settings::read(table).map(Peer::JoyInside),
            ),
            Protocol::Envelope => (
                envelope::KEYS,
                envelope::Settings::read(table).map(Peer::Envelope),
            ),
        };
        all.retain(|key| !keys.contains(key) && !COMMON_KEYS.contains(key));
        table.forbid(&all, "belongs to another protocol");
        let heartbeat = table.get("heartbeat").unwrap_or(HEARTBEAT);
        if let Some(field) = table
            .at("heartbeat")
            .filter(|_| heartbeat < Duration::from_millis(100))
        {
            field.error("`heartbeat` must be at least 100ms");
        }
        Some(Self {
            ca_file: table.get("ca_file"),
            heartbeat,
            peer: peer?,
        })
    }

    /// The endpoint shares `ca_file` and `heartbeat` with the voice link.
    pub fn read_endpoint(mcp: Table<'_>, main: Table<'_>) -> Option<Self> {
        let peer = Peer::Endpoint(endpoint::Settings::read(mcp.at("endpoint")?)?);
        let shared = |key| main.field.node.get("cloud")?.get(key);
        let ca_file =
            shared("ca_file").and_then(|node| Some(node.place.resolve(node.as_str()?.trim())));
        let heartbeat =
            shared("heartbeat").and_then(|node| crate::config::parse_duration(node.as_str()?));
        Some(Self {
            ca_file,
            heartbeat: heartbeat.unwrap_or(HEARTBEAT),
            peer,
        })
    }

    pub fn protocol(&self) -> &'static str {
        match self.peer {
            Peer::Xiaozhi(_) => "xiaozhi",
            Peer::JoyInside(_) => "joyinside",
            Peer::Envelope(_) => "xiaozhi-envelope",
            Peer::Endpoint(_) => "xiaozhi-endpoint",
        }
    }

    pub fn codec(&self) -> Codec {
        if let Peer::JoyInside(settings) = &self.peer {
            settings.codec
        } else {
            Codec::Opus
        }
    }

    /// What is dialled, as far as the configuration tells. A URL may hold a secret: show only its host.
    pub async fn urls(&self) -> Vec<Url> {
        match &self.peer {
            Peer::Xiaozhi(settings) => settings
                .ota_url
                .iter()
                .chain(&settings.url)
                .cloned()
                .collect(),
            Peer::JoyInside(settings) => settings.urls(),
            Peer::Envelope(settings) => vec![settings.url.clone()],
            Peer::Endpoint(settings) => settings
                .0
                .fetch()
                .await
                .iter()
                .filter_map(|url| url.parse().ok())
                .collect(),
        }
    }

    pub fn dialer(&self) -> Dialer {
        Dialer::new(self.ca_file.clone())
    }

    pub(super) fn caller(&self) -> &'static str {
        if let Peer::Endpoint(_) = self.peer {
            ENDPOINT
        } else {
            CLOUD
        }
    }

    pub(super) fn service(&self) -> Box<dyn Service> {
        match self.peer.clone() {
            Peer::Xiaozhi(settings) => Box::new(xiaozhi::Bootstrap::new(settings)),
            Peer::JoyInside(settings) => Box::new(joyinside::Account::new(settings)),
            Peer::Envelope(settings) => Box::new(settings),
            Peer::Endpoint(settings) => Box::new(settings),
        }
    }
}
