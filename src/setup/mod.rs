//! Set-up from a phone. It runs in a short-lived process with rights of its own, never in the daemon.
//!
//! `page` and `improv` each turn what a phone sends into an attempt. `session` carries out one
//! attempt at a time, on a `wifi` that is NetworkManager or made up. `speaker` asks the daemon to
//! speak and to start anew.

mod attempt;
mod error;
mod improv;
mod network_manager;
mod page;
mod session;
mod simulated;
mod speaker;
mod wifi;

#[cfg(any(test, fuzzing))]
pub use improv::fuzz::read_commands as fuzz_improv;
pub use network_manager::{forget_networks, has_network, has_traces, set_country};
pub use session::{Ending, Setup};
pub use simulated::SimulatedWifi;
