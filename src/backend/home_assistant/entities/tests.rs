//! What tools become, and how their states are kept, on twins and virtual time.

use std::time::Duration;

use serde_json::json;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::action::answer;
use super::names::{control_name, sensor_name};
use super::{Entities, OwnControls, TuningControls, Update};
use crate::audio::{Gain, MicrophoneTuning, WakeWords};
use crate::backend::home_assistant::api::*;
use crate::backend::home_assistant::stored::Storage;
use crate::backend::tool_host::ToolHost;
use crate::devices::{EVENT_QUEUE, Event, EventSource};
use crate::tools::tests::Rig;
use crate::tools::{CLOUD, Call, LOCAL, run_rules};

const POLL: Duration = Duration::from_secs(30);
const LAMP: &str = "[[plugin]]\nuse = 'relay'\nname = 'lamp'\nline = 'GPIO17'\n";

struct Mirror {
    rig: Rig,
    gain: Gain,
    entities: Entities,
}

impl Mirror {
    /// A client has connected, and the first readings are in.
    async fn new(toml: &str) -> Self {
        let rig = Rig::new(toml);
        let tools = ToolHost::new(rig.dispatcher.clone(), CLOUD);
        let gain = Gain::default();
        let storage = Storage::in_memory();
        let own = OwnControls::new(tools.clone(), gain.add_limit(), storage.clone());
        let tuning = TuningControls::new(
            tools.clone(),
            MicrophoneTuning::default(),
            WakeWords::default(),
            storage.clone(),
        );

        let entities = Entities::new(tools, own, tuning, storage, POLL);
        let mut mirror = Self {
            rig,
            gain,
            entities,
        };
        mirror.entities.set_watched(true);
        mirror.run_for(Duration::from_secs(2)).await;
        mirror.entities.take_updates();
        mirror
    }

    async fn run_for(&mut self, duration: Duration) {
        let work = async {
            loop {
                self.entities.work().await;
            }
        };
        let _: Result<(), _> = timeout(duration, work).await;
    }

    fn listed<T: Typed>(&self) -> Vec<T> {
        let listed = self.entities.list().filter(|message| message.id == T::ID);
        listed.map(|message| message.decode().unwrap()).collect()
    }

    fn action_names(&self) -> Vec<String> {
        self.listed::<ActionInfo>()
            .into_iter()
            .map(|info| info.name)
            .collect()
    }

    /// The messages of one type that follow within two seconds.
    async fn updates<T: Typed>(&mut self) -> Vec<T> {
        self.run_for(Duration::from_secs(2)).await;
        let updates = self.entities.take_updates().into_iter();
        let messages = updates.map(|(Update::State(message) | Update::Answer(_, message))| message);
        let messages = messages.filter(|message| message.id == T::ID);
        messages.map(|message| message.decode().unwrap()).collect()
    }

    fn switch(&mut self, name: &str, value: bool) {
        let switches = self.listed::<SwitchInfo>();
        let key = switches.iter().find(|info| info.name == name).unwrap().key;
        self.entities
            .command(&EntityCommand::Switch(SwitchCommand { key, value }));
    }

    fn calls(&self, tool: &str, code: &str) -> u64 {
        let statistics = self.rig.dispatcher.call_statistics();
        let count = statistics.get(tool).and_then(|tool| tool.codes.get(code));
        count.copied().unwrap_or(0)
    }
}

fn tool(name: &str, keys: &str) -> String {
    format!("[[tool]]\nname = '{name}'\ndescription = 'd'\n{keys}\n")
}

#[test]
fn names_read_as_a_person_would_say_them() {
    assert_eq!(control_name("self.lamp.set"), "Lamp");
    assert_eq!(
        control_name("self.desk_lamp.set_brightness"),
        "Desk lamp brightness"
    );
    assert_eq!(control_name("self.reboot"), "Reboot");
    assert_eq!(
        sensor_name("self.room.get_climate", "celsius"),
        "Room temperature"
    );
    assert_eq!(sensor_name("self.room.get_climate", "co2_ppm"), "Room co2");
}

#[tokio::test(start_paused = true)]
async fn a_switch_follows_what_another_caller_did_without_waiting_for_the_next_round() {
    let mut mirror = Mirror::new(LAMP).await;
    let call = Call::new(LOCAL, "self.lamp.set", json!({ "on": true }));
    mirror.rig.dispatcher.call(call).await.unwrap().unwrap();

    assert!(mirror.updates::<SwitchState>().await[0].value);
}

#[tokio::test(start_paused = true)]
async fn a_full_queue_of_presses_is_passed_on_whole() {
    let mut mirror = Mirror::new("[device.bell]\nkind = 'gpio'\nline = 'GPIO4'\n").await;
    let press = Event {
        device: "bell".to_owned(),
        name: "press".to_owned(),
        data: json!({}),
        source: EventSource::Physical,
    };
    let (events, queue) = mpsc::channel(EVENT_QUEUE);
    while events.try_send(press.clone()).is_ok() {}
    drop(events);

    let Rig {
        dispatcher, feed, ..
    } = &mirror.rig;
    run_rules(dispatcher.clone(), queue, feed.clone()).await;

    assert_eq!(mirror.updates::<EventState>().await.len(), EVENT_QUEUE);
}

#[tokio::test(start_paused = true)]
async fn a_refused_switch_flips_back() {
    let mut mirror = Mirror::new(&format!("[caller.cloud]\nrate = '1/min'\n{LAMP}")).await;
    mirror.switch("Lamp", true);
    assert!(mirror.updates::<SwitchState>().await[0].value);

    mirror.switch("Lamp", false);
    assert!(mirror.updates::<SwitchState>().await[0].value);
    assert_eq!(mirror.calls("self.lamp.set", "rate_limited"), 1);
}

#[tokio::test(start_paused = true)]
async fn a_dangerous_tool_and_a_users_tool_are_only_actions() {
    let switch = "params.on.type = 'boolean'\nresult.ok = true";
    let door = tool("self.door.set", &format!("risk = 'dangerous'\n{switch}"));
    let debug = tool("self.debug.set", &format!("audience = 'user'\n{switch}"));
    let mirror = Mirror::new(&(door + &debug)).await;

    assert_eq!(mirror.action_names(), ["door_set", "debug_set"]);
    assert_eq!(mirror.listed::<SwitchInfo>().len(), 1, "only the mute");
}

#[tokio::test(start_paused = true)]
async fn a_reader_that_would_be_noticed_is_never_called_unasked() {
    let spoken = tool(
        "spoken",
        "risk = 'read'\nresult.a = 1\nsay_before = 'Hello'",
    );
    let rationed = tool("rationed", "risk = 'read'\nresult.a = 1\nrate = '1/h'");
    let mirror = Mirror::new(&(spoken + &rationed)).await;

    assert_eq!(mirror.action_names(), ["spoken", "rationed"]);
    assert!(mirror.rig.dispatcher.call_statistics().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_reader_that_gives_only_a_list_is_read_once() {
    let mut mirror = Mirror::new(&tool("list", "risk = 'read'\nresult.all = '{{ [1] }}'")).await;
    mirror.run_for(POLL * 3).await;

    assert_eq!(mirror.calls("list", "ok"), 1);
}

#[tokio::test(start_paused = true)]
async fn nothing_is_read_while_nobody_watches() {
    let mut mirror = Mirror::new(LAMP).await;
    mirror.run_for(POLL).await;
    assert_eq!(mirror.calls("self.lamp.get", "ok"), 2);

    mirror.entities.set_watched(false);
    mirror.run_for(POLL * 3).await;
    assert_eq!(mirror.calls("self.lamp.get", "ok"), 2);
}

#[tokio::test(start_paused = true)]
async fn a_sensor_that_fails_keeps_its_entity_and_shows_as_unknown() {
    let steps =
        "steps = [{ device = 'lamp', as = 'on' }, { require = '{{ not on }}', error = 'No.' }]";
    let sensor = tool(
        "self.room.get",
        &format!("risk = 'read'\n{steps}\nresult.celsius = 21.5"),
    );
    let mut mirror = Mirror::new(&format!("{LAMP}{sensor}")).await;
    let edition = mirror.entities.edition();

    mirror.switch("Lamp", true);
    mirror.run_for(POLL).await;
    assert!(mirror.updates::<SensorState>().await[0].is_missing);
    assert_eq!(mirror.entities.edition(), edition);
}

#[tokio::test(start_paused = true)]
async fn a_control_does_not_take_the_state_of_another() {
    let set = |name| tool(name, "params.on.type = 'boolean'\nresult.ok = true");
    let get = tool("self.fan.get", "risk = 'read'\nresult.on = true");
    let mirror = Mirror::new(&(set("self.fan.set") + &set("self.fan.set_light") + &get)).await;

    let switches = mirror.listed::<SwitchInfo>();
    assert!(!switches[1].has_assumed_state);
    assert!(switches[2].has_assumed_state);
}

#[tokio::test(start_paused = true)]
async fn no_tool_takes_the_name_of_another_entity() {
    let mirror = Mirror::new(&tool(
        "self.mute.set",
        "params.on.type = 'boolean'\nresult.ok = true",
    ))
    .await;

    assert_eq!(
        mirror.listed::<SwitchInfo>()[1].name,
        "Mute (self.mute.set)"
    );
}

#[tokio::test(start_paused = true)]
async fn without_a_mixer_the_volume_is_lowered_in_software() {
    let mut mirror = Mirror::new("").await;
    mirror.entities.set_volume(50.0);
    mirror.entities.set_volume(f32::NAN);

    assert_eq!(mirror.gain.amplitude(), 0.125);
}

#[tokio::test(start_paused = true)]
async fn the_policy_holds_for_the_speakers_own_controls() {
    let mut mirror = Mirror::new("[caller.cloud]\nmax_risk = 'read'").await;
    mirror.entities.set_volume(0.0);
    mirror.switch("Mute", true);

    assert_eq!(mirror.gain.amplitude(), 1.0);
    assert_eq!(mirror.calls("builtin.set_volume", "denied"), 1);
    assert_eq!(mirror.calls("builtin.mute_microphone", "denied"), 1);
}

#[test]
fn a_result_that_fits_no_frame_says_that_the_tool_has_run() {
    let result = json!({ "text": "x".repeat(70_000) });
    let answer: ActionResult = answer(1, true, Ok(Ok(result))).decode().unwrap();

    assert!(!answer.is_success);
    assert!(answer.error.starts_with("The tool has run"));
}
