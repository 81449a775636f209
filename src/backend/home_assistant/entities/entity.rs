//! One entity, and the messages that describe it and give its state.

use serde_json::Value;

use super::names::{class_of, unit_of};
use super::tuning::TuningSetting;
use crate::backend::home_assistant::api::{
    BinarySensorInfo, BinarySensorState, ButtonInfo, EventInfo, Message, NumberInfo, NumberState,
    SelectState, SensorInfo, SensorState, SwitchInfo, SwitchState, TextSensorInfo, TextSensorState,
    Typed,
};
use crate::backend::home_assistant::identity::slug;
use crate::backend::home_assistant::stored::ValueKind;

/// The longest state that Home Assistant keeps.
const MAX_TEXT_BYTES: usize = 255;
const SHOWN_DECIMALS: i32 = 2;
/// How finely a number that is no integer can be set.
const DECIMAL_STEP: f32 = 0.01;

#[derive(Clone, Debug, PartialEq)]
pub struct Entity {
    pub key: u32,
    pub name: String,
    pub kind: EntityKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum EntityKind {
    Switch(Control),
    Number(Control, Range),
    Button {
        tool: String,
    },
    Sensor(Source, ValueKind),
    /// A button, a key or a knob on the speaker.
    Event {
        device: String,
        names: Vec<String>,
    },
    Tuning(TuningSetting),
}

/// The tool that sets a switch or a number.
#[derive(Clone, Debug, PartialEq)]
pub struct Control {
    pub tool: String,
    pub parameter: String,
    /// Without one, the state is that of the last command.
    pub source: Option<Source>,
}

/// Where a state is read: one member of a tool's result.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    pub tool: String,
    pub member: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub minimum: f32,
    pub maximum: f32,
    pub is_integer: bool,
}

impl Source {
    /// Its name in the stored file.
    pub fn id(&self) -> String {
        format!("{}/{}", self.tool, self.member)
    }
}

impl Entity {
    pub fn control(&self) -> Option<&Control> {
        match &self.kind {
            EntityKind::Switch(control) | EntityKind::Number(control, _) => Some(control),
            _ => None,
        }
    }

    pub fn source(&self) -> Option<&Source> {
        match &self.kind {
            EntityKind::Sensor(source, _) => Some(source),
            _ => self.control()?.source.as_ref(),
        }
    }

    /// Its message in the list of entities.
    pub fn info(&self) -> Message {
        let key = self.key;
        let name = self.name.clone();
        let object_id = slug(&name, "_");

        match &self.kind {
            EntityKind::Switch(control) => SwitchInfo {
                object_id,
                key,
                name,
                has_assumed_state: control.source.is_none(),
                ..SwitchInfo::default()
            }
            .pack(),
            EntityKind::Number(_, range) => NumberInfo {
                object_id,
                key,
                name,
                minimum: range.minimum,
                maximum: range.maximum,
                step: if range.is_integer { 1.0 } else { DECIMAL_STEP },
                ..NumberInfo::default()
            }
            .pack(),
            EntityKind::Button { .. } => ButtonInfo {
                object_id,
                key,
                name,
            }
            .pack(),
            EntityKind::Sensor(_, ValueKind::Boolean) => BinarySensorInfo {
                object_id,
                key,
                name,
            }
            .pack(),
            EntityKind::Sensor(_, ValueKind::Text | ValueKind::Compound) => TextSensorInfo {
                object_id,
                key,
                name,
            }
            .pack(),
            EntityKind::Sensor(source, kind) => {
                let unit = unit_of(&source.member);
                SensorInfo {
                    object_id,
                    key,
                    name,
                    unit: unit.map_or("", |unit| unit.symbol).to_owned(),
                    decimals: if *kind == ValueKind::Integer {
                        0
                    } else {
                        SHOWN_DECIMALS
                    },
                    device_class: class_of(&source.member).to_owned(),
                    has_statistics: unit.is_some(),
                }
                .pack()
            }
            EntityKind::Event { names, .. } => EventInfo {
                object_id,
                key,
                name,
                device_class: "button".to_owned(),
                names: names.clone(),
            }
            .pack(),
            EntityKind::Tuning(setting) => setting.info(key, name),
        }
    }

    /// Its state, if its kind has one. A value of another type shows as unknown.
    pub fn state(&self, value: &Value) -> Option<Message> {
        let key = self.key;
        let flag = value.as_bool();
        let number = value.as_f64().map(|number| number as f32);

        Some(match &self.kind {
            EntityKind::Switch(_) => SwitchState {
                key,
                value: flag.unwrap_or_default(),
                is_missing: flag.is_none(),
            }
            .pack(),
            EntityKind::Tuning(TuningSetting::NoiseSuppression) => SelectState {
                key,
                option: value.as_str()?.to_owned(),
            }
            .pack(),
            EntityKind::Number(..) | EntityKind::Tuning(_) => NumberState {
                key,
                value: number.unwrap_or_default(),
                is_missing: number.is_none(),
            }
            .pack(),
            EntityKind::Sensor(_, ValueKind::Boolean) => BinarySensorState {
                key,
                value: flag.unwrap_or_default(),
                is_missing: flag.is_none(),
            }
            .pack(),
            EntityKind::Sensor(_, ValueKind::Text | ValueKind::Compound) => {
                let text = value.as_str().unwrap_or_default();
                TextSensorState {
                    key,
                    value: text[..text.floor_char_boundary(MAX_TEXT_BYTES)].to_owned(),
                    is_missing: !value.is_string(),
                }
                .pack()
            }
            EntityKind::Sensor(..) => SensorState {
                key,
                value: number.unwrap_or_default(),
                is_missing: number.is_none(),
            }
            .pack(),
            EntityKind::Button { .. } | EntityKind::Event { .. } => return None,
        })
    }
}

/// A float as it was typed: 0.1, and not 0.10000000149. It is `null` if it is not finite.
pub fn typed_number(number: f32) -> Value {
    number.to_string().parse().unwrap_or_default()
}
