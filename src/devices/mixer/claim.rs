//! Which controls the mixer devices name, so that one device's preset leaves another's alone.

use std::sync::{Arc, Mutex, Weak};

use crate::system::Lock;

/// The sound cards are shared by the whole process, and so is this list.
static CLAIMS: Mutex<Vec<Weak<str>>> = Mutex::new(Vec::new());

/// The name of a device's control. It is claimed for as long as this value lives.
pub struct ReservedControl(Arc<str>);

impl ReservedControl {
    pub fn new(control: &str) -> Self {
        let name = Arc::from(control);

        let mut claims = CLAIMS.locked();
        claims.retain(|claim| claim.strong_count() > 0);
        claims.push(Arc::downgrade(&name));
        Self(name)
    }

    pub fn name(&self) -> &str {
        &self.0
    }
}

/// Whether any mixer device names this control.
pub fn is_claimed(control: &str) -> bool {
    let claims = CLAIMS.locked();
    let mut names = claims.iter().filter_map(Weak::upgrade);
    names.any(|name| name.eq_ignore_ascii_case(control))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claim_ends_with_its_device() {
        let claim = ReservedControl::new("Subwoofer");
        assert!(is_claimed("subwoofer"));

        drop(claim);
        assert!(!is_claimed("subwoofer"));
    }
}
