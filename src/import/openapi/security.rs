//! The credentials that an OpenAPI operation needs.

use serde_json::Value;

use crate::config::json::{members, text};
use crate::import::documents::Documents;
use crate::import::error::{Omission, Reason};
use crate::import::operation::{Credential, first_usable};
use crate::import::syntax::items;

const MAX_SCHEMES: usize = 16;

/// The credentials of the first alternative that a device can meet.
pub fn credentials(
    documents: &Documents,
    operation: &Value,
    omissions: &mut Vec<Omission>,
) -> Result<Vec<Credential>, Reason> {
    let alternatives = items(
        operation
            .get("security")
            .unwrap_or(&documents.root()["security"]),
    );
    let attempt = |requirement| Ok((requirement, read_requirement(documents, requirement)?));
    let Some(usable) = first_usable(alternatives.iter().map(attempt)) else {
        return Ok(Vec::new());
    };
    let (requirement, credentials) = usable?;

    if credentials.is_empty() && alternatives.len() > 1 {
        omissions.push(Omission::OptionalSecurity);
    }
    let scopes = members(requirement).flat_map(|(_, scopes)| items(scopes));
    let scopes: Vec<&str> = scopes.map(text).collect();
    if !scopes.is_empty() {
        omissions.push(Omission::Scopes(scopes.join(", ")));
    }
    Ok(credentials)
}

/// The credentials of every scheme that one alternative names.
fn read_requirement(documents: &Documents, requirement: &Value) -> Result<Vec<Credential>, Reason> {
    if members(requirement).count() > MAX_SCHEMES {
        return Err(Reason::TooManySchemes(MAX_SCHEMES));
    }
    let schemes = members(requirement).map(|(name, _)| read_scheme(documents, name));
    schemes.collect()
}

fn read_scheme(documents: &Documents, name: &str) -> Result<Credential, Reason> {
    let components = documents.resolve(&documents.root()["components"])?;
    let schemes = documents.resolve(&components["securitySchemes"])?;
    let scheme = documents.resolve(&schemes[name])?;

    let http_scheme = text(&scheme["scheme"]).to_lowercase();
    match (text(&scheme["type"]), http_scheme.as_str()) {
        ("oauth2" | "openIdConnect", _) | ("http", "bearer") => Ok(Credential::Bearer),
        ("http", "basic") => Ok(Credential::Basic),
        ("apiKey", _) if scheme["in"] == "header" => {
            Ok(Credential::Header(text(&scheme["name"]).into()))
        }
        _ if scheme.is_null() => Err(Reason::SecurityUndefined(name.into())),
        _ => Err(Reason::SecurityNotHeader(name.into())),
    }
}
