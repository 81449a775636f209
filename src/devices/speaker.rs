//! The device `speaker`: the daemon itself. It reaches upward only through the [`SpeakerHandle`] that the daemon answers.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::step::Operand;
use super::{Code, Declaration, Driver, Failure, Kind, Origin, Outcome, Pending, Step};
use crate::config::{Table, Template};
use crate::system::{Blocking, interfaces};

pub const NAME: &str = "speaker";

pub const KIND: Kind = Kind {
    name: NAME,
    settings: &[],
    verbs: &[
        "do",
        "say",
        "ask",
        "play",
        "mute_microphone",
        "call",
        "arguments",
    ],
    build,
};

/// Events whose content comes from the cloud. A rule on one acts under the cloud's policy.
pub const CLOUD_EVENTS: &[&str] = &["emotion", "alert", "custom", "system", "skill"];

const EVENTS: &[&str] = &[
    "start",
    "wake",
    "idle",
    "listening",
    "thinking",
    "speaking",
    "confirming",
    "online",
    "offline",
    "muted",
    "unmuted",
    "emotion",
    "alert",
    "custom",
    "system",
    "skill",
];

/// As much as is reasonable to say or ask in one go, and small enough for one frame.
pub const MAX_TEXT_BYTES: usize = 3000;

#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    Status,
    Talk,
    Send,
    Stop,
    Confirm,
    Ask(String),
    Say(String),
    /// Speech about a call, which goes ahead of other audio.
    Announce(Announcement),
    /// A dangerous call waits for a person. It carries the question.
    Confirming(String),
    Play(PathBuf),
    /// Sounds the alarm until the request is dropped. It is answered when a person stops that.
    Ring,
    MuteMicrophone(bool),
    CallCloud {
        tool: String,
        arguments: Value,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Announcement {
    Text(String),
    Done,
    Failed,
    /// Requested, and not confirmed.
    Unconfirmed,
}

pub type Responder = oneshot::Sender<Result<Value, Failure>>;

#[derive(Clone)]
pub struct SpeakerHandle(mpsc::Sender<(Request, Responder)>);

impl SpeakerHandle {
    /// Drop the receiver where no daemon runs: requests then fail as `offline`.
    pub fn new() -> (Self, mpsc::Receiver<(Request, Responder)>) {
        let (requests, receiver) = mpsc::channel(64);
        (Self(requests), receiver)
    }

    pub async fn request(&self, request: Request) -> Result<Value, Failure> {
        if let Request::Ask(text) | Request::Say(text) = &request
            && (text.trim().is_empty() || text.len() > MAX_TEXT_BYTES)
        {
            return Err(Code::InvalidArguments.because(format!(
                "The text must have from 1 to {MAX_TEXT_BYTES} bytes."
            )));
        }
        let absent = || Code::Offline.because("The speaker is offline: the daemon is not running.");
        let (responder, response) = oneshot::channel();
        self.0
            .send((request, responder))
            .await
            .map_err(|_| absent())?;
        response
            .await
            .map_err(|_| absent().with_outcome(Outcome::Unknown))?
    }

    /// Neither waits nor fails: an announcement must not hold up the call that it is about.
    pub fn tell(&self, request: Request) {
        let _ = self.0.try_send((request, oneshot::channel().0));
    }
}

fn build(declaration: &Declaration<'_>) -> Option<Arc<dyn Driver>> {
    let folder = declaration.settings.field.place().source.folder.clone();
    Some(Arc::new(Speaker {
        port: declaration.device_context.speaker.clone(),
        folder,
        sysfs: Blocking::new(()),
    }))
}

struct Speaker {
    port: SpeakerHandle,
    /// Where a computed name of a sound starts: beside the main configuration file.
    folder: PathBuf,
    sysfs: Blocking<()>,
}

struct Action(Request);

impl Operand for Action {
    const EXPECTED: &'static str = "\"talk\", \"send\", \"stop\" or \"confirm\"";

    fn convert(value: &Value) -> Option<Self> {
        Some(Self(match value.as_str()?.trim().to_lowercase().as_str() {
            "talk" => Request::Talk,
            "send" => Request::Send,
            "stop" => Request::Stop,
            "confirm" => Request::Confirm,
            _ => return None,
        }))
    }
}

/// Whether a step on the speaker confirms a dangerous call.
pub fn confirms(step: Table<'_>) -> bool {
    step.at("do")
        .and_then(|field| Action::convert(&field.node.to_json()))
        .is_some_and(|action| action.0 == Request::Confirm)
}

impl Speaker {
    fn request_of(&self, step: &Step<'_>) -> Result<Request, Failure> {
        let written = |verb| matches!(step.template(verb), Some(Template::Literal(_)));
        if let Some(Action(request)) = step.get("do")? {
            // Where `confirm` may be written is checked on loading, so it must not be computed.
            if request == Request::Confirm && !written("do") {
                return Err(Code::Denied.because("Only a person at the speaker can confirm."));
            }
            return Ok(request);
        }
        if let Some(mute) = step.get::<bool>("mute_microphone")? {
            if !mute && step.origin == Origin::Remote {
                return Err(Code::Denied
                    .because("Only a person at the speaker can switch the microphone back on."));
            }
            return Ok(Request::MuteMicrophone(mute));
        }
        if let Some(file) = step.get::<String>("play")? {
            let computed = step
                .template("play")
                .map(|play| play.fragments(step.scope))
                .and_then(Result::ok);
            let supplied = computed
                .iter()
                .flatten()
                .filter(|part| matches!(part, crate::config::Fragment::Computed(_)));
            if supplied
                .map(crate::config::Fragment::text)
                .any(|text| text.contains('/') || text.contains(".."))
            {
                return Err(Code::InvalidArguments
                    .because("The name of a sound may not hold \"/\" or \"..\"."));
            }
            return Ok(Request::Play(self.folder.join(file)));
        }
        if let Some(tool) = step.get("call")? {
            return Ok(Request::CallCloud {
                tool,
                arguments: step.get("arguments")?.unwrap_or_else(|| json!({})),
            });
        }
        Ok(step
            .get("say")?
            .map(Request::Say)
            .or(step.get("ask")?.map(Request::Ask))
            .unwrap_or(Request::Status))
    }
}

impl Driver for Speaker {
    fn check(&self, step: Table<'_>) {
        if KIND
            .verbs
            .iter()
            .filter(|&&verb| verb != "arguments" && step.has(verb))
            .count()
            > 1
        {
            step.field
                .error("a step on the speaker does one thing: split this one");
        }
        if !step.has("call") {
            step.forbid(&["arguments"], "goes with `call`");
        }
        Action::check(step, "do");
        bool::check(step, "mute_microphone");
        for verb in ["say", "ask", "play", "call"] {
            String::check(step, verb);
        }
    }

    fn run<'a>(&'a self, step: Step<'a>) -> Pending<'a, Value> {
        Box::pin(async move {
            let request = self.request_of(&step)?;
            if request == Request::Status {
                let mut status = self.port.request(request).await?;
                if let Ok(Some(network)) = self.sysfs.run(|()| interfaces::describe_active()).await
                {
                    status["network"] = network;
                }
                return Ok(status);
            }
            step.effect.begin()?;
            self.port.request(request).await.inspect_err(|failure| {
                if failure.outcome == Outcome::NotRun {
                    step.effect.retract();
                }
            })
        })
    }

    fn events(&self) -> &'static [&'static str] {
        EVENTS
    }
}
