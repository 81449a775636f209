//! WAV files: as clips, and as stand-ins for a card that keep a card's pace.

use std::fs::File;
use std::io::{BufReader, BufWriter, Read};
use std::path::Path;
use std::time::{Duration, Instant};

use hound::{SampleFormat, WavReader, WavSpec, WavWriter};

use super::capture::Source;
use super::playback::Sink;
use super::resample::Resampler;
use super::{MIX_RATE, Packet, Progress, UPLINK_RATE, to_integer};

const PERIOD: Duration = Duration::from_millis(20);
const BUFFER: Duration = Duration::from_millis(60);
const MAX_CLIP_SECONDS: usize = 600;

type Samples = Box<dyn Iterator<Item = f32> + Send>;

/// A file's rate and its samples as mono. They end where the data does: a program that streams WAV cannot know its length.
fn samples_of(
    input: impl Read + Send + 'static,
    channel: Option<usize>,
) -> Result<(u32, Samples), String> {
    let reader = WavReader::new(input).map_err(|error| error.to_string())?;
    let spec = reader.spec();
    let channels = usize::from(spec.channels);
    if !Resampler::RATES.contains(&spec.sample_rate) || !(1..=32).contains(&spec.bits_per_sample) {
        return Err(format!(
            "{} Hz with {} bits is not supported",
            spec.sample_rate, spec.bits_per_sample
        ));
    }
    let wanted = channel.map_or(0..channels, |channel| channel..channel + 1);
    if wanted.end > channels {
        return Err(format!("it has no channel {}", wanted.start));
    }
    let full_scale = 2_f32.powi(i32::from(spec.bits_per_sample) - 1);
    let mut interleaved: Samples = match spec.sample_format {
        SampleFormat::Float => Box::new(reader.into_samples::<f32>().map_while(Result::ok)),
        SampleFormat::Int => Box::new(
            reader
                .into_samples::<i32>()
                .map_while(Result::ok)
                .map(move |sample| sample as f32 / full_scale),
        ),
    };
    let mono = std::iter::from_fn(move || {
        let frame = (0..channels).map(|index| {
            interleaved
                .next()
                .map(|sample| if wanted.contains(&index) { sample } else { 0.0 })
        });
        Some(frame.sum::<Option<f32>>()? / wanted.len() as f32)
    });
    Ok((spec.sample_rate, Box::new(mono.fuse())))
}

pub fn decode_clip(input: impl Read + Send + 'static) -> Result<Packet, String> {
    let (rate, samples) = samples_of(input, None)?;
    let most = MAX_CLIP_SECONDS * rate.min(MIX_RATE) as usize;
    let samples: Vec<i16> = samples.take(most + 1).map(to_integer).collect();
    match samples.len() {
        0 => Err("it holds no audio".into()),
        length if length > most => {
            Err("it is longer than the limit of 10 minutes at 48 kHz".into())
        }
        _ => Ok(Packet::Pcm { rate, samples }),
    }
}

/// Blocks on the disk.
pub fn read_clip(path: &Path) -> Result<Packet, String> {
    open(path)
        .and_then(decode_clip)
        .map_err(|cause| format!("cannot play {}: {cause}", path.display()))
}

fn open(path: &Path) -> Result<BufReader<File>, String> {
    File::open(path)
        .map(BufReader::new)
        .map_err(|error| error.to_string())
}

/// A microphone that says what is in a file while it is open, and is silent after that, or without a file.
pub struct PacedSource {
    samples: Samples,
    rate: u32,
    resampler: Resampler,
    /// When the next block is complete, while it is open.
    next: Option<Instant>,
}

impl PacedSource {
    pub fn open(path: &Path, channel: Option<usize>) -> Result<Self, String> {
        let opened = open(path).and_then(|file| samples_of(file, channel));
        let (rate, samples) =
            opened.map_err(|cause| format!("cannot read {}: {cause}", path.display()))?;
        Ok(Self {
            samples,
            rate,
            resampler: Resampler::new(rate, UPLINK_RATE)?,
            next: None,
        })
    }
}

impl Source for PacedSource {
    fn read(&mut self, block: &mut Vec<f32>, _: &Progress) -> Result<(), String> {
        let count = self.rate / 50;
        let next = self.next.get_or_insert_with(Instant::now);
        *next += Duration::from_secs(count.into()) / self.rate;
        std::thread::sleep(next.saturating_duration_since(Instant::now()));
        self.resampler.push(
            (&mut self.samples)
                .chain(std::iter::repeat(0.0))
                .take(count as usize),
            block,
        );
        Ok(())
    }

    fn lag(&self) -> Duration {
        self.next.map_or(Duration::ZERO, |due| due.elapsed())
    }

    fn pause(&mut self) -> bool {
        self.next = None;
        true
    }
}

/// A loudspeaker that takes audio at a card's pace, into a file or into nothing.
pub struct PacedSink {
    file: Option<WavWriter<BufWriter<File>>>,
    /// When what was written will have played.
    until: Instant,
}

impl PacedSink {
    pub fn silent() -> Self {
        Self {
            file: None,
            until: Instant::now(),
        }
    }

    pub fn create(path: &Path) -> Result<Self, String> {
        let spec = WavSpec {
            channels: 1,
            sample_rate: MIX_RATE,
            bits_per_sample: 16,
            sample_format: SampleFormat::Int,
        };
        let created =
            WavWriter::create(path, spec).and_then(|mut file| file.flush().map(|()| file));
        Ok(Self {
            file: Some(
                created.map_err(|error| format!("cannot write {}: {error}", path.display()))?,
            ),
            ..Self::silent()
        })
    }
}

impl Sink for PacedSink {
    fn write(&mut self, block: &[f32], _: &Progress) -> Result<(), String> {
        /// A WAV file cannot state more than 4 GiB.
        const MOST_SAMPLES: u32 = 2_000_000_000;
        std::thread::sleep(self.buffered().saturating_sub(BUFFER));
        self.until =
            self.until.max(Instant::now()) + Duration::from_secs(block.len() as u64) / MIX_RATE;
        let Some(file) = self.file.as_mut().filter(|file| file.len() < MOST_SAMPLES) else {
            return Ok(());
        };
        // Flushing keeps the header true, so the file is whole at every moment.
        let written = block
            .iter()
            .try_for_each(|sample| file.write_sample(to_integer(*sample)))
            .and_then(|()| file.flush());
        written.map_err(|error| format!("cannot write the WAV file: {error}"))
    }

    fn buffered(&self) -> Duration {
        self.until.saturating_duration_since(Instant::now())
    }

    fn delay(&self) -> Duration {
        self.buffered()
    }

    fn period(&self) -> Duration {
        PERIOD
    }

    fn stop(&mut self) {
        self.until = Instant::now();
    }

    fn is_worth_closing(&self) -> bool {
        self.file.is_none()
    }
}
