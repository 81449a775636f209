//! The command line's side of the control socket.

use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use serde_json::Value;

use super::{Failure, Options, Outcome};
use crate::daemon::control::{Command, Greeting, Reply};

/// A frozen daemon must not freeze the command too. A call may take longer, and shows signs of life meanwhile.
const REPLY_TIMEOUT: Duration = Duration::from_secs(40);
const STATUS_TIMEOUT: Duration = Duration::from_secs(10);

/// The reply, and the connection for what follows it. `None` where no such daemon runs.
pub fn exchange(
    greeting: &Greeting,
    options: &Options,
) -> Outcome<Option<(Reply, BufReader<UnixStream>)>> {
    let path = options.locations().socket();
    let failed = |what, error| Failure::Message(format!("{what} {}: {error}", path.display()));
    let mut stream = match UnixStream::connect(&path) {
        Ok(stream) => stream,
        // No daemon can have bound a path that is too long for a socket.
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::NotFound | ErrorKind::ConnectionRefused | ErrorKind::InvalidInput
            ) =>
        {
            return Ok(None);
        }
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            return Err(failed(
                "cannot open",
                format!("{error}; use sudo, or join the group speakerd"),
            ));
        }
        Err(error) => return Err(failed("cannot open", error.to_string())),
    };
    stream.set_read_timeout(match greeting.speakerd {
        Command::Status | Command::Tools | Command::Call { .. } | Command::Confirm => {
            Some(STATUS_TIMEOUT)
        }
        _ => Some(REPLY_TIMEOUT),
    })?;
    stream.write_all((serde_json::to_string(greeting)? + "\n").as_bytes())?;
    let (mut stream, mut line) = (BufReader::new(stream), String::new());
    match stream.read_line(&mut line) {
        Ok(_) if !line.ends_with('\n') => {
            return Err(failed(
                "no answer on",
                "the daemon stopped, so the outcome is unknown".into(),
            ));
        }
        Err(error) if error.kind() == ErrorKind::WouldBlock => {
            return Err(failed("no answer on", "the daemon seems frozen".into()));
        }
        read => read?,
    };
    stream.get_ref().set_read_timeout(None)?;
    Ok(match serde_json::from_str(&line)? {
        Reply::Elsewhere => None,
        reply => Some((reply, stream)),
    })
}

/// For a command that only a daemon can carry out.
pub fn connect(command: Command, options: &Options) -> Outcome<(Reply, BufReader<UnixStream>)> {
    let absent = || {
        Failure::Message(format!(
            "speakerd is not running: nothing listens on {}",
            options.locations().socket().display()
        ))
    };
    exchange(
        &Greeting {
            speakerd: command,
            config: None,
            simulate: false,
        },
        options,
    )?
    .ok_or_else(absent)
}

pub fn ask(command: Command, options: &Options) -> Outcome<Reply> {
    Ok(connect(command, options)?.0)
}

/// The greeting for a command that can do without a daemon, and must not reach one that holds other hardware.
pub fn to_owner(command: Command, options: &Options) -> Greeting {
    let config = options
        .config
        .as_ref()
        .map(|_| options.locations().canonical_config());
    Greeting {
        speakerd: command,
        config,
        simulate: options.simulate,
    }
}

pub fn result(reply: Reply) -> Outcome<Value> {
    Err(Failure::Message(match reply {
        Reply::Done(result) => return Ok(result),
        Reply::Failed(failure) => crate::config::as_text(&failure["error"]).into_owned(),
        Reply::Refused(cause) => cause,
        Reply::Elsewhere => "the daemon runs another configuration".into(),
    }))
}
