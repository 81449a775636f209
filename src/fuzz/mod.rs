//! What `make fuzz` feeds arbitrary bytes to. Each function panics where a promise is broken.
//!
//! Only fuzzing builds export it. Tests run the seeds in `fuzz/seeds` through it.

#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::Arc;

use tokio::runtime::Runtime;

use crate::backend::fuzz::{DialectKind, MAX_FRAME_BYTES, play};
use crate::config::{Locations, Problems};
use crate::daemon::{self, Configuration};
use crate::tools::{ActivityFeed, Audience, CLOUD, Catalogue, Dispatcher};

const TOOLS: &str = include_str!("tools.toml");

thread_local! {
    static FOLDER: tempfile::TempDir = tempfile::tempdir().expect("a temporary folder");
    static RUNTIME: Runtime = daemon::runtime().expect("a runtime");
    static DISPATCHER: Arc<Dispatcher> = {
        let loaded = load(TOOLS.as_bytes()).expect("valid tools");
        Dispatcher::new(loaded.registry, loaded.device_context.speaker, ActivityFeed::default())
    };
}

pub fn xiaozhi(script: &[u8]) {
    play_script(DialectKind::Xiaozhi, script);
}

pub fn gateway(script: &[u8]) {
    play_script(DialectKind::Gateway, script);
}

pub fn joyinside(script: &[u8]) {
    play_script(DialectKind::JoyInside, script);
}

pub fn envelope(script: &[u8]) {
    play_script(DialectKind::Envelope, script);
}

pub fn endpoint(script: &[u8]) {
    play_script(DialectKind::Endpoint, script);
}

/// A serial port's lines and frames do not depend on how its bytes arrive.
pub fn framing(bytes: &[u8]) {
    crate::devices::fuzz_framing(bytes);
}

/// A Modbus answer is accepted only if it has the size that was asked for.
pub fn modbus(script: &[u8]) {
    crate::devices::fuzz_modbus(script);
}

pub fn realtime(script: &[u8]) {
    play_script(DialectKind::Realtime, script);
}

pub fn home_assistant(script: &[u8]) {
    play_messages(script);
}

/// Returns how many requests were understood.
fn play_messages(script: &[u8]) -> usize {
    let dispatcher = DISPATCHER.with(Arc::clone);
    let playing = crate::backend::home_assistant::fuzz::play(&dispatcher, script);
    RUNTIME.with(|runtime| runtime.block_on(playing))
}

/// Returns how many calls succeeded.
fn play_script(kind: DialectKind, script: &[u8]) -> usize {
    let dispatcher = DISPATCHER.with(Arc::clone);
    RUNTIME.with(|runtime| runtime.block_on(play(kind, &dispatcher, script)))
}

/// A file is refused with a message, or else each of its tools fits a frame.
pub fn configuration(file: &[u8]) {
    check_configuration(file);
}

/// Returns how many tools the file lists, if it is accepted.
fn check_configuration(file: &[u8]) -> Option<usize> {
    let registry = match load(file) {
        Ok(loaded) => loaded.registry,
        Err(problems) => {
            assert!(problems.errors > 0, "refused without an error");
            return None;
        }
    };

    let catalogue = Catalogue::of(&registry, CLOUD);
    let tools: Vec<_> = catalogue.starting_at("", Audience::User)?.collect();
    for tool in &tools {
        assert!(
            tool.json.len() < MAX_FRAME_BYTES,
            "{} fits no frame",
            tool.name
        );
    }
    Some(tools.len())
}

/// A document is refused with a message, or else what is printed for it is a valid configuration.
pub fn import(document: &[u8]) {
    check_import(document);
}

/// Returns whether the document is accepted.
fn check_import(document: &[u8]) -> bool {
    let document = String::from_utf8_lossy(document);
    let toml = match crate::import::import(&document, &Default::default()) {
        Ok(imported) => imported.toml,
        Err(error) => {
            assert!(!error.to_string().is_empty(), "refused without a word");
            return false;
        }
    };

    if let Err(problems) = load(toml.as_bytes()) {
        panic!("{problems}\n{toml}");
    }
    true
}

/// Playlists, a station's titles and MP3 frames are read without a panic, and name no local file.
pub fn music(bytes: &[u8]) {
    crate::player::fuzz::parse(bytes);
}

/// A WAV file gives no more audio than it holds.
pub fn wav(file: &[u8]) {
    crate::audio::fuzz::read_wav(file);
}

/// Reading a Wyoming server's events always moves on.
pub fn wyoming(bytes: &[u8]) {
    crate::audio::fuzz::read_events(bytes);
}

/// What is held back of an Improv client's writes is bounded.
pub fn improv(script: &[u8]) {
    crate::setup::fuzz_improv(script);
}

/// A wake word's model is refused, or else it runs. The first line is the manifest, and the rest
/// is the file `model` beside it.
pub fn model(files: &[u8]) {
    crate::audio::fuzz::listen(&write_model(files));
}

/// Returns the path of the manifest.
fn write_model(files: &[u8]) -> PathBuf {
    let mut files = files.splitn(2, |&byte| byte == b'\n');
    let manifest = write_file("manifest", files.next().unwrap_or_default());
    write_file("model", files.next().unwrap_or_default());
    manifest
}

/// Reads a configuration. It opens no device and calls no tool.
fn load(file: &[u8]) -> Result<Configuration, Refusal> {
    let folder = FOLDER.with(|folder| folder.path().to_owned());
    let locations = Locations {
        config: write_file("speakerd.toml", file),
        state: folder.clone(),
        runtime: folder,
    };

    let problems = Problems::default();
    let loaded = Configuration::load(&locations, true, &problems);
    // Rendering is fuzzed too, also where there are only warnings.
    let text = problems.to_string();
    loaded.ok_or(Refusal {
        errors: problems.errors(),
        text,
    })
}

/// Why a configuration was not loaded.
#[derive(Debug, thiserror::Error)]
#[error("{text}")]
struct Refusal {
    errors: usize,
    text: String,
}

fn write_file(name: &str, content: &[u8]) -> PathBuf {
    let path = FOLDER.with(|folder| folder.path().join(name));
    std::fs::write(&path, content).expect("a writable temporary folder");
    path
}
