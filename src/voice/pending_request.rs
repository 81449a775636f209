//! Holds the answer to a `talk` or an `ask` until it is known whether it reached the cloud.

use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;

use crate::backend::Status;
use crate::devices::speaker::{Responder, done};
use crate::devices::{Code, Failure};
use crate::tools::Answer;

/// How long `talk` waits for a link that is connecting, with no failure so far. The steps that
/// follow it, such as lighting a lamp, must not be held up for long.
const TALK_CONNECT_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
enum RequestKind {
    Talk,
    Ask,
}

struct WaitingRequest {
    kind: RequestKind,
    responder: Responder,
    deadline: Option<Instant>,
}

/// The request that the present turn began with, while that turn waits for the link.
#[derive(Default)]
pub struct PendingTurnRequest(Option<WaitingRequest>);

impl PendingTurnRequest {
    /// Holds a `talk`. During a renewal it succeeds at once, as the link counts as online.
    pub fn hold_talk(&mut self, responder: Responder, link: &Status) {
        if link.online {
            let _ = responder.send(Ok(done()));
            return;
        }

        let has_failed = link.error.is_some();
        self.0 = Some(WaitingRequest {
            kind: RequestKind::Talk,
            responder,
            deadline: (!has_failed).then(|| Instant::now() + TALK_CONNECT_TIMEOUT),
        });
    }

    pub fn hold_ask(&mut self, responder: Responder) {
        self.0 = Some(WaitingRequest {
            kind: RequestKind::Ask,
            responder,
            deadline: None,
        });
    }

    /// When [`PendingTurnRequest::release_talk`] is due.
    pub fn deadline(&self) -> Option<Instant> {
        self.0.as_ref()?.deadline
    }

    /// Answers a `talk` with what is known so far: the speaker listens, and is not connected yet.
    pub fn release_talk(&mut self) {
        if let Some(request) = self.0.take_if(|request| request.kind == RequestKind::Talk) {
            let listening = json!({ "ok": true, "connected": false });
            let _ = request.responder.send(Ok(listening));
        }
    }

    pub fn succeed(&mut self) {
        self.answer(|_| Ok(done()));
    }

    /// Fails it. `reason` completes a sentence such as "The question was not sent: …".
    pub fn fail(&mut self, code: Code, reason: &str) {
        self.answer(|kind| Err(failure(kind, code, reason)));
    }

    fn answer(&mut self, answer: impl FnOnce(RequestKind) -> Answer) {
        if let Some(request) = self.0.take() {
            let _ = request.responder.send(answer(request.kind));
        }
    }
}

fn failure(kind: RequestKind, code: Code, reason: &str) -> Failure {
    code.because(match kind {
        RequestKind::Talk => format!("Nothing was sent: {reason}."),
        RequestKind::Ask => format!("The question was not sent: {reason}."),
    })
}
