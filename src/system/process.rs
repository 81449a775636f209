//! Child processes that cannot outlive the future that waits for them, nor flood it.

use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

/// The rest of our environment may hold secrets, and systemd's variables would let a child speak for the service.
const INHERITED: &[&str] = &[
    "PATH",
    "HOME",
    "USER",
    "LANG",
    "LC_ALL",
    "TZ",
    "TMPDIR",
    "XDG_RUNTIME_DIR",
    "DBUS_SESSION_BUS_ADDRESS",
    "DBUS_SYSTEM_BUS_ADDRESS",
    "PULSE_SERVER",
    "ALSA_CONFIG_PATH",
];
const KEPT_OF_STDERR: u64 = 4096;
/// A descendant that left the process group may hold the pipes open for ever.
const PIPES_AFTER_EXIT: Duration = Duration::from_millis(200);

/// A child in a process group of its own. Dropping it kills the whole group.
pub struct Process {
    child: Child,
    group: Group,
}

struct Group(Option<Pid>);

impl Group {
    fn kill(&mut self) {
        if let Some(leader) = self.0.take() {
            // This fails only where the group is empty already.
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
    }
}

pub struct Finished {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Process {
    /// Blocks while the program is loaded from disk.
    pub fn start(program: &Path, arguments: &[String]) -> io::Result<Self> {
        let child = Command::new(program)
            .args(arguments)
            .env_clear()
            .envs(
                INHERITED
                    .iter()
                    .filter_map(|name| Some((name, std::env::var_os(name)?))),
            )
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let group = Group(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
        Ok(Self { child, group })
    }

    /// Feeds it `input` and waits for its end. More output than `limit` is an error of the kind `FileTooLarge`.
    pub async fn finish(mut self, input: &[u8], limit: usize) -> io::Result<Finished> {
        let pipes = (
            self.child.stdin.take(),
            self.child.stdout.take(),
            self.child.stderr.take(),
        );
        let (Some(mut stdin), Some(out), Some(err)) = pipes else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let status = {
            let feed = async move {
                // A program is free not to read its input.
                let _ = stdin.write_all(input).await;
                Ok(())
            };
            let exchange = async {
                tokio::try_join!(
                    feed,
                    read_up_to(out, limit, &mut stdout),
                    read_start(err, &mut stderr)
                )
            };
            tokio::pin!(exchange);
            tokio::select! {
                exchanged = &mut exchange => {
                    exchanged?;
                    self.child.wait().await?
                }
                status = self.child.wait() => {
                    self.group.kill();
                    if let Ok(exchanged) = tokio::time::timeout(PIPES_AFTER_EXIT, exchange).await {
                        exchanged?;
                    }
                    status?
                }
            }
        };
        Ok(Finished {
            status,
            stdout,
            stderr,
        })
    }
}

async fn read_up_to(
    pipe: impl AsyncRead + Unpin,
    limit: usize,
    bytes: &mut Vec<u8>,
) -> io::Result<()> {
    pipe.take(limit as u64 + 1).read_to_end(bytes).await?;
    if bytes.len() > limit {
        Err(io::ErrorKind::FileTooLarge.into())
    } else {
        Ok(())
    }
}

async fn read_start(mut pipe: impl AsyncRead + Unpin, bytes: &mut Vec<u8>) -> io::Result<()> {
    (&mut pipe).take(KEPT_OF_STDERR).read_to_end(bytes).await?;
    tokio::io::copy(&mut pipe, &mut tokio::io::sink())
        .await
        .map(drop)
}
