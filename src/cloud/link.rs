//! Keeps a connection up for ever, and says how that is going.

use std::sync::Arc;
use std::time::Duration;

use log::Level;
use serde::Serialize;
use serde_json::Value;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep_until};

use super::backoff::Backoff;
use super::fault::{Cause, Fault};
use super::record::Record;
use super::service::{Activation, Context, Profile, Service};
use super::{Settings, socket};
use crate::config::Store;
use crate::conversation::{BackendCommand, BackendEvent};
use crate::devices::Code;
use crate::devices::speaker::Responder;
use crate::tools::{Catalogue, Dispatcher, Throttle};

/// However often somebody asks, attempts are this far apart.
const SHORTEST_WAIT: Duration = Duration::from_millis(100);
/// A connection that was closed in good order after this long was closed for being idle.
const IDLE_CLOSE_AFTER: Duration = Duration::from_secs(20);

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Status {
    pub protocol: &'static str,
    #[serde(skip)]
    pub online: bool,
    /// Why the last connection or attempt ended, until the next one works.
    pub error: Option<Fault>,
    pub activation: Option<Activation>,
    pub warning: Option<&'static str>,
    /// How far this board's clock is ahead of the cloud's.
    pub clock_skew_seconds: Option<i64>,
    /// How far the cloud says that local time is ahead of UTC.
    pub timezone_offset_minutes: Option<i32>,
    pub reconnects: u64,
    /// The cloud's own tools, as MCP tool objects.
    #[serde(skip)]
    pub tools: Arc<Vec<Value>>,
}

impl Status {
    pub fn state(&self) -> &'static str {
        match (self.online, &self.activation, &self.error) {
            (true, _, _) => "online",
            (_, Some(_), _) => "activating",
            (_, _, Some(_)) => "offline",
            _ => "connecting",
        }
    }
}

#[derive(Debug)]
pub enum Report {
    BackendEvent(BackendEvent),
    /// An event of the device `speaker`.
    Event(&'static str, Value),
    ActivationCode(String),
}

pub(super) enum Command {
    Obey(BackendCommand),
    CallCloud {
        tool: String,
        arguments: Value,
        responder: Responder,
    },
    Connect,
}

impl Command {
    /// For when there is no connection. An order was meant for one that has ended.
    pub(super) fn refuse(self) {
        if let Self::CallCloud { responder, .. } = self {
            let _ = responder.send(Err(Code::Offline.because("The cloud is not connected.")));
        }
    }
}

/// The handle. None of its calls wait.
#[derive(Clone)]
pub struct Link {
    commands: mpsc::Sender<Command>,
    quiet: watch::Sender<bool>,
    pub status: watch::Receiver<Status>,
}

impl Link {
    /// The future runs the link, and never ends.
    pub fn new(
        settings: &Settings,
        profile: Profile,
        store: Store,
        dispatcher: Arc<Dispatcher>,
        reports: mpsc::Sender<Report>,
    ) -> (Self, impl Future<Output = ()> + use<>) {
        let (commands, inbox) = mpsc::channel(512);
        let (quiet, is_quiet) = watch::channel(true);
        let status = watch::Sender::new(Status {
            protocol: settings.protocol(),
            ..Status::default()
        });
        let link = Self {
            commands,
            quiet,
            status: status.subscribe(),
        };
        let line = Line {
            context: Context {
                profile,
                store,
                dialer: settings.dialer(),
                status,
                reports,
            },
            dispatcher,
            caller: settings.caller(),
            heartbeat: settings.heartbeat,
            commands: inbox,
            is_quiet,
            is_routine: false,
            has_been_online: false,
            records: Throttle::new(3000, Duration::from_secs(600)),
            complaints: Throttle::new(20, Duration::from_secs(600)),
        };
        (link, line.run(settings.service()))
    }

    pub fn tell(&self, order: BackendCommand) {
        self.send(Command::Obey(order));
    }

    /// Cuts a wait between attempts short.
    pub fn connect(&self) {
        self.send(Command::Connect);
    }

    pub fn call(&self, tool: String, arguments: Value, responder: Responder) {
        self.send(Command::CallCloud {
            tool,
            arguments,
            responder,
        });
    }

    /// A changed list of tools needs a new connection, which waits until the conversation is quiet.
    pub fn set_quiet(&self, quiet: bool) {
        self.quiet
            .send_if_modified(|present| std::mem::replace(present, quiet) != quiet);
    }

    fn send(&self, command: Command) {
        if let Err(unsent) = self.commands.try_send(command) {
            unsent.into_inner().refuse();
        }
    }
}

/// What outlasts a connection.
pub(super) struct Line {
    pub context: Context,
    pub dispatcher: Arc<Dispatcher>,
    pub caller: &'static str,
    pub heartbeat: Duration,
    pub commands: mpsc::Receiver<Command>,
    pub is_quiet: watch::Receiver<bool>,
    /// Whether this connection only replaces one that was closed for being idle.
    pub is_routine: bool,
    has_been_online: bool,
    records: Throttle,
    complaints: Throttle,
}

impl Line {
    async fn run(mut self, mut service: Box<dyn Service>) {
        let mut backoff = Backoff::new(fastrand::Rng::new());
        loop {
            let (fault, lasted) = self.attempt(service.as_mut()).await;
            if lasted.is_none() || fault.kind == Cause::Rejected {
                service.distrust(fault.kind);
            }
            let cause = fault.kind;
            self.go_offline(fault, lasted).await;
            self.pause(backoff.wait(cause, lasted), cause).await;
        }
    }

    /// Returns why it ended and, if the cloud greeted us, how long it lasted.
    async fn attempt(&mut self, service: &mut dyn Service) -> (Fault, Option<Duration>) {
        let context = &self.context;
        let dial = async { socket::dial(&context.dialer, service.prepare(context).await?).await };
        let refuse_commands = async {
            while let Some(command) = self.commands.recv().await {
                command.refuse();
            }
            std::future::pending().await
        };
        let dialled = tokio::select! {
            dialled = dial => dialled,
            never = refuse_commands => never,
        };
        match dialled {
            Ok(websocket) => {
                let catalogue = Arc::new(Catalogue::of(&self.dispatcher.registry(), self.caller));
                let dialect = service.dialect(&self.context, catalogue.clone());
                socket::converse(self, websocket, dialect, &catalogue).await
            }
            Err(fault) => (fault, None),
        }
    }

    pub fn go_online(&mut self) {
        let is_reconnect = std::mem::replace(&mut self.has_been_online, true);
        self.context.status.send_modify(|status| {
            (status.online, status.error, status.activation) = (true, None, None);
            status.reconnects += u64::from(is_reconnect);
        });
        log::log!(if self.is_routine { Level::Debug } else { Level::Info }, link = self.caller; "{} is online", self.caller);
    }

    /// A cloud must not be able to fill the disk through the log.
    pub fn record(&mut self, record: &Record) {
        let (link, level) = (self.caller, record.level(self.is_routine));
        if let Some(held_back) = if level == Level::Info {
            self.records.pass(Instant::now())
        } else {
            Some(0)
        } {
            if held_back > 0 {
                log::warn!(link; "{held_back} MCP messages came too fast to be logged");
            }
            record.log(level, link);
        }
    }

    pub fn skip(&mut self, what: &str) {
        let level = if self.complaints.pass(Instant::now()).is_some() {
            Level::Warn
        } else {
            Level::Debug
        };
        log::log!(level, link = self.caller; "skipped {what}");
    }

    async fn go_offline(&mut self, fault: Fault, lasted: Option<Duration>) {
        let (link, before) = (self.caller, self.context.status.borrow().clone());
        self.is_routine =
            fault.kind == Cause::Closed && lasted.is_some_and(|lasted| lasted >= IDLE_CLOSE_AFTER);
        // An outage is logged once, however long it lasts.
        let level = match fault.kind {
            _ if self.is_routine || before.error.is_some_and(|known| known.kind == fault.kind) => {
                Level::Debug
            }
            Cause::Closed => Level::Info,
            _ => Level::Warn,
        };
        log::log!(level, link; "{link} is offline: {}", fault.message);
        self.context.status.send_modify(|status| {
            status.online = false;
            status.error = Some(fault).filter(|fault| fault.kind != Cause::Closed);
        });
        if lasted.is_some() {
            self.context
                .report(Report::BackendEvent(BackendEvent::Offline))
                .await;
        }
        if !before.online {
            self.context
                .report(Report::BackendEvent(BackendEvent::Unreachable))
                .await;
        }
    }

    async fn pause(&mut self, wait: Duration, cause: Cause) {
        let started = Instant::now();
        let mut until = started + wait;
        loop {
            tokio::select! {
                () = sleep_until(until) => return,
                Some(command) = self.commands.recv() => match command {
                    Command::Connect if cause == Cause::Displaced => self.context.report(Report::BackendEvent(BackendEvent::Unreachable)).await,
                    Command::Connect => until = until.min(started + SHORTEST_WAIT),
                    other => other.refuse(),
                },
            }
        }
    }
}
