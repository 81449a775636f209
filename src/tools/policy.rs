//! Who may call what.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;
use wildmatch::WildMatch;

use super::Registry;
use super::rate::Rate;
use super::tool::{Audience, RISKS, Risk, Tool};
use crate::config::{Field, Problem, Secret, Table};

pub const CLOUD: &str = "cloud";
pub const ENDPOINT: &str = "endpoint";
pub const LOCAL: &str = "local";
pub const RULE: &str = "rule";
const BUILT_IN: [&str; 4] = [CLOUD, ENDPOINT, LOCAL, RULE];

pub struct Caller {
    /// What an HTTP client proves itself with.
    pub token: Option<Secret>,
    /// The OAuth scope that makes a token this caller's.
    pub scope: Option<String>,
    pub may_read_metrics: bool,
    /// Whether its application may take a person's confirmation, in place of the speaker.
    pub may_ask_its_user: bool,
    allow: Option<Vec<WildMatch>>,
    max_risk: Risk,
    pub limits: Vec<(String, Vec<Value>)>,
    pub rate: Option<Rate>,
}

impl Caller {
    pub fn may_call(&self, tool: &Tool, chooser: Audience) -> bool {
        tool.risk <= self.max_risk
            && (tool.audience == Audience::Model || chooser == Audience::User)
            && self
                .allow
                .as_ref()
                .is_none_or(|patterns| patterns.iter().any(|pattern| pattern.matches(&tool.name)))
            && tool.parameters.are_usable(&self.limits)
    }
}

impl Registry {
    /// The caller that a token with these scopes acts as. Of several, the one that may risk most, then the first by name.
    pub fn caller_with_scope(&self, scopes: &[&str]) -> Option<&str> {
        let matching = self.callers.iter().filter(|(_, caller)| {
            caller
                .scope
                .as_deref()
                .is_some_and(|own| scopes.contains(&own))
        });
        matching
            .rev()
            .max_by_key(|(_, caller)| caller.max_risk as u8)
            .map(|(name, _)| name.as_str())
    }

    /// What a model may call, as standard MCP describes it, from the tool named `first` on. `None` if it sees no such tool.
    pub fn standard_listings(
        &self,
        caller: &str,
        first: Option<&str>,
    ) -> Option<impl Iterator<Item = Value>> {
        let caller = self.callers.get(caller)?;
        let is_visible = |tool: &Tool| caller.may_call(tool, Audience::Model);
        let start = first.map_or(Some(0), |name| {
            self.tools
                .iter()
                .position(|tool| tool.name == name && is_visible(tool))
        })?;
        Some(
            self.tools[start..]
                .iter()
                .filter(move |tool| is_visible(tool))
                .map(|tool| tool.standard_listing(&caller.limits)),
        )
    }
}

pub fn read_callers(main: Table<'_>, tools: &[Arc<Tool>]) -> BTreeMap<String, Caller> {
    let unrestricted = || Caller {
        token: None,
        scope: None,
        may_read_metrics: false,
        may_ask_its_user: true,
        allow: None,
        max_risk: Risk::Dangerous,
        limits: Vec::new(),
        rate: None,
    };
    let built_in = BUILT_IN.map(|name| (name.to_owned(), unrestricted()));
    let declared = main
        .fields_of("caller")
        .filter_map(|field| Some((field.key.to_owned(), read_caller(field, main, tools)?)));
    built_in.into_iter().chain(declared).collect()
}

fn read_caller(field: Field<'_>, main: Table<'_>, tools: &[Arc<Tool>]) -> Option<Caller> {
    let table = field.table(&[
        "token",
        "scope",
        "metrics",
        "allow",
        "max_risk",
        "arguments",
        "rate",
        "confirm_at",
    ])?;
    let built_in = BUILT_IN.contains(&field.key);
    if built_in {
        table.forbid(
            &["token", "scope", "metrics"],
            &format!(
                "is for HTTP clients, and `{}` is a built-in caller",
                field.key
            ),
        );
    } else if !table.has("token") && !table.has("scope") {
        // A misspelt `[caller.clod]` must not leave the cloud unrestricted in silence.
        let problem = Problem::error(
            field.place(),
            format!(
                "the caller `{}` needs a `token`, or an OAuth `scope`",
                field.key
            ),
        );
        field.problems.add(problem.help(format!(
            "the callers that need none are {}",
            BUILT_IN.join(", ")
        )));
    }
    if main
        .at("mcp")
        .and_then(|mcp| mcp.node.get("oauth"))
        .is_none()
        && !built_in
    {
        table.forbid(
            &["scope"],
            "needs an [mcp.oauth] section, which says where tokens are checked",
        );
    }
    let caller = Caller {
        token: table.get("token"),
        scope: table.at("scope").and_then(read_scope),
        may_read_metrics: table.flag("metrics"),
        may_ask_its_user: table
            .choice("confirm_at", &[("client", true), ("speaker", false)])
            .unwrap_or(true),
        allow: table.at("allow").map(|allow| {
            allow
                .items()
                .filter_map(|item| read_pattern(item, tools))
                .collect()
        }),
        max_risk: table.choice("max_risk", RISKS).unwrap_or(if built_in {
            Risk::Dangerous
        } else {
            Risk::Write
        }),
        limits: table
            .fields_of("arguments")
            .filter_map(|limit| read_limit(limit, tools))
            .collect(),
        rate: table.get("rate"),
    };
    table
        .fields_of("arguments")
        .for_each(|limit| warn_of_other_spellings(limit, &caller, tools));
    Some(caller)
}

fn read_scope(field: Field<'_>) -> Option<String> {
    let scope: String = field.parse()?;
    let is_one_word = scope
        .chars()
        .all(|c| c.is_ascii_graphic() && !"\"\\".contains(c));
    if is_one_word {
        Some(scope)
    } else {
        field.expected("one OAuth scope, without spaces or quotes")
    }
}

/// A limit on `deviceId` does nothing for a tool that says `device_id`, which would be a way to another tenant's device.
fn warn_of_other_spellings(limit: Field<'_>, caller: &Caller, tools: &[Arc<Tool>]) {
    let plain = |name: &str| name.replace('_', "").to_lowercase();
    let escapes = |name: &str| {
        plain(name) == plain(limit.key) && caller.limits.iter().all(|(limited, _)| limited != name)
    };
    let loophole = tools.iter().find_map(|tool| {
        let parameter = tool
            .parameters
            .0
            .iter()
            .find(|parameter| escapes(&parameter.name))?;
        caller
            .may_call(tool, Audience::User)
            .then_some((&tool.name, &parameter.name))
    });
    if let Some((tool, name)) = loophole {
        limit.warn(format!(
            "this does not limit `{name}` of {tool}, which the caller may also use"
        ));
    }
}

fn read_pattern(field: Field<'_>, tools: &[Arc<Tool>]) -> Option<WildMatch> {
    let pattern = WildMatch::new(&field.parse::<String>()?);
    if !tools.iter().any(|tool| pattern.matches(&tool.name)) {
        field.warn("this matches no tool");
    }
    Some(pattern)
}

fn read_limit(field: Field<'_>, tools: &[Arc<Tool>]) -> Option<(String, Vec<Value>)> {
    // A misspelt name would limit nothing, so where it looks like a slip it is an error.
    if !tools
        .iter()
        .any(|tool| tool.parameters.get(field.key).is_some())
    {
        let known = || {
            tools
                .iter()
                .flat_map(|tool| &tool.parameters.0)
                .map(|parameter| parameter.name.as_str())
        };
        match crate::config::closest(field.key, known()) {
            Some(_) => field.problems.add(Problem::unknown(
                field.place(),
                "parameter",
                field.key,
                known(),
            )),
            None => field.warn(format!(
                "no tool has a parameter `{}`, so this limits nothing",
                field.key
            )),
        }
    }
    Some((field.key.to_owned(), field.parse()?))
}
