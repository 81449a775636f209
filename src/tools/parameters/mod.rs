//! Typed parameters. The published schema and the check of arguments come from one declaration.

mod describe;
mod list;
mod parameter;
mod read;
#[cfg(test)]
mod tests;

pub use list::Parameters;
pub use parameter::{ArgumentLimits, Parameter};
pub use read::{PARAMETER_TYPE, check_identifier};
