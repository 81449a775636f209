//! `kind = "dbus"`: methods and properties of one service.

mod values;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::{Map, Value};
use zbus::connection::Builder;
use zbus::names::{BusName, InterfaceName, MemberName};
use zbus::{Connection, DBusError, Message, ObjectPath, Signature, Structure, Variant};

use super::step::Operand;
use super::{
    Code, Declaration, Driver, Failure, Kind, MAX_VALUE_BYTES, Pending, Step, log_simulated,
};
use crate::config::{Field, Table, excerpt};
use crate::system::Lock;

pub const KIND: Kind = Kind {
    name: "dbus",
    settings: &["bus", "service", "path", "interface", "concurrency"],
    verbs: &[
        "call",
        "args",
        "property",
        "set",
        "signature",
        "path",
        "interface",
    ],
    build,
};

const PROPERTIES: &str = "org.freedesktop.DBus.Properties";
/// Object paths may come from callers, so the signatures that are remembered need a bound.
const REMEMBERED_SIGNATURES: usize = 256;

fn build(declaration: &Declaration<'_>) -> Option<Arc<dyn Driver>> {
    let settings = declaration.settings;
    let bus = settings.at("bus").map_or(Some(Bus::System), read_bus);
    check_names(settings);
    let twin = declaration
        .twin()
        .and_then(Field::open_table)
        .map(|table| table.field.node.to_json());
    let twin = twin
        .and_then(|twin| twin.as_object().cloned())
        .unwrap_or_default();
    let (path, interface, concurrency) = (
        settings.get("path"),
        settings.get("interface"),
        declaration.concurrency(),
    );
    Some(Arc::new(DBus {
        device: declaration.name.to_owned(),
        service: settings.need("service")?,
        bus: bus?,
        path,
        interface,
        concurrency,
        twin: declaration.simulated.then(|| Mutex::new(twin)),
        connection: Mutex::default(),
        signatures: Mutex::default(),
    }))
}

fn read_bus(field: Field<'_>) -> Option<Bus> {
    let text: String = field.parse()?;
    if !text.contains(':') {
        return field
            .choice(&[("system", true), ("session", false)])
            .map(|system| if system { Bus::System } else { Bus::Session });
    }
    text.parse()
        .ok()
        .map(Bus::At)
        .or_else(|| field.expected("\"system\", \"session\" or a D-Bus address"))
}

/// Checks the written-out names in a device's settings or in a step.
fn check_names(table: Table<'_>) {
    let check = |key, example: &str, valid: fn(&str) -> bool| {
        if let Some(field) = table.at(key).filter(|field| field.is_literal())
            && !field.node.as_str().is_some_and(|name| valid(name.trim()))
        {
            field.expected::<()>(format!("a D-Bus {key}, such as \"{example}\""));
        }
    };
    check("service", "org.freedesktop.login1", |name| {
        BusName::try_from(name.trim_end_matches(".*")).is_ok()
    });
    check("path", "/org/freedesktop/login1", |path| {
        ObjectPath::try_from(path).is_ok()
    });
    check("interface", "org.freedesktop.login1.Manager", |name| {
        InterfaceName::try_from(name).is_ok()
    });
    check("call", "Reboot", |name| MemberName::try_from(name).is_ok());
    check("signature", "sb", |signature| {
        values::argument_types(signature).is_some()
    });
}

enum Bus {
    System,
    Session,
    At(zbus::Address),
}

struct DBus {
    device: String,
    bus: Bus,
    /// One that ends in `.*` means the first name on the bus that begins so.
    service: String,
    path: Option<String>,
    interface: Option<String>,
    concurrency: usize,
    /// A simulated service's properties and replies, by name.
    twin: Option<Mutex<Map<String, Value>>>,
    connection: Mutex<Option<Connection>>,
    signatures: Mutex<HashMap<Target, String>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Target {
    path: String,
    interface: String,
    member: String,
}

enum Action {
    Call(Vec<Value>),
    Get,
    Set(Value),
}

impl Driver for DBus {
    fn check(&self, step: Table<'_>) {
        match (step.has("call"), step.has("property")) {
            (true, false) => step.forbid(&["set"], "goes with `property`"),
            (false, true) => step.forbid(&["args"], "goes with `call`"),
            _ => step
                .field
                .error("this step needs either `call` or `property`"),
        }
        for (key, default) in [("path", &self.path), ("interface", &self.interface)] {
            if default.is_none() && !step.has(key) {
                step.field
                    .error(format!("`{key}` is missing, both here and on the device"));
            }
        }
        check_names(step);
        <Vec<Value>>::check(step, "args");
    }

    fn run<'a>(&'a self, step: Step<'a>) -> Pending<'a, Value> {
        Box::pin(async move {
            let name = |verb, default: &Option<String>| {
                let given = if step.template(verb).is_some() {
                    step.get::<String>(verb)?
                } else {
                    default.clone()
                };
                given
                    .map(|name| name.trim().to_owned())
                    .ok_or_else(|| Failure::in_definition(format!("`{verb}` has no value")))
            };
            let (member, action) = if step.template("call").is_some() {
                (
                    name("call", &None)?,
                    Action::Call(step.get("args")?.unwrap_or_default()),
                )
            } else {
                (
                    name("property", &None)?,
                    step.get("set")?.map_or(Action::Get, Action::Set),
                )
            };
            let target = Target {
                path: name("path", &self.path)?,
                interface: name("interface", &self.interface)?,
                member,
            };
            match &self.twin {
                Some(twin) => simulate(&mut twin.locked(), &step, target.member, action),
                None => self
                    .perform(&step, &target, action)
                    .await
                    .inspect_err(|_| self.signatures.locked().clear()),
            }
        })
    }

    fn probe(&self) -> Pending<'_, ()> {
        Box::pin(async {
            if self.twin.is_some() {
                return Ok(());
            }
            let peer = self.peer("/").await?;
            let Err(error) = peer
                .call("org.freedesktop.DBus.Peer", "Ping", Vec::new())
                .await
            else {
                return Ok(());
            };
            match error_reply(&error) {
                // These come from the service or its policy, so the service is there.
                Some((name, _)) if name.contains(".Unknown") || name.ends_with(".AccessDenied") => {
                    Ok(())
                }
                _ => Err(self.explain(&self.device, &error).0),
            }
        })
    }

    fn concurrency(&self) -> usize {
        self.concurrency
    }
}

fn simulate(
    twin: &mut Map<String, Value>,
    step: &Step<'_>,
    member: String,
    action: Action,
) -> Result<Value, Failure> {
    match action {
        Action::Get => {}
        Action::Call(_) => {
            step.effect.begin()?;
            log_simulated(step.device, format_args!("called {member}"));
        }
        Action::Set(value) => {
            step.effect.begin()?;
            log_simulated(step.device, format_args!("set {member}"));
            twin.insert(member.clone(), value);
        }
    }
    Ok(twin.get(&member).cloned().unwrap_or_default())
}

impl DBus {
    async fn perform(
        &self,
        step: &Step<'_>,
        target: &Target,
        action: Action,
    ) -> Result<Value, Failure> {
        let failure = |error| self.explain(step.device, &error).0;
        let peer = self.peer(&target.path).await?;
        let (interface, member) = (target.interface.as_str(), target.member.as_str());
        let names = [Variant::from(interface), Variant::from(member)];
        let (interface, method, body) = match &action {
            Action::Get => (PROPERTIES, "Get", names.into()),
            Action::Call(arguments) if arguments.is_empty() => (interface, member, Vec::new()),
            Action::Call(arguments) => (
                interface,
                member,
                self.typed(step, &peer, target, "method", arguments).await?,
            ),
            Action::Set(value) => {
                let value = self
                    .typed(step, &peer, target, "property", std::slice::from_ref(value))
                    .await?;
                (
                    PROPERTIES,
                    "Set",
                    names
                        .into_iter()
                        .chain(value.into_iter().map(|v| Variant::Variant(Box::new(v))))
                        .collect(),
                )
            }
        };
        let changes = !matches!(action, Action::Get);
        if changes {
            step.effect.begin()?;
        }
        let reply = peer.call(interface, method, body).await.map_err(|error| {
            let (failure, untouched) = self.explain(step.device, &error);
            if changes && untouched {
                step.effect.retract();
            }
            failure
        })?;
        match reply.body() {
            body if body.len() > MAX_VALUE_BYTES => Err(Failure::too_large(step.device)),
            body if body.is_empty() => Ok(Value::Null),
            body => Ok(
                match body
                    .deserialize::<Structure<'_>>()
                    .map_err(failure)?
                    .fields()
                {
                    [single] => values::to_json(single),
                    several => several.iter().map(values::to_json).collect(),
                },
            ),
        }
    }

    async fn peer<'a>(&self, path: &'a str) -> Result<Peer<'a>, Failure> {
        let connection = self.connect().await.map_err(|error| {
            Code::Offline.because(format!(
                "{} is offline: its bus cannot be reached: {error}.",
                self.device
            ))
        })?;
        let service = self
            .resolve(&connection)
            .await
            .map_err(|error| self.explain(&self.device, &error).0)?;
        Ok(Peer {
            connection,
            service,
            path,
        })
    }

    async fn connect(&self) -> zbus::Result<Connection> {
        if let Some(open) = self
            .connection
            .locked()
            .clone()
            .filter(|connection| !connection.is_closed())
        {
            return Ok(open);
        }
        let builder = match &self.bus {
            Bus::System => Builder::system(),
            Bus::Session => Builder::session(),
            Bus::At(address) => Builder::address(address.clone()),
        };
        let connection = builder.build().await?;
        Ok(self.connection.locked().insert(connection).clone())
    }

    async fn resolve(&self, connection: &Connection) -> zbus::Result<String> {
        const BUS: &str = "org.freedesktop.DBus";
        let Some(prefix) = self.service.strip_suffix('*') else {
            return Ok(self.service.clone());
        };
        let reply = connection
            .call_method(
                Some(BUS),
                "/org/freedesktop/DBus",
                Some(BUS),
                "ListNames",
                &(),
            )
            .await?;
        let names: Vec<String> = reply.body().deserialize()?;
        // With no match, the bus itself reports that the service is unknown.
        Ok(names
            .into_iter()
            .filter(|name| name.starts_with(prefix))
            .min()
            .unwrap_or_else(|| format!("{prefix}any")))
    }

    /// Gives JSON values the types that the step's `signature`, or else the service's introspection, names.
    async fn typed(
        &self,
        step: &Step<'_>,
        peer: &Peer<'_>,
        target: &Target,
        element: &str,
        arguments: &[Value],
    ) -> Result<Vec<Variant<'static>>, Failure> {
        let Target {
            interface, member, ..
        } = target;
        let known = step
            .get::<String>("signature")?
            .or_else(|| self.signatures.locked().get(target).cloned());
        let signature = match known {
            Some(signature) => signature,
            None => {
                let reply = peer
                    .call(
                        "org.freedesktop.DBus.Introspectable",
                        "Introspect",
                        Vec::new(),
                    )
                    .await;
                let xml = match reply.and_then(|reply| reply.body().deserialize::<String>()) {
                    Ok(xml) => xml,
                    Err(error) => match self.explain(step.device, &error).0 {
                        offline if offline.code == Code::Offline => return Err(offline),
                        _ => String::new(),
                    },
                };
                let signature = values::declared_signature(&xml, interface, element, member).ok_or_else(|| {
                    let service = &self.service;
                    Failure::in_definition(format!(
                        "{service} does not describe {interface}.{member}; give the step a `signature`"
                    ))
                })?;
                let mut signatures = self.signatures.locked();
                if signatures.len() < REMEMBERED_SIGNATURES {
                    signatures.insert(target.clone(), signature.clone());
                }
                signature
            }
        };
        let types: Vec<Signature> = values::argument_types(&signature).unwrap_or_default();
        let typed = arguments
            .iter()
            .zip(&types)
            .map(|(value, wanted)| values::from_json(value, wanted));
        typed
            .collect::<Option<Vec<_>>>()
            .filter(|_| types.len() == arguments.len())
            .ok_or_else(|| {
                Failure::in_definition(format!(
                    "The values for {member} on {} do not fit its signature \"{signature}\"",
                    step.device
                ))
            })
    }

    /// The failure, and whether it proves that the service did nothing.
    fn explain(&self, device: &str, error: &zbus::Error) -> (Failure, bool) {
        let service = &self.service;
        match (error_reply(error), error) {
            (Some((name, detail)), _) => {
                let refused = Code::Failed.because(format!("{device} answered {name}: {detail}"));
                match name
                    .strip_prefix("org.freedesktop.DBus.Error.")
                    .unwrap_or_default()
                {
                    "ServiceUnknown" | "NameHasNoOwner" => (
                        Code::Offline
                            .because(format!("{device} is offline: {service} is not on the bus.")),
                        true,
                    ),
                    "UnknownObject" => (
                        Code::Offline.because(format!("{device} is offline: {detail}")),
                        true,
                    ),
                    "AccessDenied"
                    | "InteractiveAuthorizationRequired"
                    | "UnknownMethod"
                    | "UnknownInterface"
                    | "UnknownProperty"
                    | "PropertyReadOnly" => (refused, true),
                    _ => (refused, false),
                }
            }
            (None, zbus::Error::InputOutput(error)) => {
                self.connection.locked().take();
                (
                    Code::Offline
                        .because(format!("{device} is offline: its bus went away: {error}.")),
                    false,
                )
            }
            (None, other) => {
                let unsent = matches!(
                    other,
                    zbus::Error::InvalidObjectPath | zbus::Error::InvalidName(_)
                );
                (
                    Code::Failed.because(format!("{device} failed: {other}.")),
                    unsent,
                )
            }
        }
    }
}

/// The name and text of an error that came over the bus. zbus has one form for the standard names, and one for others.
fn error_reply(error: &zbus::Error) -> Option<(String, String)> {
    let (name, detail) = match error {
        zbus::Error::MethodError(name, detail, _) => (name.to_string(), detail.as_deref()),
        zbus::Error::FDO(error) => (error.name().to_string(), DBusError::description(&**error)),
        _ => return None,
    };
    Some((name, excerpt(detail.unwrap_or_default())))
}

struct Peer<'a> {
    connection: Connection,
    service: String,
    path: &'a str,
}

impl Peer<'_> {
    async fn call(
        &self,
        interface: &str,
        method: &str,
        arguments: Vec<Variant<'_>>,
    ) -> zbus::Result<Message> {
        let service = Some(self.service.as_str());
        if arguments.is_empty() {
            return self
                .connection
                .call_method(service, self.path, Some(interface), method, &())
                .await;
        }
        let body = arguments
            .into_iter()
            .fold(Structure::builder(), |body, field| body.append_field(field))
            .build()?;
        self.connection
            .call_method(service, self.path, Some(interface), method, &body)
            .await
    }
}
