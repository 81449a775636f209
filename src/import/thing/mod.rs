//! Reads a W3C Thing Description, 1.0 or 1.1.

mod affordance;
mod href;
mod security;

use serde_json::Value;
use url::Url;

use super::error::{ImportError, Reason};
use super::operation::Service;
use super::syntax::items;
use crate::config::json::{members, text};
use affordance::{Affordance, Interaction, names_op};

const CONTEXTS: &[&str] = &[
    "www.w3.org/2019/wot/td/v1",
    "www.w3.org/2022/wot/td/v1.1",
    "www.w3.org/ns/td",
];

pub fn is_description(document: &Value) -> bool {
    let is_known = |context: &Value| CONTEXTS.iter().any(|known| text(context).contains(known));
    items(&document["@context"]).iter().any(is_known)
}

pub fn read<'a>(thing: &'a Value, url: Option<&Url>) -> Result<Service<'a>, ImportError> {
    if items(&thing["@type"])
        .iter()
        .any(|kind| kind == "tm:ThingModel")
    {
        return Err(ImportError::ThingModel);
    }

    let mut service = Service::new(text(&thing["title"]));
    let mut add = |name, own, interaction| {
        let affordance = Affordance {
            thing,
            name,
            own,
            interaction,
        };
        service.add(affordance.label(), affordance.operation(url));
    };
    for (name, property) in members(&thing["properties"]) {
        for interaction in interactions_with(property) {
            add(name, property, interaction);
        }
    }
    for (name, action) in members(&thing["actions"]) {
        add(name, action, Interaction::Invoke);
    }

    add_unsupported(&mut service, thing);
    Ok(service)
}

/// Whether a property is read, written or both. One that allows neither is tried for reading, so
/// that the reason is listed.
fn interactions_with(property: &Value) -> Vec<Interaction> {
    let forms = items(&property["forms"]);
    let has_form = |interaction: Interaction| {
        forms.is_empty() || forms.iter().any(|form| interaction.is_served_by(form))
    };
    let reads = property["writeOnly"] != true && has_form(Interaction::Read);
    let writes = property["readOnly"] != true && has_form(Interaction::Write);

    match (reads, writes) {
        (true, true) => vec![Interaction::Read, Interaction::Write],
        (false, true) => vec![Interaction::Write],
        (_, false) => vec![Interaction::Read],
    }
}

/// Lists what a Thing offers and no tool can do.
fn add_unsupported(service: &mut Service<'_>, thing: &Value) {
    let has_form = |affordance: &Value, op| {
        items(&affordance["forms"])
            .iter()
            .any(|form| names_op(form, op))
    };

    for (name, property) in members(&thing["properties"]) {
        if property["observable"] == true || has_form(property, "observeproperty") {
            service.add(format!("observing {name}"), Err(Reason::Subscription));
        }
    }
    for (name, action) in members(&thing["actions"]) {
        for op in ["queryaction", "cancelaction"] {
            if has_form(action, op) {
                service.add(format!("{op} of {name}"), Err(Reason::ActionStatus));
            }
        }
    }
    for (name, _) in members(&thing["events"]) {
        service.add(format!("event {name}"), Err(Reason::Subscription));
    }
    for op in items(&thing["forms"])
        .iter()
        .flat_map(|form| items(&form["op"]))
    {
        service.add(text(op).to_owned(), Err(Reason::WholeThing));
    }
}
