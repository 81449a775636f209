//! Assembles the parts from the configuration, and keeps them running until it is told to stop.

mod configuration;
pub mod control;
pub mod doctor;
mod identity;
pub mod logging;
mod metrics;
mod mute;
pub mod outputs;
mod reload;
mod requests;
mod run;
mod status;
mod supervisor;
mod systemd;

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Instant;

pub use configuration::{Configuration, Settings};
use identity::Identity;
pub use reload::Outcome as ReloadOutcome;
pub use run::{Launcher, runtime};
use supervisor::Supervisor;
pub use supervisor::close_all;
use tokio::sync::{Notify, mpsc};
use tokio::task::JoinSet;

use crate::audio::{Capture, CaptureProcessor, Codec, EVENT_QUEUE, Playback, Progress, loopback};
use crate::backend::{self, Link};
use crate::config::Locations;
use crate::devices::{DeviceContext, Emitter, Event, speaker};
use crate::mcp::Listener;
use crate::system::Blocking;
use crate::tools::{Dispatcher, Feed, run_rules};
use crate::voice::{Inboxes, Parts, Publisher, Snapshot, Voice};

pub struct Daemon {
    /// As they were at the start. The dispatcher has the present tools.
    settings: Settings,
    locations: Locations,
    /// The main file, by its one true name.
    config: std::path::PathBuf,
    identity: Identity,
    started: Instant,
    pub device_context: DeviceContext,
    pub dispatcher: Arc<Dispatcher>,
    pub feed: Feed,
    listener: Arc<Listener>,
    events: mpsc::Sender<Event>,
    cloud: Option<Link>,
    endpoint: Option<Link>,
    capture: Arc<Progress>,
    playback: Arc<Progress>,
    /// For the self-test.
    cards: (Capture, Playback),
    voice: Arc<Mutex<Snapshot>>,
    /// Held for the length of a reload, so that there is one at a time.
    supervisor: tokio::sync::Mutex<Supervisor>,
    reader: Blocking<()>,
    last_reload: Mutex<ReloadOutcome>,
    /// Notified when the audio's health changes.
    changed: Arc<Notify>,
}

impl Daemon {
    /// Waits for neither the network nor any device. None of the tasks ends unless it panics.
    pub fn start(
        configuration: Configuration,
        locations: Locations,
    ) -> io::Result<(Arc<Self>, JoinSet<()>)> {
        let Configuration {
            settings,
            registry,
            http,
            device_context,
            requests,
        } = configuration;
        let identity =
            Identity::establish(&settings.speaker, &device_context.store, &locations.state);
        outputs::note(&registry, &locations);
        let feed = Feed::default();
        let dispatcher = Dispatcher::new(registry, device_context.speaker.clone(), feed.clone());
        let mut tasks = JoinSet::new();

        let (events, happened) = mpsc::channel(256);
        let mut supervisor = Supervisor::default();
        supervisor.update(&dispatcher, &events);
        tasks.spawn(run_rules(dispatcher.clone(), happened, feed.clone()));

        let (audio_events, audio) = mpsc::channel(EVENT_QUEUE);
        let (tap, reference) = loopback();
        let echo_mode = settings.conversation.echo_mode();
        let ear = CaptureProcessor::new(echo_mode, reference);
        let capture = Capture::start(
            settings.audio.clone(),
            Codec::Pcm,
            ear,
            audio_events.clone(),
        )?;
        if let Some(word) = settings.conversation.wake_word.clone() {
            tasks.spawn(word.keep_listening(capture.clone(), audio_events.clone()));
        }
        let playback = Playback::spawn(
            &settings.audio,
            device_context.gain.clone(),
            tap,
            audio_events,
        )?;

        let profile = settings.profile(&identity);
        let (report, reports) = mpsc::channel(64);
        let mut dial = |peer: &Option<backend::Settings>, reports| {
            let (link, running) = Link::new(
                peer.as_ref()?,
                profile.clone(),
                device_context.store.clone(),
                dispatcher.clone(),
                reports,
            );
            tasks.spawn(running);
            Some(link)
        };
        let (cloud, endpoint) = (
            dial(&settings.cloud, report),
            dial(&settings.endpoint, mpsc::channel(1).0),
        );

        let listener = Listener::new(dispatcher.clone());
        listener.configure(http);

        let daemon = Arc::new(Self {
            settings,
            config: locations.canonical_config(),
            locations,
            identity,
            started: Instant::now(),
            device_context,
            dispatcher,
            feed,
            listener: listener.clone(),
            events,
            cloud,
            endpoint,
            capture: capture.progress.clone(),
            playback: playback.progress.clone(),
            cards: (capture.clone(), playback.clone()),
            voice: Arc::default(),
            supervisor: supervisor.into(),
            reader: Blocking::new(()),
            last_reload: Mutex::default(),
            changed: Arc::default(),
        });
        let observed = daemon.clone();
        tasks.spawn(listener.run(Arc::new(move || {
            metrics::render(&observed.status_with_calls())
        })));

        let (voice_requests, routed) = mpsc::channel(64);
        tasks.spawn(requests::route(daemon.clone(), requests, voice_requests));
        tasks.spawn(daemon.build_voice(capture, playback).run(Inboxes {
            audio,
            reports,
            requests: routed,
        }));
        Ok((daemon, tasks))
    }

    /// Reads the sounds and the mute switch from the disk.
    fn build_voice(&self, capture: Capture, playback: Playback) -> Voice {
        let publisher = Publisher::new(
            self.voice.clone(),
            self.changed.clone(),
            self.feed.clone(),
            Emitter::new(speaker::NAME, self.events.clone()),
            logging::transcript,
        );

        Voice::new(Parts {
            conversation: &self.settings.conversation,
            sounds: &self.settings.sounds,
            synthesiser: &self.settings.speech,
            language: &self.settings.speaker.language,
            is_muted: mute::load(&self.device_context.store),
            capture,
            playback,
            link: self.cloud.clone(),
            publisher,
        })
    }
}
