"""The wake word and echo cancelling on ARM, inside the unit's sandbox."""

import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from cloud import Cloud
from sound import PLAIN, envelope, is_spoken_in, listening, read_wav, speaking
from system import ETC, eventually, proc_status, run, status, systemctl, threads, unit

REQUEST = "Please turn on the lamp in the kitchen."
REPLY = "Certainly. The kitchen lamp is on, and it will stay on until you go to bed."
CONVERSATION = """
[conversation]
listen = "wake-word"
wake_word.model = "/mnt/models/alexa.json"
silence = "1min"
"""
FULL_DUPLEX = 'duplex = "full"\n'


def load(pid: str, seconds: float = 2) -> dict[str, float]:
    """Each thread's millions of instructions a second. The board runs one in each nanosecond."""

    def nanoseconds() -> Counter[str]:
        used: Counter[str] = Counter()
        for thread in threads(pid):
            name = Path(f"/proc/{thread}/comm").read_text().strip()
            used[name] += int(Path(f"/proc/{thread}/schedstat").read_text().split()[0])
        return used

    began, before = time.monotonic(), nanoseconds()
    time.sleep(seconds)
    used, elapsed = nanoseconds() - before, time.monotonic() - began
    return {name: round(count / elapsed / 1e6, 1) for name, count in used.items()}


def test_the_word_starts_a_turn_in_full_duplex(cloud: Cloud) -> None:
    (ETC / "speakerd.toml").write_text(cloud.configuration + CONVERSATION + FULL_DUPLEX)
    systemctl("stop")
    already = len(read_wav(cloud.recording)[0]) if cloud.recording.stat().st_size else 0
    with listening() as loudspeaker, speaking(f"Alexa. {REQUEST}", PLAIN) as say:
        with cloud.reconnecting():
            systemctl("start")
        pid = unit("MainPID")
        figures = {"idle": load(pid)}
        assert status()["state"] == "idle"
        say()
        cloud.expect("^<- listen")
        figures["listening"] = load(pid)
        cloud.type(f"hear {REQUEST}\nsay {REPLY}")
        eventually(lambda: status()["state"] == "speaking", "the reply")
        figures["speaking"] = load(pid)
        memory = proc_status(pid)["VmRSS"]
        assert is_spoken_in(REPLY, loudspeaker.heard())
    audio = status()["audio"]
    run("speakerd", "stop")
    uplink, rate = read_wav(cloud.recording)
    assert is_spoken_in(REQUEST, envelope(uplink[already:], rate))
    assert (audio["capture"]["overruns"], audio["playback"]["underruns"]) == (0, 0)
    print(f"millions of instructions a second: {figures}; {memory} resident in the reply")


@pytest.mark.usefixtures("cloud")
def test_the_word_starts_a_turn_with_home_assistant() -> None:
    """The limit for the memory that this prints is in benches/wake.py."""
    systemctl("stop")
    with (
        closing(Cloud("home-assistant", 6053)) as assistant,
        listening() as loudspeaker,
        speaking(f"Alexa. {REQUEST}", PLAIN) as say,
    ):
        (ETC / "speakerd.toml").write_text(assistant.configuration + CONVERSATION)
        with assistant.reconnecting():
            systemctl("start")
        pid = unit("MainPID")
        figures = load(pid)
        memory = {"waiting": proc_status(pid)}

        say()
        assistant.expect("^<- listening Alexa")
        assistant.type(f"hear {REQUEST}\nsay {REPLY}")
        assert is_spoken_in(REPLY, loudspeaker.heard())
        memory["after a turn"] = proc_status(pid)
        systemctl("stop")

    print(f"millions of instructions a second, waiting: {figures}")
    for name, sizes in memory.items():
        print(f"{name}: {sizes['VmRSS']} resident, of which {sizes['RssAnon']} anonymous")
