//! Which jobs run, wait and are refused.

use std::collections::HashSet;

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
    assert_eq!(scheduler.admit(1, call("a", &["lamp"])), Arrival::Running);
    assert_eq!(
        scheduler.admit(2, call("a", &["lamp", "fan"])),
        Arrival::Waiting
    );
    assert_eq!(scheduler.admit(3, call("a", &["fan"])), Arrival::Waiting);
    assert_eq!(scheduler.admit(4, call("a", &["door"])), Arrival::Running);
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
            .filter(|&id| scheduler.admit(id, call(caller, &[device])) == Arrival::Waiting)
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
        Arrival::Waiting
    );
    assert_eq!(
        scheduler.admit(3, rule("poll", &["slow"])),
        Arrival::Waiting
    );
    assert_eq!(
        scheduler.admit(4, rule("key", &["volume"])),
        Arrival::Running
    );
    assert_eq!(scheduler.admit(5, rule("talk", &[])), Arrival::Running);
    assert_eq!(scheduler.admit(6, rule("talk", &[])), Arrival::Waiting);
}

fn barrier(device: &str) -> Job {
    Job {
        lane: Lane::Barrier,
        ..call("", &[device])
    }
}

#[test]
fn a_barrier_waits_for_a_call_that_lacks_a_worker_and_holds_back_later_jobs() {
    let mut scheduler = Scheduler::new(Capacity {
        workers: 1,
        queue: 16,
    });
    scheduler.admit(1, call("cloud", &["slow"]));
    scheduler.admit(2, call("cloud", &["relay"]));
    assert_eq!(scheduler.admit(3, barrier("relay")), Arrival::Waiting);
    assert_eq!(
        scheduler.admit(4, rule("key", &["relay"])),
        Arrival::Waiting
    );

    assert_eq!(scheduler.remove(1), [2]);
    assert_eq!(scheduler.remove(2), [3]);
    assert_eq!(scheduler.remove(3), [4]);
}

#[test]
fn a_barrier_runs_alone_on_a_device_that_serves_several_calls() {
    let mut scheduler = Scheduler::new(Capacity {
        workers: 4,
        queue: 16,
    });
    let concurrent = |mut job: Job| {
        job.claims[0].capacity = 3;
        job
    };
    scheduler.admit(1, concurrent(call("cloud", &["api"])));
    assert_eq!(
        scheduler.admit(2, concurrent(barrier("api"))),
        Arrival::Waiting
    );
    assert_eq!(scheduler.remove(1), [2]);

    let later = concurrent(call("cloud", &["api"]));
    assert_eq!(scheduler.admit(3, later), Arrival::Waiting);
}

#[test]
fn thousands_of_runs_on_one_device_start_in_the_order_of_their_arrival() {
    let mut scheduler = Scheduler::new(Capacity {
        workers: 4,
        queue: 16,
    });
    for id in 0..8000 {
        scheduler.admit(id, rule(&(id % 1000).to_string(), &["lamp"]));
    }
    for id in 0..7999 {
        assert_eq!(scheduler.remove(id), [id + 1]);
    }
}

/// A job on those of four devices whose bit is set.
fn any_job(device_bits: usize, who: u8) -> Job {
    let devices = ["a", "b", "c", "d"];
    let chosen = (0..4).filter(|bit| device_bits >> bit & 1 == 1);
    let chosen: Vec<_> = chosen.map(|bit| devices[bit]).collect();
    match who {
        0 | 1 => call(&who.to_string(), &chosen),
        2 | 3 => rule(&who.to_string(), &chosen),
        _ => barrier(devices[device_bits % 4]),
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn bounds_hold_and_everything_admitted_runs(
        moves in prop::collection::vec((0..16_usize, 0..5_u8, any::<bool>()), 0..120)
    ) {
        let mut scheduler = Scheduler::new(Capacity { workers: 3, queue: 6 });
        let mut live = Vec::new();
        for (id, (devices, who, finish)) in (0..).zip(moves) {
            if !matches!(scheduler.admit(id, any_job(devices, who)), Arrival::Refused(_)) {
                live.push(id);
            }
            if finish && !live.is_empty() {
                scheduler.remove(live.remove(devices % live.len()));
            }

            let (running, waiting) = scheduler.load();
            prop_assert!(running <= 3 && waiting <= 6);
            let mut held = HashSet::new();
            let mut claims = scheduler.running.values().flat_map(|job| &job.claims);
            prop_assert!(claims.all(|claim| held.insert(&claim.name)));
        }

        while let Some(&id) = scheduler.running.keys().min() {
            scheduler.remove(id);
        }
        prop_assert!(scheduler.waiting.is_empty());
        prop_assert!(scheduler.claims.is_empty() && scheduler.own_lanes.is_empty());
    }
}
