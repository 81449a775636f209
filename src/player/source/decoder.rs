//! Decodes a file or a stream with Symphonia.

use std::io;
use std::ops::Range;
use std::sync::LazyLock;
use std::time::Duration;

use symphonia::core::codecs::audio::{AudioDecoder, AudioDecoderOptions};
use symphonia::core::codecs::registry::CodecRegistry;
use symphonia::core::errors::Error;
use symphonia::core::formats::probe::{Hint, Probe};
use symphonia::core::formats::{FormatReader, SeekMode, SeekTo, Track, TrackType};
use symphonia::core::io::{MediaSource, MediaSourceStream};
use symphonia::core::packet::Packet;
use symphonia::core::units::Time;
use symphonia::default::formats::AdtsReader;
use symphonia::default::meta::Id3v2Reader;
use symphonia_adapter_libopus::OpusDecoder;

use super::gapless;
use super::input::{Input, Limits};
use super::tags::{Gain, Tags};
use super::track::{Decode, Origin, Piece};
use crate::audio::to_stereo;
use crate::player::error::PlayError;
use crate::player::job::Job;
use crate::player::settings::ReplayGain;

/// After so many bad packets in a row, a track counts as damaged.
pub const MOST_BAD_PACKETS: usize = 100;
/// A decoder needs the packets of so many seconds before a position to get that right.
const PRE_ROLL_SECONDS: f64 = 0.2;
/// An exact seek in MP3 reads all that comes before. Further in, the position is estimated.
const LONGEST_EXACT_SEEK: Duration = Duration::from_secs(20 * 60);

static CODECS: LazyLock<CodecRegistry> = LazyLock::new(|| {
    let mut codecs = CodecRegistry::new();
    symphonia::default::register_enabled_codecs(&mut codecs);
    codecs.register_audio_decoder::<OpusDecoder>();
    codecs
});

/// AAC that is joined in the middle of a frame can look like MP3 to the usual probe.
static AAC_PROBE: LazyLock<Probe> = LazyLock::new(|| {
    let mut probe = Probe::new();
    probe.register_format::<AdtsReader<'_>>();
    probe.register_metadata::<Id3v2Reader<'_>>();
    probe
});

pub struct Decoder {
    reader: Box<dyn FormatReader>,
    limits: Limits,
    replay_gain: ReplayGain,
    song: Song,
    interleaved: Vec<f32>,
}

/// What is made anew at each song of an Ogg stream.
struct Song {
    track: Track,
    codec: Box<dyn AudioDecoder>,
    new_title: Option<String>,
    duration: Option<Duration>,
    gain: Gain,
    /// The part that is to be played, in the track's own seconds.
    wanted: Range<f64>,
}

impl Song {
    fn new(reader: &mut dyn FormatReader, replay_gain: ReplayGain) -> Result<Self, PlayError> {
        let tags = Tags::read(reader);
        let unknown = || PlayError::NeedsFfmpeg("an unknown codec");
        let track = reader.default_track(TrackType::Audio).ok_or_else(unknown)?;
        let parameters = track.codec_params.as_ref().and_then(|codec| codec.audio());
        let options = AudioDecoderOptions::default();
        let codec = CODECS.make_audio_decoder(parameters.ok_or_else(unknown)?, &options);

        let wanted = gapless::music_in_m4a(reader, track, &tags).unwrap_or(0.0..f64::INFINITY);
        Ok(Self {
            track: track.clone(),
            codec: codec.map_err(explain)?,
            new_title: tags.title(),
            gain: tags.gain(replay_gain),
            duration: duration_of(track, &wanted),
            wanted,
        })
    }

    /// The time of a packet's first sample that is not trimmed.
    fn seconds_of(&self, packet: &Packet) -> f64 {
        let tick = self.track.time_base.map_or(0.0, f64::from);
        let ticks = packet.pts.saturating_add(packet.trim_start).get();
        (ticks as f64 * tick - gapless::opus_lead(&self.track)).max(0.0)
    }
}

fn duration_of(track: &Track, wanted: &Range<f64>) -> Option<Duration> {
    let whole = track
        .time_base?
        .calc_duration(track.duration?)?
        .as_secs_f64();
    let seconds = whole.min(wanted.end) - wanted.start - gapless::opus_lead(track);
    let duration = Duration::try_from_secs_f64(seconds).ok();
    duration.filter(|duration| !duration.is_zero())
}

impl Decoder {
    /// `is_raw_aac` says that the source is AAC without a container.
    pub fn open(
        source: Box<dyn MediaSource>,
        origin: &Origin,
        is_raw_aac: bool,
        job: &Job,
    ) -> Result<Self, PlayError> {
        let (input, limits) = Input::new(source, origin, job);
        let stream = MediaSourceStream::new(Box::new(input), Default::default());
        let probe = if is_raw_aac {
            &AAC_PROBE
        } else {
            symphonia::default::get_probe()
        };

        let reader = probe.probe(&Hint::new(), stream, Default::default(), Default::default());
        limits.check()?;
        let mut reader = reader.map_err(|error| match error {
            Error::Unsupported(_) => PlayError::NotAudio,
            other => explain(other),
        })?;
        let replay_gain = job.settings.replay_gain;
        Ok(Self {
            song: Song::new(&mut *reader, replay_gain)?,
            reader,
            limits,
            replay_gain,
            interleaved: Vec::new(),
        })
    }

    /// Makes the audio start at a position. Call it before anything is decoded.
    pub fn start_at(&mut self, position: Duration, origin: &Origin) -> Result<(), PlayError> {
        let start = self.song.wanted.start + position.as_secs_f64();
        self.song.wanted.start = start;

        let mode = if origin.is_remote || position > LONGEST_EXACT_SEEK {
            SeekMode::Coarse
        } else {
            SeekMode::Accurate
        };
        let target = SeekTo::Time {
            time: Time::from_millis(((start - PRE_ROLL_SECONDS).max(0.0) * 1000.0) as i64),
            track_id: Some(self.song.track.id),
        };

        // Where it cannot seek, the packets before the position are read and dropped.
        self.limits.lift();
        let _ = self.reader.seek(mode, target);
        self.limits.check()
    }

    fn next_packet(&mut self) -> Result<Option<Packet>, Error> {
        loop {
            let Some(mut packet) = self.reader.next_packet()? else {
                return Ok(None);
            };
            if packet.track_id != self.song.track.id {
                continue;
            }

            if self.song.seconds_of(&packet) >= self.song.wanted.start - PRE_ROLL_SECONDS {
                gapless::undo_false_trim(&mut packet, &self.song.track);
                return Ok(Some(packet));
            }
            self.limits.restart();
        }
    }

    /// Decodes one packet. Its piece may be empty.
    fn decode_packet(&mut self) -> Result<Option<Piece>, Error> {
        let Some(packet) = self.next_packet()? else {
            return Ok(None);
        };
        let seconds = self.song.seconds_of(&packet);
        let decoded = self.song.codec.decode(&packet)?;
        let rate = decoded.spec().rate();
        let channels = decoded.spec().channels().count().max(1);
        decoded.copy_to_vec_interleaved(&mut self.interleaved);

        let index_of = |time: f64| ((time - seconds) * f64::from(rate)).round() as usize;
        let frames = self.interleaved.chunks_exact(channels);
        let wanted = frames.take(index_of(self.song.wanted.end));
        let wanted = wanted.skip(index_of(self.song.wanted.start));
        let mut samples: Vec<_> = wanted.map(to_stereo).collect();

        self.song.gain.apply(&mut samples);
        Ok(Some(Piece { rate, samples }))
    }
}

impl Decode for Decoder {
    fn next(&mut self) -> Result<Option<Piece>, PlayError> {
        self.limits.restart();
        let mut bad_packets = 0;

        loop {
            let decoded = self.decode_packet();
            self.limits.check()?;
            match decoded {
                Ok(Some(piece)) if piece.samples.is_empty() => {}
                Ok(piece) => return Ok(piece),
                Err(Error::ResetRequired) => {
                    self.reader.metadata().skip_to_latest();
                    self.song = Song::new(&mut *self.reader, self.replay_gain)?;
                }
                // A file that was cut off plays as far as it goes.
                Err(Error::IoError(error)) if error.kind() == io::ErrorKind::UnexpectedEof => {
                    return Ok(None);
                }
                Err(_) if bad_packets < MOST_BAD_PACKETS => bad_packets += 1,
                Err(error) => return Err(explain(error)),
            }
        }
    }

    fn duration(&self) -> Option<Duration> {
        self.song.duration
    }

    fn take_title(&mut self) -> Option<String> {
        // Some streams send new tags without starting a new song.
        if !self.reader.metadata().is_latest() {
            return Tags::read(&mut *self.reader).title();
        }
        self.song.new_title.take()
    }
}

fn explain(error: Error) -> PlayError {
    match error {
        Error::Unsupported(reason) => PlayError::NeedsFfmpeg(reason),
        Error::DecodeError(reason) | Error::LimitError(reason) => PlayError::Damaged(reason),
        _ => PlayError::Damaged("it ends too early"),
    }
}
