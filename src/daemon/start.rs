//! Puts the daemon together from its configuration.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::identity::Identity;
use super::parts::{AudioThreads, start_links};
use super::supervisor::Supervisor;
use super::{Configuration, Daemon, logging, outputs, requests};
use crate::audio::WakeWords;
use crate::config::Locations;
use crate::devices::{EVENT_QUEUE, Emitter, mute, speaker};
use crate::mcp::Listener;
use crate::system::Blocking;
use crate::tools::{ActivityFeed, ConversationRules, Dispatcher, run_rules};
use crate::voice::{Inboxes, Publisher, Voice, VoiceParts};

const VOICE_REQUEST_QUEUE: usize = 64;

impl Daemon {
    /// Starts every part, and waits for neither the network nor any device.
    ///
    /// None of the tasks ends unless it panics.
    #[inline(never)] // Its large frame must not stay on the stack under the event loop.
    pub fn start(
        configuration: Configuration,
        locations: Locations,
    ) -> io::Result<(Arc<Self>, JoinSet<()>)> {
        let settings = configuration.settings;
        let device_context = configuration.device_context;
        let store = &device_context.store;
        let identity = Identity::establish(&settings.speaker, store, &locations.state);
        let mut tasks = JoinSet::new();

        outputs::write(&configuration.registry, &locations);
        let feed = ActivityFeed::default();
        let speaker = device_context.speaker.clone();
        let dispatcher = Dispatcher::new(configuration.registry, speaker, feed.clone());
        let (events, device_events) = mpsc::channel(EVENT_QUEUE);
        let mut supervisor = Supervisor::default();
        supervisor.update(&dispatcher, &events);
        tasks.spawn(run_rules(dispatcher.clone(), device_events, feed.clone()));

        let echo_mode = settings.conversation.echo_mode();
        let gain = device_context.gain.clone();
        let (audio, audio_events) = AudioThreads::start(&settings.audio, echo_mode, gain)?;
        device_context.player.connect(audio.playback.media.clone());
        let wake_settings = settings.conversation.wake_word.as_ref();
        let wake_words = wake_settings.map(WakeWords::new).unwrap_or_default();
        wake_words.connect(audio.capture.clone());
        if let Some(words) = wake_settings.cloned() {
            let capture = audio.capture.clone();
            tasks.spawn(words.keep_listening(wake_words.clone(), capture, audio.events));
        }

        let (links, reports) = start_links(
            &settings,
            &identity,
            &wake_words,
            &audio.capture.tuning,
            &device_context,
            &dispatcher,
            &mut tasks,
        );
        let listener = Listener::new(dispatcher.clone());
        listener.configure(configuration.http);

        let daemon = Arc::new(Self {
            settings,
            config: locations.canonical_config(),
            locations,
            identity,
            started: Instant::now(),
            device_context,
            dispatcher,
            feed,
            listener,
            events,
            cloud: links.cloud,
            endpoint: links.endpoint,
            capture: audio.capture,
            playback: audio.playback,
            voice: Arc::default(),
            health_changed: Arc::default(),
            monitoring: Default::default(),
            restart: Default::default(),
            supervisor: supervisor.into(),
            reader: Blocking::new(()),
            last_reload: Mutex::default(),
        });
        tasks.spawn(daemon.serve_http());
        daemon.start_view(&mut tasks);

        let (to_voice, requests) = mpsc::channel(VOICE_REQUEST_QUEUE);
        let inboxes = Inboxes {
            audio: audio_events,
            reports,
            requests,
        };
        tasks.spawn(requests::route(
            daemon.clone(),
            configuration.requests,
            to_voice,
        ));
        tasks.spawn(daemon.build_voice(wake_words).run(inboxes));
        Ok((daemon, tasks))
    }

    /// Serves MCP and `/metrics`, whenever the configuration asks for that.
    fn serve_http(self: &Arc<Self>) -> impl Future<Output = ()> + use<> {
        let daemon = self.clone();
        let metrics = move || daemon.status_for_operator().metrics();
        self.listener.clone().run(Arc::new(metrics))
    }

    /// Makes the voice task. That reads the sounds and the mute from the disk.
    fn build_voice(&self, wake_words: WakeWords) -> Voice {
        let publisher = Publisher::new(
            self.voice.clone(),
            self.health_changed.clone(),
            self.feed.clone(),
            Emitter::new(speaker::NAME, self.events.clone()),
            self.device_context.speaker.view().clone(),
            logging::transcript,
        );

        Voice::new(VoiceParts {
            conversation: &self.settings.conversation,
            sounds: &self.settings.sounds,
            synthesiser: &self.settings.speech,
            language: &self.settings.speaker.language,
            is_muted: mute::load(&self.device_context.store),
            capture: self.capture.clone(),
            playback: self.playback.clone(),
            wake_words,
            link: self.cloud.clone(),
            publisher,
            rules: ConversationRules::new(self.dispatcher.clone()),
        })
    }
}
