//! Sound cards and their controls.

use alsa::ctl::PcmDeviceIter;
use alsa::mixer::{Mixer, Selem};
use alsa::{Ctl, Direction};
use serde_json::Map;

use super::found::{Found, toml_table};
use crate::audio::silence_library;

pub struct Card {
    /// The name that stays the same when cards are numbered otherwise.
    pub id: String,
    pub description: String,
    /// The ALSA name of its first microphone.
    pub capture: Option<String>,
    /// The ALSA name of its first output.
    pub playback: Option<String>,
}

/// The sound cards that can be opened.
pub fn cards() -> Vec<Card> {
    silence_library();

    alsa::card::Iter::new()
        .map_while(Result::ok)
        .filter_map(|card| read_card(&Ctl::from_card(&card, false).ok()?))
        .collect()
}

fn read_card(control: &Ctl) -> Option<Card> {
    let info = control.card_info().ok()?;
    let id = info.get_id().ok()?.to_owned();
    let driver = info.get_driver().unwrap_or_default();
    let first_pcm = |direction| {
        let mut devices = PcmDeviceIter::new(control).map_while(Result::ok);
        let device = devices.find(|&device| control.pcm_info(device, 0, direction).is_ok())?;
        Some(pcm_name(driver, &id, device))
    };

    Some(Card {
        description: info.get_name().unwrap_or_default().to_owned(),
        capture: first_pcm(Direction::Capture),
        playback: first_pcm(Direction::Playback),
        id,
    })
}

/// The ALSA name by which a card's device takes ordinary samples.
fn pcm_name(driver: &str, card: &str, device: u32) -> String {
    // A Raspberry Pi's HDMI takes only IEC 958 subframes, which `plughw:` cannot make.
    if driver == "vc4-hdmi" {
        format!("sysdefault:CARD={card}")
    } else {
        format!("plughw:CARD={card},DEV={device}")
    }
}

pub fn describe(card: &Card) -> Found {
    let mut audio = Map::new();
    for (key, name) in [("capture", &card.capture), ("playback", &card.playback)] {
        if let Some(name) = name {
            audio.insert(key.into(), name.as_str().into());
        }
    }

    let toml = if audio.is_empty() {
        String::new()
    } else {
        toml_table("[audio]", &audio.into())
    };
    let details = [card.description.clone(), describe_controls(card)];
    Found::new(&card.id, details, toml)
}

fn describe_controls(card: &Card) -> String {
    let mut controls = Vec::new();
    if let Ok(mixer) = Mixer::new(&format!("hw:{}", card.id), false) {
        for element in mixer.iter().filter_map(Selem::new) {
            controls.push(describe_control(&element));
        }
    }

    if controls.is_empty() {
        return "no controls, so the volume is set in software".to_owned();
    }
    format!("controls: {}", controls.join(", "))
}

fn describe_control(element: &Selem<'_>) -> String {
    let kind = if element.has_playback_volume() {
        "volume"
    } else if element.has_capture_volume() {
        "capture volume"
    } else if element.is_enumerated() {
        "choice"
    } else {
        "switch"
    };

    let id = element.get_id();
    let name = id.get_name().unwrap_or_default();
    match id.get_index() {
        0 => format!("\"{name}\" ({kind})"),
        index => format!("\"{name},{index}\" ({kind})"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_pis_hdmi_is_offered_as_sysdefault() {
        assert_eq!(
            pcm_name("vc4-hdmi", "vc4hdmi0", 0),
            "sysdefault:CARD=vc4hdmi0"
        );
        assert_eq!(pcm_name("HDA-Intel", "HDMI", 3), "plughw:CARD=HDMI,DEV=3");
    }
}
