//! One caller's tool list, frozen for the life of a connection so that its pages always add up.

use super::Registry;
use super::tool::Audience;

/// Every frame to a voice cloud stays under this.
pub const MAX_FRAME_BYTES: usize = 8000;

/// What is left for one tool once the envelope, the request's id and the cursor have their share.
pub const MAX_LISTING_BYTES: usize = MAX_FRAME_BYTES - 500;

#[derive(Debug, Default, PartialEq)]
pub struct Catalogue(Vec<Listed>);

#[derive(Debug, PartialEq)]
pub struct Listed {
    pub name: String,
    audience: Audience,
    /// The tool as JSON text.
    pub json: String,
}

impl Catalogue {
    pub fn of(registry: &Registry, caller: &str) -> Self {
        let listed = registry
            .visible(caller, Audience::User)
            .map(|(tool, limits)| Listed {
                name: tool.name.clone(),
                audience: tool.audience,
                json: tool.listing(limits).to_string(),
            });
        Self(listed.collect())
    }

    pub fn contains(&self, name: &str) -> bool {
        self.0.iter().any(|listed| listed.name == name)
    }

    /// The tools from the one named `first` on, or all for an empty name. `None` where no tool has that name.
    pub fn starting_at(
        &self,
        first: &str,
        reader: Audience,
    ) -> Option<impl Iterator<Item = &Listed>> {
        let start = if first.is_empty() {
            0
        } else {
            self.0.iter().position(|listed| listed.name == first)?
        };
        Some(
            self.0[start..].iter().filter(move |listed| {
                listed.audience == Audience::Model || reader == Audience::User
            }),
        )
    }
}
