//! Sound cards and their controls.

use alsa::ctl::PcmDeviceIter;
use alsa::mixer::{Mixer, Selem};
use alsa::{Ctl, Direction};
use serde_json::{Map, Value};

use super::{Found, table};
use crate::audio::silence_library;

pub struct Card {
    /// The name that stays the same when cards are numbered otherwise.
    pub id: String,
    pub description: String,
    /// The ALSA names of its first microphone and its first output.
    pub capture: Option<String>,
    pub playback: Option<String>,
}

pub fn cards() -> Vec<Card> {
    silence_library();
    alsa::card::Iter::new()
        .map_while(Result::ok)
        .filter_map(|card| read(&Ctl::from_card(&card, false).ok()?))
        .collect()
}

fn read(control: &Ctl) -> Option<Card> {
    let info = control.card_info().ok()?;
    let id = info.get_id().ok()?.to_owned();
    let driver = info.get_driver().unwrap_or_default();
    let first = |direction| {
        let mut devices = PcmDeviceIter::new(control).map_while(Result::ok);
        let device = devices.find(|&device| control.pcm_info(device, 0, direction).is_ok())?;
        Some(pcm_name(driver, &id, device))
    };
    let (capture, playback) = (first(Direction::Capture), first(Direction::Playback));
    Some(Card {
        description: info.get_name().unwrap_or_default().to_owned(),
        id,
        capture,
        playback,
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
    let mixer = Mixer::new(&format!("hw:{}", card.id), false).ok();
    let controls: Vec<String> = mixer
        .iter()
        .flat_map(Mixer::iter)
        .filter_map(Selem::new)
        .map(|one| control(&one))
        .collect();
    let controls = match controls.is_empty() {
        true => "no controls, so the volume is set in software".to_owned(),
        false => format!("controls: {}", controls.join(", ")),
    };
    let sides = [("capture", &card.capture), ("playback", &card.playback)];
    let audio: Map<String, Value> = sides
        .into_iter()
        .filter_map(|(key, name)| Some((key.into(), name.clone()?.into())))
        .collect();
    let toml = if audio.is_empty() {
        String::new()
    } else {
        table("[audio]", &audio.into())
    };
    Found::new(&card.id, [card.description.clone(), controls], toml)
}

fn control(element: &Selem<'_>) -> String {
    let id = element.get_id();
    let index = if id.get_index() == 0 {
        String::new()
    } else {
        format!(",{}", id.get_index())
    };
    let kind = match element {
        _ if element.has_playback_volume() => "volume",
        _ if element.has_capture_volume() => "capture volume",
        _ if element.is_enumerated() => "choice",
        _ => "switch",
    };
    format!("\"{}{index}\" ({kind})", id.get_name().unwrap_or_default())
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
