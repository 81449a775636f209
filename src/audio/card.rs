//! An ALSA PCM in whatever format the card offers, with recovery from underruns and suspend.

use std::io;
use std::time::Duration;

use alsa::pcm::{Access, Format, Frames, HwParams, State};
use alsa::{Direction, PCM, ValueOr};
use rustix::io::Errno;

use super::capture::Source;
use super::playback::Sink;
use super::progress::{Progress, count};
use super::resample::Resampler;
use super::{MIX_RATE, UPLINK_RATE};

const PERIOD: Duration = Duration::from_millis(20);
/// Deep enough to ride out a busy CPU. It delays neither the first sound nor a stop, which drops it.
const PLAYBACK_BUFFER: Duration = Duration::from_millis(200);
const CAPTURE_BUFFER: Duration = Duration::from_millis(500);
/// A card that moves no audio for this long is reopened.
const STALL_MS: u32 = 2500;

/// Each format with its bytes per sample and the position of its sign bit.
const FORMATS: [(Format, usize, u32); 4] = [
    (Format::S16LE, 2, 15),
    (Format::S32LE, 4, 31),
    (Format::S24LE, 4, 23),
    (Format::S243LE, 3, 23),
];

/// Keeps libasound from printing on this thread: a blocked stderr must not stall audio, and we report errors ourselves.
pub fn silence_library() {
    // Each call replaces the buffer that collects the messages, so it does not grow.
    let _ = alsa::Output::local_error_handler();
}

pub fn describe(error: &alsa::Error) -> String {
    io::Error::from_raw_os_error(error.errno().abs()).to_string()
}

pub struct Card {
    pcm: PCM,
    name: String,
    rate: u32,
    channels: usize,
    width: usize,
    sign_bit: u32,
    period: usize,
    buffer: Frames,
    resampler: Resampler,
    samples: Vec<f32>,
    bytes: Vec<u8>,
    /// For capture: the channels to average.
    wanted: std::ops::Range<usize>,
}

impl Card {
    pub fn playback(name: &str) -> Result<Self, String> {
        Self::open(name, Direction::Playback, 1)
    }

    pub fn capture(name: &str, channel: Option<usize>) -> Result<Self, String> {
        let mut card = Self::open(
            name,
            Direction::Capture,
            channel.map_or(1, |channel| channel.max(1) as u32 + 1),
        )?;
        card.wanted = match channel {
            Some(channel) if channel >= card.channels => {
                return Err(format!("{name} has no channel {channel}"));
            }
            Some(channel) => channel..channel + 1,
            // Past two, the channels of an array carry different things, and the first is the one for speech.
            None if card.channels == 2 => 0..2,
            None => 0..1,
        };
        Ok(card)
    }

    fn open(name: &str, direction: Direction, least_channels: u32) -> Result<Self, String> {
        silence_library();
        let pcm = PCM::new(name, direction, true)
            .map_err(|error| format!("cannot open {name}: {}", describe(&error)))?;
        let playback = direction == Direction::Playback;
        let (own_rate, buffer) = if playback {
            (MIX_RATE, PLAYBACK_BUFFER)
        } else {
            (UPLINK_RATE, CAPTURE_BUFFER)
        };
        let negotiate = || {
            let offer = HwParams::any(&pcm)?;
            // Our resampler is better than the linear one of ALSA's plug layer.
            offer.set_rate_resample(false)?;
            offer.set_access(Access::RWInterleaved)?;
            let (format, width, sign_bit) = FORMATS
                .into_iter()
                .find(|(format, ..)| offer.test_format(*format).is_ok())
                .unwrap_or(FORMATS[0]);
            offer.set_format(format)?;
            let channels = (least_channels..=32)
                .find(|&count| offer.test_channels(count).is_ok())
                .unwrap_or(least_channels);
            let channels = offer.set_channels_near(channels)?;
            let rate = [own_rate, MIX_RATE]
                .into_iter()
                .find(|&rate| offer.test_rate(rate).is_ok())
                .unwrap_or(44_100);
            let rate = offer.set_rate_near(rate, ValueOr::Nearest)?;
            offer.set_period_time_near(PERIOD.as_micros() as u32, ValueOr::Nearest)?;
            offer.set_buffer_time_near(buffer.as_micros() as u32, ValueOr::Nearest)?;
            pcm.hw_params(&offer)?;
            let (period, buffer) = (offer.get_period_size()?, offer.get_buffer_size()?);
            let software = pcm.sw_params_current()?;
            software.set_start_threshold(if playback { period } else { 1 })?;
            software.set_avail_min(period)?;
            pcm.sw_params(&software)?;
            Ok::<_, alsa::Error>((
                rate,
                channels as usize,
                width,
                sign_bit,
                period as usize,
                buffer,
            ))
        };
        let (rate, channels, width, sign_bit, period, buffer) = negotiate()
            .map_err(|error| format!("{name} offers no usable format: {}", describe(&error)))?;
        let resampler = if playback {
            Resampler::new(own_rate, rate)?
        } else {
            Resampler::new(rate, own_rate)?
        };
        let (samples, bytes) = Default::default();
        Ok(Self {
            pcm,
            name: name.to_owned(),
            rate,
            channels,
            width,
            sign_bit,
            period,
            buffer,
            resampler,
            samples,
            bytes,
            wanted: 0..1,
        })
    }

    /// Waits until the card is ready again, or gives up on it.
    fn recover(&self, error: alsa::Error, progress: &Progress) -> Result<(), String> {
        let recovered = match Errno::from_raw_os_error(error.errno().abs()) {
            Errno::AGAIN => match self.pcm.wait(Some(STALL_MS)) {
                Ok(true) => Ok(()),
                Ok(false) => return Err(format!("{} has stalled", self.name)),
                // The next transfer meets the same error, and is recovered from then.
                Err(error)
                    if [Errno::PIPE, Errno::STRPIPE]
                        .contains(&Errno::from_raw_os_error(error.errno().abs())) =>
                {
                    Ok(())
                }
                Err(error) => Err(error),
            },
            Errno::INTR => Ok(()),
            Errno::PIPE => {
                count(&progress.xruns);
                self.pcm.prepare()
            }
            // `snd_pcm_recover` would sleep here for as long as the card stays suspended.
            Errno::STRPIPE => self.pcm.resume().or_else(|_| self.pcm.prepare()),
            _ => Err(error),
        };
        recovered.map_err(|error| format!("{} failed: {}", self.name, describe(&error)))
    }

    /// Repeats a transfer until it moves some frames.
    fn transfer(
        &self,
        progress: &Progress,
        mut attempt: impl FnMut() -> alsa::Result<usize>,
    ) -> Result<usize, String> {
        // A card that only ever recovers would spin a real-time thread.
        const ATTEMPTS: usize = 200;
        for _ in 0..ATTEMPTS {
            match attempt() {
                Ok(0) => self.recover(
                    alsa::Error::new("transfer", Errno::AGAIN.raw_os_error()),
                    progress,
                )?,
                Ok(frames) => return Ok(frames),
                Err(error) => self.recover(error, progress)?,
            }
        }
        Err(format!("{} keeps failing", self.name))
    }

    fn time_of(&self, frames: Frames) -> Duration {
        Duration::from_secs(frames.max(0) as u64) / self.rate
    }
}

impl Sink for Card {
    fn write(&mut self, block: &[f32], progress: &Progress) -> Result<(), String> {
        self.samples.clear();
        self.resampler
            .push(block.iter().copied(), &mut self.samples);
        self.bytes.clear();
        for sample in &self.samples {
            let encoded = encode(*sample, self.sign_bit);
            (0..self.channels).for_each(|_| self.bytes.extend_from_slice(&encoded[..self.width]));
        }
        let mut rest = &self.bytes[..];
        while !rest.is_empty() {
            rest = &rest[self.transfer(progress, || self.pcm.io_bytes().writei(rest))?
                * self.channels
                * self.width..];
        }
        Ok(())
    }

    fn buffered(&self) -> Duration {
        self.pcm
            .avail()
            .map_or(Duration::ZERO, |room| self.time_of(self.buffer - room))
    }

    fn delay(&self) -> Duration {
        self.pcm
            .delay()
            .map_or(Duration::ZERO, |frames| self.time_of(frames))
    }

    fn period(&self) -> Duration {
        self.time_of(self.period as Frames)
    }

    fn stop(&mut self) {
        // A card that refuses is found out by the next write.
        let _ = self.pcm.drop().and_then(|()| self.pcm.prepare());
    }
}

impl Source for Card {
    fn read(&mut self, block: &mut Vec<f32>, progress: &Progress) -> Result<(), String> {
        let frame_bytes = self.channels * self.width;
        let mut bytes = std::mem::take(&mut self.bytes);
        bytes.resize(self.period * frame_bytes, 0);
        let frames = self.transfer(progress, || {
            if self.pcm.state() == State::Prepared {
                self.pcm.start()?;
            }
            self.pcm.io_bytes().readi(&mut bytes)
        })?;
        let mono = bytes.chunks_exact(frame_bytes).take(frames).map(|frame| {
            let wanted = &frame[self.wanted.start * self.width..self.wanted.end * self.width];
            wanted
                .chunks_exact(self.width)
                .map(|sample| decode(sample, self.sign_bit))
                .sum::<f32>()
                / self.wanted.len() as f32
        });
        self.resampler.push(mono, block);
        self.bytes = bytes;
        Ok(())
    }

    fn lag(&self) -> Duration {
        self.delay() + self.time_of(self.resampler.held() as Frames)
    }
}

fn encode(sample: f32, sign_bit: u32) -> [u8; 4] {
    (((sample * 2_f32.powi(31)) as i32) >> (31 - sign_bit)).to_le_bytes()
}

/// Ignores the padding byte of S24_LE, which not every card fills with the sign.
fn decode(bytes: &[u8], sign_bit: u32) -> f32 {
    let value = bytes
        .iter()
        .rev()
        .fold(0_u32, |value, &byte| value << 8 | u32::from(byte));
    (value << (31 - sign_bit)) as i32 as f32 / 2_f32.powi(31)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_has_its_bytes_and_saturates() {
        let minus_half: [&[u8]; 4] = [
            &[0, 0xc0],
            &[0, 0, 0, 0xc0],
            &[0, 0, 0xc0, 0xff],
            &[0, 0, 0xc0],
        ];
        for ((_, width, sign_bit), bytes) in FORMATS.into_iter().zip(minus_half) {
            assert_eq!(&encode(-0.5, sign_bit)[..width], bytes);
            assert_eq!(decode(bytes, sign_bit), -0.5);
            assert!(decode(&encode(1.5, sign_bit)[..width], sign_bit) > 0.9999);
        }
        assert_eq!(decode(&[0, 0, 0xc0, 0], 23), -0.5);
    }
}
