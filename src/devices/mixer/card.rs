//! Opens a sound card's mixer and finds its controls. These calls block.

use std::io;
use std::time::SystemTime;

use alsa::mixer::{MilliBel, Mixer, Selem};

use crate::audio::{describe, silence_library};
use crate::devices::{Code, Failure};

/// The usual names of a card's main volume, the likeliest first. `Playback` comes before `Speaker`
/// because on a WM8960 it sets both outputs, and `Speaker` only one.
const MAIN_VOLUMES: &[&str] = &[
    "Master",
    "PCM",
    "Playback",
    "Speaker",
    "Digital",
    "Headphone",
    "DAC",
    "Line Out",
];
const MAX_NAMES_IN_MESSAGE: usize = 20;

/// An open mixer.
pub struct Card(Mixer);

impl Card {
    /// Opens the first of `names` that is there. `None` if there are no names.
    ///
    /// A card is opened anew for each use, so that values are fresh and it can be unplugged.
    pub fn open(device: &str, names: &[String]) -> Result<Option<Self>, Failure> {
        silence_library();

        let mut first_failure = None;
        for name in names.iter().filter(|name| !name.contains('\0')) {
            let error = match Mixer::new(name, false) {
                Ok(mixer) => return Ok(Some(Self(mixer))),
                Err(error) => error,
            };
            if let Ok(mixer) = Mixer::new(&format!("hw:{name}"), false) {
                return Ok(Some(Self(mixer)));
            }
            first_failure.get_or_insert_with(|| cannot_open(device, name, &error));
        }
        first_failure.map_or(Ok(None), Err)
    }

    /// The control with a name such as `PCM` or `PCM,1`, in any letter case.
    pub fn find(&self, wanted: &str) -> Option<Selem<'_>> {
        self.elements().find(|element| {
            let name = name_of(element);
            let indexed = format!("{name},{}", element.get_id().get_index());
            name.eq_ignore_ascii_case(wanted) || indexed.eq_ignore_ascii_case(wanted)
        })
    }

    /// The control that sets the loudness of everything that the card plays.
    pub fn main_volume(&self, softvol_is_bypassed: bool) -> Option<Selem<'_>> {
        MAIN_VOLUMES
            .iter()
            .filter_map(|name| self.find(name))
            .filter(Selem::has_playback_volume)
            .find(|element| !(softvol_is_bypassed && is_softvol(element)))
    }

    fn elements(&self) -> impl Iterator<Item = Selem<'_>> {
        self.0.iter().filter_map(Selem::new)
    }
}

fn cannot_open(device: &str, card: &str, error: &alsa::Error) -> Failure {
    let cause = describe(error);
    let sentence =
        format!("{device} is offline: the sound card \"{card}\" cannot be opened: {cause}.");

    let os_error = io::Error::from_raw_os_error(error.errno().abs());
    Code::Offline.because(sentence).with_advice_for(&os_error)
}

/// The failure for a control that the card lacks.
pub fn no_such_control(device: &str, card: Option<&Card>, name: &str) -> Failure {
    let elements = card.into_iter().flat_map(Card::elements);
    let known: Vec<String> = elements
        .take(MAX_NAMES_IN_MESSAGE)
        .map(|element| name_of(&element))
        .collect();

    Code::Offline.because(format!(
        "{device} is offline: its card has no control \"{name}\". It has: {}.",
        known.join(", ")
    ))
}

pub fn name_of(element: &Selem<'_>) -> String {
    element.get_id().get_name().unwrap_or_default().to_owned()
}

/// Whether a control belongs to ALSA's `softvol` plugin, and not to the hardware.
///
/// The `alsa` crate does not tell which controls a program added, so this goes by the plugin's
/// default range: 256 steps from -51 dB to 0 dB. If the control's name lacks the word "Volume",
/// libasound tells no decibels, and reports it for both playback and capture.
fn is_softvol(element: &Selem<'_>) -> bool {
    let (MilliBel(quietest), MilliBel(loudest)) = element.get_playback_db_range();
    let has_default_decibels = (quietest, loudest) == (-5100, 0);
    let has_bare_name = quietest == loudest && element.has_capture_volume();

    element.get_playback_volume_range() == (0, 255) && (has_default_decibels || has_bare_name)
}

/// When the kernel last added or removed a sound device. It reveals a card that was briefly gone.
pub fn last_hotplug() -> Option<SystemTime> {
    std::fs::metadata("/dev/snd").ok()?.modified().ok()
}

/// The control devices that may belong to a PCM name such as `plughw:CARD=wm8960,DEV=0`.
pub fn cards_behind(pcm: &str) -> Vec<String> {
    match pcm.rsplit_once(':') {
        Some((plugin, arguments)) if plugin.ends_with("hw") || pcm.contains("CARD=") => {
            let first = arguments.split(',').next().unwrap_or_default();
            let card = first.trim_start_matches("CARD=").trim_matches(['\'', '"']);
            vec![format!("hw:{card}")]
        }
        _ => vec![pcm.to_owned(), "default".to_owned()],
    }
}

/// Whether a PCM name leads straight to the hardware, past any `softvol` plugin.
pub fn bypasses_softvol(pcm: &str) -> bool {
    let inner = pcm.trim_start_matches("plug:");
    let inner = inner.trim_start_matches(['\'', '"']);
    let plugin = inner.split(':').next().unwrap_or_default();

    ["hw", "plughw", "dmix", "hdmi"].contains(&plugin)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_card_is_taken_from_the_name_of_the_pcm() {
        assert_eq!(cards_behind("plughw:1,0"), ["hw:1"]);
        assert_eq!(cards_behind("sysdefault:CARD=wm8960"), ["hw:wm8960"]);
        assert_eq!(cards_behind("plug:dmixer"), ["plug:dmixer", "default"]);
    }

    #[test]
    fn only_direct_names_bypass_softvol() {
        for pcm in ["hw:0", "plughw:CARD=a,DEV=0", "dmix:CARD=a", "plug:'hw:1'"] {
            assert!(bypasses_softvol(pcm), "{pcm}");
        }
        for pcm in ["default", "sysdefault:CARD=vc4hdmi0", "plug:dmixer"] {
            assert!(!bypasses_softvol(pcm), "{pcm}");
        }
    }
}
