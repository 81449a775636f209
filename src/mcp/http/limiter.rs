//! Limits the connections, so that neither strangers nor one caller can keep the others out.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;

use super::client::Client;
use crate::system::Lock;

const MAX_CONNECTIONS: usize = 64;
const MAX_PER_CALLER: usize = 32;

/// Knows every open connection, and whose token it last showed.
#[derive(Clone, Default)]
pub struct ConnectionLimiter(Arc<Mutex<Connections>>);

#[derive(Default)]
struct Connections {
    next_id: u64,
    /// The oldest first.
    open: BTreeMap<u64, ConnectionState>,
}

#[derive(Default)]
struct ConnectionState {
    /// `None` until a token is accepted on the connection, and again once that token is revoked.
    client: Option<Client>,
    /// Cancelled when the latest response has ended, or to end it.
    response: CancellationToken,
    closing: CancellationToken,
    evicted: CancellationToken,
}

/// The right of one connection to stay open. It is given up when it is dropped.
pub struct ConnectionPermit {
    limiter: ConnectionLimiter,
    id: u64,
    /// Cancelled when the connection must close after its present response.
    pub closing: CancellationToken,
    /// Cancelled when the connection must close at once, to make room for another.
    pub evicted: CancellationToken,
}

impl ConnectionLimiter {
    /// Admits a connection. At the limit, the oldest one without a valid token makes room.
    pub fn admit(&self) -> Option<ConnectionPermit> {
        let mut connections = self.0.locked();
        if connections.open.len() >= MAX_CONNECTIONS {
            let mut open = connections.open.iter();
            let (&stranger, _) = open.find(|(_, state)| state.client.is_none())?;
            connections.open.remove(&stranger)?.evicted.cancel();
        }

        let id = connections.next_id;
        connections.next_id += 1;
        let state = connections.open.entry(id).or_default();
        Some(ConnectionPermit {
            limiter: self.clone(),
            id,
            closing: state.closing.clone(),
            evicted: state.evicted.clone(),
        })
    }

    /// The number of open connections.
    pub fn count(&self) -> usize {
        self.0.locked().open.len()
    }

    /// The clients that have a response under way, each once.
    pub fn active_clients(&self) -> Vec<Client> {
        let mut clients = Vec::new();
        for state in self.0.locked().open.values() {
            if let Some(client) = &state.client
                && !state.response.is_cancelled()
                && !clients.contains(client)
            {
                clients.push(client.clone());
            }
        }
        clients
    }

    /// Ends the responses of revoked clients. Their connections no longer count as their caller's.
    pub fn revoke(&self, is_revoked: impl Fn(&Client) -> bool) {
        for state in self.0.locked().open.values_mut() {
            let revoked = state.client.take_if(|client| is_revoked(client));
            // An idle connection stays, so that its next request is told why it is refused.
            if revoked.is_some() && !state.response.is_cancelled() {
                state.response.cancel();
                state.closing.cancel();
            }
        }
    }
}

impl ConnectionPermit {
    /// Notes that a response to `client` begins, unless its caller has its share of connections.
    ///
    /// The limiter cancels the returned token to end the response. Cancel it when that has ended.
    pub fn begin_response(&self, client: &Client) -> Option<CancellationToken> {
        let open = &mut self.limiter.0.locked().open;
        let others = open.iter().filter(|(id, _)| **id != self.id);
        let other_clients = others.filter_map(|(_, state)| state.client.as_ref());
        let of_same_caller = other_clients.filter(|other| other.caller == client.caller);
        if of_same_caller.count() >= MAX_PER_CALLER {
            return None;
        }

        let state = open.get_mut(&self.id)?;
        state.client = Some(client.clone());
        state.response = CancellationToken::new();
        Some(state.response.clone())
    }
}

impl Drop for ConnectionPermit {
    fn drop(&mut self) {
        self.limiter.0.locked().open.remove(&self.id);
    }
}
