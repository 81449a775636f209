//! Prints each score of a model for the audio on standard input.
//!
//! ```sh
//! arecord -t raw -f S16_LE -r 16000 -d 5 |
//!     cargo run -p micro-wake-word --example score okay_nabu.json
//! ```

use std::error::Error;
use std::io::{self, BufWriter, Read, Write};

use micro_wake_word::{Model, STEP};

fn main() -> Result<(), Box<dyn Error>> {
    let manifest = std::env::args_os().nth(1).ok_or("usage: score MANIFEST")?;
    let mut model = Model::load(manifest.as_ref(), None)?;

    let mut input = io::stdin().lock();
    let mut output = BufWriter::new(io::stdout());
    let mut step = [[0; 2]; STEP];

    while input.read_exact(step.as_flattened_mut()).is_ok() {
        if let Some(score) = model.score(&step.map(i16::from_le_bytes)) {
            writeln!(output, "{score}")?;
        }
    }
    Ok(output.flush()?)
}
