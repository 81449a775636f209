//! One checked generation of devices, tools, rules and callers. A reload builds a new one and swaps it in.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use super::catalogue::MAX_LISTING_BYTES;
use super::definitions::{Definition, Definitions};
use super::parameters::Limits;
use super::policy::{self, CLOUD, Caller, ENDPOINT};
use super::program::Devices;
use super::rules::Rule;
use super::scheduler::Capacity;
use super::tool::{Audience, Tool};
use super::{Device, plugins};
use crate::config::{Field, Problem, Problems, Table};
use crate::devices::{DeviceContext, SPEAKER_KIND, speaker};

/// The sections that any configuration file may hold.
pub const DEFINITION_KEYS: &[&str] = &["device", "tool", "rule", "plugin"];

const MAX_TOOLS: usize = 5000;
/// Past this many, Xiaozhi's Java server and its MQTT gateway drop tools without a word.
const TOOLS_EVERY_SERVER_TAKES: usize = 32;

pub struct Registry {
    pub devices: Vec<Arc<Device>>,
    pub(super) tools: Vec<Arc<Tool>>,
    positions: HashMap<String, usize>,
    pub(super) rules: Vec<Arc<Rule>>,
    pub callers: BTreeMap<String, Caller>,
    pub(super) capacity: Capacity,
    pub(super) default_timeout: Duration,
}

impl Registry {
    /// `files` starts with the main one. Devices that are unchanged since `previous` are taken over as they are.
    pub fn read(
        files: &[Table<'_>],
        device_context: &DeviceContext,
        previous: Option<&Self>,
    ) -> Option<Self> {
        let main = *files.first()?;
        let problems = main.field.problems;
        let executor = main.section("executor", &["workers", "queue", "timeout"]);
        let capacity = Capacity {
            workers: executor.within("workers", 1..=256).unwrap_or(4),
            queue: executor.within("queue", 0..=4096).unwrap_or(16),
        };
        let default_timeout = executor.get("timeout").unwrap_or(Duration::from_secs(4));

        let mut definitions = Definitions::default();
        for file in files {
            for usage in file.items_of("plugin").filter_map(Field::open_table) {
                plugins::add(usage, &main.field.place().source.folder, &mut definitions);
            }
            definitions.add(*file, None);
        }
        let definitions = definitions.settle(problems);
        if let Some(extra) = definitions.tools.get(MAX_TOOLS) {
            extra
                .field(problems)
                .error(format!("this tool is past the limit of {MAX_TOOLS} tools"));
            return None;
        }

        let devices = read_devices(&definitions.devices, main, device_context, previous);
        let (tools, sources): (Vec<_>, Vec<_>) = (definitions.tools.iter())
            .filter_map(|source| {
                Some((
                    Arc::new(Tool::read(source, problems, &devices, default_timeout)?),
                    source,
                ))
            })
            .unzip();
        let rules = definitions
            .rules
            .iter()
            .filter_map(|rule| Rule::read(rule, problems, &devices, &tools))
            .map(Arc::new);
        let registry = Self {
            rules: rules.collect(),
            devices: devices.into_values().flatten().collect(),
            positions: tools
                .iter()
                .enumerate()
                .map(|(position, tool)| (tool.name.clone(), position))
                .collect(),
            callers: policy::read_callers(main, &tools),
            tools,
            capacity,
            default_timeout,
        };
        registry.check_listing(&sources, problems);
        Some(registry)
    }

    pub fn tool(&self, name: &str) -> Option<&Arc<Tool>> {
        self.tools.get(*self.positions.get(name)?)
    }

    pub fn tool_count(&self) -> usize {
        self.tools.len()
    }

    /// The tools that a caller may call, in the order of their declaration, each with the caller's limits.
    pub fn visible(
        &self,
        caller: &str,
        chooser: Audience,
    ) -> impl Iterator<Item = (&Arc<Tool>, &Limits)> {
        self.callers
            .get(caller)
            .into_iter()
            .flat_map(move |caller| {
                self.tools
                    .iter()
                    .filter(move |tool| caller.may_call(tool, chooser))
                    .map(|tool| (tool, &caller.limits[..]))
            })
    }

    /// Reports what would go wrong when a voice cloud lists the tools.
    fn check_listing(&self, sources: &[&Definition], problems: &Problems) {
        let mut rewritten: HashMap<String, &Definition> = HashMap::new();
        let mut offered = 0;
        for (tool, source) in self.tools.iter().zip(sources) {
            let place = &source.node.place;
            if let Some(other) = rewritten.insert(tool.name.replace('.', "_"), source) {
                let message = format!(
                    "`{}` and `{}` are one name to a cloud, which turns `.` into `_`",
                    other.name, tool.name
                );
                problems.add(
                    Problem::error(place, message).related(&other.node.place, "the other one"),
                );
            }
            let mut views: Vec<&Limits> = [CLOUD, ENDPOINT]
                .iter()
                .map(|name| &self.callers[*name].limits[..])
                .collect();
            views.dedup();
            let size = views
                .iter()
                .map(|limits| tool.listing(limits).to_string().len())
                .max()
                .unwrap_or(0);
            if size > MAX_LISTING_BYTES {
                let message = format!(
                    "this tool lists as {size} bytes, and one page of a cloud's list holds {MAX_LISTING_BYTES}"
                );
                problems.add(
                    Problem::error(place, message).help("shorten its descriptions or its `enum`"),
                );
            }
            if self.callers[CLOUD].may_call(tool, Audience::Model) {
                offered += 1;
                if offered == TOOLS_EVERY_SERVER_TAKES + 1 {
                    let message = format!(
                        "the cloud is offered more than {TOOLS_EVERY_SERVER_TAKES} tools, and some Xiaozhi servers drop the rest"
                    );
                    problems.add(
                        Problem::warning(place, message)
                            .help("narrow them with `allow` under [caller.cloud]"),
                    );
                }
            }
        }
    }
}

fn read_devices(
    definitions: &[Definition],
    main: Table<'_>,
    device_context: &DeviceContext,
    previous: Option<&Registry>,
) -> Devices {
    let existing: HashMap<&str, &Arc<Device>> = previous
        .iter()
        .flat_map(|registry| &registry.devices)
        .map(|device| (device.name.as_str(), device))
        .collect();
    let declared = definitions.iter().map(|definition| {
        let unchanged = existing
            .get(definition.name.as_str())
            .filter(|device| device.fingerprint == definition.fingerprint());
        let read = || Device::read(definition, main.field.problems, device_context).map(Arc::new);
        (
            definition.name.clone(),
            unchanged.map(|&device| device.clone()).or_else(read),
        )
    });
    let speaker =
        Device::build(speaker::NAME, &SPEAKER_KIND, main, false, device_context).map(Arc::new);
    declared
        .chain([(speaker::NAME.to_owned(), speaker)])
        .collect()
}
