//! The table `wake_word` in `[conversation]`.

use std::path::PathBuf;

use micro_wake_word::Model;
use url::Url;

use crate::config::{Field, FromField, Key, Table, Type, keys};

keys! {
    const KEYS;
    /// A microWakeWord manifest: the `.json` file that names a `.tflite` file.
    MODEL = Key::new("model", Type::Text);
    /// The score above which the word counts as said; more than 0 and less than 1. A lower one
    /// hears more words, and wakes more often by mistake.
    CUTOFF = Key::new("cutoff", Type::NumberWithin(0.0, 1.0)).default_described("the manifest's");
    /// In place of `model`: the address of a Wyoming server, such as `"tcp://127.0.0.1:10400"`.
    WYOMING = Key::new("wyoming", Type::Text);
    /// Which of the Wyoming server's words to listen for, such as `"okay_nabu"`.
    NAME = Key::new("name", Type::Text).default_described("the server's choice");
}

/// Where the wake word is detected.
#[derive(Clone, Debug, PartialEq)]
pub enum WakeWord {
    Model {
        manifest: PathBuf,
        cutoff: Option<f32>,
    },
    Wyoming {
        url: Url,
        name: Option<String>,
    },
}

impl WakeWord {
    /// The type of the key that holds this table.
    pub const TYPE: Type = Type::Table("wake_word", || KEYS.to_vec());
}

impl FromField for WakeWord {
    fn from_field(field: Field<'_>) -> Option<Self> {
        let table = field.table(KEYS)?;
        match table.at(WYOMING) {
            Some(address) => read_wyoming(table, address),
            None => read_model(table),
        }
    }
}

fn read_wyoming(table: Table<'_>, address: Field<'_>) -> Option<WakeWord> {
    table.forbid(&[MODEL, CUTOFF], "does not go with `wyoming`");

    match Url::parse(&address.parse::<String>()?) {
        Ok(url) if url.scheme() == "tcp" && url.has_host() && url.port().is_some() => {
            let name = table.get(NAME);
            Some(WakeWord::Wyoming { url, name })
        }
        _ => address.expected("an address such as \"tcp://127.0.0.1:10400\""),
    }
}

fn read_model(table: Table<'_>) -> Option<WakeWord> {
    table.forbid(&[NAME], "goes with `wyoming`");
    let cutoff = table.read(CUTOFF, read_cutoff);
    let field = table.require_field(MODEL)?;
    let manifest: PathBuf = field.parse()?;

    // A configuration is often checked on another machine than the one that has the model.
    match Model::load(&manifest, cutoff) {
        Err(error) if manifest.exists() => field.error_if_strict(error.to_string()),
        Err(error) => field.warn(error.to_string()),
        Ok(_) => {}
    }
    Some(WakeWord::Model { manifest, cutoff })
}

fn read_cutoff(field: Field<'_>) -> Option<f32> {
    match field.parse::<f64>()? {
        cutoff if 0.0 < cutoff && cutoff < 1.0 => Some(cutoff as f32),
        _ => field.expected("a score between 0 and 1"),
    }
}
