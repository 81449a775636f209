//! Starting and waking the audio threads, and their priority.

use std::io;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, OnceLock};
use std::thread::Thread;

use thread_priority::{
    NormalThreadSchedulePolicy, RealtimeThreadSchedulePolicy, ThreadPriority, ThreadSchedulePolicy,
    set_thread_priority_and_policy, thread_native_id,
};

const REAL_TIME_PRIORITY: u8 = 10;

/// Wakes a parked thread, without a lock or an allocation. It can be made before its thread.
#[derive(Clone, Default)]
pub struct Wakeup(Arc<OnceLock<Thread>>);

impl Wakeup {
    /// Starts the thread that this wakes.
    pub fn spawn(&self, name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
        let builder = std::thread::Builder::new().name(name.to_owned());
        let handle = builder.spawn(work)?;
        self.0.get_or_init(|| handle.thread().clone());

        // Makes up for any call that came before the thread was known.
        self.wake();
        Ok(())
    }

    pub fn wake(&self) {
        if let Some(thread) = self.0.get() {
            thread.unpark();
        }
    }
}

/// Sends commands to a thread that parks, as it waits for more than commands.
pub struct Mailbox<T> {
    commands: Sender<T>,
    /// Comes after `commands`, so that the woken thread finds the channel closed.
    wakeup: WakeOnDrop,
}

struct WakeOnDrop(Wakeup);

impl Drop for WakeOnDrop {
    fn drop(&mut self) {
        self.0.wake();
    }
}

impl<T> Mailbox<T> {
    pub fn new(wakeup: Wakeup) -> (Self, Receiver<T>) {
        let (commands, inbox) = mpsc::channel();
        let wakeup = WakeOnDrop(wakeup);
        (Self { commands, wakeup }, inbox)
    }

    pub fn send(&self, command: T) {
        // If the thread has died, the watchdog notices.
        let _ = self.commands.send(command);
        self.wakeup.0.wake();
    }
}

/// The scheduling of a thread that serves a card.
#[derive(Clone, Copy, Default)]
pub struct Priority {
    is_real_time: bool,
}

impl Priority {
    /// Makes the calling thread real-time, where that is allowed.
    pub fn raise() -> Self {
        let policy = ThreadSchedulePolicy::Realtime(RealtimeThreadSchedulePolicy::Fifo);
        let is_real_time = REAL_TIME_PRIORITY.try_into().is_ok_and(|priority| {
            let priority = ThreadPriority::Crossplatform(priority);
            set_thread_priority_and_policy(thread_native_id(), priority, policy).is_ok()
        });
        Self { is_real_time }
    }

    /// Makes the calling thread an ordinary one until the guard is dropped.
    ///
    /// Opening a card, closing it and reporting on it take memory and an unknown time.
    pub fn lower(self) -> OrdinaryPriority {
        if self.is_real_time {
            // The policy changes even where the best niceness is then refused.
            let policy = ThreadSchedulePolicy::Normal(NormalThreadSchedulePolicy::Other);
            let _ = set_thread_priority_and_policy(thread_native_id(), ThreadPriority::Max, policy);
        }
        OrdinaryPriority(self)
    }
}

/// See [`Priority::lower`].
#[must_use]
pub struct OrdinaryPriority(Priority);

impl Drop for OrdinaryPriority {
    fn drop(&mut self) {
        if self.0.is_real_time {
            Priority::raise();
        }
    }
}
