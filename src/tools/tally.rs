//! How many calls each tool has had, how they ended and how long they took.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use serde_json::{Value, json};

/// Upper bounds, in seconds.
const BUCKETS: [f64; 8] = [0.001, 0.005, 0.025, 0.1, 0.5, 1.0, 4.0, 30.0];

#[derive(Default)]
pub struct Tally(HashMap<String, Calls>);

#[derive(Default)]
struct Calls {
    codes: BTreeMap<&'static str, u64>,
    total: Duration,
    within: [u64; BUCKETS.len()],
}

impl Tally {
    /// `tool` is a name from the configuration, never a caller's text: each one stays for good.
    pub fn count(&mut self, tool: &str, code: &'static str, took: Duration) {
        let calls = self.0.entry(tool.to_owned()).or_default();
        *calls.codes.entry(code).or_default() += 1;
        calls.total += took;
        for (count, bound) in calls.within.iter_mut().zip(BUCKETS) {
            *count += u64::from(took.as_secs_f64() <= bound);
        }
    }

    pub fn to_json(&self) -> Value {
        let ordered: BTreeMap<_, _> = self.0.iter().collect();
        ordered
            .into_iter()
            .map(|(tool, calls)| (tool, calls.to_json()))
            .collect()
    }
}

impl Calls {
    fn to_json(&self) -> Value {
        let within: Value = BUCKETS
            .iter()
            .zip(self.within)
            .map(|(bound, count)| (bound.to_string(), count))
            .collect();
        json!({
            "count": self.codes.values().sum::<u64>(),
            "codes": self.codes,
            "seconds": self.total.as_secs_f64(),
            "within_seconds": within,
        })
    }
}
