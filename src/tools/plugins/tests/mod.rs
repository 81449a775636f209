//! The plugin language, and what holds for every shipped plugin. The submodules test each one's own work.

mod bus;
mod outputs;
mod sensors;
mod services;

use std::fs;

use serde_json::{Map, Value, json};
use tokio::sync::mpsc;

use super::{Plugin, SHIPPED};
use crate::config::Problems;
use crate::devices::Event;
use crate::tools::tests::Rig;
use crate::tools::{Audience, LOCAL, run_rules};

fn using(plugin: &str, settings: &str) -> String {
    format!("[[plugin]]\nuse = \"{plugin}\"\n{settings}\n")
}

fn tool_names(rig: &Rig) -> Vec<String> {
    rig.dispatcher
        .registry()
        .visible(LOCAL, Audience::User)
        .map(|(tool, _)| tool.name.clone())
        .collect()
}

/// Starts the rules, and returns a way to send them the speaker's events.
fn speaker_events(rig: &Rig) -> impl Fn(&str) + use<> {
    let (events, receiver) = mpsc::channel(16);
    tokio::spawn(run_rules(
        rig.dispatcher.clone(),
        receiver,
        rig.feed.clone(),
    ));
    // A second word is a member of the event that is true.
    move |words| {
        let (name, data) = words
            .split_once(' ')
            .map_or((words, json!({})), |(name, flag)| {
                (name, json!({ flag: true }))
            });
        events
            .try_send(Event {
                device: "speaker".into(),
                name: name.into(),
                data,
                source: crate::devices::EventSource::Local,
            })
            .unwrap();
    }
}

/// Loads `toml` with a plugin of the integrator's own, whose path stands for `OWN`.
fn with_own(plugin: &str, toml: &str) -> Result<Rig, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("own.toml");
    fs::write(&path, plugin).unwrap();
    Rig::load(&toml.replace("OWN", path.to_str().unwrap()), true)
}

#[test]
fn every_file_is_built_in() {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/plugins")).unwrap();
    let mut names: Vec<_> = files
        .map(|file| file.unwrap().file_name().into_string().unwrap())
        .collect();
    let mut shipped: Vec<_> = SHIPPED
        .iter()
        .map(|(name, _)| format!("{name}.toml"))
        .collect();
    names.sort();
    shipped.sort();
    assert_eq!(names, shipped);
}

/// The plainest value that a parameter's schema allows.
fn some_value(schema: &Value) -> Value {
    match (&schema["enum"], schema["type"].as_str()) {
        (Value::Array(choices), _) => choices[0].clone(),
        (_, Some("boolean")) => true.into(),
        (_, Some("string")) => "07:30".into(),
        _ => schema.get("minimum").cloned().unwrap_or(1.into()),
    }
}

#[tokio::test(start_paused = true)]
async fn every_plugin_loads_with_its_example_and_answers_when_simulated() {
    let problems = Problems::default();
    let plugins = Plugin::all("/nonexistent".as_ref(), &problems);
    assert!(
        problems.is_empty() && plugins.len() == SHIPPED.len(),
        "{problems}"
    );
    for plugin in plugins {
        assert!(plugin.description.ends_with('.'), "{}", plugin.name);
        assert!(
            plugin
                .settings
                .values()
                .all(|setting| setting["description"].is_string()),
            "{}",
            plugin.name
        );
        let mut rig = Rig::new(&Plugin::usage(&plugin.name, &plugin.example));
        rig.speaker.close();
        assert_eq!(tool_names(&rig), plugin.tools);
        for (tool, _) in rig.dispatcher.registry().visible(LOCAL, Audience::Model) {
            assert!(!tool.description.contains("{{"), "{}", tool.description);
            let required = tool
                .parameters
                .0
                .iter()
                .filter(|parameter| parameter.is_required());
            let arguments: Map<_, _> = required
                .map(|one| (one.name.clone(), some_value(&one.schema())))
                .collect();
            let mut answer = rig.call(&tool.name, arguments.into()).await;
            if answer["code"] == "needs_confirmation" {
                answer = rig.dispatcher.confirm().await.unwrap();
            }
            // These two are about something that was set earlier.
            let is_early = ["self.clock.cancel", "self.clock.snooze"].contains(&tool.name.as_str());
            assert_eq!(answer["ok"] == false, is_early, "{}: {answer}", tool.name);
        }
    }
}

#[test]
fn one_plugin_serves_twice_and_two_share_a_name() {
    let toml = using("sht3x", "name = 'bedroom'")
        + &using("SHT3x", "name = 'hall'\naddress = 0x45")
        + &using("bh1750", "name = 'hall'");
    assert_eq!(
        tool_names(&Rig::new(&toml)),
        [
            "self.bedroom.get_climate",
            "self.hall.get_climate",
            "self.hall.get_illuminance"
        ]
    );
}

#[tokio::test]
async fn the_integrator_replaces_and_removes_what_a_plugin_brings() {
    let own = "[device.relay]\nkind = 'gpio'\nline = 'X'\ndirection = 'output'\ninitial = true\n\
               [[tool]]\nname = 'self.relay.set'\nenabled = false\n";
    let rig = Rig::new(&(using("relay", "line = 'GPIO17'") + own));
    assert_eq!(tool_names(&rig), ["self.relay.get"]);
    assert_eq!(
        rig.call("self.relay.get", json!({})).await,
        json!({ "on": true })
    );
}

#[tokio::test]
async fn simulate_reaches_the_devices_of_one_plugin_only() {
    let toml = using("bmp280", "simulate = true\nbus = 60000") + &using("lm75", "bus = 60000");
    let rig = Rig::load(&toml, false).unwrap();
    assert_eq!(
        rig.call("self.room.get_climate", json!({})).await["celsius"],
        25.1
    );
    assert_eq!(
        rig.call("self.room.get_temperature", json!({})).await["code"],
        "offline"
    );
}

#[tokio::test]
async fn a_setting_that_is_left_out_switches_off_what_depends_on_it() {
    let plugin = r#"
        settings.extra = { type = "string", optional = true }
        [device.spare]
        enabled = "{{ extra }}"
        kind = "variable"
        initial = "has {{ extra }}"
        [[tool]]
        name = "show"
        description = "Show."
        steps = [{ if = "{{ extra }}", device = "spare", as = "value" }]
        result = { value = "{{ value }}", enabled = "{{ extra }}" }
    "#;
    let show = async |settings| {
        with_own(plugin, &using("OWN", settings))
            .unwrap()
            .call("show", json!({}))
            .await
    };
    assert_eq!(show("").await, json!({}));
    assert_eq!(
        show("extra = 'x'").await,
        json!({ "value": "has x", "enabled": "x" })
    );
}

#[test]
fn an_error_in_a_plugin_points_at_both_files() {
    let plugin =
        "settings.line = { type = 'string' }\n[device.a]\nkind = 'gpio'\nline = '{{ lien }}'\n";
    let report = with_own(plugin, &format!("\n{}", using("OWN", "line = 'A'")))
        .err()
        .unwrap();
    for part in [
        "unknown name `lien`",
        "own.toml:4:8",
        "test.toml:3:7",
        "did you mean `line`?",
    ] {
        assert!(report.contains(part), "{part}: {report}");
    }
}

#[test]
fn a_plugin_that_uses_itself_is_stopped() {
    let report = with_own("[[plugin]]\nuse = 'own.toml'", &using("OWN", ""))
        .err()
        .unwrap();
    assert!(
        report.contains("does one use itself?") && report.contains("test.toml:2:7"),
        "{report}"
    );
}

#[test]
fn a_step_cannot_hide_a_setting() {
    let plugin = "settings.n = { type = 'integer', default = 1 }\n\
                  [[tool]]\nname = 't'\ndescription = 'T.'\nsteps = [{ let.n = 2 }]";
    assert!(
        with_own(plugin, &using("OWN", ""))
            .err()
            .unwrap()
            .contains("`n` is a setting of this plugin")
    );
}

#[tokio::test]
async fn a_reload_keeps_a_device_that_the_changed_setting_does_not_reach() {
    let rig = Rig::new(&(using("relay", "line = 'GPIO17'") + &using("bme280", "")));
    let pressure =
        async || rig.call("self.room.get_climate", json!({})).await["pressure_hpa"].clone();
    rig.call("self.relay.set", json!({ "on": true })).await;
    assert_eq!(pressure().await, 1006.5);
    rig.reload(&(using("relay", "line = 'GPIO17'\nlabel = 'the pump'") + &using("bmp280", "")));
    assert_eq!(
        rig.call("self.relay.get", json!({})).await,
        json!({ "on": true })
    );
    assert_eq!(pressure().await, 1006.5);
    rig.reload(&using("relay", "line = 'GPIO27'"));
    assert_eq!(
        rig.call("self.relay.get", json!({})).await,
        json!({ "on": false })
    );
}
