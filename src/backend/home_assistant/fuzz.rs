//! Feeds arbitrary bytes to the handshake, and arbitrary messages to the turns and the entities.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::api::{Message, PlaybackFinished, Request, Typed, VoiceRequest};
use super::entities::{Entities, OwnControls, TuningControls};
use super::key::NoiseKey;
use super::noise::{Channel, parse_message};
use super::speech::SpeechEvent;
use super::stored::Storage;
use super::timers::Timers;
use super::turns::{Output, Turns};
use crate::audio::{Gain, MicrophoneTuning, WakeWords};
use crate::backend::tool_host::ToolHost;
use crate::conversation::{Activity, BackendCommand};
use crate::tools::{CLOUD, Dispatcher};

/// Plays a script, and returns how many requests it held.
///
/// The script is a series of decrypted frames, each after one byte with its length. A frame whose
/// id is from 0xFF00 on stands for something that the conversation does.
pub async fn play(dispatcher: &Arc<Dispatcher>, script: &[u8]) -> usize {
    let stream = tokio::io::join(script, tokio::io::sink());
    let handshake = Channel::accept(stream, &NoiseKey([7; 32]), "name", "mac").await;
    assert!(handshake.is_err(), "let in without the key");

    let tools = ToolHost::new(dispatcher.clone(), CLOUD);
    let storage = Storage::in_memory();
    let own = OwnControls::new(tools.clone(), Gain::default().add_limit(), storage.clone());
    let mut timers = Timers::new(tools.speaker());
    let tuning = TuningControls::new(
        tools.clone(),
        MicrophoneTuning::default(),
        WakeWords::default(),
        storage.clone(),
    );
    let mut entities = Entities::new(tools, own, tuning, storage, Duration::from_secs(30));
    let mut turns = Turns::default();
    let mut requests = 0;

    for message in messages(script) {
        act_as_conversation(&mut turns, &message);
        let Ok(Some(request)) = Request::decode(&message) else {
            continue;
        };

        requests += 1;
        match request {
            Request::Voice(request) => handle_voice(&mut turns, request),
            Request::Entity(command) => entities.command(&command),
            Request::Action(command) => entities.run_action(1, command),
            Request::Timer(event) => drop(timers.handle(event)),
            _ => {}
        }
    }

    while !entities.is_settled() {
        entities.work().await;
    }
    requests
}

fn messages(mut script: &[u8]) -> impl Iterator<Item = Message> {
    let frames = std::iter::from_fn(move || {
        let length = *script.split_off_first()?;
        script.split_off(..usize::from(length))
    });
    frames.filter_map(|frame| parse_message(frame).ok())
}

fn act_as_conversation(turns: &mut Turns, message: &Message) {
    let now = Instant::now();
    match message.id {
        0xFF00 => turns.start_listening(None, now),
        0xFF01 => turns.handle_command(BackendCommand::StopListening, now),
        0xFF02 => turns.handle_command(BackendCommand::ReplyPlayed, now),
        0xFF03 => turns.handle_speech(SpeechEvent::End),
        0xFF04 => turns.set_activity(Activity::Idle),
        _ => {}
    }
}

/// An announcement is either fetched or answered, so that Home Assistant never waits in vain.
fn handle_voice(turns: &mut Turns, request: VoiceRequest) {
    let is_announcement = matches!(request, VoiceRequest::Announce(_));
    turns.outputs.clear();
    turns.handle_request(request, Instant::now());

    let is_dealt_with = turns.outputs.iter().any(|output| match output {
        Output::Fetch(urls) => !urls.is_empty(),
        Output::Send(message) => message.id == PlaybackFinished::ID,
        _ => false,
    });
    assert!(
        is_dealt_with || !is_announcement,
        "an announcement was dropped"
    );
}
