//! Finds BlueZ's adapter, and notices when it goes away.

use std::collections::HashMap;

use futures_util::StreamExt;
use futures_util::stream::{Select, select};
use zbus::message::Type;
use zbus::{Connection, MatchRule, MessageStream, OwnedObjectPath, OwnedVariant};

pub const BLUEZ: &str = "org.bluez";
pub const ADVERTISING: &str = "org.bluez.LEAdvertisingManager1";
const BUS: &str = "org.freedesktop.DBus";
const OBJECT_MANAGER: &str = "org.freedesktop.DBus.ObjectManager";

/// Each object's interfaces, and their properties.
type Objects = HashMap<OwnedObjectPath, HashMap<String, HashMap<String, OwnedVariant>>>;

/// Gives the first adapter that can advertise.
pub async fn find(connection: &Connection) -> zbus::Result<OwnedObjectPath> {
    let manager = Some(OBJECT_MANAGER);
    let reply = connection.call_method(Some(BLUEZ), "/", manager, "GetManagedObjects", &());
    let objects: Objects = reply.await?.body().deserialize()?;

    let adapters = objects
        .into_iter()
        .filter(|(_, has)| has.contains_key(ADVERTISING));
    let first = adapters
        .map(|(path, _)| path)
        .min_by_key(|path| path.to_string());
    first.ok_or_else(|| zbus::Error::Failure("BlueZ has no adapter for Bluetooth LE".into()))
}

/// Tells when BlueZ stops or loses an adapter. Either way, it forgets what was registered there.
pub struct AdapterWatch(Select<MessageStream, MessageStream>);

impl AdapterWatch {
    pub async fn new(connection: &Connection, adapter: &OwnedObjectPath) -> zbus::Result<Self> {
        let stopped = MatchRule::builder()
            .msg_type(Type::Signal)
            .sender(BUS)
            .member("NameOwnerChanged")
            .add_arg(BLUEZ)
            .build()?;
        let removed = MatchRule::builder()
            .msg_type(Type::Signal)
            .sender(BLUEZ)
            .interface(OBJECT_MANAGER)
            .member("InterfacesRemoved")
            .add_arg_path(adapter.as_str())
            .build()?;

        let stopped = MessageStream::for_match_rule(stopped, connection, None).await?;
        let removed = MessageStream::for_match_rule(removed, connection, None).await?;
        Ok(Self(select(stopped, removed)))
    }

    /// Waits until the adapter, BlueZ or the bus has gone.
    pub async fn lost(&mut self) -> zbus::Error {
        self.0.next().await;
        zbus::Error::Failure("BlueZ or its adapter has gone".into())
    }
}
