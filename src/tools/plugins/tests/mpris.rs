//! The plugin `mpris`, against mpv on a private bus.

use serde_json::json;

use super::bus::{Bus, Service, eventually};
use super::support::speaker_events;
use crate::tools::tests::Rig;

const PLAYER: [&str; 2] = ["/org/mpris/MediaPlayer2", "org.mpris.MediaPlayer2.Player"];

/// mpv, playing the first of two silent files.
async fn mpv(bus: &mut Bus) -> Service {
    let tracks = ["first.wav", "second.wav"].map(|name| bus.folder.path().join(name));
    for track in &tracks {
        let format = hound::WavSpec {
            channels: 1,
            sample_rate: 8000,
            bits_per_sample: 8,
            sample_format: hound::SampleFormat::Int,
        };
        let mut file = hound::WavWriter::create(track, format).unwrap();
        for _ in 0..8000 * 120 {
            file.write_sample(0_i8).unwrap();
        }
    }
    let options = [
        "--no-config",
        "--script=/etc/mpv/scripts/mpris.so",
        "--ao=null",
        "--no-video",
    ];
    let arguments = [
        &options[..],
        &tracks.each_ref().map(|track| track.to_str().unwrap()),
    ]
    .concat();
    let player = bus
        .serve("org.mpris.MediaPlayer2.mpv", "mpv", &arguments)
        .await;
    becomes(&player, "PlaybackStatus", "'Playing'").await;
    player
}

async fn becomes(player: &Service, property: &str, value: &str) {
    eventually(&format!("{property} {value}"), async || {
        player
            .get(PLAYER[0], PLAYER[1], property)
            .starts_with(value)
    })
    .await;
}

/// Sends an event, and waits until its rule has run.
async fn after(rig: &Rig, send: &impl Fn(&str), event: &str) {
    send(event);
    for _ in 0..8 {
        tokio::task::yield_now().await;
    }
    eventually("the rule", async || rig.dispatcher.load() == (0, 0)).await;
}

#[tokio::test]
async fn mpris_drives_a_player_that_comes_late() {
    let mut bus = Bus::start().await;
    let rig = Rig::load(&bus.using("mpris", ""), false).unwrap();
    let call = async |tool: &str| rig.call(&format!("self.music.{tool}"), json!({})).await;
    let absent = call("play").await;
    assert_eq!(absent["code"], "offline");
    assert_eq!(absent["outcome"], "not_run");

    let player = mpv(&mut bus).await;
    let first = json!({ "state": "playing", "title": "first.wav", "seconds": 120 });
    eventually("the first track", async || {
        call("now_playing").await == first
    })
    .await;
    assert_eq!(call("pause").await, json!({ "ok": true }));
    becomes(&player, "PlaybackStatus", "'Paused'").await;
    call("play").await;
    becomes(&player, "PlaybackStatus", "'Playing'").await;
    for (tool, title) in [("next", "second.wav"), ("previous", "first.wav")] {
        call(tool).await;
        eventually(title, async || call("now_playing").await["title"] == title).await;
    }
}

#[tokio::test]
async fn music_pauses_for_a_conversation_unless_the_user_stops_it() {
    let mut bus = Bus::start().await;
    let player = mpv(&mut bus).await;
    let rig = Rig::load(
        &bus.using("mpris", "player = 'mpv'\nduring_conversation = 'pause'"),
        false,
    )
    .unwrap();
    let send = speaker_events(&rig);
    after(&rig, &send, "listening").await;
    becomes(&player, "PlaybackStatus", "'Paused'").await;
    after(&rig, &send, "speaking").await;
    assert_eq!(
        rig.call("self.music.now_playing", json!({})).await["state"],
        "playing"
    );
    after(&rig, &send, "idle").await;
    becomes(&player, "PlaybackStatus", "'Playing'").await;

    after(&rig, &send, "listening").await;
    becomes(&player, "PlaybackStatus", "'Paused'").await;
    rig.call("self.music.pause", json!({})).await;
    for event in ["speaking", "idle", "listening", "idle"] {
        after(&rig, &send, event).await;
    }
    assert_eq!(
        rig.call("self.music.now_playing", json!({})).await["state"],
        "paused"
    );
}

#[tokio::test]
async fn lowered_music_returns_unless_somebody_changed_its_volume() {
    let mut bus = Bus::start().await;
    let player = mpv(&mut bus).await;
    let rig = Rig::load(
        &bus.using("mpris", "during_conversation = 'lower'\nlower_to = 25"),
        false,
    )
    .unwrap();
    let send = speaker_events(&rig);
    for (event, volume) in [
        ("listening", "0.25"),
        ("speaking", "0.25"),
        ("idle", "1.0"),
        ("listening", "0.25"),
    ] {
        after(&rig, &send, event).await;
        becomes(&player, "Volume", volume).await;
    }
    player.call(
        PLAYER[0],
        "org.freedesktop.DBus.Properties.Set",
        &[PLAYER[1], "Volume", "<0.5>"],
    );
    becomes(&player, "Volume", "0.5").await;
    after(&rig, &send, "idle").await;
    after(&rig, &send, "listening").await;
    becomes(&player, "Volume", "0.125").await;
}

#[tokio::test]
async fn music_returns_between_turns_where_the_speaker_always_listens_and_after_a_restart() {
    let mut bus = Bus::start().await;
    let player = mpv(&mut bus).await;
    let toml = bus.using("mpris", "during_conversation = 'lower'\nlower_to = 25");
    let rig = Rig::load(&toml, false).unwrap();
    let send = speaker_events(&rig);
    for (event, volume) in [
        ("thinking", "0.25"),
        ("listening always", "1.0"),
        ("speaking", "0.25"),
    ] {
        after(&rig, &send, event).await;
        becomes(&player, "Volume", volume).await;
    }
    // Without the plugin for a moment, its devices keep only what they stored.
    rig.reload("");
    rig.reload(&toml);
    after(&rig, &send, "start").await;
    becomes(&player, "Volume", "1.0").await;
}
