//! A plugin's settings, and putting them into its text.
//!
//! A value or key whose expressions use only settings is worked out here, on loading. Expressions that also use a
//! call's values are left for later, and see the settings as constants.

use std::collections::HashMap;

use serde_json::{Map, Value};

use crate::config::{
    Data, Entry, Field, Names, Node, Place, Problem, Problems, Scope, Secret, Table, Template,
    as_text,
};
use crate::tools::parameters::{Parameter, check_identifier};

/// What any `[[plugin]]` table takes, beside the plugin's own settings.
const USAGE_KEYS: &[&str] = &["use", "enabled", "simulate", "twin"];
const SECTIONS: &[&str] = &["plugin", "device", "tool", "rule"];
/// Under these keys, an expression may wait for a call's values.
const LATE_KEYS: &[&str] = &[
    "steps",
    "setup",
    "result",
    "if",
    "arguments",
    "confirm",
    "idempotency_key",
    "say_before",
    "say_after",
];
/// These switch their table off when they are false or undefined.
const SWITCHES: &[&str] = &["enabled", "if"];

#[derive(Default)]
pub struct Settings {
    names: Names,
    /// The places of the values that the integrator gave, so that errors and relative paths start there.
    given_at: HashMap<String, Place>,
    /// Secrets are handed on whole, and never enter an expression.
    secrets: HashMap<String, Option<Node>>,
}

impl Settings {
    pub fn read(plugin: Table<'_>, usage: Table<'_>) -> Option<Self> {
        let problems = usage.field.problems;
        let errors_before = problems.errors();
        let mut settings = Self::default();
        let mut keys = USAGE_KEYS.to_vec();
        for declared in plugin.fields_of("settings") {
            if keys.contains(&declared.key) {
                declared.error(format!(
                    "`{}` is a key of every [[plugin]], and cannot be a setting",
                    declared.key
                ));
                continue;
            }
            keys.push(declared.key);
            settings.take(declared, usage);
        }
        usage.allow_only("setting", &keys);
        if problems.errors() > errors_before {
            return None;
        }
        for field in plugin.fields_of("let") {
            check_identifier(field.key, field);
            let value = settings
                .expand(field.node, false, problems)
                .map(|node| node.to_json());
            settings
                .names
                .constants
                .insert(field.key.to_owned(), value.unwrap_or_default());
        }
        (problems.errors() == errors_before).then_some(settings)
    }

    fn take(&mut self, declared: Field<'_>, usage: Table<'_>) {
        let parameter = Parameter::read(declared);
        let given = usage.at(declared.key);
        if given.is_none() && parameter.is_required() {
            let problem = Problem::error(
                usage.field.place(),
                format!("this plugin needs the setting `{}`", declared.key),
            );
            let meaning = parameter.description.as_deref().unwrap_or_default();
            let help = format!(
                "`{}` is {}. {meaning}",
                declared.key,
                parameter.expectation_in_toml()
            );
            usage.field.problems.add(problem.help(help.trim_end()));
        }
        if parameter.secret {
            let secret = given.filter(|field| field.parse::<Secret>().is_some());
            self.secrets
                .insert(parameter.name, secret.map(|field| field.node.clone()));
            return;
        }
        let value = given.map_or(parameter.default.clone(), |field| {
            parameter.read_value(field)
        });
        self.given_at
            .extend(given.map(|field| (parameter.name.clone(), field.place().clone())));
        self.names
            .constants
            .insert(parameter.name, value.unwrap_or_default());
    }

    pub fn constants(&self) -> &Map<String, Value> {
        &self.names.constants
    }

    /// The plugin's devices, tools, rules and plugins, with the settings put in.
    pub fn apply(&self, plugin: Table<'_>) -> Option<Node> {
        let Field { node, problems, .. } = plugin.field;
        let Data::Table(entries) = &node.data else {
            return None;
        };
        let errors_before = problems.errors();
        let sections = entries
            .iter()
            .filter(|entry| SECTIONS.contains(&entry.key.as_str()));
        let data = Data::Table(
            sections
                .filter_map(|entry| self.expand_entry(entry, false, problems))
                .collect(),
        );
        (problems.errors() == errors_before).then(|| Node {
            place: node.place.clone(),
            data,
        })
    }

    /// `None` for a value that is undefined, which leaves its key out.
    fn expand(&self, node: &Node, late: bool, problems: &Problems) -> Option<Node> {
        let data = match &node.data {
            Data::Scalar(Value::String(text)) => {
                return self.expand_text(text, node, late, problems);
            }
            Data::Scalar(_) => node.data.clone(),
            Data::List(items) => Data::List(
                items
                    .iter()
                    .filter_map(|item| self.expand(item, late, problems))
                    .collect(),
            ),
            Data::Table(entries) => return Some(self.expand_table(node, entries, late, problems)),
        };
        Some(Node {
            place: node.place.clone(),
            data,
        })
    }

    fn expand_table(
        &self,
        node: &Node,
        entries: &[Entry],
        late: bool,
        problems: &Problems,
    ) -> Node {
        let switches = entries
            .iter()
            .filter(|entry| SWITCHES.contains(&entry.key.as_str()));
        let settled: Vec<_> = switches
            .filter_map(|entry| Some((entry, self.truth(&entry.node)?)))
            .collect();
        // What is switched off may well use a setting that was left out.
        let ignored = Problems::default();
        let is_off = settled
            .iter()
            .any(|(entry, on)| !on && (entry.key == "if" || !late));
        let problems = if is_off { &ignored } else { problems };
        let expanded = entries
            .iter()
            .filter_map(|entry| self.expand_entry(entry, late, problems));
        let mut table = Node {
            place: node.place.clone(),
            data: Data::Table(expanded.collect()),
        };
        // Inside a step or a result, `enabled` is somebody else's data.
        for (entry, on) in settled
            .into_iter()
            .filter(|(entry, _)| entry.key == "if" || !late)
        {
            table.set(&entry.key, Node::from_json(on.into(), &entry.node.place));
        }
        table
    }

    /// The value of a condition that the settings alone decide.
    fn truth(&self, node: &Node) -> Option<bool> {
        let field = Field {
            key: "if",
            node,
            problems: &Problems::default(),
        };
        Template::read_condition(field, &self.names)?
            .is_true(&Scope::default())
            .ok()
    }

    fn expand_entry(&self, entry: &Entry, late: bool, problems: &Problems) -> Option<Entry> {
        let key = Node::from_json(entry.key.as_str().into(), &entry.place);
        let key = as_text(&self.expand(&key, false, problems)?.to_json()).into_owned();
        let node = self.expand(
            &entry.node,
            late || LATE_KEYS.contains(&entry.key.as_str()),
            problems,
        )?;
        Some(Entry {
            key,
            place: entry.place.clone(),
            node,
        })
    }

    fn expand_text(
        &self,
        text: &str,
        node: &Node,
        late: bool,
        problems: &Problems,
    ) -> Option<Node> {
        let inner = text
            .trim()
            .strip_prefix("{{")
            .and_then(|rest| rest.strip_suffix("}}"))
            .unwrap_or_default()
            .trim();
        if let Some(secret) = self.secrets.get(inner) {
            return secret.clone();
        }
        // A late value that does not read with the settings alone is read again, and judged, with its tool's names.
        let trial = Problems::default();
        let field = Field {
            key: "value",
            node,
            problems: if late { &trial } else { problems },
        };
        let Some(template) = Template::read(field, &self.names).filter(|_| !field.is_literal())
        else {
            return Some(node.clone());
        };
        let value = template.render(&Scope::default());
        let value = value
            .inspect_err(|error| problems.add(Problem::error(&node.place, error)))
            .ok()??;
        Some(Node::from_json(
            value,
            self.given_at.get(inner).unwrap_or(&node.place),
        ))
    }
}
