//! Finds out what an entry is, and opens it with the decoder that can play it.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;
use std::time::Duration;

use symphonia::core::io::MediaSource;
use url::Url;

use super::decoder::Decoder;
use super::ffmpeg::{Ffmpeg, FfmpegInput};
use super::hls::Hls;
use super::remote::Remote;
use super::track::{Decode, Extent, Origin, Track};
use super::wav::WavDecoder;
use crate::player::entry::{Entry, Location};
use crate::player::error::PlayError;
use crate::player::job::Job;
use crate::player::{library, playlist};

/// So many bytes are enough to tell the kinds of content apart.
const PEEK_BYTES: usize = 192;
/// The most playlists and folders that may lead to an entry.
const DEEPEST: u8 = 4;

pub enum Opened {
    Track(Track),
    /// What a folder or a playlist holds.
    List(Vec<Entry>),
}

/// What the first bytes of a source look like.
#[derive(Clone, Copy, PartialEq)]
enum Content {
    Mp4,
    Wav,
    /// Another container that Symphonia reads.
    Container,
    /// A container whose bytes Symphonia might take for MP3 or AAC.
    Foreign(&'static str),
    Text,
    /// Perhaps MP3 or AAC, which may start anywhere.
    Frames,
}

impl Content {
    fn of(start: &[u8]) -> Self {
        let is_text = |byte: &u8| !byte.is_ascii_control() || byte.is_ascii_whitespace();
        match start {
            _ if is_wav(start) => Self::Wav,
            [_, _, _, _, b'f', b't', b'y', b'p', ..] => Self::Mp4,
            [b'O', b'g', b'g', b'S', ..] | [b'f', b'L', b'a', b'C', ..] => Self::Container,
            [b'R', b'I', b'F', b'F', ..] => Self::Container,
            [0xFF, 0xFE, _, 0, ..] | [0xFE, 0xFF, 0, ..] => Self::Text,
            _ if start.iter().all(is_text) => Self::Text,
            [0x47, ..] if start.get(188) == Some(&0x47) => Self::Foreign("MPEG-TS"),
            [0x1A, 0x45, 0xDF, 0xA3, ..] => Self::Foreign("Matroska or WebM"),
            [0x30, 0x26, 0xB2, 0x75, ..] => Self::Foreign("Windows Media"),
            [b'F', b'O', b'R', b'M', ..] => Self::Foreign("AIFF"),
            [b'F', b'L', b'V', 1, ..] => Self::Foreign("FLV"),
            [b'M', b'A', b'C', b' ', ..] => Self::Foreign("Monkey's Audio"),
            [b'w', b'v', b'p', b'k', ..] => Self::Foreign("WavPack"),
            _ => Self::Frames,
        }
    }
}

fn is_wav(start: &[u8]) -> bool {
    let is_riff = start.starts_with(b"RIFF") || start.starts_with(b"RF64");
    is_riff && start.get(8..12) == Some(b"WAVE")
}

/// Opens an entry. A file then starts at `position`, and a stream wherever it is.
pub fn open(job: &Job, entry: &Entry, position: Duration) -> Result<Opened, PlayError> {
    let opener = Opener {
        job,
        entry,
        position,
    };
    let opened = match &entry.location {
        Location::Path(path) => opener.open_path(path)?,
        Location::Url(url) => opener.open_url(url)?,
    };

    if matches!(opened, Opened::List(_)) && entry.depth >= DEEPEST {
        return Err(PlayError::PlaylistTooDeep);
    }
    Ok(opened)
}

struct Opener<'a> {
    job: &'a Job,
    entry: &'a Entry,
    position: Duration,
}

impl Opener<'_> {
    fn open_path(&self, path: &Path) -> Result<Opened, PlayError> {
        let settings = &self.job.settings;
        let path = library::confine(path, self.entry.trust, settings)?;
        let kind = path.metadata()?.file_type();
        if kind.is_dir() {
            let files = library::list(&path, settings)?.into_iter();
            let entries = files.map(|file| self.entry.child(Location::Path(file), None));
            return Ok(Opened::List(entries.collect()));
        }
        // Opening a FIFO would wait for ever.
        if !kind.is_file() {
            return Err(PlayError::NotAudio);
        }

        let mut file = File::open(&path)?;
        if playlist::has_extension(&path) {
            let text = playlist::read_text(&mut file, settings)?;
            let entries = playlist::read(&text, self.entry, &Location::Path(path));
            return Ok(Opened::List(entries));
        }

        let mut start = Vec::new();
        (&mut file)
            .take(PEEK_BYTES as u64)
            .read_to_end(&mut start)?;
        file.rewind()?;
        let decoded = self.decode(Box::new(file), Content::of(&start), Origin::default());
        self.or_with_ffmpeg(decoded, || Ok((FfmpegInput::File(path), Origin::default())))
    }

    fn open_url(&self, url: &Url) -> Result<Opened, PlayError> {
        let mut remote = self.connect(url)?;
        let start = remote.peek(PEEK_BYTES)?;
        let content = Content::of(&start);
        if content == Content::Text {
            return self.open_text(remote, &start);
        }
        // Its index may be at its end.
        if content == Content::Mp4 {
            remote.allow_slow_seeks();
        }

        let origin = remote.origin.clone();
        let decoded = self.decode(Box::new(remote), content, origin);
        self.or_with_ffmpeg(decoded, || {
            let remote = self.connect(url)?;
            let origin = remote.origin.clone();
            Ok((FfmpegInput::Stream(Box::new(remote)), origin))
        })
    }

    fn connect(&self, url: &Url) -> Result<Remote, PlayError> {
        let mut remote = Remote::open(self.job, url, self.entry.trust)?;
        if self.entry.is_station && remote.origin.extent == Extent::Unknown {
            remote.origin.extent = Extent::Endless;
        }
        Ok(remote)
    }

    fn open_text(&self, mut remote: Remote, start: &[u8]) -> Result<Opened, PlayError> {
        let settings = &self.job.settings;
        let url = remote.final_url().clone();
        let media_type = &remote.origin.media_type;
        let is_named =
            playlist::has_extension(Path::new(url.path())) && !media_type.contains("html");
        let is_playlist = is_named
            || media_type.contains("mpegurl")
            || playlist::has_signature(&settings.charset.decode(start).0);
        if !is_playlist {
            return Err(PlayError::NotAudio);
        }

        let text = playlist::read_text(&mut remote, settings)?;
        if !playlist::is_hls(&text) {
            let entries = playlist::read(&text, self.entry, &Location::Url(url));
            return Ok(Opened::List(entries));
        }

        self.or_with_ffmpeg(Err(PlayError::NeedsFfmpeg("HLS")), || {
            let hls = Hls::open(self.job, self.entry.trust, &url, &text)?;
            let extent = if hls.has_ended {
                Extent::Finite
            } else {
                Extent::Unknown
            };
            let origin = Origin {
                extent,
                ..Origin::default()
            };
            Ok((FfmpegInput::Stream(Box::new(hls)), origin))
        })
    }

    fn decode(
        &self,
        source: Box<dyn MediaSource>,
        content: Content,
        origin: Origin,
    ) -> Result<Track, PlayError> {
        // Symphonia decodes only the lower half of its frequencies.
        if origin.media_type.contains("aacp") && self.job.settings.ffmpeg.is_some() {
            return Err(PlayError::NeedsFfmpeg("HE-AAC"));
        }
        let position = self.position_in(&origin);
        let is_raw_aac = match content {
            Content::Wav => {
                let decoder = WavDecoder::open(source, &origin, position, self.job)?;
                return self.start(Box::new(decoder), origin);
            }
            Content::Foreign(format) => return Err(PlayError::NeedsFfmpeg(format)),
            Content::Text => return Err(PlayError::NotAudio),
            Content::Frames => origin.media_type.contains("aac"),
            Content::Mp4 | Content::Container => false,
        };

        let mut decoder = Decoder::open(source, &origin, is_raw_aac, self.job)?;
        if !position.is_zero() {
            decoder.start_at(position, &origin)?;
        }
        self.start(Box::new(decoder), origin)
    }

    /// Gives the source to ffmpeg, if there is one and Symphonia did not know the format.
    fn or_with_ffmpeg(
        &self,
        decoded: Result<Track, PlayError>,
        reopen: impl FnOnce() -> Result<(FfmpegInput, Origin), PlayError>,
    ) -> Result<Opened, PlayError> {
        use PlayError::{Damaged, NeedsFfmpeg, NotAudio};

        let (Err(NeedsFfmpeg(_) | NotAudio | Damaged(_)), Some(program)) =
            (&decoded, &self.job.settings.ffmpeg)
        else {
            return decoded.map(Opened::Track);
        };

        let (input, origin) = reopen()?;
        let child = Ffmpeg::start(program, input, self.position_in(&origin), self.job)?;
        self.start(Box::new(child), origin).map(Opened::Track)
    }

    fn start(&self, decoder: Box<dyn Decode>, origin: Origin) -> Result<Track, PlayError> {
        let without_audio = if self.position_in(&origin).is_zero() {
            PlayError::NotAudio
        } else {
            PlayError::PastEnd
        };
        Track::start(decoder, origin, without_audio)
    }

    fn position_in(&self, origin: &Origin) -> Duration {
        match origin.extent {
            Extent::Finite => self.position,
            Extent::Unknown | Extent::Endless => Duration::ZERO,
        }
    }
}
