//! Why there is no picture, and what a picture must be.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use rustix::io::Errno;

use crate::devices::raster::{RasterError, is_jpeg};
use crate::devices::{Code, Failure};

/// The largest JPEG. In Base64 it still fits the 1 MiB of a step's value.
pub const MAX_JPEG_BYTES: usize = 750 << 10;

/// Why there is no picture.
#[derive(Debug, thiserror::Error)]
pub enum CameraError {
    #[error("{}: {}", .0.display(), .1)]
    Io(PathBuf, io::Error),
    #[cfg(target_pointer_width = "64")]
    #[error("{} gives neither MJPEG nor YUYV; a ribbon camera needs `program`", .0.display())]
    NoFormat(PathBuf),
    #[cfg(target_pointer_width = "32")]
    #[error("the 32-bit speakerd cannot read {} itself; set `program`", .0.display())]
    NeedsProgram(PathBuf),
    #[cfg(target_pointer_width = "64")]
    #[error("the camera sent no usable frame")]
    NoFrame,
    #[error("its program ended with {0}: {1}")]
    Program(ExitStatus, String),
    #[error("what it gave is not a whole JPEG")]
    NotJpeg,
    #[error("the JPEG is larger than the limit of 750 KiB; lower its size or its quality")]
    TooLarge,
    #[error(transparent)]
    Raster(#[from] RasterError),
}

impl CameraError {
    /// Makes errors about the file at `path`.
    pub fn at(path: &Path) -> impl Fn(io::Error) -> Self + Copy {
        move |error| Self::Io(path.to_owned(), error)
    }

    pub fn failure(&self, device: &str) -> Failure {
        let failed = Code::Failed.because(format!("{device} cannot take a picture: {self}."));
        let Self::Io(path, cause) = self else {
            return failed;
        };

        let path = path.display();
        match Errno::from_io_error(cause) {
            Some(Errno::NOENT | Errno::NODEV | Errno::NXIO) => {
                Code::Offline.because(format!("{device} is offline: there is no {path}."))
            }
            Some(Errno::BUSY) => {
                Code::Busy.because(format!("{device} is busy: another program uses {path}."))
            }
            _ => failed.with_advice_for(cause),
        }
    }
}

/// Lets only a JPEG of an allowed size pass, and one that has its end.
pub fn checked(jpeg: Vec<u8>) -> Result<Vec<u8>, CameraError> {
    const END_OF_IMAGE: [u8; 2] = [0xFF, 0xD9];

    if jpeg.len() > MAX_JPEG_BYTES {
        return Err(CameraError::TooLarge);
    }
    // Webcams pad a frame, so its end need not be last.
    if !is_jpeg(&jpeg) || !jpeg.windows(2).rev().any(|pair| pair == END_OF_IMAGE) {
        return Err(CameraError::NotJpeg);
    }
    Ok(jpeg)
}
