//! The simulated PWM output.

use super::output::Generator;
use crate::devices::{Failure, log_simulated};

pub struct SimulatedGenerator {
    device: String,
    high: Option<f64>,
}

impl SimulatedGenerator {
    pub fn new(device: &str) -> Self {
        Self {
            device: device.to_owned(),
            high: None,
        }
    }
}

impl Generator for SimulatedGenerator {
    fn open(&mut self) -> Result<(), Failure> {
        Ok(())
    }

    fn set(&mut self, high: f64) -> Result<(), Failure> {
        let starts_low = self.high.is_none() && high == 0.0;
        self.high = Some(high);

        if !starts_low {
            let percent = high * 100.0;
            let change = format_args!("high for {percent:.2}% of each period");
            log_simulated(&self.device, change);
        }
        Ok(())
    }

    fn get(&mut self) -> Result<Option<f64>, Failure> {
        Ok(self.high)
    }
}
