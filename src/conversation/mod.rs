//! The conversation: idle, listening, thinking or speaking.
//!
//! It takes an [`Input`] and the time, returns [`Action`]s, and does no I/O. Every state but idle
//! has a deadline, so that no cloud can leave the speaker deaf.
//!
//! `machine` holds the state and the transitions that all inputs share. `requests` handles what a
//! person does, `replies` what the cloud says, and `connection` the coming and going of the link.
//! `dispatch` sorts each input to one of them.

mod connection;
mod dispatch;
mod inputs;
mod machine;
mod messages;
mod playout;
mod replies;
mod requests;
mod settings;
#[cfg(test)]
mod tests;
mod turn;
mod utterance;

pub use inputs::{Action, Input, State};
pub use machine::Conversation;
pub use messages::{Activity, BackendCommand, BackendEvent, Capabilities, Disconnect};
pub use settings::{KEYS, Listen, Mode, Settings};
