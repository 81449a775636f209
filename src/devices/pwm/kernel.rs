//! One channel of a PWM chip that the kernel drives, through `/sys/class/pwm`.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io, thread};

use rustix::fs::{Access, access};
use rustix::io::Errno;

use super::Generator;
use crate::devices::{Code, Failure};

/// After an export, udev needs a moment to give the new files to our group.
const UDEV_POLL: Duration = Duration::from_millis(20);
const UDEV_POLLS: usize = 50;

pub struct Channel {
    device: String,
    class: PathBuf,
    /// `pwmchip0`, or the name of the hardware behind it, such as `fe20c000.pwm`, which survives renumbering.
    chip: String,
    channel: u16,
    /// In nanoseconds.
    period: u64,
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
            chip.ends_with(&self.chip)
                || fs::read_link(chip.join("device")).is_ok_and(|to| to.ends_with(&self.chip))
        };
        fs::read_dir(&self.class)
            .ok()?
            .flatten()
            .map(|entry| entry.path())
            .find(is_ours)
    }

    fn export(&self, chip: &Path) -> Result<(), Failure> {
        let Self {
            device,
            channel,
            chip: name,
            ..
        } = self;
        if u64::from(*channel) >= self.read(&chip.join("npwm"))? {
            return Err(Code::Offline.because(format!(
                "{device} is offline: {name} has no channel {channel}."
            )));
        }
        let path = chip.join("export");
        fs::write(&path, channel.to_string()).map_err(|error| {
            match Errno::from_io_error(&error) {
                Some(Errno::BUSY) => Code::Busy.because(format!(
                    "{device} cannot be used: a kernel driver holds channel {channel} of {name}."
                )),
                _ => self.failure(&path, &error),
            }
        })?;
        for _ in 0..UDEV_POLLS {
            if ["period", "duty_cycle", "enable"]
                .iter()
                .all(|file| access(self.folder.join(file), Access::WRITE_OK).is_ok())
            {
                break;
            }
            thread::sleep(UDEV_POLL);
        }
        Ok(())
    }

    fn read(&self, path: &Path) -> Result<u64, Failure> {
        let number =
            fs::read_to_string(path).and_then(|text| text.trim().parse().map_err(io::Error::other));
        number.map_err(|error| self.failure(path, &error))
    }

    fn attribute(&self, name: &str) -> Result<u64, Failure> {
        self.read(&self.folder.join(name))
    }

    fn write(&self, name: &str, value: u64) -> Result<(), Failure> {
        let path = self.folder.join(name);
        fs::write(&path, value.to_string()).map_err(|error| self.failure(&path, &error))
    }

    fn failure(&self, path: &Path, error: &io::Error) -> Failure {
        let (device, path) = (&self.device, path.display());
        match Errno::from_io_error(error) {
            Some(Errno::NOENT | Errno::NODEV) => {
                Code::Offline.because(format!("{device} is offline: {path} is gone."))
            }
            Some(Errno::INVAL | Errno::RANGE) => Code::Failed.because(format!(
                "{device} failed: {path} refused the value. Try another `frequency`."
            )),
            _ => Code::Failed.because(format!("{device} failed on {path}: {error}.")),
        }
    }
}

impl Generator for Channel {
    fn open(&mut self) -> Result<(), Failure> {
        let absent = || {
            format!(
                "{} is offline: there is no PWM chip {}.",
                self.device, self.chip
            )
        };
        let chip = self
            .find_chip()
            .ok_or_else(|| Code::Offline.because(absent()))?;
        self.folder = chip.join(format!("pwm{}", self.channel));
        if self.folder.exists() {
            Ok(())
        } else {
            self.export(&chip)
        }
    }

    /// The channel stays enabled at 0 too, as a disabled one's level is undefined.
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
        let ours = self.attribute("enable")? == 1 && self.attribute("period")? == self.period;
        ours.then(|| Ok(self.attribute("duty_cycle")? as f64 / self.period as f64))
            .transpose()
    }
}

#[cfg(test)]
mod tests {
    use super::super::Output;
    use super::*;
    use crate::devices::Effect;

    const FILES: [&str; 3] = ["period", "duty_cycle", "enable"];

    /// A class folder with one chip of two channels, of which the second is exported.
    fn class() -> tempfile::TempDir {
        let class = tempfile::tempdir().unwrap();
        let chip = class.path().join("pwmchip0");
        fs::create_dir_all(chip.join("pwm1")).unwrap();
        fs::write(chip.join("npwm"), "2\n").unwrap();
        std::os::unix::fs::symlink("../../fe20c000.pwm", chip.join("device")).unwrap();
        FILES
            .iter()
            .for_each(|file| fs::write(chip.join("pwm1").join(file), "0\n").unwrap());
        class
    }

    fn servo(class: &Path, channel: u16, active_low: bool) -> Output {
        let channel = Channel::new(
            "servo",
            "fe20c000.pwm".into(),
            channel,
            Duration::from_millis(20),
        );
        Output {
            generator: Box::new(Channel {
                class: class.into(),
                ..channel
            }),
            initial: 0.0,
            active_low,
            held: false,
        }
    }

    fn state(folder: PathBuf) -> [String; 3] {
        FILES.map(|file| fs::read_to_string(folder.join(file)).unwrap())
    }

    #[test]
    fn the_channel_follows_its_chip_to_a_new_number_and_is_reset_at_the_end() {
        let class = class();
        let mut servo = servo(class.path(), 1, false);
        assert_eq!(servo.apply(Some(0.075), &Effect::default()), Ok(7.5));
        assert_eq!(
            state(class.path().join("pwmchip0/pwm1")),
            ["20000000", "1500000", "1"]
        );
        fs::rename(class.path().join("pwmchip0"), class.path().join("pwmchip4")).unwrap();
        assert_eq!(servo.apply(None, &Effect::default()), Ok(7.5));
        servo.close().unwrap();
        assert_eq!(
            state(class.path().join("pwmchip4/pwm1")),
            ["20000000", "0", "1"]
        );
    }

    #[test]
    fn opening_undoes_what_a_killed_daemon_left_on() {
        let class = class();
        servo(class.path(), 1, true)
            .apply(Some(0.25), &Effect::default())
            .unwrap();
        assert_eq!(state(class.path().join("pwmchip0/pwm1"))[1], "15000000");
        assert_eq!(
            servo(class.path(), 1, true).apply(None, &Effect::default()),
            Ok(0.0)
        );
        assert_eq!(state(class.path().join("pwmchip0/pwm1"))[1], "20000000");
    }

    #[test]
    fn a_missing_chip_or_channel_is_offline() {
        let class = class();
        let error = |class: &Path| {
            servo(class, 2, false)
                .apply(Some(0.5), &Effect::default())
                .unwrap_err()
                .error
        };
        assert_eq!(
            error(class.path()),
            "servo is offline: fe20c000.pwm has no channel 2."
        );
        assert_eq!(
            error(&class.path().join("none")),
            "servo is offline: there is no PWM chip fe20c000.pwm."
        );
    }
}
