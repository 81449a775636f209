//! Turns a contact's changes into `press`, `release` and `long_press`.

use std::time::Duration;

use serde_json::{Map, Value};
use tokio::time::Instant;

use super::{Declaration, Emitter};

pub const EVENTS: &[&str] = &["press", "release", "long_press"];

/// How often an absent input is looked for.
pub const RETRY: Duration = Duration::from_secs(2);

pub fn long_press_setting(declaration: &Declaration<'_>) -> Duration {
    declaration
        .settings
        .get("long_press")
        .unwrap_or(Duration::from_secs(1))
}

pub struct Button {
    events: Emitter,
    long_press: Duration,
    held: Option<Held>,
}

struct Held {
    since: Instant,
    long: bool,
    details: Map<String, Value>,
}

impl Button {
    pub fn new(events: Emitter, long_press: Duration) -> Self {
        Self {
            events,
            long_press,
            held: None,
        }
    }

    pub fn press(&mut self, details: Map<String, Value>, now: Instant) {
        if self
            .held
            .as_ref()
            .is_some_and(|held| held.details == details)
        {
            return;
        }
        self.release(now);
        self.events.emit("press", details.clone().into());
        self.held = Some(Held {
            since: now,
            long: false,
            details,
        });
    }

    /// Call this when the hardware vanishes too, so that nothing stays held for ever.
    pub fn release(&mut self, now: Instant) {
        if let Some(Held {
            since,
            long,
            mut details,
        }) = self.held.take()
        {
            details.insert("long".into(), long.into());
            details.insert(
                "seconds".into(),
                ((now - since).as_millis() as f64 / 1000.0).into(),
            );
            self.events.emit("release", details.into());
        }
    }

    pub fn is_held(&self, details: &Map<String, Value>) -> bool {
        self.held
            .as_ref()
            .is_some_and(|held| &held.details == details)
    }

    /// Emits `long_press` when it is due. Pends while there is none to wait for.
    pub async fn long_press(&mut self) {
        let Some(held) = self.held.as_mut().filter(|held| !held.long) else {
            return std::future::pending().await;
        };
        tokio::time::sleep_until(held.since + self.long_press).await;
        held.long = true;
        self.events.emit("long_press", held.details.clone().into());
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_long_press_is_reported_once_and_marks_its_release() {
        let (sender, mut events) = tokio::sync::mpsc::channel(16);
        let mut button = Button::new(Emitter::new("key", sender), Duration::from_secs(1));
        button.release(Instant::now());
        for held in [300, 2500] {
            button.press(Map::new(), Instant::now());
            button.press(Map::new(), Instant::now());
            let holding = async {
                loop {
                    button.long_press().await;
                }
            };
            let _ = tokio::time::timeout(Duration::from_millis(held), holding).await;
            button.release(Instant::now());
        }
        let seen: Vec<_> = std::iter::from_fn(|| events.try_recv().ok())
            .map(|e| json!([e.name, e.data]))
            .collect();
        let expected = json!([
            ["press", {}],
            ["release", { "long": false, "seconds": 0.3 }],
            ["press", {}],
            ["long_press", {}],
            ["release", { "long": true, "seconds": 2.5 }],
        ]);
        assert_eq!(json!(seen), expected);
    }
}
