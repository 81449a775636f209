//! Mistakes in the configuration, each with its place, printed as a compiler would.

mod collection;
mod place;
mod report;
mod suggestion;
#[cfg(test)]
mod tests;

pub use collection::Problems;
pub use place::{Place, Source};
pub use report::Problem;
pub use suggestion::{closest, suggest};
