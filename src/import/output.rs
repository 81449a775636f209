//! Writes the file. Each piece is first loaded as `check` would load it, and left out if that fails.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use serde_json::{Map, Value, json};
use url::Url;

use super::operation::{Credential, NO_ADDRESS, Service};
use super::{Description, identifier, prose, tool, unique};
use crate::audio::{AudioDevice, Gain};
use crate::config::{Field, Node, Problems, Source, Store};
use crate::devices::{DeviceContext, speaker};
use crate::tools::Registry;

/// These keep the whole within a configuration's limits of 5,000 tools and 4 MiB.
const MAX_OPERATIONS: usize = 4000;
const MAX_DEFINITION_BYTES: usize = 3 << 20;
const MAX_NOTES: usize = 500;

pub struct Imported {
    pub toml: String,
    pub tools: usize,
    /// Each with its reason. They head the file too.
    pub left_out: Vec<String>,
}

pub fn write(
    document: &Value,
    description: Description<'_>,
    name: Option<&str>,
) -> Result<Imported, String> {
    let prefix = identifier(
        &name.map_or_else(|| description.title.to_lowercase(), str::to_owned),
        "service",
        20,
    );
    let mut draft = Draft {
        prefix,
        ..Draft::default()
    };
    let mut left_out = Vec::new();
    for (count, (label, operation)) in description.operations.iter().enumerate() {
        if count == MAX_OPERATIONS || draft.devices.len() + draft.tools.len() > MAX_DEFINITION_BYTES
        {
            let rest = description.operations.len() - count;
            left_out.insert(
                0,
                format!(
                    "the last {rest} operations: the limit is {MAX_OPERATIONS} of them, and 3 MiB"
                ),
            );
            break;
        }
        let added = operation
            .as_ref()
            .map_err(String::clone)
            .and_then(|operation| draft.add(document, operation));
        let reasons = added.unwrap_or_else(|reason| vec![reason]);
        left_out.extend(
            reasons
                .iter()
                .map(|reason| format!("{}: {}", prose(label, 100), prose(reason, 240))),
        );
    }
    if draft.names.is_empty() {
        let reasons: String = left_out
            .iter()
            .take(20)
            .map(|reason| format!("\n  {reason}"))
            .collect();
        return Err(format!("describes nothing that can be a tool{reasons}"));
    }
    let mut toml = format!("# Imported from \"{}\".\n", prose(description.title, 80));
    toml += "# Review each address, risk and description before you keep this: a model reads descriptions as instructions.\n";
    if !left_out.is_empty() {
        toml += "#\n# Left out:\n";
        toml.extend(
            left_out
                .iter()
                .take(MAX_NOTES)
                .map(|note| format!("# - {note}\n")),
        );
        toml.extend(
            left_out
                .get(MAX_NOTES)
                .map(|_| format!("# - and {} more\n", left_out.len() - MAX_NOTES)),
        );
    }
    Ok(Imported {
        toml: toml + &draft.devices + &draft.tools,
        tools: draft.names.len(),
        left_out,
    })
}

#[derive(Default)]
struct Draft {
    prefix: String,
    services: HashMap<Service, String>,
    names: HashSet<String>,
    devices: String,
    tools: String,
}

impl Draft {
    /// Returns what the tool lacks of its operation.
    fn add(
        &mut self,
        document: &Value,
        operation: &super::Operation<'_>,
    ) -> Result<Vec<String>, String> {
        let device = match (self.services.get(&operation.service), self.services.len()) {
            (Some(known), _) => known.clone(),
            (None, 0) if self.prefix != speaker::NAME => self.prefix.clone(),
            (None, others) => format!("{}_{}", self.prefix, others + 1),
        };
        let declaration = declare(&device, &operation.service)?;
        let name = format!(
            "{}.{}",
            self.prefix,
            identifier(&operation.name, "action", 58 - self.prefix.len())
        );
        let name = unique(name, |name| self.names.contains(name));
        let (tool, notes) = tool::write(document, operation, &name, &device)?;
        if declaration.len() + tool.len() > 64 << 10 {
            return Err("its definition would be larger than 64 KiB".into());
        }
        check(&format!("{declaration}\n{tool}"))?;
        if self
            .services
            .insert(operation.service.clone(), device)
            .is_none()
        {
            self.devices += &format!("\n{declaration}");
        }
        self.tools += &format!("\n{tool}");
        self.names.insert(name);
        Ok(notes)
    }
}

fn declare(device: &str, service: &Service) -> Result<String, String> {
    let url = service.url.as_str().replace('{', "%7B");
    let mut toml = format!(
        "[device.{device}]\nkind = \"http\"\nurl = {}",
        inline(&url.trim_end_matches('/').into())?
    );
    if Url::parse(NO_ADDRESS).is_ok_and(|nowhere| nowhere.host() == service.url.host()) {
        toml += "  # The document gives no host: put it in.";
    }
    let (mut headers, mut hint) = (Map::new(), "");
    for credential in &service.credentials {
        let header = match credential {
            Credential::Bearer => continue,
            Credential::Basic => {
                hint = "  # The file holds \"Basic \" and the Base64 of user:password.";
                "Authorization"
            }
            Credential::Header(name) => name,
        };
        let file = format!("{device}.{}", identifier(&header.to_lowercase(), "key", 40));
        headers.insert(header.to_owned(), json!({ "file": file }));
    }
    if service.credentials.contains(&Credential::Bearer) {
        toml += &format!("\ntoken = {{ file = \"{device}.token\" }}");
    }
    if !headers.is_empty() {
        toml += &format!("\nheaders = {}{hint}", inline(&headers.into())?);
    }
    Ok(toml + "\n")
}

pub fn inline(value: &Value) -> Result<String, String> {
    let value = toml::Value::try_from(value)
        .map_err(|error| format!("it holds a value that TOML lacks ({error})"))?;
    Ok(value.to_string())
}

/// The first thing that `speakerd check` would say against `toml`.
pub fn check(toml: &str) -> Result<(), String> {
    let (problems, nowhere) = (Problems::default(), Path::new("/nonexistent"));
    let device_context = DeviceContext {
        store: Store::new(nowhere),
        simulate: true,
        playback: AudioDevice::None,
        gain: Gain::default(),
        speaker: speaker::SpeakerHandle::new().0,
    };
    let source = Source {
        name: String::new(),
        folder: nowhere.into(),
        text: toml.into(),
        used_at: None,
    };
    Node::parse(source, &problems).and_then(|node| {
        Registry::read(
            &[Field {
                key: "",
                node: &node,
                problems: &problems,
            }
            .open_table()?],
            &device_context,
            None,
        )
    });
    problems.first_error().map_or(Ok(()), Err)
}
