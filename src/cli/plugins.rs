//! `speakerd plugins`.

use clap::Args;
use serde_json::{Value, json};

use super::{Failure, Options, Outcome, note, print};
use crate::config::{Problems, as_text, suggest, to_toml};
use crate::tools::Plugin;

#[derive(Args)]
pub struct Arguments {
    /// Show this plugin's settings and tools, instead of the list
    name: Option<String>,
    /// Print the plugin's file, to copy and change
    #[arg(long, requires = "name", conflicts_with = "json")]
    source: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments, options: &Options) -> Outcome {
    let plugins = available(options);
    let Some(name) = &arguments.name else {
        return if arguments.json {
            print(json!(plugins))
        } else {
            list(&plugins)
        };
    };
    match find(&plugins, name)? {
        plugin if arguments.source => print(plugin.text.trim_end()),
        plugin if arguments.json => print(json!(plugin)),
        plugin => show(plugin),
    }
}

/// The shipped plugins, and those beside the configuration, which need not exist yet.
pub fn available(options: &Options) -> Vec<Plugin> {
    let problems = Problems::default();
    let plugins = Plugin::all(&options.locations().config.with_file_name(""), &problems);
    if !problems.is_empty() {
        note(format_args!("{problems}\n"));
    }
    plugins
}

pub fn find<'a>(plugins: &'a [Plugin], name: &str) -> Outcome<&'a Plugin> {
    plugins
        .iter()
        .find(|plugin| plugin.name.eq_ignore_ascii_case(name.trim()))
        .ok_or_else(|| {
            let advice = match suggest(name, plugins.iter().map(|plugin| plugin.name.as_str())) {
                Some(likely) => format!("did you mean `{likely}`?"),
                None => "`speakerd plugins` lists them".to_owned(),
            };
            Failure::Message(format!("unknown plugin `{name}`; {advice}"))
        })
}

fn list(plugins: &[Plugin]) -> Outcome {
    let width = plugins
        .iter()
        .map(|plugin| plugin.name.len())
        .max()
        .unwrap_or(0);
    plugins.iter().try_for_each(|plugin| {
        let gist = plugin
            .description
            .split_inclusive(". ")
            .next()
            .unwrap_or_default()
            .trim();
        let own = plugin
            .file
            .as_ref()
            .map(|file| format!(" ({file})"))
            .unwrap_or_default();
        print(format_args!("{:width$}  {gist}{own}", plugin.name))
    })
}

fn show(plugin: &Plugin) -> Outcome {
    print(format_args!(
        "{}\n\n{}",
        plugin.description,
        Plugin::usage(&plugin.name, &plugin.example)
    ))?;
    print(if plugin.settings.is_empty() {
        "Settings: none"
    } else {
        "Settings:"
    })?;
    for (key, schema) in &plugin.settings {
        let presence = match schema.get("default") {
            Some(default) => format!("default {}", to_toml(key, default)),
            None if plugin.required.contains(key) => "required".to_owned(),
            None => "optional".to_owned(),
        };
        print(format_args!(
            "  {key}: {}; {presence}",
            allowed(key, schema)
        ))?;
        schema["description"]
            .as_str()
            .map_or(Ok(()), |description| {
                print(format_args!("      {description}"))
            })?;
    }
    for (title, names) in [("Devices", &plugin.devices), ("Tools", &plugin.tools)] {
        print(format_args!(
            "{title}: {}",
            if names.is_empty() {
                "none".to_owned()
            } else {
                names.join(", ")
            }
        ))?;
    }
    Ok(())
}

fn allowed(key: &str, schema: &Value) -> String {
    let kind = as_text(&schema["type"]);
    match (
        &schema["enum"],
        schema.get("minimum"),
        schema.get("maximum"),
        schema.get("items"),
    ) {
        _ if schema["writeOnly"] == true => "secret".to_owned(),
        (Value::Array(choices), ..) => choices
            .iter()
            .map(|choice| to_toml(key, choice))
            .collect::<Vec<_>>()
            .join(" or "),
        (_, Some(low), Some(high), _) => format!(
            "{kind} from {} to {}",
            to_toml(key, low),
            to_toml(key, high)
        ),
        (.., Some(item)) => format!("list of {}", allowed(key, item)),
        _ => kind.into_owned(),
    }
}
