"""A button calls a tool in the cloud. The speaker acknowledges, and later announces the result."""

import time
from collections.abc import Iterator
from pathlib import Path

import pytest

from cloud import Cloud
from hardware import GpioChip
from sound import is_spoken_in, listening
from system import ETC, eventually, systemctl

SPOKEN = Path("/run/speakerd/spoken")
ACKNOWLEDGEMENT = "Let me check."
RESULT = "It is sunny in Oslo."
UNCONFIRMED = "That was requested, but not confirmed."


@pytest.fixture(scope="module")
def envelope(xiaozhi: Cloud) -> Iterator[Cloud]:
    mock = Cloud("xiaozhi-envelope", 8002)
    (ETC / "speakerd.toml").write_text(
        mock.configuration + Path(__file__).with_name("weather.toml").read_text()
    )
    with mock.reconnecting():
        systemctl("restart")
    yield mock
    mock.close()


def spoken() -> list[str]:
    return [line for line in SPOKEN.read_text().splitlines() if line] if SPOKEN.exists() else []


@pytest.mark.parametrize(
    ("manner", "announcement"),
    [
        pytest.param("ok", RESULT, id="normal"),
        pytest.param("after 4s", RESULT, id="late"),
        pytest.param("after 12s", UNCONFIRMED, id="past-the-deadline"),
        pytest.param("twice", RESULT, id="doubled"),
        pytest.param("fail", "Sorry, that failed.", id="failed"),
        pytest.param("timeout", UNCONFIRMED, id="timed-out-in-the-cloud"),
        pytest.param("never", UNCONFIRMED, id="absent"),
    ],
)
def test_a_press_is_acknowledged_and_its_result_announced(
    envelope: Cloud, hat: GpioChip, manner: str, announcement: str
) -> None:
    SPOKEN.unlink(missing_ok=True)
    first_line = len(envelope.lines)
    envelope.type(f"answer {manner}")
    with listening() as loudspeaker:
        hat.drive("WEATHER", 1)
        envelope.expect("^<- call get_weather")
        hat.drive("WEATHER", 0)
        eventually(lambda: len(spoken()) >= 2, "two announcements")
        time.sleep(3)  # for a second reply, or one past the deadline, to be announced wrongly
        heard = loudspeaker.heard()
    assert spoken() == [ACKNOWLEDGEMENT, announcement]
    assert is_spoken_in(ACKNOWLEDGEMENT, heard[:100])
    assert is_spoken_in(announcement, heard[-200:])
    calls = [line for line in envelope.lines[first_line:] if line.startswith("<- call")]
    assert calls == ['<- call get_weather {"city":"Oslo"}']
