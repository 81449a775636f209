//! Takes a picture through V4L2. These calls block.

use std::thread::sleep;
use std::time::{Duration, Instant};

use linuxvideo::format::{PixFormat, PixelFormat};
use linuxvideo::{BufType, Device};

use super::V4l2;
use crate::devices::camera::error::CameraError;
use crate::devices::raster::{self, Raster};

/// The formats that are understood, the best first. MJPEG needs the least of a USB bus.
const FORMATS: [PixelFormat; 3] = [PixelFormat::MJPG, PixelFormat::JPEG, PixelFormat::YUYV];
/// How long after the warm-up a usable frame may take.
const FRAME_TIMEOUT: Duration = Duration::from_secs(4);
/// How often it looks for a frame. Waiting inside the kernel could not be given up.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

impl V4l2 {
    /// Opens the camera without starting it, and chooses a format.
    pub fn find(&self) -> Result<(Device, PixelFormat), CameraError> {
        let device = Device::open(&self.path).map_err(CameraError::at(&self.path))?;
        let listed = device.formats(BufType::VIDEO_CAPTURE).map_while(Result::ok);
        let offered: Vec<_> = listed.map(|format| format.pixel_format()).collect();

        match FORMATS.into_iter().find(|format| offered.contains(format)) {
            Some(format) => Ok((device, format)),
            None => Err(CameraError::NoFormat(self.path.clone())),
        }
    }

    /// Takes a JPEG. It stops the camera as soon as the picture is no longer wanted.
    pub fn take(&self, is_wanted: impl Fn() -> bool) -> Result<Vec<u8>, CameraError> {
        let failed = CameraError::at(&self.path);
        let (device, format) = self.find()?;
        let asked = PixFormat::new(self.width, self.height, format);
        let capture = device.video_capture(asked).map_err(failed)?;

        let layout = Layout::of(capture.format());
        raster::check_size(layout.width, layout.height)?;
        let mut stream = capture.into_stream().map_err(failed)?;
        let warm = Instant::now() + self.warm_up;

        while is_wanted() && Instant::now() < warm + FRAME_TIMEOUT {
            if stream.will_block().map_err(failed)? {
                sleep(POLL_INTERVAL);
                continue;
            }

            let decoded = stream.dequeue(|frame| {
                let is_usable = Instant::now() >= warm && !frame.is_error();
                Ok(is_usable.then(|| layout.decode(&frame)).flatten())
            });
            if let Some(raster) = decoded.map_err(failed)? {
                drop(stream);
                return Ok(raster.to_jpeg(self.quality)?);
            }
        }
        Err(CameraError::NoFrame)
    }
}

/// What the camera has agreed to send.
struct Layout {
    is_yuyv: bool,
    width: u32,
    height: u32,
    /// The bytes from one row to the next.
    stride: usize,
}

impl Layout {
    fn of(format: &PixFormat) -> Self {
        Self {
            is_yuyv: format.pixel_format() == PixelFormat::YUYV,
            width: format.width(),
            height: format.height(),
            stride: format.bytes_per_line() as usize,
        }
    }

    /// `None` for a frame that is cut short or damaged, as happens on a busy USB bus.
    ///
    /// MJPEG is decoded too. Many webcams leave out the tables that a JPEG's readers need.
    fn decode(&self, frame: &[u8]) -> Option<Raster> {
        if !self.is_yuyv {
            return Raster::from_jpeg(frame).ok();
        }

        let (width, height) = (self.width & !1, self.height);
        let length = width as usize * 2;
        let mut rgb = Vec::with_capacity(width as usize * height as usize * 3);
        for row in 0..height as usize {
            let start = row * self.stride.max(length);
            for &[left, blue, right, red] in frame.get(start..start + length)?.as_chunks().0 {
                rgb.extend(to_rgb(left, blue, red));
                rgb.extend(to_rgb(right, blue, red));
            }
        }
        Some(Raster { width, height, rgb })
    }
}

/// Converts by BT.601, where black is 16 and white is 235.
fn to_rgb(luma: u8, blue: u8, red: u8) -> [u8; 3] {
    let luma = 298 * (i32::from(luma) - 16) + 128;
    let (blue, red) = (i32::from(blue) - 128, i32::from(red) - 128);

    let channels = [409 * red, -100 * blue - 208 * red, 516 * blue];
    channels.map(|chroma| ((luma + chroma) >> 8).clamp(0, 255) as u8)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two rows of two pixels, with two bytes of padding after each.
    const YUYV: Layout = Layout {
        is_yuyv: true,
        width: 2,
        height: 2,
        stride: 6,
    };

    #[test]
    fn yuyv_is_read_by_its_stride_and_in_the_limited_range() {
        let frame = [16, 128, 235, 128, 0, 0, 81, 90, 81, 240, 0, 0];
        let (black, white, red) = ([0; 3], [255; 3], [255, 0, 0]);

        let raster = YUYV.decode(&frame).unwrap();
        assert_eq!(raster.rgb, [black, white, red, red].concat());
    }

    #[test]
    fn a_frame_that_is_cut_short_is_passed_over() {
        assert!(YUYV.decode(&[16; 9]).is_none());
    }

    #[test]
    fn mjpeg_without_its_huffman_tables_is_read() {
        let orange = Raster {
            width: 16,
            height: 16,
            rgb: [240, 128, 16].repeat(256),
        };
        let mut frame = orange.to_jpeg(90).unwrap();
        while let Some(at) = frame.windows(2).position(|pair| pair == [0xFF, 0xC4]) {
            let length = u16::from_be_bytes([frame[at + 2], frame[at + 3]]);
            frame.drain(at..at + 2 + usize::from(length));
        }

        let mjpeg = Layout {
            is_yuyv: false,
            ..YUYV
        };
        let pixels = mjpeg.decode(&frame).unwrap().rgb;
        assert!(
            pixels
                .iter()
                .zip(orange.rgb)
                .all(|(a, b)| a.abs_diff(b) < 4)
        );
    }
}
