//! The runs of one rule that wait for their turn.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::task::AbortHandle;

use super::firing::RuleActivation;

const MAX_WAITING_RUNS: usize = 16;
/// A turn of a knob that has waited this long takes the later turns along, to catch up.
const CATCH_UP_AFTER: Duration = Duration::from_millis(250);

/// The waiting runs, oldest first. Each has a task, which holds its place in the queue.
#[derive(Default)]
pub struct Backlog {
    runs: VecDeque<WaitingRun>,
    next_id: u64,
}

struct WaitingRun {
    id: u64,
    firing: RuleActivation,
    task: AbortHandle,
}

impl Backlog {
    /// Adds a run, whose task `spawn` starts with the run's id.
    pub fn push(&mut self, firing: RuleActivation, spawn: impl FnOnce(u64) -> AbortHandle) {
        let id = self.next_id;
        self.next_id += 1;

        let task = spawn(id);
        self.runs.push_back(WaitingRun { id, firing, task });
    }

    /// Gives up the oldest run if there are too many, so that the latest events always run.
    ///
    /// With `merges_rotations`, a knob's turn joins the next run. Tells if a run was lost.
    pub fn trim(&mut self, merges_rotations: bool) -> bool {
        if self.runs.len() <= MAX_WAITING_RUNS {
            return false;
        }
        let (Some(oldest), Some(next)) = (self.runs.pop_front(), self.runs.front_mut()) else {
            return false;
        };

        oldest.task.abort();
        !(merges_rotations && next.firing.merge_rotation(&oldest.firing))
    }

    pub fn get(&self, id: u64) -> Option<&RuleActivation> {
        Some(&self.runs.iter().find(|run| run.id == id)?.firing)
    }

    /// Takes a run off the list. With `merges_rotations`, a late turn takes the later ones along.
    pub fn take(&mut self, id: u64, merges_rotations: bool) -> Option<RuleActivation> {
        let index = self.runs.iter().position(|run| run.id == id)?;
        let mut firing = self.runs.remove(index)?.firing;
        if !merges_rotations || firing.arrived.elapsed() < CATCH_UP_AFTER {
            return Some(firing);
        }

        while let Some(later) = self
            .runs
            .pop_front_if(|run| firing.merge_rotation(&run.firing))
        {
            later.task.abort();
        }
        Some(firing)
    }
}
