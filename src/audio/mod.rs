//! Capture and playback, each on a thread of its own that waits for nothing but its card.
//!
//! The threads take commands and give events through queues. They do not log, lock or touch the network.

mod capture;
mod card;
mod echo;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod gain;
mod mix;
mod playback;
mod processor;
mod progress;
mod resample;
mod settings;
mod sounds;
mod speech;
mod track;
mod wake;
mod wav;

pub use capture::{Capture, Codec, Microphone};
pub use card::{describe, silence_library};
pub use echo::channel as loopback;
pub use gain::{Gain, GainLimit};
pub use mix::Channel;
pub use playback::Playback;
pub use processor::{CaptureProcessor, EchoMode};
pub use progress::Progress;
pub use resample::Resampler;
pub use settings::{AudioDevice, Settings};
pub use sounds::{Sound, Sounds};
pub use speech::Synthesiser;
pub use track::Packet;
pub use wake::WakeWord;
pub use wav::read_clip;

/// What goes to every cloud: 16 kHz mono, in packets of 60 ms.
pub const UPLINK_RATE: u32 = 16_000;
pub const PACKET_SAMPLES: usize = 960;

/// Everything is mixed at the rate that nearly every card plays and that Opus decodes to natively.
pub const MIX_RATE: u32 = 48_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Capture,
    Playback,
    WakeWord,
}

#[derive(Debug, PartialEq)]
pub enum Event {
    /// An encoded packet of the stream with this number. `voiced` is true where it is louder than the room.
    Captured {
        stream: u64,
        packet: Vec<u8>,
        voiced: bool,
    },
    /// The last packet of that stream has been given.
    CaptureEnded { stream: u64 },
    /// The loudspeaker has sounded everything that was queued on a channel before this mark.
    Drained { channel: Channel, mark: u64 },
    /// The wake word was said. The request begins at this position of the microphone.
    Woke { from: u64 },
    /// A card or the wake word's detector failed, or works again.
    Health { side: Side, error: Option<String> },
}

pub type Events = tokio::sync::mpsc::Sender<Event>;

/// The queue of events holds this many: over 20 s of microphone audio.
pub const EVENT_QUEUE: usize = 512;

/// Reports a card's failures and recoveries, once each.
struct Health {
    side: Side,
    error: Option<String>,
}

impl Health {
    fn report(&mut self, error: Option<String>, events: &Events) {
        if error != self.error
            && events
                .try_send(Event::Health {
                    side: self.side,
                    error: error.clone(),
                })
                .is_ok()
        {
            self.error = error;
        }
    }
}

/// Starts an audio thread, at real-time priority where that is allowed.
fn spawn(
    name: &str,
    work: impl FnOnce() + Send + 'static,
) -> std::io::Result<std::thread::JoinHandle<()>> {
    use thread_priority::{RealtimeThreadSchedulePolicy, ThreadPriority, ThreadSchedulePolicy};
    const PRIORITY: u8 = 10;
    std::thread::Builder::new()
        .name(name.to_owned())
        .spawn(move || {
            if let Ok(priority) = PRIORITY.try_into() {
                let policy = ThreadSchedulePolicy::Realtime(RealtimeThreadSchedulePolicy::Fifo);
                let own = thread_priority::thread_native_id();
                let _ = thread_priority::set_thread_priority_and_policy(
                    own,
                    ThreadPriority::Crossplatform(priority),
                    policy,
                );
            }
            work();
        })
}

pub fn to_float(sample: i16) -> f32 {
    f32::from(sample) / 32768.0
}

/// Saturates.
pub fn to_integer(sample: f32) -> i16 {
    (sample * 32768.0) as i16
}
