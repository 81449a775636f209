//! Improv's states: it waits for the button, takes a network, and tells how that went.

use std::time::Duration;

use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, sleep};

use super::gatt::{Peripheral, Slot};
use super::packet::{self, Assembler, Command, ErrorCode};
use crate::audio::Prompt;
use crate::setup::attempt::{Attempt, Progress};
use crate::setup::speaker::Speaker;
use crate::setup::wifi::Credentials;
use crate::system::until;

/// How long a press of the button holds.
const AUTHORISED_TIME: Duration = Duration::from_secs(60);
/// After this long, the start of a command is from a client that has gone.
const WRITE_GAP: Duration = Duration::from_secs(5);
const RETRY_INTERVAL: Duration = Duration::from_secs(5);
const MAX_WAITING_WRITES: usize = 32;

/// The values of the characteristic "state".
#[derive(Clone, Copy)]
enum State {
    NeedsAuthorisation = 1,
    Authorised = 2,
    Provisioning = 3,
    Provisioned = 4,
}

/// What earlier presses and commands have brought about.
#[derive(Default)]
struct Memory {
    authorised_until: Option<Instant>,
    /// The name of the network that has been joined.
    joined: Option<Vec<u8>>,
}

pub struct Improv {
    pub name: String,
    /// The device whose press authorises it.
    pub button: String,
    pub speaker: Speaker,
    pub progress: watch::Receiver<Progress>,
    pub submit: mpsc::Sender<Attempt>,
}

impl Improv {
    /// Runs for as long as set-up does. The adapter may come and go, and the page works without it.
    pub async fn run(self) {
        let mut last_error = String::new();
        while let Err(error) = self.serve(&mut last_error).await {
            if error.to_string() != last_error {
                last_error = error.to_string();
                log::warn!("Improv is not offered: {last_error}");
            }
            sleep(RETRY_INTERVAL).await;
        }
    }

    async fn serve(&self, last_error: &mut String) -> zbus::Result<()> {
        let (sender, mut writes) = mpsc::channel(MAX_WAITING_WRITES);
        let mut peripheral = Peripheral::register(&self.name, sender).await?;
        enter(&peripheral, State::NeedsAuthorisation).await?;
        log::info!("Improv is offered as {}", self.name);
        // The log must show the next loss, even if it has the same cause.
        last_error.clear();

        let mut assembler = Assembler::default();
        let mut last_write = Instant::now();
        let mut memory = Memory::default();
        let mut press = Box::pin(self.speaker.wait_for_press(&self.button));

        loop {
            tokio::select! {
                error = peripheral.lost() => return Err(error),
                () = &mut press, if memory.joined.is_none() => {
                    press.set(self.speaker.wait_for_press(&self.button));
                    memory.authorised_until = Some(Instant::now() + AUTHORISED_TIME);
                    enter(&peripheral, State::Authorised).await?;
                }
                () = until(memory.authorised_until) => {
                    memory.authorised_until = None;
                    enter(&peripheral, State::NeedsAuthorisation).await?;
                }
                Some(bytes) = writes.recv() => {
                    if last_write.elapsed() > WRITE_GAP {
                        assembler = Assembler::default();
                    }
                    last_write = Instant::now();

                    if let Some(command) = assembler.push(&bytes) {
                        self.answer(command, &mut memory, &peripheral, &mut writes).await?;
                    }
                }
            }
        }
    }

    async fn answer(
        &self,
        command: Result<Command, ErrorCode>,
        memory: &mut Memory,
        peripheral: &Peripheral,
        writes: &mut mpsc::Receiver<Vec<u8>>,
    ) -> zbus::Result<()> {
        report(peripheral, ErrorCode::None).await?;
        let success = packet::result(packet::WIFI, &[]);

        match command {
            Err(code) => report(peripheral, code).await,
            Ok(Command::Identify) => {
                self.speaker.say(Prompt::SoundTest).await;
                Ok(())
            }
            Ok(Command::Information) => {
                let version = env!("CARGO_PKG_VERSION");
                let strings = ["speakerd", version, std::env::consts::ARCH, &self.name];
                let result = packet::result(packet::INFORMATION, &strings);
                peripheral.set(Slot::Result, result).await
            }
            // The client was away when the result came.
            Ok(Command::Wifi { ssid, .. }) if memory.joined.as_ref() == Some(&ssid) => {
                peripheral.set(Slot::Result, success).await
            }
            Ok(Command::Wifi { .. }) if memory.authorised_until.is_none() => {
                report(peripheral, ErrorCode::NotAuthorised).await
            }
            Ok(Command::Wifi { ssid, password }) => {
                enter(peripheral, State::Provisioning).await?;
                let outcome = self.provision(ssid.clone(), password).await;
                // Home Assistant reconnects after some seconds, and sends its command again. Tried
                // again, a wrong password would give its error to the right one that follows.
                while writes.try_recv().is_ok() {}

                if outcome == Some(true) {
                    memory.authorised_until = None;
                    memory.joined = Some(ssid);
                    peripheral.set(Slot::Result, success).await?;
                    return enter(peripheral, State::Provisioned).await;
                }
                memory.authorised_until = Some(Instant::now() + AUTHORISED_TIME);
                report(peripheral, ErrorCode::CannotConnect).await?;
                enter(peripheral, State::Authorised).await
            }
        }
    }

    /// Has the session try the network, and gives whether that worked.
    async fn provision(&self, ssid: Vec<u8>, password: String) -> Option<bool> {
        let progress = self.progress.borrow().clone();
        let (sender, outcome) = oneshot::channel();
        let attempt = Attempt {
            credentials: Credentials::new(ssid, password, &progress.networks).ok()?,
            owner: progress.owner,
            outcome: Some(sender),
        };

        self.submit.send(attempt).await.ok()?;
        outcome.await.ok()
    }
}

async fn enter(peripheral: &Peripheral, state: State) -> zbus::Result<()> {
    peripheral.set(Slot::State, vec![state as u8]).await?;

    // A controller may refuse to advertise while it has a client, who must still get its answer.
    if let Err(error) = peripheral.advertise(state as u8).await {
        log::warn!("cannot advertise Improv: {error}");
    }
    Ok(())
}

async fn report(peripheral: &Peripheral, code: ErrorCode) -> zbus::Result<()> {
    peripheral.set(Slot::Error, vec![code as u8]).await
}
