//! A V4L2 camera. It is open, and its own light is on, only while a picture is taken.
//!
//! `linuxvideo` does not compile for 32-bit machines, so there a camera needs `program`.

#[cfg(target_pointer_width = "64")]
mod capture;
#[cfg(target_pointer_width = "32")]
mod unsupported;

use std::path::PathBuf;
use std::time::Duration;

/// The camera, and what to ask of it.
#[derive(Clone)]
#[cfg_attr(
    target_pointer_width = "32",
    expect(dead_code, reason = "only `capture` reads the settings")
)]
pub struct V4l2 {
    pub path: PathBuf,
    pub width: u32,
    pub height: u32,
    pub quality: u8,
    pub warm_up: Duration,
}
