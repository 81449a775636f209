//! Software gain, through a dispatcher. `tests/e2e/mixer.rs` has the tests with a card.

use serde_json::json;

use crate::audio::AudioDevice;
use crate::devices::DeviceSnapshot;
use crate::tools::tests::Rig;

fn core(settings: &str) -> String {
    format!("[[plugin]]\nuse = 'max98357a'\n[[plugin]]\nuse = 'core'\n{settings}")
}

async fn open_all(rig: &Rig) {
    for device in &rig.dispatcher.registry().devices {
        device.driver.open().await.unwrap();
    }
}

async fn started(settings: &str) -> Rig {
    let rig = Rig::load(&core(settings), false).unwrap();
    open_all(&rig).await;
    rig
}

async fn set_volume(rig: &Rig, volume: u8) {
    let arguments = json!({ "volume": volume });
    let answer = rig.call("self.audio_speaker.set_volume", arguments.clone());
    assert_eq!(answer.await, arguments);
}

fn snapshot(rig: &Rig, name: &str) -> DeviceSnapshot {
    let registry = rig.dispatcher.registry();
    let device = registry.devices.iter().find(|device| device.name == name);
    device.unwrap().driver.snapshot()
}

#[tokio::test]
async fn max_holds_before_any_volume_is_set() {
    let rig = started("max = 50").await;
    assert_eq!(rig.device_context.gain.amplitude(), 0.125);
}

#[tokio::test]
async fn the_gain_follows_a_reload_that_changes_max() {
    let rig = started("").await;

    for (max, level) in [(25, 0.25), (50, 0.5), (100, 1.0)] {
        rig.reload(&core(&format!("max = {max}")));
        open_all(&rig).await;
        assert_eq!(rig.device_context.gain.level(), level);
    }
}

#[tokio::test]
async fn a_stored_volume_is_scaled_to_a_new_max() {
    let rig = started("").await;
    set_volume(&rig, 50).await;

    rig.reload(&core("max = 50"));
    open_all(&rig).await;
    assert_eq!(rig.device_context.gain.level(), 0.25);
}

#[tokio::test]
async fn the_stored_volume_holds_in_software_while_the_card_is_away() {
    let mut rig = started("").await;
    set_volume(&rig, 50).await;
    rig.device_context.gain.release("volume");

    rig.device_context.playback = AudioDevice::Alsa("hw:NoSuchCard".into());
    rig.reload(&core("max = 50"));
    let answer = rig.call("self.audio_speaker.set_volume", json!({ "volume": 90 }));

    assert_eq!(answer.await["code"], "offline");
    assert_eq!(rig.device_context.gain.amplitude(), 0.25_f32.powi(3));
}

#[tokio::test]
async fn the_snapshot_shows_a_volume_and_a_mute_whichever_device_set_them() {
    let rig = started("").await;
    set_volume(&rig, 35).await;
    rig.call("self.audio_speaker.set_mute", json!({ "muted": true }))
        .await;

    for device in ["volume", "amplifier"] {
        assert_eq!(snapshot(&rig, device).volume, Some(35));
        assert_eq!(snapshot(&rig, device).muted, Some(true));
    }
}

#[tokio::test]
async fn a_twin_has_a_snapshot() {
    let rig = Rig::new(&core(""));
    set_volume(&rig, 35).await;

    assert_eq!(snapshot(&rig, "volume").volume, Some(35));
}

#[test]
fn a_preset_value_out_of_range_is_refused() {
    let toml = "[device.card]\nkind = 'mixer'\npreset.Speaker = 127";
    let report = Rig::load(toml, false).err().unwrap();

    assert!(report.contains("a number from 0 to 100"), "{report}");
}
