//! `kind = "input"`: keys, remote controls and rotary encoders that the kernel drives.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use evdev::{EventSummary, KeyCode, RelativeAxisCode};
use futures_util::future::BoxFuture;
use serde_json::{Map, Value, json};
use tokio::time::Instant;

use super::button::{self, Button};
use super::{Code, Declaration, Driver, Emitter, Failure, Kind, Pending, Step};
use crate::config::{Field, Problem, Table};
use crate::system::Blocking;

pub const KIND: Kind = Kind {
    name: "input",
    settings: &["name", "key", "long_press"],
    verbs: &[],
    build,
};

/// What the device listens for.
#[derive(Clone, Copy)]
enum Filter {
    Everything,
    Key(KeyCode),
    Axis(RelativeAxisCode),
}

fn build(declaration: &Declaration<'_>) -> Option<Arc<dyn Driver>> {
    let filter = declaration
        .settings
        .at("key")
        .map_or(Some(Filter::Everything), read_filter);
    let long_press = button::long_press_setting(declaration);
    Some(Arc::new(Input {
        device: declaration.name.to_owned(),
        name: declaration.settings.need("name")?,
        filter: filter?,
        long_press,
        simulated: declaration.simulated,
        search: Blocking::new(()),
    }))
}

fn read_filter(field: Field<'_>) -> Option<Filter> {
    const LAST_KEY: u16 = 0x2ff;
    let Some(name) = field.node.as_str().map(|name| name.trim().to_uppercase()) else {
        return field
            .within(0..=LAST_KEY)
            .map(|code| Filter::Key(KeyCode(code)));
    };
    let key = name
        .parse()
        .or_else(|_| format!("KEY_{name}").parse())
        .map(Filter::Key);
    let filter = key.or_else(|_| name.parse().map(Filter::Axis)).ok();
    if filter.is_none() {
        let known: Vec<String> = (0..=LAST_KEY)
            .map(|code| format!("{:?}", KeyCode(code)))
            .collect();
        field.problems.add(Problem::unknown(
            field.place(),
            "key",
            &name,
            known.iter().map(String::as_str),
        ));
    }
    filter
}

struct Input {
    device: String,
    name: String,
    filter: Filter,
    long_press: Duration,
    simulated: bool,
    search: Blocking<()>,
}

impl Input {
    /// Several nodes may share a name, as a keyboard's do, so the one that has our key is taken.
    async fn find(&self) -> Result<evdev::Device, Failure> {
        let (name, filter) = (self.name.clone(), self.filter);
        let fits = move |candidate: &evdev::Device| {
            candidate.name().map(str::trim) == Some(&name)
                && match filter {
                    Filter::Everything => true,
                    Filter::Key(key) => candidate
                        .supported_keys()
                        .is_some_and(|keys| keys.contains(key)),
                    Filter::Axis(axis) => candidate
                        .supported_relative_axes()
                        .is_some_and(|axes| axes.contains(axis)),
                }
        };
        let found = self
            .search
            .run(move |()| {
                evdev::enumerate()
                    .map(|(_, candidate)| candidate)
                    .find(fits)
            })
            .await;
        found
            .map_err(|error| Failure::blocked(&self.device, error))?
            .ok_or_else(|| {
                Code::Offline.because(format!(
                    "{} is offline: no readable input device is named \"{}\" and has that key.",
                    self.device, self.name
                ))
            })
    }

    async fn follow(
        &self,
        found: evdev::Device,
        button: &mut Button,
        events: &Emitter,
    ) -> io::Result<()> {
        const RELEASED: i32 = 0;
        const PRESSED: i32 = 1;
        let mut stream = found.into_event_stream()?;
        loop {
            let event = tokio::select! {
                event = stream.next_event() => event?,
                () = button.long_press() => continue,
            };
            match (event.destructure(), self.filter) {
                (EventSummary::Key(_, key, _), Filter::Key(wanted)) if key != wanted => {}
                (EventSummary::Key(_, key, state), Filter::Key(_) | Filter::Everything) => {
                    let details = Map::from_iter([("key".to_owned(), format!("{key:?}").into())]);
                    match state {
                        PRESSED => button.press(details, Instant::now()),
                        RELEASED if button.is_held(&details) => button.release(Instant::now()),
                        _ => {}
                    }
                }
                (EventSummary::RelativeAxis(_, axis, _), Filter::Axis(wanted))
                    if axis != wanted => {}
                (EventSummary::RelativeAxis(_, _, steps), Filter::Axis(_) | Filter::Everything) => {
                    events.emit("rotate", json!({ "steps": steps }));
                }
                _ => {}
            }
            tokio::task::yield_now().await;
        }
    }
}

impl Driver for Input {
    fn check(&self, step: Table<'_>) {
        step.field.error(format!(
            "{} has no steps: it emits events for a [[rule]]",
            self.device
        ));
    }

    fn run<'a>(&'a self, _step: Step<'a>) -> Pending<'a, Value> {
        Box::pin(async { Err(Code::Failed.because(format!("{} has no steps.", self.device))) })
    }

    fn open(&self) -> Pending<'_, ()> {
        Box::pin(async {
            if self.simulated {
                Ok(())
            } else {
                self.find().await.map(drop)
            }
        })
    }

    fn events(&self) -> &'static [&'static str] {
        &["press", "release", "long_press", "rotate"]
    }

    fn watch(&self, events: Emitter) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            if self.simulated {
                return;
            }
            let mut button = Button::new(events.clone(), self.long_press);
            loop {
                if let Ok(found) = self.find().await
                    && let Err(error) = self.follow(found, &mut button, &events).await
                {
                    log::warn!(device = self.device.as_str(); "{} is gone: {error}", self.device);
                    button.release(Instant::now());
                }
                tokio::time::sleep(button::RETRY).await;
            }
        })
    }
}
