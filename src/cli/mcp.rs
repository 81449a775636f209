//! `speakerd mcp`.

use std::io::{self, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::standalone::with_own_door;
use super::{Failure, Options, Outcome, client};
use crate::daemon::control::Command;
use crate::mcp::serve_stream;

pub fn run(options: &Options) -> Outcome {
    // The greeting is ours, so nothing that the client sends can be taken for a control request such as `confirm`.
    if let Some((reply, daemon)) =
        client::exchange(&client::to_owner(Command::Mcp, options), options)?
    {
        client::result(reply)?;
        return relay(daemon);
    }
    let serve = async |dispatcher| {
        serve_stream(
            dispatcher,
            tokio::io::BufReader::new(tokio::io::stdin()),
            tokio::io::stdout(),
        )
        .await;
        Ok(())
    };
    with_own_door(options.load()?.0, serve, Ok(()))
}

fn relay(daemon: BufReader<UnixStream>) -> Outcome {
    let (requests, input_ended) = (
        daemon.get_ref().try_clone()?,
        Arc::new(AtomicBool::new(false)),
    );
    let ending = input_ended.clone();
    std::thread::Builder::new().spawn(move || {
        ending.store(pass_on(io::stdin(), &requests).is_ok(), Ordering::Release);
        requests.shutdown(Shutdown::Write)
    })?;
    match pass_on(daemon, io::stdout()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(Failure::OutputClosed),
        Ok(()) if input_ended.load(Ordering::Acquire) => Ok(()),
        _ => Err(Failure::Message("the daemon stopped".into())),
    }
}

/// `io::copy` would splice, which locks a pipe against its other end for as long as the socket is silent.
fn pass_on(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
    let mut buffer = [0; 16 << 10];
    loop {
        match from.read(&mut buffer)? {
            0 => return Ok(()),
            length => to.write_all(&buffer[..length])?,
        }
    }
}
