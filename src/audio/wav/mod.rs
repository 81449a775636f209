//! Reads WAV files, also those whose lengths are wrong because they were written to a pipe.

mod chunks;
mod data;
mod error;
mod format;
mod reader;
#[cfg(test)]
pub mod test_chunks;
#[cfg(test)]
mod tests;

pub use error::WavError;
pub use reader::WavReader;
