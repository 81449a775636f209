"""A real file system that fills up or turns read-only, and an alarm on a real clock."""

import errno
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from cloud import Cloud
from sound import listening
from system import STATE, eventually, run, status, systemctl


@pytest.fixture
def small_disk(cloud: Cloud) -> Iterator[None]:
    systemctl("stop")
    shutil.copytree(STATE, "/run/state", dirs_exist_ok=True)
    run("mount", "-t", "tmpfs", "-o", "size=256k", "small", STATE)
    shutil.copytree("/run/state", STATE, dirs_exist_ok=True)
    with cloud.reconnecting():
        systemctl("start")
    yield
    systemctl("stop")
    run("umount", STATE)


def fill() -> None:
    with pytest.raises(OSError) as full:
        (STATE / "filler").write_bytes(bytes(1 << 20))
    assert full.value.errno == errno.ENOSPC


FAULTS = {
    "No space left": (fill, lambda: Path(STATE, "filler").unlink()),
    "Read-only": (
        lambda: run("mount", "-o", "remount,ro", STATE),
        lambda: run("mount", "-o", "remount,rw", STATE),
    ),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_failing_disk_keeps_what_it_held_and_promises_nothing_new(
    cloud: Cloud, small_disk: None, cause: str
) -> None:
    spoil, mend = FAULTS[cause]
    cloud.call("note", text="old")
    alarm = cloud.call("self.clock.set_alarm", time="07:30", date="2099-01-01")["alarm"]["id"]
    identity = status()["id"]
    spoil()
    with cloud.reconnecting():
        systemctl("restart")

    for refusal in (cloud.call("note", text="new"), cloud.call("self.clock.set_timer", seconds=60)):
        assert cause in refusal["error"]
    assert cloud.call("note") == {"note": "old"}
    assert [entry["id"] for entry in cloud.call("self.clock.list")["clock"]["pending"]] == [alarm]
    assert status()["id"] == identity
    assert cause in status()["storage_errors"][0]

    mend()
    with cloud.reconnecting():
        systemctl("restart")
    assert cloud.call("note", text="new") == {"note": "new"}


def test_a_timer_keeps_its_length_when_the_clock_is_set_and_rings_aloud(cloud: Cloud) -> None:
    def ringing() -> Any:
        return cloud.call("self.clock.list")["clock"]["ringing"]

    with listening() as loudspeaker:
        cloud.call("self.clock.set_timer", seconds=8)
        run("date", "--set", "+2 days")
        assert cloud.call("self.clock.list")["clock"]["pending"][0]["seconds_left"] in range(3, 9)
        eventually(ringing, "the ring")
        assert loudspeaker.heard()
        run("speakerd", "stop")
    eventually(lambda: not ringing(), "the ring to stop")
