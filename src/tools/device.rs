//! A declared device: its driver, its `setup` steps, and how it last fared.

use std::sync::{Arc, Mutex};

use serde_json::{Map, Value, json};
use tokio::time::Instant;

use super::definitions::Definition;
use super::program::{Program, Purpose, Run};
use super::scheduler::Claim;
use crate::config::{Names, Problems, Scope, Table};
use crate::devices::{
    Code, Declaration, DeviceContext, Driver, Failure, KINDS, ListedKind, Origin, speaker,
};
use crate::system::Lock;

const COMMON_KEYS: &[&str] = &["kind", "setup", "simulate", "twin", "enabled"];

pub struct Device {
    pub name: String,
    pub kind: &'static ListedKind,
    pub driver: Arc<dyn Driver>,
    pub simulated: bool,
    /// For a real output: its kind and settings, as declared.
    pub output: Option<Value>,
    pub(super) fingerprint: u64,
    setup: Program,
    /// What `setup` read. `None` until it has run, and again after a failure.
    prepared: Mutex<Option<Map<String, Value>>>,
    /// Why it was last found unusable.
    trouble: Mutex<Option<String>>,
}

impl Device {
    pub(super) fn read(
        definition: &Definition,
        problems: &Problems,
        device_context: &DeviceContext,
    ) -> Option<Self> {
        let table = definition.field(problems).open_table()?;
        let name = &definition.name;
        if name == speaker::NAME {
            table.field.error("`speaker` is the daemon itself and needs no declaration; give this device another name");
        } else if name.len() > 64
            || name.is_empty()
            || !name
                .chars()
                .all(|c| c.is_alphanumeric() || "_-".contains(c))
        {
            table.field.error(format!(
                "`{name}` cannot name a device: use up to 64 letters, digits, `_` and `-`"
            ));
        }
        let kinds: Vec<_> = KINDS.iter().map(|kind| (kind.name, kind)).collect();
        let kind = table.need_at("kind")?.choice(&kinds)?;
        table.allow_only("key", &[kind.settings, COMMON_KEYS].concat());
        let simulated = table.flag("simulate") || device_context.simulate;
        let mut device = Self::build(name, kind, table, simulated, device_context)?;
        let mut names = Names {
            variables: Vec::new(),
            constants: definition.constants.clone(),
        };
        device.setup = Program::read(table.items_of("setup"), &mut names, Purpose::Setup(&device));
        let wiring = table
            .fields()
            .filter(|field| field.key != "setup")
            .map(|field| (field.key, field.node.to_json()));
        device.output = (device.driver.is_output() && !simulated).then(|| wiring.collect());
        device.fingerprint = definition.fingerprint();
        Some(device)
    }

    pub(super) fn build(
        name: &str,
        kind: &'static ListedKind,
        settings: Table<'_>,
        simulated: bool,
        device_context: &DeviceContext,
    ) -> Option<Self> {
        Some(Self {
            name: name.to_owned(),
            kind,
            driver: (kind.build)(&Declaration {
                name,
                settings,
                simulated,
                device_context,
            })?,
            simulated,
            output: None,
            fingerprint: 0,
            setup: Program::default(),
            prepared: Mutex::default(),
            trouble: Mutex::default(),
        })
    }

    pub fn is_speaker(&self) -> bool {
        self.name == speaker::NAME
    }

    pub(super) fn has_setup(&self) -> bool {
        !self.setup.is_empty()
    }

    pub(super) fn claim(&self) -> Option<Claim> {
        let name = self.driver.shares().unwrap_or_else(|| self.name.clone());
        (!self.is_speaker()).then(|| Claim {
            name: name.into(),
            capacity: self.driver.concurrency(),
        })
    }

    /// Runs `setup` unless it stands, and returns what it read. The caller holds the device.
    pub(super) async fn prepare(&self, deadline: Instant) -> Result<Map<String, Value>, Failure> {
        if let Some(values) = self
            .prepared
            .locked()
            .clone()
            .or_else(|| self.setup.is_empty().then(Map::new))
        {
            return Ok(values);
        }
        // Setting a chip up is no part of what a caller asked for, so it has a run and an effect of its own.
        let mut run = Run::new(Scope::default(), Origin::Local, deadline);
        let values = Box::pin(self.setup.set_up(self, &mut run)).await;
        self.note(values.as_ref().err());
        Ok(self.prepared.locked().insert(values?).clone())
    }

    /// Makes `setup` run again before the next step, as the chip may have lost power.
    pub(super) fn distrust(&self) {
        self.prepared.locked().take();
    }

    /// Keeps `status` current, and logs a device's going and coming once each.
    pub(super) fn note(&self, failure: Option<&Failure>) {
        let trouble = match failure {
            Some(failure) if failure.code == Code::Offline => Some(failure.error.clone()),
            Some(_) => return,
            None => None,
        };
        self.set_trouble(trouble);
    }

    pub(super) fn set_trouble(&self, trouble: Option<String>) {
        let device = self.name.as_str();
        match (
            std::mem::replace(&mut *self.trouble.locked(), trouble.clone()),
            trouble,
        ) {
            (None, Some(trouble)) => log::warn!(device; "{trouble}"),
            (Some(_), None) => log::info!(device; "{device} works again"),
            _ => {}
        }
    }

    pub fn status(&self) -> Value {
        json!({ "kind": self.kind.name, "simulated": self.simulated, "error": *self.trouble.locked() })
    }
}
