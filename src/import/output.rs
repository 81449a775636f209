//! Puts the devices, the tools and the list of what was left out into one file.

use std::collections::{HashMap, HashSet};

use super::documents::Documents;
use super::error::{ImportError, Omission, Reason};
use super::operation::{Candidate, Operation, Server, Service};
use super::text::{identifier, prose, unique};
use super::validate::check;
use super::{device, tool};
use crate::devices::speaker;

/// These keep the whole within a configuration's limits of 5,000 tools and 4 MiB.
const MAX_OPERATIONS: usize = 4000;
const MAX_DEFINITION_BYTES: usize = 3 << 20;
const MAX_TOOL_BYTES: usize = 64 << 10;
const MAX_LINES_IN_HEADER: usize = 500;
const MAX_LINES_IN_ERROR: usize = 20;
const MAX_PREFIX_LENGTH: usize = 20;
/// The prefix and the name, which leaves room for a dot and a number within 64.
const MAX_NAME_LENGTH: usize = 58;

pub struct Imported {
    pub toml: String,
    pub tools: usize,
    /// What was left out, each with its reason. The file starts with these too.
    pub left_out: Vec<String>,
}

pub fn write<'a>(
    documents: &'a Documents,
    service: &Service<'a>,
    name: Option<&str>,
) -> Result<Imported, ImportError> {
    let name = name.map_or_else(|| service.title.to_lowercase(), str::to_owned);
    let mut draft = Draft {
        prefix: identifier(&name, "service", MAX_PREFIX_LENGTH),
        ..Draft::default()
    };
    draft.add_all(documents, &service.candidates);

    if draft.tool_names.is_empty() {
        draft.left_out.truncate(MAX_LINES_IN_ERROR);
        return Err(ImportError::NoTools(draft.left_out));
    }
    Ok(Imported {
        toml: header(service.title, &draft.left_out) + &draft.devices + &draft.tools,
        tools: draft.tool_names.len(),
        left_out: draft.left_out,
    })
}

/// The comment that starts the file.
fn header(title: &str, left_out: &[String]) -> String {
    let mut header = format!("# Imported from \"{}\".\n", prose(title, 80));
    header += "# Review each address, risk and description before you keep this: \
               a model reads descriptions as instructions.\n";
    if !left_out.is_empty() {
        header += "#\n# Left out:\n";
    }
    for line in left_out.iter().take(MAX_LINES_IN_HEADER) {
        header += &format!("# - {line}\n");
    }
    if left_out.len() > MAX_LINES_IN_HEADER {
        header += &format!("# - and {} more\n", left_out.len() - MAX_LINES_IN_HEADER);
    }
    header
}

/// The file so far.
#[derive(Default)]
struct Draft {
    prefix: String,
    device_names: HashMap<Server, String>,
    tool_names: HashSet<String>,
    devices: String,
    tools: String,
    left_out: Vec<String>,
}

impl Draft {
    fn add_all<'a>(&mut self, documents: &'a Documents, candidates: &[Candidate<'a>]) {
        for (count, Candidate { label, operation }) in candidates.iter().enumerate() {
            let bytes = self.devices.len() + self.tools.len();
            if count == MAX_OPERATIONS || bytes > MAX_DEFINITION_BYTES {
                let rest = candidates.len() - count;
                let limit = format!("the limit is {MAX_OPERATIONS} of them, and 3 MiB");
                return self
                    .left_out
                    .insert(0, format!("the last {rest} operations: {limit}"));
            }

            let operation = operation.as_ref().map_err(Reason::clone);
            let lines = match operation.and_then(|operation| self.add(documents, operation)) {
                Ok(omissions) => omissions.iter().map(Omission::to_string).collect(),
                Err(reason) => vec![reason.to_string()],
            };
            for line in lines {
                self.left_out
                    .push(format!("{}: {}", prose(label, 100), prose(&line, 240)));
            }
        }
    }

    /// Adds a tool, and its device if that is new, once both have loaded as `check` would load
    /// them. Gives what the tool lacks of its operation.
    fn add<'a>(
        &mut self,
        documents: &'a Documents,
        operation: &Operation<'a>,
    ) -> Result<Vec<Omission>, Reason> {
        let device_name = self.device_name(&operation.server);
        let device = device::write(&device_name, &operation.server)?;
        let tool_name = self.free_tool_name(&operation.name);
        let tool = tool::write(documents, operation, &tool_name, &device_name)?;
        if device.len() + tool.toml.len() > MAX_TOOL_BYTES {
            return Err(Reason::DefinitionTooLarge);
        }
        check(&format!("{device}\n{}", tool.toml))?;

        if !self.device_names.contains_key(&operation.server) {
            self.device_names
                .insert(operation.server.clone(), device_name);
            self.devices += &format!("\n{device}");
        }
        self.tool_names.insert(tool_name);
        self.tools += &format!("\n{}", tool.toml);
        Ok(tool.omissions)
    }

    fn device_name(&self, server: &Server) -> String {
        match (self.device_names.get(server), self.device_names.len()) {
            (Some(known), _) => known.clone(),
            (None, 0) if self.prefix != speaker::NAME => self.prefix.clone(),
            (None, others) => format!("{}_{}", self.prefix, others + 1),
        }
    }

    fn free_tool_name(&self, wanted: &str) -> String {
        let name = identifier(wanted, "action", MAX_NAME_LENGTH - self.prefix.len());
        let name = format!("{}.{name}", self.prefix);
        unique(&name, |name| self.tool_names.contains(name))
    }
}
