//! Runs the tool of a `tool` step, inside the call or the rule that has the step.
//!
//! The step is the integrator's, so its tool needs no grant. The outer call already holds the
//! devices, and has been confirmed if either tool is dangerous.

use std::sync::Arc;

use serde_json::Value;
use tokio::time::Instant;

use super::attempt::{announcement, run_body, say_working};
use super::authorizer::Authorizer;
use crate::config::Scope;
use crate::devices::speaker::{Request, SpeakerHandle};
use crate::devices::{Code, DeviceFuture};
use crate::tools::audit::{Audit, Decision, Logging, Record};
use crate::tools::body::RESULT;
use crate::tools::call::{Answer, Call};
use crate::tools::program::{Run, ToolCaller};
use crate::tools::registry::Registry;
use crate::tools::tool::{Risk, Tool};

/// The terms on which the `tool` steps of one tool or rule run.
#[derive(Clone)]
pub struct InnerCalls {
    /// The registry that the outer tool is a part of, even after a reload.
    pub registry: Arc<Registry>,
    pub authorizer: Arc<Authorizer>,
    pub audit: Arc<Audit>,
    pub speaker: SpeakerHandle,
    /// Who made the outermost call.
    pub caller: String,
    /// The tool or the rule that has the steps.
    pub outer: String,
    pub logging: Logging,
}

impl ToolCaller for InnerCalls {
    fn call<'a>(
        &'a self,
        name: &'a str,
        arguments: Value,
        run: &'a mut Run,
    ) -> DeviceFuture<'a, Value> {
        Box::pin(async move {
            let Some(tool) = self.registry.tool(name) else {
                return Err(Code::Failed.because(format!("No tool is named {name}.")));
            };
            let call = Call::new(&self.caller, &tool.name, arguments);
            let mut record = self.audit.begin(&call, Some(tool));
            record.set_outer(&self.outer, run.has_secret);
            record.logging = self.logging;

            let answer = match self.authorizer.authorize_step(&self.registry, tool, &call) {
                Ok(scope) => self.execute(tool, scope, run, &mut record).await,
                Err(refusal) => Err(refusal),
            };
            record.close(answer)
        })
    }
}

impl InnerCalls {
    async fn execute(
        &self,
        tool: &Tool,
        scope: Scope,
        run: &mut Run,
        record: &mut Record,
    ) -> Answer {
        let body = &tool.body;
        record.decision = Decision::Allowed;
        record.effect = run.effect.inner(tool.risk == Risk::Read);

        let outer = tool.name.clone();
        let calls = Arc::new(Self {
            outer,
            ..self.clone()
        });
        let inner = run.enter(scope, record.effect.clone(), calls);
        let run = &mut *inner.run;
        run.has_secret |= tool.parameters.has_secret();
        let now = Instant::now();
        run.deadline = run.deadline.min(now + body.timeout);
        let allowed = run.deadline.saturating_duration_since(now);

        if let Some(text) = announcement(body.say_before.as_ref(), run) {
            self.speaker.tell(Request::Announce(text));
        }
        let working = say_working(body, run, &self.speaker);
        let result = tokio::select! {
            answer = run_body(&tool.name, body, allowed, run) => answer?,
            never = working => match never {},
        };

        if body.say_after.is_some() {
            // A result that is too large to keep makes `say_after` fail, which is logged.
            let _ = run.scope.set(RESULT, &result);
        }
        if let Some(text) = announcement(body.say_after.as_ref(), run) {
            self.speaker.tell(Request::Announce(text));
        }
        Ok(result)
    }
}
