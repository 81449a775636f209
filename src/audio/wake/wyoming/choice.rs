//! Chooses which of a server's models to ask for.
//!
//! A server takes audio for a word that it does not have, and says nothing. wyoming-openwakeword 2
//! knows a model only by its exact name, and listens for `okay_nabu` in place of any other. So a
//! name is always looked up in the server's own list, and sent as that list spells it.

use serde_json::Value;

use super::error::Fault;
use crate::config::excerpt;
use crate::config::json::text;

/// What to ask a server for.
#[derive(Debug)]
pub enum Choice {
    Named(String),
    /// No name: the server has a default.
    ServerDefault,
    /// No name, although the server may have no default.
    Doubtful(Fault),
}

/// Chooses from the server's `info` event. `wanted` is the name in the configuration.
pub fn choose(info: &Value, wanted: Option<&str>) -> Result<Choice, Fault> {
    let programs = list(&info["wake"]);
    if programs.is_empty() {
        return Err(Fault::NoWakeService);
    }
    let models = programs.iter().flat_map(|program| list(&program["models"]));
    let models: Vec<&Value> = models.filter(|model| model["name"].is_string()).collect();
    let names: Vec<&str> = models.iter().map(|model| text(&model["name"])).collect();
    let offered = excerpt(&names.join(", "));

    match (wanted, &names[..]) {
        (Some(name), []) | (None, &[name]) => Ok(Choice::Named(name.to_owned())),
        (Some(name), _) => match find(&models, name) {
            Some(model) => Ok(Choice::Named(text(&model["name"]).to_owned())),
            None => Err(Fault::UnknownName {
                name: name.to_owned(),
                offered,
            }),
        },
        (None, _) if programs.iter().all(has_default) => Ok(Choice::ServerDefault),
        (None, _) => Ok(Choice::Doubtful(Fault::NameNeeded { offered })),
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Whether a program listens for something when it is given no name. Before version 2,
/// wyoming-openwakeword does so only for the models that it was told to preload.
fn has_default(program: &Value) -> bool {
    let major_version = text(&program["version"]).split('.').next();
    program["name"] != "openwakeword" || !matches!(major_version, Some("" | "1"))
}

/// The model of exactly this name, or else one whose name or phrase is spelt like it.
fn find<'a>(models: &[&'a Value], wanted: &str) -> Option<&'a Value> {
    let plain = plain_spelling(wanted);
    let spelt_alike = |member: &str| {
        let is_alike = |model: &&&Value| plain_spelling(text(&model[member])) == plain;
        models.iter().find(is_alike).filter(|_| !plain.is_empty())
    };

    let exact = models.iter().find(|model| model["name"] == wanted);
    let found = exact.or_else(|| spelt_alike("name"));
    found.or_else(|| spelt_alike("phrase")).copied()
}

/// One spelling for `ok_nabu_v0.1`, `okay_nabu` and "Okay Nabu", which are all the same word.
fn plain_spelling(name: &str) -> String {
    let name = name.trim().to_lowercase();
    let is_version =
        |suffix: &str| !suffix.is_empty() && suffix.chars().all(|c| c.is_ascii_digit() || c == '.');
    let name = match name.rsplit_once("_v") {
        Some((stem, suffix)) if is_version(suffix) => stem,
        _ => &name,
    };

    let words = name.split(|c: char| !c.is_alphanumeric());
    words
        .map(|word| if word == "ok" { "okay" } else { word })
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn openwakeword(version: Option<&str>, names: &[&str]) -> Value {
        let models: Value = names.iter().map(|name| json!({ "name": name })).collect();
        json!({ "wake": [{ "name": "openwakeword", "version": version, "models": models }] })
    }

    fn version_1() -> Value {
        openwakeword(None, &["ok_nabu_v0.1", "hey_jarvis_v0.1"])
    }

    fn version_2() -> Value {
        openwakeword(Some("2.1.0"), &["okay_nabu", "hey_jarvis"])
    }

    fn name_sent(info: &Value, wanted: Option<&str>) -> String {
        match choose(info, wanted) {
            Ok(Choice::Named(name)) => name,
            other => panic!("{wanted:?} gave {other:?}"),
        }
    }

    #[test]
    fn any_spelling_is_sent_as_the_server_spells_it() {
        for wanted in [
            "okay_nabu",
            "ok_nabu",
            "ok_nabu_v0.1",
            " Okay Nabu ",
            "OK-Nabu",
        ] {
            assert_eq!(name_sent(&version_1(), Some(wanted)), "ok_nabu_v0.1");
            assert_eq!(name_sent(&version_2(), Some(wanted)), "okay_nabu");
        }
    }

    #[test]
    fn an_exact_name_goes_before_one_that_is_spelt_like_it() {
        let info = openwakeword(None, &["alexa_v0.1", "alexa_v0.2"]);
        assert_eq!(name_sent(&info, Some("alexa_v0.2")), "alexa_v0.2");
    }

    #[test]
    fn a_model_is_found_by_its_phrase() {
        let models = json!([{ "name": "a" }, { "name": "b", "phrase": "你好小智" }]);
        let info = json!({ "wake": [{ "models": models }] });
        assert_eq!(name_sent(&info, Some("你好 小智")), "b");
    }

    #[test]
    fn an_unknown_name_is_refused_with_those_on_offer() {
        for wanted in ["hey", "jarvis", ""] {
            assert_eq!(
                choose(&version_2(), Some(wanted)).unwrap_err().to_string(),
                format!("has no model {wanted:?}, only okay_nabu, hey_jarvis")
            );
        }
    }

    #[test]
    fn without_a_name_the_only_model_is_asked_for() {
        assert_eq!(
            name_sent(&openwakeword(None, &["alexa_v0.1"]), None),
            "alexa_v0.1"
        );
    }

    #[test]
    fn without_a_name_only_a_server_with_no_default_is_doubted() {
        assert!(matches!(
            choose(&version_1(), None),
            Ok(Choice::Doubtful(_))
        ));
        assert!(matches!(
            choose(&version_2(), None),
            Ok(Choice::ServerDefault)
        ));
    }
}
