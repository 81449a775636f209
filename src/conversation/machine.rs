//! The state machine. Every state but idle has a deadline, so that no cloud can leave the speaker deaf.

use std::time::Duration;

use tokio::time::Instant;

use super::utterance::{Phase, Utterance};
use super::{Action, BackendCommand, BackendEvent, Input, Listen, Mode, Settings, State};
use crate::audio::{Microphone, Packet, Sound};

const CONNECT_WAIT: Duration = Duration::from_secs(10);
/// Noise or a jammed button cannot keep the microphone open for longer.
const LONGEST_UTTERANCE: Duration = Duration::from_secs(60);
/// Xiaozhi says nothing at all when it recognises nothing.
const TRANSCRIPT_WAIT: Duration = Duration::from_secs(10);
/// Longer than the 30 s that a server waits for a tool.
const REPLY_WAIT: Duration = Duration::from_secs(35);
const SPEECH_WAIT: Duration = Duration::from_secs(4);
/// After this long without a voice, a speaker that always listens may be disturbed.
const LULL: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Reply {
    #[default]
    None,
    Open,
    /// All of it has come, and the loudspeaker owes this mark.
    Draining(u64),
}

/// What lasts from one start of listening, or one question, to the next.
#[derive(Default)]
struct Turn {
    reply: Reply,
    /// Whether the microphone opens again after the reply.
    follow_up: bool,
    /// A typed question that waits for the connection.
    unsent_question: Option<String>,
    /// The cloud was asked to read a text out, and [`Action::Said`] is owed.
    saying: bool,
    deadline: Option<Instant>,
    /// What no voice can push the deadline past.
    listen_until: Option<Instant>,
    /// When the audio that has come will have been played.
    audio_until: Option<Instant>,
    audio_length: Duration,
}

pub struct Conversation {
    settings: Settings,
    state: State,
    turn: Turn,
    utterance: Option<Utterance>,
    /// While online: the longest text that the cloud reads out.
    link: Option<usize>,
    /// While a turn waits for the connection.
    connect_by: Option<Instant>,
    muted: bool,
    announcing: bool,
    last_voice: Option<Instant>,
    microphone: Microphone,
    /// Numbers streams and marks, so that a late one is not taken for the present one.
    serial: u64,
    actions: Vec<Action>,
}

impl Conversation {
    pub fn new(settings: Settings, muted: bool) -> Self {
        Self {
            settings,
            state: State::Idle,
            turn: Turn::default(),
            utterance: None,
            link: None,
            connect_by: None,
            muted,
            announcing: false,
            last_voice: None,
            microphone: Microphone::Closed,
            serial: 0,
            actions: Vec::new(),
        }
    }

    pub fn state(&self) -> State {
        self.state
    }

    pub fn is_muted(&self) -> bool {
        self.muted
    }

    /// When it needs an [`Input::Tick`].
    pub fn deadline(&self) -> Option<Instant> {
        self.connect_by.or(self.turn.deadline)
    }

    /// Whether nobody would notice if the connection were renewed now.
    pub fn is_quiet(&self, now: Instant) -> bool {
        match self.state {
            State::Idle => true,
            State::Listening => {
                self.listens_always() && self.last_voice.is_none_or(|voice| now >= voice + LULL)
            }
            State::Thinking | State::Speaking => false,
        }
    }

    pub fn handle(&mut self, input: Input, now: Instant) -> Vec<Action> {
        match input {
            Input::Talk => self.talk(false, now),
            Input::Wake => self.talk(true, now),
            Input::Send => self.send(now),
            Input::Stop => {
                self.interrupt(false);
                self.rest();
            }
            Input::Ask(question) => self.ask(question, now),
            Input::Say(text) => self.say(text, now),
            Input::Mute(muted) => self.mute(muted),
            Input::Announcing(announcing) => {
                // All of the reply may have been waiting behind the announcement.
                if std::mem::replace(&mut self.announcing, announcing)
                    && self.state == State::Speaking
                {
                    self.turn.audio_until = Some(now + self.turn.audio_length);
                    self.wait_for_more(now);
                }
            }
            Input::Cloud(news) => self.hear(news, now),
            Input::Captured {
                stream,
                packet,
                voiced,
            } => self.capture(stream, packet, voiced, now),
            Input::CaptureEnded { stream } => {
                if let Some(utterance) = self
                    .utterance
                    .as_mut()
                    .filter(|it| it.stream == stream && it.phase == Phase::Closing)
                {
                    utterance.phase = Phase::Complete;
                    self.deliver();
                }
            }
            Input::Drained(mark) if self.turn.reply == Reply::Draining(mark) => {
                self.finish_turn(now)
            }
            Input::Tick if self.deadline().is_some_and(|deadline| now >= deadline) => {
                self.time_out(now)
            }
            Input::Drained(_) | Input::Tick => {}
        }
        if self.state == State::Idle && self.listens_always() && self.link.is_some() && !self.muted
        {
            self.listen(false, now);
        }
        self.steer_microphone();
        std::mem::take(&mut self.actions)
    }

    fn talk(&mut self, by_wake_word: bool, now: Instant) {
        if self.muted {
            return self.actions.push(Action::Sound(Sound::Error));
        }
        if self.state != State::Listening {
            self.interrupt(by_wake_word);
        }
        self.actions.push(Action::Sound(Sound::Wake));
        self.listen(true, now);
    }

    /// Goes on with the present stream where there is one.
    fn listen(&mut self, is_wanted: bool, now: Instant) {
        match &mut self.utterance {
            Some(utterance) if utterance.phase == Phase::Capturing => {
                utterance.is_wanted |= is_wanted
            }
            _ => self.utterance = Some(Utterance::new(self.next_serial(), is_wanted)),
        }
        self.begin_turn(State::Listening);
        self.turn.follow_up = self.settings.mode() != Mode::Manual;
        if !self.listens_always() {
            let wait = if self.settings.mode() == Mode::Manual {
                LONGEST_UTTERANCE
            } else {
                self.settings.silence
            };
            self.turn.deadline = Some(now + wait);
            self.turn.listen_until = Some(now + wait.max(LONGEST_UTTERANCE));
        }
        self.need_link(now);
        self.deliver();
    }

    fn capture(&mut self, stream: u64, packet: Vec<u8>, voiced: bool, now: Instant) {
        let Some(utterance) = self
            .utterance
            .as_mut()
            .filter(|utterance| utterance.stream == stream)
        else {
            return;
        };
        // Without echo cancelling, the cloud would answer the speaker's own announcement.
        let hears_itself = self.announcing && self.settings.mode() == Mode::Auto;
        if !hears_itself {
            utterance.push(packet);
            utterance.is_wanted |= voiced && self.state == State::Listening;
        }
        if voiced || hears_itself {
            self.last_voice = Some(now);
            if let (State::Listening, Some(limit)) = (self.state, self.turn.listen_until) {
                self.turn.deadline = self
                    .turn
                    .deadline
                    .max(Some(limit.min(now + self.settings.silence)));
            }
        }
        self.deliver();
    }

    /// In the other modes the cloud needs the silence that follows, to notice the end by itself.
    fn send(&mut self, now: Instant) {
        if let (State::Listening, Mode::Manual, Some(utterance)) =
            (self.state, self.settings.mode(), &mut self.utterance)
        {
            utterance.phase = Phase::Closing;
            self.enter(State::Thinking);
            self.turn.deadline = Some(now + TRANSCRIPT_WAIT);
        }
    }

    fn ask(&mut self, question: String, now: Instant) {
        if self.state != State::Listening {
            self.interrupt(false);
        }
        self.utterance = None;
        self.begin_turn(State::Thinking);
        self.turn.unsent_question = Some(question);
        self.turn.deadline = Some(now + REPLY_WAIT);
        self.need_link(now);
        self.deliver();
    }

    /// The cloud's voice would cut off a turn, so it is used only between them.
    fn say(&mut self, text: String, now: Instant) {
        if !self.is_quiet(now) || self.link.is_none_or(|most| text.len() > most) {
            return self.actions.push(Action::Said(false));
        }
        self.utterance = None;
        self.begin_turn(State::Thinking);
        self.turn.saying = true;
        self.turn.deadline = Some(now + SPEECH_WAIT);
        self.actions.push(Action::Tell(BackendCommand::Speak(text)));
    }

    fn mute(&mut self, muted: bool) {
        self.muted = muted;
        if muted && self.state == State::Listening {
            self.rest();
        }
        self.utterance
            .take_if(|utterance| muted && utterance.phase == Phase::Capturing);
    }

    fn hear(&mut self, news: BackendEvent, now: Instant) {
        match news {
            BackendEvent::Online { speaks_bytes } => self.go_online(speaks_bytes, now),
            BackendEvent::Offline => self.go_offline(now),
            BackendEvent::Unreachable if self.connect_by.is_some() => self.give_up(),
            // Only the button ends a held utterance. What comes meanwhile belongs to an earlier turn.
            BackendEvent::Heard(_) | BackendEvent::ReplyStart
                if self.state == State::Listening && self.settings.mode() == Mode::Manual => {}
            BackendEvent::Heard(_) => self.heard(now),
            BackendEvent::NothingHeard if self.state == State::Thinking => self.finish_turn(now),
            BackendEvent::ReplyStart => self.start_reply(now),
            BackendEvent::Audio(packet) if self.turn.reply == Reply::Open => self.play(packet, now),
            BackendEvent::Caption(_) if self.turn.reply == Reply::Open => self.wait_for_more(now),
            BackendEvent::ReplyEnd if self.turn.reply == Reply::Open => self.end_reply(now),
            BackendEvent::Superseded if self.state == State::Speaking => self.drop_audio(),
            BackendEvent::Interrupted if self.turn.reply != Reply::None => {
                self.drop_audio();
                self.finish_turn(now);
            }
            BackendEvent::Exit => {
                self.turn.follow_up = false;
                if self.state == State::Listening {
                    self.rest();
                }
            }
            _ => {}
        }
    }

    fn go_online(&mut self, speaks_bytes: usize, now: Instant) {
        self.link = Some(speaks_bytes);
        if self.connect_by.take().is_some() {
            let wait = if self.state == State::Listening {
                self.settings.silence
            } else {
                TRANSCRIPT_WAIT
            };
            self.turn.deadline = self.turn.deadline.map(|deadline| deadline.max(now + wait));
        }
        self.deliver();
    }

    fn go_offline(&mut self, now: Instant) {
        self.link = None;
        let unanswered = self
            .utterance
            .as_mut()
            .filter(|utterance| utterance.is_wanted && self.turn.reply == Reply::None);
        match self.state {
            // A farewell is followed by a close, which ends the conversation once it has been heard.
            State::Speaking => {
                (self.utterance, self.turn.follow_up) = (None, false);
                if self.turn.reply == Reply::Open {
                    self.end_reply(now);
                }
            }
            State::Listening if unanswered.is_none() || self.settings.listen == Listen::Always => {
                self.rest()
            }
            State::Idle => {}
            State::Thinking if self.turn.saying => self.rest(),
            State::Listening | State::Thinking => {
                if unanswered.is_some_and(Utterance::rewind) {
                    self.need_link(now)
                } else {
                    self.give_up()
                }
            }
        }
    }

    fn heard(&mut self, now: Instant) {
        let spoke_over_reply =
            self.state == State::Speaking && self.settings.mode() == Mode::Realtime;
        if spoke_over_reply {
            self.drop_audio();
            self.turn.reply = if self.turn.reply == Reply::Open {
                Reply::Open
            } else {
                Reply::None
            };
        }
        if spoke_over_reply || matches!(self.state, State::Listening | State::Thinking) {
            self.think(now);
        }
    }

    fn start_reply(&mut self, now: Instant) {
        // A greeting can come before the link is ready. It must not cost the words that are waiting to be sent.
        if self.connect_by.is_some() {
            return;
        }
        self.turn.reply = Reply::Open;
        self.actions.push(Action::Prepare);
        if self.state != State::Speaking {
            self.think(now);
        }
        self.wait_for_more(now);
    }

    fn think(&mut self, now: Instant) {
        self.utterance
            .take_if(|_| self.settings.mode() != Mode::Realtime);
        self.utterance.iter_mut().for_each(Utterance::acknowledge);
        self.enter(State::Thinking);
        self.wait_for_more(now);
    }

    fn play(&mut self, packet: Packet, now: Instant) {
        self.turn.audio_until =
            Some(self.turn.audio_until.map_or(now, |until| until.max(now)) + packet.duration());
        self.turn.audio_length += packet.duration();
        self.enter(State::Speaking);
        self.wait_for_more(now);
        self.actions.push(Action::Play(packet));
    }

    fn wait_for_more(&mut self, now: Instant) {
        let wait = if self.turn.saying && self.state != State::Speaking {
            SPEECH_WAIT
        } else {
            REPLY_WAIT
        };
        self.turn.deadline = Some(self.turn.audio_until.map_or(now, |until| until.max(now)) + wait);
    }

    fn end_reply(&mut self, now: Instant) {
        if self.state != State::Speaking {
            return self.finish_turn(now);
        }
        let mark = self.next_serial();
        self.turn.reply = Reply::Draining(mark);
        self.actions.push(Action::Mark(mark));
    }

    fn finish_turn(&mut self, now: Instant) {
        if self.expects_follow_up() {
            self.listen(false, now)
        } else {
            self.rest()
        }
    }

    fn expects_follow_up(&self) -> bool {
        (self.turn.follow_up || self.listens_always()) && self.link.is_some() && !self.muted
    }

    fn time_out(&mut self, now: Instant) {
        match self.state {
            _ if self.connect_by.is_some() => self.give_up(),
            State::Speaking if self.announcing => self.wait_for_more(now),
            State::Listening if self.settings.mode() == Mode::Manual => self.send(now),
            State::Listening => {
                self.rest();
                self.actions.push(Action::Sound(Sound::Done));
            }
            _ => {
                if !self.turn.saying {
                    self.actions.push(Action::Sound(Sound::Error));
                }
                self.abandon_reply(false);
                self.rest();
            }
        }
    }

    fn give_up(&mut self) {
        self.rest();
        self.actions.push(Action::NoConnection);
    }

    /// Somebody wants quiet, so a text that the cloud was to read out is not made up for.
    fn interrupt(&mut self, by_wake_word: bool) {
        if std::mem::take(&mut self.turn.saying) {
            self.actions.push(Action::Said(true));
        }
        self.abandon_reply(by_wake_word);
    }

    fn abandon_reply(&mut self, by_wake_word: bool) {
        if self.state == State::Speaking {
            self.drop_audio();
        }
        if self.state != State::Idle && self.link.is_some() {
            self.actions
                .push(Action::Tell(BackendCommand::Abort { by_wake_word }));
        }
    }

    fn drop_audio(&mut self) {
        self.turn.audio_until = None;
        self.actions.push(Action::Clear);
    }

    fn rest(&mut self) {
        (self.utterance, self.connect_by) = (None, None);
        self.begin_turn(State::Idle);
    }

    fn begin_turn(&mut self, state: State) {
        if std::mem::take(&mut self.turn).saying {
            self.actions
                .push(Action::Said(self.state == State::Speaking));
        }
        self.enter(state);
    }

    fn enter(&mut self, state: State) {
        if std::mem::replace(&mut self.state, state) != state {
            self.actions.push(Action::Enter(state));
        }
    }

    fn need_link(&mut self, now: Instant) {
        if self.link.is_none() && self.connect_by.is_none() {
            self.connect_by = Some(now + CONNECT_WAIT);
            self.actions.push(Action::Connect);
        }
    }

    fn deliver(&mut self) {
        if self.link.is_some() {
            self.actions.extend(
                self.turn
                    .unsent_question
                    .take()
                    .map(|question| Action::Tell(BackendCommand::Ask(question))),
            );
            self.utterance
                .iter_mut()
                .for_each(|utterance| utterance.deliver(&mut self.actions));
        }
    }

    /// The microphone follows from the state, so no path can forget to close it.
    fn steer_microphone(&mut self) {
        let wanted = match (&self.utterance, self.turn.reply) {
            (Some(utterance), _) if utterance.phase == Phase::Capturing => {
                Microphone::Streaming(utterance.stream)
            }
            (_, Reply::Draining(_)) if self.expects_follow_up() => Microphone::Standby,
            _ => Microphone::Closed,
        };
        if std::mem::replace(&mut self.microphone, wanted) != wanted {
            self.actions.push(Action::Microphone(wanted));
        }
    }

    fn listens_always(&self) -> bool {
        self.settings.listen == Listen::Always
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }
}
