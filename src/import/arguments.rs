//! Gives a tool a parameter for each input of its operation, and the expression that sends it.

use serde_json::{Map, Value};

use super::documents::Documents;
use super::error::{Omission, Reason};
use super::operation::{Body, Input, Location};
use super::parameter::{Declaration, Usage, describe};
use super::schema::Schema;
use super::text::{identifier, prose, require_literal, sentences, unique};
use super::validate::check_header;

const MAX_PARAMETERS: usize = 64;
const MAX_NESTING: usize = 4;
/// How many members of a body are looked at. It bounds the work on a schema that holds itself.
const MAX_MEMBERS: usize = 1024;
/// Keywords of expressions, and names that a tool has uses of its own for.
const RESERVED_NAMES: &[&str] = &[
    "and", "or", "not", "in", "is", "if", "else", "true", "false", "none", "self", "reply",
    "result", "setup",
];

pub struct Arguments<'a> {
    documents: &'a Documents,
    /// The tool's `params`.
    pub parameters: Map<String, Value>,
    /// The body's optional objects, each sent only when one of its members is given.
    pub groups: Map<String, Value>,
    pub omissions: Vec<Omission>,
    members_seen: usize,
}

/// A value within a body.
struct Member {
    /// Such as `color.red`. It is empty for the body itself.
    path: String,
    /// Whether every call must give it.
    required: bool,
    depth: usize,
}

impl Member {
    fn child(&self, name: &str, is_required: bool) -> Self {
        Self {
            path: match self.depth {
                0 => name.to_owned(),
                _ => format!("{}.{name}", self.path),
            },
            required: self.required && is_required,
            depth: self.depth + 1,
        }
    }
}

impl<'a> Arguments<'a> {
    pub fn new(documents: &'a Documents) -> Self {
        Self {
            documents,
            parameters: Map::new(),
            groups: Map::new(),
            omissions: Vec::new(),
            members_seen: 0,
        }
    }

    /// Adds an input, and gives where it goes and its expression, unless it is left out.
    pub fn add_input(&mut self, input: &Input<'a>) -> Result<Option<(Location, String)>, Reason> {
        let added = self.try_input(input);
        self.leave_out_if_optional(input.name, input.required, added)
    }

    fn try_input(&mut self, input: &Input<'a>) -> Result<(Location, String), Reason> {
        let location = input.location.clone()?;
        if location == Location::Header {
            check_header(input.name)?;
        }
        let schema = Schema::read(self.documents, &[input.schema])?;
        let declaration = Declaration::new(&schema, Usage::Text, true)?;
        let is_list = declaration.keys["type"] == "array";
        let description = describe(&schema, input.description);
        let name = self.add_parameter(input.name, declaration, description, input.required)?;

        let separator = match location {
            Location::Query { separator } => separator,
            Location::Path | Location::Header => Some(','),
        };
        let expression = match separator {
            Some(separator) if is_list => {
                format!("{{{{ {name} | join('{separator}') if {name} is defined }}}}")
            }
            _ => format!("{{{{ {name} }}}}"),
        };
        Ok((location, expression))
    }

    /// Adds a body, and gives the template of its JSON.
    pub fn add_body(&mut self, body: &Body<'a>) -> Result<Value, Reason> {
        let added = Schema::read(self.documents, &[body.schema]).and_then(|schema| {
            // Documents seldom mark an object as required, and its required members say more.
            if schema.is_object() {
                self.add_members(
                    &schema,
                    &Member {
                        path: String::new(),
                        required: true,
                        depth: 0,
                    },
                )
            } else {
                let path = "value".to_owned();
                self.add_value(
                    &schema,
                    &Member {
                        path,
                        required: body.required,
                        depth: 0,
                    },
                )
            }
        });
        added.map_err(|reason| Reason::InBody(Box::new(reason)))
    }

    /// Something optional that fails is listed. Something required takes its operation with it.
    fn leave_out_if_optional<T>(
        &mut self,
        name: &str,
        required: bool,
        added: Result<T, Reason>,
    ) -> Result<Option<T>, Reason> {
        match added {
            Ok(value) => Ok(Some(value)),
            Err(reason) if required => Err(Reason::RequiredInput(name.into(), Box::new(reason))),
            Err(reason) => {
                self.omissions
                    .push(Omission::OptionalInput(name.into(), reason));
                Ok(None)
            }
        }
    }

    fn add_value(&mut self, schema: &Schema<'a>, member: &Member) -> Result<Value, Reason> {
        if schema.is_object() {
            return self.add_object(schema, member);
        }
        // The default of an optional member would overwrite what a partial update leaves out.
        let declaration = Declaration::new(schema, Usage::Json, member.required)?;
        let description = describe(schema, "");
        let name = self.add_parameter(&member.path, declaration, description, member.required)?;
        Ok(format!("{{{{ {name} }}}}").into())
    }

    /// Adds an object within the body. If it fails, nothing of it stays.
    fn add_object(&mut self, schema: &Schema<'a>, object: &Member) -> Result<Value, Reason> {
        require_literal(&object.path)?;
        let parameters = self.parameters.clone();
        let groups = self.groups.clone();
        let omission_count = self.omissions.len();

        let members = self.add_members(schema, object).inspect_err(|_| {
            self.parameters = parameters;
            self.groups = groups;
            self.omissions.truncate(omission_count);
        })?;
        if object.required {
            return Ok(members);
        }

        let group = self.free_name(&object.path);
        self.groups.insert(group.clone(), members);
        Ok(format!("{{{{ {group} if {group} }}}}").into())
    }

    /// Makes each member of an object a parameter of its own: `color.red` is `color_red`.
    fn add_members(&mut self, schema: &Schema<'a>, object: &Member) -> Result<Value, Reason> {
        let required_names = schema.required_names();
        let mut names = self.member_names(schema, object)?;
        if self.parameters.len() + names.len() > MAX_PARAMETERS {
            names.sort_by_key(|name| !required_names.contains(name));
        }

        let mut members = Map::new();
        for &name in &names {
            let is_required = required_names.contains(&name);
            let member = object.child(name, is_required);
            let added = match schema.member(name) {
                Ok(schema) if schema.has_flag("readOnly") => continue,
                Ok(schema) => self.add_value(&schema, &member),
                Err(reason) => Err(reason),
            };
            if let Some(value) = self.leave_out_if_optional(&member.path, is_required, added)? {
                members.insert(name.to_owned(), value);
            }
        }

        self.list_object_omissions(schema, object, &names);
        Ok(members.into())
    }

    fn member_names(
        &mut self,
        schema: &Schema<'a>,
        object: &Member,
    ) -> Result<Vec<&'a str>, Reason> {
        if object.depth == MAX_NESTING {
            return Err(Reason::TooDeep);
        }
        let names = schema.member_names(MAX_MEMBERS);
        self.members_seen += names.len();

        if self.members_seen > MAX_MEMBERS {
            Err(Reason::TooManyMembers)
        } else if names.is_empty() && schema.has_several_shapes() {
            Err(Reason::SeveralShapes)
        } else if names.is_empty() && schema.first("additionalProperties") != false {
            Err(Reason::NoMembers)
        } else {
            Ok(names)
        }
    }

    /// Lists what an object's schema asks of the object as a whole.
    fn list_object_omissions(&mut self, schema: &Schema<'a>, object: &Member, names: &[&str]) {
        let required_names = schema.required_names();
        for name in required_names.iter().filter(|name| !names.contains(name)) {
            let path = object.child(name, true).path;
            self.omissions.push(Omission::UndescribedMember(path));
        }

        let mut kept = vec!["properties"];
        // A parameter cannot be required only when another one is given.
        if object.required || names.len() == 1 || required_names.is_empty() {
            kept.push("required");
        }
        // A tool never sends a member that is not declared.
        for keyword in ["additionalProperties", "unevaluatedProperties"] {
            if schema.all(keyword).all(|allowed| *allowed == false) {
                kept.push(keyword);
            }
        }

        let input = if object.depth == 0 {
            "body"
        } else {
            &object.path
        };
        self.list_keywords(
            input,
            schema.keywords_other_than(&kept),
            schema.allows_null(),
        );
    }

    fn list_keywords(&mut self, input: &str, mut keywords: Vec<String>, loses_null: bool) {
        keywords.sort();
        keywords.dedup();
        for keyword in keywords {
            let input = input.to_owned();
            self.omissions.push(Omission::Keyword { keyword, input });
        }
        if loses_null {
            self.omissions.push(Omission::Null(input.to_owned()));
        }
    }

    /// Adds the parameter for what the document calls `input`, and gives its name.
    fn add_parameter(
        &mut self,
        input: &str,
        declaration: Declaration,
        mut description: String,
        required: bool,
    ) -> Result<String, Reason> {
        require_literal(input)?;
        if self.parameters.len() == MAX_PARAMETERS {
            return Err(Reason::TooManyParameters(MAX_PARAMETERS));
        }
        self.list_keywords(input, declaration.lost, declaration.loses_null);

        // The parameter's name keeps only ASCII, so the description tells the rest.
        if !input.is_ascii() {
            description = sentences(&[&prose(input, 60), &description]);
        }
        let mut keys = declaration.keys;
        if !description.is_empty() {
            keys.insert("description".into(), description.into());
        }
        if !required && !keys.contains_key("default") {
            keys.insert("optional".into(), true.into());
        }

        let name = self.free_name(input);
        self.parameters.insert(name.clone(), keys.into());
        Ok(name)
    }

    fn free_name(&self, wanted: &str) -> String {
        let is_taken = |name: &str| {
            RESERVED_NAMES.contains(&name.to_lowercase().as_str())
                || self.parameters.contains_key(name)
                || self.groups.contains_key(name)
        };
        unique(&identifier(wanted, "value", 48), is_taken)
    }
}
