//! Gathers the devices, tools and rules of all files and plugins, and settles which one stands under each name.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Map, Value};

use crate::config::{Data, Field, Node, Problem, Problems, Table, closest};

/// One device, tool or rule, not yet read.
#[derive(Clone)]
pub struct Definition {
    /// Empty for a rule without a name.
    pub name: String,
    pub node: Node,
    /// The settings of the plugin that it came from.
    pub constants: Map<String, Value>,
    section: &'static str,
    from_plugin: bool,
}

impl Definition {
    pub fn field<'a>(&'a self, problems: &'a Problems) -> Field<'a> {
        Field {
            key: self.section,
            node: &self.node,
            problems,
        }
    }

    /// Only the settings that its expressions may use count, so that a new `label` does not drop a plugin's relay.
    pub fn fingerprint(&self) -> u64 {
        let text = self.node.to_json().to_string();
        let expressions = text.find("{{").map_or("", |first| &text[first..]);
        let used: Vec<_> = self
            .constants
            .iter()
            .filter(|(name, _)| expressions.contains(*name))
            .collect();
        let mut hasher = DefaultHasher::new();
        (self.node.fingerprint(), used).hash(&mut hasher);
        hasher.finish()
    }
}

#[derive(Default)]
pub struct Definitions {
    pub devices: Vec<Definition>,
    pub tools: Vec<Definition>,
    pub rules: Vec<Definition>,
    /// Whether a plugin failed to load, so that an unknown name may well be one of its own.
    pub incomplete: bool,
}

impl Definitions {
    /// `settings` is present for a plugin.
    pub fn add(&mut self, file: Table<'_>, settings: Option<&Map<String, Value>>) {
        let define = |section, name: &str, field: Field<'_>| Definition {
            name: name.trim().to_owned(),
            node: field.node.clone(),
            constants: settings.cloned().unwrap_or_default(),
            section,
            from_plugin: settings.is_some(),
        };
        let listed = |section| {
            file.items_of(section).map(move |field| {
                define(
                    section,
                    field
                        .node
                        .get("name")
                        .and_then(Node::as_str)
                        .unwrap_or_default(),
                    field,
                )
            })
        };
        self.devices.extend(
            file.fields_of("device")
                .map(|field| define("device", field.key, field)),
        );
        self.tools.extend(listed("tool"));
        self.rules.extend(listed("rule"));
    }

    pub fn settle(self, problems: &Problems) -> Self {
        let settle = |all: Vec<Definition>| {
            if !self.incomplete {
                warn_of_idle_removals(&all, problems);
            }
            settle(all, problems)
        };
        Self {
            devices: settle(self.devices),
            tools: settle(self.tools),
            rules: settle(self.rules)
                .into_iter()
                .flat_map(one_for_each_event)
                .collect(),
            incomplete: self.incomplete,
        }
    }
}

/// A rule whose `on` is a list stands for several rules.
fn one_for_each_event(rule: Definition) -> Vec<Definition> {
    let events = match rule.node.get("on").map(|on| &on.data) {
        Some(Data::List(events)) if !events.is_empty() => events,
        _ => return vec![rule],
    };
    let with_event = |event: &Node| {
        let mut single = rule.clone();
        single.node.set("on", event.clone());
        single
    };
    events.iter().map(with_event).collect()
}

/// A misspelt `enabled = false` would leave a plugin's tool in place, and say nothing.
fn warn_of_idle_removals(all: &[Definition], problems: &Problems) {
    let from_plugins = || {
        all.iter()
            .filter(|other| other.from_plugin)
            .map(|other| other.name.as_str())
    };
    for definition in all.iter().filter(|definition| !definition.from_plugin) {
        let Data::Table(entries) = &definition.node.data else {
            continue;
        };
        let only_removes = entries
            .iter()
            .all(|entry| ["name", "enabled"].contains(&entry.key.as_str()))
            && definition
                .node
                .get("enabled")
                .is_some_and(|enabled| enabled.to_json() == false);
        if only_removes && !from_plugins().any(|name| name == definition.name) {
            let message = format!(
                "no plugin has a {} `{}` to remove",
                definition.section, definition.name
            );
            let warning = Problem::warning(&definition.node.place, message);
            problems.add(match closest(&definition.name, from_plugins()) {
                Some(likely) => warning.help(format!("did you mean `{likely}`?")),
                None => warning,
            });
        }
    }
}

/// The integrator's definition replaces a plugin's, and takes its place in the order. Any other duplicate is an error.
fn settle(all: Vec<Definition>, problems: &Problems) -> Vec<Definition> {
    let is_enabled = |definition: &Definition| {
        let field = definition.field(problems);
        definition
            .node
            .get("enabled")
            .and_then(|node| {
                Field {
                    key: "enabled",
                    node,
                    ..field
                }
                .parse()
            })
            .unwrap_or(true)
    };
    let mut settled: Vec<Option<Definition>> = Vec::new();
    let mut positions: HashMap<String, usize> = HashMap::new();
    let own: HashSet<String> = all
        .iter()
        .filter(|definition| !definition.from_plugin)
        .map(|definition| definition.name.clone())
        .collect();
    for definition in all
        .into_iter()
        .filter(|definition| !definition.from_plugin || is_enabled(definition))
    {
        let named = !definition.name.is_empty();
        let position = if named {
            *positions
                .entry(definition.name.clone())
                .or_insert(settled.len())
        } else {
            settled.len()
        };
        if position == settled.len() {
            settled.push(None);
        }
        match &settled[position] {
            _ if named && definition.from_plugin && own.contains(&definition.name) => {}
            None => settled[position] = Some(definition),
            Some(first) => problems.add(duplicate(first, &definition)),
        }
    }
    settled
        .into_iter()
        .flatten()
        .filter(|definition| definition.from_plugin || is_enabled(definition))
        .collect()
}

/// It points at the integrator's two lines, as that is where the cure is.
fn duplicate(first: &Definition, second: &Definition) -> Problem {
    let [first_place, place] = [first, second]
        .map(|definition| &definition.node.place)
        .map(|place| place.users().last().unwrap_or(place));
    let problem = Problem::error(
        place,
        format!("the {} `{}` is defined twice", second.section, second.name),
    );
    let problem = problem.related(first_place, "first defined here");
    if second.constants.contains_key("name") {
        problem.help("give each plugin a `name` of its own")
    } else {
        problem
    }
}
