//! A tool's parameters, and the check of a call's arguments against them.

use serde_json::{Map, Value, json};

use super::parameter::{ArgumentLimits, Parameter};
use crate::config::json::members;
use crate::config::{closest, excerpt};
use crate::devices::{Code, Failure};

/// The parameters of one tool, in the order of their declaration.
#[derive(Clone, Debug, Default)]
pub struct Parameters(pub Vec<Parameter>);

impl Parameters {
    /// The parameters of a cloud's tool, from its JSON Schema.
    pub fn from_schema(schema: &Value) -> Self {
        let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);

        let mut parameters = Vec::new();
        for (name, schema) in members(&schema["properties"]) {
            let is_required = required.iter().any(|listed| listed == name);
            parameters.push(Parameter::from_schema(name, schema, !is_required));
        }
        Self(parameters)
    }

    pub fn get(&self, name: &str) -> Option<&Parameter> {
        self.0.iter().find(|parameter| parameter.name == name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|parameter| parameter.name.as_str())
    }

    pub fn has_secret(&self) -> bool {
        self.0.iter().any(|parameter| parameter.secret)
    }

    /// Whether the limits leave some value for every parameter that they name.
    pub fn are_usable(&self, limits: &ArgumentLimits) -> bool {
        let mut narrowed = self.0.iter().filter_map(|one| one.narrowed(limits));
        narrowed.all(|parameter| parameter.has_choice())
    }

    /// The JSON Schema of the arguments, for a caller with these limits.
    pub fn schema(&self, limits: &ArgumentLimits) -> Value {
        let mut properties = Map::new();
        let mut required = Vec::new();
        for declared in &self.0 {
            let narrowed = declared.narrowed(limits);
            let parameter = narrowed.as_ref().unwrap_or(declared);
            properties.insert(parameter.name.clone(), parameter.schema());
            if parameter.is_required() {
                required.push(parameter.name.clone());
            }
        }

        let mut schema = json!({ "type": "object", "properties": properties });
        if !required.is_empty() {
            schema["required"] = required.into();
        }
        schema
    }

    /// Gives the converted arguments, with defaults. No error repeats a value.
    pub fn check(
        &self,
        arguments: &Value,
        limits: &ArgumentLimits,
    ) -> Result<Map<String, Value>, Failure> {
        if !arguments.is_object() && !arguments.is_null() {
            return Err(Code::InvalidArguments.because("The arguments must be a JSON object."));
        }
        if let Some((unknown, _)) = members(arguments).find(|(key, _)| self.get(key).is_none()) {
            return Err(self.unknown_argument(unknown));
        }

        let mut checked = Map::new();
        for parameter in &self.0 {
            let argument = Some(&arguments[&parameter.name]);
            let argument = argument.filter(|value| !parameter.is_absent(value));
            let given = argument.or(parameter.default.as_ref());

            // The caller's limits come first, so that an error never lists what belongs to others.
            check_limits(parameter, given, limits)?;
            if let Some(value) = check_value(parameter, given)? {
                checked.insert(parameter.name.clone(), value);
            }
        }
        Ok(checked)
    }

    fn unknown_argument(&self, name: &str) -> Failure {
        let advice = match closest(name, self.names()) {
            Some(likely) => format!("Did you mean {likely}?"),
            None if self.0.is_empty() => "This tool takes none.".to_owned(),
            None => format!(
                "This tool takes: {}.",
                Vec::from_iter(self.names()).join(", ")
            ),
        };
        Code::InvalidArguments.because(format!("There is no argument {}. {advice}", excerpt(name)))
    }
}

fn check_limits(
    parameter: &Parameter,
    given: Option<&Value>,
    limits: &ArgumentLimits,
) -> Result<(), Failure> {
    let Some(narrowed) = parameter.narrowed(limits) else {
        return Ok(());
    };

    // To many services, an empty list means everything.
    let accepted = given.and_then(|value| narrowed.accept(value));
    if accepted.is_some_and(|value| value != json!([])) {
        return Ok(());
    }
    Err(Code::Denied.because(format!(
        "For this caller, {} must be {}.",
        parameter.name,
        narrowed.expectation()
    )))
}

fn check_value(parameter: &Parameter, given: Option<&Value>) -> Result<Option<Value>, Failure> {
    let name = &parameter.name;
    let sentence = match given.map(|value| parameter.accept(value)) {
        Some(Some(value)) => return Ok(Some(value)),
        None if parameter.optional => return Ok(None),
        Some(None) => format!("{name} must be {}.", parameter.expectation()),
        None => format!("{name} is missing. It must be {}.", parameter.expectation()),
    };
    Err(Code::InvalidArguments.because(sentence))
}
