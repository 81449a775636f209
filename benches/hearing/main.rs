//! Runs the daemon's own hearing on raw audio and virtual time. The scripts beside it drive it.
//!
//! - `hearing room MANIFEST FOLDER` reads what the cards do, a line at a time. See [`room`].
//! - `hearing wake-sound` prints the samples of the built-in wake sound, at 48 kHz.

use std::error::Error;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use micro_wake_word::Model;
use speakerd::simulation::{self, BLOCK, Content, FRAME, Speaker};

type Outcome = Result<(), Box<dyn Error>>;

const USAGE: &str = "usage: hearing room MANIFEST FOLDER | wake-sound";

fn main() -> Outcome {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();

    match arguments[..] {
        ["room", manifest, folder] => room(Model::load(manifest.as_ref(), None)?, folder.as_ref()),
        ["wake-sound"] => print_wake_sound(),
        _ => Err(USAGE.into()),
    }
}

fn print_wake_sound() -> Outcome {
    let mut output = BufWriter::new(io::stdout());
    for sample in simulation::wake_sound() {
        writeln!(output, "{sample}")?;
    }
    Ok(output.flush()?)
}

/// Reads the files `mix` and `microphone`, writes `voice` and `subtracted`, and prints the time of
/// each wake. All four hold 32-bit floats.
///
/// Each line of the input is an action and a time in seconds:
///
/// - `speech`, `music`, `tone` and `rest`: the card takes such a block, and will have sounded it then.
/// - `stop`: the card stops then.
/// - `capture`: the microphone gives a frame that ended then.
fn room(model: Model, folder: &Path) -> Outcome {
    let mut mix = BufReader::new(File::open(folder.join("mix"))?);
    let mut microphone = BufReader::new(File::open(folder.join("microphone"))?);
    let mut voice = BufWriter::new(File::create(folder.join("voice"))?);
    let mut subtracted = BufWriter::new(File::create(folder.join("subtracted"))?);

    let mut speaker = Speaker::new(model).ok_or("the speaker cannot be made")?;
    let start = Instant::now();
    let mut now = start;

    for line in io::stdin().lines() {
        let line = line?;
        let (action, seconds) = line.split_once(' ').ok_or("a line has no time")?;
        let time = start + Duration::from_secs_f64(seconds.parse()?);

        match action {
            "speech" | "music" | "tone" | "rest" => {
                let content = Content {
                    has_speech: action == "speech",
                    has_music: action == "music",
                    has_tone: action == "tone",
                };
                speaker.play(&read::<BLOCK>(&mut mix)?, content, now, time);
            }
            "stop" => speaker.stop(time),
            "capture" => {
                now = time;
                let heard = speaker.capture(&read::<FRAME>(&mut microphone)?, time);
                let heard = heard.ok_or("the signal processing panicked")?;

                voice.write_all(heard.voice.map(f32::to_le_bytes).as_flattened())?;
                subtracted.write_all(heard.subtracted.map(f32::to_le_bytes).as_flattened())?;
                if heard.woke {
                    println!("{seconds}");
                }
            }
            _ => return Err(format!("there is no action {action:?}").into()),
        }
    }

    voice.flush()?;
    Ok(subtracted.flush()?)
}

fn read<const N: usize>(file: &mut impl Read) -> io::Result<[f32; N]> {
    let mut bytes = [[0; 4]; N];
    file.read_exact(bytes.as_flattened_mut())?;
    Ok(bytes.map(f32::from_le_bytes))
}
