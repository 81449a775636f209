//! A WAV file as a microphone. It is read while the microphone is open; then comes silence.

use std::collections::VecDeque;
use std::path::Path;
use std::time::{Duration, Instant};

use super::converter::{InputConverter, choose_channels};
use super::error::{DeviceError, Fault};
use super::traits::{Continuity, Input};
use crate::audio::format::{Stereo, duration_of, samples_in};
use crate::audio::wav::{WavError, WavReader};

const PERIOD: Duration = Duration::from_millis(20);

pub struct FileInput {
    /// `None` once the file has ended.
    reader: Option<WavReader>,
    rate: u32,
    channels: [usize; 2],
    decoded: VecDeque<Stereo>,
    converter: InputConverter,
    /// When the last block was complete. `None` while it is paused.
    captured: Option<Instant>,
}

impl FileInput {
    pub fn open(path: &Path, channel: Option<usize>) -> Result<Self, DeviceError> {
        let unreadable = |cause| DeviceError::ReadFile {
            path: path.to_owned(),
            cause,
        };
        let reader = WavReader::open(path).map_err(unreadable)?;
        let channels = choose_channels(channel, reader.channels())
            .ok_or_else(|| unreadable(WavError::NoSuchChannel(channel.unwrap_or(0))))?;

        Ok(Self {
            rate: reader.rate(),
            converter: InputConverter::new(reader.rate())?,
            reader: Some(reader),
            channels,
            decoded: VecDeque::new(),
            captured: None,
        })
    }

    fn next_block(&mut self, length: usize) -> Vec<Stereo> {
        while self.decoded.len() < length
            && let Some(reader) = &mut self.reader
        {
            let Ok(Some(piece)) = reader.next_interleaved() else {
                self.reader = None;
                break;
            };
            for frame in piece.chunks_exact(reader.channels()) {
                let sample = self.channels.map(|channel| frame[channel]);
                self.decoded.push_back(sample);
            }
        }

        let next_sample = |_| self.decoded.pop_front().unwrap_or_default();
        (0..length).map(next_sample).collect()
    }
}

impl Input for FileInput {
    fn read(&mut self, samples: &mut Vec<f32>) -> Result<Continuity, Fault> {
        let length = samples_in(PERIOD, self.rate);
        let captured = self.captured.get_or_insert_with(Instant::now);
        *captured += duration_of(length, self.rate);
        std::thread::sleep(captured.saturating_duration_since(Instant::now()));

        let mut block = self.next_block(length);
        self.converter.convert(&mut block, samples);
        Ok(Continuity::Continuous)
    }

    fn lag(&self) -> Duration {
        self.captured.map_or(Duration::ZERO, |time| time.elapsed())
    }

    fn pause(&mut self) -> bool {
        self.captured = None;
        true
    }
}
