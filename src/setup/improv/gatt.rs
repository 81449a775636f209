//! Improv's service and its advertisement, as the objects that BlueZ reads from us.

use std::collections::HashMap;
use std::time::Duration;

use tokio::sync::mpsc;
use zbus::connection::Builder;
use zbus::fdo::{self, ObjectManager};
use zbus::{Connection, ObjectPath, OwnedObjectPath, OwnedVariant, Variant, interface};

use super::adapter::{self, ADVERTISING, AdapterWatch, BLUEZ};

const APPLICATION: &str = "/improv";
const SERVICE: &str = "/improv/service";
const ADVERTISEMENT: &str = "/advertisement";
/// Identify, and device information.
const CAPABILITIES: u8 = 0b11;
const CALL_TIMEOUT: Duration = Duration::from_secs(25);

type Options = HashMap<String, OwnedVariant>;

/// The characteristics, by the last digit of their UUID.
#[derive(Clone, Copy, PartialEq)]
pub enum Slot {
    State = 1,
    Error = 2,
    Command = 3,
    Result = 4,
    Capabilities = 5,
}

impl Slot {
    fn path(self) -> String {
        format!("{SERVICE}/characteristic{}", self as u8)
    }
}

fn uuid(last_digit: u8) -> String {
    format!("00467768-6228-2272-4663-27747826800{last_digit}")
}

/// BlueZ withdraws all of it when the connection ends.
pub struct Peripheral {
    connection: Connection,
    adapter: OwnedObjectPath,
    watch: AdapterWatch,
    name: String,
}

impl Peripheral {
    /// Offers the service on the first adapter that can. Each write goes to `writes`.
    pub async fn register(name: &str, writes: mpsc::Sender<Vec<u8>>) -> zbus::Result<Self> {
        let mut builder = Builder::system().method_timeout(CALL_TIMEOUT);
        for (slot, value) in [
            (Slot::State, vec![1]),
            (Slot::Error, vec![0]),
            (Slot::Command, vec![]),
            (Slot::Result, vec![]),
            (Slot::Capabilities, vec![CAPABILITIES]),
        ] {
            let writes = writes.clone();
            builder = builder.serve_at(
                slot.path(),
                Characteristic {
                    slot,
                    value,
                    writes,
                },
            );
        }
        let builder = builder
            .serve_at(SERVICE, Service)
            .serve_at(APPLICATION, ObjectManager);
        let connection = builder.build().await?;

        let adapter = adapter::find(&connection).await?;
        let peripheral = Self {
            // Before anything is registered, so that no loss is missed.
            watch: AdapterWatch::new(&connection, &adapter).await?,
            adapter,
            name: name.to_owned(),
            connection,
        };
        let powered = ("org.bluez.Adapter1", "Powered", Variant::from(true));
        peripheral
            .call("org.freedesktop.DBus.Properties", "Set", &powered)
            .await?;
        let application = (ObjectPath::try_from(APPLICATION)?, Options::new());
        peripheral
            .call(
                "org.bluez.GattManager1",
                "RegisterApplication",
                &application,
            )
            .await?;
        Ok(peripheral)
    }

    /// Waits until BlueZ no longer offers the service.
    pub async fn lost(&mut self) -> zbus::Error {
        self.watch.lost().await
    }

    /// Changes a characteristic, and notifies a client that has asked for that.
    pub async fn set(&self, slot: Slot, value: Vec<u8>) -> zbus::Result<()> {
        let server = self.connection.object_server();
        let object = server.interface::<_, Characteristic>(slot.path()).await?;

        let mut characteristic = object.get_mut().await;
        characteristic.value = value;
        characteristic.value_changed(object.signal_emitter()).await
    }

    /// Advertises this state in place of the last one.
    pub async fn advertise(&self, state: u8) -> zbus::Result<()> {
        let path = ObjectPath::try_from(ADVERTISEMENT)?;
        let server = self.connection.object_server();
        // Both fail where there is no last one.
        let _ = self
            .call(ADVERTISING, "UnregisterAdvertisement", &(&path,))
            .await;
        let _ = server.remove::<Advertisement, _>(&path).await;

        let name = self.name.clone();
        server.at(&path, Advertisement { name, state }).await?;
        self.call(
            ADVERTISING,
            "RegisterAdvertisement",
            &(&path, Options::new()),
        )
        .await
    }

    async fn call<B>(&self, interface: &str, method: &str, body: &B) -> zbus::Result<()>
    where
        B: serde::Serialize + zbus::DynamicType,
    {
        let adapter = self.adapter.as_str();
        let call = self
            .connection
            .call_method(Some(BLUEZ), adapter, Some(interface), method, body);
        call.await.map(drop)
    }
}

struct Service;

#[interface(name = "org.bluez.GattService1", introspection_docs = false)]
impl Service {
    #[zbus(property, name = "UUID")]
    fn uuid(&self) -> String {
        uuid(0)
    }

    #[zbus(property)]
    fn primary(&self) -> bool {
        true
    }
}

struct Characteristic {
    slot: Slot,
    value: Vec<u8>,
    writes: mpsc::Sender<Vec<u8>>,
}

// Without `spawn = false`, the parts of a command could overtake each other.
#[interface(
    name = "org.bluez.GattCharacteristic1",
    spawn = false,
    introspection_docs = false
)]
impl Characteristic {
    #[zbus(property, name = "UUID")]
    fn uuid(&self) -> String {
        uuid(self.slot as u8)
    }

    #[zbus(property)]
    fn service(&self) -> ObjectPath<'_> {
        ObjectPath::from_static_str_unchecked(SERVICE)
    }

    #[zbus(property)]
    fn flags(&self) -> Vec<&str> {
        match self.slot {
            Slot::Command => vec!["write", "write-without-response"],
            Slot::Capabilities => vec!["read"],
            Slot::State | Slot::Error | Slot::Result => vec!["read", "notify"],
        }
    }

    #[zbus(property)]
    fn value(&self) -> Vec<u8> {
        self.value.clone()
    }

    fn read_value(&self, options: Options) -> Vec<u8> {
        let offset = options
            .get("offset")
            .and_then(|offset| offset.downcast_ref::<u16>().ok());
        let rest = self.value.get(usize::from(offset.unwrap_or(0))..);
        rest.unwrap_or_default().to_vec()
    }

    fn write_value(&self, value: Vec<u8>, _options: Options) -> fdo::Result<()> {
        let sent = self.writes.try_send(value);
        sent.map_err(|_| fdo::Error::Failed("too many writes".into()))
    }

    /// BlueZ keeps track of who listens.
    fn start_notify(&self) {}

    fn stop_notify(&self) {}
}

struct Advertisement {
    name: String,
    state: u8,
}

#[interface(name = "org.bluez.LEAdvertisement1", introspection_docs = false)]
impl Advertisement {
    #[zbus(property, name = "Type")]
    fn kind(&self) -> &str {
        "peripheral"
    }

    #[zbus(property)]
    fn discoverable(&self) -> bool {
        true
    }

    #[zbus(property, name = "ServiceUUIDs")]
    fn service_uuids(&self) -> Vec<String> {
        vec![uuid(0)]
    }

    #[zbus(property)]
    fn service_data(&self) -> HashMap<&str, Variant<'_>> {
        let data = vec![self.state, CAPABILITIES, 0, 0, 0, 0];
        HashMap::from([("4677", data.into())])
    }

    /// It goes into the scan response, which has room for 29 bytes.
    #[zbus(property)]
    fn local_name(&self) -> &str {
        &self.name[..self.name.floor_char_boundary(29)]
    }

    /// BlueZ calls this when it drops the advertisement.
    fn release(&self) {}
}
