"""`before` installs the package, sets an alarm and cuts the power. `after` runs at next boot."""

import json
import os
import sys
from pathlib import Path

from system import ETC, STATE, eventually, run, status, systemctl, unit

MEMO = Path("/mnt/before.json")
CONFIGURATION = """
[audio]
capture = "hw:Loopback,1,1"
playback = "hw:Loopback,0,0"

[[plugin]]
use = "clock"
"""


def before() -> None:
    run("dpkg", "--install", "/mnt/speakerd.deb")
    systemctl("stop")
    (STATE / "identity.json").unlink()
    (ETC / "speakerd.toml").write_text(CONFIGURATION)
    os.sync()
    # From here on, only speakerd asks for anything to reach the disk.
    systemctl("start")
    alarm = json.loads(
        run("speakerd", "call", "self.clock.set_alarm", "time=07:30", "date=2099-01-01")
    )["alarm"]
    MEMO.write_text(
        json.dumps({"identity": (STATE / "identity.json").read_text(), "due": alarm["due"]})
    )
    Path("/unsynced").write_text("lost")
    Path("/mnt/status").write_text("0")
    Path("/proc/sysrq-trigger").write_text("b")


def after() -> None:
    assert not Path("/unsynced").exists(), "the power cut lost nothing, so it proves nothing"
    assert (unit("ActiveState"), unit("NRestarts")) == ("active", "0")
    pending = json.loads(run("speakerd", "call", "self.clock.list"))["clock"]["pending"]
    kept = {"identity": (STATE / "identity.json").read_text(), "due": pending[0]["due"]}
    assert kept == json.loads(MEMO.read_text())
    assert status()["storage_errors"] == []

    assert "no microphone; no loudspeaker" in unit("StatusText")
    run("modprobe", "snd-aloop")
    eventually(
        lambda: "no microphone" not in (text := unit("StatusText")) and "no loud" not in text,
        "the late card",
    )
    print(
        "power: the service came up by itself, with its identity and its alarm, "
        "and found a card that came late"
    )


{"before": before, "after": after}[sys.argv[1]]()
