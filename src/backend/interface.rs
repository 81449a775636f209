//! What a back end is, and what it is given to work with.

use std::any::Any;
use std::fmt::Debug;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio::sync::{mpsc, watch};
use url::Url;

use super::fault::{Fault, FaultKind};
use super::reporter::Reporter;
use super::setup::{Prompt, PromptError, SetupValues};
use super::tool_host::ToolHost;
use crate::audio::{Gain, MicrophoneTuning, WakeWords};
use crate::config::{Key, Secret, Store, Table};
use crate::conversation::{Activity, BackendCommand, Mode};
use crate::devices::Code;
use crate::devices::speaker::Responder;
use crate::player::Player;
use crate::system::net::Dialer;
use crate::tools::ListingLimits;

/// One value of `protocol` under `[cloud]`: a row of the table in `protocols`.
pub struct Protocol {
    pub name: &'static str,
    /// The keys that it adds to `[cloud]`.
    pub keys: &'static [Key],
    /// Reads those keys. It gives `None` after reporting a mistake.
    pub read: fn(Table<'_>) -> Option<Arc<dyn Backend>>,
    /// Asks a person for those keys, in `speakerd init`.
    pub ask: fn(&mut dyn Prompt) -> Result<SetupValues, PromptError>,
    /// Makes the secrets that are the speaker's to choose, for a configuration in this folder. It
    /// gives what `speakerd init` should say of them.
    pub generate: Option<Generate>,
    /// What it can take of a list of tools. `speakerd check` holds the tools against this.
    pub listing: ListingLimits,
}

pub type Generate = fn(&mut SetupValues, &Path) -> Result<String, PromptError>;

/// A configured back end. It owns its connection, whether it dials, dials on demand or listens.
pub trait Backend: DynEq + Debug + Send + Sync {
    /// Runs it for ever.
    fn run(&self, context: Context, inbox: Inbox) -> BoxFuture<'static, ()>;

    /// What it dials, as far as the configuration tells, for `doctor` to examine.
    fn urls(&self) -> BoxFuture<'_, Vec<Url>>;
}

/// Equality between trait objects, by which a reload notices changed settings.
pub trait DynEq: Any {
    fn dyn_eq(&self, other: &dyn Any) -> bool;
}

impl<T: Any + PartialEq> DynEq for T {
    fn dyn_eq(&self, other: &dyn Any) -> bool {
        other.downcast_ref() == Some(self)
    }
}

impl PartialEq for dyn Backend {
    fn eq(&self, other: &Self) -> bool {
        DynEq::dyn_eq(self, other)
    }
}

/// How this speaker presents itself.
#[derive(Clone)]
pub struct Profile {
    pub name: String,
    pub language: String,
    /// The id by which the cloud knows it: a MAC address, unless the integrator chose otherwise.
    pub device_id: String,
    pub client_id: String,
    pub mode: Mode,
    pub wake_words: WakeWords,
    pub microphone: MicrophoneTuning,
}

/// What the daemon lends a back end.
pub struct Context {
    pub profile: Profile,
    pub store: Store,
    /// Opens connections, with the configured roots and proxy.
    pub dialer: Dialer,
    /// The time between pings.
    pub heartbeat: Duration,
    /// Plays what the cloud names by its URL.
    pub player: Player,
    /// The software volume.
    pub gain: Gain,
    pub tools: ToolHost,
    pub reporter: Reporter,
}

/// What the daemon sends a back end.
pub struct Inbox {
    pub requests: mpsc::Receiver<LinkRequest>,
    pub activity: watch::Receiver<Activity>,
}

pub enum LinkRequest {
    Command(BackendCommand),
    CallCloud(CloudCall),
    /// Somebody is waiting, so a pause between attempts should be cut short.
    Connect,
}

/// What a step asks of the cloud, and where the answer goes.
pub struct CloudCall {
    pub request: CloudRequest,
    pub responder: Responder,
}

pub enum CloudRequest {
    /// Calls one of the cloud's own tools.
    Tool { name: String, arguments: Value },
    /// Sends data that only the integrator and the cloud understand.
    Message { kind: String, data: Value },
}

impl CloudCall {
    /// Turns it down, as the protocol has no such thing.
    pub fn refuse_as_unsupported(self) {
        let error = match self.request {
            CloudRequest::Tool { .. } => "This cloud offers no tools: its protocol has none.",
            CloudRequest::Message { .. } => "This cloud takes no messages: its protocol has none.",
        };
        let _ = self.responder.send(Err(Code::Failed.because(error)));
    }
}

impl LinkRequest {
    /// Turns it down for want of a connection. A command is dropped: the conversation is told of
    /// the loss, and sends again what matters.
    pub fn refuse(self) {
        if let Self::CallCloud(call) = self {
            let offline = Code::Offline.because("The cloud is not connected.");
            let _ = call.responder.send(Err(offline));
        }
    }
}

/// Reads a secret. One that cannot be read is a fault of the configuration.
pub async fn read_secret(secret: &Secret) -> Result<String, Fault> {
    let text = secret.fetch().await;
    text.map_err(|error| FaultKind::Configuration.because(error))
}
