//! The members of the status. Their JSON is a public interface: add to it, but change nothing.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::backend;
use crate::mcp::ListenerStatus;
use crate::tools::{BackgroundStatus, CallStatistics, DeviceStatus, RulesStatus};

/// The whole status. Absent members get defaults, as during an upgrade a new command may ask an
/// old daemon.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    pub name: String,
    pub id: String,
    pub version: String,
    pub uptime_seconds: u64,
    /// The conversation's: idle, listening, thinking or speaking.
    pub state: String,
    pub microphone: MicrophoneStatus,
    /// `None` where no wake word is configured.
    pub wake_word: Option<WakeWordStatus>,
    pub cloud: LinkStatus,
    pub endpoint: LinkStatus,
    pub audio: AudioStatus,
    pub mcp: Option<ListenerStatus>,
    /// How many tools there are.
    pub tools: usize,
    pub executor: ExecutorStatus,
    /// The question of the dangerous call that waits for a person.
    pub confirming: Option<String>,
    pub devices: BTreeMap<String, DeviceStatus>,
    pub storage_errors: Vec<String>,
    pub reload: ReloadOutcome,
    /// What is doubtful, and belongs to no single part.
    pub warnings: Vec<String>,

    // These are for an operator only. A tool must not show one caller what others call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calls: Option<BTreeMap<String, CallStatistics>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rules: Option<RulesStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub background: Option<BackgroundStatus>,
}

impl Status {
    /// Both links, each with its name.
    pub fn links(&self) -> [(&'static str, &LinkStatus); 2] {
        [("cloud", &self.cloud), ("endpoint", &self.endpoint)]
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct MicrophoneStatus {
    pub muted: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WakeWordStatus {
    pub error: Option<String>,
}

/// The connection to the cloud, or to the MCP endpoint.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum LinkStatus {
    Configured {
        #[serde(flatten)]
        details: Box<backend::Status>,
        state: String,
    },
    Off {
        protocol: String,
        state: String,
    },
}

impl LinkStatus {
    pub fn of(details: backend::Status) -> Self {
        Self::Configured {
            state: details.state().into(),
            details: Box::new(details),
        }
    }
}

impl Default for LinkStatus {
    fn default() -> Self {
        Self::Off {
            protocol: "none".into(),
            state: "off".into(),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AudioStatus {
    pub capture: CaptureStatus,
    pub playback: PlaybackStatus,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CaptureStatus {
    pub error: Option<String>,
    pub overruns: u64,
    pub dropped_packets: u64,
    /// Whether the microphone gives only digital silence, as one that is switched off does.
    pub silent: bool,
    /// Whether it is configured as `"none"`.
    pub disabled: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PlaybackStatus {
    pub error: Option<String>,
    pub underruns: u64,
    pub dropped_packets: u64,
    /// How often a reply paused because its audio came late.
    pub late_audio: u64,
    /// Whether it is configured as `"none"`.
    pub disabled: bool,
}

/// How many calls hold a worker, and how many wait for one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ExecutorStatus {
    pub running: usize,
    pub waiting: usize,
}

/// How the last reload went.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ReloadOutcome {
    /// Why it changed nothing.
    pub error: Option<String>,
    pub warnings: Option<String>,
    /// The sections in which the files differ from what is running.
    pub needs_restart: Vec<String>,
}
