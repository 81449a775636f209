//! What a V4L2 camera answers on a 32-bit machine.

use super::V4l2;
use crate::devices::camera::error::CameraError;

impl V4l2 {
    pub fn find(&self) -> Result<(), CameraError> {
        Err(CameraError::NeedsProgram(self.path.clone()))
    }

    pub fn take(&self, _is_wanted: impl Fn() -> bool) -> Result<Vec<u8>, CameraError> {
        Err(CameraError::NeedsProgram(self.path.clone()))
    }
}
