//! The volume and the microphone's mute, which every speaker has.

use serde_json::json;
use tokio::task::JoinHandle;

use crate::audio::GainLimit;
use crate::backend::home_assistant::api::{
    Message, NumberInfo, NumberState, SwitchInfo, SwitchState, Typed,
};
use crate::backend::home_assistant::stored::Storage;
use crate::backend::tool_host::{ToolCall, ToolHost};
use crate::devices::speaker::{Request, done, refuse_remote_unmute};
use crate::tools::{Audience, BuiltIn};

pub const VOLUME_KEY: u32 = 2;
pub const MUTE_KEY: u32 = 3;
pub const OWN_NAMES: [&str; 2] = [VOLUME_NAME, MUTE_NAME];
const VOLUME_NAME: &str = "Volume";
const MUTE_NAME: &str = "Mute";

/// The tool of the plugin `core`. Where it exists, it knows the card and the integrator's limit.
pub const VOLUME_TOOL: &str = "self.audio_speaker.set_volume";
const FULL_VOLUME: u8 = 100;

pub struct OwnControls {
    tools: ToolHost,
    /// Stands in for a missing [`VOLUME_TOOL`]. It can only make the speaker quieter.
    software_volume: GainLimit,
    storage: Storage,
}

impl OwnControls {
    pub fn new(tools: ToolHost, software_volume: GainLimit, storage: Storage) -> Self {
        Self {
            tools,
            software_volume,
            storage,
        }
    }

    pub fn list() -> [Message; 2] {
        let volume = NumberInfo {
            object_id: "volume".to_owned(),
            key: VOLUME_KEY,
            name: VOLUME_NAME.to_owned(),
            minimum: 0.0,
            maximum: FULL_VOLUME.into(),
            step: 1.0,
            ..NumberInfo::default()
        };
        let mute = SwitchInfo {
            object_id: "mute".to_owned(),
            key: MUTE_KEY,
            name: MUTE_NAME.to_owned(),
            icon: "mdi:microphone-off".to_owned(),
            has_assumed_state: false,
            // Otherwise "turn everything on" would leave the speaker deaf.
            is_setting: true,
        };
        [volume.pack(), mute.pack()]
    }

    pub fn states(&self) -> [(u32, Message); 2] {
        let volume = self.volume();
        let volume = NumberState {
            key: VOLUME_KEY,
            value: volume.unwrap_or_default().into(),
            is_missing: volume.is_none(),
        };
        let mute = SwitchState {
            key: MUTE_KEY,
            value: self.is_muted(),
            is_missing: false,
        };
        [(VOLUME_KEY, volume.pack()), (MUTE_KEY, mute.pack())]
    }

    /// From 0 to 100, if it is known.
    pub fn volume(&self) -> Option<u8> {
        if self.tools.exists(VOLUME_TOOL) {
            self.tools.mixer_volume()
        } else {
            Some(self.stored_volume())
        }
    }

    /// Applies the stored volume, or lifts it where the tool has taken over.
    pub fn apply_software_volume(&self) {
        if self.tools.exists(VOLUME_TOOL) {
            self.software_volume.lift();
        } else {
            let level = f32::from(self.stored_volume()) / f32::from(FULL_VOLUME);
            self.software_volume.set(level);
        }
    }

    /// Starts to set the volume, from 0 to 100. A value outside of that is left alone.
    pub fn set_volume(&self, volume: f32) -> Option<JoinHandle<()>> {
        let volume = volume.round();
        if !(0.0..=FULL_VOLUME.into()).contains(&volume) {
            return None;
        }
        let arguments = json!({ "volume": volume as u8 });

        if self.tools.exists(VOLUME_TOOL) {
            let call = ToolCall {
                tool: VOLUME_TOOL.to_owned(),
                arguments,
                chooser: Audience::Model,
            };
            let running = self.tools.start(call, ());
            return Some(tokio::spawn(async { drop(running.await) }));
        }

        let admission = self.tools.admit(BuiltIn::SetVolume, &arguments)?;
        self.storage
            .update(|stored| stored.volume = Some(volume as u8));
        self.apply_software_volume();
        admission.close(Ok(done()));
        None
    }

    /// Starts to mute the microphone. Like every remote caller, Home Assistant cannot undo that.
    pub fn set_muted(&self, is_muted: bool) -> Option<JoinHandle<()>> {
        let arguments = json!({ "muted": is_muted });
        let admission = self.tools.admit(BuiltIn::MuteMicrophone, &arguments)?;

        if is_muted == self.is_muted() {
            admission.close(Ok(done()));
            None
        } else if is_muted {
            let speaker = self.tools.speaker();
            let muting = async move { speaker.request(Request::MuteMicrophone(true)).await };
            Some(tokio::spawn(async { admission.close(muting.await) }))
        } else {
            admission.close(Err(refuse_remote_unmute()));
            None
        }
    }

    fn is_muted(&self) -> bool {
        self.tools.speaker().view().subscribe().borrow().is_muted
    }

    fn stored_volume(&self) -> u8 {
        self.storage
            .get()
            .volume
            .unwrap_or(FULL_VOLUME)
            .min(FULL_VOLUME)
    }
}
