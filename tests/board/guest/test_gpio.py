"""GPIO, on gpio-sim."""

import os
import time

from cloud import Cloud
from hardware import GpioChip
from system import eventually, systemctl

OK = {"ok": True}


def test_an_output_follows_its_tool(cloud: Cloud, hat: GpioChip) -> None:
    for level in (1, 0):
        assert cloud.call("lamp", on=bool(level)) == OK
        assert hat.level("LAMP") == level


def test_an_active_low_output_rests_high(cloud: Cloud, hat: GpioChip) -> None:
    assert hat.level("RELAY") == 1
    for on, level in ((True, 0), (False, 1)):
        assert cloud.call("relay", on=on) == OK
        assert hat.level("RELAY") == level


def test_a_bad_argument_touches_no_line(cloud: Cloud, hat: GpioChip) -> None:
    assert cloud.call("lamp", on="bright")["code"] == "invalid_arguments"
    assert hat.level("LAMP") == 0


def test_inputs_are_read_with_bias_and_active_low(cloud: Cloud, hat: GpioChip) -> None:
    assert hat.level("BUTTON") == 1, "the bias did not reach the chip"
    for door, button in ((1, 0), (0, 1)):
        hat.drive("DOOR", door)
        hat.drive("BUTTON", button)
        wanted = {"door": door == 1, "button": button == 0}
        eventually(lambda wanted=wanted: cloud.call("inputs") == wanted, str(wanted))


def expect_edges(cloud: Cloud, events: list[str]) -> None:
    eventually(lambda: cloud.call("edges")["seen"].split() == events, f"the events {events}")


def test_a_bouncing_button_gives_each_event_once(cloud: Cloud, hat: GpioChip) -> None:
    cloud.call("forget_edges")
    for level in (0, 1, 0, 1, 0):
        hat.drive("BUTTON", level)
        time.sleep(0.005)
    expect_edges(cloud, ["press", "long"])
    hat.drive("BUTTON", 1)
    expect_edges(cloud, ["press", "long", "release"])


def test_a_timed_output_answers_at_once_and_reverts(cloud: Cloud, hat: GpioChip) -> None:
    start = time.monotonic()
    assert cloud.call("pulse") == OK
    assert hat.level("LAMP") == 1
    eventually(lambda: hat.level("LAMP") == 0, "the lamp to go off")
    assert time.monotonic() - start >= 1.5


def test_a_later_set_cancels_the_reversion(cloud: Cloud, hat: GpioChip) -> None:
    cloud.call("pulse")
    cloud.call("lamp", on=True)
    time.sleep(2)
    assert hat.level("LAMP") == 1
    cloud.call("lamp", on=False)


def test_max_on_switches_an_output_off(cloud: Cloud, hat: GpioChip) -> None:
    assert cloud.call("heat") == OK
    assert hat.level("HEATER") == 1
    eventually(lambda: hat.level("HEATER") == 0, "the heater to go off")


def test_lines_are_found_again_after_renumbering(cloud: Cloud, hat: GpioChip) -> None:
    before = hat.name
    hat.plug(False)
    gone = cloud.call("lamp", on=True)
    assert (gone["code"], gone["outcome"]) == ("offline", "not_run")
    intruder = GpioChip("intruder", ["A", "B"])
    hat.plug(True)
    assert intruder.name == before != hat.name

    # With no call to prompt it: a load that is active low must not be left floating.
    eventually(lambda: hat.level("RELAY") == 1, "the relay to be put to rest")
    assert cloud.call("lamp", on=True) == OK
    assert cloud.call("relay", on=False) == OK
    assert (hat.level("LAMP"), intruder.level("A"), intruder.level("B")) == (1, 0, 0)
    cloud.call("lamp", on=False)

    eventually(lambda: hat.level("BUTTON") == 1, "the button to be requested again")
    cloud.call("forget_edges")
    hat.drive("BUTTON", 0)
    expect_edges(cloud, ["press", "long"])
    hat.drive("BUTTON", 1)


def test_a_line_that_another_program_holds_names_it(cloud: Cloud, hat: GpioChip) -> None:
    systemctl("stop")
    line = hat.hold("CONTESTED", "doorbell")
    with cloud.reconnecting():
        systemctl("start")
    refused = cloud.call("contested")
    os.close(line)
    assert (refused["code"], refused["outcome"]) == ("busy", "not_run")
    assert "doorbell" in refused["error"]
    assert cloud.call("contested") == OK
    assert hat.level("CONTESTED") == 1
