//! One control of a sound card: an ALSA "simple element". These calls block.

use alsa::Round;
use alsa::mixer::{MilliBel, Selem, SelemChannelId};
use serde_json::Value;

use super::card::name_of;
use super::scale::Scale;
use crate::audio::describe;
use crate::devices::{Code, Failure};

const FIRST_CHANNEL: SelemChannelId = SelemChannelId::FrontLeft;

/// A control with any of a volume, a switch and a list of items. If it has a playback side and a
/// capture side, the playback side is used.
pub struct Element<'a> {
    /// What messages call it.
    label: String,
    selem: Selem<'a>,
}

impl<'a> Element<'a> {
    pub fn new(label: impl Into<String>, selem: Selem<'a>) -> Self {
        Self {
            label: label.into(),
            selem,
        }
    }

    pub fn name(&self) -> String {
        name_of(&self.selem)
    }

    pub fn has_volume(&self) -> bool {
        self.selem.has_volume()
    }

    pub fn has_switch(&self) -> bool {
        self.selem.has_playback_switch() || self.selem.has_capture_switch()
    }

    /// The level of the loudest channel, from 0 to 1.
    pub fn level(&self) -> Result<f64, Failure> {
        Ok(self.scale().level(self.position()?))
    }

    pub fn is_above(&self, level: f64) -> Result<bool, Failure> {
        Ok(self.position()? > self.scale().position_at_most(level))
    }

    /// Sets the step at or just above `level`, so that a low level is not silence. If that step
    /// is above `ceiling`, it sets the one below.
    pub fn set_level(&self, level: f64, ceiling: f64) -> Result<(), Failure> {
        if !self.has_volume() {
            return Err(self.lacks("volume"));
        }

        let scale = self.scale();
        let ceiling = if level > 0.0 { ceiling } else { 0.0 };
        let highest = scale.position_at_most(ceiling);
        self.set_at_least(scale.position(level).min(highest))?;
        self.step_down_if_above(highest)
    }

    /// Sets the highest step that is not above `decibels`.
    pub fn set_decibels(&self, decibels: f64) -> Result<(), Failure> {
        if !self.has_volume() || !self.scale().in_decibels {
            return Err(self.lacks("volume in decibels"));
        }

        let position = (decibels * 100.0).round() as i64;
        self.set_at_least(position)?;
        self.step_down_if_above(position)
    }

    pub fn is_on(&self) -> Result<bool, Failure> {
        let switch = if self.selem.has_playback_switch() {
            self.selem.get_playback_switch(FIRST_CHANNEL)
        } else {
            self.selem.get_capture_switch(FIRST_CHANNEL)
        };
        Ok(self.checked(switch)? != 0)
    }

    pub fn set_switch(&self, on: bool) -> Result<(), Failure> {
        if self.selem.has_playback_switch() {
            self.checked(self.selem.set_playback_switch_all(on.into()))
        } else if self.selem.has_capture_switch() {
            self.checked(self.selem.set_capture_switch_all(on.into()))
        } else {
            Err(self.lacks("switch"))
        }
    }

    pub fn set_item(&self, item: &str) -> Result<(), Failure> {
        let index = self.item_index(item)?;
        self.checked(self.selem.set_enum_item(FIRST_CHANNEL, index))?;

        // Only a stereo selector has a second channel.
        let _ = self.selem.set_enum_item(SelemChannelId::FrontRight, index);
        Ok(())
    }

    /// Finds an item by its name, in any letter case.
    pub fn item_index(&self, item: &str) -> Result<u32, Failure> {
        if !self.selem.is_enumerated() {
            return Err(self.lacks("items to choose from"));
        }

        let items = self.checked(self.selem.iter_enum())?;
        let items: Vec<String> = items.map(Result::unwrap_or_default).collect();
        let is_meant = |name: &String| name.eq_ignore_ascii_case(item.trim());

        match items.iter().position(is_meant) {
            Some(index) => Ok(index as u32),
            None => Err(Code::Failed.because(format!(
                "{} can be set to: {}.",
                self.label,
                items.join(", ")
            ))),
        }
    }

    /// The value of a control that has no volume.
    pub fn item_or_switch(&self) -> Result<Value, Failure> {
        if !self.selem.is_enumerated() {
            return Ok(self.is_on()?.into());
        }

        let index = self.checked(self.selem.get_enum_item(FIRST_CHANNEL))?;
        Ok(self.checked(self.selem.get_enum_item_name(index))?.into())
    }

    /// The failure for something that this control does not have.
    pub fn lacks(&self, part: &str) -> Failure {
        Code::Failed.because(format!("{} has no {part}.", self.label))
    }

    fn scale(&self) -> Scale {
        let is_playback = self.selem.has_playback_volume();
        let (MilliBel(quietest), MilliBel(loudest)) = if is_playback {
            self.selem.get_playback_db_range()
        } else {
            self.selem.get_capture_db_range()
        };

        let in_decibels = quietest < loudest;
        let (low, high) = match (in_decibels, is_playback) {
            (true, _) => (quietest, loudest),
            (false, true) => self.selem.get_playback_volume_range(),
            (false, false) => self.selem.get_capture_volume_range(),
        };
        Scale {
            in_decibels,
            low,
            high,
        }
    }

    /// The position of the loudest channel, in the unit of [`Self::scale`].
    fn position(&self) -> Result<i64, Failure> {
        let selem = &self.selem;
        let side_and_unit = (selem.has_playback_volume(), self.scale().in_decibels);
        let read = |channel| match side_and_unit {
            (true, true) => selem.get_playback_vol_db(channel).map(|level| level.0),
            (true, false) => selem.get_playback_volume(channel),
            (false, true) => selem.get_capture_vol_db(channel).map(|level| level.0),
            (false, false) => selem.get_capture_volume(channel),
        };

        let first = self.checked(read(FIRST_CHANNEL))?;
        // Reading a channel that the control lacks is an error.
        let channels = SelemChannelId::all().iter();
        let positions = channels.filter_map(|&channel| read(channel).ok());
        Ok(positions.fold(first, i64::max))
    }

    /// Sets the lowest step that is not below `position`.
    fn set_at_least(&self, position: i64) -> Result<(), Failure> {
        let selem = &self.selem;
        let set = match (selem.has_playback_volume(), self.scale().in_decibels) {
            (true, true) => selem.set_playback_db_all(MilliBel(position), Round::Ceil),
            (true, false) => selem.set_playback_volume_all(position),
            (false, true) => selem.set_capture_db_all(MilliBel(position), Round::Ceil),
            (false, false) => selem.set_capture_volume_all(position),
        };
        self.checked(set)
    }

    /// This is how a volume is rounded down, as libasound takes `Round::Floor` for "the nearest".
    fn step_down_if_above(&self, position: i64) -> Result<(), Failure> {
        if self.position()? <= position {
            return Ok(());
        }

        // libasound keeps a step within the control's range.
        let selem = &self.selem;
        if selem.has_playback_volume() {
            let step = self.checked(selem.get_playback_volume(FIRST_CHANNEL))?;
            self.checked(selem.set_playback_volume_all(step - 1))
        } else {
            let step = self.checked(selem.get_capture_volume(FIRST_CHANNEL))?;
            self.checked(selem.set_capture_volume_all(step - 1))
        }
    }

    fn checked<T>(&self, result: alsa::Result<T>) -> Result<T, Failure> {
        result.map_err(|error| {
            Code::Failed.because(format!("{} failed: {}.", self.label, describe(&error)))
        })
    }
}
