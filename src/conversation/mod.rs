//! Idle, listening, thinking, speaking. It takes inputs and the time, returns actions, and does no I/O.

mod machine;
mod settings;
#[cfg(test)]
mod tests;
mod utterance;

pub use machine::Conversation;
pub use settings::{Listen, Mode, Settings};

use crate::audio::{Microphone, Packet, Sound};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum State {
    #[default]
    Idle,
    Listening,
    Thinking,
    Speaking,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Idle => "idle",
            Self::Listening => "listening",
            Self::Thinking => "thinking",
            Self::Speaking => "speaking",
        }
    }
}

/// What the conversation tells the cloud, in no dialect.
#[derive(Clone, Debug, PartialEq)]
pub enum BackendCommand {
    StartListening,
    Audio(Vec<u8>),
    /// The button was let go.
    StopListening,
    /// A typed turn.
    Ask(String),
    /// Text for the cloud's voice to read out.
    Speak(String),
    Abort {
        by_wake_word: bool,
    },
}

/// What the cloud tells the conversation, in no dialect.
#[derive(Clone, Debug, PartialEq)]
pub enum BackendEvent {
    /// Greeted, with the tools listed. The cloud can read out a text of up to `speaks_bytes`.
    Online {
        speaks_bytes: usize,
    },
    /// The connection ended.
    Offline,
    /// An attempt to connect failed.
    Unreachable,
    /// The final transcript of an utterance.
    Heard(String),
    NothingHeard,
    ReplyStart,
    /// The text of the speech that follows.
    Caption(String),
    Audio(Packet),
    ReplyEnd,
    /// A new reply makes what is still queued out of date.
    Superseded,
    /// The cloud heard somebody speak over its reply.
    Interrupted,
    /// The cloud considers the conversation over.
    Exit,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    Talk,
    Wake,
    Send,
    Stop,
    Ask(String),
    /// Asks for the cloud's voice. Exactly one [`Action::Said`] follows.
    Say(String),
    Mute(bool),
    /// Whether speech of the device's own is playing.
    Announcing(bool),
    Cloud(BackendEvent),
    Captured {
        stream: u64,
        packet: Vec<u8>,
        voiced: bool,
    },
    CaptureEnded {
        stream: u64,
    },
    Drained(u64),
    Tick,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Enter(State),
    Tell(BackendCommand),
    /// Somebody is waiting, so the link should try now.
    Connect,
    Microphone(Microphone),
    /// Opens the loudspeaker ahead of a reply.
    Prepare,
    Play(Packet),
    /// Asks for [`Input::Drained`] once the reply so far has been heard.
    Mark(u64),
    Clear,
    Sound(Sound),
    /// Somebody spoke in vain, and should be told.
    NoConnection,
    /// Whether the cloud's voice took care of an [`Input::Say`].
    Said(bool),
}
