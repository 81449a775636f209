//! The credentials that a Thing's form needs.

use serde_json::Value;

use crate::config::json::text;
use crate::import::error::Reason;
use crate::import::operation::{Credential, first_usable};
use crate::import::syntax::items;

/// How many schemes are looked at for one form. Schemes may combine each other in a circle.
const MAX_SCHEMES: usize = 64;

pub fn credentials(thing: &Value, form: &Value) -> Result<Vec<Credential>, Reason> {
    let mut reader = SchemeReader {
        definitions: &thing["securityDefinitions"],
        schemes_read: 0,
    };
    reader.read_all(form.get("security").unwrap_or(&thing["security"]))
}

struct SchemeReader<'a> {
    definitions: &'a Value,
    schemes_read: usize,
}

impl SchemeReader<'_> {
    fn read_all(&mut self, names: &Value) -> Result<Vec<Credential>, Reason> {
        let mut credentials = Vec::new();
        for name in items(names) {
            credentials.extend(self.read(text(name))?);
        }
        Ok(credentials)
    }

    fn read(&mut self, name: &str) -> Result<Vec<Credential>, Reason> {
        self.schemes_read += 1;
        if self.schemes_read > MAX_SCHEMES {
            return Err(Reason::TooManySchemes(MAX_SCHEMES));
        }

        let scheme = &self.definitions[name];
        match text(&scheme["scheme"]) {
            "" => Err(Reason::SecurityUndefined(name.into())),
            "nosec" => Ok(Vec::new()),
            "combo" => {
                let alternatives = items(&scheme["oneOf"]).iter();
                let usable = first_usable(alternatives.map(|name| self.read(text(name))));
                usable.unwrap_or_else(|| self.read_all(&scheme["allOf"]))
            }
            _ => match header_credential(scheme) {
                Some(credential) => Ok(vec![credential]),
                None => Err(Reason::SecurityNotHeader(name.into())),
            },
        }
    }
}

/// The credential of a scheme that puts it in a header for the Thing itself, and not for a proxy.
fn header_credential(scheme: &Value) -> Option<Credential> {
    if scheme.get("proxy").is_some() {
        return None;
    }
    let header = scheme["name"].as_str().unwrap_or("Authorization");
    let is_usual_header = header.eq_ignore_ascii_case("authorization");

    // An API key goes in the query unless it says otherwise, and the others go in a header.
    match (text(&scheme["scheme"]), text(&scheme["in"])) {
        ("oauth2", _) => Some(Credential::Bearer),
        ("bearer", "" | "header" | "auto") if is_usual_header => Some(Credential::Bearer),
        ("basic", "" | "header" | "auto") if is_usual_header => Some(Credential::Basic),
        ("bearer" | "basic", "" | "header" | "auto") | ("apikey", "header") => {
            Some(Credential::Header(header.into()))
        }
        _ => None,
    }
}
