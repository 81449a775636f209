//! Sensors that a kernel driver owns.

use serde_json::json;

use super::sensors::call;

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
            "{ in_voltage0-voltage1_raw = 512, in_voltage_scale = 1, \
               in_voltage-voltage_scale = 2.5 }",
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
