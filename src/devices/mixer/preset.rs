//! `preset`: values for a card's controls, which are set whenever the card appears.

use std::fmt;

use super::card::{Card, no_such_control};
use super::claim::is_claimed;
use super::element::Element;
use super::setting::{Setting, one_or_many};
use super::target::Target;
use crate::config::Field;
use crate::devices::Failure;
use crate::devices::step::Operand;

const EXPECTED: &str =
    "a number from 0 to 100, decibels such as \"-6dB\", true, false or the name of an item";

/// Controls and their values, in file order. A control with a volume and a switch may come twice.
type Variant = Vec<(String, Setting)>;

/// One variant for each revision of a board. The first whose controls the card has is used.
#[derive(Default)]
pub struct Preset(Vec<Variant>);

impl Preset {
    /// Reads a table, or a list of tables.
    pub fn read(field: Field<'_>) -> Self {
        let tables = one_or_many(field)
            .into_iter()
            .filter_map(Field::table_with_any_keys);
        let variants = tables.map(|table| table.fields().flat_map(read_control).collect());
        Self(variants.collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Sets the controls, except those that another mixer device names. This call blocks.
    pub fn apply(&self, target: &Target, card: Option<&Card>) -> Result<(), Failure> {
        let device = &target.device;
        let own_control = target.control_name().unwrap_or_default();
        let find = |name: &str| card?.find(name);
        let missing = |variant: &&Variant| {
            let names = variant.iter().map(|(name, _)| name);
            names.filter(|name| find(name).is_none()).count()
        };
        let Some(variant) = self.0.iter().min_by_key(missing) else {
            return Ok(());
        };

        // Nothing is set on a card that the preset was not written for.
        let mut changes = Vec::new();
        for (name, value) in variant {
            let selem = find(name).ok_or_else(|| no_such_control(device, card, name))?;
            if name.eq_ignore_ascii_case(own_control) || !is_claimed(name) {
                let label = format!("{device}'s control \"{name}\"");
                changes.push((Element::new(label, selem), value));
            }
        }

        for (element, value) in changes {
            set(&element, value)?;
        }
        Ok(())
    }
}

/// The first variant, as a twin logs it.
impl fmt::Display for Preset {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let describe = |(name, value): &(String, Setting)| format!("{name} = {}", value.to_json());
        let values: Vec<String> = self.0.iter().take(1).flatten().map(describe).collect();
        formatter.write_str(&values.join(", "))
    }
}

fn read_control(control: Field<'_>) -> Variant {
    let read = |field: Field<'_>| {
        let setting = Setting::convert(&field.node.to_json()).or_else(|| field.expected(EXPECTED));
        Some((control.key.to_owned(), setting?))
    };
    one_or_many(control).into_iter().filter_map(read).collect()
}

fn set(element: &Element<'_>, value: &Setting) -> Result<(), Failure> {
    match value {
        Setting::Percent(percent) => element.set_level(f64::from(*percent) / 100.0, 1.0),
        Setting::Switch(on) => element.set_switch(*on),
        // Some selectors have items with names such as "20dB".
        Setting::Item(text) => match parse_decibels(text) {
            Some(decibels) if element.has_volume() => element.set_decibels(decibels),
            _ => element.set_item(text),
        },
    }
}

fn parse_decibels(text: &str) -> Option<f64> {
    let text = text.trim().to_ascii_lowercase();
    let decibels: f64 = text.strip_suffix("db")?.trim_end().parse().ok()?;
    decibels.is_finite().then_some(decibels)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decibels_are_read_in_any_case_and_spacing() {
        assert_eq!(parse_decibels("-6.5dB"), Some(-6.5));
        assert_eq!(parse_decibels(" +12 DB "), Some(12.0));
    }

    #[test]
    fn other_texts_are_not_decibels() {
        for text in ["Stereo", "dB", "12", "infdB"] {
            assert_eq!(parse_decibels(text), None, "{text}");
        }
    }
}
