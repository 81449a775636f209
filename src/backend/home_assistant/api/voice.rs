//! The messages of a voice satellite: runs, announcements, timers and wake words.

use super::message::message_ids;

message_ids! {
    89 => SubscribeVoice,
    90 => RunRequest,
    91 => RunResponse,
    92 => RunEvent,
    106 => Audio,
    115 => TimerEvent,
    119 => Announce,
    120 => PlaybackFinished,
    121 => GetWakeWords,
    122 => WakeWordList,
    123 => SetWakeWords,
}

/// A client offers to be the device's assistant, or withdraws that.
#[derive(Clone, PartialEq, prost::Message)]
pub struct SubscribeVoice {
    #[prost(bool, tag = "1")]
    pub is_on: bool,
}

/// The device starts a run, which is one utterance and its reply, or aborts it.
#[derive(Clone, PartialEq, prost::Message)]
pub struct RunRequest {
    #[prost(bool, tag = "1")]
    pub is_start: bool,
    /// By this, Home Assistant notices that two satellites heard the same word.
    #[prost(string, tag = "5")]
    pub wake_phrase: String,
}

/// Whether a run was accepted.
#[derive(Clone, PartialEq, prost::Message)]
pub struct RunResponse {
    #[prost(bool, tag = "2")]
    pub is_error: bool,
}

/// How far a run has got.
#[derive(Clone, PartialEq, prost::Message)]
pub struct RunEvent {
    #[prost(enumeration = "RunEventKind", tag = "1")]
    pub kind: i32,
    #[prost(message, repeated, tag = "2")]
    pub data: Vec<Pair>,
}

impl RunEvent {
    /// The value of this name. It is empty if there is none.
    pub fn get(&self, name: &str) -> &str {
        let pair = self.data.iter().find(|pair| pair.name == name);
        pair.map_or("", |pair| &pair.value)
    }
}

/// The events that a device acts on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
pub enum RunEventKind {
    Error = 0,
    Start = 1,
    End = 2,
    Recognised = 4,
    Answered = 6,
    SpeechText = 7,
    SpeechReady = 8,
    VoiceBegan = 11,
    VoiceEnded = 12,
    Progress = 100,
}

/// One value of a [`RunEvent`].
#[derive(Clone, PartialEq, prost::Message)]
pub struct Pair {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub value: String,
}

/// A piece of an utterance, or its end.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Audio {
    /// Mono at 16 kHz, in 16 bits with the low byte first.
    #[prost(bytes = "vec", tag = "1")]
    pub data: Vec<u8>,
    #[prost(bool, tag = "2")]
    pub is_end: bool,
}

/// News of a timer, which runs in Home Assistant.
#[derive(Clone, PartialEq, prost::Message)]
pub struct TimerEvent {
    #[prost(enumeration = "TimerEventKind", tag = "1")]
    pub kind: i32,
    #[prost(string, tag = "2")]
    pub id: String,
    #[prost(string, tag = "3")]
    pub name: String,
    #[prost(uint32, tag = "4")]
    pub total_seconds: u32,
    #[prost(uint32, tag = "5")]
    pub seconds_left: u32,
    #[prost(bool, tag = "6")]
    pub is_running: bool,
}

/// What happened to a timer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
pub enum TimerEventKind {
    Started = 0,
    Changed = 1,
    Cancelled = 2,
    Finished = 3,
}

/// Something to play that nobody at the device asked for.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Announce {
    #[prost(string, tag = "1")]
    pub url: String,
    #[prost(string, tag = "2")]
    pub text: String,
    #[prost(string, tag = "3")]
    pub chime_url: String,
    #[prost(bool, tag = "4")]
    pub listens_afterwards: bool,
}

/// The device has stopped playing a reply or an announcement.
#[derive(Clone, PartialEq, prost::Message)]
pub struct PlaybackFinished {
    #[prost(bool, tag = "1")]
    pub is_success: bool,
}

/// Asks for [`WakeWordList`].
#[derive(Clone, PartialEq, prost::Message)]
pub struct GetWakeWords {
    #[prost(message, repeated, tag = "1")]
    pub offers: Vec<WakeWordOffer>,
}

/// A wake word whose model the device may download.
#[derive(Clone, PartialEq, prost::Message)]
pub struct WakeWordOffer {
    #[prost(string, tag = "1")]
    pub id: String,
    #[prost(string, tag = "2")]
    pub phrase: String,
    #[prost(string, repeated, tag = "3")]
    pub languages: Vec<String>,
    /// "micro" for microWakeWord.
    #[prost(string, tag = "4")]
    pub engine: String,
    /// The SHA-256 of the model, in hexadecimal.
    #[prost(string, tag = "6")]
    pub hash: String,
    /// Of the manifest. The model has the same one, with `.tflite` in place of `.json`.
    #[prost(string, tag = "7")]
    pub url: String,
}

/// The wake words that can be chosen, and those that are.
#[derive(Clone, PartialEq, prost::Message)]
pub struct WakeWordList {
    #[prost(message, repeated, tag = "1")]
    pub available: Vec<WakeWord>,
    #[prost(string, repeated, tag = "2")]
    pub active_ids: Vec<String>,
    #[prost(uint32, tag = "3")]
    pub max_active: u32,
}

/// One wake word.
#[derive(Clone, PartialEq, prost::Message)]
pub struct WakeWord {
    #[prost(string, tag = "1")]
    pub id: String,
    #[prost(string, tag = "2")]
    pub phrase: String,
    #[prost(string, repeated, tag = "3")]
    pub languages: Vec<String>,
}

/// Chooses the wake words.
#[derive(Clone, PartialEq, prost::Message)]
pub struct SetWakeWords {
    #[prost(string, repeated, tag = "1")]
    pub active_ids: Vec<String>,
}
