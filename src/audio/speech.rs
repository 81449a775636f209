//! `[speech]`: a local program that turns text on its standard input into WAV on its standard output.

use std::io::Cursor;
use std::path::PathBuf;
use std::time::Duration;

use super::Packet;
use super::sounds::chime;
use super::wav::decode_clip;
use crate::config::{Table, excerpt};
use crate::system::Blocking;
use crate::system::process::Process;

const TIMEOUT: Duration = Duration::from_secs(20);
const MAX_WAV_BYTES: usize = 16 << 20;

#[derive(Clone, Debug, PartialEq)]
pub struct Synthesiser {
    program: PathBuf,
    arguments: Vec<String>,
}

impl Synthesiser {
    pub fn espeak(language: &str) -> Self {
        let voice = if language.starts_with("zh") {
            "cmn".to_owned()
        } else {
            language.to_lowercase()
        };
        Self {
            program: "espeak-ng".into(),
            arguments: ["--stdin", "--stdout", "-b", "1", "-v", &voice]
                .map(str::to_owned)
                .into(),
        }
    }

    pub fn read(main: Table<'_>, language: &str) -> Self {
        let table = main.section("speech", &["program", "args"]);
        let usual = Self::espeak(language);
        match (
            table.at("program").and_then(|field| field.program()),
            table.get("args"),
        ) {
            (Some(program), arguments) => Self {
                program,
                arguments: arguments.unwrap_or_default(),
            },
            (None, arguments) => Self {
                arguments: arguments.unwrap_or(usual.arguments),
                ..usual
            },
        }
    }

    pub async fn speak(&self, text: &str, loader: &Blocking<()>) -> Result<Packet, String> {
        let Self { program, arguments } = self.clone();
        let speak = async {
            let process = loader
                .run(move |()| Process::start(&program, &arguments))
                .await
                .map_err(|error| error.to_string())?;
            let process = process.map_err(|error| error.to_string())?;
            let finished = process
                .finish(text.as_bytes(), MAX_WAV_BYTES)
                .await
                .map_err(|error| error.to_string())?;
            if !finished.status.success() {
                return Err(format!(
                    "{}: {}",
                    finished.status,
                    excerpt(&String::from_utf8_lossy(&finished.stderr))
                ));
            }
            loader
                .run(|()| decode_clip(Cursor::new(finished.stdout)))
                .await
                .map_err(|error| error.to_string())?
        };
        let spoken = tokio::time::timeout(TIMEOUT, speak)
            .await
            .unwrap_or_else(|_| Err("it took too long".into()));
        spoken.map_err(|cause| format!("{} gave no speech: {cause}", self.program.display()))
    }

    /// What stands in for speech where none can be made.
    pub fn tone() -> Packet {
        chime(&[587.3, 740.0, 587.3])
    }
}
