//! The values of a plugin's settings: those that a `[[plugin]]` table gives, and the defaults.

use std::collections::HashMap;

use super::keys::{SETTINGS, USAGE_KEYS};
use crate::config::{Field, Names, Node, Place, Problem, Secret, Table};
use crate::tools::parameters::Parameter;

#[derive(Default)]
pub struct Settings {
    /// The settings as constants of expressions.
    pub names: Names,
    /// Where the integrator gave each value, so that errors and relative paths start there.
    pub given_at: HashMap<String, Place>,
    /// Secrets are passed on whole, and never enter an expression.
    pub secrets: HashMap<String, Option<Node>>,
}

impl Settings {
    /// Reads the settings that `plugin` declares from `usage`. `None` if any is wrong.
    pub fn read(plugin: Table<'_>, usage: Table<'_>) -> Option<Self> {
        let problems = usage.field.problems;
        let errors_before = problems.errors();
        let mut settings = Self::default();
        let mut keys: Vec<&str> = USAGE_KEYS.iter().map(|key| key.name).collect();

        for declared in plugin.fields_of(SETTINGS) {
            let name = declared.key;
            if keys.contains(&name) {
                declared.error(format!(
                    "`{name}` is a key of every [[plugin]], and cannot be a setting"
                ));
                continue;
            }
            keys.push(name);
            settings.read_one(declared, usage);
        }

        usage.allow_only("setting", &keys);
        (problems.errors() == errors_before).then_some(settings)
    }

    fn read_one(&mut self, declared: Field<'_>, usage: Table<'_>) {
        let parameter = Parameter::read(declared);
        let name = parameter.name.clone();
        let given = usage.at(declared.key);
        if given.is_none() && parameter.is_required() {
            report_missing(&parameter, usage);
        }

        if parameter.secret {
            let secret = given.filter(|field| field.parse::<Secret>().is_some());
            self.secrets
                .insert(name, secret.map(|field| field.node.clone()));
            return;
        }

        let value = match given {
            Some(field) => {
                self.given_at.insert(name.clone(), field.place().clone());
                parameter.read_value(field)
            }
            None => parameter.default,
        };
        self.names.constants.insert(name, value.unwrap_or_default());
    }
}

fn report_missing(setting: &Parameter, usage: Table<'_>) {
    let name = &setting.name;
    let meaning = setting.description.as_deref().unwrap_or_default();
    let help = format!("`{name}` is {}. {meaning}", setting.expectation_in_toml());

    let message = format!("this plugin needs the setting `{name}`");
    let problem = Problem::error(usage.field.place(), message).help(help.trim_end());
    usage.field.problems.add(problem);
}
