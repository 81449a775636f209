//! Reads the whole configuration, handing each section to the module that owns it.

use tokio::sync::mpsc;

use super::{identity, logging};
use crate::audio::{self, Gain, Sounds, Synthesiser};
use crate::config::{Field, Locations, Problems, Store, Table, read_all};
use crate::devices::DeviceContext;
use crate::devices::speaker::{Request, Responder, SpeakerHandle};
use crate::mcp::{HTTP_KEYS, HttpSettings};
use crate::tools::{DEFINITION_KEYS, Registry};
use crate::{backend, conversation};

/// The sections that only the main file may hold.
const SECTIONS: &[&str] = &[
    "speaker",
    "cloud",
    "audio",
    "conversation",
    "sounds",
    "speech",
    "log",
    "executor",
    "mcp",
    "caller",
];

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub speaker: identity::Settings,
    pub cloud: Option<backend::Settings>,
    pub endpoint: Option<backend::Settings>,
    pub audio: audio::Settings,
    pub conversation: conversation::Settings,
    pub sounds: Sounds,
    pub speech: Synthesiser,
    pub log: logging::Settings,
}

impl Settings {
    fn read(main: Table<'_>, mcp: Table<'_>) -> Self {
        let speaker = identity::Settings::read(main);
        Self {
            cloud: backend::Settings::read(main),
            endpoint: backend::Settings::read_endpoint(mcp, main),
            audio: audio::Settings::read(main),
            conversation: conversation::Settings::read(main),
            sounds: Sounds::read(main),
            speech: Synthesiser::read(main, &speaker.language),
            log: logging::Settings::read(main),
            speaker,
        }
    }

    pub(super) fn profile(&self, identity: &identity::Identity) -> backend::Profile {
        backend::Profile {
            name: self.speaker.name.clone(),
            language: self.speaker.language.clone(),
            device_id: identity.device_id.clone(),
            client_id: identity.client_id.clone(),
            mode: self.conversation.mode(),
        }
    }

    /// What differs in `new` and takes effect only at a start.
    pub fn needing_restart(&self, new: &Self) -> Vec<&'static str> {
        let sections = [
            ("speaker", self.speaker != new.speaker),
            ("cloud", self.cloud != new.cloud),
            ("mcp.endpoint", self.endpoint != new.endpoint),
            ("audio", self.audio != new.audio),
            ("conversation", self.conversation != new.conversation),
            ("sounds", self.sounds != new.sounds),
            ("speech", self.speech != new.speech),
        ];
        sections
            .into_iter()
            .filter(|(_, differs)| *differs)
            .map(|(name, _)| name)
            .collect()
    }
}

/// A configuration with no errors. Nothing has been opened yet.
pub struct Configuration {
    pub settings: Settings,
    pub registry: Registry,
    pub http: Option<HttpSettings>,
    pub device_context: DeviceContext,
    /// What steps on the device `speaker` ask of the daemon.
    pub requests: mpsc::Receiver<(Request, Responder)>,
}

impl Configuration {
    pub fn load(locations: &Locations, simulate: bool, problems: &Problems) -> Option<Self> {
        let (speaker, requests) = SpeakerHandle::new();
        let (store, gain) = (Store::new(&locations.state), Gain::default());
        let surround = |settings: &Settings| DeviceContext {
            store,
            simulate,
            playback: settings.audio.playback.clone(),
            gain,
            speaker,
        };
        let (settings, registry, http, device_context) = read(locations, surround, None, problems)?;
        Some(Self {
            settings,
            registry,
            http,
            device_context,
            requests,
        })
    }
}

pub(super) fn read(
    locations: &Locations,
    surround: impl FnOnce(&Settings) -> DeviceContext,
    previous: Option<&Registry>,
    problems: &Problems,
) -> Option<(Settings, Registry, Option<HttpSettings>, DeviceContext)> {
    let nodes = read_all(&locations.config, problems);
    nodes.first()?.as_ref()?;
    let files: Vec<Table<'_>> = nodes
        .iter()
        .flatten()
        .filter_map(|node| {
            Field {
                key: "",
                node,
                problems,
            }
            .open_table()
        })
        .collect();
    let (main, others) = files.split_first()?;
    for file in &files {
        file.allow_only("section", &[SECTIONS, DEFINITION_KEYS].concat());
    }
    for other in others {
        other.forbid(
            SECTIONS,
            &format!("belongs in {}", locations.config.display()),
        );
    }
    let mcp = main.section("mcp", &[HTTP_KEYS, &["endpoint"]].concat());
    let (settings, http) = (Settings::read(*main, mcp), HttpSettings::read(mcp));
    let device_context = surround(&settings);
    let registry = Registry::read(&files, &device_context, previous)?;
    if files.len() < nodes.len() {
        problems.withdraw_missing_names();
        return None;
    }
    (problems.errors() == 0).then_some((settings, registry, http, device_context))
}
