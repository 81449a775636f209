//! Decodes WAV with the reader that the speaker's own sounds use.
//!
//! Symphonia alone trusts the header. Recorders and speech servers often write a wrong one.

use std::time::Duration;

use symphonia::core::io::MediaSource;

use super::decoder::MOST_BAD_PACKETS;
use super::input::{Input, Limits};
use super::track::{Decode, Origin, Piece};
use crate::audio::{WavError, WavReader};
use crate::player::error::PlayError;
use crate::player::job::Job;

pub struct WavDecoder {
    reader: WavReader,
    limits: Limits,
}

impl WavDecoder {
    pub fn open(
        source: Box<dyn MediaSource>,
        origin: &Origin,
        position: Duration,
        job: &Job,
    ) -> Result<Self, PlayError> {
        let length = source.byte_len();
        let (input, limits) = Input::new(source, origin, job);
        if !position.is_zero() {
            limits.lift();
        }

        let reader = WavReader::starting_at(input, length, position);
        limits.check()?;
        Ok(Self {
            reader: reader.map_err(explain)?,
            limits,
        })
    }
}

impl Decode for WavDecoder {
    fn next(&mut self) -> Result<Option<Piece>, PlayError> {
        self.limits.restart();
        let rate = self.reader.rate();
        let mut bad_packets = 0;

        loop {
            let decoded = self.reader.next_stereo();
            self.limits.check()?;
            match decoded {
                Ok(samples) => return Ok(samples.map(|samples| Piece { rate, samples })),
                Err(_) if bad_packets < MOST_BAD_PACKETS => bad_packets += 1,
                Err(error) => return Err(explain(error)),
            }
        }
    }

    fn duration(&self) -> Option<Duration> {
        Some(self.reader.duration())
    }
}

fn explain(error: WavError) -> PlayError {
    match error {
        WavError::Io(error) => error.into(),
        WavError::UnsupportedEncoding => PlayError::NeedsFfmpeg("an unknown codec"),
        WavError::UnsupportedRate(_) => PlayError::NeedsFfmpeg("an unusual sample rate"),
        WavError::UnsupportedChannels(_) => PlayError::NeedsFfmpeg("an unusual number of channels"),
        WavError::Malformed(reason) => PlayError::Damaged(reason),
        WavError::Truncated => PlayError::Damaged("it ends too early"),
        WavError::NoFormat => PlayError::Damaged("it states no format"),
        _ => PlayError::NotAudio,
    }
}
