//! Why a microphone or a loudspeaker does not work.

use std::io;
use std::path::PathBuf;

use crate::audio::resample::UnsupportedRate;
use crate::audio::settings::AudioDevice;
use crate::audio::wav::WavError;

/// The text of an error of libasound.
pub fn describe(error: &alsa::Error) -> String {
    io::Error::from_raw_os_error(error.errno().abs()).to_string()
}

#[derive(Debug, thiserror::Error)]
pub enum DeviceError {
    #[error("cannot open {name}: {}", describe(cause))]
    Open { name: String, cause: alsa::Error },
    #[error("{name} offers no usable format: {}", describe(cause))]
    NoFormat { name: String, cause: alsa::Error },
    #[error("{name} has no channel {channel}")]
    NoSuchChannel { name: String, channel: usize },
    #[error(transparent)]
    Rate(#[from] UnsupportedRate),
    #[error("cannot read {}: {cause}", path.display())]
    ReadFile { path: PathBuf, cause: WavError },
    #[error("cannot write {}: {cause}", path.display())]
    CreateFile { path: PathBuf, cause: hound::Error },
    #[error("{name} {fault}")]
    Faulted { name: String, fault: Fault },
}

/// A failure of a device that is open. Making one takes no memory.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error("has stalled")]
    Stalled,
    #[error("keeps failing")]
    KeepsFailing,
    #[error("failed: {}", describe(.0))]
    Alsa(alsa::Error),
    #[error("runs at {percent}% of its rate")]
    WrongRate { percent: u32 },
    #[error("cannot be written: {0}")]
    Write(io::ErrorKind),
}

impl Fault {
    /// Adds the name of the device.
    pub fn of(self, device: &AudioDevice) -> DeviceError {
        let name = match device {
            AudioDevice::Alsa(name) => name.clone(),
            AudioDevice::Wav(path) => path.display().to_string(),
            AudioDevice::None => "none".to_owned(),
        };
        DeviceError::Faulted { name, fault: self }
    }
}
