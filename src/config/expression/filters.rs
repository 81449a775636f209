//! Limits for those of MiniJinja's filters whose cost its fuel does not bound in advance.

use std::borrow::Cow;
use std::fmt::{self, Write};

use minijinja::value::{Rest, StringInput, ValueOrKwargs};
use minijinja::{Environment, Error, ErrorKind, State, Value};

use super::size::Budget;

/// Bytes of arguments that a filter can read again for the price of one instruction.
const REREAD_BYTES_PER_FUEL: u64 = 1024;
/// The longest text from `pprint` or `debug`. Indentation makes it far larger than its value.
const MAX_PRINTED_BYTES: usize = 1 << 16;

pub fn add_to(environment: &mut Environment<'static>) {
    environment.add_filter("format", format);
    environment.add_filter("map", map);
    environment.add_filter("trim", trim);
    environment.add_filter("pprint", |value: &Value| print(value));
    environment.add_function("debug", |values: Rest<Value>| match &values[..] {
        [value] => print(value),
        values => print(&values),
    });
}

/// `format`, in which each `%(name)s` can write the same argument once more.
fn format(
    state: &mut State<'_, '_>,
    pattern: &Value,
    arguments: Rest<ValueOrKwargs>,
) -> Result<Value, Error> {
    let named = pattern.as_str().unwrap_or_default().matches("%(").count();
    pay_for_rereading(state, &arguments, named.max(1))?;
    minijinja::filters::format(state, pattern, arguments)
}

/// `map`, which gives its arguments to another filter once for each item.
fn map(
    state: &mut State<'_, '_>,
    list: Value,
    arguments: Rest<ValueOrKwargs>,
) -> Result<Vec<Value>, Error> {
    pay_for_rereading(state, &arguments, list.len().unwrap_or(1))?;
    minijinja::filters::map(state, list, arguments)
}

/// `trim`, which searches `characters` once for each character that it removes.
fn trim(
    state: &State<'_, '_>,
    text: StringInput<'_>,
    characters: Option<Cow<'_, str>>,
) -> Result<Value, Error> {
    let bytes = characters.as_deref().map_or(0, str::len);
    pay(state, bytes, text.as_str().len())?;
    Ok(minijinja::filters::trim(text, characters))
}

fn pay_for_rereading(
    state: &State<'_, '_>,
    arguments: &[ValueOrKwargs],
    times: usize,
) -> Result<(), Error> {
    let mut size = Budget::default();
    for argument in arguments {
        size.spend(argument)?;
    }
    pay(state, size.bytes(), times)
}

fn pay(state: &State<'_, '_>, bytes: usize, times: usize) -> Result<(), Error> {
    state.consume_fuel((bytes as u64).saturating_mul(times as u64) / REREAD_BYTES_PER_FUEL)
}

fn print(value: &impl fmt::Debug) -> Result<String, Error> {
    let mut printed = LimitedText::default();
    write!(printed, "{value:#?}").map_err(|_| {
        let detail = format!("the text is longer than the limit of {MAX_PRINTED_BYTES} bytes");
        Error::new(ErrorKind::InvalidOperation, detail)
    })?;
    Ok(printed.0)
}

/// A text that refuses to grow past [`MAX_PRINTED_BYTES`].
#[derive(Default)]
struct LimitedText(String);

impl Write for LimitedText {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > MAX_PRINTED_BYTES {
            return Err(fmt::Error);
        }
        self.0.push_str(text);
        Ok(())
    }
}
