//! The one dispatcher. Every call passes the same policy, argument check, queue and audit.
//!
//! [`Dispatcher`] joins the parts, each of which has one job:
//!
//! - `authorizer` decides whether a call may run;
//! - `confirmation` keeps the dangerous calls that wait for a person;
//! - `idempotency` remembers answers, so that a repeated call does not act twice;
//! - `execution` runs an authorized call within its deadline;
//! - `attempt` runs its steps, and verifies an unknown outcome;
//! - `inner_call` runs the tools that those steps name;
//! - `device_manager` opens and closes devices, in turn with the calls.

mod attempt;
mod authorizer;
mod confirmation;
mod device_manager;
mod execution;
mod idempotency;
mod inner_call;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;
use tokio::sync::watch;
use tokio::time::Instant;
use uuid::Uuid;

use self::authorizer::{Authorization, Authorizer};
pub use self::confirmation::CONFIRM_WITHIN;
use self::confirmation::{Confirmations, PendingCall};
use self::device_manager::DeviceManager;
use self::execution::Execution;
pub(super) use self::execution::{error_for_status, waited_too_long};
use self::inner_call::InnerCalls;
use super::activity::ActivityFeed;
use super::admission::Admission;
use super::audit::{Audit, Decision, Logging, Record};
use super::background::{BackgroundStatus, BackgroundWork};
use super::body::Body;
use super::built_in::BuiltIn;
use super::call::{Answer, Approval, Call, UnknownTool};
use super::device::Device;
use super::policy::LOCAL;
use super::program::{Run, ToolCaller};
use super::queue::{Queue, Reservation};
use super::registry::Registry;
use super::rule_health::{RuleHealth, RulesStatus};
use super::scheduler::{Job, Lane};
use super::statistics::CallStatistics;
use super::tasks::Tasks;
use super::tool::{Risk, Tool};
use crate::config::{Scope, closest, excerpt};
use crate::devices::speaker::SpeakerHandle;
use crate::devices::{Code, Effect, Failure};

/// Takes calls from every front end. Apart from the registry, its state outlasts a reload.
pub struct Dispatcher {
    pub(super) queue: Queue,
    pub(super) audit: Arc<Audit>,
    pub(super) rule_health: RuleHealth,
    registry: watch::Sender<Arc<Registry>>,
    authorizer: Arc<Authorizer>,
    confirmations: Confirmations,
    background: BackgroundWork,
    devices: DeviceManager,
    speaker: SpeakerHandle,
}

/// What a rule brings to the call of its tool.
#[derive(Default)]
pub(super) struct CallOptions {
    /// Its place in the queue, which it took when its event came.
    pub reservation: Option<Reservation>,
    pub logging: Logging,
    pub is_periodic: bool,
}

impl Dispatcher {
    pub fn new(registry: Registry, speaker: SpeakerHandle, feed: ActivityFeed) -> Arc<Self> {
        let queue = Queue::new(registry.capacity);
        Arc::new(Self {
            devices: DeviceManager::new(queue.clone()),
            queue,
            audit: Audit::new(feed),
            rule_health: RuleHealth::default(),
            registry: watch::Sender::new(Arc::new(registry)),
            authorizer: Arc::default(),
            confirmations: Confirmations::new(speaker.clone()),
            background: BackgroundWork::default(),
            speaker,
        })
    }

    pub fn registry(&self) -> Arc<Registry> {
        self.registry.borrow().clone()
    }

    /// The registry, which changes with each reload.
    pub fn registries(&self) -> watch::Receiver<Arc<Registry>> {
        self.registry.subscribe()
    }

    /// Swaps in a new registry. Calls that have arrived finish on the old definitions.
    pub fn replace(&self, registry: Registry) {
        self.queue.resize(registry.capacity);
        self.rule_health.retain(&registry.rules);
        self.background
            .retain_failures(|tool| registry.tool(tool).is_some());
        self.audit.retain_statistics(registry.audit_names());
        self.registry.send_replace(Arc::new(registry));
    }

    /// Has every front end look at its list of tools again, as if after a reload.
    pub fn announce_list_change(&self) {
        self.registry.send_modify(|_| {});
    }

    /// Gives exactly one answer, by the tool's deadline. Dropping the future cancels the call.
    pub async fn call(self: &Arc<Self>, mut call: Call) -> Result<Answer, UnknownTool> {
        let registry = self.registry();
        let Some(tool) = registry.tool(&call.tool) else {
            self.audit.begin(&call, None).close_as_unknown_tool();
            return Err(unknown_tool(&registry, &call));
        };
        call.tool.clone_from(&tool.name);
        Ok(self.call_and_hide(&registry, tool, call).await)
    }

    /// Calls a tool for a caller that gets the answer, and so must not see what is hidden from it.
    async fn call_and_hide(
        &self,
        registry: &Arc<Registry>,
        tool: &Arc<Tool>,
        call: Call,
    ) -> Answer {
        let caller = call.caller.clone();
        let answer = self.call_tool(registry, tool, call, CallOptions::default());
        registry.hide_from(&caller, answer.await)
    }

    /// Authorizes a call of `tool`, and then executes it or keeps it for confirmation.
    pub(super) async fn call_tool(
        &self,
        registry: &Arc<Registry>,
        tool: &Arc<Tool>,
        call: Call,
        options: CallOptions,
    ) -> Answer {
        let deadline = Instant::now() + tool.body.timeout;
        let mut record = self.audit.begin(&call, Some(tool));
        record.logging = match call.poll {
            Some(poll) => Logging::NewFailures {
                last: poll.last_failure,
            },
            None => options.logging,
        };

        let (scope, answer_slot) = match self.authorizer.authorize(registry, tool, &call) {
            Ok(Authorization::Granted { scope, answer_slot }) => (scope, answer_slot),
            Ok(Authorization::Repeated(first)) => {
                drop(options.reservation);
                record.decision = Decision::Replayed;
                return record.close(first.answer(deadline).await);
            }
            Ok(Authorization::NeedsConfirmation { scope, caller }) => {
                let asked = self
                    .confirmations
                    .await_confirmation(call, caller, tool, &scope);
                return record.close(Err(asked));
            }
            Err(refusal) => return record.close(Err(refusal)),
        };

        let reserved = options
            .reservation
            .map_or_else(|| self.reserve(tool, &call), Ok);
        let reservation = match reserved {
            Ok(reservation) => reservation,
            Err(busy) => return record.close(Err(busy)),
        };
        let task = call.task.clone();
        record.decision = match call.approval {
            Approval::Given => Decision::Confirmed,
            _ => Decision::Allowed,
        };

        let tool_caller = self.tool_caller(registry, &call.caller, &tool.name, options.logging);
        let mut run = new_run(tool, call, scope, deadline);
        run.tool_caller = Some(tool_caller);
        run.is_periodic = options.is_periodic;
        let mut execution = self.execution(&tool.name, run, reservation);
        execution.answer_slot = answer_slot;
        if tool.background {
            execution.execute_in_background(tool.clone(), task, record)
        } else {
            execution.execute(&tool.body, record).await
        }
    }

    /// Runs a rule's own steps. They are the integrator's, so no policy applies to them.
    pub(super) async fn run_steps(
        &self,
        name: &str,
        body: &Body,
        run: Run,
        reservation: Reservation,
        record: Record,
    ) -> Answer {
        self.execution(name, run, reservation)
            .execute(body, record)
            .await
    }

    /// What runs the `tool` steps of `outer`, on behalf of `caller`.
    pub(super) fn tool_caller(
        &self,
        registry: &Arc<Registry>,
        caller: &str,
        outer: &str,
        logging: Logging,
    ) -> Arc<dyn ToolCaller> {
        Arc::new(InnerCalls {
            registry: registry.clone(),
            authorizer: self.authorizer.clone(),
            audit: self.audit.clone(),
            speaker: self.speaker.clone(),
            caller: caller.to_owned(),
            outer: outer.to_owned(),
            logging,
        })
    }

    fn reserve(&self, tool: &Tool, call: &Call) -> Result<Reservation, Failure> {
        let lane = match call.rule.clone() {
            Some(owner) => Lane::Own { owner },
            None => Lane::Shared {
                caller: call.caller.as_str().into(),
            },
        };
        let claims = tool.claims();
        self.queue.reserve(Job { lane, claims })
    }

    fn execution(&self, name: &str, mut run: Run, reservation: Reservation) -> Execution {
        run.background = self.background.clone();
        Execution::new(name, run, reservation, self.speaker.clone())
    }
}

/// What a back end needs besides calls.
impl Dispatcher {
    /// Gives leave for a built-in action, or else records the refusal.
    pub fn admit(&self, caller: &str, action: BuiltIn, arguments: &Value) -> Option<Admission> {
        let mut record = self.audit.begin_built_in(caller, action.name(), arguments);

        if let Err(refusal) = self
            .authorizer
            .authorize_built_in(&self.registry(), caller, action)
        {
            let _ = record.close(Err(refusal));
            return None;
        }
        record.decision = Decision::Allowed;
        Some(Admission(record))
    }

    pub fn feed(&self) -> &ActivityFeed {
        &self.audit.feed
    }

    pub fn speaker(&self) -> &SpeakerHandle {
        &self.speaker
    }
}

/// Confirmation of dangerous calls.
impl Dispatcher {
    /// The question of the call that waits at the speaker, if one does.
    pub fn question(&self) -> Option<String> {
        self.confirmations.question()
    }

    /// Runs the call that waits at the speaker, once.
    pub async fn confirm(self: &Arc<Self>) -> Answer {
        match self.confirmations.take_from_speaker() {
            Some(pending) => {
                let answer = self.execute_confirmed(pending).await;
                self.registry().hide_from(LOCAL, answer)
            }
            None => Err(Code::Failed.because("Nothing is waiting for confirmation.")),
        }
    }

    /// Whether a call waits under `receipt` for its client's user to confirm it.
    pub fn has_receipt(&self, receipt: Uuid) -> bool {
        self.confirmations.has_receipt(receipt)
    }

    /// Runs the call that waits under `receipt`, if `call` is that same call and its user agreed.
    pub async fn resolve_confirmation(
        self: &Arc<Self>,
        receipt: Uuid,
        call: Call,
        agreed: bool,
    ) -> Answer {
        let reason = match self.confirmations.take_from_client(receipt, &call) {
            _ if !agreed => "The user did not confirm it.",
            Some(mut pending) => {
                pending.call.task = call.task;
                return self.execute_confirmed(pending).await;
            }
            None => {
                "This confirmation is used up, has expired or is for another call. \
                 Make the call again."
            }
        };
        self.refuse(&call, Code::Denied.because(reason))
    }

    async fn execute_confirmed(&self, pending: PendingCall) -> Answer {
        let PendingCall { mut call, tool, .. } = pending;
        let registry = self.registry();

        // After a reload, the same name may do something else than the person was asked about.
        let present = registry.tool(&tool.name);
        if !present.is_some_and(|present| Arc::ptr_eq(present, &tool)) {
            let reason = "The configuration was reloaded since the call was made. Make it again.";
            return self.refuse(&call, Code::Failed.because(reason));
        }

        call.approval = Approval::Given;
        self.call_and_hide(&registry, &tool, call).await
    }

    fn refuse(&self, call: &Call, refusal: Failure) -> Answer {
        let registry = self.registry();
        let tool = registry.tool(&call.tool).map(Arc::as_ref);
        self.audit.begin(call, tool).close(Err(refusal))
    }
}

/// Opening and closing devices.
impl Dispatcher {
    /// Opens a device and runs its `setup`, in its turn among the calls.
    pub async fn open(&self, device: &Device) -> Result<(), Failure> {
        let timeout = self.registry().default_timeout;
        self.devices
            .prepare(device, device.driver.open(), timeout)
            .await
    }

    /// Like [`Dispatcher::open`], and makes sure that the hardware is there now.
    pub async fn probe(&self, device: &Device) -> Result<(), Failure> {
        let timeout = self.registry().default_timeout;
        self.devices
            .prepare(device, device.driver.probe(), timeout)
            .await
    }

    /// Closes a device that is no longer declared. It takes its place in the queue at once.
    pub fn retire(&self, device: Arc<Device>) -> impl Future<Output = ()> + use<> {
        self.devices.retire(device)
    }

    /// The devices that may be open: those that are declared, and those still being retired.
    pub fn open_devices(&self) -> Vec<Arc<Device>> {
        let mut devices = self.devices.retiring();
        devices.extend(self.registry().devices.iter().cloned());
        devices
    }
}

/// Background work, and what `status` shows.
impl Dispatcher {
    /// Stops the background calls of the tools that match `pattern`, and gives their names.
    ///
    /// Each puts the outputs that it has switched back to their initial state.
    pub fn stop_background(&self, pattern: &str) -> Vec<String> {
        self.background.stop(pattern, None)
    }

    /// The background calls that their callers follow.
    pub fn tasks(&self) -> Tasks {
        self.background.tasks()
    }

    pub fn background_status(&self) -> BackgroundStatus {
        self.background.status()
    }

    pub fn rules_status(&self) -> RulesStatus {
        self.rule_health.status(&self.registry().rules)
    }

    /// The numbers of callers' calls that run and that wait.
    pub fn load(&self) -> (usize, usize) {
        self.queue.load()
    }

    /// Returns once no caller's call runs or waits, in the background or not.
    pub async fn wait_until_idle(&self) {
        self.queue.wait_until_idle().await;
    }

    /// Each tool's calls since the start.
    pub fn call_statistics(&self) -> BTreeMap<String, CallStatistics> {
        self.audit.statistics()
    }
}

/// Starts the run of a call. It takes the call, whose arguments are in `scope` by now.
fn new_run(tool: &Tool, call: Call, scope: Scope, deadline: Instant) -> Run {
    let mut run = Run::new(scope, call.origin, deadline);
    run.is_for_cloud = [super::CLOUD, super::ENDPOINT].contains(&&*call.caller);
    run.has_secret = tool.parameters.has_secret();
    if tool.risk == Risk::Read {
        run.effect = Effect::of_reading();
    }
    run
}

/// The error for a name that no tool has. It suggests only a tool that the caller can see.
fn unknown_tool(registry: &Registry, call: &Call) -> UnknownTool {
    let visible = registry.visible(&call.caller, call.chooser);
    let likely = closest(&call.tool, visible.map(|(tool, _)| tool.name.as_str()));

    let mut sentence = format!("No tool is named {}.", excerpt(&call.tool));
    if let Some(likely) = likely {
        sentence += &format!(" Did you mean {likely}?");
    }
    UnknownTool(sentence)
}
