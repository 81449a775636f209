//! Makes one operation a tool.
//!
//! The only expressions are those written here, around names that we chose. What the document supplies is either prose,
//! in which `{{` is split, or an exact value, which is left out if it holds `{{`.

use serde_json::{Map, Value, json};

use super::operation::{Body, Input, Operation, Place};
use super::output::{check, inline};
use super::schema::Schema;
use super::{identifier, prose, unique};

const MAX_PARAMETERS: usize = 64;
const MAX_NESTING: usize = 4;
/// Keywords of expressions, and names that a tool has uses of its own for.
const RESERVED: &[&str] = &[
    "and", "or", "not", "in", "is", "if", "else", "true", "false", "none", "self", "reply",
    "result", "setup",
];

/// A tool's TOML, and what of the operation it lacks.
pub fn write(
    document: &Value,
    operation: &Operation<'_>,
    name: &str,
    device: &str,
) -> Result<(String, Vec<String>), String> {
    let mut form = Form {
        document,
        parameters: Map::new(),
        groups: Map::new(),
        notes: Vec::new(),
        visits: 0,
    };
    let (mut in_path, mut query, mut headers) = (Vec::new(), Map::new(), Map::new());
    for input in &operation.inputs {
        let added = form.add_input(input);
        let Some(value) = form.settle(input.name, input.required, added)? else {
            continue;
        };
        match input.place {
            Place::Path => in_path.push((input.name, value)),
            Place::Header => drop(headers.insert(input.name.to_owned(), value.into())),
            _ => drop(query.insert(input.name.to_owned(), value.into())),
        }
    }
    let body = operation
        .body
        .as_ref()
        .map(|body| form.add_body(body))
        .transpose()?;
    let content_type = operation.body.as_ref().and_then(|body| body.content_type);
    headers.extend(content_type.map(|kind| ("Content-Type".into(), prose(kind, 200).into())));

    let request = [
        ("device", Some(device.into())),
        ("method", Some(prose(&operation.method, 20).into())),
        ("path", Some(path(&operation.path, &in_path)?.into())),
        ("query", (!query.is_empty()).then(|| query.into())),
        ("headers", (!headers.is_empty()).then(|| headers.into())),
        ("json", body),
        (
            "safe",
            (operation.risk == "read" && operation.method != "GET").then_some(true.into()),
        ),
        ("as", Some("reply".into())),
    ];
    let request: Value = request
        .into_iter()
        .filter_map(|(key, value): (_, Option<Value>)| Some((key, value?)))
        .collect();
    let mut result = json!({ "value": "{{ reply }}" });
    operation
        .unit
        .inspect(|unit| result["unit"] = prose(unit, 60).into());

    let mut toml = format!("[[tool]]\nname = \"{name}\"\n");
    toml += &format!(
        "description = {}\nrisk = \"{}\"\n",
        inline(&prose(&operation.description, 600).into())?,
        operation.risk
    );
    for (name, parameter) in &form.parameters {
        toml += &format!("params.{name} = {}\n", inline(parameter)?);
    }
    toml += "steps = [\n";
    for step in (!form.groups.is_empty())
        .then(|| json!({ "let": form.groups }))
        .iter()
        .chain([&request])
    {
        toml += &format!("  {},\n", inline(step)?);
    }
    Ok((
        toml + &format!("]\nresult = {}\n", inline(&result)?),
        form.notes,
    ))
}

/// Joins what is not empty, and ends each part as a sentence.
pub fn sentences(parts: &[&str]) -> String {
    let end = |part: &str| {
        if part.ends_with(['.', '!', '?', '。', '！', '？', '…']) {
            part.to_owned()
        } else {
            format!("{part}.")
        }
    };
    parts
        .iter()
        .map(|part| part.trim())
        .filter(|part| !part.is_empty())
        .map(end)
        .collect::<Vec<_>>()
        .join(" ")
}

fn path(template: &str, values: &[(&str, String)]) -> Result<String, String> {
    let mut pieces = template.split('{');
    let mut path = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) = piece
            .split_once('}')
            .ok_or("its path has a `{` without a `}`")?;
        let value = values
            .iter()
            .find(|(own, _)| *own == name)
            .ok_or_else(|| format!("`{name}` in its path is not declared"))?;
        path.extend([&value.1, rest]);
    }
    Ok(path)
}

struct Form<'a> {
    document: &'a Value,
    parameters: Map<String, Value>,
    /// The optional objects of the body, each sent only when one of its members is given.
    groups: Map<String, Value>,
    notes: Vec<String>,
    /// Bounds the work on a schema that holds itself.
    visits: usize,
}

impl<'a> Form<'a> {
    /// Something optional that cannot be carried over is noted. Something required takes its operation with it.
    fn settle<T>(
        &mut self,
        name: &str,
        required: bool,
        added: Result<T, String>,
    ) -> Result<Option<T>, String> {
        match added {
            Ok(value) => Ok(Some(value)),
            Err(reason) if required => Err(format!("`{name}` is required, and {reason}")),
            Err(reason) => {
                self.notes
                    .push(format!("the optional `{name}`, as {reason}"));
                Ok(None)
            }
        }
    }

    fn add_input(&mut self, input: &Input<'a>) -> Result<String, String> {
        let separator = match input.place {
            Place::Unsupported(reason) => return Err(format!("it {reason}")),
            Place::Query { separator } => separator,
            Place::Path | Place::Header => Some(','),
        };
        let schema = Schema::read(self.document, input.schema)?;
        let name = self.add_parameter(
            input.name,
            &schema,
            input.required,
            schema.words(input.description),
            true,
        )?;
        Ok(
            match separator.filter(|_| self.parameters[&name]["type"] == "array") {
                Some(separator) => {
                    format!("{{{{ {name} | join('{separator}') if {name} is defined }}}}")
                }
                None => format!("{{{{ {name} }}}}"),
            },
        )
    }

    fn add_body(&mut self, body: &Body<'a>) -> Result<Value, String> {
        let schema = Schema::read(self.document, body.schema)
            .map_err(|reason| format!("in its body, {reason}"))?;
        // Documents seldom mark a body as required, and its required members say more.
        let value = if schema.is_object() {
            self.add_members("", &schema, true, 0)
        } else {
            self.add_value("value", &schema, body.required, 0)
        };
        value.map_err(|reason| format!("in its body, {reason}"))
    }

    /// An object's members become parameters of their own: `color.red` is `color_red`.
    fn add_members(
        &mut self,
        prefix: &str,
        object: &Schema<'a>,
        required: bool,
        depth: usize,
    ) -> Result<Value, String> {
        if depth == MAX_NESTING {
            return Err("it is nested too deeply".into());
        }
        if object.properties().next().is_none() && object.get("additionalProperties") != false {
            return Err("it is an object with no declared members".into());
        }
        let mut members = Map::new();
        for (key, schema) in object.properties() {
            self.visits += 1;
            if self.visits > 4 * MAX_PARAMETERS {
                return Err("it has too many members".into());
            }
            let schema = Schema::read(self.document, schema);
            if members.contains_key(key)
                || schema
                    .as_ref()
                    .is_ok_and(|schema| schema.get("readOnly") == true)
            {
                continue;
            }
            let name = format!("{prefix}{key}");
            let added = schema.and_then(|schema| {
                self.add_value(&name, &schema, required && object.requires(key), depth)
            });
            members.extend(
                self.settle(&name, object.requires(key), added)?
                    .map(|value| (key.clone(), value)),
            );
        }
        Ok(members.into())
    }

    fn add_value(
        &mut self,
        name: &str,
        schema: &Schema<'a>,
        required: bool,
        depth: usize,
    ) -> Result<Value, String> {
        if !schema.is_object() {
            // A default in a body would overwrite what a partial update leaves out.
            return Ok(format!(
                "{{{{ {} }}}}",
                self.add_parameter(name, schema, required, schema.words(""), required)?
            )
            .into());
        }
        let before = (self.parameters.clone(), self.groups.clone());
        let members = exact(name)
            .and_then(|()| self.add_members(&format!("{name}."), schema, required, depth + 1));
        let members = members.inspect_err(|_| (self.parameters, self.groups) = before)?;
        if required {
            return Ok(members);
        }
        let group = self.free_name(name);
        self.groups.insert(group.clone(), members);
        Ok(format!("{{{{ {group} if {group} }}}}").into())
    }

    fn add_parameter(
        &mut self,
        source: &str,
        schema: &Schema<'a>,
        required: bool,
        mut words: String,
        with_default: bool,
    ) -> Result<String, String> {
        exact(source)?;
        if self.parameters.len() == MAX_PARAMETERS {
            return Err(format!(
                "it is past the limit of {MAX_PARAMETERS} parameters"
            ));
        }
        let mut lost = Vec::new();
        let mut parameter = schema.parameter(&mut lost, true)?;
        let default =
            Some(schema.get("default")).filter(|default| with_default && !default.is_null());
        let extras = [
            ("pattern", parameter.shift_remove("pattern")),
            ("default", default.cloned()),
        ];
        check_parameter(&parameter)?;
        for (key, value) in extras
            .into_iter()
            .filter_map(|(key, value)| Some((key, value?)))
        {
            parameter.insert(key.into(), value);
            if check_parameter(&parameter).is_err() {
                parameter.shift_remove(key);
                lost.push(key);
            }
        }
        self.notes.extend(
            lost.iter()
                .map(|key| format!("`{key}` of `{source}`, which a parameter cannot express")),
        );
        if !source.is_ascii() {
            words = sentences(&[&prose(source, 60), &words]);
        }
        parameter.extend((!words.is_empty()).then(|| ("description".into(), words.into())));
        parameter.extend(
            (!required && !parameter.contains_key("default"))
                .then(|| ("optional".into(), true.into())),
        );
        let name = self.free_name(source);
        self.parameters.insert(name.clone(), parameter.into());
        Ok(name)
    }

    fn free_name(&self, source: &str) -> String {
        let is_taken = |name: &str| {
            RESERVED.contains(&name.to_lowercase().as_str())
                || self.parameters.contains_key(name)
                || self.groups.contains_key(name)
        };
        unique(identifier(source, "value", 48), is_taken)
    }
}

fn exact(text: &str) -> Result<(), String> {
    if text.contains("{{") {
        Err("it holds two opening braces, which would start an expression".into())
    } else {
        Ok(())
    }
}

fn check_parameter(parameter: &Map<String, Value>) -> Result<(), String> {
    let declaration = inline(&parameter.clone().into())?;
    exact(&declaration)?;
    check(&format!(
        "[[tool]]\nname = \"t\"\ndescription = \"t\"\nresult = {{}}\nparams.it = {declaration}"
    ))
}
