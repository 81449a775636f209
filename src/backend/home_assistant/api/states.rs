//! The messages that carry the entities' states, and commands for them.

use super::message::message_ids;

message_ids! {
    20 => SubscribeStates,
    21 => BinarySensorState,
    25 => SensorState,
    26 => SwitchState,
    27 => TextSensorState,
    50 => NumberState,
    53 => SelectState,
    64 => MediaPlayerState,
    108 => EventState,
    33 => SwitchCommand,
    51 => NumberCommand,
    54 => SelectCommand,
    62 => ButtonCommand,
    65 => MediaCommand,
    42 => ActionCommand,
    131 => ActionResult,
}

/// Asks for every state, and then for each change.
#[derive(Clone, PartialEq, prost::Message)]
pub struct SubscribeStates {}

/// The state of a binary sensor.
#[derive(Clone, PartialEq, prost::Message)]
pub struct BinarySensorState {
    #[prost(fixed32, tag = "1")]
    pub key: u32,
    #[prost(bool, tag = "2")]
    pub value: bool,
    #[prost(bool, tag = "3")]
    pub is_missing: bool,
}

/// The state of a sensor.
#[derive(Clone, PartialEq, prost::Message)]
pub struct SensorState {
    #[prost(fixed32, tag = "1")]
    pub key: u32,
    #[prost(float, tag = "2")]
    pub value: f32,
    #[prost(bool, tag = "3")]
    pub is_missing: bool,
}

/// The state of a switch.
#[derive(Clone, PartialEq, prost::Message)]
pub struct SwitchState {
    #[prost(fixed32, tag = "1")]
    pub key: u32,
    #[prost(bool, tag = "2")]
    pub value: bool,
    #[prost(bool, tag = "4")]
    pub is_missing: bool,
}

/// The state of a text sensor.
#[derive(Clone, PartialEq, prost::Message)]
pub struct TextSensorState {
    #[prost(fixed32, tag = "1")]
    pub key: u32,
    #[prost(string, tag = "2")]
    pub value: String,
    #[prost(bool, tag = "3")]
    pub is_missing: bool,
}

/// The state of a number.
#[derive(Clone, PartialEq, prost::Message)]
pub struct NumberState {
    #[prost(fixed32, tag = "1")]
    pub key: u32,
    #[prost(float, tag = "2")]
    pub value: f32,
    #[prost(bool, tag = "3")]
    pub is_missing: bool,
}

/// The option that a select has.
#[derive(Clone, PartialEq, prost::Message)]
pub struct SelectState {
    #[prost(fixed32, tag = "1")]
    pub key: u32,
    #[prost(string, tag = "2")]
    pub option: String,
}

/// The state of a media player.
#[derive(Clone, PartialEq, prost::Message)]
pub struct MediaPlayerState {
    #[prost(fixed32, tag = "1")]
    pub key: u32,
    #[prost(enumeration = "Playback", tag = "2")]
    pub playback: i32,
    /// From 0 to 1.
    #[prost(float, tag = "3")]
    pub volume: f32,
    #[prost(bool, tag = "4")]
    pub is_muted: bool,
}

/// What a media player is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
pub enum Playback {
    Unknown = 0,
    Idle = 1,
    Playing = 2,
    Paused = 3,
}

/// An event has happened.
#[derive(Clone, PartialEq, prost::Message)]
pub struct EventState {
    #[prost(fixed32, tag = "1")]
    pub key: u32,
    #[prost(string, tag = "2")]
    pub name: String,
}

/// Sets a switch.
#[derive(Clone, PartialEq, prost::Message)]
pub struct SwitchCommand {
    #[prost(fixed32, tag = "1")]
    pub key: u32,
    #[prost(bool, tag = "2")]
    pub value: bool,
}

/// Sets a number.
#[derive(Clone, PartialEq, prost::Message)]
pub struct NumberCommand {
    #[prost(fixed32, tag = "1")]
    pub key: u32,
    #[prost(float, tag = "2")]
    pub value: f32,
}

/// Chooses an option of a select.
#[derive(Clone, PartialEq, prost::Message)]
pub struct SelectCommand {
    #[prost(fixed32, tag = "1")]
    pub key: u32,
    #[prost(string, tag = "2")]
    pub option: String,
}

/// Presses a button.
#[derive(Clone, PartialEq, prost::Message)]
pub struct ButtonCommand {
    #[prost(fixed32, tag = "1")]
    pub key: u32,
}

/// Asks for any of a verb, a volume and a URL at once.
#[derive(Clone, PartialEq, prost::Message)]
pub struct MediaCommand {
    #[prost(fixed32, tag = "1")]
    pub key: u32,
    #[prost(bool, tag = "2")]
    pub has_verb: bool,
    #[prost(enumeration = "MediaVerb", tag = "3")]
    pub verb: i32,
    #[prost(bool, tag = "4")]
    pub has_volume: bool,
    #[prost(float, tag = "5")]
    pub volume: f32,
    #[prost(bool, tag = "6")]
    pub has_url: bool,
    #[prost(string, tag = "7")]
    pub url: String,
    #[prost(bool, tag = "9")]
    pub is_announcement: bool,
}

/// What a media player can be told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
pub enum MediaVerb {
    Play = 0,
    Pause = 1,
    Stop = 2,
    Mute = 3,
    Unmute = 4,
}

/// Runs an action.
#[derive(Clone, PartialEq, prost::Message)]
pub struct ActionCommand {
    #[prost(fixed32, tag = "1")]
    pub key: u32,
    /// In the order of its parameters.
    #[prost(message, repeated, tag = "2")]
    pub arguments: Vec<Argument>,
    /// Zero if no answer is wanted.
    #[prost(uint32, tag = "3")]
    pub call_id: u32,
    #[prost(bool, tag = "4")]
    pub wants_data: bool,
}

/// One argument. Its parameter's type says which member counts.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Argument {
    #[prost(bool, tag = "1")]
    pub boolean: bool,
    #[prost(float, tag = "3")]
    pub float: f32,
    #[prost(string, tag = "4")]
    pub text: String,
    #[prost(sint32, tag = "5")]
    pub integer: i32,
    #[prost(bool, repeated, tag = "6")]
    pub booleans: Vec<bool>,
    #[prost(sint32, repeated, tag = "7")]
    pub integers: Vec<i32>,
    #[prost(float, repeated, tag = "8")]
    pub floats: Vec<f32>,
    #[prost(string, repeated, tag = "9")]
    pub texts: Vec<String>,
}

/// How an action ended.
#[derive(Clone, PartialEq, prost::Message)]
pub struct ActionResult {
    #[prost(uint32, tag = "1")]
    pub call_id: u32,
    #[prost(bool, tag = "2")]
    pub is_success: bool,
    #[prost(string, tag = "3")]
    pub error: String,
    /// An object.
    #[prost(bytes = "vec", tag = "4")]
    pub json: Vec<u8>,
}
