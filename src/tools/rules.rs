//! Rules: an event or a timer, and steps or a tool.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::definitions::Definition;
use super::policy::{CLOUD, RULE};
use super::program::{Devices, Latches, Purpose};
use super::tool::{Audience, BODY_KEYS, Body, Tool};
use super::{Call, Dispatcher, Feed, Registry, Throttle};
use crate::config::{Field, Names, Problem, Problems, Scope, Table, Template};
use crate::devices::{Event, Origin, speaker};
use crate::system::until;

const KEYS: &[&str] = &["name", "on", "every", "if", "tool", "arguments", "enabled"];
/// Longer than the five seconds after which a cloud gives up on one of its own tools, so that we hear its verdict.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const SHORTEST_TICK: Duration = Duration::from_millis(10);
/// More than a hand can turn a knob, and little enough that rules which trigger each other cost nothing.
const FIRINGS_PER_SECOND: usize = 50;
const BY_HAND: &[&str] = &["press", "release", "long_press"];

pub struct Rule {
    name: Arc<str>,
    fingerprint: u64,
    trigger: Trigger,
    condition: Option<Template>,
    action: Action,
}

enum Trigger {
    On { device: String, event: String },
    Every(Duration),
}

enum Action {
    Steps(Box<Body>),
    Tool {
        name: String,
        arguments: Option<Template>,
    },
}

impl Rule {
    pub fn read(
        definition: &Definition,
        problems: &Problems,
        devices: &Devices,
        tools: &[Arc<Tool>],
    ) -> Option<Self> {
        let table = definition
            .field(problems)
            .table(&[KEYS, BODY_KEYS].concat())?;
        let names = Names {
            variables: vec!["event".into()],
            constants: definition.constants.clone(),
        };
        let trigger = read_trigger(table, devices);
        let condition = table
            .at("if")
            .and_then(|field| Template::read_condition(field, &names));
        let action = if let Some(field) = table.at("tool") {
            table.forbid(BODY_KEYS, "belongs to the tool that this rule calls");
            read_tool_call(table, field, &names, tools)?
        } else {
            table.forbid(&["arguments"], "goes with `tool`");
            table.need_at("steps")?;
            let by_hand = !matches!(&trigger, Some(trigger) if !trigger.is_by_hand());
            Action::Steps(Box::new(Body::read(
                table,
                &names,
                devices,
                Purpose::Rule { devices, by_hand },
                DEFAULT_TIMEOUT,
            )))
        };
        let place = table.field.place();
        let name = table
            .get::<String>("name")
            .unwrap_or_else(|| match &place.source.used_at {
                Some(used_at) => format!("{place} from {used_at}"),
                None => place.to_string(),
            });
        Some(Self {
            name: format!("rule {name}").into(),
            fingerprint: definition.fingerprint(),
            trigger: trigger?,
            condition,
            action,
        })
    }
}

fn read_trigger(table: Table<'_>, devices: &Devices) -> Option<Trigger> {
    if let Some(field) = table.at("every") {
        table.forbid(&["on"], "and `every` do not go together");
        let period = field.parse::<Duration>()?;
        return if period < SHORTEST_TICK {
            field.expected("at least 10ms")
        } else {
            Some(Trigger::Every(period))
        };
    }
    let field = table.need_at("on")?;
    let text: String = field.parse()?;
    let (device, event) = text
        .rsplit_once('.')
        .or_else(|| field.expected("DEVICE.EVENT, such as \"button.press\""))?;
    let Some(declared) = devices.get(device) else {
        field.problems.add(Problem::unknown(
            field.place(),
            "device",
            device,
            devices.keys().map(String::as_str),
        ));
        return None;
    };
    match declared.as_ref()?.driver.events() {
        [] => field.error(format!(
            "{device} emits no events; read it in a rule with `every`"
        )),
        known if !known.contains(&event) => field.problems.add(Problem::unknown(
            field.place(),
            "event",
            event,
            known.iter().copied(),
        )),
        _ => {
            return Some(Trigger::On {
                device: device.to_owned(),
                event: event.to_owned(),
            });
        }
    }
    None
}

fn read_tool_call(
    table: Table<'_>,
    field: Field<'_>,
    names: &Names,
    tools: &[Arc<Tool>],
) -> Option<Action> {
    let name: String = field.fixed()?.parse()?;
    let Some(tool) = tools.iter().find(|tool| tool.name == name) else {
        field.problems.add(Problem::unknown(
            field.place(),
            "tool",
            &name,
            tools.iter().map(|tool| tool.name.as_str()),
        ));
        return None;
    };
    let given = table.at("arguments");
    let arguments = given.and_then(|field| Template::read(field, names));
    if given.is_none_or(Field::is_literal) {
        if let Err(refusal) = tool.parameters.check(
            &given.map(|field| field.node.to_json()).unwrap_or_default(),
            &[],
        ) {
            given.unwrap_or(field).error(refusal.error);
        }
    } else if let Some(Template::Table(_)) = arguments {
        let known: Vec<&str> = tool
            .parameters
            .0
            .iter()
            .map(|parameter| parameter.name.as_str())
            .collect();
        given?.open_table()?.allow_only("parameter", &known);
    }
    Some(Action::Tool { name, arguments })
}

impl Trigger {
    fn is_by_hand(&self) -> bool {
        matches!(self, Self::On { event, .. } if BY_HAND.contains(&event.as_str()))
    }

    fn is_from_cloud(&self) -> bool {
        matches!(self, Self::On { device, event } if device == speaker::NAME && speaker::CLOUD_EVENTS.contains(&event.as_str()))
    }

    /// A remote caller can bring about any state of the speaker, and can set a timer that rings.
    fn origin(&self) -> Origin {
        match self {
            Self::On { event, .. }
                if !self.is_by_hand() && event != "rotate" && event != "start" =>
            {
                Origin::Remote
            }
            _ => Origin::Local,
        }
    }
}

/// A rule with what it remembers. A reload keeps that for a rule that did not change.
struct Armed {
    rule: Arc<Rule>,
    latches: Latches,
    throttle: Throttle,
    next_tick: Option<Instant>,
    last_run: Option<JoinHandle<()>>,
}

/// Starts rules in the order of their events, for as long as events can come.
pub async fn run_rules(dispatcher: Arc<Dispatcher>, mut events: mpsc::Receiver<Event>, feed: Feed) {
    let mut registries = dispatcher.registries();
    let mut armed = arm(&registries.borrow_and_update(), Vec::new());
    loop {
        tokio::select! {
            biased;
            Ok(()) = registries.changed() => armed = arm(&registries.borrow_and_update(), armed),
            () = until(armed.iter().filter_map(|armed| armed.next_tick).min()) => {
                armed.iter_mut().for_each(|armed| armed.tick(&dispatcher));
            }
            event = events.recv() => {
                let Some(Event { device, name, mut data, .. }) = event else { return };
                feed.publish("event", || json!({ "device": device, "event": name, "data": data }));
                if let Some(data) = data.as_object_mut() {
                    data.entry("device").or_insert_with(|| device.as_str().into());
                    data.entry("name").or_insert_with(|| name.as_str().into());
                }
                for armed in &mut armed {
                    if matches!(&armed.rule.trigger, Trigger::On { device: on, event } if *on == device && *event == name) {
                        armed.fire_on_event(&dispatcher, &data);
                    }
                }
            }
        }
    }
}

fn arm(registry: &Registry, before: Vec<Armed>) -> Vec<Armed> {
    let mut before: HashMap<u64, Armed> = before
        .into_iter()
        .map(|armed| (armed.rule.fingerprint, armed))
        .collect();
    let armed = registry
        .rules
        .iter()
        .cloned()
        .map(|rule| match before.remove(&rule.fingerprint) {
            Some(kept) => Armed { rule, ..kept },
            None => Armed {
                next_tick: if let Trigger::Every(period) = rule.trigger {
                    Some(Instant::now() + period)
                } else {
                    None
                },
                rule,
                latches: Latches::default(),
                throttle: Throttle::new(FIRINGS_PER_SECOND, Duration::from_secs(1)),
                last_run: None,
            },
        });
    armed.collect()
}

impl Armed {
    fn tick(&mut self, dispatcher: &Arc<Dispatcher>) {
        let now = Instant::now();
        let (Trigger::Every(period), Some(due)) =
            (&self.rule.trigger, self.next_tick.filter(|due| *due <= now))
        else {
            return;
        };
        self.next_tick = Some(if due + *period > now {
            due + *period
        } else {
            now + *period
        });
        if self.last_run.as_ref().is_none_or(JoinHandle::is_finished) {
            self.fire(dispatcher, &json!({}));
        }
    }

    fn fire_on_event(&mut self, dispatcher: &Arc<Dispatcher>, event: &Value) {
        let Some(skipped) = self.throttle.pass(Instant::now()) else {
            return;
        };
        if skipped > 0 {
            log::debug!(
                "{} skipped {skipped} events that came too fast",
                self.rule.name
            );
        }
        self.fire(dispatcher, event);
    }

    fn fire(&mut self, dispatcher: &Arc<Dispatcher>, event: &Value) {
        let mut scope = Scope::default();
        scope.set("event", event);
        let (dispatcher, rule, latches) =
            (dispatcher.clone(), self.rule.clone(), self.latches.clone());
        self.last_run = Some(tokio::spawn(async move {
            if let Err(cause) = rule.run(&dispatcher, scope, latches).await {
                log::warn!("{}: {cause}", rule.name);
            }
        }));
    }
}

impl Rule {
    /// The dispatcher audits whatever gets as far as running.
    async fn run(
        &self,
        dispatcher: &Arc<Dispatcher>,
        scope: Scope,
        latches: Latches,
    ) -> Result<(), String> {
        if !self
            .condition
            .as_ref()
            .map_or(Ok(true), |condition| condition.is_true(&scope))?
        {
            return Ok(());
        }
        let origin = self.trigger.origin();
        match &self.action {
            Action::Steps(body) => {
                dispatcher
                    .run_rule(
                        &self.name,
                        body,
                        scope,
                        origin,
                        latches,
                        !self.trigger.is_by_hand(),
                    )
                    .await
            }
            Action::Tool { name, arguments } => {
                let arguments = arguments
                    .as_ref()
                    .map(|arguments| arguments.render(&scope))
                    .transpose()?
                    .flatten();
                let (caller, chooser) = if self.trigger.is_from_cloud() {
                    (CLOUD, Audience::Model)
                } else {
                    (RULE, Audience::User)
                };
                let call = Call::new(caller, name, arguments.unwrap_or_default());
                let _ = dispatcher
                    .call(Call {
                        chooser,
                        origin,
                        rule: Some(self.name.clone()),
                        ..call
                    })
                    .await;
            }
        }
        Ok(())
    }
}
