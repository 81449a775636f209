//! The wake words that Home Assistant chooses from: the configured ones, and its own.
//!
//! `chooser` lists the words and applies a choice. `download` fetches a chosen word's model, and
//! `models` keeps it on the disk.

mod chooser;
mod download;
mod models;

pub use chooser::WakeWordChooser;
