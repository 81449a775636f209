"""The remaining kinds of device, each of which must get through the unit's sandbox."""

from pathlib import Path

from cloud import Cloud
from hardware import Keypad, holds, soc
from system import eventually, run, unit

POLKIT_RULE = Path("/usr/share/speakerd/polkit/50-speakerd-reboot.rules")


def test_an_led_is_set_through_sysfs(cloud: Cloud) -> None:
    assert cloud.call("led", level=128) == {"ok": True}
    assert Path("/sys/class/leds/ring/brightness").read_text() == "128\n"


def test_spi_exchanges_bytes_at_the_set_speed(cloud: Cloud) -> None:
    assert cloud.call("spi") == {"data": [0xF0, 0x5A, 0xFF]}
    assert (soc("spi_written"), soc("spi_hz")) == ("15,165,0", "2000000")


def test_a_pwm_channel_is_exported_and_set(cloud: Cloud) -> None:
    assert cloud.call("fan", percent=12.5) == {"ok": True}
    assert (soc("pwm_period"), soc("pwm_high")) == ("1000000", "125000")


def test_a_keypad_is_followed_each_time_that_it_is_plugged_in(cloud: Cloud) -> None:
    pid = unit("MainPID")

    def holds_inputs(count: int) -> bool:
        # The infrared receiver is always open.
        return holds(pid, "/dev/input/event") == 1 + count

    for steps in (3, -2):
        keypad = Keypad("keypad")
        eventually(lambda: holds_inputs(2), "the key and the dial to be opened")
        keypad.send(keypad.EV_KEY, keypad.KEY_PLAYPAUSE, 1)
        keypad.send(keypad.EV_KEY, keypad.KEY_PLAYPAUSE, 0)
        eventually(lambda: cloud.call("position") == {"position": 100}, "the key's rule")
        keypad.send(keypad.EV_REL, keypad.REL_DIAL, steps)
        eventually(
            lambda steps=steps: cloud.call("position") == {"position": 100 + steps},
            "the dial's rule",
        )
        keypad.unplug()
        eventually(lambda: holds_inputs(0), "the keypad to be closed")


def test_a_program_runs_inside_the_sandbox(cloud: Cloud) -> None:
    assert cloud.call("user") == {"user": "speakerd"}
    assert cloud.call("touch", path="/var/lib/speakerd/made") == {"ok": True}
    assert Path("/var/lib/speakerd/made").owner() == "speakerd"
    run("install", "-d", "-m", "777", "/srv/open")
    assert "Read-only file system" in cloud.call("touch", path="/srv/open/made")["error"]


def test_a_real_service_answers_on_the_system_bus(cloud: Cloud) -> None:
    version = run("systemctl", "show", "--value", "--property=Version")
    assert cloud.call("systemd", name="speakerd.service") == {
        "version": version,
        "state": "enabled",
    }


def test_rebooting_is_allowed_only_once_the_rule_is_linked(cloud: Cloud) -> None:
    assert cloud.call("can_reboot") == {"answer": "challenge"}
    Path("/etc/polkit-1/rules.d", POLKIT_RULE.name).symlink_to(POLKIT_RULE)
    eventually(lambda: cloud.call("can_reboot") == {"answer": "yes"}, "polkit to allow it")
