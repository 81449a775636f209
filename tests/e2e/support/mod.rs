//! What the tests share: a daemon in a folder of its own, and its counterparts on loopback.

mod mcp;
mod mock;
mod peer;
mod proxy;
mod sound;
mod speaker;

use std::process::{Child, Command};
use std::time::{Duration, Instant};

pub use mcp::{McpClient, call_over_http, request_over_http};
pub use mock::MockCloud;
pub use peer::{Cloud, GATED_TOOL, Peer};
pub use proxy::{Condition, Proxy};
pub use sound::{
    SoundServer, assert_unbroken, loudness_correlation, opus_packets, read_wav, speech,
    steady_reply, tone, write_wav,
};
pub use speaker::Speaker;

pub const BINARY: &str = env!("CARGO_BIN_EXE_speakerd");

/// Long enough for the slowest machine. Only a failing test waits this long.
pub const WAIT_TIMEOUT: Duration = Duration::from_secs(60);

/// Polls until `look` finds something. Its error is shown if it never does.
#[track_caller]
pub fn eventually<T>(mut look: impl FnMut() -> Result<T, String>) -> T {
    let deadline = Instant::now() + WAIT_TIMEOUT;
    loop {
        match look() {
            Ok(found) => return found,
            Err(seen) if Instant::now() > deadline => panic!("gave up waiting; last seen: {seen}"),
            Err(_) => std::thread::sleep(Duration::from_millis(25)),
        }
    }
}

/// A child that is killed with its test.
pub struct ChildGuard(pub Child);

impl ChildGuard {
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        Self(
            command.spawn().unwrap_or_else(|error| {
                panic!("cannot start {:?}: {error}", command.get_program())
            }),
        )
    }
}

impl Drop for ChildGuard {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
