//! Decodes a WAV file piece by piece, with Symphonia.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::path::Path;
use std::time::Duration;

use symphonia::core::codecs::audio::{AudioCodecParameters, AudioDecoder, AudioDecoderOptions};
use symphonia::core::errors::Error as SymphoniaError;
use symphonia::core::formats::{FormatOptions, FormatReader};
use symphonia::core::io::{MediaSourceStream, MediaSourceStreamOptions, ReadOnlySource};
use symphonia::default::formats::WavReader as Demuxer;

use super::chunks::{Writer, find_audio};
use super::data::AudioBytes;
use super::error::WavError;
use super::format::FormatChunk;
use crate::audio::format::{Stereo, to_stereo};
use crate::audio::resample::Resampler;

/// This much of a file is read at once. A short one may then be rewritten while it plays.
const READ_AHEAD: u64 = 256 << 10;
/// About what Symphonia's own buffers take.
const LIBRARY_MEMORY: usize = 96 << 10;

pub struct WavReader {
    demuxer: Box<Demuxer<'static>>,
    decoder: Box<dyn AudioDecoder>,
    rate: u32,
    channels: usize,
    /// By how many bits each sample must be moved up.
    shift: u32,
    block_bytes: u64,
    duration: Duration,
    bytes_in_memory: usize,
    /// A piece that was decoded ahead.
    peeked: Option<Vec<f32>>,
}

impl WavReader {
    /// Opens a WAV file and reads its header. It blocks on the disk, as does each later call.
    pub fn open(path: &Path) -> Result<Self, WavError> {
        let mut file = File::open(path)?;
        let length = file.metadata()?.len();

        let mut start = Vec::with_capacity(length.min(READ_AHEAD) as usize);
        (&mut file).take(READ_AHEAD).read_to_end(&mut start)?;
        let held = start.len();
        if (held as u64) < READ_AHEAD {
            return Self::new(Cursor::new(start), held as u64, held, Writer::Finished);
        }
        let input = Cursor::new(start).chain(file);
        Self::new(input, length.max(READ_AHEAD), held, Writer::Finished)
    }

    /// Reads what a program wrote to a pipe.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self, WavError> {
        let length = bytes.len();
        Self::new(Cursor::new(bytes), length as u64, length, Writer::Pipe)
    }

    /// Reads a file or a stream from a position on. A stream has no `length`, and is never sought.
    pub fn starting_at(
        input: impl Read + Seek + Send + Sync + 'static,
        length: Option<u64>,
        position: Duration,
    ) -> Result<Self, WavError> {
        let (format, mut audio) = match length {
            Some(length) => find_audio(input, length, Writer::Finished)?,
            None => find_audio(input, u64::MAX, Writer::Pipe)?,
        };

        if length.is_some() && !position.is_zero() {
            audio.skip(offset_of(position, &format)?)?;
        }
        Self::from_audio(&format, audio, 0)
    }

    fn new(
        input: impl Read + Send + Sync + 'static,
        file_length: u64,
        bytes_in_memory: usize,
        writer: Writer,
    ) -> Result<Self, WavError> {
        let (format, audio) = find_audio(input, file_length, writer)?;
        Self::from_audio(&format, audio, bytes_in_memory)
    }

    fn from_audio(
        format: &FormatChunk,
        audio: AudioBytes<impl Read + Send + Sync + 'static>,
        bytes_in_memory: usize,
    ) -> Result<Self, WavError> {
        let expected_bytes = audio.expected_bytes();
        let demuxer = demux(format, audio)?;
        let parameters = codec_parameters(&demuxer)?;
        let duration = duration_of_bytes(expected_bytes, format, &parameters);

        let options = AudioDecoderOptions::default();
        Ok(Self {
            demuxer: Box::new(demuxer),
            decoder: symphonia::default::get_codecs().make_audio_decoder(&parameters, &options)?,
            rate: parameters.sample_rate.unwrap_or_default(),
            channels: parameters.channels.map_or(1, |channels| channels.count()),
            shift: if format.is_24_bits_in_32() { 8 } else { 0 },
            block_bytes: format.block_bytes(),
            duration,
            bytes_in_memory,
            peeked: None,
        })
    }

    /// The sample rate, which a [`Resampler`] can convert.
    pub fn rate(&self) -> u32 {
        self.rate
    }

    pub fn channels(&self) -> usize {
        self.channels
    }

    /// About how long the file plays, going by its header and its size.
    pub fn duration(&self) -> Duration {
        self.duration
    }

    /// About how many bytes of memory the reader takes.
    pub fn memory(&self) -> usize {
        self.bytes_in_memory + LIBRARY_MEMORY
    }

    /// Fails unless at least one more sample can be read.
    pub fn require_audio(&mut self) -> Result<(), WavError> {
        self.peeked = Some(self.next_interleaved()?.ok_or(WavError::Empty)?);
        Ok(())
    }

    /// The next piece, of about a thousand samples of each channel. `None` at the end.
    pub fn next_interleaved(&mut self) -> Result<Option<Vec<f32>>, WavError> {
        if let Some(piece) = self.peeked.take() {
            return Ok(Some(piece));
        }

        // Whole numbers cannot be NaN or out of range, as those in a file of floats can.
        let mut samples: Vec<i32> = Vec::new();
        match self.decode_packet(&mut samples) {
            Err(SymphoniaError::IoError(error)) if error.kind() == io::ErrorKind::UnexpectedEof => {
                return Ok(None);
            }
            decoded => decoded?,
        }

        let scale = |sample: i32| (sample << self.shift) as f32 / -(i32::MIN as f32);
        let piece: Vec<f32> = samples.into_iter().map(scale).collect();
        Ok((!piece.is_empty()).then_some(piece))
    }

    /// The next piece in stereo. With any other number of channels, both sides get their mean.
    pub fn next_stereo(&mut self) -> Result<Option<Vec<Stereo>>, WavError> {
        let Some(piece) = self.next_interleaved()? else {
            return Ok(None);
        };

        Ok(Some(piece.chunks(self.channels).map(to_stereo).collect()))
    }

    fn decode_packet(&mut self, samples: &mut Vec<i32>) -> Result<(), SymphoniaError> {
        let Some(mut packet) = self.demuxer.next_packet()? else {
            return Ok(());
        };

        // The last packet of a file of unknown length is shorter than it says.
        if let Some(block_frames) = self.decoder.codec_params().frames_per_block
            && let Some(blocks) = (packet.data.len() as u64).checked_div(self.block_bytes)
        {
            packet.dur = packet.dur.min((blocks * block_frames).into());
        }

        self.decoder
            .decode(&packet)?
            .copy_to_vec_interleaved(samples);
        Ok(())
    }
}

fn demux(
    format: &FormatChunk,
    audio: impl Read + Send + Sync + 'static,
) -> Result<Demuxer<'static>, WavError> {
    let source = ReadOnlySource::new(Cursor::new(format.streaming_header()).chain(audio));
    let stream = MediaSourceStream::new(Box::new(source), MediaSourceStreamOptions::default());
    Ok(Demuxer::try_new(stream, FormatOptions::default())?)
}

fn codec_parameters(demuxer: &Demuxer<'_>) -> Result<AudioCodecParameters, WavError> {
    let track = demuxer.tracks().first();
    let parameters = track.and_then(|track| track.codec_params.as_ref()?.audio());
    let mut parameters = parameters.ok_or(WavError::NoFormat)?.clone();

    let rate = parameters.sample_rate.unwrap_or_default();
    if !Resampler::RATES.contains(&rate) {
        return Err(WavError::UnsupportedRate(rate));
    }

    // The valid bits are the top ones, so their number does not matter. Some writers state 0.
    parameters.bits_per_sample = None;
    parameters.bits_per_coded_sample = None;
    Ok(parameters)
}

/// How long so many bytes of audio play. Never zero, which would mean that there is no audio.
fn duration_of_bytes(
    bytes: u64,
    format: &FormatChunk,
    parameters: &AudioCodecParameters,
) -> Duration {
    let blocks = bytes.checked_div(format.block_bytes()).unwrap_or_default();
    let frames = blocks.saturating_mul(parameters.frames_per_block.unwrap_or(1));
    let rate = parameters.sample_rate.unwrap_or_default();

    let duration = Duration::from_secs(frames).checked_div(rate);
    duration.unwrap_or_default().max(Duration::from_millis(1))
}

/// Where in the audio the block starts that holds a position.
fn offset_of(position: Duration, format: &FormatChunk) -> Result<u64, WavError> {
    let parameters = codec_parameters(&demux(format, io::empty())?)?;
    let rate = parameters.sample_rate.unwrap_or_default();

    let frames = position.saturating_mul(rate).as_secs();
    let blocks = frames / parameters.frames_per_block.unwrap_or(1).max(1);
    Ok(blocks.saturating_mul(format.block_bytes()))
}
