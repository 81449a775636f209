//! Bounds the connections, in such a way that neither strangers nor one caller can keep the others out.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;

use crate::system::Lock;

pub const MAX_CONNECTIONS: usize = 64;
pub const MAX_PER_CALLER: usize = 32;

#[derive(Clone, Default)]
pub struct Seats(Arc<Mutex<Taken>>);

#[derive(Default)]
struct Taken {
    next_number: u64,
    /// Oldest first.
    occupants: BTreeMap<u64, Occupant>,
}

struct Occupant {
    /// `None` until a token has been accepted on the connection.
    caller: Option<String>,
    evicted: CancellationToken,
}

/// One connection's place, given up when it is dropped.
pub struct Seat {
    seats: Seats,
    number: u64,
    pub evicted: CancellationToken,
}

impl Seats {
    /// When all are taken, the oldest connection that has shown no token gives way.
    pub fn take(&self) -> Option<Seat> {
        let mut taken = self.0.locked();
        if taken.occupants.len() >= MAX_CONNECTIONS {
            let (&stranger, _) = taken
                .occupants
                .iter()
                .find(|(_, occupant)| occupant.caller.is_none())?;
            taken.occupants.remove(&stranger)?.evicted.cancel();
        }
        let (number, evicted) = (taken.next_number, CancellationToken::new());
        taken.next_number += 1;
        taken.occupants.insert(
            number,
            Occupant {
                caller: None,
                evicted: evicted.clone(),
            },
        );
        Some(Seat {
            seats: self.clone(),
            number,
            evicted,
        })
    }

    pub fn count(&self) -> usize {
        self.0.locked().occupants.len()
    }
}

impl Seat {
    /// False where the caller already has its share.
    pub fn assign(&self, caller: &str) -> bool {
        let occupants = &mut self.seats.0.locked().occupants;
        let others = occupants.iter().filter(|(number, other)| {
            **number != self.number && other.caller.as_deref() == Some(caller)
        });
        let has_room = others.count() < MAX_PER_CALLER;
        if let Some(occupant) = occupants.get_mut(&self.number).filter(|_| has_room) {
            occupant.caller = Some(caller.to_owned());
        }
        has_room
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.seats.0.locked().occupants.remove(&self.number);
    }
}
