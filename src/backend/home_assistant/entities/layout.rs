//! Decides what each tool and each button becomes in Home Assistant. It does no I/O.
//!
//! | A tool that | Becomes |
//! |---|---|
//! | needs one boolean | a switch |
//! | needs one number, with both bounds | a number |
//! | needs nothing, and changes something | a button |
//! | needs nothing, and reads | a sensor for each member that is no switch's or number's state |
//! | has more to it than that | an action |

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::action::{Action, required};
use super::entity::{Control, Entity, EntityKind, Range, Source};
use super::names::{action_name, control_name, key_of, sensor_name, subject_and_topic, title};
use super::own::{OWN_NAMES, VOLUME_TOOL};
use super::tuning::TuningSetting;
use crate::backend::home_assistant::api::Message;
use crate::backend::home_assistant::identity::slug;
use crate::backend::home_assistant::stored::ValueKind;
use crate::config::json::members;
use crate::tools::{Outline, Usage};

pub const MAX_TOOLS: usize = 500;

/// A device that a person works by hand, and the names of its events.
pub type Input = (String, Vec<String>);

#[derive(Default)]
pub struct Layout {
    pub entities: Vec<Entity>,
    pub actions: Vec<Action>,
    /// Every member that has a state to give, or may turn out to have one.
    pub sources: Vec<Source>,
    entity_names: BTreeSet<String>,
    keys: BTreeSet<u32>,
}

impl Layout {
    /// `kinds` holds what is known of the members, by [`Source::id`].
    pub fn new(tools: &[Outline], inputs: &[Input], kinds: &BTreeMap<String, ValueKind>) -> Self {
        let tools = &tools[..tools.len().min(MAX_TOOLS)];
        let mut layout = Self {
            entity_names: OWN_NAMES.map(|name| slug(name, "_")).into(),
            ..Self::default()
        };

        // Controls come first, as they take their states from the readers.
        let (readers, others): (Vec<_>, Vec<_>) = tools.iter().partition(|tool| is_reader(tool));
        for tool in others.into_iter().filter(|tool| tool.name != VOLUME_TOOL) {
            let is_control = tool.usage == Usage::Control && layout.add_control(tool, &readers);
            if !is_control || has_optional_parameters(tool) {
                layout.add_action(tool);
            }
        }
        for tool in readers {
            let is_complete = layout.add_sensors(tool, kinds);
            if !is_complete || has_optional_parameters(tool) {
                layout.add_action(tool);
            }
        }

        for (device, names) in inputs {
            let kind = EntityKind::Event {
                device: device.clone(),
                names: names.clone(),
            };
            layout.add_entity(&format!("device {device}"), title(&[device]), kind);
        }
        layout
    }

    /// Adds the microphone's settings. They come last, so a tool keeps a name that it shares.
    pub fn with_tuning(mut self, settings: Vec<TuningSetting>) -> Self {
        for setting in settings {
            self.add_entity(&setting.id(), setting.name(), EntityKind::Tuning(setting));
        }
        self
    }

    /// One message for each entity and action.
    pub fn list(&self) -> Vec<Message> {
        let entities = self.entities.iter().map(Entity::info);
        entities
            .chain(self.actions.iter().map(Action::info))
            .collect()
    }

    pub fn entity(&self, key: u32) -> Option<&Entity> {
        self.entities.iter().find(|entity| entity.key == key)
    }

    /// Returns whether the tool has the shape of a switch, a number or a button.
    fn add_control(&mut self, tool: &Outline, readers: &[&Outline]) -> bool {
        let kind = match required(tool).collect::<Vec<_>>()[..] {
            [] => Some(EntityKind::Button {
                tool: tool.name.clone(),
            }),
            [parameter] => control_kind(tool, parameter, readers),
            _ => None,
        };
        let Some(kind) = kind else {
            return false;
        };

        if let EntityKind::Switch(control) | EntityKind::Number(control, _) = &kind {
            self.sources.extend(control.source.clone());
        }
        self.add_entity(&tool.name, control_name(&tool.name), kind);
        true
    }

    /// Returns whether entities now show all of the tool's result.
    fn add_sensors(&mut self, tool: &Outline, kinds: &BTreeMap<String, ValueKind>) -> bool {
        let mut is_complete = tool.is_flat;

        for member in &tool.members {
            let source = source(tool, member);
            if self.sources.contains(&source) {
                continue;
            }

            self.sources.push(source.clone());
            match kinds.get(&source.id()) {
                None | Some(ValueKind::Compound) => is_complete = false,
                Some(&kind) => {
                    let name = sensor_name(&tool.name, member);
                    self.add_entity(&source.id(), name, EntityKind::Sensor(source, kind));
                }
            }
        }
        is_complete
    }

    /// `id` is unique, and stands in for a name that is taken.
    fn add_entity(&mut self, id: &str, name: String, kind: EntityKind) {
        let key = self.free_key(id);
        let is_free = self.entity_names.insert(slug(&name, "_"));
        let name = if is_free {
            name
        } else {
            format!("{name} ({id})")
        };
        self.entities.push(Entity { key, name, kind });
    }

    fn add_action(&mut self, tool: &Outline) {
        let key = self.free_key(&format!("action {}", tool.name));
        let mut name = action_name(&tool.name);
        if self.actions.iter().any(|action| action.name == name) {
            name = format!("{name}_{key:x}");
        }
        self.actions.push(Action::new(key, name, tool));
    }

    fn free_key(&mut self, id: &str) -> u32 {
        let mut id = id.to_owned();
        while !self.keys.insert(key_of(&id)) {
            id.push('+');
        }
        key_of(&id)
    }
}

fn is_reader(tool: &Outline) -> bool {
    tool.usage == Usage::Reading && required(tool).next().is_none()
}

fn has_optional_parameters(tool: &Outline) -> bool {
    members(&tool.schema["properties"]).count() > required(tool).count()
}

fn control_kind(tool: &Outline, parameter: &str, readers: &[&Outline]) -> Option<EntityKind> {
    let schema = &tool.schema["properties"][parameter];
    let control = Control {
        tool: tool.name.clone(),
        parameter: parameter.to_owned(),
        source: find_source(tool, parameter, readers),
    };

    match schema["type"].as_str()? {
        _ if schema.get("enum").is_some() => None,
        "boolean" => Some(EntityKind::Switch(control)),
        "integer" | "number" => Some(EntityKind::Number(control, range_of(schema)?)),
        _ => None,
    }
}

fn range_of(schema: &Value) -> Option<Range> {
    Some(Range {
        minimum: schema["minimum"].as_f64()? as f32,
        maximum: schema["maximum"].as_f64()? as f32,
        is_integer: schema["type"] == "integer",
    })
}

/// Finds the member that says what a control is set to.
///
/// For `X.set_y` with the parameter `p`, that is `p` or the only member of `X.get_y`. Failing that,
/// it is `y` of any reader of `X`, or `p` where there is no `y`.
fn find_source(tool: &Outline, parameter: &str, readers: &[&Outline]) -> Option<Source> {
    let (subject, topic) = subject_and_topic(&tool.name);
    let has = |reader: &Outline, member: &str| reader.members.iter().any(|own| own == member);

    let is_counterpart = |reader: &&&Outline| subject_and_topic(&reader.name) == (subject, topic);
    if let Some(reader) = readers.iter().find(is_counterpart) {
        return match &reader.members[..] {
            [only] => Some(source(reader, only)),
            _ => has(reader, parameter).then(|| source(reader, parameter)),
        };
    }

    let member = if topic.is_empty() { parameter } else { topic };
    let is_sibling =
        |reader: &Outline| !subject.is_empty() && subject_and_topic(&reader.name).0 == subject;
    let reader = readers
        .iter()
        .find(|reader| is_sibling(reader) && has(reader, member))?;
    Some(source(reader, member))
}

fn source(tool: &Outline, member: &str) -> Source {
    Source {
        tool: tool.name.clone(),
        member: member.to_owned(),
    }
}
