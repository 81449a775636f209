//! Each sensor on known bytes. A twin answers only the command that the datasheet names.

use serde_json::{Value, json};

use super::support::{peek, tool_names, using};
use crate::tools::tests::Rig;

/// Calls the plugin's first tool. Its one device answers as `twin` says.
pub async fn call(plugin: &str, settings: &str, twin: &str, arguments: Value) -> Value {
    let registry = Rig::new(&using(plugin, settings)).dispatcher.registry();
    let device = &registry
        .devices
        .iter()
        .find(|device| !device.is_speaker())
        .unwrap()
        .name;
    let rig = Rig::new(&using(
        plugin,
        &format!("{settings}\ntwin.{device} = {twin}"),
    ));
    rig.call(&tool_names(&rig)[0], arguments).await
}

pub async fn measure(plugin: &str, settings: &str, replies: &[(&[u8], &[u8])]) -> Value {
    call(plugin, settings, &twin(replies), json!({})).await
}

fn twin(replies: &[(&[u8], &[u8])]) -> String {
    let replies: Vec<_> = replies
        .iter()
        .map(|(write, read)| format!("{{ write = {write:?}, read = {read:?} }}"))
        .collect();
    format!("[{}]", replies.join(", "))
}

fn climate(celsius: f64, humidity: f64) -> Value {
    json!({ "celsius": celsius, "humidity_percent": humidity })
}

const BAD_CHECKSUM: &str = "The sensor's checksum is wrong.";

#[tokio::test(start_paused = true)]
async fn sht3x_converts_readings_with_a_right_checksum() {
    let read = async |bytes: [u8; 6]| measure("sht3x", "", &[(&[0x24, 0x00], &bytes)]).await;
    // The datasheet's example of a checksum is 0x92 for 0xBEEF.
    assert_eq!(
        read([0xBE, 0xEF, 0x92, 0xBE, 0xEF, 0x92]).await,
        climate(85.5, 74.6)
    );
    assert_eq!(
        read([0x00, 0x00, 0x81, 0xFF, 0xFF, 0xAC]).await,
        climate(-45.0, 100.0)
    );
    assert_eq!(
        read([0xBE, 0xEF, 0x93, 0xBE, 0xEF, 0x92]).await["error"],
        BAD_CHECKSUM
    );
    assert_eq!(
        read([0xBE, 0xEF, 0x92, 0xBE, 0xEE, 0x92]).await["error"],
        BAD_CHECKSUM
    );
}

#[tokio::test(start_paused = true)]
async fn sht4x_converts_and_crops_readings_with_a_right_checksum() {
    let read = async |bytes: [u8; 6]| measure("sht4x", "", &[(&[0xFD], &bytes)]).await;
    assert_eq!(
        read([0xBE, 0xEF, 0x92, 0xBE, 0xEF, 0x92]).await,
        climate(85.5, 87.2)
    );
    // The formula runs from -6 to 119 percent, and is to be cropped.
    assert_eq!(
        read([0x00, 0x00, 0x81, 0xFF, 0xFF, 0xAC]).await,
        climate(-45.0, 100.0)
    );
    assert_eq!(
        read([0x00, 0x00, 0x81, 0x00, 0x00, 0x81]).await,
        climate(-45.0, 0.0)
    );
    assert_eq!(read([0xFF; 6]).await["error"], BAD_CHECKSUM);
}

#[tokio::test(start_paused = true)]
async fn aht20_splits_its_shared_byte_once_it_is_ready() {
    let read = async |bytes: [u8; 7]| measure("aht20", "", &[(&[0xAC, 0x33, 0x00], &bytes)]).await;
    // Humidity is 0x80008 and temperature 0x30000: they share the fourth byte.
    assert_eq!(
        read([0x1C, 0x80, 0x00, 0x83, 0x00, 0x00, 0xF4]).await,
        climate(-12.5, 50.0)
    );
    assert_eq!(
        read([0x1C, 0x80, 0x00, 0x83, 0x00, 0x01, 0xF4]).await["error"],
        BAD_CHECKSUM
    );
    assert_eq!(read([0x9C; 7]).await["code"], "timeout");
}

#[tokio::test(start_paused = true)]
async fn bh1750_gives_the_datasheets_example() {
    assert_eq!(
        measure("bh1750", "", &[(&[0x20], &[0x83, 0x90])]).await,
        json!({ "lux": 28067 })
    );
}

#[tokio::test]
async fn lm75_and_tmp102_follow_their_tables() {
    for (plugin, settings, word, celsius) in [
        ("lm75", "", 0x7D00_u16, 125.0),
        ("lm75", "", 0x197F, 25.0),
        ("lm75", "", 0xFF80, -0.5),
        ("lm75", "", 0xC900, -55.0),
        ("lm75", "resolution = 11", 0xC920, -54.875),
        ("tmp102", "", 0x7FF0, 127.9375),
        ("tmp102", "", 0xFFC0, -0.25),
        ("tmp102", "", 0xE700, -25.0),
        ("tmp102", "", 0x4B01, 150.0),
        ("tmp102", "", 0xE481, -55.0),
    ] {
        assert_eq!(
            measure(plugin, settings, &[(&[0], &word.to_be_bytes())]).await,
            json!({ "celsius": celsius })
        );
    }
}

#[tokio::test(start_paused = true)]
async fn ina219_gives_power_and_charge_within_its_range() {
    let read = async |settings, shunt: u16, bus: u16| {
        measure(
            "ina219",
            settings,
            &[(&[1], &shunt.to_be_bytes()), (&[2], &bus.to_be_bytes())],
        )
        .await
    };
    // The datasheet's worked example.
    assert_eq!(
        read("shunt_ohms = 0.002", 0x07D0, 0x5D98).await,
        json!({ "volts": 11.98, "amperes": 10.0, "watts": 119.8 })
    );
    assert_eq!(
        read("empty_volts = 3.0\nfull_volts = 4.2", 0xF060, 0x1E7A).await,
        json!({ "volts": 3.9, "amperes": -0.4, "watts": -1.56, "charge_percent": 75 })
    );
    assert_eq!(
        read("", 0x8300, 0).await["error"],
        "The current is beyond what this shunt can measure."
    );
}

#[tokio::test(start_paused = true)]
async fn ads1115_scales_its_reading_and_says_when_it_clips() {
    let read = async |settings, word: u16, arguments| {
        call(
            "ads1115",
            settings,
            &twin(&[(&[0], &word.to_be_bytes())]),
            arguments,
        )
        .await
    };
    assert_eq!(
        read("", 0x4000, json!({ "channel": 0 })).await,
        json!({ "volts": 2.048, "clipped": false })
    );
    assert_eq!(
        read("", 0xFFFF, json!({ "channel": 0 })).await["volts"],
        -0.000125
    );
    let clipped = read(
        "full_scale = 0.256",
        0x8000,
        json!({ "channel": 2, "against": 3 }),
    )
    .await;
    assert_eq!(clipped, json!({ "volts": -0.256, "clipped": true }));
    assert_eq!(
        read("", 0, json!({ "channel": 2, "against": 1 })).await["code"],
        "invalid_arguments"
    );
}

#[tokio::test(start_paused = true)]
async fn ads1115_writes_its_configuration_register() {
    for (full_scale, arguments, register) in [
        (2.048, json!({ "channel": 0, "against": 1 }), 0x8583),
        (4.096, json!({ "channel": 0 }), 0xC383),
        (6.144, json!({ "channel": 3 }), 0xF183),
        (0.256, json!({ "channel": 1, "against": 3 }), 0xAB83_u16),
    ] {
        let rig = Rig::new(
            &(using("ads1115", &format!("full_scale = {full_scale}")) + &peek("adc_voltage")),
        );
        rig.call("self.adc.get_voltage", arguments).await;
        assert_eq!(
            rig.call("peek", json!({ "at": 1, "count": 2 })).await["bytes"],
            json!(register.to_be_bytes())
        );
    }
}

#[tokio::test(start_paused = true)]
async fn scd4x_converts_a_new_reading_with_a_right_checksum() {
    const READY: [u8; 3] = [0x80, 0x06, 0x04];
    let read = async |ready: [u8; 3], data: [u8; 9]| {
        measure(
            "scd4x",
            "",
            &[(&[0xE4, 0xB8], &ready), (&[0xEC, 0x05], &data)],
        )
        .await
    };
    // The datasheet's example words: 500 ppm, 25 degrees, 37 percent.
    let mut example = [0x01, 0xF4, 0x33, 0x66, 0x67, 0xA2, 0x5E, 0xB9, 0x3C];
    assert_eq!(
        read(READY, example).await,
        json!({ "co2_ppm": 500, "celsius": 25.0, "humidity_percent": 37.0 })
    );
    assert_eq!(read([0x80, 0x00, 0xA2], example).await["code"], "timeout");
    example[3..6].copy_from_slice(&[0x00, 0x00, 0x81]);
    assert_eq!(read(READY, example).await["celsius"], -45.0);
    example[8] ^= 1;
    assert_eq!(read(READY, example).await["error"], BAD_CHECKSUM);
}
