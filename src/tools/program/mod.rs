//! Steps: reading them, and running them in order.

mod analysis;
mod execute;
mod keys;
mod purpose;
mod read;
mod run;
mod step;
#[cfg(test)]
mod tests;

#[cfg(test)]
pub use keys::KEYS;
pub use keys::STEPS_TYPE;
pub use purpose::{Declared, Devices, StepsOwner};
pub use run::{Run, ThresholdStates};
pub use step::Program;
