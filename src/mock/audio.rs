//! The stand-in's audio: speech to send, the codec, and the recording of what it receives.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;

use opus::{Application, Channels};

use super::error::{SendError, Violation};
use crate::audio::{Packet, Resampler, Synthesiser, UPLINK_RATE, to_float, to_integer};
use crate::system::Blocking;

/// The format of a file that holds what a microphone sends.
pub const UPLINK_WAV: hound::WavSpec = hound::WavSpec {
    channels: 1,
    sample_rate: UPLINK_RATE,
    bits_per_sample: 16,
    sample_format: hound::SampleFormat::Int,
};
/// The longest packet that the real servers decode: 60 ms.
const MAX_PACKET_SAMPLES: usize = UPLINK_RATE as usize * 60 / 1000;
const MAX_PACKET_BYTES: usize = 1500;
const TONE_SAMPLES_PER_CHARACTER: usize = 3000;

/// Speaks `text` at `rate`. Without a synthesiser it gives a tone of about the same length, and
/// the reason.
pub async fn speech(text: &str, rate: u32) -> (Vec<i16>, Option<String>) {
    let is_chinese = text.chars().any(|c| ('一'..='鿿').contains(&c));
    let synthesiser = Synthesiser::espeak(if is_chinese { "zh-CN" } else { "en-US" });

    match synthesiser.speak(text, &Blocking::new(())).await {
        Ok(speech) => (resample(speech, 0, rate), None),
        Err(cause) => {
            let length = text.chars().count() * TONE_SAMPLES_PER_CHARACTER;
            (
                resample(Synthesiser::tone(), length, rate),
                Some(cause.to_string()),
            )
        }
    }
}

/// The sound at `rate`, after it has been repeated to at least `least_samples`.
fn resample(sound: Packet, least_samples: usize, rate: u32) -> Vec<i16> {
    let Packet::Pcm {
        rate: from,
        samples,
    } = sound
    else {
        return Vec::new();
    };
    let repeats = least_samples.div_ceil(samples.len().max(1)).max(1);

    let mut converted = Vec::new();
    if let Ok(mut resampler) = Resampler::new(from, rate) {
        resampler.push(
            samples.repeat(repeats).into_iter().map(to_float),
            &mut converted,
        );
        resampler.finish(&mut converted);
    }
    converted.into_iter().map(to_integer).collect()
}

/// An encoder for the cloud's speech, and a decoder for the device's.
pub struct OpusCodec {
    encoder: opus::Encoder,
    decoder: opus::Decoder,
}

impl OpusCodec {
    pub fn new(downlink_rate: u32) -> Result<Self, SendError> {
        Ok(Self {
            encoder: opus::Encoder::new(downlink_rate, Channels::Mono, Application::Voip)?,
            decoder: opus::Decoder::new(UPLINK_RATE, Channels::Mono)?,
        })
    }

    pub fn encode(&mut self, samples: &[i16]) -> Result<Vec<u8>, SendError> {
        Ok(self.encoder.encode_vec(samples, MAX_PACKET_BYTES)?)
    }

    pub fn decode(&mut self, packet: &[u8]) -> Result<Vec<i16>, Violation> {
        let mut samples = vec![0; MAX_PACKET_SAMPLES];
        let length = self.decoder.decode(packet, &mut samples, false);
        samples.truncate(length.map_err(Violation::BadOpusPacket)?);
        Ok(samples)
    }
}

/// A WAV file that is whole after every write, as the stand-in is usually ended by a signal.
pub struct Recording(hound::WavWriter<BufWriter<File>>);

impl Recording {
    pub fn create(path: &Path) -> hound::Result<Self> {
        hound::WavWriter::create(path, UPLINK_WAV).map(Self)
    }

    pub fn append(&mut self, samples: &[i16]) -> hound::Result<()> {
        for &sample in samples {
            self.0.write_sample(sample)?;
        }
        self.0.flush()
    }
}
