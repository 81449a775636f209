//! The clients that have proved the key, and a bounded queue to each.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpStream;
use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::CancellationToken;

use super::api::Message;
use super::connection::{ClientEvent, ClientId, Connection, Queued};
use super::frames::WireError;
use super::noise::Channel;

pub const MAX_CLIENTS: usize = 8;
/// What may wait for one client. The longest utterance that is sent at once takes 1 MiB.
const MAX_QUEUED_BYTES: usize = 3 << 19;
/// About what a waiting message takes besides its body.
const MESSAGE_OVERHEAD_BYTES: usize = 64;
const QUEUED_EVENTS: usize = 16;

/// What a client knows of the entities. It reads their list only once on each connection.
#[derive(Clone, Copy, PartialEq)]
pub enum Listed {
    Nothing,
    /// It has asked, and waits for the list.
    Waiting,
    /// It has this edition of the list.
    Edition(u64),
}

pub struct Client {
    pub address: SocketAddr,
    pub listed: Listed,
    pub wants_states: bool,
    /// Whether it has asked for the wake words, and waits for their list.
    pub wants_wake_words: bool,
    outbox: mpsc::UnboundedSender<Queued>,
    /// One permit for each byte that may still be queued.
    room: Arc<Semaphore>,
    overflowed: CancellationToken,
}

impl Client {
    /// Queues a message. A client whose queue is full is given up, and delays nobody.
    pub fn send(&self, message: Message) {
        let bytes = (message.body.len() + MESSAGE_OVERHEAD_BYTES) as u32;
        match self.room.clone().try_acquire_many_owned(bytes) {
            Ok(share) => {
                // If the connection has ended, an event says so.
                let _ = self.outbox.send((message, share));
            }
            Err(_) => self.overflowed.cancel(),
        }
    }
}

pub struct Clients {
    /// Removing a client closes its connection, once its queue has been sent.
    pub by_id: BTreeMap<ClientId, Client>,
    pub events: mpsc::Receiver<(ClientId, ClientEvent)>,
    event_sender: mpsc::Sender<(ClientId, ClientEvent)>,
    heartbeat: Duration,
    last_id: ClientId,
}

impl Clients {
    pub fn new(heartbeat: Duration) -> Self {
        let (event_sender, events) = mpsc::channel(QUEUED_EVENTS);
        Self {
            by_id: BTreeMap::new(),
            events,
            event_sender,
            heartbeat,
            last_id: 0,
        }
    }

    /// Starts to serve a client. It gives `None`, and closes the connection, if there is no room.
    pub fn admit(&mut self, address: SocketAddr, channel: Channel<TcpStream>) -> Option<&Client> {
        if self.by_id.len() == MAX_CLIENTS {
            return None;
        }

        self.last_id += 1;
        let (outbox, queued) = mpsc::unbounded_channel();
        let connection = Connection {
            id: self.last_id,
            channel,
            heartbeat: self.heartbeat,
            outbox: queued,
            events: self.event_sender.clone(),
        };
        let client = Client {
            address,
            listed: Listed::Nothing,
            wants_states: false,
            wants_wake_words: false,
            outbox,
            room: Arc::new(Semaphore::new(MAX_QUEUED_BYTES)),
            overflowed: CancellationToken::new(),
        };

        tokio::spawn(serve(connection, client.overflowed.clone()));
        Some(self.by_id.entry(self.last_id).or_insert(client))
    }

    /// Sends a message to one client, if that is still there.
    pub fn send(&self, id: ClientId, message: Message) {
        if let Some(client) = self.by_id.get(&id) {
            client.send(message);
        }
    }

    /// Sends a state to every client that has subscribed to states.
    pub fn publish(&self, state: &Message) {
        for client in self.by_id.values().filter(|client| client.wants_states) {
            client.send(state.clone());
        }
    }

    /// Whether any client has a use for readings of the sensors.
    pub fn want_readings(&self) -> bool {
        let wants = |client: &Client| client.wants_states || client.listed != Listed::Nothing;
        self.by_id.values().any(wants)
    }
}

async fn serve(connection: Connection<TcpStream>, overflowed: CancellationToken) {
    let id = connection.id;
    let events = connection.events.clone();

    let ending = overflowed.run_until_cancelled(connection.serve()).await;
    let ending = ending.unwrap_or(Err(WireError::Stalled));
    let _ = events.send((id, ClientEvent::Left(ending))).await;
}
