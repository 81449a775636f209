//! An ALSA simple control, with its volume as a perceptual level from 0 to 1. These calls block.

use alsa::Round;
use alsa::mixer::{MilliBel, Mixer, Selem, SelemChannelId};
use serde_json::Value;

use super::{Setting, failed};
use crate::audio::{Gain, describe, silence_library};
use crate::devices::{Code, Failure};

/// The usual names of a card's main volume, the likeliest first.
const MAIN_VOLUMES: &[&str] = &[
    "Master",
    "PCM",
    "Speaker",
    "Digital",
    "Playback",
    "Headphone",
    "DAC",
    "Line Out",
];
/// Up to this range, in hundredths of a decibel, equal steps in decibels sound even.
const NARROW_RANGE: i64 = 2400;
/// Loudness goes with the cube root of amplitude, so a factor of ten in level is 60 dB.
const DECADE: f64 = 6000.0;
const FIRST: SelemChannelId = SelemChannelId::FrontLeft;

/// The control devices that may belong to a PCM name such as `plughw:CARD=wm8960,DEV=0`.
pub fn cards_behind(pcm: &str) -> Vec<String> {
    let arguments = pcm
        .rsplit_once(':')
        .filter(|(plugin, _)| plugin.ends_with("hw") || pcm.contains("CARD="));
    match arguments.and_then(|(_, arguments)| arguments.split(',').next()) {
        Some(card) => vec![format!(
            "hw:{}",
            card.trim_start_matches("CARD=").trim_matches(['\'', '"'])
        )],
        None => vec![pcm.to_owned(), "default".to_owned()],
    }
}

/// Opened for each step, so that values are fresh and a card that was plugged in again is found.
pub fn open(device: &str, cards: &[String]) -> Result<Option<Mixer>, Failure> {
    silence_library();
    let mut failure = None;
    for card in cards.iter().filter(|card| !card.contains('\0')) {
        match Mixer::new(card, false)
            .or_else(|error| Mixer::new(&format!("hw:{card}"), false).map_err(|_| error))
        {
            Ok(mixer) => return Ok(Some(mixer)),
            Err(error) => {
                let cause = describe(&error);
                failure.get_or_insert(format!(
                    "{device} is offline: the sound card \"{card}\" cannot be opened: {cause}."
                ));
            }
        }
    }
    failure.map_or(Ok(None), |sentence| Err(Code::Offline.because(sentence)))
}

pub struct Control<'a> {
    device: String,
    /// Without one, the volume is `gain`.
    element: Option<Selem<'a>>,
    is_main: bool,
    gain: Gain,
}

impl<'a> Control<'a> {
    pub fn find(
        device: &str,
        card: Option<&'a Mixer>,
        name: Option<&str>,
        gain: Gain,
    ) -> Result<Self, Failure> {
        let elements = || {
            card.into_iter()
                .flat_map(Mixer::iter)
                .filter_map(Selem::new)
        };
        let name_of =
            |element: &Selem<'_>| element.get_id().get_name().unwrap_or_default().to_owned();
        let named = |name: &str| {
            elements().find(|element| {
                let (own, index) = (name_of(element), element.get_id().get_index());
                own.eq_ignore_ascii_case(name)
                    || format!("{own},{index}").eq_ignore_ascii_case(name)
            })
        };
        let element = match name {
            Some(name) => Some(named(name).ok_or_else(|| {
                let known = elements()
                    .map(|element| name_of(&element))
                    .take(20)
                    .collect::<Vec<_>>()
                    .join(", ");
                Code::Offline.because(format!(
                    "{device} is offline: its card has no control \"{name}\". It has: {known}."
                ))
            })?),
            None => MAIN_VOLUMES
                .iter()
                .filter_map(|name| named(name))
                .find(Selem::has_playback_volume),
        };
        Ok(Self {
            device: device.to_owned(),
            element,
            is_main: name.is_none(),
            gain,
        })
    }

    pub fn has_level(&self) -> bool {
        self.element.as_ref().is_none_or(Selem::has_volume)
    }

    pub fn accepts(&self, setting: &Setting) -> Result<(), Failure> {
        match setting {
            Setting::Percent(_) if !self.has_level() => {
                Err(Code::Failed.because(format!("{} has no volume.", self.device)))
            }
            Setting::Item(item) => self.item_index(item).map(drop),
            _ => Ok(()),
        }
    }

    pub fn level(&self) -> Result<f64, Failure> {
        let Some(element) = &self.element else {
            return Ok(self.gain.level().into());
        };
        let scale = Scale::of(element);
        let position = match (scale.playback, scale.decibels) {
            (true, true) => element.get_playback_vol_db(FIRST).map(|level| level.0),
            (true, false) => element.get_playback_volume(FIRST),
            (false, true) => element.get_capture_vol_db(FIRST).map(|level| level.0),
            (false, false) => element.get_capture_volume(FIRST),
        };
        position
            .map(|position| scale.level(position))
            .map_err(|error| failed(&self.device, &error))
    }

    pub fn set_level(&self, level: f64) -> Result<(), Failure> {
        if self.is_main {
            // The lowest step of many cards is still audible, and 0 promises silence.
            self.gain.set_silent(level == 0.0);
        }
        let Some(element) = &self.element else {
            self.gain.set_level(level as f32);
            return Ok(());
        };
        let scale = Scale::of(element);
        let position = scale.position(level);
        let round = if level > 0.0 {
            Round::Ceil
        } else {
            Round::Floor
        };
        let set = match (scale.playback, scale.decibels) {
            (true, true) => element.set_playback_db_all(MilliBel(position), round),
            (true, false) => element.set_playback_volume_all(position),
            (false, true) => element.set_capture_db_all(MilliBel(position), round),
            (false, false) => element.set_capture_volume_all(position),
        };
        set.map_err(|error| failed(&self.device, &error))
    }

    pub fn set_switch(&self, on: bool) -> Result<(), Failure> {
        let set = match &self.element {
            Some(element) if element.has_playback_switch() => {
                element.set_playback_switch_all(on.into())
            }
            Some(element) if element.has_capture_switch() => {
                element.set_capture_switch_all(on.into())
            }
            _ if self.is_main => {
                self.gain.set_muted(!on);
                Ok(())
            }
            _ => return Err(Code::Failed.because(format!("{} has no switch.", self.device))),
        };
        set.map_err(|error| failed(&self.device, &error))
    }

    pub fn set_item(&self, item: &str) -> Result<(), Failure> {
        let (element, index) = self.item_index(item)?;
        element
            .set_enum_item(FIRST, index)
            .map_err(|error| failed(&self.device, &error))?;
        // Only a stereo selector has a second channel.
        let _ = element.set_enum_item(SelemChannelId::FrontRight, index);
        Ok(())
    }

    /// The value of a control that has no volume.
    pub fn item_or_switch(&self) -> Result<Value, Failure> {
        let value = match &self.element {
            Some(element) if element.is_enumerated() => element
                .get_enum_item(FIRST)
                .and_then(|index| element.get_enum_item_name(index))
                .map(Value::from),
            Some(element) if element.has_playback_switch() => element
                .get_playback_switch(FIRST)
                .map(|on| (on != 0).into()),
            Some(element) => element.get_capture_switch(FIRST).map(|on| (on != 0).into()),
            None => Ok(Value::Null),
        };
        value.map_err(|error| failed(&self.device, &error))
    }

    fn item_index(&self, item: &str) -> Result<(&Selem<'a>, u32), Failure> {
        let element = self
            .element
            .as_ref()
            .filter(|element| element.is_enumerated());
        let element = element.ok_or_else(|| {
            Code::Failed.because(format!("{} has no items to choose from.", self.device))
        })?;
        let items: Vec<String> = element
            .iter_enum()
            .into_iter()
            .flatten()
            .map(Result::unwrap_or_default)
            .collect();
        match items
            .iter()
            .position(|name| name.eq_ignore_ascii_case(item.trim()))
        {
            Some(index) => Ok((element, index as u32)),
            None => Err(Code::Failed.because(format!(
                "{} can be set to: {}.",
                self.device,
                items.join(", ")
            ))),
        }
    }
}

/// A control's range: in hundredths of a decibel where the card tells them, else in its own steps.
struct Scale {
    playback: bool,
    decibels: bool,
    low: i64,
    high: i64,
}

impl Scale {
    fn of(element: &Selem<'_>) -> Self {
        let playback = element.has_playback_volume();
        let ((MilliBel(quietest), MilliBel(loudest)), steps) = if playback {
            (
                element.get_playback_db_range(),
                element.get_playback_volume_range(),
            )
        } else {
            (
                element.get_capture_db_range(),
                element.get_capture_volume_range(),
            )
        };
        let decibels = quietest < loudest;
        let (low, high) = if decibels { (quietest, loudest) } else { steps };
        Self {
            playback,
            decibels,
            low,
            high,
        }
    }

    fn is_linear(&self) -> bool {
        !self.decibels || self.high - self.low <= NARROW_RANGE
    }

    fn loudness(&self, position: i64) -> f64 {
        10_f64.powf((position - self.high) as f64 / DECADE)
    }

    fn level(&self, position: i64) -> f64 {
        let level = if self.is_linear() {
            (position - self.low) as f64 / (self.high - self.low).max(1) as f64
        } else {
            let floor = self.loudness(self.low);
            (self.loudness(position) - floor) / (1.0 - floor)
        };
        level.clamp(0.0, 1.0)
    }

    fn position(&self, level: f64) -> i64 {
        if self.is_linear() || level <= 0.0 {
            return self.low + (level * (self.high - self.low) as f64).round() as i64;
        }
        let floor = self.loudness(self.low);
        self.high + (DECADE * (floor + level * (1.0 - floor)).log10()).round() as i64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_percentage_maps_to_the_range_and_back() {
        // Steps without decibels; a narrow range; a Raspberry Pi's headphone output; a lowest step that means mute.
        for (decibels, low, high) in [
            (false, 0, 65536),
            (true, -1200, 1200),
            (true, -10239, 400),
            (true, -9_999_999, 0),
        ] {
            let scale = Scale {
                playback: true,
                decibels,
                low,
                high,
            };
            assert_eq!((scale.position(0.0), scale.position(1.0)), (low, high));
            for percent in 0..=100 {
                let back = scale.level(scale.position(f64::from(percent) / 100.0));
                assert_eq!((back * 100.0).round(), f64::from(percent));
            }
        }
    }

    #[test]
    fn half_volume_on_a_wide_range_is_18_db_down() {
        assert_eq!(
            Scale {
                playback: true,
                decibels: true,
                low: -9_999_999,
                high: 0
            }
            .position(0.5),
            -1806
        );
    }

    #[test]
    fn the_card_is_taken_from_the_name_of_the_pcm() {
        assert_eq!(cards_behind("plughw:1,0"), ["hw:1"]);
        assert_eq!(cards_behind("sysdefault:CARD=wm8960"), ["hw:wm8960"]);
        assert_eq!(cards_behind("plug:dmixer"), ["plug:dmixer", "default"]);
    }
}
