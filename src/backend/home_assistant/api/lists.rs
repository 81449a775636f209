//! The messages in which a device lists its entities and actions.

use super::message::message_ids;

message_ids! {
    11 => ListEntities,
    19 => ListDone,
    12 => BinarySensorInfo,
    16 => SensorInfo,
    17 => SwitchInfo,
    18 => TextSensorInfo,
    49 => NumberInfo,
    52 => SelectInfo,
    61 => ButtonInfo,
    63 => MediaPlayerInfo,
    107 => EventInfo,
    41 => ActionInfo,
}

/// Asks for one message for each entity and action, and then [`ListDone`].
#[derive(Clone, PartialEq, prost::Message)]
pub struct ListEntities {}

/// The end of the list.
#[derive(Clone, PartialEq, prost::Message)]
pub struct ListDone {}

/// Something that is true or false.
#[derive(Clone, PartialEq, prost::Message)]
pub struct BinarySensorInfo {
    #[prost(string, tag = "1")]
    pub object_id: String,
    #[prost(fixed32, tag = "2")]
    pub key: u32,
    #[prost(string, tag = "3")]
    pub name: String,
}

/// A measurement.
#[derive(Clone, PartialEq, prost::Message)]
pub struct SensorInfo {
    #[prost(string, tag = "1")]
    pub object_id: String,
    #[prost(fixed32, tag = "2")]
    pub key: u32,
    #[prost(string, tag = "3")]
    pub name: String,
    #[prost(string, tag = "6")]
    pub unit: String,
    #[prost(int32, tag = "7")]
    pub decimals: i32,
    #[prost(string, tag = "9")]
    pub device_class: String,
    /// The state class, whose value 1 means a measurement.
    #[prost(bool, tag = "10")]
    pub has_statistics: bool,
}

/// Something that can be switched.
#[derive(Clone, PartialEq, prost::Message)]
pub struct SwitchInfo {
    #[prost(string, tag = "1")]
    pub object_id: String,
    #[prost(fixed32, tag = "2")]
    pub key: u32,
    #[prost(string, tag = "3")]
    pub name: String,
    #[prost(string, tag = "5")]
    pub icon: String,
    /// Whether the state is only that of the last command.
    #[prost(bool, tag = "6")]
    pub has_assumed_state: bool,
    /// The category, whose value 1 means a setting. Assist leaves those alone.
    #[prost(bool, tag = "8")]
    pub is_setting: bool,
}

/// A text.
#[derive(Clone, PartialEq, prost::Message)]
pub struct TextSensorInfo {
    #[prost(string, tag = "1")]
    pub object_id: String,
    #[prost(fixed32, tag = "2")]
    pub key: u32,
    #[prost(string, tag = "3")]
    pub name: String,
}

/// A number that can be set.
#[derive(Clone, PartialEq, prost::Message)]
pub struct NumberInfo {
    #[prost(string, tag = "1")]
    pub object_id: String,
    #[prost(fixed32, tag = "2")]
    pub key: u32,
    #[prost(string, tag = "3")]
    pub name: String,
    #[prost(float, tag = "6")]
    pub minimum: f32,
    #[prost(float, tag = "7")]
    pub maximum: f32,
    #[prost(float, tag = "8")]
    pub step: f32,
    /// As for a switch.
    #[prost(bool, tag = "10")]
    pub is_setting: bool,
    #[prost(string, tag = "11")]
    pub unit: String,
}

/// A choice among some options.
#[derive(Clone, PartialEq, prost::Message)]
pub struct SelectInfo {
    #[prost(string, tag = "1")]
    pub object_id: String,
    #[prost(fixed32, tag = "2")]
    pub key: u32,
    #[prost(string, tag = "3")]
    pub name: String,
    #[prost(string, repeated, tag = "6")]
    pub options: Vec<String>,
    /// As for a switch.
    #[prost(bool, tag = "8")]
    pub is_setting: bool,
}

/// Something that can be pressed in Home Assistant.
#[derive(Clone, PartialEq, prost::Message)]
pub struct ButtonInfo {
    #[prost(string, tag = "1")]
    pub object_id: String,
    #[prost(fixed32, tag = "2")]
    pub key: u32,
    #[prost(string, tag = "3")]
    pub name: String,
}

/// A media player.
#[derive(Clone, PartialEq, prost::Message)]
pub struct MediaPlayerInfo {
    #[prost(string, tag = "1")]
    pub object_id: String,
    #[prost(fixed32, tag = "2")]
    pub key: u32,
    #[prost(string, tag = "3")]
    pub name: String,
    #[prost(bool, tag = "8")]
    pub can_pause: bool,
    #[prost(message, repeated, tag = "9")]
    pub formats: Vec<MediaFormat>,
}

/// What Home Assistant converts a sound to, for the device.
#[derive(Clone, PartialEq, prost::Message)]
pub struct MediaFormat {
    #[prost(string, tag = "1")]
    pub format: String,
    #[prost(uint32, tag = "2")]
    pub rate: u32,
    #[prost(uint32, tag = "3")]
    pub channels: u32,
    #[prost(bool, tag = "4")]
    pub is_for_speech: bool,
    #[prost(uint32, tag = "5")]
    pub sample_bytes: u32,
}

/// Something on the device that emits events.
#[derive(Clone, PartialEq, prost::Message)]
pub struct EventInfo {
    #[prost(string, tag = "1")]
    pub object_id: String,
    #[prost(fixed32, tag = "2")]
    pub key: u32,
    #[prost(string, tag = "3")]
    pub name: String,
    #[prost(string, tag = "8")]
    pub device_class: String,
    #[prost(string, repeated, tag = "9")]
    pub names: Vec<String>,
}

/// An action.
#[derive(Clone, PartialEq, prost::Message)]
pub struct ActionInfo {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(fixed32, tag = "2")]
    pub key: u32,
    #[prost(message, repeated, tag = "3")]
    pub parameters: Vec<ActionParameter>,
    #[prost(bool, tag = "4")]
    pub can_answer_with_data: bool,
}

/// One parameter of an action.
#[derive(Clone, PartialEq, prost::Message)]
pub struct ActionParameter {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(enumeration = "ArgumentKind", tag = "2")]
    pub kind: i32,
}

/// The type of an action's parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
pub enum ArgumentKind {
    Boolean = 0,
    Integer = 1,
    Float = 2,
    Text = 3,
    Booleans = 4,
    Integers = 5,
    Floats = 6,
    Texts = 7,
}
