//! `kind = "mixer"`: one ALSA control, or software gain for a card that has no volume.

mod control;

use std::sync::Arc;

use control::Control;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::step::Operand;
use super::{Code, Declaration, Driver, Effect, Failure, Kind, Pending, Step, log_simulated};
use crate::audio::{AudioDevice, Gain};
use crate::config::{Field, Store, Table};
use crate::system::Blocking;

pub const KIND: Kind = Kind {
    name: "mixer",
    settings: &["card", "control", "max"],
    verbs: &["set", "mute"],
    build,
};

fn build(declaration: &Declaration<'_>) -> Option<Arc<dyn Driver>> {
    let (settings, device_context) = (declaration.settings, declaration.device_context);
    let control: Option<String> = settings.get("control");
    let cards = match (
        settings.at("card").and_then(read_card),
        &device_context.playback,
    ) {
        (Some(card), _) => vec![card],
        (None, AudioDevice::Alsa(pcm)) => control::cards_behind(pcm),
        (None, AudioDevice::Wav(_) | AudioDevice::None) if control.is_none() => Vec::new(),
        (None, _) => vec!["default".to_owned()],
    };
    let twin = declaration
        .twin()
        .map_or(50.into(), |field| field.node.to_json());
    let volume = Volume {
        device: declaration.name.to_owned(),
        cards,
        control,
        ceiling: f64::from(settings.within("max", 1..=100_u8).unwrap_or(100)) / 100.0,
        gain: device_context.gain.clone(),
        store: device_context.store.clone(),
        file: declaration.state_file("mixer"),
        last_set: None,
        restored: false,
        twin: declaration.simulated.then_some(Twin {
            value: twin,
            muted: false,
        }),
    };
    Some(Arc::new(Mixer {
        name: declaration.name.to_owned(),
        volume: Blocking::new(volume),
    }))
}

fn read_card(field: Field<'_>) -> Option<String> {
    if field.node.as_str().is_some() {
        field.parse()
    } else {
        field.within(0..=255).map(|index| format!("hw:{index}"))
    }
}

#[derive(Clone)]
enum Setting {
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
            _ => value
                .as_f64()
                .filter(|percent| (0.0..=100.0).contains(percent))
                .map(|p| Self::Percent(p.round() as u8)),
        }
    }
}

struct Mixer {
    name: String,
    volume: Blocking<Volume>,
}

impl Driver for Mixer {
    fn check(&self, step: Table<'_>) {
        Setting::check(step, "set");
        bool::check(step, "mute");
    }

    fn run<'a>(&'a self, step: Step<'a>) -> Pending<'a, Value> {
        Box::pin(async move {
            let (setting, mute) = (step.get("set")?, step.get("mute")?);
            step.blocking(&self.volume, move |volume, effect| {
                volume.apply(setting, mute, effect)
            })
            .await
        })
    }

    fn open(&self) -> Pending<'_, ()> {
        Box::pin(async {
            let opened = self
                .volume
                .run(|volume| volume.apply(None, None, &Effect::default()))
                .await;
            opened
                .map_err(|error| Failure::blocked(&self.name, error))?
                .map(drop)
        })
    }
}

#[derive(Serialize, Deserialize)]
struct Stored {
    volume: u8,
}

struct Twin {
    value: Value,
    muted: bool,
}

struct Volume {
    device: String,
    /// Names to try for the card. None means that there is no card, only software gain.
    cards: Vec<String>,
    control: Option<String>,
    /// The level that 100 stands for.
    ceiling: f64,
    gain: Gain,
    store: Store,
    file: String,
    /// The percentage last set, and the level that it came out as. A control's steps are coarser than percent.
    last_set: Option<(u8, f64)>,
    /// Whether the stored volume was applied since the card appeared.
    restored: bool,
    twin: Option<Twin>,
}

impl Volume {
    /// Returns the control's value afterwards.
    fn apply(
        &mut self,
        setting: Option<Setting>,
        mute: Option<bool>,
        effect: &Effect,
    ) -> Result<Value, Failure> {
        if let Some(twin) = &mut self.twin {
            return twin.apply(&self.device, setting, mute, effect);
        }
        let card =
            control::open(&self.device, &self.cards).inspect_err(|_| self.restored = false)?;
        let control = Control::find(
            &self.device,
            card.as_ref(),
            self.control.as_deref(),
            self.gain.clone(),
        )?;
        if !self.restored {
            // The store reports its own troubles, and the volume works without it.
            if let Some(stored) = self
                .store
                .load::<Stored>(&self.file)
                .ok()
                .flatten()
                .filter(|_| control.has_level())
            {
                self.set_percent(&control, stored.volume.min(100))?;
            }
            self.restored = true;
        }
        if let Some(setting) = &setting {
            control.accepts(setting)?;
        }
        if setting.is_some() || mute.is_some() {
            effect.begin()?;
        }
        match setting {
            Some(Setting::Percent(volume)) => {
                self.set_percent(&control, volume)?;
                let _ = self.store.save(&self.file, &Stored { volume });
            }
            Some(Setting::Switch(on)) => control.set_switch(on)?,
            Some(Setting::Item(item)) => control.set_item(&item)?,
            None => {}
        }
        if let Some(mute) = mute {
            control.set_switch(!mute)?;
        }
        if !control.has_level() {
            return control.item_or_switch();
        }
        Ok(match (control.level()?, self.last_set) {
            (level, Some((percent, as_set))) if level == as_set => percent.into(),
            (level, _) => ((level / self.ceiling * 100.0).round().min(100.0) as u8).into(),
        })
    }

    fn set_percent(&mut self, control: &Control<'_>, percent: u8) -> Result<(), Failure> {
        control.set_level(f64::from(percent) / 100.0 * self.ceiling)?;
        self.last_set = Some((percent, control.level()?));
        Ok(())
    }
}

impl Twin {
    fn apply(
        &mut self,
        device: &str,
        setting: Option<Setting>,
        mute: Option<bool>,
        effect: &Effect,
    ) -> Result<Value, Failure> {
        if setting.is_some() || mute.is_some() {
            effect.begin()?;
            match setting {
                Some(Setting::Percent(percent)) => self.value = percent.into(),
                Some(Setting::Switch(on)) => self.value = on.into(),
                Some(Setting::Item(item)) => self.value = item.into(),
                None => {}
            }
            self.muted = mute.unwrap_or(self.muted);
            log_simulated(
                device,
                format_args!("{}{}", self.value, if self.muted { ", muted" } else { "" }),
            );
        }
        Ok(self.value.clone())
    }
}

fn failed(device: &str, error: &alsa::Error) -> Failure {
    Code::Failed.because(format!(
        "{device} failed: {}.",
        crate::audio::describe(error)
    ))
}
