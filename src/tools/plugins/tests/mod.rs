//! The plugin language, and each shipped plugin's own work.

mod bosch;
mod bus;
mod kernel_sensors;
mod language;
mod mpris;
mod outputs;
mod sensors;
mod services;
mod shipped;
mod support;
