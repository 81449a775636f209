//! Decides which calls run, which wait and which are refused. It has no clock and does no I/O.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

/// How many runs of one rule may wait.
const OWN_QUEUE: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Capacity {
    pub workers: usize,
    pub queue: usize,
}

/// Something that only so many calls may hold at once: a device, mostly.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub name: Arc<str>,
    pub capacity: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Lane {
    /// A caller's call, which needs one of the shared workers and waits in the shared queue.
    Shared { caller: Arc<str> },
    /// A rule, or a device's upkeep. Each has one worker and a queue of its own, so it waits only for its devices.
    Own { owner: Arc<str> },
}

#[derive(Clone, Debug)]
pub struct Job {
    pub lane: Lane,
    pub claims: Vec<Claim>,
}

#[derive(Debug, PartialEq)]
pub enum Admission {
    Running,
    Waiting,
    /// With what is overloaded: a device's name, or a phrase.
    Refused(Arc<str>),
}

pub struct Scheduler {
    pub capacity: Capacity,
    running: HashMap<u64, Job>,
    /// In order of arrival.
    waiting: Vec<(u64, Job)>,
}

impl Job {
    fn is_shared(&self) -> bool {
        matches!(self.lane, Lane::Shared { .. })
    }

    fn wants(&self, claim: &Claim) -> bool {
        self.claims.iter().any(|own| own.name == claim.name)
    }
}

impl Scheduler {
    pub fn new(capacity: Capacity) -> Self {
        Self {
            capacity,
            running: HashMap::new(),
            waiting: Vec::new(),
        }
    }

    pub fn admit(&mut self, id: u64, job: Job) -> Admission {
        let overloaded = self.overloaded(&job);
        self.waiting.push((id, job));
        // Nothing else changed, so only the newcomer can start.
        if self.start_ready().contains(&id) {
            return Admission::Running;
        }
        let Some(what) = overloaded else {
            return Admission::Waiting;
        };
        self.waiting.pop();
        Admission::Refused(what)
    }

    /// Forgets a job, running or waiting. Returns those that start now.
    pub fn remove(&mut self, id: u64) -> Vec<u64> {
        self.running.remove(&id);
        self.waiting.retain(|(waiting, _)| *waiting != id);
        self.start_ready()
    }

    /// The numbers of calls that run and that wait.
    pub fn load(&self) -> (usize, usize) {
        (
            self.running.values().filter(|job| job.is_shared()).count(),
            self.queued().count(),
        )
    }

    fn queued(&self) -> impl Iterator<Item = &Job> {
        self.waiting
            .iter()
            .map(|(_, job)| job)
            .filter(|job| job.is_shared())
    }

    /// One device may have half of the queue and one caller three quarters, so there is always room for others.
    fn overloaded(&self, job: &Job) -> Option<Arc<str>> {
        let in_lane = self
            .waiting
            .iter()
            .filter(|(_, other)| other.lane == job.lane)
            .count();
        if let Lane::Own { owner } = &job.lane {
            return (in_lane >= OWN_QUEUE).then(|| owner.clone());
        }
        let queue = self.capacity.queue;
        let crowded = |claim: &&Claim| {
            self.queued().filter(|other| other.wants(claim)).count() >= (queue / 2).max(1)
        };
        let full = self.queued().count() >= queue || in_lane >= (queue * 3 / 4).max(1);
        job.claims
            .iter()
            .find(crowded)
            .map(|claim| claim.name.clone())
            .or_else(|| full.then(|| "The speaker".into()))
    }

    fn start_ready(&mut self) -> Vec<u64> {
        let mut started = Vec::new();
        // What earlier jobs wait for is theirs first. A call that lacks a worker too holds back no rule.
        let (mut reserved, mut reserved_from_rules) = (HashSet::new(), HashSet::new());
        for (id, job) in std::mem::take(&mut self.waiting) {
            let has_worker = match &job.lane {
                Lane::Shared { .. } => self.load().0 < self.capacity.workers,
                own => self
                    .running
                    .values()
                    .chain(self.waiting.iter().map(|(_, job)| job))
                    .all(|other| other.lane != *own),
            };
            let taken = if job.is_shared() {
                &reserved
            } else {
                &reserved_from_rules
            };
            if has_worker
                && job
                    .claims
                    .iter()
                    .all(|claim| !taken.contains(&claim.name) && self.has_room(claim))
            {
                started.push(id);
                self.running.insert(id, job);
                continue;
            }
            let names = || job.claims.iter().map(|claim| claim.name.clone());
            reserved.extend(names());
            if has_worker {
                reserved_from_rules.extend(names());
            }
            self.waiting.push((id, job));
        }
        started
    }

    /// Whatever its `concurrency`, one device that hangs leaves a worker for the others.
    fn has_room(&self, claim: &Claim) -> bool {
        let most = claim.capacity.min(self.capacity.workers - 1).max(1);
        self.running.values().filter(|job| job.wants(claim)).count() < most
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn call(caller: &str, devices: &[&str]) -> Job {
        let claims = devices
            .iter()
            .map(|&name| Claim {
                name: name.into(),
                capacity: 1,
            })
            .collect();
        Job {
            lane: Lane::Shared {
                caller: caller.into(),
            },
            claims,
        }
    }

    fn rule(owner: &str, devices: &[&str]) -> Job {
        Job {
            lane: Lane::Own {
                owner: owner.into(),
            },
            ..call("", devices)
        }
    }

    #[test]
    fn a_call_that_needs_two_devices_is_not_overtaken_on_either() {
        let mut scheduler = Scheduler::new(Capacity {
            workers: 4,
            queue: 16,
        });
        assert_eq!(scheduler.admit(1, call("a", &["lamp"])), Admission::Running);
        assert_eq!(
            scheduler.admit(2, call("a", &["lamp", "fan"])),
            Admission::Waiting
        );
        assert_eq!(scheduler.admit(3, call("a", &["fan"])), Admission::Waiting);
        assert_eq!(scheduler.admit(4, call("a", &["door"])), Admission::Running);
        assert_eq!(scheduler.remove(1), [2]);
        assert_eq!(scheduler.remove(2), [3]);
    }

    #[test]
    fn neither_a_device_nor_a_caller_fills_the_queue() {
        let mut scheduler = Scheduler::new(Capacity {
            workers: 1,
            queue: 16,
        });
        let mut ids = 0..;
        let mut waiting = |caller, device| {
            (&mut ids)
                .take(30)
                .filter(|&id| scheduler.admit(id, call(caller, &[device])) == Admission::Waiting)
                .count()
        };
        assert_eq!(
            [
                waiting("cloud", "lamp"),
                waiting("cloud", "fan"),
                waiting("local", "door")
            ],
            [8, 4, 4]
        );
    }

    #[test]
    fn a_rule_waits_for_neither_workers_nor_other_rules() {
        let mut scheduler = Scheduler::new(Capacity {
            workers: 1,
            queue: 16,
        });
        scheduler.admit(1, call("cloud", &["slow"]));
        assert_eq!(
            scheduler.admit(2, call("cloud", &["volume"])),
            Admission::Waiting
        );
        assert_eq!(
            scheduler.admit(3, rule("poll", &["slow"])),
            Admission::Waiting
        );
        assert_eq!(
            scheduler.admit(4, rule("key", &["volume"])),
            Admission::Running
        );
        assert_eq!(scheduler.admit(5, rule("talk", &[])), Admission::Running);
        assert_eq!(scheduler.admit(6, rule("talk", &[])), Admission::Waiting);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn bounds_hold_and_everything_admitted_runs(moves in prop::collection::vec((0..16_usize, 0..4_u8, any::<bool>()), 0..120)) {
            let mut scheduler = Scheduler::new(Capacity { workers: 3, queue: 6 });
            let mut live = Vec::new();
            for (id, (devices, who, finish)) in (0..).zip(moves) {
                let names: Vec<_> = ["a", "b", "c", "d"].into_iter().enumerate().filter(|(bit, _)| devices >> bit & 1 == 1).map(|(_, name)| name).collect();
                let job = if who < 2 { call(&who.to_string(), &names) } else { rule(&who.to_string(), &names) };
                if !matches!(scheduler.admit(id, job), Admission::Refused(_)) {
                    live.push(id);
                }
                if finish && !live.is_empty() {
                    scheduler.remove(live.remove(devices % live.len()));
                }
                let (running, waiting) = scheduler.load();
                prop_assert!(running <= 3 && waiting <= 6);
                let mut held = HashSet::new();
                prop_assert!(scheduler.running.values().flat_map(|job| &job.claims).all(|claim| held.insert(&claim.name)));
            }
            while let Some(&id) = scheduler.running.keys().min() {
                scheduler.remove(id);
            }
            prop_assert!(scheduler.waiting.is_empty());
        }
    }
}
