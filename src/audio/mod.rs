//! Capture and playback.
//!
//! Each direction has a real-time thread that moves samples to or from the card, and an ordinary
//! thread that does the rest. Rings of samples connect them, so neither waits for the other.
//!
//! ```text
//! microphone  -> capture thread  -> ring  -> capture worker: echo, wake word -> events
//!                                                 ^
//!                     +---- the mix, as the echo reference
//!                     |
//! loudspeaker <- playback thread <- rings <- decoder: Opus, files, resampling <- packets
//! ```

mod capture;
mod clip;
mod detector;
mod device;
mod downmix;
mod echo;
mod equaliser;
mod event;
mod format;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod gain;
mod limiter;
mod media;
mod mp3;
mod mp3_splitter;
mod noise;
mod packet;
mod playback;
mod progress;
mod prompt;
mod resample;
mod role;
mod settings;
#[cfg(feature = "simulation")]
pub mod simulation;
mod sounds;
mod speech;
mod start;
mod stereo_converter;
mod thread;
mod wake;
mod wav;

pub use capture::{Capture, EchoMode, Microphone, MicrophoneTuning};
pub use clip::open_clip;
pub use device::{DeviceError, StereoInput, describe, silence_library};
pub use downmix::Downmix;
pub use event::{AudioPart, EVENT_QUEUE, Event, Events};
pub use format::{MIX_RATE, PACKET_SAMPLES, UPLINK_RATE, to_float, to_integer};
pub use format::{STEREO_PCM_BYTES, Stereo, StereoPcm, stereo_from_bytes, to_stereo};
pub use format::{duration_of, samples_in};
pub use gain::{Gain, GainLimit};
pub use media::{Attention, ChannelControl, ChannelError, ChannelSettings, ChannelWriter, Media};
pub use mp3_splitter::Mp3Splitter;
pub use noise::NoiseSuppression;
pub use packet::Packet;
pub use playback::Playback;
pub use prompt::{PROMPTS, Prompt};
pub use resample::{Resampler, UnsupportedRate};
pub use role::Role;
pub use settings::{AudioDevice, KEYS, Settings};
pub use sounds::{KEYS as SOUNDS_KEYS, LoadedSounds, Sound, Sounds};
pub use speech::{KEYS as SPEECH_KEYS, Synthesiser};
pub use start::start;
pub use stereo_converter::StereoConverter;
pub use wake::{WakeAction, WakeWordInfo, WakeWordSettings, WakeWords};
#[cfg(test)]
pub use wav::test_chunks;
pub use wav::{WavError, WavReader};
