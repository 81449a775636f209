//! What the checks of `doctor` work on.

use std::sync::Mutex;

use crate::audio::{Capture, Playback};
use crate::backend::Link;
use crate::config::{Locations, Store};
use crate::daemon::Settings;
use crate::tools::Dispatcher;
use crate::voice::VoiceStatus;

/// The parts of a speaker, whether they are a daemon's or were started for the test.
pub struct DoctorContext<'a> {
    pub settings: &'a Settings,
    pub locations: &'a Locations,
    pub dispatcher: &'a Dispatcher,
    pub store: &'a Store,
    /// Whether this process is the daemon, with its user and its environment.
    pub is_daemon: bool,
    /// `None` if the audio was not started, as its checks are skipped.
    pub audio: Option<(&'a Capture, &'a Playback)>,
    pub voice: &'a Mutex<VoiceStatus>,
    /// The cloud's, then the endpoint's.
    pub links: [Option<&'a Link>; 2],
}
