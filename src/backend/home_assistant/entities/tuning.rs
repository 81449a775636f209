//! The microphone's settings: its gain, noise suppression, and each wake word's sensitivity.

use std::ops::RangeInclusive;

use serde_json::{Value, json};
use tokio::sync::watch;

use super::names::title;
use crate::audio::{MicrophoneTuning, NoiseSuppression, WakeWords};
use crate::backend::home_assistant::api::{Message, NumberInfo, SelectInfo, Typed};
use crate::backend::home_assistant::identity::slug;
use crate::backend::home_assistant::stored::{Storage, Stored};
use crate::backend::tool_host::ToolHost;
use crate::devices::Code;
use crate::devices::speaker::done;
use crate::tools::BuiltIn;

/// In decibels. It is narrow enough that a slip of the slider leaves the speaker able to hear.
const GAIN: RangeInclusive<i8> = -20..=20;
/// In per cent. It is what the word's cutoff lacks of 1.
const SENSITIVITY: RangeInclusive<i8> = 1..=99;

/// One setting, which is one entity.
#[derive(Clone, Debug, PartialEq)]
pub enum TuningSetting {
    Gain,
    NoiseSuppression,
    /// Of the wake word with this id.
    Sensitivity(String),
}

impl TuningSetting {
    /// What the entity's key is made from, and what the audit calls it.
    pub fn id(&self) -> String {
        match self {
            Self::Gain => "microphone gain".to_owned(),
            Self::NoiseSuppression => "noise suppression".to_owned(),
            Self::Sensitivity(word) => format!("{word} sensitivity"),
        }
    }

    pub fn name(&self) -> String {
        title(&[&self.id()])
    }

    /// Its message in the list of entities.
    pub fn info(&self, key: u32, name: String) -> Message {
        let object_id = slug(&name, "_");
        let (range, unit) = match self {
            Self::Gain => (GAIN, "dB"),
            Self::Sensitivity(_) => (SENSITIVITY, "%"),
            Self::NoiseSuppression => {
                let select = SelectInfo {
                    object_id,
                    key,
                    name,
                    options: NoiseSuppression::ALL
                        .map(option_of)
                        .map(String::from)
                        .into(),
                    is_setting: true,
                };
                return select.pack();
            }
        };

        let number = NumberInfo {
            object_id,
            key,
            name,
            minimum: (*range.start()).into(),
            maximum: (*range.end()).into(),
            step: 1.0,
            is_setting: true,
            unit: unit.to_owned(),
        };
        number.pack()
    }

    /// Writes a new value into `stored`. It gives `None` for one that the setting cannot have.
    fn store(&self, value: &Value, stored: &mut Stored) -> Option<()> {
        match self {
            Self::Gain => stored.microphone_gain = whole_number(value, GAIN)?,
            Self::NoiseSuppression => {
                let mut levels = NoiseSuppression::ALL.into_iter();
                stored.noise_suppression = Some(levels.find(|&level| value == option_of(level))?);
            }
            Self::Sensitivity(word) => {
                let percent = whole_number(value, SENSITIVITY)?.unsigned_abs();
                stored.sensitivities.insert(word.clone(), percent);
            }
        }
        Some(())
    }
}

/// Reads and changes the settings, and remembers the changes.
pub struct TuningControls {
    tools: ToolHost,
    microphone: MicrophoneTuning,
    words: WakeWords,
    word_changes: watch::Receiver<()>,
    storage: Storage,
}

impl TuningControls {
    /// Applies the stored settings.
    pub fn new(
        tools: ToolHost,
        microphone: MicrophoneTuning,
        words: WakeWords,
        storage: Storage,
    ) -> Self {
        let controls = Self {
            word_changes: words.changes(),
            tools,
            microphone,
            words,
            storage,
        };
        controls.apply_stored();
        controls
    }

    /// The settings that there are now. A Wyoming server's word has none.
    pub fn settings(&self) -> Vec<TuningSetting> {
        let local_words = self.words.all().into_iter().filter(|word| word.is_local);

        let mut settings = vec![TuningSetting::Gain, TuningSetting::NoiseSuppression];
        settings.extend(local_words.map(|word| TuningSetting::Sensitivity(word.id)));
        settings
    }

    /// The value that is in use. It is `null` for a word whose model is not loaded.
    pub fn value(&self, setting: &TuningSetting) -> Value {
        match setting {
            TuningSetting::Gain => json!(self.microphone.extra_gain()),
            TuningSetting::NoiseSuppression => {
                json!(option_of(self.microphone.noise_suppression()))
            }
            TuningSetting::Sensitivity(id) => {
                let word = self.words.all().into_iter().find(|word| word.id == *id);
                let cutoff = word.and_then(|word| word.cutoff);
                json!(cutoff.map(|cutoff| (100.0 * (1.0 - cutoff)).round()))
            }
        }
    }

    /// Changes a setting, if the policy allows that and the value is one that it can have.
    pub fn set(&self, setting: &TuningSetting, value: Value) {
        let arguments = json!({ "setting": setting.id(), "value": value });
        let Some(admission) = self.tools.admit(BuiltIn::TuneMicrophone, &arguments) else {
            return;
        };

        let mut outcome = None;
        self.storage
            .update(|stored| outcome = setting.store(&value, stored));
        self.apply_stored();

        admission.close(match outcome {
            Some(()) => Ok(done()),
            None => Err(Code::InvalidArguments.because("The setting cannot have this value.")),
        });
    }

    /// Waits until a wake word has been loaded, added or removed.
    pub async fn words_changed(&mut self) {
        // The sender lives in `words`.
        let _ = self.word_changes.changed().await;
        self.apply_stored();
    }

    fn apply_stored(&self) {
        let stored = self.storage.get();
        self.microphone.set_extra_gain(stored.microphone_gain);
        if let Some(level) = stored.noise_suppression {
            self.microphone.set_noise_suppression(level);
        }
        for (id, &percent) in &stored.sensitivities {
            self.words.set_cutoff(id, 1.0 - f32::from(percent) / 100.0);
        }
    }
}

fn option_of(level: NoiseSuppression) -> &'static str {
    match level {
        NoiseSuppression::Off => "Off",
        NoiseSuppression::Low => "Low",
        NoiseSuppression::Medium => "Medium",
        NoiseSuppression::High => "High",
        NoiseSuppression::Max => "Max",
    }
}

/// The nearest whole number, if that is within the range.
fn whole_number(value: &Value, range: RangeInclusive<i8>) -> Option<i8> {
    let number = value.as_f64()?.round() as i8;
    range.contains(&number).then_some(number)
}
