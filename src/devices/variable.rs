//! `kind = "variable"`: a value that tools and rules share, kept across restarts on request.

use std::io;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::{
    Code, Declaration, DeviceFuture, Driver, Effect, Failure, Kind, MAX_VALUE_BYTES,
    STORAGE_ADVICE, Step,
};
use crate::config::{Key, StateFile, Store, Table, Type, keys};
use crate::system::{Blocking, Lock};

pub const KIND: Kind = Kind {
    name: "variable",
    settings: SETTINGS,
    verbs: VERBS,
    build,
};

keys! {
    const SETTINGS;
    /// Its value until a step sets one.
    INITIAL = Key::new("initial", Type::Any).default_described("`null`");
    /// Whether it is kept across restarts. A step then succeeds only once the value is on the disk.
    PERSIST = Key::new("persist", Type::Boolean).default_boolean(false);
}

keys! {
    const VERBS;
    /// The new value, of up to 1 MiB as JSON.
    SET = Key::new("set", Type::Any);
}

const FORMAT_VERSION: u64 = 1;
/// The deepest value that can be read back from its file, which adds a level of its own.
const MAX_STORED_DEPTH: usize = 126;

fn build(declaration: &Declaration<'_>) -> Option<Arc<dyn Driver>> {
    let initial = declaration.settings.get(INITIAL).unwrap_or_default();
    if !declaration.settings.flag(PERSIST) {
        return Some(Arc::new(Variable::InMemory(Mutex::new(initial))));
    }

    let stored = StoredValue {
        device: declaration.name.to_owned(),
        store: declaration.device_context.store.clone(),
        file: StateFile::new(declaration.state_file(KIND.name), FORMAT_VERSION),
        initial,
    };
    Some(Arc::new(Variable::Stored(Blocking::new(stored))))
}

enum Variable {
    InMemory(Mutex<Value>),
    Stored(Blocking<StoredValue>),
}

impl Driver for Variable {
    fn check(&self, _step: Table<'_>) {}

    fn run<'a>(&'a self, step: Step<'a>) -> DeviceFuture<'a, Value> {
        Box::pin(async move {
            let new = new_value(&step)?;
            match self {
                Self::Stored(stored) => {
                    step.blocking(stored, |stored, effect| stored.exchange(new, effect))
                        .await
                }
                Self::InMemory(value) => {
                    let mut value = value.locked();
                    if let Some(new) = new {
                        step.effect.begin()?;
                        *value = new;
                    }
                    Ok(value.clone())
                }
            }
        })
    }

    fn advice(&self) -> &'static str {
        STORAGE_ADVICE
    }
}

fn new_value(step: &Step<'_>) -> Result<Option<Value>, Failure> {
    match step.get::<Value>(SET)? {
        Some(value) if value.to_string().len() > MAX_VALUE_BYTES => Err(Code::Failed.because(
            format!("{} cannot hold more than the limit of 1 MiB.", step.device),
        )),
        value => Ok(value),
    }
}

/// A variable in the state folder. It is read at each step, so it never holds a stale copy.
struct StoredValue {
    device: String,
    store: Store,
    file: StateFile,
    initial: Value,
}

impl StoredValue {
    /// Stores `new` if there is one, and gives the present value.
    fn exchange(&self, new: Option<Value>, effect: &Effect) -> Result<Value, Failure> {
        let failed = |error| self.failure(&error);

        // Loading first sets a damaged file aside before anything replaces it.
        let present = self.store.load(self.file.clone()).map_err(failed)?;
        let Some(new) = new else {
            return Ok(present.unwrap_or_else(|| self.initial.clone()));
        };
        if depth(&new) > MAX_STORED_DEPTH {
            return Err(Code::Failed.because(format!(
                "{} cannot store a value nested deeper than {MAX_STORED_DEPTH} levels.",
                self.device
            )));
        }

        effect.begin()?;
        self.store.save(self.file.clone(), &new).map_err(failed)?;
        Ok(new)
    }

    fn failure(&self, error: &io::Error) -> Failure {
        Code::Failed.because(format!(
            "{} cannot use its stored value: {error}.",
            self.device
        ))
    }
}

/// How many lists and objects lie inside each other.
fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::tools::tests::Rig;

    const STORED: &str = r#"
        device.v = { kind = "variable", initial = 0, persist = true }
        [[tool]]
        name = "wrap"
        description = "Puts the value into a list."
        steps = [{ device = "v", as = "old" }, { device = "v", set = ["{{ old }}"] }]
        [[tool]]
        name = "get"
        description = "d"
        steps = [{ device = "v", as = "v" }]
        result.v = "{{ v }}"
    "#;

    #[tokio::test]
    async fn a_value_whose_write_fails_is_not_acknowledged() {
        let rig = Rig::new(STORED);
        std::fs::create_dir(rig.folder.path().join("variable-v.json.new")).unwrap();

        assert_eq!(rig.call("wrap", json!({})).await["code"], "failed");
        assert_eq!(rig.call("get", json!({})).await["v"], 0);
    }

    #[tokio::test]
    async fn the_deepest_value_that_is_acknowledged_can_be_read_back() {
        let rig = Rig::new(STORED);
        let nested = |depth| (0..depth).fold(json!(0), |inner, _| json!([inner]));
        rig.device_context
            .store
            .save(crate::config::StateFile::new("variable-v", 1), &nested(125))
            .unwrap();

        assert_eq!(rig.call("wrap", json!({})).await["ok"], true);
        assert_eq!(rig.call("wrap", json!({})).await["code"], "failed");
        assert_eq!(rig.call("get", json!({})).await["v"], nested(126));
    }
}
