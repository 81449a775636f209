//! Writes the `http` device for a server.

use serde_json::{Map, json};
use url::Url;

use super::error::Reason;
use super::operation::{Credential, NO_ADDRESS, Server};
use super::text::identifier;
use super::validate::inline;

/// The device's table. Each secret is named as a file, for the integrator to fill.
pub fn write(name: &str, server: &Server) -> Result<String, Reason> {
    let url = server.url.as_str().replace('{', "%7B");
    let url = inline(&url.trim_end_matches('/'))?;
    let mut toml = format!("[device.{name}]\nkind = \"http\"\nurl = {url}");
    if server.url.host() == Url::parse(NO_ADDRESS)?.host() {
        toml += "  # The document gives no host: put it in.";
    }
    if server.credentials.contains(&Credential::Bearer) {
        toml += &format!("\ntoken = {{ file = \"{name}.token\" }}");
    }

    let mut headers = Map::new();
    for credential in &server.credentials {
        let header = match credential {
            Credential::Bearer => continue,
            Credential::Basic => "Authorization",
            Credential::Header(header) => header,
        };
        let file = format!("{name}.{}", identifier(&header.to_lowercase(), "key", 40));
        headers.insert(header.to_owned(), json!({ "file": file }));
    }
    if !headers.is_empty() {
        toml += &format!("\nheaders = {}", inline(&headers)?);
    }
    if server.credentials.contains(&Credential::Basic) {
        toml += "  # The file holds \"Basic \" and the Base64 of user:password.";
    }
    Ok(toml + "\n")
}
