//! A sound card as a loudspeaker.

use std::time::Duration;

use alsa::Direction;
use alsa::pcm::Frames;

use super::card::Card;
use super::error::{DeviceError, Fault};
use super::negotiate::{Request, channels_by_layer};
use super::traits::{Continuity, Output};
use crate::audio::format::{BLOCK, MIX_RATE, Stereo};
use crate::audio::resample::{Resampler, UnsupportedRate};

/// One channel on its way to the card's rate.
struct ChannelResampler {
    resampler: Resampler,
    samples: Vec<f32>,
}

impl ChannelResampler {
    fn new(rate: u32) -> Result<Self, UnsupportedRate> {
        let resampler = Resampler::new(MIX_RATE, rate)?;
        let samples = Vec::with_capacity(resampler.most_output(BLOCK));
        Ok(Self { resampler, samples })
    }

    fn convert(&mut self, samples: impl Iterator<Item = f32>) -> &[f32] {
        self.samples.clear();
        self.resampler.push(samples, &mut self.samples);
        &self.samples
    }
}

pub struct CardOutput {
    card: Card,
    left: ChannelResampler,
    /// `None` where the card, behind whatever layers, has one channel.
    right: Option<ChannelResampler>,
    bytes: Vec<u8>,
}

impl CardOutput {
    pub fn open(name: &str) -> Result<Self, DeviceError> {
        let request = Request {
            direction: Direction::Playback,
            least_channels: 2,
            rate: None,
        };
        Self::new(Card::open(name, request)?)
    }

    pub fn new(card: Card) -> Result<Self, DeviceError> {
        let setup = card.setup;
        let is_mono = setup.channels == 1 || channels_by_layer(&card.pcm).last() == Some(&1);

        let left = ChannelResampler::new(setup.rate)?;
        let right = (!is_mono)
            .then(|| ChannelResampler::new(setup.rate))
            .transpose()?;
        let bytes = Vec::with_capacity(left.samples.capacity() * setup.frame_bytes());
        Ok(Self {
            card,
            left,
            right,
            bytes,
        })
    }

    /// Fills `bytes`. The channels past the second get the mean of the two.
    fn encode(&mut self, stereo: &[Stereo], mono: &[f32]) {
        let [left, right] = match &mut self.right {
            Some(right) => [
                self.left.convert(stereo.iter().map(|sample| sample[0])),
                right.convert(stereo.iter().map(|sample| sample[1])),
            ],
            None => [self.left.convert(mono.iter().copied()); 2],
        };

        let setup = self.card.setup;
        self.bytes.clear();
        for (&left, &right) in left.iter().zip(right) {
            setup.format.encode(left, &mut self.bytes);
            if setup.channels > 1 {
                setup.format.encode(right, &mut self.bytes);
            }
            for _ in 2..setup.channels {
                setup.format.encode((left + right) / 2.0, &mut self.bytes);
            }
        }
    }
}

impl Output for CardOutput {
    fn write(&mut self, stereo: &[Stereo], mono: &[f32]) -> Result<Continuity, Fault> {
        self.encode(stereo, mono);

        let mut continuity = Continuity::Continuous;
        let mut rest = self.bytes.as_slice();
        while !rest.is_empty() {
            let write = |pcm: &alsa::PCM| pcm.io_bytes().writei(rest);
            let frames = self.card.transfer(&mut continuity, write)?;
            rest = &rest[frames * self.card.setup.frame_bytes()..];
        }
        Ok(continuity)
    }

    fn buffered(&self) -> Duration {
        let buffer = self.card.setup.buffer as Frames;
        let room = self.card.pcm.avail().unwrap_or(buffer);
        self.card.duration_of(buffer - room)
    }

    fn delay(&self) -> Duration {
        self.card.delay()
    }

    fn period(&self) -> Duration {
        self.card.duration_of(self.card.setup.period as Frames)
    }

    fn stop(&mut self) {
        // A card that refuses is found out by the next write.
        let _ = self.card.pcm.drop().and_then(|()| self.card.pcm.prepare());

        self.left.resampler.reset();
        if let Some(right) = &mut self.right {
            right.resampler.reset();
        }
    }
}
