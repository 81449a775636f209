//! A queue of audio as it arrived, decoded only just before it plays.

use std::collections::VecDeque;
use std::time::Duration;

use super::resample::Resampler;
use super::{MIX_RATE, to_float};

/// The longest Opus packet, 120 ms. Servers misreport their packet length, so there is always room for this.
const LONGEST_PACKET: usize = MIX_RATE as usize * 120 / 1000;

#[derive(Clone, Debug, PartialEq)]
pub enum Packet {
    Opus(Vec<u8>),
    Pcm { rate: u32, samples: Vec<i16> },
}

impl Packet {
    /// Zero for one that is not audio.
    pub fn duration(&self) -> Duration {
        let (samples, rate) = match self {
            Self::Opus(bytes) => (
                opus::packet::get_nb_samples(bytes, MIX_RATE).unwrap_or(0),
                MIX_RATE,
            ),
            Self::Pcm { rate, samples } => (
                if Resampler::RATES.contains(rate) {
                    samples.len()
                } else {
                    0
                },
                *rate,
            ),
        };
        Duration::from_secs(samples as u64)
            .checked_div(rate)
            .unwrap_or_default()
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Opus(bytes) => bytes.len(),
                Self::Pcm { samples, .. } => 2 * samples.len(),
            }
    }
}

enum Item {
    Audio(Packet),
    Mark(u64),
}

/// What limits a track. A packet past either is dropped.
pub struct Bounds {
    pub duration: Duration,
    pub bytes: usize,
}

pub struct Track {
    bounds: Bounds,
    items: VecDeque<Item>,
    queued: Duration,
    queued_bytes: usize,
    /// How many samples of the first item were taken, where that is PCM.
    taken: usize,
    decoded: VecDeque<f32>,
    decoder: Option<(opus::Decoder, Vec<f32>)>,
    resampler: Option<(u32, Resampler)>,
}

impl Track {
    pub fn new(bounds: Bounds) -> Self {
        let (items, decoded) = Default::default();
        Self {
            bounds,
            items,
            queued: Duration::ZERO,
            queued_bytes: 0,
            taken: 0,
            decoded,
            decoder: None,
            resampler: None,
        }
    }

    /// False where the packet is not audio, or does not fit.
    pub fn push(&mut self, packet: Packet) -> bool {
        let (duration, bytes) = (packet.duration(), packet.bytes());
        let fits = !duration.is_zero()
            && self.queued + duration <= self.bounds.duration
            && self.queued_bytes + bytes <= self.bounds.bytes;
        if fits {
            self.queued += duration;
            self.queued_bytes += bytes;
            self.items.push_back(Item::Audio(packet));
        }
        fits
    }

    pub fn mark(&mut self, mark: u64) {
        self.items.push_back(Item::Mark(mark));
    }

    /// Drops the audio. Marks stay, as somebody waits for them.
    pub fn clear(&mut self) {
        self.items.retain(|item| matches!(item, Item::Mark(_)));
        self.items.shrink_to_fit();
        self.decoded.clear();
        (
            self.queued,
            self.queued_bytes,
            self.taken,
            self.decoder,
            self.resampler,
        ) = (Duration::ZERO, 0, 0, None, None);
    }

    pub fn queued(&self) -> Duration {
        self.queued
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty() && self.decoded.is_empty()
    }

    pub fn is_marked(&self) -> bool {
        matches!(self.items.back(), Some(Item::Mark(_)))
    }

    /// Adds up to `most` samples to `output`. It stops early at a mark, which it returns.
    pub fn read(&mut self, most: usize, output: &mut Vec<f32>) -> Option<u64> {
        while self.decoded.len() < most && self.decode_next() {}
        output.extend(self.decoded.drain(..most.min(self.decoded.len())));
        let &Item::Mark(mark) = self.items.front().filter(|_| self.decoded.is_empty())? else {
            return None;
        };
        self.items.pop_front();
        self.decoder = None;
        Some(mark)
    }

    /// False where there is nothing more to decode before the next mark.
    fn decode_next(&mut self) -> bool {
        const PIECE: usize = 960;
        let next_rate = match self.items.front() {
            None => return false,
            Some(Item::Audio(Packet::Pcm { rate, .. })) => Some(*rate),
            Some(_) => None,
        };
        if let Some((_, mut finished)) =
            self.resampler.take_if(|(rate, _)| Some(*rate) != next_rate)
        {
            finished.finish(&mut self.decoded);
        }
        let Some(Item::Audio(packet)) = self.items.front() else {
            return false;
        };
        match packet {
            Packet::Opus(bytes) => {
                if self.decoder.is_none() {
                    let decoder = opus::Decoder::new(MIX_RATE, opus::Channels::Mono).ok();
                    self.decoder = decoder.map(|decoder| (decoder, vec![0.0; LONGEST_PACKET]));
                }
                if let Some((decoder, samples)) = &mut self.decoder {
                    let count = decoder.decode_float(bytes, samples, false).unwrap_or(0);
                    self.decoded.extend(&samples[..count]);
                }
            }
            Packet::Pcm { rate, samples } => {
                if self.resampler.is_none() {
                    self.resampler = Resampler::new(*rate, MIX_RATE)
                        .ok()
                        .map(|resampler| (*rate, resampler));
                }
                let piece = &samples[self.taken..samples.len().min(self.taken + PIECE)];
                if let Some((_, resampler)) = &mut self.resampler {
                    resampler.push(piece.iter().copied().map(to_float), &mut self.decoded);
                }
                self.taken += piece.len();
                if self.taken < samples.len() {
                    return true;
                }
            }
        }
        self.queued -= packet.duration();
        self.queued_bytes -= packet.bytes();
        self.taken = 0;
        self.items.pop_front();
        true
    }
}
