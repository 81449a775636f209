//! `kind = "variable"`: a value that tools and rules share, kept across restarts on request.

use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::{Code, Declaration, Driver, Effect, Failure, Kind, MAX_VALUE_BYTES, Pending, Step};
use crate::config::{Store, Table};
use crate::system::{Blocking, Lock};

pub const KIND: Kind = Kind {
    name: "variable",
    settings: &["initial", "persist"],
    verbs: &["set"],
    build,
};

fn build(declaration: &Declaration<'_>) -> Option<Arc<dyn Driver>> {
    let initial = declaration.settings.get("initial").unwrap_or_default();
    Some(Arc::new(if declaration.settings.flag("persist") {
        let (store, file) = (
            declaration.device_context.store.clone(),
            declaration.state_file("variable"),
        );
        Variable::Stored(Blocking::new(Stored {
            device: declaration.name.to_owned(),
            store,
            file,
            initial,
        }))
    } else {
        Variable::InMemory(Mutex::new(initial))
    }))
}

enum Variable {
    InMemory(Mutex<Value>),
    Stored(Blocking<Stored>),
}

impl Driver for Variable {
    fn check(&self, _step: Table<'_>) {}

    fn run<'a>(&'a self, step: Step<'a>) -> Pending<'a, Value> {
        Box::pin(async move {
            let new = step.get::<Value>("set")?;
            if new
                .as_ref()
                .is_some_and(|value| value.to_string().len() > MAX_VALUE_BYTES)
            {
                return Err(Code::Failed.because(format!(
                    "{} cannot hold more than the limit of 1 MiB.",
                    step.device
                )));
            }
            match self {
                Self::Stored(stored) => {
                    step.blocking(stored, move |stored, effect| stored.exchange(new, effect))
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
}

struct Stored {
    device: String,
    store: Store,
    file: String,
    initial: Value,
}

impl Stored {
    fn exchange(&self, new: Option<Value>, effect: &Effect) -> Result<Value, Failure> {
        let failed = |error| {
            Code::Failed.because(format!(
                "{} cannot use its stored value: {error}.",
                self.device
            ))
        };
        // Loading first sets a damaged file aside before anything replaces it.
        let present = self.store.load(&self.file).map_err(failed)?;
        let Some(new) = new else {
            return Ok(present.unwrap_or_else(|| self.initial.clone()));
        };
        effect.begin()?;
        self.store.save(&self.file, &new).map_err(failed)?;
        Ok(new)
    }
}
