//! The control socket. A connection starts with one line of JSON, and gets one back; or it speaks standard MCP.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::Semaphore;
use tokio::sync::broadcast::error::RecvError;

use super::{Daemon, peer};
use crate::config::Locations;
use crate::devices::speaker::{self, Request};
use crate::devices::{Emitter, Origin};
use crate::mcp::serve_stream;
use crate::tools::{Answer, Audience, Call, Dispatcher, Feed, LOCAL, Registry};

const MAX_CONNECTIONS: usize = 256;
const MAX_LINE_BYTES: u64 = 2 << 20;

#[derive(Serialize, Deserialize)]
pub struct Greeting {
    pub speakerd: Command,
    /// Where given, the daemon answers only if it runs this configuration.
    pub config: Option<PathBuf>,
    /// If true, the daemon answers only if all of its devices are simulated.
    #[serde(default)]
    pub simulate: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    Status,
    Tools,
    CloudTools,
    Call {
        tool: String,
        arguments: Value,
    },
    Talk,
    Send,
    Stop,
    Ask(String),
    Say(String),
    Confirm,
    Reload,
    Doctor {
        skip: Vec<super::doctor::Part>,
    },
    /// After the reply, entries follow, one to a line.
    Watch,
    /// After the reply, the connection speaks standard MCP.
    Mcp,
    Trigger {
        device: String,
        event: String,
        data: Value,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Done(Value),
    /// The JSON of a failure.
    Failed(Value),
    /// The command itself makes no sense here.
    Refused(String),
    /// This is not the daemon that the greeting asks for.
    Elsewhere,
}

impl From<Answer> for Reply {
    fn from(answer: Answer) -> Self {
        answer.map_or_else(|failure| Self::Failed(failure.to_json()), Self::Done)
    }
}

pub(super) struct Socket {
    listener: UnixListener,
    path: PathBuf,
    /// Locked for as long as this daemon lives, which is how a second one knows.
    _lock: File,
}

impl Socket {
    pub fn bind(locations: &Locations) -> io::Result<Self> {
        let path = locations.socket();
        let explain = |error: io::Error| {
            io::Error::new(
                error.kind(),
                format!("cannot create {}: {error}", path.display()),
            )
        };
        DirBuilder::new()
            .recursive(true)
            .mode(0o750)
            .create(&locations.runtime)
            .map_err(explain)?;
        let lock = File::create(locations.runtime.join("lock")).map_err(explain)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                return Err(io::Error::other(format!(
                    "another speakerd is running on {}",
                    path.display()
                )));
            }
            other => other.map_err(|error| explain(error.into()))?,
        }
        let _ = fs::remove_file(&path);
        let listener = UnixListener::bind(&path).map_err(explain)?;
        fs::set_permissions(&path, Permissions::from_mode(0o660)).map_err(explain)?;
        Ok(Self {
            listener,
            path,
            _lock: lock,
        })
    }

    pub async fn serve(self, daemon: Arc<Daemon>) {
        let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        while let Ok(place) = places.clone().acquire_owned().await {
            let Ok((stream, _)) = self.listener.accept().await else {
                // Out of descriptors, most likely, which passes.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let daemon = daemon.clone();
            tokio::spawn(async move {
                if let Err(error) = converse(&daemon, stream).await {
                    log::debug!("a control connection failed: {error}");
                }
                drop(place);
            });
        }
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

async fn converse(daemon: &Arc<Daemon>, stream: UnixStream) -> io::Result<()> {
    let origin = if peer::is_own_descendant(&stream) {
        Origin::Remote
    } else {
        Origin::Local
    };
    let (mut stream, mut line) = (BufReader::new(stream), Vec::new());
    (&mut stream)
        .take(MAX_LINE_BYTES + 1)
        .read_until(b'\n', &mut line)
        .await?;
    if !is_greeting(&line) {
        serve_mcp(daemon, line, stream).await;
        return Ok(());
    }
    if line.len() as u64 > MAX_LINE_BYTES {
        return send(
            &mut stream,
            &Reply::Refused("the request is over the limit of 2 MiB".into()),
        )
        .await;
    }
    let greeting: Greeting = match serde_json::from_slice(&line) {
        Ok(greeting) => greeting,
        Err(error) => {
            return send(
                &mut stream,
                &Reply::Refused(format!(
                    "the daemon does not understand this request: {error}"
                )),
            )
            .await;
        }
    };
    let is_other_configuration = greeting
        .config
        .is_some_and(|config| config != daemon.config);
    if is_other_configuration || (greeting.simulate && !daemon.device_context.simulate) {
        return send(&mut stream, &Reply::Elsewhere).await;
    }
    if matches!(greeting.speakerd, Command::Mcp) {
        send(&mut stream, &daemon.obey(Command::Mcp, origin).await).await?;
        serve_mcp(daemon, Vec::new(), stream).await;
        return Ok(());
    }
    let entries = matches!(greeting.speakerd, Command::Watch).then(|| daemon.feed.subscribe());
    let is_call = matches!(greeting.speakerd, Command::Call { .. } | Command::Confirm);
    let reply = tokio::select! {
        biased;
        reply = daemon.obey(greeting.speakerd, origin) => reply,
        hung_up = keep_company(&mut stream), if is_call => return hung_up,
    };
    send(&mut stream, &reply).await?;
    let Some(mut entries) = entries else {
        return Ok(());
    };
    let mut unexpected = [0];
    loop {
        let entry = tokio::select! {
            entry = entries.recv() => entry,
            _ = stream.read(&mut unexpected) => return Ok(()),
        };
        let line = match entry {
            Ok(entry) => format!("{entry}\n"),
            Err(RecvError::Lagged(count)) => {
                Feed::entry("missed", json!({ "count": count })) + "\n"
            }
            Err(RecvError::Closed) => return Ok(()),
        };
        stream.write_all(line.as_bytes()).await?;
    }
}

/// Shows a waiting caller that the daemon lives, with spaces ahead of the reply. Returns when the caller hangs up.
async fn keep_company(stream: &mut BufReader<UnixStream>) -> io::Result<()> {
    while tokio::time::timeout(Duration::from_secs(2), stream.read_u8())
        .await
        .is_err()
    {
        stream.write_all(b" ").await?;
    }
    Ok(())
}

/// Whether it has the key `speakerd`. A line that is cut off or broken is judged by how it starts.
fn is_greeting(line: &[u8]) -> bool {
    let keys = serde_json::from_slice::<HashMap<String, IgnoredAny>>(line);
    keys.map_or_else(
        |_| line.starts_with(br#"{"speakerd""#),
        |keys| keys.contains_key("speakerd"),
    )
}

/// `first_line` is what has been read of it already.
async fn serve_mcp(daemon: &Daemon, first_line: Vec<u8>, stream: BufReader<UnixStream>) {
    let (input, output) = tokio::io::split(stream);
    serve_stream(
        daemon.dispatcher.clone(),
        BufReader::new(io::Cursor::new(first_line).chain(input)),
        output,
    )
    .await;
}

async fn send(stream: &mut BufReader<UnixStream>, reply: &Reply) -> io::Result<()> {
    stream
        .write_all((serde_json::to_string(reply)? + "\n").as_bytes())
        .await
}

impl Daemon {
    async fn obey(self: &Arc<Self>, command: Command, origin: Origin) -> Reply {
        let request = match command {
            Command::Status => return Reply::Done(self.status_with_calls()),
            Command::Watch => return Reply::Done(self.status()),
            Command::Mcp => return Reply::Done(Value::Null),
            Command::Tools => return list_tools(&self.dispatcher.registry()),
            Command::CloudTools => return self.cloud_tools(),
            Command::Call { tool, arguments } => {
                return call(&self.dispatcher, &tool, arguments, origin).await;
            }
            Command::Doctor { skip } => return Reply::Done(json!(self.examine(&skip).await)),
            Command::Reload => return Reply::Done(json!(self.reload().await)),
            Command::Confirm | Command::Trigger { .. } if origin == Origin::Remote => {
                return Reply::Refused(
                    "a program that a tool started cannot stand in for a person".into(),
                );
            }
            Command::Trigger {
                device,
                event,
                data,
            } => return self.trigger(&device, &event, data),
            Command::Confirm => return self.dispatcher.confirm().await.into(),
            Command::Talk => Request::Talk,
            Command::Send => Request::Send,
            Command::Stop => Request::Stop,
            Command::Ask(question) => Request::Ask(question),
            Command::Say(text) => Request::Say(text),
        };
        self.device_context.speaker.request(request).await.into()
    }

    fn cloud_tools(&self) -> Reply {
        match self.cloud.as_ref().map(|link| link.status.borrow()) {
            Some(status) if status.online || !status.tools.is_empty() => {
                Reply::Done(json!(*status.tools))
            }
            _ => Reply::Refused("the cloud is not connected".into()),
        }
    }

    /// Only a twin's events can be made up, so that a real button means a real person.
    fn trigger(&self, name: &str, event: &str, data: Value) -> Reply {
        let registry = self.dispatcher.registry();
        match registry
            .devices
            .iter()
            .find(|device| device.name == name && name != speaker::NAME)
        {
            None => Reply::Refused(format!("no device is declared as {name}")),
            Some(device) if !device.simulated => Reply::Refused(format!(
                "{name} is real; only a simulated device can be triggered"
            )),
            Some(device) if !device.driver.events().contains(&event) => Reply::Refused(format!(
                "{name} has no event {event}; it has: {}",
                device.driver.events().join(", ")
            )),
            Some(_) => {
                Emitter::new(name, self.events.clone()).emit(event, data);
                Reply::Done(json!({ "ok": true }))
            }
        }
    }
}

pub fn list_tools(registry: &Registry) -> Reply {
    Reply::Done(
        registry
            .visible(LOCAL, Audience::User)
            .map(|(tool, limits)| tool.standard_listing(limits))
            .collect(),
    )
}

pub async fn call(
    dispatcher: &Arc<Dispatcher>,
    tool: &str,
    arguments: Value,
    origin: Origin,
) -> Reply {
    let answer = dispatcher
        .call(Call {
            chooser: Audience::User,
            origin,
            ..Call::new(LOCAL, tool, arguments)
        })
        .await;
    answer.map_or_else(|unknown| Reply::Refused(unknown.0), Reply::from)
}
