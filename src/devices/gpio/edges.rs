//! Turns the edges that the kernel reports on a line into a button's events.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use gpiocdev::Request;
use gpiocdev::line::EdgeKind;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::time::Instant;

use crate::devices::button::{Button, Details};

/// Why a line's edges can no longer be read.
#[derive(Debug, thiserror::Error)]
pub enum LineLost {
    #[error("its chip was removed")]
    ChipRemoved,
    #[error(transparent)]
    Poll(#[from] io::Error),
    #[error(transparent)]
    Read(#[from] gpiocdev::Error),
}

/// Presses and releases `button` until the line is lost.
pub async fn follow(request: Arc<Request>, mut button: Button) -> Result<Infallible, LineLost> {
    #[expect(
        deprecated,
        reason = "sound here: a request keeps one descriptor for as long as it lives"
    )]
    let edges = AsyncFd::with_interest(request, Interest::READABLE)?;

    loop {
        let mut ready = tokio::select! {
            ready = edges.readable() => ready?,
            () = button.long_press() => continue,
        };
        if ready.ready().is_read_closed() {
            return Err(LineLost::ChipRemoved);
        }
        if !edges.get_ref().has_edge_event()? {
            ready.clear_ready();
            continue;
        }

        match edges.get_ref().read_edge_event()?.kind {
            EdgeKind::Rising => button.press(Details::new(), Instant::now()),
            EdgeKind::Falling => button.release(Instant::now()),
        }
        // A chattering line must leave the event loop to others.
        tokio::task::yield_now().await;
    }
}
