//! What a client can ask of the speaker, sorted by who answers it.

use prost::DecodeError;

use super::lists::ListEntities;
use super::message::{Message, Typed};
use super::session::GetDeviceInfo;
use super::states::{
    ActionCommand, ButtonCommand, MediaCommand, NumberCommand, SelectCommand, SubscribeStates,
    SwitchCommand,
};
use super::voice::{
    Announce, GetWakeWords, RunEvent, RunResponse, SetWakeWords, SubscribeVoice, TimerEvent,
};

/// A message from a client, apart from those about the connection itself.
#[derive(Debug, PartialEq)]
pub enum Request {
    GetDeviceInfo,
    ListEntities,
    SubscribeStates,
    SubscribeVoice(SubscribeVoice),
    GetWakeWords(GetWakeWords),
    SetWakeWords(SetWakeWords),
    Timer(TimerEvent),
    Voice(VoiceRequest),
    Entity(EntityCommand),
    Media(MediaCommand),
    Action(ActionCommand),
}

/// A message that bears on the present turn.
#[derive(Debug, PartialEq)]
pub enum VoiceRequest {
    RunResponse(RunResponse),
    RunEvent(RunEvent),
    Announce(Announce),
}

/// A command for a switch, a number, a select or a button.
#[derive(Debug, PartialEq)]
pub enum EntityCommand {
    Switch(SwitchCommand),
    Number(NumberCommand),
    Select(SelectCommand),
    Button(ButtonCommand),
}

impl Request {
    /// Decodes a message. It gives `None` for a type that is of no use here.
    pub fn decode(message: &Message) -> Result<Option<Self>, DecodeError> {
        Ok(Some(match message.id {
            GetDeviceInfo::ID => Self::GetDeviceInfo,
            ListEntities::ID => Self::ListEntities,
            SubscribeStates::ID => Self::SubscribeStates,
            SubscribeVoice::ID => Self::SubscribeVoice(message.decode()?),
            GetWakeWords::ID => Self::GetWakeWords(message.decode()?),
            SetWakeWords::ID => Self::SetWakeWords(message.decode()?),
            TimerEvent::ID => Self::Timer(message.decode()?),
            RunResponse::ID => Self::Voice(VoiceRequest::RunResponse(message.decode()?)),
            RunEvent::ID => Self::Voice(VoiceRequest::RunEvent(message.decode()?)),
            Announce::ID => Self::Voice(VoiceRequest::Announce(message.decode()?)),
            SwitchCommand::ID => Self::Entity(EntityCommand::Switch(message.decode()?)),
            NumberCommand::ID => Self::Entity(EntityCommand::Number(message.decode()?)),
            SelectCommand::ID => Self::Entity(EntityCommand::Select(message.decode()?)),
            ButtonCommand::ID => Self::Entity(EntityCommand::Button(message.decode()?)),
            MediaCommand::ID => Self::Media(message.decode()?),
            ActionCommand::ID => Self::Action(message.decode()?),
            _ => return Ok(None),
        }))
    }
}
