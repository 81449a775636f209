//! Each sensor on known bytes. A twin answers only the command that the datasheet names.

use serde_json::{Value, json};

use super::{tool_names, using};
use crate::tools::tests::Rig;

/// Calls the plugin's first tool. Its one device answers as `twin` says.
async fn call(plugin: &str, settings: &str, twin: &str, arguments: Value) -> Value {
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

async fn measure(plugin: &str, settings: &str, replies: &[(&[u8], &[u8])]) -> Value {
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
async fn sht3x() {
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
async fn sht4x() {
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
async fn aht20() {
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

/// The calibration in the BMP280 datasheet's worked example.
const T: [i64; 3] = [27504, 26435, -1000];
const P: [i64; 9] = [36477, -10685, 3024, 2855, 140, -7, 15500, -14600, 6000];

async fn bosch(
    plugin: &str,
    id: u8,
    h: [i64; 6],
    [pressure, temperature, humidity]: [i64; 3],
) -> Value {
    let mut first: Vec<u8> = T
        .iter()
        .chain(&P)
        .flat_map(|word| (*word as u16).to_le_bytes())
        .collect();
    first.extend([0, h[0] as u8]);
    let second = [
        h[1],
        h[1] >> 8,
        h[2],
        h[3] >> 4,
        h[3] & 15 | h[4] << 4,
        h[4] >> 4,
        h[5],
    ]
    .map(|byte| byte as u8);
    let data = (pressure << 44 | temperature << 20 | humidity).to_be_bytes();
    measure(
        plugin,
        "",
        &[
            (&[0xD0], &[id]),
            (&[0x88], &first),
            (&[0xE1], &second),
            (&[0xF7], &data),
        ],
    )
    .await
}

/// The datasheet's other way to the same values, in integers: degrees and percent.
fn bosch_in_integers(h: [i64; 6], temperature: i64, humidity: i64) -> (f64, f64) {
    let off = (temperature >> 4) - T[0];
    let fine =
        ((((temperature >> 3) - 2 * T[0]) * T[1]) >> 11) + ((((off * off) >> 12) * T[2]) >> 14);
    let x = fine - 76800;
    let signal = ((humidity << 14) - (h[3] << 20) - h[4] * x + 16384) >> 15;
    let slope = ((((((x * h[5]) >> 10) * (((x * h[2]) >> 11) + 32768)) >> 10) + 2_097_152) * h[1]
        + 8192)
        >> 14;
    let x = signal * slope;
    let x = x - (((((x >> 15) * (x >> 15)) >> 7) * h[0]) >> 4);
    (
        ((fine * 5 + 128) >> 8) as f64 / 100.0,
        (x.clamp(0, 419_430_400) >> 12) as f64 / 1024.0,
    )
}

#[tokio::test(start_paused = true)]
async fn bmp280_gives_the_datasheets_example() {
    // 25.08 degrees and 100653.27 Pa.
    let read = bosch("bmp280", 0x58, [0; 6], [415_148, 519_888, 0]).await;
    assert_eq!(read, json!({ "celsius": 25.1, "pressure_hpa": 1006.5 }));
}

#[tokio::test(start_paused = true)]
async fn bme280_agrees_with_the_integer_formulas() {
    for h in [[75, 362, 0, 315, 50, 30], [75, 300, 20, -40, -50, -30]] {
        for (temperature, humidity) in [
            (519_888, 28_303),
            (380_000, 12_000),
            (380_000, 30_000),
            (650_000, 65_535),
        ] {
            let read = bosch("bme280", 0x60, h, [415_148, temperature, humidity]).await;
            let (celsius, percent) = bosch_in_integers(h, temperature, humidity);
            assert_eq!(celsius < 0.0, temperature == 380_000);
            assert!(
                (read["celsius"].as_f64().unwrap() - celsius).abs() < 0.06,
                "{read} {celsius}"
            );
            assert!(
                (read["humidity_percent"].as_f64().unwrap() - percent).abs() < 0.06,
                "{read} {percent}"
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn bme280_names_the_wrong_chip_and_a_missed_measurement() {
    let error =
        async |id, readings| bosch("bme280", id, [1; 6], readings).await["error"].to_string();
    assert!(error(0x58, [1; 3]).await.contains("use the plugin bmp280"));
    assert!(error(0x61, [1; 3]).await.contains("no BME280 or BMP280"));
    assert!(
        error(0x60, [0x80000, 0x80000, 0x8000])
            .await
            .contains("did not measure")
    );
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
async fn ina219() {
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
async fn ads1115() {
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
            &(using("ads1115", &format!("full_scale = {full_scale}"))
                + &super::outputs::peek("adc_voltage")),
        );
        rig.call("self.adc.get_voltage", arguments).await;
        assert_eq!(
            rig.call("peek", json!({ "at": 1, "count": 2 })).await["bytes"],
            json!(register.to_be_bytes())
        );
    }
}

#[tokio::test(start_paused = true)]
async fn scd4x() {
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

#[tokio::test]
async fn hwmon_scales_by_the_kind_of_attribute() {
    for (attribute, raw, expected) in [
        ("temp1_input", "-2500", json!({ "celsius": -2.5 })),
        ("in0_input", "3300", json!({ "volts": 3.3 })),
        ("power1_average", "1500000", json!({ "watts": 1.5 })),
        ("fan2_input", "1200", json!({ "rpm": 1200.0 })),
    ] {
        assert_eq!(
            call(
                "hwmon",
                &format!("driver = 'x'\nattribute = '{attribute}'"),
                raw,
                json!({})
            )
            .await,
            expected
        );
    }
}

#[tokio::test]
async fn iio_takes_a_finished_value_or_scales_a_raw_one() {
    for (channel, attributes, expected) in [
        (
            "pressure",
            "{ in_pressure_input = 100.653 }",
            json!({ "hectopascals": 1006.53 }),
        ),
        (
            "voltage0-voltage1",
            "{ in_voltage0-voltage1_raw = 512, in_voltage_scale = 1, in_voltage-voltage_scale = 2.5 }",
            json!({ "volts": 1.28 }),
        ),
        (
            "illuminance",
            "{ in_illuminance_input = 0 }",
            json!({ "lux": 0.0 }),
        ),
        (
            "temp",
            "{ in_temp_raw = 100, in_temp_offset = -300, in_temp_scale = 62.5 }",
            json!({ "celsius": -12.5 }),
        ),
        (
            "voltage1",
            "{ in_voltage1_raw = 512, in_voltage_scale = 2.5 }",
            json!({ "volts": 1.28 }),
        ),
        (
            "voltage1",
            "{ in_voltage1_raw = 512, in_voltage_scale = 2.5, in_voltage1_scale = 1 }",
            json!({ "volts": 0.512 }),
        ),
        (
            "proximity",
            "{ in_proximity_raw = 7 }",
            json!({ "raw_count": 7 }),
        ),
    ] {
        assert_eq!(
            call(
                "iio",
                &format!("channel = '{channel}'"),
                attributes,
                json!({})
            )
            .await,
            expected
        );
    }
}

#[tokio::test]
async fn a_battery_reports_what_its_driver_has() {
    let full = call(
        "battery",
        "",
        "{ capacity = 41, status = 'Not charging', voltage_now = 3712000 }",
        json!({}),
    )
    .await;
    assert_eq!(
        full,
        json!({ "charge_percent": 41, "state": "not charging", "volts": 3.71 })
    );
    assert_eq!(
        call("battery", "", "5", json!({})).await,
        json!({ "charge_percent": 5, "state": "unknown" })
    );
}
