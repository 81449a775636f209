"""I2C on an adapter that speaks only SMBus (i2c-stub). Plain transfers are tested in ../tmp105."""

from pathlib import Path

from cloud import Cloud
from system import run

ADAPTER = Path("/sys/bus/i2c/devices/i2c-0")


def test_bytes_words_and_blocks_are_written(cloud: Cloud) -> None:
    for data in ([0x10, 0xAB], [0x20, 0x34, 0x12], [0x30, 1, 2, 3, 4]):
        assert cloud.call("i2c_write", data=data) == {"ok": True}
    assert run("i2cget", "-y", 0, 0x48, 0x10) == "0xab"
    assert run("i2cget", "-y", 0, 0x48, 0x20, "w") == "0x1234"
    assert run("i2cget", "-y", 0, 0x48, 0x30, "i", 4) == "0x01 0x02 0x03 0x04"


def test_bytes_words_and_blocks_are_read_in_wire_order(cloud: Cloud) -> None:
    run("i2cset", "-y", 0, 0x48, 0x40, 0x8019, "w")
    run("i2cset", "-y", 0, 0x48, 0x50, 9, 8, 7, "i")
    assert cloud.call("i2c_read", register=0x50, count=1) == {"data": [9]}
    assert cloud.call("i2c_read", register=0x40, count=2) == {"data": [0x19, 0x80]}
    assert cloud.call("i2c_read", register=0x50, count=3) == {"data": [9, 8, 7]}


def test_a_transfer_that_smbus_lacks_says_so(cloud: Cloud) -> None:
    refused = cloud.call("i2c_read", register=0, count=33)
    assert refused["outcome"] == "not_run"
    assert "SMBus" in refused["error"]


def test_an_absent_address_is_offline(cloud: Cloud) -> None:
    failure = cloud.call("i2c_absent")
    assert (failure["code"], failure["outcome"]) == ("offline", "not_run")
    assert "0x4b" in failure["error"]


def test_a_chip_that_a_driver_owns_is_read_through_sysfs(cloud: Cloud) -> None:
    run("i2cset", "-y", 0, 0x48, 0x00, 0x8019, "w")
    assert cloud.call("hwmon")["code"] == "offline"
    (ADAPTER / "new_device").write_text("lm75 0x48")
    refused, reading = cloud.call("i2c_read", register=0, count=2), cloud.call("hwmon")
    (ADAPTER / "delete_device").write_text("0x48")
    assert "sysfs" in refused["error"]
    assert reading == {"millicelsius": 25500}
    assert cloud.call("i2c_read", register=0, count=2) == {"data": [0x19, 0x80]}
