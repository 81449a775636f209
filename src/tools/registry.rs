//! One checked set of devices, tools, rules and callers. A reload builds a new one and swaps it in.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use super::definitions::{Definition, Definitions};
use super::device::Device;
use super::device_definition::read_devices;
use super::listing::{self, ListingLimits};
use super::plugins;
use super::policy::{self, Caller};
use super::program::Declared;
use super::prompt::{Prompt, read_prompts};
use super::rule::Rule;
use super::scheduler::Capacity;
use super::server_tools;
use super::tool::{self, Tool};
use super::tool_order::read_tools;
use crate::config::{Field, Key, Table, Type, keys};
use crate::devices::DeviceContext;
use crate::devices::mcp::McpServer;

const MAX_TOOLS: usize = 5000;

keys! {
    /// The keys of `[executor]`.
    pub const EXECUTOR_KEYS;
    /// How many calls run at once. Rules have workers of their own.
    WORKERS = Key::new("workers", Type::Integer(1, 256)).default_integer(4);
    /// How many calls may wait. One more is answered `busy`.
    QUEUE = Key::new("queue", Type::Integer(0, 4096)).default_integer(16);
    /// The timeout of a tool that sets none.
    TIMEOUT = Key::new("timeout", Type::Duration).default_text("4s");
}

/// Everything that the configuration defines for the dispatcher.
pub struct Registry {
    pub devices: Vec<Arc<Device>>,
    pub callers: BTreeMap<String, Caller>,
    pub(super) tools: Vec<Arc<Tool>>,
    pub(super) prompts: Vec<Prompt>,
    /// For each tool of an `mcp` device: that device, and its server's name for the tool.
    pub(super) server_tools: HashMap<String, (Arc<Device>, String)>,
    pub(super) rules: Vec<Arc<Rule>>,
    pub(super) capacity: Capacity,
    pub(super) default_timeout: Duration,
    /// Each tool's index in `tools`, by its name and by its plain name.
    tool_indexes: HashMap<String, usize>,
}

impl Registry {
    /// Reads `files`, of which the first is the main one, and checks the tools against `limits`.
    ///
    /// A device that is unchanged since `previous` is taken over as it is.
    pub fn read(
        files: &[Table<'_>],
        device_context: &DeviceContext,
        previous: Option<&Self>,
        limits: &ListingLimits,
    ) -> Option<Self> {
        let definitions = gather_definitions(files)?;
        let main = *files.first()?;
        Self::of_definitions(&definitions, main, device_context, previous, limits)
    }

    /// Like [`Registry::read`], for definitions that are gathered already.
    pub(super) fn of_definitions(
        definitions: &Definitions,
        main: Table<'_>,
        device_context: &DeviceContext,
        previous: Option<&Self>,
        limits: &ListingLimits,
    ) -> Option<Self> {
        let problems = main.field.problems;
        let (capacity, default_timeout) = read_executor(main);

        let previous = previous.map_or(&[][..], |registry| &registry.devices);
        let mut declared = Declared {
            devices: read_devices(&definitions.devices, main, device_context, previous),
            background_tools: tool::background_tools(&definitions.tools),
            tools: BTreeMap::new(),
        };

        let defined = read_tools(&definitions.tools, problems, &mut declared, default_timeout);
        let tools: Vec<_> = defined.iter().map(|(tool, _)| tool.clone()).collect();

        let read_rule = |rule: &Definition| Rule::read(rule, problems, &declared, &tools);
        let rules = definitions.rules.iter().filter_map(read_rule);
        let rules = rules.map(Arc::new).collect();

        let prompts = read_prompts(&definitions.prompts, problems);
        let callers = policy::read_callers(main, &tools, &prompts);
        listing::check_names(&defined, problems);
        limits.check(&defined, &callers, problems);

        Some(Self {
            server_tools: server_tools::sources(&defined, &declared.devices),
            prompts,
            devices: declared.devices.into_values().flatten().collect(),
            callers,
            tool_indexes: index_by_name(&tools),
            tools,
            rules,
            capacity,
            default_timeout,
        })
    }

    pub fn tool(&self, name: &str) -> Option<&Arc<Tool>> {
        self.tools.get(*self.tool_indexes.get(name)?)
    }

    /// What the audit calls each tool and each rule.
    pub(super) fn audit_names(&self) -> impl Iterator<Item = &str> {
        let tools = self.tools.iter().map(|tool| tool.name.as_str());
        let rules = self.rules.iter().map(|rule| &*rule.audit_name);
        tools.chain(rules)
    }

    pub fn tool_count(&self) -> usize {
        self.tools.len()
    }

    /// The `mcp` device with this name, unless it is simulated.
    pub fn mcp_server(&self, name: &str) -> Option<&McpServer> {
        let device = self.devices.iter().find(|device| device.name == name)?;
        McpServer::of(&*device.driver).filter(|_| !device.simulated)
    }

    /// The caller that a token with these scopes acts as.
    ///
    /// Of several, it is the one that may risk most, and then the first by name.
    pub fn caller_with_scope(&self, scopes: &[&str]) -> Option<&str> {
        let has_scope = |caller: &Caller| {
            let scope = caller.scope.as_deref();
            scope.is_some_and(|scope| scopes.contains(&scope))
        };
        let matching = self.callers.iter().filter(|(_, caller)| has_scope(caller));

        // Of equal ones, `max_by_key` takes the last.
        let (name, _) = matching.rev().max_by_key(|(_, caller)| caller.max_risk)?;
        Some(name)
    }

    /// Makes every device read the state folder again, which another process may have changed.
    ///
    /// No call may be running.
    pub fn forget_stored_state(&self) {
        for device in &self.devices {
            device.driver.forget_stored_state();
        }
    }
}

fn index_by_name(tools: &[Arc<Tool>]) -> HashMap<String, usize> {
    let mut indexes = HashMap::new();
    for (index, tool) in tools.iter().enumerate() {
        indexes.insert(tool::plain_name(&tool.name), index);
        indexes.insert(tool.name.clone(), index);
    }
    indexes
}

/// The capacity and the default timeout.
fn read_executor(main: Table<'_>) -> (Capacity, Duration) {
    let table = main.section("executor", EXECUTOR_KEYS);
    let capacity = Capacity {
        workers: table.integer(WORKERS).unwrap_or(1),
        queue: table.integer(QUEUE).unwrap_or_default(),
    };

    // After a wrong value, the longest timeout keeps the tools' waits from being blamed too.
    (capacity, table.get(TIMEOUT).unwrap_or(Duration::MAX))
}

/// The devices, tools and rules of `files` and of their plugins.
pub(super) fn gather_definitions(files: &[Table<'_>]) -> Option<Definitions> {
    let main = files.first()?.field;

    let mut definitions = Definitions::default();
    let mut plugins = plugins::Loader::new(&main.place().source.folder);
    for file in files {
        for usage in file
            .items_of("plugin")
            .filter_map(Field::table_with_any_keys)
        {
            plugins.add(usage, &mut definitions);
        }
        definitions.add(*file, None);
    }
    plugins.add_needed(&mut definitions, main.problems);

    let definitions = definitions.settle(main.problems);
    let definitions = server_tools::add(definitions, main.problems);
    if let Some(extra) = definitions.tools.get(MAX_TOOLS) {
        let message = format!("this tool is past the limit of {MAX_TOOLS} tools");
        extra.field(main.problems).error(message);
        return None;
    }
    Some(definitions)
}
