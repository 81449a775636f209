//! `speakerd init`: answers, from flags or questions, become a configuration and its secret files.

mod files;
mod questions;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use files::NewFile;
use serde_json::{Map, Value, json};

use super::{Failure, Options, Outcome, note, plugins, print};
use crate::config::{DEFAULT_CONFIG, Secret, toml_lines};
use crate::tools::Plugin;

#[derive(Args)]
#[command(after_help = "With any of these options but --force, nothing is asked.")]
pub struct Arguments {
    #[command(flatten)]
    answers: Answers,
    /// Ask nothing, and take the default for whatever is not given
    #[arg(long, short)]
    yes: bool,
    /// Replace existing files; each is kept with .bak added to its name
    #[arg(long)]
    force: bool,
}

#[derive(Args, Default, PartialEq)]
struct Answers {
    /// What the speaker is called
    #[arg(long)]
    name: Option<String>,
    /// en-US or zh-CN
    #[arg(long)]
    language: Option<String>,
    /// The id by which the cloud knows it [default: derived from the board]
    #[arg(long)]
    id: Option<String>,
    /// xiaozhi, joyinside, xiaozhi-envelope or none [default: none]
    #[arg(long)]
    protocol: Option<String>,
    /// The cloud's WebSocket
    #[arg(long)]
    url: Option<String>,
    /// Xiaozhi: where to bootstrap and activate
    #[arg(long, value_name = "URL")]
    ota_url: Option<String>,
    /// JoyInside: its HTTP API
    #[arg(long, value_name = "URL")]
    api_url: Option<String>,
    /// Copy the token from this file; /dev/stdin works
    #[arg(long, value_name = "PATH")]
    token_file: Option<PathBuf>,
    /// JoyInside: copy the access key from this file
    #[arg(long, value_name = "PATH")]
    access_key_file: Option<PathBuf>,
    /// JoyInside: copy the secret key from this file
    #[arg(long, value_name = "PATH")]
    secret_key_file: Option<PathBuf>,
    /// JoyInside: a device that is already registered
    #[arg(long, value_name = "ID")]
    bot_id: Option<String>,
    /// JoyInside: with --app-id or --product-id, to register this device
    #[arg(long, value_name = "ID")]
    vendor_id: Option<String>,
    /// JoyInside: the application to register with
    #[arg(long, value_name = "ID")]
    app_id: Option<String>,
    /// JoyInside: the product to register as
    #[arg(long, value_name = "ID")]
    product_id: Option<String>,
    /// Sound hardware that has a plugin; it sets the card's name too
    #[arg(long)]
    board: Option<Board>,
    /// The microphone: an ALSA name, or none
    #[arg(long, value_name = "NAME")]
    capture: Option<String>,
    /// The loudspeaker: an ALSA name, or none
    #[arg(long, value_name = "NAME")]
    playback: Option<String>,
    /// What starts a conversation: button, hold or always
    #[arg(long)]
    listen: Option<String>,
    /// Add a plugin, such as bme280 or relay,name=lamp,line=GPIO27; it may be repeated
    #[arg(long = "plugin", value_name = "NAME[,KEY=VALUE]...")]
    plugins: Vec<String>,
    /// By the key that each has under [cloud].
    #[arg(skip)]
    secrets: BTreeMap<&'static str, String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Board {
    #[value(name = "respeaker-2mic")]
    Respeaker,
    Max98357a,
}

impl Board {
    /// Its plugin, and the id that its overlay gives the sound card.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Respeaker => ("respeaker-2mic", "seeed2micvoicec"),
            Self::Max98357a => ("max98357a", "MAX98357A"),
        }
    }
}

pub fn run(
    Arguments {
        mut answers,
        yes,
        force,
    }: Arguments,
    options: &Options,
) -> Outcome {
    let config = options.locations().config;
    let asks = !yes && answers == Answers::default();
    let leave_to_replace = |path: &Path| {
        let question = format!("{} exists. Replace it, and keep a copy?", path.display());
        if force || (asks && questions::agree(&question)?) {
            Ok(())
        } else {
            Err(files::refusal(path))
        }
    };
    // Before the questions, so that nobody answers them in vain.
    if files::is_customised(&config) {
        leave_to_replace(&config)?;
    }
    if asks {
        questions::fill(&mut answers)?;
    }
    answers.read_secrets()?;
    let text = answers.to_toml(&plugins::available(options))?;
    files::check(&config, &text)?;
    let secrets = answers
        .secrets
        .iter()
        .map(|(key, secret)| NewFile::secret(config.with_file_name(key), secret));
    let secrets: Vec<NewFile> = secrets.collect();
    secrets
        .iter()
        .filter(|file| file.replaces_something())
        .try_for_each(|file| leave_to_replace(&file.path))?;
    // The configuration goes last, so that it never names a secret that is not there.
    let written = secrets
        .into_iter()
        .chain([NewFile::plain(config.clone(), text)])
        .map(|file| file.write());
    print(written.collect::<Outcome<Vec<_>>>()?.join("\n"))?;
    let (_, warnings) = options.load()?;
    if !warnings.is_empty() {
        note(warnings);
    }
    print(match config == Path::new(DEFAULT_CONFIG) {
        true => "Next: sudo systemctl restart speakerd && sudo speakerd doctor".to_owned(),
        false => format!("Next: speakerd doctor --config {}", config.display()),
    })
}

impl Answers {
    fn read_secrets(&mut self) -> Outcome {
        let files = [
            ("token", &self.token_file),
            ("access_key", &self.access_key_file),
            ("secret_key", &self.secret_key_file),
        ];
        for (key, path) in files
            .into_iter()
            .filter_map(|(key, path)| Some((key, path.clone()?)))
        {
            let secret = Secret::File(path.clone())
                .read()
                .map_err(|error| Failure::Message(error.to_string()))?;
            if secret.is_empty() {
                return Err(Failure::Message(format!("{} is empty", path.display())));
            }
            self.secrets.insert(key, secret);
        }
        Ok(())
    }

    fn to_toml(&self, available: &[Plugin]) -> Outcome<String> {
        let mut cloud = members(json!({
            "protocol": self.protocol, "url": self.url, "ota_url": self.ota_url, "api_url": self.api_url,
            "bot_id": self.bot_id, "vendor_id": self.vendor_id, "app_id": self.app_id, "product_id": self.product_id,
        }));
        cloud.extend(
            self.secrets
                .keys()
                .map(|&key| (key.to_owned(), json!({ "file": key }))),
        );
        if self.protocol.is_none() && !cloud.is_empty() {
            return Err(Failure::Message(
                "a cloud's settings need --protocol too".into(),
            ));
        }
        cloud.entry("protocol").or_insert("none".into());
        let card = self
            .board
            .map(|board| format!("plughw:CARD={},DEV=0", board.names().1));
        let microphone = card
            .as_deref()
            .filter(|_| self.board == Some(Board::Respeaker));
        let audio = json!({
            "capture": self.capture.as_deref().or(microphone).unwrap_or("default"),
            "playback": self.playback.as_deref().or(card.as_deref()).unwrap_or("default"),
        });
        let sections = [
            (
                "speaker",
                members(json!({ "name": self.name, "language": self.language, "id": self.id })),
            ),
            ("cloud", cloud),
            ("audio", members(audio)),
            ("conversation", members(json!({ "listen": self.listen }))),
        ];
        let sections = sections.iter().filter(|(_, members)| !members.is_empty());
        let mut parts = vec![HEADER.to_owned()];
        parts.extend(sections.map(|(name, members)| format!("[{name}]\n{}", toml_lines(members))));
        for wish in self.implied_plugins().chain(self.plugins.iter().cloned()) {
            parts.push(usage(&wish, available)?);
        }
        Ok(parts.join("\n"))
    }

    /// `core` and the board's, unless `--plugin` names them.
    fn implied_plugins(&self) -> impl Iterator<Item = String> {
        let holds = self
            .listen
            .as_ref()
            .is_some_and(|listen| listen.eq_ignore_ascii_case("hold"));
        let board = self.board.map(|board| match board {
            Board::Respeaker if holds => format!("{},button=hold", board.names().0),
            _ => board.names().0.to_owned(),
        });
        let name = |wish: &String| {
            wish.split(',')
                .next()
                .unwrap_or_default()
                .trim()
                .to_lowercase()
        };
        let implied = std::iter::once("core".to_owned()).chain(board);
        implied.filter(move |implied| !self.plugins.iter().any(|wish| name(wish) == name(implied)))
    }
}

const HEADER: &str = "\
# Check a change with `speakerd check`, and apply it with `systemctl reload speakerd`.
# `speakerd plugins` lists what else there is. Your own tools go in tools.d/.
";

fn members(object: Value) -> Map<String, Value> {
    let mut members = object.as_object().cloned().unwrap_or_default();
    members.retain(|_, value| !value.is_null());
    members
}

/// `relay,line=GPIO27` as a `[[plugin]]` table. A setting that is no text is read as TOML, so `0x76` is a number.
fn usage(wish: &str, available: &[Plugin]) -> Outcome<String> {
    let mut parts = wish.split(',');
    let plugin = plugins::find(available, parts.next().unwrap_or_default())?;
    let mut settings = Map::new();
    for part in parts {
        let (key, text) = part
            .split_once('=')
            .map(|(key, text)| (key.trim(), text.trim()))
            .unwrap_or((part, ""));
        let Some(schema) = plugin
            .settings
            .get(key)
            .filter(|schema| schema["writeOnly"] != true)
        else {
            let name = &plugin.name;
            return Err(Failure::Message(format!(
                "--plugin cannot set `{key}` for {name}; see `speakerd plugins {name}`"
            )));
        };
        let typed = text
            .parse::<toml::Value>()
            .ok()
            .filter(|_| schema["type"] != "string");
        settings.insert(
            key.to_owned(),
            typed.map_or_else(|| text.into(), |value| json!(value)),
        );
    }
    Ok(Plugin::usage(&plugin.name, &settings))
}
