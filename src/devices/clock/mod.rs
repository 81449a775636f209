//! `kind = "clock"`: timers and alarms, which ring with no network and outlast a power cut.

mod order;
mod schedule;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::BoxFuture;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};
use tokio::sync::{Notify, OnceCell, watch};
use tokio::time::{Instant, sleep, timeout};

use self::order::{DAYS, Order};
use self::schedule::{Due, Entry, MAX_ENTRIES, Now, Schedule, When};
use super::speaker::{Request, SpeakerHandle};
use super::{Code, Declaration, Driver, Emitter, Failure, Kind, Pending, Step};
use crate::config::{Store, Table};
use crate::system::{Blocking, Lock};

pub const KIND: Kind = Kind {
    name: "clock",
    settings: &["time_zone", "ring_for"],
    verbs: order::VERBS,
    build,
};

/// How soon it notices that the clock was set.
const GLANCE: Duration = Duration::from_secs(1);
const DISK_RETRY: Duration = Duration::from_secs(10);
/// Asking for a snooze stops the ring first, so it may come this long after.
const SNOOZE_WINDOW: Duration = Duration::from_secs(600);

fn build(declaration: &Declaration<'_>) -> Option<Arc<dyn Driver>> {
    let zone = declaration.settings.at("time_zone").and_then(|field| {
        let zone = TimeZone::get(&field.parse::<String>()?).ok();
        zone.or_else(|| field.expected("a time zone that tzdata knows, such as \"Europe/Berlin\""))
    });
    Some(Arc::new(Clock {
        name: declaration.name.to_owned(),
        zone,
        ring_for: declaration
            .settings
            .get("ring_for")
            .unwrap_or(Duration::from_secs(300)),
        speaker: declaration.device_context.speaker.clone(),
        disk: Blocking::new((
            declaration.device_context.store.clone(),
            declaration.state_file("clock"),
        )),
        schedule: OnceCell::new(),
        changed: Notify::new(),
        unsaved: Notify::new(),
        ringing: watch::Sender::default(),
        last_ring: Mutex::default(),
    }))
}

struct Clock {
    name: String,
    /// `None` follows the system's.
    zone: Option<TimeZone>,
    ring_for: Duration,
    speaker: SpeakerHandle,
    disk: Blocking<(Store, String)>,
    /// Read once and then held here, so that a failing disk cannot keep anything from ringing.
    schedule: OnceCell<Arc<Mutex<Schedule>>>,
    changed: Notify,
    unsaved: Notify,
    ringing: watch::Sender<Vec<Entry>>,
    /// What rang last, and when it stopped.
    last_ring: Mutex<Option<(Entry, Instant)>>,
}

impl Driver for Clock {
    fn check(&self, step: Table<'_>) {
        order::check(step);
    }

    fn run<'a>(&'a self, step: Step<'a>) -> Pending<'a, Value> {
        Box::pin(async move {
            let (order, schedule, now) = (order::read(&step)?, self.schedule().await?, self.now());
            schedule.locked().follow(&now);
            match order {
                Order::List => Ok(self.list(&schedule.locked(), &now)),
                Order::Set(when, label) => self.set(when, label, &step).await,
                Order::Cancel(which) => self.cancel(&which, &step).await,
                Order::Snooze(seconds) => {
                    let recent = self
                        .last_ring
                        .locked()
                        .clone()
                        .filter(|(_, stopped)| stopped.elapsed() < SNOOZE_WINDOW);
                    let entry = self
                        .ringing
                        .borrow()
                        .last()
                        .cloned()
                        .or(recent.map(|(entry, _)| entry));
                    let entry = entry.ok_or_else(|| {
                        Code::Failed.because("Nothing has rung in the last ten minutes.")
                    })?;
                    let timer = self
                        .set(When::Timer { seconds }, entry.label, &step)
                        .await?;
                    self.silence();
                    self.last_ring.locked().take();
                    Ok(timer)
                }
                Order::Dismiss => step.effect.begin().map(|()| name_all(&self.silence())),
            }
        })
    }

    fn open(&self) -> Pending<'_, ()> {
        Box::pin(async { self.schedule().await.map(drop) })
    }

    fn events(&self) -> &'static [&'static str] {
        &["ring", "stop", "missed"]
    }

    fn watch(&self, events: Emitter) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            tokio::join!(
                self.sound(&events),
                self.keep_time(&events),
                self.keep_saved()
            );
        })
    }
}

impl Clock {
    fn now(&self) -> Now {
        // Unlike `Instant`, this clock runs on during a suspend.
        let uptime = rustix::time::clock_gettime(rustix::time::ClockId::Boottime)
            .try_into()
            .unwrap_or_default();
        Now {
            wall: Timestamp::now(),
            uptime,
            zone: self.zone.clone().unwrap_or_else(TimeZone::system),
        }
    }

    async fn schedule(&self) -> Result<&Arc<Mutex<Schedule>>, Failure> {
        let load = || async {
            let stored = self
                .on_disk(|store, file| store.load::<Schedule>(file))
                .await?;
            Ok(Arc::new(Mutex::new(stored.unwrap_or_default())))
        };
        self.schedule.get_or_try_init(load).await
    }

    async fn save(&self) -> Result<(), Failure> {
        let schedule = self.schedule().await?.clone();
        self.on_disk(move |store, file| {
            let latest = schedule.locked().clone();
            store.save(file, &latest)
        })
        .await
    }

    async fn on_disk<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Store, &str) -> std::io::Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        let done = self
            .disk
            .run(|(store, file)| job(store, file))
            .await
            .map_err(|error| Failure::blocked(&self.name, error))?;
        done.map_err(|error| {
            Code::Failed.because(format!("{} cannot use its storage: {error}.", self.name))
        })
    }

    async fn set(
        &self,
        when: When,
        label: Option<String>,
        step: &Step<'_>,
    ) -> Result<Value, Failure> {
        let (schedule, now) = (self.schedule().await?, self.now());
        if let When::Once {
            time,
            date: Some(date),
        } = when
            && date.to_datetime(time) <= now.zone.to_datetime(now.wall)
        {
            return Err(Code::InvalidArguments.because(format!(
                "That time has passed. It is now {}.",
                local(now.wall, &now)
            )));
        }
        step.effect.begin()?;
        let added = schedule.locked().add(when, label, &now);
        let full = || {
            Code::Failed.because(format!(
                "The limit of {MAX_ENTRIES} timers and alarms is reached. Cancel one."
            ))
        };
        let entry = added
            .ok_or_else(full)
            .inspect_err(|_| step.effect.retract())?;
        let mut result = describe(&entry, &schedule.locked(), &now);
        self.changed.notify_one();
        if let Err(failure) = self.save().await {
            // One that a power cut would lose is not promised.
            schedule.locked().remove(|other| other.id == entry.id);
            step.effect.retract();
            return Err(failure);
        }
        if self.ringing.receiver_count() == 0 {
            result["warning"] =
                "The daemon is not running. This rings only if it is started in time.".into();
        }
        Ok(result)
    }

    async fn cancel(&self, which: &str, step: &Step<'_>) -> Result<Value, Failure> {
        let which = which.trim().to_lowercase();
        let is_meant = |entry: &Entry| match which.parse::<u64>() {
            Ok(id) => entry.id == id,
            Err(_) => {
                which == "all"
                    || entry
                        .label
                        .as_ref()
                        .is_some_and(|label| label.to_lowercase() == which)
            }
        };
        let schedule = self.schedule().await?;
        step.effect.begin()?;
        let mut cancelled = schedule.locked().remove(is_meant);
        self.ringing.send_modify(|ringing| {
            cancelled.extend(ringing.extract_if(.., |entry| is_meant(entry)))
        });
        cancelled.sort_by_key(|entry| entry.id);
        cancelled.dedup_by_key(|entry| entry.id);
        if cancelled.is_empty() && which != "all" {
            step.effect.retract();
            return Err(Code::InvalidArguments.because(
                "No timer or alarm has that id or label. List them to see which there are.",
            ));
        }
        self.save()
            .await
            .inspect_err(|_| self.unsaved.notify_one())?;
        Ok(name_all(&cancelled))
    }

    fn list(&self, schedule: &Schedule, now: &Now) -> Value {
        let mut pending: Vec<&Entry> = schedule
            .entries()
            .iter()
            .filter(|entry| schedule.due(entry, now).is_some())
            .collect();
        pending.sort_by_key(|entry| schedule.due(entry, now));
        let missed = schedule
            .entries()
            .iter()
            .filter_map(|entry| Some(name_at(entry, entry.missed_at(now)?, now)));
        let mut list = json!({
            "now": local(now.wall, now),
            "weekday": DAYS[now.zone.to_datetime(now.wall).weekday().to_monday_zero_offset() as usize],
            "time_zone": now.zone.iana_name(),
            "pending": pending.into_iter().map(|entry| describe(entry, schedule, now)).collect::<Value>(),
            "ringing": name_all(&self.ringing.borrow()),
            "missed": missed.collect::<Value>(),
        });
        if !now.is_plausible() {
            list["warning"] =
                "The speaker's clock has not been set, so these times are wrong.".into();
        }
        list
    }

    async fn keep_time(&self, events: &Emitter) {
        let schedule = loop {
            match self.schedule().await {
                Ok(schedule) => break schedule,
                Err(_) => sleep(DISK_RETRY).await,
            }
        };
        loop {
            let now = self.now();
            let (come, next) = {
                let mut schedule = schedule.locked();
                let before = schedule.entries().to_vec();
                let come = schedule.advance(&now);
                if schedule.entries() != before {
                    self.unsaved.notify_one();
                }
                (come, schedule.next_due(&now))
            };
            come.into_iter()
                .for_each(|due| self.announce(due, &now, events));
            let left = next.map(|next| next.duration_since(now.wall).unsigned_abs());
            let _ = timeout(
                left.map_or(10 * GLANCE, |left| left.min(GLANCE)),
                self.changed.notified(),
            )
            .await;
        }
    }

    fn announce(&self, Due { entry, at, rings }: Due, now: &Now, events: &Emitter) {
        let (device, id, late) = (
            self.name.as_str(),
            entry.id,
            now.wall.duration_since(at).as_secs(),
        );
        let mut event = name_at(&entry, at, now);
        event["late_seconds"] = late.into();
        events.emit(if rings { "ring" } else { "missed" }, event);
        match (rings, late) {
            (true, ..=1) => log::info!(device; "{} {id} rings", kind(&entry)),
            (true, _) => {
                log::warn!(device; "{} {id} missed its time by {late} s, and rings now", kind(&entry))
            }
            (false, _) => {
                log::warn!(device; "{} {id} was missed: it was due at {}", kind(&entry), local(at, now))
            }
        }
        if rings {
            self.ringing.send_modify(|ringing| ringing.push(entry));
        }
    }

    /// Rings until somebody answers, a step stops it, or nobody seems to be there.
    async fn sound(&self, events: &Emitter) {
        let mut ringing = self.ringing.subscribe();
        while ringing
            .wait_for(|ringing| !ringing.is_empty())
            .await
            .is_ok()
        {
            let ring = async {
                // A speaker that cannot sound it leaves the ring to the rules, and to the list.
                if self.speaker.request(Request::Ring).await.is_err() {
                    std::future::pending::<()>().await;
                }
            };
            let mut ring = std::pin::pin!(ring);
            let answered = loop {
                tokio::select! {
                    () = &mut ring => break true,
                    () = sleep(self.ring_for) => break false,
                    _ = ringing.changed() => if ringing.borrow().is_empty() { break true },
                }
            };
            self.silence();
            events.emit("stop", json!({ "answered": answered }));
        }
    }

    fn silence(&self) -> Vec<Entry> {
        let stopped = self.ringing.send_replace(Vec::new());
        if let Some(last) = stopped.last() {
            *self.last_ring.locked() = Some((last.clone(), Instant::now()));
            self.schedule
                .get()
                .iter()
                .for_each(|schedule| schedule.locked().settle());
            self.unsaved.notify_one();
        }
        stopped
    }

    async fn keep_saved(&self) {
        loop {
            self.unsaved.notified().await;
            // The store reports the cause itself.
            while self.save().await.is_err() {
                sleep(DISK_RETRY).await;
            }
        }
    }
}

fn kind(entry: &Entry) -> &'static str {
    if matches!(entry.when, When::Timer { .. }) {
        "timer"
    } else {
        "alarm"
    }
}

fn local(time: Timestamp, now: &Now) -> String {
    time.to_zoned_datetime(now.zone.clone())
        .strftime("%Y-%m-%dT%H:%M:%S%:z")
        .to_string()
}

fn name(entry: &Entry) -> Value {
    json!({ "id": entry.id, "kind": kind(entry), "label": entry.label })
}

fn name_all(entries: &[Entry]) -> Value {
    entries.iter().map(name).collect()
}

fn name_at(entry: &Entry, due: Timestamp, now: &Now) -> Value {
    let mut named = name(entry);
    named["due"] = local(due, now).into();
    named
}

fn describe(entry: &Entry, schedule: &Schedule, now: &Now) -> Value {
    let Some(due) = schedule.due(entry, now) else {
        return name(entry);
    };
    let mut described = name_at(entry, due, now);
    described["seconds_left"] = (due.duration_since(now.wall).as_secs_f64().round() as u64).into();
    if let When::Weekly { days, .. } = entry.when {
        described["days"] = DAYS
            .iter()
            .zip(days)
            .filter(|(_, chosen)| *chosen)
            .map(|(day, _)| &day[..3])
            .collect();
    }
    described
}
