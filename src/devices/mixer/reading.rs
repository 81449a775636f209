//! What a mixer last read from its control, kept so that `status` need not touch the card.

use super::target::Target;
use crate::devices::DeviceSnapshot;

#[derive(Clone, Copy)]
pub struct Reading {
    /// `None` if the volume is software gain, which can be read at any time.
    pub hardware_level: Option<f64>,
    pub muted: Muted,
    /// The percentage last set, and the level that came of it. A control's steps are coarser than
    /// per cent, and a volume should read back as it was set.
    pub last_set: Option<(u8, f64)>,
}

/// Where to find out whether a control is muted.
#[derive(Clone, Copy)]
pub enum Muted {
    Hardware(bool),
    AskSoftwareGain,
    NoSwitch,
}

impl Reading {
    pub fn percent(&self, target: &Target) -> u8 {
        let level = self.hardware_level.unwrap_or(target.gain.level().into());
        match self.last_set {
            Some((percent, as_set)) if level == as_set => percent,
            _ => (level / target.ceiling * 100.0).round().min(100.0) as u8,
        }
    }

    pub fn snapshot(&self, target: &Target) -> DeviceSnapshot {
        DeviceSnapshot {
            volume: Some(self.percent(target)),
            muted: match self.muted {
                Muted::Hardware(muted) => Some(muted),
                Muted::AskSoftwareGain => Some(target.gain.is_muted()),
                Muted::NoSwitch => None,
            },
            ..DeviceSnapshot::default()
        }
    }
}
