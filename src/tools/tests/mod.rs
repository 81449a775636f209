//! A door on simulated devices, and the tests that go through it.

mod executor;
pub mod http;
mod policy;
mod rules;

use std::sync::Arc;

use serde_json::Value;
use tokio::sync::mpsc;

use super::{Call, Door, Feed, LOCAL, Registry};
use crate::audio::{Endpoint, Gain};
use crate::config::{Field, Node, Problems, Source, Store};
use crate::devices::Surroundings;
use crate::devices::speaker::{Port, Request, Responder};

pub struct Rig {
    pub door: Arc<Door>,
    pub feed: Feed,
    /// What the daemon would be asked.
    pub speaker: mpsc::Receiver<(Request, Responder)>,
    pub surroundings: Surroundings,
    pub folder: tempfile::TempDir,
}

impl Rig {
    /// Every device is its twin.
    pub fn new(toml: &str) -> Self {
        Self::load(toml, true).unwrap_or_else(|problems| panic!("{problems}"))
    }

    /// The error is what `check` would print.
    pub fn load(toml: &str, simulate: bool) -> Result<Self, String> {
        let folder = tempfile::tempdir().unwrap();
        let (port, speaker) = Port::new();
        let store = Store::new(folder.path());
        let surroundings = Surroundings {
            store,
            simulate,
            playback: Endpoint::None,
            gain: Gain::default(),
            speaker: port.clone(),
        };
        let feed = Feed::default();
        let door = Door::new(
            read(toml, folder.path(), &surroundings, None)?,
            port,
            feed.clone(),
        );
        Ok(Self {
            door,
            feed,
            speaker,
            surroundings,
            folder,
        })
    }

    pub fn reload(&self, toml: &str) {
        self.door.replace(
            read(
                toml,
                self.folder.path(),
                &self.surroundings,
                Some(&self.door.registry()),
            )
            .unwrap(),
        );
    }

    /// The result, or the failure's JSON.
    pub async fn call(&self, tool: &str, arguments: Value) -> Value {
        self.call_as(LOCAL, tool, arguments).await
    }

    pub async fn call_as(&self, caller: &str, tool: &str, arguments: Value) -> Value {
        self.door
            .call(Call::new(caller, tool, arguments))
            .await
            .unwrap()
            .unwrap_or_else(|failure| failure.to_json())
    }
}

fn read(
    toml: &str,
    folder: &std::path::Path,
    surroundings: &Surroundings,
    previous: Option<&Registry>,
) -> Result<Registry, String> {
    let problems = Problems::default();
    let source = Source {
        name: "test.toml".into(),
        folder: folder.into(),
        text: toml.into(),
        used_at: None,
    };
    let registry = Node::parse(source, &problems).and_then(|node| {
        Registry::read(
            &[Field {
                key: "",
                node: &node,
                problems: &problems,
            }
            .open_table()?],
            surroundings,
            previous,
        )
    });
    registry
        .filter(|_| problems.errors() == 0)
        .ok_or_else(|| problems.to_string())
}
