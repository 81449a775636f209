//! The live stream of calls and events that `speakerd watch` shows.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::broadcast;

use crate::devices;

/// Entries that may wait for a subscriber. The devices' whole queue of events can come at once.
const CAPACITY: usize = devices::EVENT_QUEUE;

/// Sends entries to its subscribers. One that falls behind misses entries, and delays nothing.
#[derive(Clone)]
pub struct ActivityFeed {
    entries: broadcast::Sender<Arc<str>>,
    changes: broadcast::Sender<Change>,
}

/// What a back end must know to mirror the speaker's devices.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// A person worked a button, a key or a knob.
    Input { device: String, event: String },
    /// A call or a rule has changed something, or may have.
    Output,
}

impl Default for ActivityFeed {
    fn default() -> Self {
        Self {
            entries: broadcast::Sender::new(CAPACITY),
            changes: broadcast::Sender::new(CAPACITY),
        }
    }
}

impl ActivityFeed {
    /// Sends an entry. `details` gives an object, and runs only while there is a subscriber.
    pub fn publish(&self, kind: &str, details: impl FnOnce() -> Value) {
        if self.entries.receiver_count() > 0 {
            let _ = self.entries.send(Self::entry(kind, details()).into());
        }
    }

    /// An entry as one line of JSON, stamped with the present time.
    pub fn entry(kind: &str, details: Value) -> String {
        let time = format!("{:.3}", jiff::Timestamp::now());
        let mut entry = json!({ "time": time, "type": kind });
        if let (Some(entry), Value::Object(details)) = (entry.as_object_mut(), details) {
            entry.extend(details);
        }
        entry.to_string()
    }

    pub fn subscribe(&self) -> broadcast::Receiver<Arc<str>> {
        self.entries.subscribe()
    }

    pub(super) fn note(&self, change: Change) {
        let _ = self.changes.send(change);
    }

    pub fn changes(&self) -> broadcast::Receiver<Change> {
        self.changes.subscribe()
    }
}
