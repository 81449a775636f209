//! A loudspeaker that takes audio at a card's pace, into a WAV file or into nothing.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::Path;
use std::time::{Duration, Instant};

use hound::{SampleFormat, WavSpec, WavWriter};

use super::error::{DeviceError, Fault};
use super::traits::{Continuity, Output};
use crate::audio::format::{MIX_RATE, Stereo, duration_of, to_integer};

const PERIOD: Duration = Duration::from_millis(20);
const BUFFER: Duration = Duration::from_millis(60);
/// A WAV file cannot state more than 4 GiB.
const MOST_SAMPLES: u32 = 2_000_000_000;

const FORMAT: WavSpec = WavSpec {
    channels: 1,
    sample_rate: MIX_RATE,
    bits_per_sample: 16,
    sample_format: SampleFormat::Int,
};

pub struct PacedOutput {
    file: Option<WavWriter<BufWriter<File>>>,
    /// When what was written will have played.
    until: Instant,
}

impl PacedOutput {
    pub fn to_nothing() -> Self {
        Self {
            file: None,
            until: Instant::now(),
        }
    }

    pub fn to_file(path: &Path) -> Result<Self, DeviceError> {
        let unwritable = |cause| DeviceError::CreateFile {
            path: path.to_owned(),
            cause,
        };
        let mut file = WavWriter::create(path, FORMAT).map_err(unwritable)?;
        file.flush().map_err(unwritable)?;

        Ok(Self {
            file: Some(file),
            until: Instant::now(),
        })
    }

    fn append(&mut self, samples: &[f32]) -> hound::Result<()> {
        let Some(file) = self.file.as_mut().filter(|file| file.len() < MOST_SAMPLES) else {
            return Ok(());
        };

        for &sample in samples {
            file.write_sample(to_integer(sample))?;
        }
        // Flushing keeps the header true, so the file is whole at every moment.
        file.flush()
    }
}

impl Output for PacedOutput {
    fn write(&mut self, _: &[Stereo], mono: &[f32]) -> Result<Continuity, Fault> {
        std::thread::sleep(self.buffered().saturating_sub(BUFFER));
        self.until = self.until.max(Instant::now()) + duration_of(mono.len(), MIX_RATE);

        match self.append(mono) {
            Ok(()) => Ok(Continuity::Continuous),
            Err(hound::Error::IoError(error)) => Err(Fault::Write(error.kind())),
            Err(_) => Err(Fault::Write(io::ErrorKind::InvalidData)),
        }
    }

    fn buffered(&self) -> Duration {
        self.until.saturating_duration_since(Instant::now())
    }

    fn delay(&self) -> Duration {
        self.buffered()
    }

    fn period(&self) -> Duration {
        PERIOD
    }

    fn stop(&mut self) {
        self.until = Instant::now();
    }

    fn is_file(&self) -> bool {
        self.file.is_some()
    }
}
