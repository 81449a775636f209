//! A private D-Bus daemon with services on it, all ended when it is dropped.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

const POLICY: &str = r#"
    <policy context="default">
        <allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/>
    </policy>"#;

pub struct Bus {
    pub address: String,
    pub folder: tempfile::TempDir,
    children: Vec<Child>,
}

/// Waits for a condition, for as long as a busy machine may need.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds().await {
        assert!(Instant::now() < deadline, "still waiting for {what}");
        tokio::time::sleep(Duration::from_millis(30)).await;
    }
}

impl Bus {
    pub async fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (socket, config) = (folder.path().join("bus"), folder.path().join("bus.conf"));
        let address = format!("unix:path={}", socket.display());
        std::fs::write(
            &config,
            format!("<busconfig><listen>{address}</listen>{POLICY}</busconfig>"),
        )
        .unwrap();
        let mut bus = Self {
            address,
            folder,
            children: Vec::new(),
        };
        bus.spawn(
            "dbus-daemon",
            &["--nofork", "--config-file", config.to_str().unwrap()],
        );
        eventually("the bus", async || {
            std::os::unix::net::UnixStream::connect(&socket).is_ok()
        })
        .await;
        bus
    }

    /// Whichever bus a program asks for, it gets this one.
    fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command
            .args(arguments)
            .env("HOME", self.folder.path())
            .stdin(Stdio::null());
        command
            .env("DBUS_SESSION_BUS_ADDRESS", &self.address)
            .env("DBUS_SYSTEM_BUS_ADDRESS", &self.address);
        command
    }

    fn spawn(&mut self, program: &str, arguments: &[&str]) {
        let child = self
            .command(program, arguments)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        self.children.push(
            child.unwrap_or_else(|error| panic!("{program}: {error}; `make test` installs it")),
        );
    }

    pub async fn serve(
        &mut self,
        name: &'static str,
        program: &str,
        arguments: &[&str],
    ) -> Service {
        self.spawn(program, arguments);
        let ping = [
            "call",
            "--session",
            "-d",
            name,
            "-o",
            "/",
            "-m",
            "org.freedesktop.DBus.Introspectable.Introspect",
        ];
        eventually(name, async || {
            self.command("gdbus", &ping)
                .output()
                .unwrap()
                .status
                .success()
        })
        .await;
        Service {
            address: self.address.clone(),
            name,
        }
    }

    /// One of python-dbusmock's imitations of a system service.
    pub async fn mock(&mut self, name: &'static str, template: &str) -> Service {
        self.serve(
            name,
            "/usr/bin/python3",
            &["-m", "dbusmock", "--session", "--template", template],
        )
        .await
    }

    /// The plugin on this bus, with a timeout that a busy machine meets.
    pub fn using(&self, plugin: &str, settings: &str) -> String {
        format!(
            "executor.timeout = '60s'\n{}",
            super::support::using(plugin, &format!("bus = '{}'\n{settings}", self.address))
        )
    }
}

impl Drop for Bus {
    fn drop(&mut self) {
        for child in self.children.iter_mut().rev() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

/// The test's own way to a service, through GLib's client. Values are in its text form.
pub struct Service {
    address: String,
    name: &'static str,
}

impl Service {
    pub fn call(&self, path: &str, method: &str, arguments: &[&str]) -> String {
        let target = [
            "call",
            "--address",
            &self.address,
            "-d",
            self.name,
            "-o",
            path,
            "-m",
            method,
        ];
        let output = Command::new("gdbus")
            .args(target)
            .args(arguments)
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{method}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    pub fn mock(&self, path: &str, method: &str, arguments: &[&str]) -> String {
        self.call(
            path,
            &format!("org.freedesktop.DBus.Mock.{method}"),
            arguments,
        )
    }

    pub fn get(&self, path: &str, interface: &str, property: &str) -> String {
        let value = self.call(
            path,
            "org.freedesktop.DBus.Properties.Get",
            &[interface, property],
        );
        value
            .trim_start_matches("(<")
            .trim_end_matches(">,)")
            .to_owned()
    }
}
