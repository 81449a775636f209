//! What a mixer device sets: a control of the card, or software gain. These calls block.

use super::element::Element;
use super::setting::Setting;
use crate::audio::Gain;
use crate::devices::{Code, Failure};

pub struct Control<'a> {
    pub device: &'a str,
    /// Without an element, the volume is `gain`.
    pub element: Option<Element<'a>>,
    /// Whether it is the main volume, for which `gain` does what the card cannot.
    pub is_main: bool,
    pub gain: &'a Gain,
}

impl Control<'_> {
    pub fn has_volume(&self) -> bool {
        self.element.as_ref().is_none_or(Element::has_volume)
    }

    /// Fails if the control cannot take this value. It changes nothing.
    pub fn check(&self, setting: &Setting) -> Result<(), Failure> {
        match (setting, &self.element) {
            (Setting::Percent(_), Some(element)) if !element.has_volume() => {
                Err(element.lacks("volume"))
            }
            (Setting::Switch(_), Some(element)) if !element.has_switch() && !self.is_main => {
                Err(element.lacks("switch"))
            }
            (Setting::Item(item), Some(element)) => element.item_index(item).and(Ok(())),
            (Setting::Item(_), None) => Err(self.has_no_items()),
            (Setting::Percent(_) | Setting::Switch(_), _) => Ok(()),
        }
    }

    /// The perceptual level, from 0 to 1.
    pub fn level(&self) -> Result<f64, Failure> {
        match &self.element {
            Some(element) => element.level(),
            None => Ok(self.gain.level().into()),
        }
    }

    pub fn is_above(&self, level: f64) -> Result<bool, Failure> {
        match &self.element {
            Some(element) => element.is_above(level),
            None => Ok(self.gain.level() > level as f32),
        }
    }

    pub fn set_level(&self, level: f64, ceiling: f64) -> Result<(), Failure> {
        match &self.element {
            Some(element) => element.set_level(level, ceiling)?,
            None => self.gain.hold(self.device, level as f32),
        }

        if self.is_main {
            // The lowest step of many cards is still audible, and 0 promises silence.
            self.gain.set_silent(level == 0.0);
        }
        Ok(())
    }

    /// The element, if it has a switch.
    pub fn hardware_switch(&self) -> Option<&Element<'_>> {
        self.element.as_ref().filter(|element| element.has_switch())
    }

    pub fn set_switch(&self, on: bool) -> Result<(), Failure> {
        match self.hardware_switch() {
            Some(element) => element.set_switch(on)?,
            None => self.gain.set_muted(!on),
        }

        // It may have been muted in software, before the device had this switch.
        if on && self.is_main {
            self.gain.set_muted(false);
        }
        Ok(())
    }

    pub fn set_item(&self, item: &str) -> Result<(), Failure> {
        match &self.element {
            Some(element) => element.set_item(item),
            None => Err(self.has_no_items()),
        }
    }

    fn has_no_items(&self) -> Failure {
        Code::Failed.because(format!("{} has no items to choose from.", self.device))
    }
}
