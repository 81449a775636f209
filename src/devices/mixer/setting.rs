//! What a control can be set to.

use serde_json::Value;

use super::keys::{MUTE, SET};
use crate::config::{Data, Field, Table};
use crate::devices::step::Operand;
use crate::devices::{Failure, Step};

/// The value of a `set` step.
#[derive(Clone, Debug, PartialEq)]
pub enum Setting {
    Percent(u8),
    Switch(bool),
    Item(String),
}

impl Operand for Setting {
    const EXPECTED: &'static str = "a number from 0 to 100, true, false or the name of an item";

    fn convert(value: &Value) -> Option<Self> {
        match value {
            Value::Bool(on) => Some(Self::Switch(*on)),
            Value::String(item) => Some(Self::Item(item.clone())),
            _ => {
                let percent = value.as_f64()?;
                let is_valid = (0.0..=100.0).contains(&percent);
                is_valid.then(|| Self::Percent(percent.round() as u8))
            }
        }
    }
}

impl Setting {
    pub fn to_json(&self) -> Value {
        match self {
            Self::Percent(percent) => (*percent).into(),
            Self::Switch(on) => (*on).into(),
            Self::Item(item) => item.as_str().into(),
        }
    }
}

/// What one step asks for. With neither member, it only reads.
pub struct Change {
    pub set: Option<Setting>,
    pub mute: Option<bool>,
}

impl Change {
    pub fn check(step: Table<'_>) {
        Setting::check(step, SET);
        bool::check(step, MUTE);
    }

    pub fn read(step: &Step<'_>) -> Result<Self, Failure> {
        Ok(Self {
            set: step.get(SET)?,
            mute: step.get(MUTE)?,
        })
    }

    /// The values to set, in order. A mute is a switch that is off.
    pub fn settings(&self) -> impl Iterator<Item = Setting> {
        let switch = self.mute.map(|mute| Setting::Switch(!mute));
        self.set.clone().into_iter().chain(switch)
    }

    pub fn is_empty(&self) -> bool {
        self.set.is_none() && self.mute.is_none()
    }
}

/// The items of a list, or else the one value.
pub fn one_or_many(field: Field<'_>) -> Vec<Field<'_>> {
    match field.node.data {
        Data::List(_) => field.items().collect(),
        _ => vec![field],
    }
}
