//! `kind = "gpio"`: one line, as an input with events or as an output that can switch itself back.

mod line;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use gpiocdev::line::{Bias, EdgeKind};
use line::{Address, Direction, Line, Wiring};
use serde_json::{Map, Value};
use tokio::io::unix::AsyncFd;
use tokio::sync::watch;
use tokio::time::Instant;

use super::button::{self, Button};
use super::step::Operand;
use super::{Code, Declaration, Driver, Emitter, Failure, Kind, Pending, Step};
use crate::config::Table;
use crate::system::{Blocking, until};

pub const KIND: Kind = Kind {
    name: "gpio",
    settings: &[
        "line",
        "chip",
        "offset",
        "direction",
        "active_low",
        "bias",
        "debounce",
        "long_press",
        "initial",
        "max_on",
    ],
    verbs: &["set", "for"],
    build,
};

fn build(declaration: &Declaration<'_>) -> Option<Arc<dyn Driver>> {
    let settings = declaration.settings;
    let is_output = settings
        .choice("direction", &[("input", false), ("output", true)])
        .unwrap_or(false);
    let max_on: Option<Duration> = settings.get("max_on");
    let direction = if is_output {
        settings.forbid(&["debounce", "long_press"], "is for inputs");
        let initial = settings.flag("initial");
        if initial {
            settings.forbid(
                &["max_on"],
                "cannot hold for an output whose `initial` is true",
            );
        }
        Direction::Output { initial }
    } else {
        settings.forbid(&["initial", "max_on"], "needs direction = \"output\"");
        Direction::Input {
            debounce: settings.get("debounce"),
        }
    };
    let biases = [
        ("pull-up", Bias::PullUp),
        ("pull-down", Bias::PullDown),
        ("disabled", Bias::Disabled),
        ("pull_up", Bias::PullUp),
        ("pull_down", Bias::PullDown),
    ];
    let (active_low, bias) = (
        settings.flag("active_low"),
        settings.choice("bias", &biases),
    );
    let twin = declaration
        .twin()
        .and_then(|field| field.parse())
        .unwrap_or(false);
    let long_press = button::long_press_setting(declaration);
    let address = if settings.has("chip") {
        settings.forbid(
            &["line"],
            "and `chip` are two ways to name a line: keep one",
        );
        Address::Offset {
            chip: settings.need("chip")?,
            offset: settings.need_at("offset")?.within(0..=65535)?,
        }
    } else {
        settings.forbid(&["offset"], "needs `chip`");
        Address::Name(settings.need("line")?)
    };
    let wiring = Wiring {
        address,
        direction,
        active_low,
        bias,
    };
    let line = Line::new(
        declaration.name,
        wiring,
        declaration.simulated.then_some(twin),
    );
    let state = State {
        line,
        max_on,
        on_since: None,
        reversion: watch::Sender::new(None),
        timer_runs: false,
    };
    Some(Arc::new(Gpio {
        name: declaration.name.to_owned(),
        is_output,
        long_press,
        state: Blocking::new(state),
    }))
}

struct Gpio {
    name: String,
    is_output: bool,
    long_press: Duration,
    state: Blocking<State>,
}

struct State {
    line: Line,
    max_on: Option<Duration>,
    on_since: Option<Instant>,
    reversion: watch::Sender<Option<Reversion>>,
    timer_runs: bool,
}

#[derive(Clone, Copy, PartialEq)]
struct Reversion {
    at: Instant,
    to: bool,
}

impl State {
    /// Sets the level and plans the way back in one move, so that no cancellation can come between them.
    fn switch(&mut self, level: bool, lasting: Option<Duration>) -> Result<(), Failure> {
        let planned = self.reversion.borrow().map(|reversion| reversion.to);
        // A timer switches on only what would have been on without it.
        let to = !level && lasting.is_some() && planned.map_or_else(|| self.line.get(), Ok)?;
        self.line.set(level)?;
        let now = Instant::now();
        // Switching on again does not restart `max_on`: it limits the time that the load is powered.
        self.on_since = level.then(|| self.on_since.unwrap_or(now));
        let limit = self
            .on_since
            .zip(self.max_on)
            .map(|(since, max_on)| since + max_on);
        let at = lasting
            .map(|lasting| now + lasting)
            .into_iter()
            .chain(limit)
            .min();
        self.reversion
            .send_replace(at.map(|at| Reversion { at, to }));
        Ok(())
    }

    fn revert(&mut self, due: Reversion) -> Result<(), Failure> {
        if *self.reversion.borrow() == Some(due) {
            self.switch(due.to, None)
        } else {
            Ok(())
        }
    }
}

/// Carries out reversions until the output is closed, which replaces the channel.
async fn run_timer(
    name: String,
    state: Blocking<State>,
    mut planned: watch::Receiver<Option<Reversion>>,
) {
    loop {
        let next = *planned.borrow_and_update();
        tokio::select! {
            changed = planned.changed() => if changed.is_err() { return },
            () = until(next.map(|reversion| reversion.at)) => {
                let Some(due) = next else { continue };
                let reverted = state.run(move |state| state.revert(due)).await;
                if let Err(failure) = reverted.map_err(|error| Failure::blocked(&name, error)).flatten() {
                    log::error!(device = name.as_str(); "cannot switch {name} back, and will try again: {failure}");
                    tokio::time::sleep(button::RETRY * 5).await;
                }
            }
        }
    }
}

impl Driver for Gpio {
    fn check(&self, step: Table<'_>) {
        if !self.is_output {
            step.forbid(
                &["set"],
                &format!(
                    "needs an output, and {} has direction = \"input\"",
                    self.name
                ),
            );
        }
        if !step.has("set") {
            step.forbid(&["for"], "needs `set`");
        }
        bool::check(step, "set");
        Duration::check(step, "for");
    }

    fn run<'a>(&'a self, step: Step<'a>) -> Pending<'a, Value> {
        Box::pin(async move {
            let (level, lasting) = (step.get::<bool>("set")?, step.get::<Duration>("for")?);
            let (name, shared) = (self.name.clone(), self.state.clone());
            step.blocking(&self.state, move |state, effect| {
                let Some(level) = level else {
                    return state.line.get().map(Value::from);
                };
                state.line.open()?;
                effect.begin()?;
                if !std::mem::replace(&mut state.timer_runs, true) {
                    tokio::spawn(run_timer(name, shared, state.reversion.subscribe()));
                }
                state
                    .switch(level, lasting)
                    .map(|()| level.into())
                    .inspect_err(|failure| {
                        if failure.code == Code::Offline {
                            effect.retract();
                        }
                    })
            })
            .await
        })
    }

    fn open(&self) -> Pending<'_, ()> {
        Box::pin(async { self.with_line(Line::open).await })
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            let closed = self.state.run(|state| {
                (state.reversion, state.timer_runs, state.on_since) =
                    (watch::Sender::new(None), false, None);
                state.line.close()
            });
            if let Err(failure) = closed
                .await
                .map_err(|error| Failure::blocked(&self.name, error))
                .flatten()
            {
                log::error!(device = self.name.as_str(); "cannot put {} back to its initial level: {failure}", self.name);
            }
        })
    }

    fn is_output(&self) -> bool {
        self.is_output
    }

    fn events(&self) -> &'static [&'static str] {
        if self.is_output { &[] } else { button::EVENTS }
    }

    fn watch(&self, events: Emitter) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            let mut button = Button::new(events, self.long_press);
            loop {
                match self.with_line(Line::edges).await {
                    Ok(None) => return,
                    Ok(Some(request)) => {
                        let lost = follow_edges(request, &mut button).await;
                        log::warn!(device = self.name.as_str(); "{} is gone: {lost}", self.name);
                        button.release(Instant::now());
                        let _ = self.with_line(Line::close).await;
                    }
                    // Opening the device reports why.
                    Err(_) => {}
                }
                tokio::time::sleep(button::RETRY).await;
            }
        })
    }
}

impl Gpio {
    async fn with_line<R: Send + 'static>(
        &self,
        job: fn(&mut Line) -> Result<R, Failure>,
    ) -> Result<R, Failure> {
        self.state
            .run(move |state| job(&mut state.line))
            .await
            .map_err(|error| Failure::blocked(&self.name, error))?
    }
}

/// Returns why it had to stop.
async fn follow_edges(
    request: Arc<gpiocdev::Request>,
    button: &mut Button,
) -> Box<dyn std::error::Error + Send + Sync> {
    let follow = async {
        #[expect(
            deprecated,
            reason = "sound here: a request keeps one descriptor for as long as it lives"
        )]
        let edges = AsyncFd::with_interest(request, tokio::io::Interest::READABLE)?;
        loop {
            let mut ready = tokio::select! {
                ready = edges.readable() => ready?,
                () = button.long_press() => continue,
            };
            if ready.ready().is_read_closed() {
                return Err::<std::convert::Infallible, _>("its chip was removed".into());
            }
            if !edges.get_ref().has_edge_event()? {
                ready.clear_ready();
                continue;
            }
            match edges.get_ref().read_edge_event()?.kind {
                EdgeKind::Rising => button.press(Map::new(), Instant::now()),
                EdgeKind::Falling => button.release(Instant::now()),
            }
            // A chattering line must leave the event loop to others.
            tokio::task::yield_now().await;
        }
    };
    let Err(lost) = follow.await;
    lost
}
