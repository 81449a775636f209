//! What there is to tell about a plugin before it is used.

use std::path::Path;

use serde::Serialize;
use serde_json::{Map, Value};

use super::{KEYS, Origin, available};
use crate::config::{Field, Node, Problems, to_toml, toml_lines};
use crate::tools::definitions::Definitions;
use crate::tools::parameters::Parameter;

#[derive(Serialize)]
pub struct Plugin {
    pub name: String,
    /// `None` for a shipped one.
    pub file: Option<String>,
    pub description: String,
    /// Each setting as JSON Schema.
    pub settings: Map<String, Value>,
    /// The settings that must be given.
    pub required: Vec<String>,
    /// Settings that make it work.
    pub example: Map<String, Value>,
    /// The names of what it brings, with the example's settings.
    pub devices: Vec<String>,
    pub tools: Vec<String>,
    #[serde(skip)]
    pub text: String,
}

impl Plugin {
    /// Those that a configuration in `folder` can use by name. One that cannot be read is reported and left out.
    pub fn all(folder: &Path, problems: &Problems) -> Vec<Self> {
        available(folder)
            .into_iter()
            .filter_map(|(name, origin)| Self::read(name, &origin, folder, problems))
            .collect()
    }

    fn read(name: String, origin: &Origin, folder: &Path, problems: &Problems) -> Option<Self> {
        let document = origin.read(folder, None, problems)?;
        let table = Field {
            key: "plugin",
            node: &document,
            problems,
        }
        .table(KEYS)?;
        let settings: Vec<Parameter> = table.fields_of("settings").map(Parameter::read).collect();
        let example: Map<_, _> = table
            .fields_of("example")
            .map(|field| (field.key.into(), field.node.to_json()))
            .collect();

        let mut usage = example.clone();
        usage.insert("use".into(), name.as_str().into());
        let usage = Node::from_json(usage.into(), &document.place);
        let (mut definitions, unheard) = (Definitions::default(), Problems::default());
        super::add(
            Field {
                key: "plugin",
                node: &usage,
                problems: &unheard,
            }
            .open_table()?,
            folder,
            &mut definitions,
        );
        let Definitions { devices, tools, .. } = definitions.settle(&unheard);

        Some(Self {
            name,
            file: matches!(origin, Origin::File(_)).then(|| document.place.source.name.clone()),
            description: table.get("description").unwrap_or_default(),
            required: settings
                .iter()
                .filter(|one| one.is_required())
                .map(|one| one.name.clone())
                .collect(),
            settings: settings
                .iter()
                .map(|setting| (setting.name.clone(), schema(setting)))
                .collect(),
            example,
            devices: devices.into_iter().map(|device| device.name).collect(),
            tools: tools.into_iter().map(|tool| tool.name).collect(),
            text: document.place.source.text.clone(),
        })
    }

    /// A `[[plugin]]` table with the given settings, to paste.
    pub fn usage(name: &str, settings: &Map<String, Value>) -> String {
        format!(
            "[[plugin]]\nuse = {}\n{}",
            to_toml("use", &name.into()),
            toml_lines(settings)
        )
    }
}

fn schema(setting: &Parameter) -> Value {
    let mut schema = setting.schema();
    if setting.secret {
        schema["writeOnly"] = true.into();
    }
    schema
}
