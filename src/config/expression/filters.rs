//! Limits for those of MiniJinja's filters whose cost its fuel does not bound in advance.

use std::fmt::{self, Write};

use minijinja::value::{Kwargs, Rest, ValueOrKwargs};
use minijinja::{Environment, Error, ErrorKind, State, Value};

use super::size::Budget;

/// Bytes of arguments that a filter can read again for the price of one instruction.
const REREAD_BYTES_PER_FUEL: u64 = 1024;
/// The longest text from `pprint` or `debug`. Indentation makes it far larger than its value.
const MAX_PRINTED_BYTES: usize = 1 << 16;

/// The filters that read their arguments again for each item, or each character, of their input.
pub const PER_ITEM_FILTERS: &[&str] = &[
    "groupby",
    "join",
    "map",
    "max",
    "min",
    "reject",
    "rejectattr",
    "select",
    "selectattr",
    "sort",
    "sum",
    "trim",
    "unique",
];

pub fn add_to(environment: &mut Environment<'static>) {
    environment.add_filter("format", format);
    environment.add_filter("sum", sum);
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
    let mut size = Budget::default();
    for argument in arguments.iter() {
        size.spend(argument)?;
    }

    pay(state, size.bytes(), named.max(1))?;
    minijinja::filters::format(state, pattern, arguments)
}

/// `sum`, which copies what it has so far again and again when it joins lists or texts.
fn sum(
    state: &State<'_, '_>,
    items: Value,
    attribute: Option<&str>,
    start: Option<Value>,
    named: Kwargs,
) -> Result<Value, Error> {
    let named_start: Option<Value> = named.peek("start")?;
    if start
        .iter()
        .chain(&named_start)
        .any(|start| !start.is_number())
    {
        pay(
            state,
            Budget::measure(&items)?.bytes(),
            items.len().unwrap_or(1),
        )?;
    }
    minijinja::filters::sum(state, items, attribute, start, named)
}

/// Pays for one of [`PER_ITEM_FILTERS`]. `operands` holds its input and then its arguments.
pub fn pay_per_item(state: &State<'_, '_>, operands: &Value) -> Result<bool, Error> {
    let mut operands = operands.try_iter()?;
    let items = operands.next().and_then(|input| input.len()).unwrap_or(1);

    let mut size = Budget::default();
    for argument in operands {
        size.spend(&argument)?;
    }
    pay(state, size.bytes(), items)?;
    Ok(true)
}

/// Takes the fuel for reading `bytes` a number of times.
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
