//! Reads the keys of one table of the configuration.

use std::fmt::Display;
use std::ops::RangeInclusive;

use super::{Data, Entry, Field, FromField, Key, KeyName, Node, Problem, Type, closest};

/// A table, with the field that holds it.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    pub field: Field<'a>,
    entries: &'a [Entry],
}

impl<'a> Field<'a> {
    /// A table that may hold the given keys. Any other key is reported.
    pub fn table(self, keys: &[impl KeyName]) -> Option<Table<'a>> {
        let table = self.table_with_any_keys()?;
        table.allow_only("key", keys);
        Some(table)
    }

    /// A table whose keys are the user's to choose, or depend on one of its values.
    pub fn table_with_any_keys(self) -> Option<Table<'a>> {
        match &self.node.data {
            Data::Table(entries) => Some(Table::new(self, entries)),
            _ => self.expected("a table"),
        }
    }
}

impl<'a> Table<'a> {
    fn new(field: Field<'a>, entries: &'a [Entry]) -> Self {
        Self { field, entries }
    }

    /// The table under `key`, or an empty one where it is absent.
    pub fn section(self, key: impl KeyName, keys: &[impl KeyName]) -> Table<'a> {
        let section = self.at(key).and_then(|field| field.table(keys));
        section.unwrap_or(Table::new(self.field, &[]))
    }

    /// Reports every entry that is not one of `keys`, as an "unknown {what}".
    pub fn allow_only(self, what: &str, keys: &[impl KeyName]) {
        let names = || keys.iter().map(KeyName::name);

        for entry in self.entries {
            if !names().any(|name| name == entry.key) {
                let problem = Problem::unknown(&entry.place, what, &entry.key, names());
                self.field.problems.add(problem);
            }
        }
    }

    pub fn fields(self) -> impl Iterator<Item = Field<'a>> {
        self.entries.iter().map(move |entry| Field {
            key: &entry.key,
            node: &entry.node,
            ..self.field
        })
    }

    /// The fields of the table under `key`, if there is one.
    pub fn fields_of(self, key: impl KeyName) -> std::vec::IntoIter<Field<'a>> {
        let table = self.at(key).and_then(Field::table_with_any_keys);
        let fields: Vec<_> = table.into_iter().flat_map(Table::fields).collect();
        fields.into_iter()
    }

    /// The items of the list under `key`, if there is one.
    pub fn items_of(self, key: impl KeyName) -> std::vec::IntoIter<Field<'a>> {
        let items: Vec<_> = self.at(key).into_iter().flat_map(Field::items).collect();
        items.into_iter()
    }

    /// The field that is written under `key`. It does not look at the key's default.
    pub fn at(self, key: impl KeyName) -> Option<Field<'a>> {
        self.fields().find(|field| field.key == key.name())
    }

    pub fn has(self, key: impl KeyName) -> bool {
        self.at(key).is_some()
    }

    /// Like [`Table::at`], and reports a missing key.
    pub fn require_field(self, key: impl KeyName) -> Option<Field<'a>> {
        let field = self.at(key);
        if field.is_none() {
            self.field.problems.add(self.missing(key.name()));
        }
        field
    }

    fn missing(self, key: &str) -> Problem {
        // Stricter than a suggestion, or `cert_file` would pass for a misspelt `key_file`.
        let is_typo = |entry: &&Entry| {
            closest(&entry.key, [key]).is_some() && strsim::osa_distance(&entry.key, key) <= 2
        };

        // A typo gets the same words as in `allow_only`, so that it is reported once.
        match self.entries.iter().find(is_typo) {
            Some(typo) => Problem::unknown(&typo.place, "key", &typo.key, [key]),
            None => Problem::error(self.field.place(), format!("`{key}` is missing here")),
        }
    }

    /// Reads the key's value, or else its default, with `read`.
    pub fn read<T>(
        self,
        key: impl KeyName,
        read: impl FnOnce(Field<'_>) -> Option<T>,
    ) -> Option<T> {
        if let Some(field) = self.at(key) {
            return read(field);
        }

        let default = Node::from_json(key.default_value()?, self.field.place());
        read(Field {
            key: key.name(),
            node: &default,
            problems: self.field.problems,
        })
    }

    pub fn get<T: FromField>(self, key: impl KeyName) -> Option<T> {
        self.read(key, T::from_field)
    }

    /// Like [`Table::get`], and reports a missing key.
    pub fn require<T: FromField>(self, key: impl KeyName) -> Option<T> {
        self.require_field(key)?.parse()
    }

    /// A boolean, which is false where the key has neither a value nor a default.
    pub fn flag(self, key: impl KeyName) -> bool {
        self.get(key).unwrap_or(false)
    }

    /// A whole number in the range that the key declares.
    pub fn integer<T: TryFrom<i64>>(self, key: Key) -> Option<T> {
        let range = match key.value_type {
            Type::Integer(lowest, highest) => lowest..=highest,
            _ => i64::MIN..=i64::MAX,
        };

        self.read(key, |field| {
            let number = field.within(range)?;
            T::try_from(number)
                .ok()
                .or_else(|| field.expected("a smaller number"))
        })
    }

    /// A whole number in a range that is known only at run time.
    pub fn within<T: TryFrom<i64> + PartialOrd + Display>(
        self,
        key: impl KeyName,
        range: RangeInclusive<T>,
    ) -> Option<T> {
        self.read(key, |field| field.within(range))
    }

    /// What the chosen word stands for.
    pub fn choice<T: Copy>(self, key: impl KeyName, choices: &[(&str, T)]) -> Option<T> {
        self.read(key, |field| field.choice(choices))
    }

    /// Reports each of `keys` that is present, as "`key` {reason}".
    pub fn forbid(self, keys: &[impl KeyName], reason: &str) {
        for field in keys.iter().filter_map(|key| self.at(*key)) {
            field.error(format!("`{}` {reason}", field.key));
        }
    }
}
