//! The daemon's handle on a running back end.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::sync::{mpsc, watch};

use super::interface::{CloudCall, Context, Inbox, LinkRequest, Profile};
use super::reporter::{Report, Reporter};
use super::settings::Settings;
use super::status::Status;
use super::tool_host::ToolHost;
use crate::config::Store;
use crate::conversation::{Activity, BackendCommand};
use crate::tools::Dispatcher;

/// Room for the longest utterance that the conversation sends at once, and more.
const QUEUED_REQUESTS: usize = 1024;

/// The handle on a back end. None of its calls wait.
#[derive(Clone)]
pub struct Link {
    requests: mpsc::Sender<LinkRequest>,
    activity: watch::Sender<Activity>,
    pub status: watch::Receiver<Status>,
}

impl Link {
    /// Returns the handle, and the future that runs the back end for ever.
    pub fn new(
        settings: &Settings,
        profile: Profile,
        store: Store,
        dispatcher: Arc<Dispatcher>,
        reports: mpsc::Sender<Report>,
    ) -> (Self, BoxFuture<'static, ()>) {
        let (requests, request_receiver) = mpsc::channel(QUEUED_REQUESTS);
        let activity = watch::Sender::default();
        let inbox = Inbox {
            requests: request_receiver,
            activity: activity.subscribe(),
        };

        let context = Context {
            profile,
            store,
            dialer: settings.dialer(),
            heartbeat: settings.network.heartbeat,
            tools: ToolHost::new(dispatcher, settings.caller),
            reporter: Reporter::new(settings.caller, settings.protocol, reports),
        };

        let link = Self {
            requests,
            activity,
            status: context.reporter.subscribe(),
        };
        (link, settings.backend.run(context, inbox))
    }

    pub fn command(&self, command: BackendCommand) {
        self.send(LinkRequest::Command(command));
    }

    /// Cuts a pause between attempts short.
    pub fn connect(&self) {
        self.send(LinkRequest::Connect);
    }

    /// Calls one of the cloud's own tools.
    pub fn call(&self, call: CloudCall) {
        self.send(LinkRequest::CallCloud(call));
    }

    /// Tells the back end how busy the conversation is.
    pub fn set_activity(&self, activity: Activity) {
        if *self.activity.borrow() != activity {
            self.activity.send_replace(activity);
        }
    }

    fn send(&self, request: LinkRequest) {
        if let Err(unsent) = self.requests.try_send(request) {
            unsent.into_inner().refuse();
        }
    }
}
