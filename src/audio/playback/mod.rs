//! Playback: a mixer of sources, one for each role, at 48 kHz in stereo.
//!
//! The decoder thread holds whole replies, still compressed, and keeps each source's ring filled.
//! The playback thread pulls from the rings. Neither needs the event loop, so a reply plays on
//! however long the rest of the daemon is held up.

mod control;
mod decoder;
mod file;
mod handle;
mod mixer;
mod player;
mod prebuffer;
mod source;
#[cfg(test)]
mod tests;
mod thread;
mod track;
mod transcoder;

pub use handle::Playback;
#[cfg(any(test, fuzzing))]
pub use transcoder::Transcoder;
