//! Writes one operation as a tool.

use serde_json::{Map, Value, json};

use super::arguments::Arguments;
use super::documents::Documents;
use super::error::{Omission, Reason};
use super::operation::{Location, Operation, Risk, TemplatePart, split_template};
use super::text::{prose, require_literal};
use super::validate::inline;

pub struct ToolDefinition {
    pub toml: String,
    /// What it lacks of its operation.
    pub omissions: Vec<Omission>,
}

pub fn write<'a>(
    documents: &'a Documents,
    operation: &Operation<'a>,
    name: &str,
    device: &str,
) -> Result<ToolDefinition, Reason> {
    let mut arguments = Arguments::new(documents);
    let request = request_step(operation, device, &mut arguments)?;
    let description = prose(&operation.description, 600);
    let mut result = json!({ "value": "{{ reply }}" });
    if let Some(unit) = operation.unit {
        result["unit"] = prose(unit, 60).into();
    }

    let mut toml = format!("[[tool]]\nname = \"{name}\"\n");
    toml += &format!("description = {}\n", inline(&description)?);
    toml += &format!("risk = \"{}\"\n", operation.risk.word());
    for (name, parameter) in &arguments.parameters {
        toml += &format!("params.{name} = {}\n", inline(parameter)?);
    }
    toml += "steps = [\n";
    if !arguments.groups.is_empty() {
        toml += &format!("  {},\n", inline(&json!({ "let": arguments.groups }))?);
    }
    toml += &format!("  {},\n]\n", inline(&request)?);
    toml += &format!("result = {}\n", inline(&result)?);

    let omissions = [operation.omissions.clone(), arguments.omissions].concat();
    Ok(ToolDefinition { toml, omissions })
}

/// The step that makes the request.
fn request_step<'a>(
    operation: &Operation<'a>,
    device: &str,
    arguments: &mut Arguments<'a>,
) -> Result<Value, Reason> {
    let mut templates = Templates::of_inputs(operation, arguments)?;
    templates.add_fixed_headers(operation)?;

    let mut step = json!({
        "device": device,
        "method": prose(&operation.method, 20),
        "path": templates.fill_path(&operation.path)?,
    });
    if !templates.query.is_empty() {
        step["query"] = templates.query.into();
    }
    if !templates.headers.is_empty() {
        step["headers"] = templates.headers.into();
    }
    if let Some(body) = &operation.body {
        step["json"] = arguments.add_body(body)?;
    }
    if operation.risk == Risk::Read && operation.method != "GET" {
        step["safe"] = true.into();
    }
    step["as"] = "reply".into();
    Ok(step)
}

/// What a request holds outside its body, by the document's names.
#[derive(Default)]
struct Templates {
    path: Map<String, Value>,
    query: Map<String, Value>,
    headers: Map<String, Value>,
}

impl Templates {
    fn of_inputs<'a>(
        operation: &Operation<'a>,
        arguments: &mut Arguments<'a>,
    ) -> Result<Self, Reason> {
        let mut templates = Self::default();
        for input in &operation.inputs {
            if matches!(input.location, Ok(Location::Path)) {
                if templates.path.contains_key(input.name) {
                    continue;
                }
                if !operation.path.contains(&format!("{{{}}}", input.name)) {
                    arguments
                        .omissions
                        .push(Omission::UnusedPathInput(input.name.into()));
                    continue;
                }
            }
            let Some((location, expression)) = arguments.add_input(input)? else {
                continue;
            };

            let part = match location {
                Location::Path => &mut templates.path,
                Location::Query { .. } => &mut templates.query,
                Location::Header => &mut templates.headers,
            };
            part.insert(input.name.to_owned(), expression.into());
        }
        Ok(templates)
    }

    fn add_fixed_headers(&mut self, operation: &Operation<'_>) -> Result<(), Reason> {
        let mut headers = operation.fixed_headers.clone();
        if let Some(content_type) = operation.body.as_ref().and_then(|body| body.content_type) {
            headers.push(("Content-Type".into(), content_type.into()));
        }

        for (name, value) in headers {
            require_literal(&name)?;
            require_literal(&value)?;
            if value.contains(char::is_control) {
                return Err(Reason::ControlInHeader(name));
            }
            self.headers.insert(name, value.into());
        }
        Ok(())
    }

    /// The path, with each variable's expression in its place.
    fn fill_path(&self, template: &str) -> Result<String, Reason> {
        let mut path = String::new();
        for part in split_template(template)? {
            path += match part {
                TemplatePart::Literal(literal) => literal,
                TemplatePart::Variable(name) => match self.path.get(name) {
                    Some(Value::String(expression)) => expression,
                    _ => return Err(Reason::UndeclaredVariable(name.into())),
                },
            };
        }
        Ok(path)
    }
}
