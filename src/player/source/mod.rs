//! Opens an entry, wherever it is, and turns it into samples. Everything here blocks.
//!
//! - `open` decides what an entry is: a list of entries, or a `track`.
//! - `remote` reads a URL, `icy` takes a station's titles out of it, and `hls` joins segments.
//! - `decoder` runs Symphonia on an `input`, with what `tags` and `gapless` find out. `wav` takes
//!   WAV, and `ffmpeg` the formats that neither knows.

mod decoder;
mod ffmpeg;
mod gapless;
pub(super) mod hls;
pub(super) mod icy;
mod input;
mod open;
mod remote;
mod request;
mod tags;
mod track;
mod wav;

pub use open::{Opened, open};
pub use track::{Extent, Piece, Track};
