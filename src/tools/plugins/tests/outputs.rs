//! Outputs and boards: what reaches the line, the duty cycle or the bus.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::sleep;

use super::support::{peek, speaker_events, using};
use crate::tools::tests::Rig;

/// The plugin, and a tool for [`level`].
fn watched(plugin: &str, settings: &str, device: &str) -> Rig {
    let tool = format!(
        "[[tool]]
         name = 'level'
         description = 'Read.'
         steps = [{{ device = '{device}', as = 'level' }}]
         result.level = '{{{{ level }}}}'"
    );
    Rig::new(&(using(plugin, settings) + &tool))
}

/// The watched device's value. On paused time, the sleep ends once every rule has run.
async fn level(rig: &Rig) -> Value {
    sleep(Duration::from_millis(100)).await;
    rig.call("level", json!({})).await["level"].clone()
}

#[tokio::test(start_paused = true)]
async fn a_relay_switches_back_after_its_seconds_or_its_limit() {
    let rig = watched("relay", "line = 'GPIO17'\nmax_on = '10min'", "relay");
    for (arguments, seconds) in [
        (json!({ "on": true, "seconds": 30 }), 30),
        (json!({ "on": true }), 600),
    ] {
        assert_eq!(
            rig.call("self.relay.set", arguments).await,
            json!({ "on": true })
        );
        sleep(Duration::from_secs(seconds - 1)).await;
        assert_eq!(
            rig.call("self.relay.get", json!({})).await,
            json!({ "on": true })
        );
        sleep(Duration::from_secs(1)).await;
        assert_eq!(level(&rig).await, false);
    }
}

#[tokio::test(start_paused = true)]
async fn a_light_reads_back_every_brightness() {
    let rig = watched("dimmable-light", "pin = 18", "light");
    let mut duties = Vec::new();
    for brightness in 0..=100 {
        let set = json!({ "brightness": brightness });
        assert_eq!(
            rig.call("self.light.set_brightness", set.clone()).await,
            set
        );
        assert_eq!(rig.call("self.light.get_brightness", json!({})).await, set);
        duties.push(level(&rig).await.as_f64().unwrap());
    }
    assert!(duties.is_sorted_by(|a, b| a < b));
    // Middle grey.
    assert_eq!([duties[0], duties[50], duties[100]], [0.0, 18.4187, 100.0]);
}

#[tokio::test(start_paused = true)]
async fn a_servo_gets_the_pulse_for_its_angle() {
    let rig = watched(
        "servo",
        "chip = 0\nmin_pulse_us = 500\nmax_pulse_us = 2500\nmax_angle = 270",
        "servo",
    );
    for (degrees, percent_of_20_ms) in [(0, 2.5), (135, 7.5), (270, 12.5)] {
        rig.call("self.servo.set_angle", json!({ "degrees": degrees }))
            .await;
        assert_eq!(level(&rig).await, percent_of_20_ms);
    }
    assert_eq!(
        rig.call("self.servo.set_angle", json!({ "degrees": 271 }))
            .await["code"],
        "invalid_arguments"
    );
    rig.call("self.servo.release", json!({})).await;
    assert_eq!(level(&rig).await, 0);
}

#[tokio::test(start_paused = true)]
async fn pca9685_is_woken_and_gets_its_counts() {
    let rig = Rig::new(&(using("pca9685", "") + &peek("outputs_pwm")));
    let registers = async |at: u8, count: u8| {
        rig.call("peek", json!({ "at": at, "count": count })).await["bytes"].clone()
    };
    for (channel, percent, at, bytes) in [
        (0, 20, 0x06, [0, 0, 0x33, 0x03]),
        (15, 100, 0x42, [0, 0x10, 0, 0]),
        (15, 0, 0x42, [0, 0, 0, 0x10]),
    ] {
        rig.call(
            "self.outputs.set_duty",
            json!({ "channel": channel, "percent": percent }),
        )
        .await;
        assert_eq!(registers(at, 4).await, json!(bytes));
    }
    // The datasheet's example: 200 Hz is a prescale of 0x1E.
    assert_eq!(
        [registers(0xFE, 1).await, registers(0, 1).await],
        [json!([0x1E]), json!([0xA0])]
    );
}

#[tokio::test(start_paused = true)]
async fn a_state_led_follows_the_conversation() {
    for (settings, off, on) in [
        ("line = 'GPIO27'", json!(false), json!(true)),
        ("led = 'ACT'", json!(0), json!(255)),
    ] {
        let rig = watched(
            "state-led",
            &format!("{settings}\nlit = ['listening', 'thinking']"),
            "state_led",
        );
        let send = speaker_events(&rig);
        for (event, expected) in [
            ("start", &off),
            ("listening", &on),
            ("thinking", &on),
            ("speaking", &off),
        ] {
            send(event);
            assert_eq!(&level(&rig).await, expected, "{event}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn apa102_gets_a_frame_in_the_states_colour() {
    let mut rig = Rig::new(
        &(using(
            "apa102",
            "count = 2\nbrightness = 31\nlistening_colour = 0x112233",
        ) + &peek("state_lights")),
    );
    let send = speaker_events(&rig);
    for (event, state, muted, [blue, green, red]) in [
        ("listening", "listening", false, [0x33, 0x22, 0x11]),
        ("muted", "idle", true, [0, 0, 0xFF]),
        ("unmuted", "idle", false, [0, 0, 0]),
    ] {
        send(event);
        let (_, responder) = rig.speaker.recv().await.unwrap();
        responder
            .send(Ok(
                json!({ "state": state, "microphone": { "muted": muted } }),
            ))
            .unwrap();
        sleep(Duration::from_secs(1)).await;
        // The twin takes the first byte for a register's number.
        let frame = json!([0, 0, 0, 0xFF, blue, green, red, 0xFF, blue, green, red, 0]);
        assert_eq!(
            rig.call("peek", json!({ "at": 0, "count": 12 })).await["bytes"],
            frame
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_respeakers_button_taps_or_holds() {
    use crate::devices::Event;
    use crate::devices::speaker::Request::{Send, Talk};

    for (button, expected) in [
        ("tap", vec![Talk]),
        ("hold", vec![Talk, Send]),
        ("none", vec![]),
    ] {
        let mut rig = Rig::new(
            &(using("core", "") + &using("respeaker-2mic", &format!("button = '{button}'"))),
        );
        let (events, receiver) = tokio::sync::mpsc::channel(4);
        tokio::spawn(crate::tools::run_rules(
            rig.dispatcher.clone(),
            receiver,
            rig.feed.clone(),
        ));
        for name in ["press", "release"] {
            events
                .send(Event {
                    device: "hat_button".into(),
                    name: name.into(),
                    data: json!({}),
                    source: crate::devices::EventSource::Physical,
                })
                .await
                .unwrap();
        }
        sleep(Duration::from_secs(1)).await;
        let asked: Vec<_> = std::iter::from_fn(|| rig.speaker.try_recv().ok())
            .map(|(request, _)| request)
            .collect();
        assert_eq!(asked, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn the_max98357a_is_on_until_muted() {
    let rig = watched("max98357a", "shutdown_line = 'GPIO4'", "amplifier_power");
    assert_eq!(level(&rig).await, true);
    for muted in [true, false] {
        assert_eq!(
            rig.call("self.audio_speaker.set_mute", json!({ "muted": muted }))
                .await,
            json!({ "muted": muted })
        );
        assert_eq!(level(&rig).await, !muted);
    }
}
