//! Decides which jobs run, which wait and which are refused. It has no clock and does no I/O.
//!
//! A job gets all of its devices at once, in the order of arrival, which is the order of the ids.
//! Only the first job that waits for a device is ever looked at, so thousands of waiting runs of
//! rules cost no more for each run than a few do.

#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

/// How many callers' calls may run, and how many may wait.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Capacity {
    pub workers: usize,
    pub queue: usize,
}

/// Something that only so many jobs may hold at once. It is usually a device.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub name: Arc<str>,
    pub capacity: usize,
}

/// Whose worker a job runs on.
#[derive(Clone, Debug, PartialEq)]
pub enum Lane {
    /// A caller's call. It needs one of the shared workers, and waits in the shared queue.
    Shared { caller: Arc<str> },
    /// A rule's run, or the opening of a device. Each owner has one worker, and limits its queue.
    Own { owner: Arc<str> },
    /// The closing of a device. It runs alone, after every earlier job and before every later one.
    Barrier,
}

/// Work that needs a worker and some devices.
#[derive(Clone, Debug)]
pub struct Job {
    pub lane: Lane,
    pub claims: Vec<Claim>,
}

/// What became of a job when it arrived.
#[derive(Debug, PartialEq)]
pub enum Arrival {
    Running,
    Waiting,
    /// With what is overloaded: a device's name, or a phrase.
    Refused(Arc<str>),
}

/// The jobs that run and wait, by id.
pub struct Scheduler {
    capacity: Capacity,
    running: HashMap<u64, Job>,
    waiting: HashMap<u64, Job>,
    busy_workers: usize,
    shared_queue: BTreeSet<u64>,
    /// Each owner's jobs. The first has the owner's worker, and runs or is ready to.
    own_lanes: HashMap<Arc<str>, BTreeSet<u64>>,
    claims: HashMap<Arc<str>, ClaimQueue>,
}

/// The jobs that hold one claim, and those that wait for it.
#[derive(Default)]
struct ClaimQueue {
    holders: usize,
    is_held_by_barrier: bool,
    waiting: BTreeSet<u64>,
    /// Those of `waiting` that are callers' calls.
    shared: BTreeSet<u64>,
    /// Those of `waiting` that lack nothing but claims, and are not callers' calls.
    ready: BTreeSet<u64>,
}

impl ClaimQueue {
    fn remove_waiting(&mut self, id: u64) {
        self.waiting.remove(&id);
        self.shared.remove(&id);
        self.ready.remove(&id);
    }
}

impl Scheduler {
    pub fn new(capacity: Capacity) -> Self {
        Self {
            capacity,
            running: HashMap::new(),
            waiting: HashMap::new(),
            busy_workers: 0,
            shared_queue: BTreeSet::new(),
            own_lanes: HashMap::new(),
            claims: HashMap::new(),
        }
    }

    /// Takes a job, whose id must be higher than every earlier one.
    pub fn admit(&mut self, id: u64, job: Job) -> Arrival {
        let overloaded = self.overloaded(&job);
        self.enqueue(id, job);

        // Nothing else has changed, so only the new job can start.
        if self.can_start(id) {
            self.start(id);
            return Arrival::Running;
        }
        match overloaded {
            Some(what) => {
                self.forget(id);
                Arrival::Refused(what)
            }
            None => Arrival::Waiting,
        }
    }

    /// Forgets a job, whether it runs or waits. Returns the jobs that start now.
    pub fn remove(&mut self, id: u64) -> Vec<u64> {
        let next_in_lane = self.forget(id);
        self.start_all_that_can(next_in_lane)
    }

    /// Changes the capacity. Returns the jobs that start now.
    pub fn resize(&mut self, capacity: Capacity) -> Vec<u64> {
        self.capacity = capacity;
        self.start_all_that_can(None)
    }

    /// The numbers of callers' calls that run and that wait.
    pub fn load(&self) -> (usize, usize) {
        (self.busy_workers, self.shared_queue.len())
    }

    /// Whether a job runs or waits in a [`Lane::Own`].
    pub fn has_own_jobs(&self) -> bool {
        self.own_lanes.values().any(|jobs| !jobs.is_empty())
    }

    /// What has no room for `job` to wait.
    ///
    /// One device may have half of the queue and one caller three quarters, so that there is always
    /// room for others.
    fn overloaded(&self, job: &Job) -> Option<Arc<str>> {
        let Lane::Shared { .. } = job.lane else {
            return None;
        };
        let queue = self.capacity.queue;

        for claim in &job.claims {
            let waiting = self
                .claims
                .get(&claim.name)
                .map_or(0, |claim| claim.shared.len());
            if waiting >= (queue / 2).max(1) {
                return Some(claim.name.clone());
            }
        }

        let is_same_caller = |id: &&u64| self.waiting[*id].lane == job.lane;
        let of_caller = self.shared_queue.iter().filter(is_same_caller).count();
        let is_full = self.shared_queue.len() >= queue || of_caller >= (queue * 3 / 4).max(1);
        is_full.then(|| "The speaker".into())
    }

    fn enqueue(&mut self, id: u64, job: Job) {
        let is_shared = matches!(job.lane, Lane::Shared { .. });
        let is_ready = match &job.lane {
            Lane::Shared { .. } => {
                self.shared_queue.insert(id);
                false
            }
            Lane::Own { owner } => {
                let lane = self.own_lanes.entry(owner.clone()).or_default();
                lane.insert(id);
                lane.len() == 1
            }
            Lane::Barrier => true,
        };

        for claim in &job.claims {
            let queue = self.claims.entry(claim.name.clone()).or_default();
            queue.waiting.insert(id);
            if is_shared {
                queue.shared.insert(id);
            }
            if is_ready {
                queue.ready.insert(id);
            }
        }
        self.waiting.insert(id, job);
    }

    /// Removes every trace of a job. Returns the job that now has the worker of its own lane.
    fn forget(&mut self, id: u64) -> Option<u64> {
        let was_running = self.running.contains_key(&id);
        let job = self
            .running
            .remove(&id)
            .or_else(|| self.waiting.remove(&id))?;

        for claim in &job.claims {
            let queue = self.claims.entry(claim.name.clone()).or_default();
            queue.remove_waiting(id);
            if was_running {
                queue.holders -= 1;
                queue.is_held_by_barrier = false;
            }
            if queue.holders == 0 && queue.waiting.is_empty() {
                self.claims.remove(&claim.name);
            }
        }

        match &job.lane {
            Lane::Shared { .. } if was_running => self.busy_workers -= 1,
            Lane::Shared { .. } => _ = self.shared_queue.remove(&id),
            Lane::Own { owner } => return self.leave_own_lane(owner, id),
            Lane::Barrier => {}
        }
        None
    }

    fn leave_own_lane(&mut self, owner: &str, id: u64) -> Option<u64> {
        let lane = self.own_lanes.get_mut(owner)?;
        lane.remove(&id);
        let Some(&first) = lane.first() else {
            self.own_lanes.remove(owner);
            return None;
        };

        for claim in &self.waiting.get(&first)?.claims {
            self.claims.get_mut(&claim.name)?.ready.insert(first);
        }
        Some(first)
    }

    /// Starts jobs, oldest first. `next_in_lane` may have no claim, and so be in no claim's queue.
    fn start_all_that_can(&mut self, next_in_lane: Option<u64>) -> Vec<u64> {
        let mut started = Vec::new();
        loop {
            let calls = self
                .shared_queue
                .iter()
                .take_while(|_| self.has_free_worker());
            let others = self.claims.values().filter_map(|queue| queue.ready.first());
            let candidates = calls.chain(others).copied().chain(next_in_lane);

            let Some(id) = candidates.filter(|&id| self.can_start(id)).min() else {
                return started;
            };
            self.start(id);
            started.push(id);
        }
    }

    fn has_free_worker(&self) -> bool {
        self.busy_workers < self.capacity.workers
    }

    fn can_start(&self, id: u64) -> bool {
        let Some(job) = self.waiting.get(&id) else {
            return false;
        };
        let has_worker = match &job.lane {
            Lane::Shared { .. } => self.has_free_worker(),
            Lane::Own { owner } => self.own_lanes[owner].first() == Some(&id),
            Lane::Barrier => true,
        };

        let can_take = |claim| self.has_room(job, claim) && self.is_next(id, job, claim);
        has_worker && job.claims.iter().all(can_take)
    }

    /// Whether `job` can hold `claim` beside those that do.
    ///
    /// Whatever its `concurrency`, a device that hangs leaves one worker for the others.
    fn has_room(&self, job: &Job, claim: &Claim) -> bool {
        let most = match job.lane {
            Lane::Barrier => 1,
            _ => claim.capacity.min(self.capacity.workers - 1).max(1),
        };
        let queue = &self.claims[&claim.name];
        !queue.is_held_by_barrier && queue.holders < most
    }

    /// Whether no earlier job goes before `job`. One that lacks a worker holds back no rule.
    fn is_next(&self, id: u64, job: &Job, claim: &Claim) -> bool {
        let queue = &self.claims[&claim.name];
        let has_earlier = |jobs: &BTreeSet<u64>| jobs.first().is_some_and(|&first| first < id);

        match job.lane {
            Lane::Shared { .. } | Lane::Barrier => !has_earlier(&queue.waiting),
            Lane::Own { .. } if self.has_free_worker() && has_earlier(&queue.shared) => false,
            Lane::Own { .. } => !has_earlier(&queue.ready),
        }
    }

    fn start(&mut self, id: u64) {
        let Some(job) = self.waiting.remove(&id) else {
            return;
        };
        if self.shared_queue.remove(&id) {
            self.busy_workers += 1;
        }

        for claim in &job.claims {
            let queue = self.claims.entry(claim.name.clone()).or_default();
            queue.remove_waiting(id);
            queue.holders += 1;
            queue.is_held_by_barrier = job.lane == Lane::Barrier;
        }
        self.running.insert(id, job);
    }
}
