//! The live stream of calls and events that `speakerd watch` shows.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::broadcast;

/// Entries that may wait for a subscriber.
const CAPACITY: usize = 256;

/// Sends entries to its subscribers. One that falls behind misses entries, and delays nothing.
#[derive(Clone)]
pub struct ActivityFeed(broadcast::Sender<Arc<str>>);

impl Default for ActivityFeed {
    fn default() -> Self {
        Self(broadcast::Sender::new(CAPACITY))
    }
}

impl ActivityFeed {
    /// Sends an entry. `details` gives an object, and runs only while there is a subscriber.
    pub fn publish(&self, kind: &str, details: impl FnOnce() -> Value) {
        if self.0.receiver_count() > 0 {
            let _ = self.0.send(Self::entry(kind, details()).into());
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
        self.0.subscribe()
    }
}
