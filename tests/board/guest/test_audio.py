"""ALSA: mixer controls on snd-dummy, and voice through snd-aloop."""

import os
import re
from pathlib import Path
from typing import Any

import pytest

from cloud import Cloud
from hardware import holds, plug_card
from sound import PLAIN, Form, envelope, is_spoken_in, listening, read_wav, speaking
from system import eventually, proc_status, run, status, systemctl, threads, unit

QUESTION = "Please turn on the lamp in the kitchen."
REPLY = "Certainly. The kitchen lamp is on."


def master() -> int:
    return int(
        re.search(r": values=(-?\d+)", run("amixer", "-c", "Dummy", "cget", "name=Master Volume"))[
            1
        ]
    )


def set_volume(cloud: Cloud, volume: int) -> Any:
    return cloud.call("self.audio_speaker.set_volume", volume=volume)


def hold_turn(cloud: Cloud, form: Form = PLAIN) -> dict[str, str]:
    """Speech goes up whole, and the reply comes out whole."""
    already = len(read_wav(cloud.recording)[0]) if cloud.recording.stat().st_size else 0
    with listening(form) as loudspeaker, speaking(QUESTION, form) as ask:
        run("speakerd", "talk")
        cloud.expect("^<- listen")
        ask()
        cloud.type(f"hear {QUESTION}")
        cloud.expect("transcript")
        cloud.type(f"say {REPLY}")
        cloud.expect("^-> reply")
        memory = proc_status(unit("MainPID"))
        assert is_spoken_in(REPLY, loudspeaker.heard())
    run("speakerd", "stop")
    uplink, rate = read_wav(cloud.recording)
    assert is_spoken_in(QUESTION, envelope(uplink[already:], rate))
    return memory


def test_the_volume_spans_the_control_and_reads_back(cloud: Cloud) -> None:
    raw = []
    for volume in (0, 30, 70, 100):
        set_volume(cloud, volume)
        assert cloud.call("self.get_device_status")["audio_speaker"]["volume"] == volume
        raw.append(master())
    assert -50 == raw[0] < raw[1] < raw[2] < raw[3] == 100


def test_the_volume_survives_a_restart_that_resets_the_card(cloud: Cloud) -> None:
    set_volume(cloud, 70)
    before = master()
    systemctl("stop")
    run("amixer", "-c", "Dummy", "cset", "name=Master Volume", "0")
    with cloud.reconnecting():
        systemctl("start")
    eventually(lambda: master() == before, "the volume to be restored")


def test_a_selector_is_set_by_name(cloud: Cloud) -> None:
    for item in ("None", "CD Player"):
        assert cloud.call("source", item=item) == {"ok": True}
        assert f"Item0: '{item}'" in run("amixer", "-c", "Dummy", "sget", "External I/O Box")


def test_a_mixer_that_vanishes_is_offline_until_it_returns(cloud: Cloud) -> None:
    plug_card("snd_dummy", False)
    gone = set_volume(cloud, 100)
    plug_card("snd_dummy", True)
    assert (gone["code"], gone["outcome"]) == ("offline", "not_run")
    set_volume(cloud, 100)
    assert master() == 100


def test_a_voice_turn(cloud: Cloud) -> None:
    with cloud.reconnecting():
        systemctl("restart")
    idle = proc_status(unit("MainPID"))
    replying = hold_turn(cloud)
    assert status()["audio"]["playback"]["underruns"] == 0
    print(f"binary: {Path('/usr/bin/speakerd').stat().st_size} bytes")
    for name, memory in (("idle", idle), ("in a reply", replying)):
        print(f"{name}: {memory['VmRSS']} resident, of which {memory['RssAnon']} anonymous")


@pytest.mark.parametrize(
    "form",
    [Form("S32_LE", 48000, 2), Form("S24_LE", 48000, 2), Form("S24_3LE", 44100, 2)],
    ids=lambda form: form.format,
)
def test_a_voice_turn_on_a_card_with_one_format(cloud: Cloud, form: Form) -> None:
    hold_turn(cloud, form)


def test_only_the_audio_threads_are_real_time(cloud: Cloud) -> None:
    real_time = {
        proc_status(str(thread))["Name"]: os.sched_getparam(thread).sched_priority
        for thread in threads(unit("MainPID"))
        if os.sched_getscheduler(thread) == os.SCHED_FIFO
    }
    assert real_time == {"capture": 10, "playback": 10}


def test_a_card_that_vanishes_in_a_reply_is_used_again_when_it_returns(cloud: Cloud) -> None:
    pid = unit("MainPID")
    run("speakerd", "ask", QUESTION)
    cloud.expect("^<- question")
    cloud.type(f"say {REPLY} {REPLY} {REPLY}")
    eventually(lambda: holds(pid, "/dev/snd/pcm"), "the card to be opened")
    plug_card("snd_aloop", False)
    try:
        eventually(lambda: status()["audio"]["playback"]["error"], "status to report the loss")
        assert "no loudspeaker" in unit("StatusText")
        assert cloud.call("user") == {"user": "speakerd"}
        run("speakerd", "stop")
    finally:
        plug_card("snd_aloop", True)
    hold_turn(cloud)
    assert (status()["audio"]["playback"]["error"], unit("MainPID")) == (None, pid)
