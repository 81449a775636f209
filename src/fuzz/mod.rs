//! What `make fuzz` feeds arbitrary bytes to. Each function panics where a promise is broken.
//!
//! Only fuzzing builds export it. Tests run the seeds in `fuzz/seeds` through it.

#[cfg(test)]
mod tests;

use std::sync::Arc;

use crate::cloud::fuzz::{Kind, converse};
use crate::config::{Locations, Problems};
use crate::daemon::{self, Configuration};
use crate::tools::{CLOUD, Catalogue, Dispatcher, Feed, MAX_FRAME_BYTES};

const TOOLS: &str = include_str!("tools.toml");

thread_local! {
    static FOLDER: tempfile::TempDir = tempfile::tempdir().expect("a temporary folder");
    static DOOR: (tokio::runtime::Runtime, Arc<Dispatcher>) = {
        let Configuration { registry, device_context, .. } = load(TOOLS.as_bytes()).expect("valid tools");
        (daemon::runtime().expect("a runtime"), Dispatcher::new(registry, device_context.speaker, Feed::default()))
    };
}

pub fn xiaozhi(script: &[u8]) {
    frames(Kind::Xiaozhi, script);
}

pub fn joyinside(script: &[u8]) {
    frames(Kind::JoyInside, script);
}

pub fn envelope(script: &[u8]) {
    frames(Kind::Envelope, script);
}

pub fn endpoint(script: &[u8]) {
    frames(Kind::Endpoint, script);
}

/// Returns how many calls succeeded.
fn frames(kind: Kind, script: &[u8]) -> usize {
    DOOR.with(|(runtime, dispatcher)| runtime.block_on(converse(kind, dispatcher, script)))
}

/// A file is refused with a message, or else each of its tools fits a frame.
pub fn configuration(file: &[u8]) {
    match load(file) {
        Ok(Configuration { registry, .. }) => {
            let catalogue = Catalogue::of(&registry, CLOUD);
            for tool in catalogue
                .starting_at("", crate::tools::Audience::User)
                .into_iter()
                .flatten()
            {
                assert!(
                    tool.json.len() < MAX_FRAME_BYTES,
                    "{} fits no frame",
                    tool.name
                );
            }
        }
        Err(problems) => assert!(!problems.is_empty(), "refused without a word"),
    }
}

/// A document is refused with a message, or else what is printed for it is a valid configuration.
pub fn import(document: &[u8]) {
    match crate::import::import(&String::from_utf8_lossy(document), &Default::default()) {
        Ok(imported) => assert_eq!(
            load(imported.toml.as_bytes()).err(),
            None,
            "{}",
            imported.toml
        ),
        Err(error) => assert!(!error.to_string().is_empty(), "refused without a word"),
    }
}

/// The first line is the manifest, and the rest is the file `model` beside it.
pub fn model(files: &[u8]) {
    let mut files = files.splitn(2, |&byte| byte == b'\n');
    let folder = FOLDER.with(|folder| folder.path().to_owned());
    for name in ["manifest", "model"] {
        std::fs::write(folder.join(name), files.next().unwrap_or_default())
            .expect("a writable temporary folder");
    }
    crate::audio::fuzz::listen(&folder.join("manifest"));
}

/// Opens no device and calls no tool.
fn load(file: &[u8]) -> Result<Configuration, String> {
    let folder = FOLDER.with(|folder| folder.path().to_owned());
    let locations = Locations {
        config: folder.join("speakerd.toml"),
        state: folder.clone(),
        runtime: folder,
    };
    std::fs::write(&locations.config, file).expect("a writable temporary folder");
    let problems = Problems::default();
    let loaded = Configuration::load(&locations, true, &problems);
    // Warnings are rendered too.
    let shown = problems.to_string();
    loaded.ok_or(shown)
}
