//! Runs `doctor` with no daemon, on a speaker that has no rules and no conversation.

use std::io;
use std::sync::{Arc, Mutex};

use tokio::sync::mpsc;

use super::{CheckGroup, DoctorContext, Finding, checks};
use crate::audio::{AudioPart, EchoMode, Event, MicrophoneTuning, WakeWords};
use crate::config::Locations;
use crate::daemon::identity::Identity;
use crate::daemon::parts::{self, AudioThreads, Links};
use crate::daemon::{Configuration, close_all};
use crate::devices::mute;
use crate::system::Lock;
use crate::tools::{ActivityFeed, Dispatcher};
use crate::voice::VoiceStatus;

pub async fn run_doctor_without_daemon(
    configuration: Configuration,
    locations: &Locations,
    skip: &[CheckGroup],
) -> io::Result<Vec<Finding>> {
    // Steps on the device `speaker` now fail as offline.
    drop(configuration.requests);
    let settings = &configuration.settings;
    let device_context = &configuration.device_context;
    let store = &device_context.store;
    let speaker = device_context.speaker.clone();
    let dispatcher = Dispatcher::new(configuration.registry, speaker, ActivityFeed::default());

    let voice = Arc::new(Mutex::new(VoiceStatus {
        muted: mute::load(store),
        ..VoiceStatus::default()
    }));
    let mut audio = None;
    if !skip.contains(&CheckGroup::Audio) {
        let gain = device_context.gain.clone();
        let (threads, events) = AudioThreads::start(&settings.audio, EchoMode::Nothing, gain)?;
        tokio::spawn(follow_health(events, voice.clone()));
        audio = Some(threads);
    }

    let mut tasks = tokio::task::JoinSet::new();
    let mut links = Links::default();
    if !skip.contains(&CheckGroup::Network)
        && (settings.cloud.is_some() || settings.endpoint.is_some())
    {
        let identity = Identity::establish(&settings.speaker, store, &locations.state);
        (links, _) = parts::start_links(
            settings,
            &identity,
            &WakeWords::default(),
            &MicrophoneTuning::default(),
            device_context,
            &dispatcher,
            &mut tasks,
        );
    }

    let context = DoctorContext {
        settings,
        locations,
        dispatcher: &dispatcher,
        store,
        is_daemon: false,
        audio: audio
            .as_ref()
            .map(|audio| (&audio.capture, &audio.playback)),
        voice: &voice,
        links: [links.cloud.as_ref(), links.endpoint.as_ref()],
    };
    let findings = checks::run(&context, skip).await;
    close_all(&dispatcher.open_devices()).await;
    Ok(findings)
}

/// Notes the errors of the sound cards, as the voice task does in a daemon.
async fn follow_health(mut events: mpsc::Receiver<Event>, voice: Arc<Mutex<VoiceStatus>>) {
    while let Some(event) = events.recv().await {
        if let Event::Health { side, error } = event {
            match side {
                AudioPart::Capture => voice.locked().capture_error = error,
                AudioPart::Playback => voice.locked().playback_error = error,
                AudioPart::WakeWord => {}
            }
        }
    }
}
