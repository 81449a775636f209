//! The stand-in's audio: speech to send, and the codec for both directions.

use crate::audio::{Packet, Resampler, Synthesiser, UPLINK_RATE, to_float, to_integer};
use crate::system::Blocking;

pub const UPLINK_WAV: hound::WavSpec = hound::WavSpec {
    channels: 1,
    sample_rate: UPLINK_RATE,
    bits_per_sample: 16,
    sample_format: hound::SampleFormat::Int,
};

/// `text` at `rate`. Without a synthesiser it is a tone of about the same length, and the error says why.
pub async fn speech(text: &str, rate: u32) -> (Vec<i16>, Option<String>) {
    const TONE_SAMPLES_PER_CHARACTER: usize = 3000;
    let language = if text.chars().any(|c| ('一'..='鿿').contains(&c)) {
        "zh-CN"
    } else {
        "en-US"
    };
    let spoken = Synthesiser::espeak(language)
        .speak(text, &Blocking::new(()))
        .await;
    let trouble = spoken.as_ref().err().cloned();
    let Packet::Pcm {
        rate: from,
        mut samples,
    } = spoken.unwrap_or_else(|_| Synthesiser::tone())
    else {
        return (Vec::new(), trouble);
    };
    if trouble.is_some() {
        samples = samples
            .repeat((text.chars().count() * TONE_SAMPLES_PER_CHARACTER).div_ceil(samples.len()));
    }
    let mut converted = Vec::new();
    if let Ok(mut resampler) = Resampler::new(from, rate) {
        resampler.push(samples.into_iter().map(to_float), &mut converted);
        resampler.finish(&mut converted);
    }
    (converted.into_iter().map(to_integer).collect(), trouble)
}

pub struct Opus {
    encoder: opus::Encoder,
    decoder: opus::Decoder,
}

impl Opus {
    pub fn new(downlink_rate: u32) -> Result<Self, String> {
        let encoder =
            opus::Encoder::new(downlink_rate, opus::Channels::Mono, opus::Application::Voip);
        let decoder = opus::Decoder::new(UPLINK_RATE, opus::Channels::Mono);
        Ok(Self {
            encoder: encoder.map_err(|error| error.to_string())?,
            decoder: decoder.map_err(|error| error.to_string())?,
        })
    }

    pub fn encode(&mut self, samples: &[i16]) -> Result<Vec<u8>, String> {
        self.encoder
            .encode_vec(samples, 1500)
            .map_err(|error| error.to_string())
    }

    /// As on the real servers, a packet of more than 60 ms is an error.
    pub fn decode(&mut self, packet: &[u8]) -> Result<Vec<i16>, String> {
        let mut samples = vec![0; crate::audio::PACKET_SAMPLES];
        let length = self.decoder.decode(packet, &mut samples, false);
        samples.truncate(
            length.map_err(|error| {
                format!("audio must be one Opus packet of up to 60 ms: {error}")
            })?,
        );
        Ok(samples)
    }
}
