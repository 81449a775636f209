//! The back end's loop, which joins the clients to the turns, the entities and the player.

use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::Instant;

use super::api::{ListDone, MediaPlayerState, PlaybackFinished, Request, Typed, VoiceRequest};
use super::clients::{Clients, Listed, MAX_CLIENTS};
use super::connection::{ClientEvent, ClientId};
use super::entities::{Entities, OwnControls, TuningControls, Update};
use super::identity::Identity;
use super::listener::{Listener, ListenerEvent};
use super::media_player::MediaPlayer;
use super::presence::{Presence, fault_of};
use super::settings::Settings;
use super::speech::SpeechFetcher;
use super::stored::Storage;
use super::timers::Timers;
use super::turns::{Output, Turns};
use super::wake_words::WakeWordChooser;
use crate::backend::fault::{Fault, FaultKind};
use crate::backend::interface::{Context, Inbox, LinkRequest, Profile};
use crate::conversation::BackendCommand;
use crate::player;
use crate::system::until;

const QUEUED_LISTENER_EVENTS: usize = 4;
/// Home Assistant makes a reply's speech while it is fetched, which takes long on a small server.
const FETCH_TIMEOUT: Duration = Duration::from_secs(30);

/// Runs the back end for ever.
pub async fn run(settings: Settings, context: Context, inbox: Inbox) {
    let storage = Storage::open(context.store.clone()).await;
    let wake_words = WakeWordChooser::open(&context, storage.clone()).await;
    let satellite = Satellite::new(&settings, context, storage, wake_words);

    let (events, received) = mpsc::channel(QUEUED_LISTENER_EVENTS);
    let listener = Listener::new(settings, satellite.identity.clone(), events);
    tokio::join!(listener.run(), satellite.run(inbox, received));
}

struct Satellite {
    identity: Identity,
    clients: Clients,
    presence: Presence,
    turns: Turns,
    speech: SpeechFetcher,
    entities: Entities,
    media_player: MediaPlayer,
    /// What the clients were last told of the media player.
    media_state: MediaPlayerState,
    timers: Timers,
    wake_words: WakeWordChooser,
}

impl Satellite {
    fn new(
        settings: &Settings,
        context: Context,
        storage: Storage,
        wake_words: WakeWordChooser,
    ) -> Self {
        let identity = Identity::of(&context.profile);
        let tools = context.tools;
        let controls = OwnControls::new(tools.clone(), context.gain.add_limit(), storage.clone());
        let Profile {
            microphone,
            wake_words: words,
            ..
        } = context.profile;
        let tuning = TuningControls::new(tools.clone(), microphone, words, storage.clone());
        context.player.set_back_end_settings(player::Settings {
            dialer: context.dialer,
            timeout: FETCH_TIMEOUT,
            ..player::Settings::default()
        });

        Self {
            clients: Clients::new(context.heartbeat),
            presence: Presence::new(context.reporter, &identity.name),
            turns: Turns::default(),
            speech: SpeechFetcher::new(context.player.clone()),
            entities: Entities::new(tools.clone(), controls, tuning, storage, settings.poll),
            media_player: MediaPlayer::new(context.player, tools.clone()),
            media_state: MediaPlayerState::default(),
            timers: Timers::new(tools.speaker()),
            wake_words,
            identity,
        }
    }

    async fn run(mut self, mut inbox: Inbox, mut listener: mpsc::Receiver<ListenerEvent>) {
        loop {
            tokio::select! {
                Some(event) = listener.recv() => self.handle_listener(event).await,
                Some((id, event)) = self.clients.events.recv() => {
                    self.handle_client(id, event).await;
                }
                Some(request) = inbox.requests.recv() => {
                    self.handle_link(request);
                    self.catch_up(&mut inbox);
                }
                Ok(()) = inbox.activity.changed() => self.catch_up(&mut inbox),
                event = self.speech.next() => self.turns.handle_speech(event),
                () = self.entities.work() => {}
                failure = self.media_player.changed() => {
                    self.turns.outputs.extend(failure.map(Output::Notice));
                }
                failure = self.wake_words.work() => {
                    self.turns.outputs.extend(failure.map(Output::Notice));
                }
                () = until(self.presence.deadline) => self.presence.report_absence().await,
            }

            self.flush_turns().await;
            self.flush_wake_words();
            self.flush_entities();
            self.close_outdated_clients().await;
        }
    }

    /// Takes the conversation's commands, and then its activity, which is newer than all of them.
    fn catch_up(&mut self, inbox: &mut Inbox) {
        while let Ok(request) = inbox.requests.try_recv() {
            self.handle_link(request);
        }
        self.turns.set_activity(*inbox.activity.borrow_and_update());
    }

    fn handle_link(&mut self, request: LinkRequest) {
        let now = Instant::now();
        match request {
            LinkRequest::Connect => self.presence.hurry(),
            LinkRequest::CallCloud(call) => call.refuse_as_unsupported(),
            LinkRequest::Command(_) if self.presence.assistant().is_none() => self.turns.reset(),
            LinkRequest::Command(BackendCommand::StartListening) => {
                self.turns
                    .start_listening(self.wake_words.take_heard(), now);
            }
            LinkRequest::Command(command) => self.turns.handle_command(command, now),
        }
    }

    async fn handle_listener(&mut self, event: ListenerEvent) {
        match event {
            ListenerEvent::Listening(address) => self.presence.listening(address),
            ListenerEvent::Undiscoverable(error) => {
                let warning = format!("mDNS does not work, so add the speaker by address: {error}");
                self.presence.reporter.warning(Some(&warning));
            }
            ListenerEvent::Failed(fault) => self.presence.fail(fault).await,
            ListenerEvent::Refused(peer, error) => self.presence.refused(peer, &error).await,
            ListenerEvent::Authenticated(peer, channel) => {
                if let Some(client) = self.clients.admit(peer, *channel) {
                    client.send(self.identity.hello().pack());
                } else {
                    let what = format!("a client at {peer}, as {MAX_CLIENTS} are connected");
                    self.presence.reporter.skipped(&what);
                    self.presence.count_refusal();
                }
                self.presence.count_clients(self.clients.by_id.len());
            }
        }
    }

    async fn handle_client(&mut self, id: ClientId, event: ClientEvent) {
        match event {
            ClientEvent::Request(request) => self.handle_request(id, request).await,
            ClientEvent::Left(ending) => {
                if let Some(client) = self.clients.by_id.remove(&id) {
                    self.presence.count_clients(self.clients.by_id.len());
                    self.unsubscribe(id, fault_of(ending, client.address)).await;
                }
            }
        }
    }

    async fn handle_request(&mut self, id: ClientId, request: Request) {
        let is_assistant = self.presence.assistant() == Some(id);
        let Some(client) = self.clients.by_id.get_mut(&id) else {
            return;
        };

        match request {
            Request::GetDeviceInfo => client.send(self.identity.device_info().pack()),
            Request::ListEntities => client.listed = Listed::Waiting,
            Request::SubscribeStates => {
                client.wants_states = true;
                client.send(self.media_state.pack());
                for state in self.entities.states() {
                    client.send(state);
                }
            }
            Request::SubscribeVoice(voice) if voice.is_on => self.subscribe(id).await,
            Request::SubscribeVoice(_) => {
                let fault = FaultKind::Closed.because("Home Assistant has stopped listening");
                self.unsubscribe(id, fault).await;
            }
            Request::GetWakeWords(request) => {
                client.wants_wake_words = true;
                self.wake_words.take_offers(request.offers);
            }
            Request::SetWakeWords(choice) => self.wake_words.choose(choice.active_ids),
            Request::Voice(request) if is_assistant => {
                self.turns.handle_request(request, Instant::now());
            }
            // Only the assistant may take the loudspeaker, but no client should wait in vain.
            Request::Voice(VoiceRequest::Announce(_)) => {
                client.send(PlaybackFinished { is_success: false }.pack());
            }
            Request::Voice(_) => {}
            Request::Timer(event) => {
                if let Some(data) = self.timers.handle(event) {
                    self.presence.reporter.rule_event("timer", data).await;
                }
            }
            Request::Entity(command) => self.entities.command(&command),
            Request::Action(command) => self.entities.run_action(id, command),
            Request::Media(command) => {
                self.media_player
                    .handle(&command, &mut self.entities, &mut self.turns);
            }
        }
    }

    async fn subscribe(&mut self, id: ClientId) {
        if self.presence.assistant() != Some(id) {
            self.turns.reset();
            self.presence.subscribe(id).await;
        }
    }

    async fn unsubscribe(&mut self, id: ClientId, fault: Fault) {
        if self.presence.assistant() == Some(id) {
            self.turns.reset();
        }
        self.presence.unsubscribe(id, fault).await;
    }

    fn flush_wake_words(&mut self) {
        for client in self.clients.by_id.values_mut() {
            if client.wants_wake_words && self.wake_words.is_ready_to_list() {
                client.wants_wake_words = false;
                client.send(self.wake_words.list().pack());
            }
        }
    }

    async fn flush_turns(&mut self) {
        self.turns.play_waiting();

        for output in std::mem::take(&mut self.turns.outputs) {
            let assistant = self.presence.assistant();
            let reporter = &mut self.presence.reporter;
            match output {
                Output::Send(message) => {
                    if let Some(assistant) = assistant {
                        self.clients.send(assistant, message);
                    }
                }
                Output::Event(event) => reporter.event(event).await,
                Output::Notice(text) => reporter.notice(&text),
                Output::Fetch(urls) => {
                    reporter.note_request();
                    self.speech.replace(urls);
                }
            }
        }
    }

    /// Closes the clients whose list is out of date, once that loses nothing. They come back.
    async fn close_outdated_clients(&mut self) {
        if !self.turns.is_between_turns() || !self.entities.is_settled() {
            return;
        }

        let present = self.entities.edition();
        let is_outdated = |listed| matches!(listed, Listed::Edition(edition) if edition != present);
        let outdated = self
            .clients
            .by_id
            .extract_if(.., |_, client| is_outdated(client.listed));

        for id in outdated.map(|(id, _)| id).collect::<Vec<_>>() {
            if self.presence.assistant() == Some(id) {
                self.turns.reset();
            }
            self.presence.count_clients(self.clients.by_id.len());
            self.presence.renew(id).await;
        }
    }

    fn flush_entities(&mut self) {
        self.entities.set_watched(self.clients.want_readings());

        for client in self.clients.by_id.values_mut() {
            if client.listed == Listed::Waiting && self.entities.is_ready_to_list() {
                client.listed = Listed::Edition(self.entities.edition());
                client.send(MediaPlayer::info().pack());
                for info in self.entities.list() {
                    client.send(info);
                }
                client.send(ListDone {}.pack());
            }
        }

        for update in self.entities.take_updates() {
            match update {
                Update::State(state) => self.clients.publish(&state),
                Update::Answer(id, answer) => self.clients.send(id, answer),
            }
        }

        let media_state = self.media_player.state(self.entities.volume());
        if media_state != self.media_state {
            self.clients.publish(&media_state.pack());
            self.media_state = media_state;
        }
    }
}
