//! Limits on the size and depth of values, and a count of the work spent on them.
//!
//! A value can hold one text a million times and still be small, as the items share their memory.
//! Its size here is what it takes once it is written out.

use std::sync::atomic::{AtomicU64, Ordering};

use minijinja::Value;
use minijinja::value::ValueKind;

/// The largest value: the bytes of its texts, and [`ITEM_BYTES`] for each item.
const MAX_VALUE_BYTES: usize = 8 << 20;
/// The most that all the named values of one call may take.
pub const MAX_SCOPE_BYTES: usize = 16 << 20;
const ITEM_BYTES: usize = 32;
/// The deepest nesting, as for JSON from outside. It bounds every recursion over a value.
const MAX_DEPTH: usize = 128;
/// Items that can be visited in about the time of one instruction.
const ITEMS_PER_FUEL: u64 = 32;

/// The limit that a value is past.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum LimitError {
    #[error("the value is larger than the limit of {} MiB", MAX_VALUE_BYTES >> 20)]
    TooLarge,
    #[error("the value is nested deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep,
    #[error("the call's values are larger than the limit of {} MiB", MAX_SCOPE_BYTES >> 20)]
    ScopeFull,
}

impl From<LimitError> for minijinja::Error {
    fn from(cause: LimitError) -> Self {
        Self::new(minijinja::ErrorKind::InvalidOperation, cause.to_string())
    }
}

/// Adds up the sizes of the parts of one value, and refuses the part that is too much.
#[derive(Default)]
pub struct Budget {
    bytes: usize,
    items: u64,
}

impl Budget {
    /// The size of `value` alone.
    pub(super) fn measure(value: &Value) -> Result<Self, LimitError> {
        let mut budget = Self::default();
        budget.spend(value)?;
        Ok(budget)
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    /// The work of measuring, in instructions.
    pub(super) fn fuel(&self) -> u64 {
        self.items / ITEMS_PER_FUEL
    }

    /// Adds the size of `value`. It stops at the limit, so it is quick however large the value is.
    pub(super) fn spend(&mut self, value: &Value) -> Result<(), LimitError> {
        self.spend_at_depth(value, 0)
    }

    fn spend_at_depth(&mut self, value: &Value, depth: usize) -> Result<(), LimitError> {
        self.items += 1;
        self.bytes += ITEM_BYTES + value.as_str().map_or(0, str::len);
        if self.bytes > MAX_VALUE_BYTES {
            return Err(LimitError::TooLarge);
        }

        let kind = value.kind();
        if !matches!(kind, ValueKind::Seq | ValueKind::Iterable | ValueKind::Map) {
            return Ok(());
        }
        if depth == MAX_DEPTH {
            return Err(LimitError::TooDeep);
        }

        for item in value.try_iter().into_iter().flatten() {
            self.spend_at_depth(&item, depth + 1)?;
            if kind == ValueKind::Map {
                let member = value.get_item(&item).unwrap_or_default();
                self.spend_at_depth(&member, depth + 1)?;
            }
        }
        Ok(())
    }
}

/// Counts the work that a call's expressions have done, in instructions.
#[derive(Default)]
pub struct WorkCounter(AtomicU64);

impl WorkCounter {
    pub fn add(&self, fuel: u64) {
        self.0.fetch_add(fuel, Ordering::Relaxed);
    }

    /// Adds the work of copying a value.
    pub fn add_copy(&self, bytes: usize) {
        self.add((bytes / ITEM_BYTES) as u64);
    }

    /// Whether the count has reached `fuel`. If so, it starts again from zero.
    pub fn reset_at(&self, fuel: u64) -> bool {
        let is_reached = self.0.load(Ordering::Relaxed) >= fuel;
        if is_reached {
            self.0.store(0, Ordering::Relaxed);
        }
        is_reached
    }
}
