//! Tools and rules: what they are, who may call them, and running them within bounds.
//!
//! Every call, from whatever front end, goes through [`Dispatcher::call`].

mod audit;
mod catalogue;
mod confirmation;
mod definitions;
mod device;
mod dispatcher;
mod executor;
mod feed;
mod idempotency;
mod parameters;
mod plugins;
mod policy;
mod program;
mod rate;
mod registry;
mod rules;
mod scheduler;
mod tally;
#[cfg(test)]
pub mod tests;
mod tool;

pub use catalogue::{Catalogue, MAX_FRAME_BYTES};
pub use confirmation::{Approval, CONFIRM_WITHIN};
pub use device::Device;
pub use dispatcher::{Answer, Call, Dispatcher, UnknownTool};
pub use feed::Feed;
pub use parameters::Parameters;
pub use plugins::Plugin;
pub use policy::{CLOUD, ENDPOINT, LOCAL};
pub use rate::Throttle;
pub use registry::{DEFINITION_KEYS, Registry};
pub use rules::run_rules;
pub use tool::Audience;
