//! The schedule on virtual time.

use std::time::Duration;

use jiff::civil::{date, time};
use jiff::tz::TimeZone;
use serde_json::json;

use crate::devices::clock::entry::{Now, When};
use crate::devices::clock::schedule::{MAX_ENTRIES, Schedule};
use crate::devices::clock::view;

const BERLIN: &str = "CET-1CEST,M3.5.0,M10.5.0/3";
const MINUTE: u64 = 60;
const HOUR: u64 = 3600;
const DAY: u64 = 24 * HOUR;

struct Board {
    schedule: Schedule,
    now: Now,
}

impl Board {
    fn at(local: &str) -> Self {
        let now = Now {
            wall: Default::default(),
            uptime: Duration::ZERO,
            zone: TimeZone::posix(BERLIN).unwrap(),
        };
        let mut board = Self {
            schedule: Schedule::default(),
            now,
        };
        board.set_clock(local);
        board
    }

    fn set_clock(&mut self, local: &str) {
        self.now.wall = self.now.zone.to_timestamp(local.parse().unwrap()).unwrap();
    }

    fn add(&mut self, when: When) {
        self.schedule.add(when, None, &self.now).unwrap();
    }

    /// Only what was stored comes back.
    fn reboot(&mut self, local: &str) {
        self.schedule = serde_json::from_value(json!(self.schedule)).unwrap();
        self.now.uptime = Duration::ZERO;
        self.set_clock(local);
    }

    /// What happens now and in the seconds that follow, with each ring answered.
    fn run(&mut self, seconds: u64) -> Vec<String> {
        let mut happened = Vec::new();
        for step in
            std::iter::once(0).chain(std::iter::repeat_n(MINUTE, (seconds / MINUTE) as usize))
        {
            self.now.wall += Duration::from_secs(step);
            self.now.uptime += Duration::from_secs(step);
            happened.extend(self.schedule.advance(&self.now).into_iter().map(|due| {
                let at = self.now.zone.to_datetime(due.at).strftime("%a %d %H:%M");
                format!(
                    "{} {} {at}",
                    due.entry.id,
                    if due.rings { "rings" } else { "missed" }
                )
            }));
            self.schedule.mark_answered();
        }
        happened
    }

    fn missed(&self) -> usize {
        self.schedule
            .entries()
            .iter()
            .filter_map(|entry| entry.miss(&self.now))
            .count()
    }
}

fn once(hour: i8) -> When {
    When::Once {
        time: time(hour, 0, 0, 0),
        date: None,
    }
}

fn daily(hour: i8, minute: i8) -> When {
    When::Weekly {
        time: time(hour, minute, 0, 0),
        days: [true; 7],
    }
}

/// A timer of an hour, an alarm at 7, a daily one at 8 and a dated one at 9, set on a Monday night.
fn one_of_each() -> Board {
    let mut board = Board::at("2027-01-04 22:00");
    let dated = When::Once {
        time: time(9, 0, 0, 0),
        date: Some(date(2027, 1, 5)),
    };
    for when in [When::Timer { seconds: 3600 }, once(7), daily(8, 0), dated] {
        board.add(when);
    }
    board
}

const ALL_ON_TIME: [&str; 4] = [
    "1 rings Mon 04 23:00",
    "2 rings Tue 05 07:00",
    "3 rings Tue 05 08:00",
    "4 rings Tue 05 09:00",
];

#[test]
fn a_boot_with_a_wrong_date_neither_loses_nor_rings_any() {
    for wrong in [
        "2027-01-04 22:05",
        "1970-01-01 01:00",
        "2026-06-01 12:00",
        "2027-01-04 21:17",
        "2099-05-05 12:00",
    ] {
        let mut board = one_of_each();
        board.reboot(wrong);
        assert!(
            board
                .run(5 * MINUTE)
                .iter()
                .all(|event| event.contains("missed")),
            "{wrong}"
        );
        board.set_clock("2027-01-04 22:10");
        assert_eq!(
            (board.run(DAY), board.missed()),
            (ALL_ON_TIME.map(String::from).into(), 0),
            "{wrong}"
        );
    }
}

#[test]
fn what_passed_without_power_is_reported_once_and_what_is_barely_late_rings() {
    let mut board = one_of_each();
    board.reboot("1970-01-01 01:00");
    assert!(board.run(MINUTE).is_empty());
    board.set_clock("2027-01-08 08:02");
    let expected = [
        "1 missed Mon 04 23:00",
        "2 missed Tue 05 07:00",
        "3 rings Fri 08 08:00",
        "4 missed Tue 05 09:00",
    ];
    assert_eq!(board.run(HOUR), expected);
    board.reboot("2027-01-09 12:00");
    assert_eq!(
        (board.run(DAY), board.missed()),
        (
            vec![
                "3 missed Sat 09 08:00".into(),
                "3 rings Sun 10 08:00".into()
            ],
            3
        )
    );
    board.run(7 * DAY);
    assert_eq!(board.schedule.entries().len(), 1);
}

#[test]
fn a_ring_that_a_power_cut_interrupts_goes_on_or_is_reported_as_missed() {
    for when in [once(7), daily(7, 0), When::Timer { seconds: 3600 }] {
        for (back, fate) in [
            ("2027-01-05 07:01", "1 rings Tue 05 07:00"),
            ("2027-01-05 09:00", "1 missed Tue 05 07:00"),
        ] {
            let mut board = Board::at("2027-01-05 06:00");
            board.add(when.clone());
            board.now.wall += Duration::from_secs(HOUR);
            board.now.uptime += Duration::from_secs(HOUR);
            assert!(board.schedule.advance(&board.now)[0].rings);
            board.reboot(back);
            assert_eq!(board.run(0), [fate], "{when:?}");
            board.reboot(back);
            assert!(board.run(HOUR).is_empty(), "{when:?}");
        }
    }
}

#[test]
fn what_is_set_before_the_clock_is_corrected_keeps_its_meaning() {
    for wrong in ["1970-01-01 01:00", "2099-05-05 12:00"] {
        let mut board = Board::at(wrong);
        for when in [When::Timer { seconds: 3600 }, once(7), daily(8, 0)] {
            board.add(when);
        }
        board.run(10 * MINUTE);
        board.set_clock("2027-01-04 22:10");
        assert_eq!(board.run(DAY), ALL_ON_TIME[..3], "{wrong}");
    }
}

#[test]
fn a_timer_rings_even_if_the_clock_is_never_set_again() {
    let mut board = one_of_each();
    board.reboot("1970-01-01 01:00");
    assert_eq!(board.run(2 * DAY), ["1 rings Thu 01 02:00"]);
}

#[test]
fn an_alarm_rings_once_in_each_night_when_summer_time_begins_or_ends() {
    for (evening, rings) in [
        ("2027-03-27 22:00", "1 rings Sun 28 03:30"),
        ("2027-10-30 22:00", "1 rings Sun 31 02:30"),
    ] {
        let mut board = Board::at(evening);
        board.add(daily(2, 30));
        assert_eq!(board.run(DAY), [rings]);
        assert!(board.run(DAY)[0].ends_with("02:30"));
    }
}

#[test]
fn an_alarm_keeps_to_its_days_and_follows_the_zone_and_a_small_step_back_does_not_repeat_it() {
    let mut board = Board::at("2027-01-07 22:00");
    board.add(When::Weekly {
        time: time(7, 0, 0, 0),
        days: [true, false, false, false, true, false, false],
    });
    assert_eq!(board.run(9 * HOUR), ["1 rings Fri 08 07:00"]);
    board.set_clock("2027-01-08 06:58");
    assert!(board.run(DAY).is_empty());
    board.now.zone = TimeZone::posix("CST-8").unwrap();
    assert_eq!(
        board.run(7 * DAY),
        ["1 rings Mon 11 07:00", "1 rings Fri 15 07:00"]
    );
}

#[test]
fn a_full_schedule_gives_up_only_what_was_missed() {
    let mut board = Board::at("2027-01-04 22:00");
    for _ in 0..MAX_ENTRIES {
        board.add(once(7));
    }
    assert_eq!(board.schedule.add(once(7), None, &board.now), None);
    board.reboot("2027-01-05 12:00");
    board.run(0);
    board.add(once(7));
    assert_eq!(board.missed(), MAX_ENTRIES - 1);
}

/// A board at a time of the night in which 02:00 to 03:00 comes twice, given in UTC.
fn in_the_repeated_hour(utc: &str) -> Board {
    let mut board = Board::at("2027-10-31 00:00");
    board.now.wall = format!("2027-10-31T{utc}Z").parse().unwrap();
    board
}

fn at_quarter_to_three(date: Option<jiff::civil::Date>) -> When {
    let time = time(2, 45, 0, 0);
    When::Once { time, date }
}

#[test]
fn an_alarm_set_in_the_repeated_hour_rings_once_when_the_clock_next_shows_its_time() {
    let dated = at_quarter_to_three(Some(date(2027, 10, 31)));
    for when in [dated, at_quarter_to_three(None), daily(2, 45)] {
        for (utc, minutes_left) in [("00:15", 30), ("00:50", 55), ("01:15", 30)] {
            let mut board = in_the_repeated_hour(utc);
            assert!(!when.has_passed(&board.now));
            board.add(when.clone());

            assert!(
                board.run((minutes_left - 1) * MINUTE).is_empty(),
                "{when:?} at {utc}"
            );
            assert_eq!(
                board.run(MINUTE),
                ["1 rings Sun 31 02:45"],
                "{when:?} at {utc}"
            );
            assert!(board.run(12 * HOUR).is_empty(), "{when:?} at {utc}");
        }
    }
}

#[test]
fn a_time_that_was_shown_twice_has_passed() {
    let dated = at_quarter_to_three(Some(date(2027, 10, 31)));
    assert!(dated.has_passed(&in_the_repeated_hour("01:50").now));
}

#[test]
fn an_alarm_for_a_time_that_the_clock_has_just_jumped_over_is_for_the_next_night() {
    for when in [at_quarter_to_three(None), daily(2, 45)] {
        let mut board = Board::at("2027-03-28 03:10");
        board.add(when);
        assert_eq!(board.run(DAY), ["1 rings Mon 29 02:45"]);
    }
}

#[test]
fn the_fullest_list_fits_one_frame_with_every_pending_entry() {
    for character in ["a", "药", "😀", "\"", "\u{1}"] {
        let mut board = Board::at("2027-01-04 22:00");
        for _ in 0..MAX_ENTRIES {
            board
                .schedule
                .add(daily(7, 0), Some(character.repeat(60)), &board.now);
        }
        board.reboot("2027-01-05 12:00");
        board.run(0);

        let mut list = view::list(&board.schedule, board.schedule.entries(), &board.now);
        view::fit_frame(&mut list);
        assert!(json!(list.to_string()).to_string().len() <= 7000, "{list}");
        assert_eq!(list["pending"].as_array().unwrap().len(), MAX_ENTRIES);
        for part in ["missed", "ringing"] {
            let omitted = list[format!("{part}_omitted")].as_u64().unwrap_or(0) as usize;
            assert_eq!(list[part].as_array().unwrap().len() + omitted, MAX_ENTRIES);
        }
    }
}
