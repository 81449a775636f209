//! Events: what happens on a device, who caused it, and how it reaches the rules.

use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::Value;
use tokio::sync::mpsc;
use tokio::sync::mpsc::error::TrySendError;

/// How many events of all devices may wait for the rules.
pub const EVENT_QUEUE: usize = 256;

static DROPPED_EVENTS: AtomicU64 = AtomicU64::new(0);

/// How many events of all devices were dropped because they came too fast.
pub fn dropped_events() -> u64 {
    DROPPED_EVENTS.load(Ordering::Relaxed)
}

/// Something that happened on a device, for rules to act on.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub device: String,
    pub name: String,
    /// An object, which expressions see as `event`.
    pub data: Value,
    pub source: EventSource,
}

/// Who caused an event. This decides what its rules may do; the event's name never does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventSource {
    /// A person at the speaker, through a button, a key or a knob, or the twin of one.
    Physical,
    /// The daemon itself: a change of the speaker's state, or an alarm that rings.
    Local,
    /// The cloud, or anything else across the network.
    Remote,
}

/// Sends one device's events.
#[derive(Clone)]
pub struct Emitter {
    device: String,
    source: EventSource,
    events: mpsc::Sender<Event>,
}

impl Emitter {
    /// Counts an event that its device has dropped, because it came too fast.
    pub fn count_dropped(&self) {
        DROPPED_EVENTS.fetch_add(1, Ordering::Relaxed);
    }

    /// An emitter whose events are [`EventSource::Local`].
    pub fn new(device: &str, events: mpsc::Sender<Event>) -> Self {
        Self {
            device: device.to_owned(),
            source: EventSource::Local,
            events,
        }
    }

    /// The same emitter, with another source for the events of [`Emitter::emit`].
    pub fn with_source(self, source: EventSource) -> Self {
        Self { source, ..self }
    }

    /// Sends an event from this emitter's source.
    pub fn emit(&self, name: &str, data: Value) {
        self.emit_from(self.source, name, data);
    }

    /// Sends an event from `source`, without waiting.
    ///
    /// The rules take events as fast as they come, so a full queue means a flood, which is dropped.
    pub fn emit_from(&self, source: EventSource, name: &str, data: Value) {
        let event = Event {
            device: self.device.clone(),
            name: name.to_owned(),
            data,
            source,
        };
        if let Err(TrySendError::Full(_)) = self.events.try_send(event) {
            DROPPED_EVENTS.fetch_add(1, Ordering::Relaxed);
        }
    }
}
