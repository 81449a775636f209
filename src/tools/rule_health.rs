//! Remembers which rules are failing, and how many runs were dropped.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::rule::Rule;
use crate::devices::{self, Code};
use crate::system::Lock;

/// The state of the rules, as `status` shows it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RulesStatus {
    /// The rules whose last run failed, in the order of their declaration.
    pub failing: Vec<FailingRule>,
    /// Events since the start that came faster than the rules could look at them.
    pub dropped_events: u64,
    /// Runs since the start that gave way to later ones, or waited past their timeout.
    pub dropped_runs: u64,
}

/// A rule whose last run failed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FailingRule {
    /// Its `name`, or else its place in the configuration.
    pub name: String,
    pub error: String,
    /// How many of its runs have failed in a row.
    pub count: u64,
}

/// How the rules have fared. A reload keeps what it knows of a rule that did not change.
#[derive(Default)]
pub struct RuleHealth {
    /// By the rule's fingerprint.
    failures: Mutex<HashMap<u64, LastFailure>>,
    dropped_runs: AtomicU64,
}

struct LastFailure {
    code: Code,
    error: String,
    count: u64,
}

impl RuleHealth {
    pub fn record_success(&self, rule: &Rule) {
        self.failures.locked().remove(&rule.fingerprint);
    }

    pub fn record_failure(&self, rule: &Rule, code: Code, error: String) {
        let mut failures = self.failures.locked();
        let count = 1 + failures.get(&rule.fingerprint).map_or(0, |last| last.count);
        failures.insert(rule.fingerprint, LastFailure { code, error, count });
    }

    pub fn record_dropped_run(&self, rule: &Rule) {
        self.dropped_runs.fetch_add(1, Ordering::Relaxed);
        log::debug!("{} dropped a run", rule.audit_name);
    }

    /// The code of the rule's last run, if that failed.
    pub fn last_failure(&self, rule: &Rule) -> Option<Code> {
        Some(self.failures.locked().get(&rule.fingerprint)?.code)
    }

    /// Forgets every rule but `rules`.
    pub fn retain(&self, rules: &[Arc<Rule>]) {
        let kept: HashSet<u64> = rules.iter().map(|rule| rule.fingerprint).collect();
        self.failures.locked().retain(|rule, _| kept.contains(rule));
    }

    pub fn status(&self, rules: &[Arc<Rule>]) -> RulesStatus {
        let failures = self.failures.locked();
        let mut failing = Vec::new();

        // A rule with a list of events is several rules under one name.
        let mut listed = HashSet::new();
        for rule in rules {
            if let Some(last) = failures.get(&rule.fingerprint)
                && listed.insert(&rule.name)
            {
                failing.push(FailingRule {
                    name: rule.name.clone(),
                    error: last.error.clone(),
                    count: last.count,
                });
            }
        }

        RulesStatus {
            failing,
            dropped_events: devices::dropped_events(),
            dropped_runs: self.dropped_runs.load(Ordering::Relaxed),
        }
    }
}
