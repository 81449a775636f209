//! How many calls a tool has had, how they ended and how long they took.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The upper bounds of the histogram's buckets, in seconds.
const BUCKETS: [f64; 8] = [0.001, 0.005, 0.025, 0.1, 0.5, 1.0, 4.0, 30.0];

/// One tool's calls since the start, as `status` shows them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CallStatistics {
    pub count: u64,
    /// How many calls ended with each code.
    pub codes: BTreeMap<String, u64>,
    /// The time that they took in all.
    pub seconds: f64,
    /// For each bound, in rising order, how many calls took no longer.
    pub within_seconds: Map<String, Value>,
}

/// Counts one tool's calls.
#[derive(Default)]
pub struct CallCounter {
    codes: BTreeMap<&'static str, u64>,
    total: Duration,
    within: [u64; BUCKETS.len()],
}

impl CallCounter {
    pub fn count(&mut self, code: &'static str, duration: Duration) {
        *self.codes.entry(code).or_default() += 1;
        self.total += duration;

        for (count, bound) in self.within.iter_mut().zip(BUCKETS) {
            *count += u64::from(duration.as_secs_f64() <= bound);
        }
    }

    pub fn statistics(&self) -> CallStatistics {
        let codes = self.codes.iter();
        let buckets = BUCKETS.iter().zip(self.within);

        CallStatistics {
            count: self.codes.values().sum(),
            codes: codes.map(|(code, &n)| (code.to_string(), n)).collect(),
            seconds: self.total.as_secs_f64(),
            within_seconds: buckets
                .map(|(bound, n)| (bound.to_string(), n.into()))
                .collect(),
        }
    }
}
