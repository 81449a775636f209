//! One Jinja expression: checked when the configuration is read, evaluated over a [`Scope`] of plain data.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use minijinja::value::ValueKind;
use minijinja::{Environment, ErrorKind, UndefinedBehavior};
use serde_json::{Map, Number, Value};

use super::{Field, Problem, functions, lookalikes};

/// Instructions that one expression may take. The longest datasheet formula needs a few hundred.
const FUEL: u64 = 20_000;
/// It bounds the depth of what is compiled, and with that the stack.
const MAX_BYTES: usize = 2048;
/// Items in a computed list; as many as a device may return bytes.
const MAX_ITEMS: usize = 1 << 20;

/// Offered as suggestions. Whether a filter exists is asked of minijinja itself.
const FILTERS: &[&str] = &[
    "abs",
    "batch",
    "bool",
    "default",
    "first",
    "float",
    "format",
    "int",
    "items",
    "join",
    "last",
    "length",
    "lines",
    "list",
    "lower",
    "map",
    "max",
    "min",
    "reject",
    "rejectattr",
    "replace",
    "reverse",
    "round",
    "select",
    "selectattr",
    "slice",
    "sort",
    "split",
    "string",
    "sum",
    "title",
    "trim",
    "unique",
    "upper",
    "zip",
];

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_fuel(Some(FUEL));
    functions::add_to(&mut environment);
    environment
});

/// The names that an expression may use at its place in a file.
#[derive(Clone, Default)]
pub struct Names {
    /// Those whose values come with each call.
    pub variables: Vec<String>,
    /// Those whose values are known now: a plugin's settings. An unset one is `null`.
    pub constants: Map<String, Value>,
}

/// The values of names during one call.
#[derive(Clone, Default)]
pub struct Scope(BTreeMap<String, minijinja::Value>);

impl Scope {
    pub fn set(&mut self, name: &str, value: &Value) {
        self.0.insert(name.to_owned(), from_json(value));
    }

    pub fn may_hold_text(&self, name: &str) -> bool {
        self.0
            .get(name)
            .is_some_and(|value| !matches!(value.kind(), ValueKind::Bool | ValueKind::Number))
    }

    pub fn unset(&mut self, name: &str) {
        self.0.remove(name);
    }
}

impl From<&Map<String, Value>> for Scope {
    fn from(values: &Map<String, Value>) -> Self {
        Self(
            values
                .iter()
                .map(|(name, value)| (name.clone(), from_json(value)))
                .collect(),
        )
    }
}

/// Kept as text: compiling takes microseconds, and thousands of compiled expressions would take megabytes.
#[derive(Clone, Debug)]
pub struct Expression {
    pub source: String,
    pub variables: Vec<String>,
    constants: Vec<(String, minijinja::Value)>,
}

impl Expression {
    pub fn read(source: &str, field: Field<'_>, names: &Names) -> Option<Self> {
        if source.len() > MAX_BYTES {
            field.error(format!(
                "this expression is longer than the limit of {MAX_BYTES} bytes; split it with `let`"
            ));
            return None;
        }
        let report = |error: &minijinja::Error| {
            let plain =
                || Problem::error(field.place(), format!("in `{source}`: {}", describe(error)));
            field.problems.add(
                lookalikes::blame(field.place(), "this expression", source).unwrap_or_else(plain),
            );
        };
        ENVIRONMENT
            .compile_expression(source)
            .inspect_err(report)
            .ok()?;
        let mut expression = Self {
            source: source.to_owned(),
            variables: Vec::new(),
            constants: Vec::new(),
        };
        let mut sound = true;
        let mut unknown = |what, name: &str, known: Vec<&str>| {
            field
                .problems
                .add(Problem::unknown(field.place(), what, name, known));
            sound = false;
        };
        let functions = || ENVIRONMENT.globals().map(|(name, _)| name);
        let mut state = ENVIRONMENT.empty_state();
        let is_unknown =
            |error: Option<minijinja::Error>, kind| error.is_some_and(|error| error.kind() == kind);
        for (role, word) in words(source) {
            match role {
                Role::Function if !functions().any(|function| function == word) => {
                    unknown("function", word, functions().collect());
                }
                Role::Filter
                    if is_unknown(
                        state.apply_filter(word, &[]).err(),
                        ErrorKind::UnknownFilter,
                    ) =>
                {
                    unknown("filter", word, FILTERS.to_vec());
                }
                Role::Test
                    if is_unknown(state.perform_test(word, &[]).err(), ErrorKind::UnknownTest) =>
                {
                    unknown(
                        "test",
                        word,
                        vec![
                            "defined",
                            "undefined",
                            "none",
                            "number",
                            "string",
                            "even",
                            "odd",
                        ],
                    );
                }
                Role::Name if names.variables.iter().any(|name| name == word) => {
                    expression.variables.push(word.into())
                }
                Role::Name => match names.constants.get(word) {
                    Some(Value::Null) => expression
                        .constants
                        .push((word.into(), minijinja::Value::UNDEFINED)),
                    Some(value) => expression.constants.push((word.into(), from_json(value))),
                    None => {
                        let known = names.variables.iter().chain(names.constants.keys());
                        unknown("name", word, known.map(String::as_str).collect());
                    }
                },
                _ => {}
            }
        }
        sound.then_some(expression)
    }

    /// `None` where the value is undefined.
    pub fn value(&self, scope: &Scope) -> Result<Option<Value>, String> {
        let value = self.evaluate(scope)?;
        if value.is_undefined() {
            Ok(None)
        } else {
            to_json(&value)
                .map(Some)
                .map_err(|cause| self.failure(cause))
        }
    }

    /// False, too, where it cannot be worked out because one of its names is undefined.
    pub fn is_true(&self, scope: &Scope) -> Result<bool, String> {
        match self.evaluate(scope) {
            Err(_)
                if self
                    .variables
                    .iter()
                    .any(|name| !scope.0.contains_key(name)) =>
            {
                Ok(false)
            }
            Err(_) if self.constants.iter().any(|(_, value)| value.is_undefined()) => Ok(false),
            other => other.map(|value| value.is_true()),
        }
    }

    fn evaluate(&self, scope: &Scope) -> Result<minijinja::Value, String> {
        // Undefined is said outright, or an absent parameter `text` would stand for the function of that name.
        let variables = self
            .variables
            .iter()
            .map(|name| (name.clone(), scope.0.get(name).cloned().unwrap_or_default()));
        let context = minijinja::Value::from_pairs(variables.chain(self.constants.iter().cloned()));
        let value = ENVIRONMENT
            .compile_expression(&self.source)
            .and_then(|compiled| compiled.eval(context));
        value.map_err(|error| self.failure(&describe(&error)))
    }

    fn failure(&self, cause: &str) -> String {
        format!("`{}` cannot be worked out: {cause}", self.source)
    }
}

fn describe(error: &minijinja::Error) -> String {
    error
        .detail()
        .map_or_else(|| error.kind().to_string(), str::to_owned)
}

/// Words that an expression does not read as a name.
pub const KEYWORDS: &[&str] = &[
    "and", "or", "not", "in", "is", "if", "else", "true", "false", "none", "True", "False", "None",
];

enum Role {
    Name,
    Function,
    Filter,
    Test,
}

/// The words of a valid expression that must be known. minijinja's own list of names misses the `raw` of `raw[0:2]`.
fn words(source: &str) -> impl Iterator<Item = (Role, &str)> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut previous = "";
    let mut resume = 0;
    unquoted(source).filter_map(move |(start, c)| {
        if start < resume || c.is_whitespace() {
            return None;
        }
        let rest = &source[start..];
        resume = start
            + if is_word(c) {
                rest.find(|c| !is_word(c)).unwrap_or(rest.len())
            } else {
                c.len_utf8()
            };
        let (word, after) = (&source[start..resume], source[resume..].trim_start());
        if (previous, word) == ("is", "not") {
            return None;
        }
        let names_argument = after.starts_with('=') && !after.starts_with("==");
        let role = match std::mem::replace(&mut previous, word) {
            _ if !is_word(c) || c.is_ascii_digit() || names_argument => return None,
            "." => return None,
            "|" => Role::Filter,
            "is" => Role::Test,
            _ if KEYWORDS.contains(&word) => return None,
            _ if after.starts_with('(') => Role::Function,
            _ => Role::Name,
        };
        Some((role, word))
    })
}

/// The characters of an expression that are not inside a string.
pub(super) fn unquoted(source: &str) -> impl Iterator<Item = (usize, char)> {
    let mut quote = None;
    let mut escaped = false;
    source.char_indices().filter(move |&(_, c)| {
        let outside = quote.is_none();
        match quote {
            Some(_) if escaped => escaped = false,
            Some(_) if c == '\\' => escaped = true,
            Some(open) if c == open => quote = None,
            None if c == '"' || c == '\'' => quote = Some(c),
            _ => {}
        }
        outside
    })
}

fn from_json(value: &Value) -> minijinja::Value {
    match value {
        Value::Null => ().into(),
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => {
            let whole = number
                .as_i64()
                .map(Into::into)
                .or_else(|| number.as_u64().map(Into::into));
            whole.unwrap_or_else(|| number.as_f64().into())
        }
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(from_json).collect::<Vec<_>>().into(),
        Value::Object(members) => minijinja::Value::from_pairs(
            members
                .iter()
                .map(|(key, value)| (key.as_str(), from_json(value))),
        ),
    }
}

fn to_json(value: &minijinja::Value) -> Result<Value, &'static str> {
    let items = || value.try_iter().map_err(|_| "its value is not data");
    Ok(match value.kind() {
        ValueKind::Undefined => return Err("a part of its value is undefined"),
        ValueKind::None => Value::Null,
        ValueKind::Bool => value.is_true().into(),
        ValueKind::String => value.as_str().into(),
        ValueKind::Number if value.is_integer() => i128::try_from(value.clone())
            .ok()
            .and_then(Number::from_i128)
            .ok_or("the number is too large")?
            .into(),
        ValueKind::Number => {
            // Adding zero turns the -0.0 that rounding can give into 0.0.
            f64::try_from(value.clone())
                .ok()
                .map(|number| number + 0.0)
                .and_then(Number::from_f64)
                .ok_or("the number is not finite")?
                .into()
        }
        ValueKind::Seq | ValueKind::Iterable => {
            let list: Vec<Value> = items()?
                .take(MAX_ITEMS + 1)
                .map(|item| to_json(&item))
                .collect::<Result<_, _>>()?;
            if list.len() > MAX_ITEMS {
                return Err("the list is too long");
            }
            list.into()
        }
        ValueKind::Map => items()?
            .filter_map(|key| {
                Some((
                    key.to_string(),
                    value
                        .get_item(&key)
                        .ok()
                        .filter(|item| !item.is_undefined())?,
                ))
            })
            .map(|(key, item)| to_json(&item).map(|item| (key, item)))
            .collect::<Result<Map<_, _>, _>>()?
            .into(),
        _ => return Err("its value is not data"),
    })
}
