//! An open ALSA PCM of either direction, with recovery from underruns, overruns and suspend.

use std::time::Duration;

use alsa::PCM;
use alsa::pcm::Frames;
use rustix::io::Errno;

use super::error::{DeviceError, Fault};
use super::negotiate::{HardwareParams, Request, negotiate};
use super::traits::Continuity;
use crate::audio::format::duration_of;

/// A card that moves no audio for this long has stalled.
const STALL_MILLISECONDS: u32 = 2500;
/// How often a transfer is tried. A card that only ever recovers would spin a real-time thread.
const TRANSFER_ATTEMPTS: usize = 200;

/// Keeps libasound from printing on this thread.
///
/// A blocked stderr must not stall audio, and we report errors ourselves.
pub fn silence_library() {
    // Each call replaces the buffer that collects the messages, so it does not grow.
    let _ = alsa::Output::local_error_handler();
}

pub struct Card {
    pub pcm: PCM,
    pub name: String,
    pub setup: HardwareParams,
}

impl Card {
    pub fn open(name: &str, request: Request) -> Result<Self, DeviceError> {
        silence_library();
        let name = name.to_owned();

        let pcm = match PCM::new(&name, request.direction, true) {
            Ok(pcm) => pcm,
            Err(cause) => return Err(DeviceError::Open { name, cause }),
        };
        match negotiate(&pcm, request) {
            Ok(setup) => Ok(Self { pcm, name, setup }),
            Err(cause) => Err(DeviceError::NoFormat { name, cause }),
        }
    }

    /// Repeats a transfer until it moves some frames, and returns their number.
    ///
    /// It changes `continuity` if the card had to be started again.
    pub fn transfer(
        &self,
        continuity: &mut Continuity,
        mut attempt: impl FnMut(&PCM) -> alsa::Result<usize>,
    ) -> Result<usize, Fault> {
        for _ in 0..TRANSFER_ATTEMPTS {
            match attempt(&self.pcm) {
                Ok(0) => self.wait()?,
                Ok(frames) => return Ok(frames),
                Err(error) => self.recover(error, continuity)?,
            }
        }
        Err(Fault::KeepsFailing)
    }

    fn recover(&self, error: alsa::Error, continuity: &mut Continuity) -> Result<(), Fault> {
        let restarted = match errno(&error) {
            Errno::AGAIN => return self.wait(),
            Errno::INTR => return Ok(()),
            Errno::PIPE => self.pcm.prepare(),
            // `snd_pcm_recover` would sleep here for as long as the card stays suspended.
            Errno::STRPIPE => self.pcm.resume().or_else(|_| self.pcm.prepare()),
            _ => Err(error),
        };
        *continuity = Continuity::Restarted;
        restarted.map_err(Fault::Alsa)
    }

    /// Waits until the card is ready for a transfer.
    fn wait(&self) -> Result<(), Fault> {
        match self.pcm.wait(Some(STALL_MILLISECONDS)) {
            Ok(true) => Ok(()),
            Ok(false) => Err(Fault::Stalled),
            // The next transfer meets the same error, and is recovered from then.
            Err(error) if matches!(errno(&error), Errno::PIPE | Errno::STRPIPE) => Ok(()),
            Err(error) => Err(Fault::Alsa(error)),
        }
    }

    /// How far the sound in the room is from the last transfer. Zero where the card does not say.
    pub fn delay(&self) -> Duration {
        self.duration_of(self.pcm.delay().unwrap_or(0))
    }

    pub fn duration_of(&self, frames: Frames) -> Duration {
        duration_of(frames.max(0) as usize, self.setup.rate)
    }
}

fn errno(error: &alsa::Error) -> Errno {
    Errno::from_raw_os_error(error.errno().abs())
}
