//! Configuration keys. Each is declared once, beside the code that reads it.
//!
//! The check for unknown keys, the default, the JSON Schema and the table in the manual all come
//! from that declaration. The doc comment is the key's description, written for an integrator.
//!
//! ```text
//! keys! {
//!     pub const KEYS;
//!     /// The least important messages to log.
//!     LEVEL = Key::new("level", Type::Choice(|| words(LEVELS))).default_text("info");
//!     /// How many calls run at once.
//!     WORKERS = Key::new("workers", Type::Integer(1, 256)).default_integer(4);
//!     /// The id by which the cloud knows the speaker.
//!     ID = Key::new("id", Type::Text).default_described("derived from the board");
//! }
//!
//! let table = main.section("log", KEYS);
//! let level = table.choice(LEVEL, LEVELS);
//! let workers: Option<usize> = table.integer(WORKERS);
//! let id: Option<String> = table.get(ID);
//! ```
//!
//! `get`, `flag`, `integer` and `choice` give the default of a key that is absent. They give
//! `None` where there is no default, and where the value is wrong, which they report.

use serde_json::Value;

/// One key of a table in the configuration.
#[derive(Clone, Copy, Debug)]
pub struct Key {
    pub name: &'static str,
    pub value_type: Type,
    pub default: DefaultValue,
    /// One or two sentences of Markdown.
    pub description: &'static str,
}

/// What a key's value may be.
#[derive(Clone, Copy, Debug)]
pub enum Type {
    /// Any value, such as one that is computed by an expression.
    Any,
    Text,
    Boolean,
    Number,
    /// A number from the first to the second. Either may be infinite.
    NumberWithin(f64, f64),
    /// A whole number from the first to the second.
    Integer(i64, i64),
    /// A text or a whole number.
    Id,
    Duration,
    /// Such as `"10/min"`.
    Rate,
    /// An expression that gives true or false.
    Condition,
    /// A text, or a table that says where the text is kept.
    Secret,
    /// One of a few words. See [`words`].
    Choice(fn() -> Vec<&'static str>),
    /// A table with these keys, and its name in the schema. Tables may contain themselves.
    Table(&'static str, fn() -> Vec<Key>),
    List(&'static Type),
    /// A table whose keys are the integrator's to choose.
    Map(&'static Type),
    AnyOf(&'static [Type]),
}

/// What counts when a key is absent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DefaultValue {
    None,
    /// The key must be there.
    Required,
    Text(&'static str),
    Integer(i64),
    Boolean(bool),
    /// The reader works it out. These words tell the integrator how.
    Described(&'static str),
}

impl Key {
    pub const fn new(name: &'static str, value_type: Type) -> Self {
        Self {
            name,
            value_type,
            default: DefaultValue::None,
            description: "",
        }
    }

    pub const fn required(self) -> Self {
        self.with_default(DefaultValue::Required)
    }

    /// The default of a text, a word or a duration, as it would be written between quotes.
    pub const fn default_text(self, text: &'static str) -> Self {
        self.with_default(DefaultValue::Text(text))
    }

    pub const fn default_integer(self, number: i64) -> Self {
        self.with_default(DefaultValue::Integer(number))
    }

    pub const fn default_boolean(self, flag: bool) -> Self {
        self.with_default(DefaultValue::Boolean(flag))
    }

    pub const fn default_described(self, words: &'static str) -> Self {
        self.with_default(DefaultValue::Described(words))
    }

    const fn with_default(self, default: DefaultValue) -> Self {
        Self { default, ..self }
    }
}

/// The words of a table of choices, for [`Type::Choice`].
pub fn words<T>(choices: &[(&'static str, T)]) -> Vec<&'static str> {
    choices.iter().map(|(word, _)| *word).collect()
}

/// What a table can be asked for: a declared [`Key`], or a name that is known only at run time.
pub trait KeyName: Copy {
    fn name(&self) -> &str;

    fn default_value(&self) -> Option<Value> {
        None
    }
}

impl KeyName for Key {
    fn name(&self) -> &str {
        self.name
    }

    fn default_value(&self) -> Option<Value> {
        match self.default {
            DefaultValue::Text(text) => Some(text.into()),
            DefaultValue::Integer(number) => Some(number.into()),
            DefaultValue::Boolean(flag) => Some(flag.into()),
            DefaultValue::None | DefaultValue::Required | DefaultValue::Described(_) => None,
        }
    }
}

impl<T: AsRef<str> + ?Sized> KeyName for &T {
    fn name(&self) -> &str {
        (*self).as_ref()
    }
}

/// Declares a constant for each key, and a list of them all. The module's doc has an example.
macro_rules! keys {
    (
        $(#[$list_attribute:meta])*
        $list_visibility:vis const $list:ident;
        $($(#[doc = $line:literal])+ $visibility:vis $name:ident = $key:expr;)*
    ) => {
        $(#[$list_attribute])*
        $list_visibility const $list: &[$crate::config::Key] = &[$($name),*];

        $(
            $(#[doc = $line])+
            $visibility const $name: $crate::config::Key = $crate::config::Key {
                description: concat!($($line),+).trim_ascii_start(),
                ..$key
            };
        )*
    };
}

pub(crate) use keys;
