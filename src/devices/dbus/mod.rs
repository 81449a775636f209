//! `kind = "dbus"`: methods and properties of one service.

mod bus;
mod errors;
mod keys;
mod operation;
mod service;
mod twin;
mod values;

use std::sync::Arc;

pub(super) use bus::list_names;
use keys::{BUS, CONCURRENCY, INTERFACE, PATH, SERVICE, SETTINGS, VERBS, check_names};
use operation::{Defaults, Operation};
use serde_json::Value;
use service::Service;
use twin::SimulatedService;

use super::{Declaration, DeviceFuture, Driver, Kind, Step};
use crate::config::Table;

pub const KIND: Kind = Kind {
    name: "dbus",
    settings: SETTINGS,
    verbs: VERBS,
    build,
};

fn build(declaration: &Declaration<'_>) -> Option<Arc<dyn Driver>> {
    let settings = declaration.settings;
    let address = settings.get(BUS);
    check_names(settings);
    let twin = SimulatedService::read(declaration);
    let defaults = Defaults {
        path: settings.get(PATH),
        interface: settings.get(INTERFACE),
    };
    let concurrency = settings.integer(CONCURRENCY).unwrap_or(1);
    let name = settings.require(SERVICE)?;

    Some(Arc::new(DBus {
        service: Service::new(declaration.name, address?, name),
        twin,
        defaults,
        concurrency,
    }))
}

struct DBus {
    service: Service,
    twin: Option<SimulatedService>,
    defaults: Defaults,
    concurrency: usize,
}

impl Driver for DBus {
    fn check(&self, step: Table<'_>) {
        Operation::check(step, &self.defaults);
    }

    fn run<'a>(&'a self, step: Step<'a>) -> DeviceFuture<'a, Value> {
        Box::pin(async move {
            let operation = Operation::read(&step, &self.defaults)?;
            match &self.twin {
                Some(twin) => twin.perform(&step, operation),
                None => self.service.perform(&step, operation).await,
            }
        })
    }

    fn probe(&self) -> DeviceFuture<'_, ()> {
        Box::pin(async {
            match self.twin {
                Some(_) => Ok(()),
                None => self.service.ping().await,
            }
        })
    }

    fn advice(&self) -> &'static str {
        "Start that service, and check `bus`: the packaged daemon reaches only the system bus."
    }

    fn concurrency(&self) -> usize {
        self.concurrency
    }
}
