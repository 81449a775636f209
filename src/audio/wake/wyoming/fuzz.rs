//! Reads arbitrary bytes as the events of a Wyoming server.

use futures_util::FutureExt;

use super::choice::choose;
use super::event;

/// Returns how many events named the word. Each event must take some of the bytes.
pub fn read_events(mut bytes: &[u8]) -> usize {
    let mut named = 0;
    let mut left = bytes.len();

    // Reading from memory never waits.
    while let Some(Ok(event)) = event::read(&mut bytes).now_or_never() {
        assert!(bytes.len() < left, "an event came from nothing");
        left = bytes.len();

        drop(choose(&event.data, None));
        named += usize::from(choose(&event.data, Some("okay_nabu")).is_ok());
    }
    named
}
