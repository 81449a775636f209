//! What the stand-in knows of the connected speaker: its entities, its run and its playback.

use prost::DecodeError;
use serde_json::Value;
use tokio::sync::mpsc;

use crate::backend::home_assistant::api::{
    ActionCommand, ActionInfo, ActionResult, Argument, Audio, BinarySensorInfo, BinarySensorState,
    ButtonCommand, ButtonInfo, EventInfo, EventState, ListDone, Message, NumberCommand, NumberInfo,
    NumberState, Pair, PlaybackFinished, RunEvent, RunEventKind, RunRequest, RunResponse,
    SelectCommand, SelectInfo, SelectState, SensorInfo, SensorState, SwitchCommand, SwitchInfo,
    SwitchState, TextSensorInfo, TextSensorState, Typed,
};
use crate::backend::home_assistant::slug;
use crate::config::as_text;
use crate::config::json::members;

/// An entity or an action.
pub struct Listed {
    pub name: String,
    pub kind: &'static str,
    key: u32,
    /// An action's parameters.
    pub parameters: Vec<String>,
}

/// An utterance, and what is made of it.
#[derive(Default)]
pub struct Run {
    pub samples: usize,
    pub has_ended: bool,
    pub is_recognised: bool,
}

pub struct Device {
    outbox: mpsc::UnboundedSender<Message>,
    pub listed: Vec<Listed>,
    pub is_ready: bool,
    pub run: Option<Run>,
    pub is_playing: bool,
    /// The key of each command that has had neither an answer nor a state yet. An action has 0.
    pub awaited: Vec<u32>,
    /// What the microphone has sent, until it is taken.
    pub audio: Vec<i16>,
    last_call_id: u32,
}

impl Device {
    pub fn new(outbox: mpsc::UnboundedSender<Message>) -> Self {
        Self {
            outbox,
            listed: Vec::new(),
            is_ready: false,
            run: None,
            is_playing: false,
            awaited: Vec::new(),
            audio: Vec::new(),
            last_call_id: 0,
        }
    }

    pub fn send(&self, body: &impl Typed) {
        // If the connection has ended, an event says so.
        let _ = self.outbox.send(body.pack());
    }

    pub fn send_event(&self, kind: RunEventKind, data: &[(&str, &str)]) {
        let pairs = data.iter().map(|(name, value)| Pair {
            name: (*name).to_owned(),
            value: (*value).to_owned(),
        });
        self.send(&RunEvent {
            kind: kind.into(),
            data: pairs.collect(),
        });
    }

    /// Sets an entity to the first argument, or runs an action. It returns whether there is one.
    pub fn call(&mut self, name: &str, arguments: &Value) -> bool {
        let name = slug(name.trim_start_matches("self."), "_");
        let Some(listed) = self.listed.iter().find(|listed| listed.name == name) else {
            return false;
        };
        let key = listed.key;
        let first = members(arguments).next().map(|(_, value)| argument(value));
        let first = first.unwrap_or_default();

        match listed.kind {
            "switch" => self.send(&SwitchCommand {
                key,
                value: first.boolean,
            }),
            "number" => self.send(&NumberCommand {
                key,
                value: first.float,
            }),
            "select" => self.send(&SelectCommand {
                key,
                option: first.text,
            }),
            "button" => self.send(&ButtonCommand { key }),
            "action" => self.send(&ActionCommand {
                key,
                arguments: listed
                    .parameters
                    .iter()
                    .map(|name| argument(&arguments[name]))
                    .collect(),
                call_id: self.last_call_id + 1,
                wants_data: true,
            }),
            _ => return false,
        }

        match listed.kind {
            "action" => self.awaited.push(0),
            "button" => {}
            _ => self.awaited.push(key),
        }
        self.last_call_id += 1;
        true
    }

    /// Takes a message from the speaker, and gives a line about it if it is news.
    pub fn handle(&mut self, message: &Message) -> Result<Option<String>, DecodeError> {
        Ok(match message.id {
            ListDone::ID => {
                self.is_ready = true;
                let names: Vec<_> = self.listed.iter().map(|listed| &*listed.name).collect();
                Some(format!("<- tools: {}", names.join(", ")))
            }
            RunRequest::ID => Some(self.handle_run(&message.decode()?)),
            Audio::ID => {
                self.handle_audio(&message.decode()?);
                None
            }
            PlaybackFinished::ID => {
                self.is_playing = false;
                let is_success = message.decode::<PlaybackFinished>()?.is_success;
                Some(format!(
                    "<- {}",
                    if is_success {
                        "played"
                    } else {
                        "not played to its end"
                    }
                ))
            }
            ActionResult::ID => {
                let result: ActionResult = message.decode()?;
                self.settle(0);
                let json = String::from_utf8_lossy(&result.json);
                Some(format!("<- answer: {json}{}", result.error))
            }
            _ => {
                self.listed.extend(read_listed(message)?);
                read_state(message)?.and_then(|(key, state)| self.handle_state(key, &state))
            }
        })
    }

    fn handle_run(&mut self, request: &RunRequest) -> String {
        self.run = request.is_start.then(Run::default);
        if !request.is_start {
            return "<- abort".to_owned();
        }

        self.send(&RunResponse::default());
        self.send_event(RunEventKind::Start, &[]);
        format!("<- listening {}", request.wake_phrase)
            .trim_end()
            .to_owned()
    }

    fn handle_audio(&mut self, audio: &Audio) {
        let (pairs, _) = audio.data.as_chunks();
        self.audio
            .extend(pairs.iter().map(|pair| i16::from_le_bytes(*pair)));

        if let Some(run) = &mut self.run {
            run.samples += pairs.len();
            run.has_ended |= audio.is_end;
        }
    }

    fn handle_state(&mut self, key: u32, state: &str) -> Option<String> {
        self.settle(key);
        let listed = self.listed.iter().find(|listed| listed.key == key)?;
        Some(format!("<- {}: {state}", listed.name))
    }

    fn settle(&mut self, key: u32) {
        if let Some(index) = self.awaited.iter().position(|awaited| *awaited == key) {
            self.awaited.remove(index);
        }
    }
}

/// Fills every member, as the speaker reads the one that its parameter's type names.
fn argument(value: &Value) -> Argument {
    let items = value.as_array().into_iter().flatten();
    let items: Vec<_> = items.map(argument).collect();
    let number = value.as_f64().unwrap_or_default();

    Argument {
        boolean: value == true,
        float: number as f32,
        integer: number as i32,
        text: if value.is_null() {
            String::new()
        } else {
            as_text(value).into_owned()
        },
        booleans: items.iter().map(|item| item.boolean).collect(),
        integers: items.iter().map(|item| item.integer).collect(),
        floats: items.iter().map(|item| item.float).collect(),
        texts: items.into_iter().map(|item| item.text).collect(),
    }
}

fn read_listed(message: &Message) -> Result<Option<Listed>, DecodeError> {
    let kind = match message.id {
        SwitchInfo::ID => "switch",
        NumberInfo::ID => "number",
        SelectInfo::ID => "select",
        ButtonInfo::ID => "button",
        EventInfo::ID => "event",
        SensorInfo::ID | BinarySensorInfo::ID | TextSensorInfo::ID => "sensor",
        ActionInfo::ID => {
            let ActionInfo {
                name,
                key,
                parameters,
                ..
            } = message.decode()?;
            let parameters = parameters.into_iter().map(|it| it.name).collect();
            return Ok(Some(Listed {
                name,
                kind: "action",
                key,
                parameters,
            }));
        }
        _ => return Ok(None),
    };

    // Every entity's message begins as a button's does.
    let ButtonInfo { object_id, key, .. } = message.decode()?;
    Ok(Some(Listed {
        name: object_id,
        kind,
        key,
        parameters: Vec::new(),
    }))
}

/// An entity's key, and its state in words.
fn read_state(message: &Message) -> Result<Option<(u32, String)>, DecodeError> {
    let (key, is_missing, value) = match message.id {
        SwitchState::ID => {
            let state: SwitchState = message.decode()?;
            (state.key, state.is_missing, state.value.to_string())
        }
        SelectState::ID => {
            let state: SelectState = message.decode()?;
            (state.key, false, state.option)
        }
        BinarySensorState::ID => {
            let state: BinarySensorState = message.decode()?;
            (state.key, state.is_missing, state.value.to_string())
        }
        NumberState::ID | SensorState::ID => {
            let state: SensorState = message.decode()?;
            (state.key, state.is_missing, state.value.to_string())
        }
        TextSensorState::ID => {
            let state: TextSensorState = message.decode()?;
            (state.key, state.is_missing, state.value)
        }
        EventState::ID => {
            let state: EventState = message.decode()?;
            (state.key, false, state.name)
        }
        _ => return Ok(None),
    };
    Ok(Some((
        key,
        if is_missing {
            "unknown".to_owned()
        } else {
            value
        },
    )))
}
