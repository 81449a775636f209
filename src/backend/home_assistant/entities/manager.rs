//! Carries out commands for entities and actions, and keeps the clients' states up to date.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use serde_json::{Value, json};
use tokio::sync::{broadcast, watch};
use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::action;
use super::entity::{Control, EntityKind, Source, typed_number};
use super::layout::Layout;
use super::own::{MUTE_KEY, OwnControls, VOLUME_KEY};
use super::readings::{ReadingEvent, Readings};
use super::tuning::TuningControls;
use crate::backend::home_assistant::api::{
    ActionCommand, EntityCommand, EventState, Message, Typed,
};
use crate::backend::home_assistant::connection::ClientId;
use crate::backend::home_assistant::stored::{Storage, ValueKind};
use crate::backend::tool_host::{CallResult, ToolCall, ToolHost};
use crate::devices::view::View;
use crate::system::until;
use crate::tools::{Audience, Change, UnknownTool};

/// How long a client's list waits for the first readings, which tell the sensors' types.
const FIRST_READINGS_TIMEOUT: Duration = Duration::from_secs(3);

/// A message that is due.
pub enum Update {
    /// For every client that has subscribed to states.
    State(Message),
    Answer(ClientId, Message),
}

/// A command that has ended.
enum Finished {
    /// With the entity's new value, if the command has set one.
    Command { key: u32, value: Option<Value> },
    /// With the answer, if the client wants one.
    Action(Option<(ClientId, Message)>),
}

pub struct Entities {
    tools: ToolHost,
    own: OwnControls,
    tuning: TuningControls,
    storage: Storage,
    readings: Readings,
    changes: broadcast::Receiver<Change>,
    view: watch::Receiver<View>,
    commands: FuturesUnordered<BoxFuture<'static, Option<Finished>>>,

    layout: Layout,
    /// Counts the changes to the list.
    edition: u64,
    /// Set while the list waits for first readings.
    list_deadline: Option<Instant>,
    /// The members whose type has been seen since the last reload. Later readings cannot change
    /// it, or a wavering one would have Home Assistant connect anew each time.
    seen_members: BTreeSet<String>,

    values: BTreeMap<u32, Value>,
    /// What the clients were last told, by key.
    states: BTreeMap<u32, Message>,
    updates: Vec<Update>,
}

/// The list.
impl Entities {
    pub fn new(
        tools: ToolHost,
        own: OwnControls,
        tuning: TuningControls,
        storage: Storage,
        poll: Duration,
    ) -> Self {
        let mut entities = Self {
            readings: Readings::new(tools.clone(), poll),
            changes: tools.changes(),
            view: tools.speaker().view().subscribe(),
            commands: FuturesUnordered::new(),
            layout: Layout::default(),
            edition: 0,
            list_deadline: None,
            seen_members: BTreeSet::new(),
            values: BTreeMap::new(),
            states: BTreeMap::new(),
            updates: Vec::new(),
            tools,
            own,
            tuning,
            storage,
        };
        entities.reload();
        entities
    }

    pub fn list(&self) -> impl Iterator<Item = Message> + use<> {
        OwnControls::list().into_iter().chain(self.layout.list())
    }

    pub fn edition(&self) -> u64 {
        self.edition
    }

    pub fn is_ready_to_list(&self) -> bool {
        self.list_deadline.is_none()
    }

    /// Whether closing a client now would neither lose an answer nor have to be done again soon.
    pub fn is_settled(&self) -> bool {
        self.is_ready_to_list() && self.commands.is_empty()
    }

    /// Says whether any client has a use for readings.
    pub fn set_watched(&mut self, is_watched: bool) {
        if is_watched != self.readings.is_watched() {
            self.restart_readings(is_watched);

            // The next client must not be shown readings that are hours old.
            for entity in self
                .layout
                .entities
                .iter()
                .filter(|entity| entity.source().is_some())
            {
                self.values.remove(&entity.key);
            }
            self.publish_changes();
        }
    }

    fn restart_readings(&mut self, is_watched: bool) {
        self.readings.set_watched(is_watched);
        let must_wait = is_watched && self.lacks_first_readings();
        self.list_deadline = must_wait.then(|| Instant::now() + FIRST_READINGS_TIMEOUT);
    }

    fn lacks_first_readings(&self) -> bool {
        self.readings
            .readers
            .values()
            .any(|reader| !reader.has_been_tried)
    }

    fn reload(&mut self) {
        self.own.apply_software_volume();
        self.seen_members.clear();
        self.readings.readers.clear();
        self.lay_out();
        self.restart_readings(self.readings.is_watched());

        let ids: BTreeSet<_> = self.layout.sources.iter().map(Source::id).collect();
        self.storage
            .update(|stored| stored.readings.retain(|id, _| ids.contains(id)));
        self.publish_changes();
    }

    fn lay_out(&mut self) {
        let kinds = self.storage.get().readings.clone();
        let layout = Layout::new(&self.tools.outlines(), &self.tools.inputs(), &kinds);
        let layout = layout.with_tuning(self.tuning.settings());
        if layout.list() != self.layout.list() {
            self.edition += 1;
        }

        let mut earlier = std::mem::take(&mut self.readings.readers);
        for source in &layout.sources {
            let id = source.id();
            let is_useless =
                kinds.get(&id) == Some(&ValueKind::Compound) && self.seen_members.contains(&id);
            if !is_useless {
                let reader = self.readings.readers.entry(source.tool.clone());
                reader.or_insert_with(|| earlier.remove(&source.tool).unwrap_or_default());
            }
        }
        for source in layout
            .entities
            .iter()
            .filter_map(|entity| entity.control()?.source.as_ref())
        {
            if let Some(reader) = self.readings.readers.get_mut(&source.tool) {
                reader.is_for_control = true;
            }
        }

        self.values.retain(|key, _| layout.entity(*key).is_some());
        self.states
            .retain(|key, _| [VOLUME_KEY, MUTE_KEY].contains(key) || layout.entity(*key).is_some());
        self.layout = layout;
    }
}

/// The states.
impl Entities {
    pub fn states(&self) -> impl Iterator<Item = Message> {
        self.states.values().cloned()
    }

    /// From 0 to 100, if it is known.
    pub fn volume(&self) -> Option<u8> {
        self.own.volume()
    }

    pub fn take_updates(&mut self) -> Vec<Update> {
        std::mem::take(&mut self.updates)
    }

    /// Waits for one thing to happen, and deals with it. It may be dropped at any time.
    pub async fn work(&mut self) {
        tokio::select! {
            Some(Some(finished)) = self.commands.next() => self.finish(finished),
            event = self.readings.next() => {
                if let ReadingEvent::Result(tool, result) = event {
                    self.take_reading(&tool, &result);
                }
            }
            change = self.changes.recv() => match change {
                Ok(Change::Input { device, event }) => self.pass_on_event(&device, event),
                // What was missed may have been anything.
                Ok(Change::Output) | Err(_) => self.readings.refresh(),
            },
            Ok(()) = self.view.changed() => {}
            () = self.tools.reloaded() => self.reload(),
            () = self.tuning.words_changed() => self.lay_out(),
            () = until(self.list_deadline) => self.list_deadline = None,
        }
        self.publish_changes();
    }

    fn take_reading(&mut self, tool: &str, result: &Value) {
        if self.learn_kinds(tool, result) {
            self.lay_out();
        }
        if !self.lacks_first_readings() {
            self.list_deadline = None;
        }

        for entity in &self.layout.entities {
            if let Some(source) = entity.source().filter(|source| source.tool == tool) {
                self.values
                    .insert(entity.key, result[&source.member].clone());
            }
        }
    }

    /// Notes the types of a result's members, and returns whether that was news.
    fn learn_kinds(&mut self, tool: &str, result: &Value) -> bool {
        let mut is_news = false;

        for source in self
            .layout
            .sources
            .iter()
            .filter(|source| source.tool == tool)
        {
            let Some(seen) = ValueKind::of(&result[&source.member]) else {
                continue;
            };
            let is_first = self.seen_members.insert(source.id());
            let known = self.storage.get().readings.get(&source.id()).copied();

            let kind = match (known, seen) {
                (Some(ValueKind::Integer), ValueKind::Decimal) => seen,
                (Some(known @ ValueKind::Decimal), ValueKind::Integer) => known,
                (Some(known), _) if !is_first => known,
                _ => seen,
            };
            is_news |= is_first || known != Some(kind);
            self.storage.update(|stored| {
                stored.readings.insert(source.id(), kind);
            });
        }
        is_news
    }

    fn pass_on_event(&mut self, from: &str, name: String) {
        let is_it = |kind: &EntityKind| matches!(kind, EntityKind::Event { device, names } if device == from && names.contains(&name));

        if let Some(entity) = self
            .layout
            .entities
            .iter()
            .find(|entity| is_it(&entity.kind))
        {
            let key = entity.key;
            self.updates
                .push(Update::State(EventState { key, name }.pack()));
        }
    }

    fn publish_changes(&mut self) {
        let laid_out = self.layout.entities.iter().filter_map(|entity| {
            let state = match &entity.kind {
                EntityKind::Tuning(setting) => entity.state(&self.tuning.value(setting)),
                _ => entity.state(self.values.get(&entity.key).unwrap_or(&Value::Null)),
            };
            Some((entity.key, state?))
        });

        for (key, state) in laid_out.chain(self.own.states()) {
            if self.states.get(&key) != Some(&state) {
                self.states.insert(key, state.clone());
                self.updates.push(Update::State(state));
            }
        }
    }
}

/// Commands.
impl Entities {
    /// Starts a command. The API has no answer for it but the state, so only the audit tells why
    /// one has failed.
    pub fn command(&mut self, command: &EntityCommand) {
        match command {
            EntityCommand::Switch(switch) if switch.key == MUTE_KEY => {
                let running = self.own.set_muted(switch.value);
                self.follow_own(MUTE_KEY, running);
            }
            EntityCommand::Number(number) if number.key == VOLUME_KEY => {
                self.set_volume(number.value)
            }
            EntityCommand::Switch(switch) => self.set(switch.key, switch.value.into()),
            EntityCommand::Number(number) => self.set(number.key, typed_number(number.value)),
            EntityCommand::Select(select) => self.set(select.key, select.option.clone().into()),
            EntityCommand::Button(button) => self.press(button.key),
        }
    }

    /// `volume` is from 0 to 100.
    pub fn set_volume(&mut self, volume: f32) {
        let running = self.own.set_volume(volume);
        self.follow_own(VOLUME_KEY, running);
    }

    pub fn run_action(&mut self, client: ClientId, command: ActionCommand) {
        let ActionCommand {
            key,
            arguments,
            call_id,
            wants_data,
        } = command;
        let finish = move |result| {
            let answer = || (client, action::answer(call_id, wants_data, result));
            Finished::Action((call_id != 0).then(answer))
        };

        let Some(action) = self.layout.actions.iter().find(|action| action.key == key) else {
            let gone = UnknownTool("The speaker has no such action.".to_owned());
            return self.finish(finish(Err(gone)));
        };
        // Assist is never given an action, unless its owner wraps that in a script.
        self.call(
            &action.tool,
            action.arguments(arguments),
            Audience::User,
            finish,
        );
    }

    fn set(&mut self, key: u32, value: Value) {
        match self.layout.entity(key).map(|entity| &entity.kind) {
            Some(EntityKind::Switch(control) | EntityKind::Number(control, _)) => {
                self.set_control(key, control, value);
            }
            Some(EntityKind::Tuning(setting)) => {
                self.tuning.set(setting, value);
                self.follow_own(key, None);
            }
            _ => {}
        }
    }

    fn set_control(&self, key: u32, control: &Control, value: Value) {
        let parameter = control.parameter.clone();
        let arguments = json!({ &parameter: value });
        self.call(&control.tool, arguments, Audience::Model, move |result| {
            // A result that repeats the parameter says what it has really become.
            let answer = result.ok().and_then(Result::ok);
            let value = answer.map(|answer| answer.get(&parameter).cloned().unwrap_or(value));
            Finished::Command { key, value }
        });
    }

    fn press(&self, key: u32) {
        if let Some(EntityKind::Button { tool }) =
            self.layout.entity(key).map(|entity| &entity.kind)
        {
            let finish = move |_| Finished::Command { key, value: None };
            self.call(tool, json!({}), Audience::Model, finish);
        }
    }

    /// The dispatcher's queue bounds how many of these wait.
    fn call(
        &self,
        tool: &str,
        arguments: Value,
        chooser: Audience,
        finish: impl FnOnce(CallResult) -> Finished + Send + 'static,
    ) {
        let tool = tool.to_owned();
        let running = self.tools.start(
            ToolCall {
                tool,
                arguments,
                chooser,
            },
            (),
        );
        let finished = running.map(|ended| ended.ok().map(|((), result)| finish(result)));
        self.commands.push(finished.boxed());
    }

    fn follow_own(&mut self, key: u32, running: Option<JoinHandle<()>>) {
        let finished = Finished::Command { key, value: None };
        match running {
            Some(running) => self.commands.push(running.map(|_| Some(finished)).boxed()),
            None => {
                self.finish(finished);
                self.publish_changes();
            }
        }
    }

    fn finish(&mut self, finished: Finished) {
        match finished {
            Finished::Command { key, value } => {
                self.values.extend(value.map(|value| (key, value)));
                // The state is sent even if it is as it was, so that a refused switch flips back.
                self.states.remove(&key);
                self.readings.refresh();
            }
            Finished::Action(answer) => {
                let answer = answer.map(|(client, message)| Update::Answer(client, message));
                self.updates.extend(answer);
            }
        }
    }
}
