//! Starts the audio threads and the links, for the daemon and for `doctor` without one.

use std::io;
use std::sync::Arc;

use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::configuration::Settings;
use super::identity::Identity;
use crate::audio::{
    self, Capture, EVENT_QUEUE, EchoMode, Gain, MicrophoneTuning, Playback, WakeWords,
};
use crate::backend::{self, Link, Profile, Report};
use crate::devices::DeviceContext;
use crate::tools::Dispatcher;

const REPORT_QUEUE: usize = 64;

/// The handles of the audio threads.
pub struct AudioThreads {
    pub capture: Capture,
    pub playback: Playback,
    /// For the wake word's task, whose events join those of the threads.
    pub events: audio::Events,
}

impl AudioThreads {
    /// Starts the threads, and gives their events too. It does not wait for a card.
    pub fn start(
        settings: &audio::Settings,
        echo_mode: EchoMode,
        gain: Gain,
    ) -> io::Result<(Self, mpsc::Receiver<audio::Event>)> {
        let (events, received) = mpsc::channel(EVENT_QUEUE);
        let (capture, playback) = audio::start(settings, echo_mode, gain, events.clone())?;

        Ok((
            Self {
                capture,
                playback,
                events,
            },
            received,
        ))
    }
}

/// The links that are configured.
#[derive(Default)]
pub struct Links {
    pub cloud: Option<Link>,
    pub endpoint: Option<Link>,
}

/// Starts a task for each link. It gives the cloud's reports too; an endpoint has no voice.
pub fn start_links(
    settings: &Settings,
    identity: &Identity,
    wake_words: &WakeWords,
    microphone: &MicrophoneTuning,
    device_context: &DeviceContext,
    dispatcher: &Arc<Dispatcher>,
    tasks: &mut JoinSet<()>,
) -> (Links, mpsc::Receiver<Report>) {
    let profile = Profile {
        name: settings.speaker.name.clone(),
        language: settings.speaker.language.clone(),
        device_id: identity.device_id.clone(),
        client_id: identity.client_id.clone(),
        mode: settings.conversation.mode(),
        wake_words: wake_words.clone(),
        microphone: microphone.clone(),
    };
    let mut start = |settings: &Option<backend::Settings>, reports| {
        let settings = settings.as_ref()?;
        let (link, task) = Link::new(
            settings,
            profile.clone(),
            device_context,
            dispatcher.clone(),
            reports,
        );
        tasks.spawn(task);
        Some(link)
    };

    let (cloud_reports, reports) = mpsc::channel(REPORT_QUEUE);
    let (unread_reports, _) = mpsc::channel(1);
    let links = Links {
        cloud: start(&settings.cloud, cloud_reports),
        endpoint: start(&settings.endpoint, unread_reports),
    };
    (links, reports)
}
