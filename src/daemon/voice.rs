//! Connects the conversation to the audio threads, the link and the announcer, and carries out its actions.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::announcer::{Announcer, AnnouncerRequest, Phrases};
use super::ringer::Ringer;
use super::{Daemon, logging};
use crate::audio::{self, Capture, Channel, EchoMode, Packet, Playback, Side, Sound, Synthesiser};
use crate::cloud::Report;
use crate::conversation::{
    Action, BackendCommand, BackendEvent, Conversation, Input, Listen, State,
};
use crate::devices::speaker::{self, Request, Responder};
use crate::devices::{Code, Emitter};
use crate::system::{Blocking, Lock, until};

/// What `status` says of the voice side.
#[derive(Clone, Default)]
pub struct Snapshot {
    pub state: State,
    pub muted: bool,
    pub capture_error: Option<String>,
    pub playback_error: Option<String>,
    pub wake_word_error: Option<String>,
}

pub struct Voice {
    pub(super) daemon: Arc<Daemon>,
    pub(super) conversation: Conversation,
    pub(super) capture: Capture,
    playback: Playback,
    pub(super) ringer: Ringer,
    sounds: Box<dyn Fn(Sound) -> Option<Packet> + Send>,
    synthesiser: Arc<Synthesiser>,
    announcer: Announcer,
    pub(super) phrases: Phrases,
    pub(super) events: Emitter,
    /// Starts the synthesiser, and reads files to play.
    pub(super) loader: Blocking<()>,
    pub(super) disk: Blocking<()>,
    /// The channels on which speech of our own is playing, each with the mark at its end.
    announcing: Vec<(Channel, u64)>,
    marks: u64,
    state_for_rules: State,
    /// Waits for the cloud's voice.
    saying: Option<oneshot::Sender<bool>>,
    /// Waits until a typed question has left.
    pub(super) asking: Option<Responder>,
}

pub struct Inboxes {
    pub audio: mpsc::Receiver<audio::Event>,
    pub reports: mpsc::Receiver<Report>,
    pub requests: mpsc::Receiver<(Request, Responder)>,
}

impl Voice {
    /// Reads the sounds and the mute switch from the disk.
    pub fn new(daemon: Arc<Daemon>, capture: Capture, playback: Playback) -> Self {
        let settings = &daemon.settings;
        let muted = super::mute::load(&daemon.device_context.store);
        daemon.voice.locked().muted = muted;
        capture.mute(muted);
        let sounds = settings.sounds.load();
        let (synthesiser, loader) = (Arc::new(settings.speech.clone()), Blocking::new(()));
        Self {
            conversation: Conversation::new(settings.conversation.clone(), muted),
            capture,
            ringer: Ringer::new(playback.clone(), sounds(Sound::Alarm)),
            playback,
            sounds: Box::new(sounds),
            announcer: Announcer::start(&synthesiser, &loader),
            synthesiser,
            phrases: Phrases::of(&settings.speaker.language),
            events: Emitter::new(speaker::NAME, daemon.events.clone()),
            loader,
            disk: Blocking::new(()),
            announcing: Vec::new(),
            marks: 0,
            state_for_rules: State::Idle,
            saying: None,
            asking: None,
            daemon,
        }
    }

    pub async fn run(mut self, mut inboxes: Inboxes) {
        self.events
            .emit("start", json!({ "muted": self.conversation.is_muted() }));
        let (loaded, mut clips) = mpsc::channel(1);
        loop {
            tokio::select! {
                Some(event) = inboxes.audio.recv() => self.on_audio(event),
                Some(report) = inboxes.reports.recv() => self.on_report(report),
                Some((request, responder)) = inboxes.requests.recv() => self.on_request(request, responder, &loaded),
                Some(need) = self.announcer.needs.recv() => self.on_need(need),
                Some(clip) = clips.recv() => self.on_need(AnnouncerRequest::Play(Channel::Local, clip)),
                () = self.ringer.run() => {}
                () = until(self.conversation.deadline()) => self.feed(Input::Tick),
            }
        }
    }

    fn on_audio(&mut self, event: audio::Event) {
        match event {
            audio::Event::Captured {
                stream,
                packet,
                voiced,
            } => self.feed(Input::Captured {
                stream,
                packet,
                voiced,
            }),
            audio::Event::Woke { from } => self.wake(from),
            audio::Event::CaptureEnded { stream } => self.feed(Input::CaptureEnded { stream }),
            audio::Event::Drained {
                channel: Channel::Reply,
                mark,
            } => self.feed(Input::Drained(mark)),
            audio::Event::Drained { channel, mark } => {
                self.announcing
                    .retain(|playing| *playing != (channel, mark));
                self.feed(Input::Announcing(!self.announcing.is_empty()));
            }
            audio::Event::Health { side, error } => {
                let mut snapshot = self.daemon.voice.locked();
                let (name, known) = match side {
                    Side::Capture => ("microphone", &mut snapshot.capture_error),
                    Side::Playback => ("loudspeaker", &mut snapshot.playback_error),
                    Side::WakeWord => ("wake word", &mut snapshot.wake_word_error),
                };
                match &error {
                    Some(error) => log::warn!("no {name}: {error}"),
                    None => log::info!("the {name} works again"),
                }
                *known = error;
                self.daemon.changed.notify_one();
            }
        }
    }

    fn wake(&mut self, from: u64) {
        // A server may name a word that it heard before the microphone was muted.
        if !self.conversation.is_muted() {
            self.events.emit("wake", json!({}));
            self.capture.recall(from);
            // Whoever spoke is told aloud of what went wrong.
            let _ = self.talk(Input::Wake);
        }
    }

    fn on_report(&mut self, report: Report) {
        match report {
            Report::Event(name, data) => self.events.emit(name, data),
            Report::ActivationCode(code) => self.announce(self.phrases.activation(&code)),
            Report::BackendEvent(news) => {
                match &news {
                    BackendEvent::Online { .. } => self.events.emit("online", json!({})),
                    BackendEvent::Offline => {
                        let expected = self
                            .daemon
                            .cloud
                            .as_ref()
                            .is_some_and(|link| link.status.borrow().error.is_none());
                        self.events.emit("offline", json!({ "expected": expected }));
                    }
                    BackendEvent::Heard(text) => self.transcribe("user", text),
                    BackendEvent::Caption(text) => self.transcribe("assistant", text),
                    _ => {}
                }
                self.feed(Input::Cloud(news));
            }
        }
    }

    fn on_need(&mut self, need: AnnouncerRequest) {
        match need {
            AnnouncerRequest::CloudVoice(text, said) if self.saying.is_none() => {
                self.saying = Some(said);
                self.feed(Input::Say(text));
            }
            AnnouncerRequest::CloudVoice(_, said) => drop(said),
            AnnouncerRequest::Play(channel, packet) => {
                self.marks += 1;
                self.announcing.retain(|(playing, _)| *playing != channel);
                self.announcing.push((channel, self.marks));
                self.playback.play(channel, packet);
                self.playback.mark(channel, self.marks);
                self.feed(Input::Announcing(true));
            }
        }
    }

    pub(super) fn feed(&mut self, input: Input) {
        let now = Instant::now();
        for action in self.conversation.handle(input, now) {
            self.act(action);
        }
        if self.conversation.state() != State::Thinking
            && let Some(asking) = self.asking.take()
        {
            let _ = asking.send(Err(
                Code::Offline.because("The question was not sent: the cloud is not connected.")
            ));
        }
        self.daemon
            .cloud
            .iter()
            .for_each(|link| link.set_quiet(self.conversation.is_quiet(now)));
    }

    fn act(&mut self, action: Action) {
        match action {
            Action::Enter(state) => {
                self.daemon.voice.locked().state = state;
                let cancels_echo =
                    self.daemon.settings.conversation.echo_mode() != EchoMode::Nothing;
                self.playback
                    .keep_running(cancels_echo && state != State::Idle);
                self.daemon
                    .feed
                    .publish("state", || json!({ "state": state.name() }));
                // Reading a text out is no conversation, and a rule that speaks on `idle` would never end.
                if self.saying.is_none()
                    && std::mem::replace(&mut self.state_for_rules, state) != state
                {
                    let always = self.daemon.settings.conversation.listen == Listen::Always;
                    let data = if state == State::Listening {
                        json!({ "always": always })
                    } else {
                        json!({})
                    };
                    self.events.emit(state.name(), data);
                }
            }
            Action::Tell(order) => {
                if let Some(asking) = self
                    .asking
                    .take_if(|_| matches!(order, BackendCommand::Ask(_)))
                {
                    let _ = asking.send(Ok(done()));
                }
                if let Some(link) = &self.daemon.cloud {
                    link.tell(order);
                }
            }
            Action::Connect => self.daemon.cloud.iter().for_each(|link| link.connect()),
            Action::Microphone(microphone) => self.capture.set(microphone),
            Action::Prepare => self.playback.prepare(),
            Action::Play(packet) => self.playback.play(Channel::Reply, packet),
            Action::Mark(mark) => self.playback.mark(Channel::Reply, mark),
            Action::Clear => self.playback.clear(Channel::Reply),
            Action::Sound(sound) => self.sound(sound),
            Action::NoConnection => {
                self.sound(Sound::Offline);
                self.announce(self.phrases.no_connection());
            }
            Action::Said(by_cloud) => drop(self.saying.take().map(|saying| saying.send(by_cloud))),
        }
    }

    pub(super) fn sound(&self, sound: Sound) {
        if let Some(packet) = (self.sounds)(sound) {
            self.playback.play(Channel::Tone, packet);
        }
    }

    pub(super) fn say(
        &self,
        channel: Channel,
        text: String,
    ) -> Result<Value, crate::devices::Failure> {
        self.announcer.say(channel, text.clone())?;
        self.transcribe("speaker", &text);
        Ok(done())
    }

    pub(super) fn announce(&self, text: String) {
        if let Err(busy) = self.say(Channel::Urgent, text) {
            log::warn!("an announcement was left out: {busy}");
        }
    }

    /// Cuts off what is playing, so that somebody can be heard. What is still being synthesised plays after it.
    pub(super) fn hush(&mut self) {
        self.ringer.answer();
        self.announcing
            .drain(..)
            .for_each(|(channel, _)| self.playback.clear(channel));
        self.feed(Input::Announcing(false));
    }

    pub(super) fn forget_announcements(&mut self) {
        self.announcer = Announcer::start(&self.synthesiser, &self.loader);
    }

    fn transcribe(&self, role: &str, text: &str) {
        self.daemon.feed.publish(
            "transcript",
            || json!({ "role": role, "text": &text[..text.floor_char_boundary(speaker::MAX_TEXT_BYTES)] }),
        );
        logging::transcript(role, &crate::config::excerpt(text));
    }
}

pub(super) fn done() -> Value {
    json!({ "ok": true })
}
