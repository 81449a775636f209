//! The speaker's tools and buttons, as Home Assistant's entities and actions.
//!
//! - `layout` decides what each tool becomes: an `entity` or an `action`. `names` names them.
//! - `readings` calls the tools behind sensors and switches.
//! - `own` is the volume and the microphone's mute, which need no tool. Nor do the microphone's
//!   settings in `tuning`.
//! - `manager` joins these: it carries out commands, and says what has changed.

mod action;
mod entity;
mod layout;
mod manager;
mod names;
mod own;
mod readings;
#[cfg(test)]
mod tests;
mod tuning;

pub use layout::MAX_TOOLS;
pub use manager::{Entities, Update};
pub use own::OwnControls;
pub use tuning::TuningControls;
