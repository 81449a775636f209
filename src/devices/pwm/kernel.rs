//! One channel of a PWM chip that the kernel drives, through `/sys/class/pwm`.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io, thread};

use rustix::fs::{Access, access};
use rustix::io::Errno;

use super::output::Generator;
use crate::devices::{Code, Failure};

/// After an export, udev needs a moment to give the new files to our group.
const UDEV_POLL_INTERVAL: Duration = Duration::from_millis(20);
const MAX_UDEV_POLLS: usize = 50;
/// The files of an exported channel.
const FILES: [&str; 3] = ["period", "duty_cycle", "enable"];

pub struct Channel {
    device: String,
    class: PathBuf,
    /// `pwmchip0`, or the name of the hardware behind it, such as `fe20c000.pwm`.
    chip: String,
    channel: u16,
    /// In nanoseconds.
    period: u64,
    /// The channel's folder, as last found.
    folder: PathBuf,
}

impl Channel {
    pub fn new(device: &str, chip: String, channel: u16, period: Duration) -> Self {
        let period = period.as_nanos() as u64;
        Self {
            device: device.to_owned(),
            class: "/sys/class/pwm".into(),
            chip,
            channel,
            period,
            folder: PathBuf::new(),
        }
    }

    fn find_chip(&self) -> Option<PathBuf> {
        let is_ours = |chip: &PathBuf| {
            let hardware = fs::read_link(chip.join("device"));
            chip.ends_with(&self.chip) || hardware.is_ok_and(|path| path.ends_with(&self.chip))
        };

        let entries = fs::read_dir(&self.class).ok()?.flatten();
        entries.map(|entry| entry.path()).find(is_ours)
    }

    /// Asks the kernel to make the channel's folder.
    fn export(&self, chip_folder: &Path) -> Result<(), Failure> {
        let Self {
            device,
            channel,
            chip,
            ..
        } = self;
        if u64::from(*channel) >= self.read(&chip_folder.join("npwm"))? {
            let sentence = format!("{device} is offline: {chip} has no channel {channel}.");
            return Err(Code::Offline.because(sentence));
        }

        let path = chip_folder.join("export");
        let Err(error) = fs::write(&path, channel.to_string()) else {
            self.wait_for_udev();
            return Ok(());
        };
        match Errno::from_io_error(&error) {
            Some(Errno::BUSY) => Err(Code::Busy.because(format!(
                "{device} cannot be used: a kernel driver holds channel {channel} of {chip}."
            ))),
            _ => Err(self.failure(&path, &error)),
        }
    }

    fn wait_for_udev(&self) {
        let is_writable = |file: &&str| access(self.folder.join(file), Access::WRITE_OK).is_ok();

        for _ in 0..MAX_UDEV_POLLS {
            if FILES.iter().all(is_writable) {
                return;
            }
            thread::sleep(UDEV_POLL_INTERVAL);
        }
    }

    fn read(&self, path: &Path) -> Result<u64, Failure> {
        let text = fs::read_to_string(path).map_err(|error| self.failure(path, &error))?;
        let number = text.trim().parse();
        number.map_err(|error| self.failure(path, &io::Error::other(error)))
    }

    fn attribute(&self, name: &str) -> Result<u64, Failure> {
        self.read(&self.folder.join(name))
    }

    fn write(&self, name: &str, value: u64) -> Result<(), Failure> {
        let path = self.folder.join(name);
        fs::write(&path, value.to_string()).map_err(|error| self.failure(&path, &error))
    }

    fn failure(&self, path: &Path, error: &io::Error) -> Failure {
        let device = &self.device;
        let path = path.display();

        match Errno::from_io_error(error) {
            Some(Errno::NOENT | Errno::NODEV) => {
                Code::Offline.because(format!("{device} is offline: {path} is gone."))
            }
            Some(Errno::INVAL | Errno::RANGE) => Code::Failed.because(format!(
                "{device} failed: {path} refused the value. Try another `frequency`."
            )),
            _ => Code::Failed
                .because(format!("{device} failed on {path}: {error}."))
                .with_advice_for(error),
        }
    }
}

impl Generator for Channel {
    fn open(&mut self) -> Result<(), Failure> {
        let Some(chip_folder) = self.find_chip() else {
            let Self { device, chip, .. } = self;
            let sentence = format!("{device} is offline: there is no PWM chip {chip}.");
            return Err(Code::Offline.because(sentence));
        };

        self.folder = chip_folder.join(format!("pwm{}", self.channel));
        if !self.folder.exists() {
            self.export(&chip_folder)?;
        }
        Ok(())
    }

    /// Sets the pulse. The channel stays enabled at 0 too, as a disabled one's level is undefined.
    fn set(&mut self, high: f64) -> Result<(), Failure> {
        let pulse = (self.period as f64 * high).round() as u64;
        if self.attribute("period")? != self.period {
            // The kernel refuses a pulse that is longer than the period, even between two writes.
            if self.attribute("duty_cycle")? > self.period {
                self.write("duty_cycle", pulse)?;
            }
            self.write("period", self.period)?;
        }

        self.write("duty_cycle", pulse)?;
        self.write("enable", 1)
    }

    fn get(&mut self) -> Result<Option<f64>, Failure> {
        if self.attribute("enable")? != 1 || self.attribute("period")? != self.period {
            return Ok(None);
        }

        let pulse = self.attribute("duty_cycle")?;
        Ok(Some(pulse as f64 / self.period as f64))
    }
}

#[cfg(test)]
mod tests {
    use super::super::output::Output;
    use super::*;
    use crate::devices::Effect;

    /// A class folder with one chip of two channels, of which the second is exported.
    fn class() -> tempfile::TempDir {
        let class = tempfile::tempdir().unwrap();
        let chip = class.path().join("pwmchip0");
        fs::create_dir_all(chip.join("pwm1")).unwrap();
        fs::write(chip.join("npwm"), "2\n").unwrap();
        std::os::unix::fs::symlink("../../fe20c000.pwm", chip.join("device")).unwrap();

        for file in FILES {
            fs::write(chip.join("pwm1").join(file), "0\n").unwrap();
        }
        class
    }

    fn servo(class: &Path, channel: u16, active_low: bool) -> Output {
        let period = Duration::from_millis(20);
        let mut channel = Channel::new("servo", "fe20c000.pwm".into(), channel, period);
        channel.class = class.into();

        Output::new(Box::new(channel), 0.0, active_low)
    }

    fn apply(output: &mut Output, duty: Option<f64>) -> Result<f64, Failure> {
        output.apply(duty, &Effect::default())
    }

    /// The content of the exported channel's [`FILES`].
    fn state(class: &Path) -> [String; 3] {
        FILES.map(|file| fs::read_to_string(class.join("pwmchip0/pwm1").join(file)).unwrap())
    }

    #[test]
    fn a_duty_is_written_in_nanoseconds() {
        let class = class();
        let mut servo = servo(class.path(), 1, false);

        assert_eq!(apply(&mut servo, Some(0.075)), Ok(7.5));
        assert_eq!(state(class.path()), ["20000000", "1500000", "1"]);
    }

    #[test]
    fn the_channel_follows_its_chip_to_a_new_number() {
        let class = class();
        let mut servo = servo(class.path(), 1, false);
        apply(&mut servo, Some(0.075)).unwrap();

        fs::rename(class.path().join("pwmchip0"), class.path().join("pwmchip4")).unwrap();
        assert_eq!(apply(&mut servo, None), Ok(7.5));
    }

    #[test]
    fn closing_goes_back_to_the_initial_duty() {
        let class = class();
        let mut servo = servo(class.path(), 1, false);
        apply(&mut servo, Some(0.075)).unwrap();

        servo.close().unwrap();
        assert_eq!(state(class.path()), ["20000000", "0", "1"]);
    }

    #[test]
    fn opening_undoes_what_a_killed_daemon_left_on() {
        let class = class();
        apply(&mut servo(class.path(), 1, true), Some(0.25)).unwrap();
        assert_eq!(state(class.path())[1], "15000000");

        assert_eq!(apply(&mut servo(class.path(), 1, true), None), Ok(0.0));
        assert_eq!(state(class.path())[1], "20000000");
    }

    #[test]
    fn a_missing_channel_is_offline() {
        let class = class();
        let failure = apply(&mut servo(class.path(), 2, false), Some(0.5)).unwrap_err();

        assert_eq!(
            failure.error,
            "servo is offline: fe20c000.pwm has no channel 2."
        );
    }

    #[test]
    fn a_missing_chip_is_offline() {
        let class = tempfile::tempdir().unwrap();
        let failure = apply(&mut servo(class.path(), 1, false), Some(0.5)).unwrap_err();

        assert_eq!(
            failure.error,
            "servo is offline: there is no PWM chip fe20c000.pwm."
        );
    }
}
