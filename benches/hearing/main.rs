//! The daemon's own wake word and echo code, on raw audio and virtual time. The scripts beside it drive it.
//!
//! `hearing score MANIFEST`: 16-bit samples on stdin; prints each score.
//! `hearing room MANIFEST FOLDER`: does what the two audio threads would, in the order given on stdin.

#[path = "../../src/audio/echo/mod.rs"]
mod echo;

mod audio {
    pub const UPLINK_RATE: u32 = 16_000;
    pub const MIX_RATE: u32 = 48_000;
}

use std::error::Error;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use echo::{Canceller, FRAME, Playing, Reference, ReferenceWriter};
use micro_wake_word::{Model, STEP, WakeDetector};

type Outcome = Result<(), Box<dyn Error>>;

fn main() -> Outcome {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["score", manifest] => score(Model::load(manifest.as_ref(), None)?),
        ["room", manifest, folder] => room(Model::load(manifest.as_ref(), None)?, folder.as_ref()),
        _ => Err("usage: hearing score MANIFEST | hearing room MANIFEST FOLDER".into()),
    }
}

fn score(mut model: Model) -> Outcome {
    let (mut input, mut output, mut step) = (
        io::stdin().lock(),
        BufWriter::new(io::stdout()),
        [[0; 2]; STEP],
    );
    while input.read_exact(step.as_flattened_mut()).is_ok() {
        if let Some(score) = model.score(&step.map(i16::from_le_bytes)) {
            writeln!(output, "{score}")?;
        }
    }
    Ok(())
}

/// Reads `mix` and `microphone`, writes `voice` and `subtracted` (all 32-bit floats), and prints each wake's time.
fn room(model: Model, folder: &Path) -> Outcome {
    let (open, create) = (
        |name| File::open(folder.join(name)),
        |name| File::create(folder.join(name)),
    );
    let (mut mix, mut microphone) = (
        BufReader::new(open("mix")?),
        BufReader::new(open("microphone")?),
    );
    let (mut voice, mut subtracted) = (
        BufWriter::new(create("voice")?),
        BufWriter::new(create("subtracted")?),
    );
    let phrase = model.phrase.clone();
    let (mut tap, mut reference): (ReferenceWriter, Reference) = echo::channel();
    let (mut canceller, mut spotter) = (Canceller::new(true), WakeDetector::new(model));
    let start = Instant::now();
    for line in io::stdin().lines() {
        let line = line?;
        let (action, seconds) = line
            .split_once(' ')
            .ok_or("each line is an action and a time")?;
        let time = start + Duration::from_secs_f64(seconds.parse()?);
        match action {
            "speak" | "rest" => tap.played(&read::<960>(&mut mix)?, time, action == "speak"),
            "stop" => tap.interrupted(time),
            "overrun" => reference.interrupt(),
            _ => {
                let playing = reference.during(time);
                let cleaned = canceller.clean(&read::<FRAME>(&mut microphone)?, playing.as_ref());
                voice.write_all(cleaned.voice.map(f32::to_le_bytes).as_flattened())?;
                subtracted.write_all(cleaned.subtracted.map(f32::to_le_bytes).as_flattened())?;
                if spotter.hear(
                    &cleaned.subtracted,
                    playing
                        .filter(Playing::is_audible)
                        .map(|playing| playing.samples)
                        .as_ref(),
                ) {
                    println!("{seconds} {phrase}");
                }
            }
        }
    }
    Ok(())
}

fn read<const N: usize>(file: &mut impl Read) -> io::Result<[f32; N]> {
    let mut bytes = [[0; 4]; N];
    file.read_exact(bytes.as_flattened_mut())
        .map(|()| bytes.map(f32::from_le_bytes))
}
