"""What the wake word and echo cancelling cost, and how soon a request follows the word."""

import asyncio
import json
import subprocess
import time
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import median

from rig.process import ROOT, Usage, require, until, usage
from rig.report import Row, print_table
from rig.sound import speech
from rig.speaker import Speaker, rigged
from rig.stand_in import stand_in
from voice import REPEATS, TOOLS, WINDOW, conversation_usage

MAKERS = [ROOT / "tests/wake/python", ROOT / "tests/wake/makers.py"]
FULL_DUPLEX = 'duplex = "full"\n'
# libasound alone, as with a real card. It has no clock, so it is good only for measuring memory.
PLAIN_ALSA = """
pcm.loudspeaker { type plug slave.pcm { type null } }
pcm.microphone { type plug slave.pcm { type null } }
"""


@cache
def models() -> Path:
    return Path(subprocess.check_output([*MAKERS, "models"], text=True))


def delay_of_the_model() -> float:
    """In the makers' own engine, counted in audio and not by the clock."""
    return float(subprocess.check_output([*MAKERS, "delay", models() / "alexa.json"], input=speech("Alexa")))


def wake_word() -> str:
    return f'listen = "wake-word"\nwake_word.model = {json.dumps(str(models() / "alexa.json"))}\n'


async def waiting_in_silence(speaker: Speaker) -> Usage:
    with speaker.daemon() as daemon:
        await speaker.cloud.accept()
        await asyncio.sleep(5)
        require(speaker.card.is_open(), "the microphone is closed")
        require((await speaker.status())["wake_word"]["error"] is None, "the wake word does not work")
        return await usage(daemon, 2 * WINDOW)


async def word_to_first_packet(speaker: Speaker) -> float:
    delays = []
    with speaker.daemon():
        connection = await speaker.cloud.accept()
        async with speaker.card.recorded("in") as microphone:
            for _ in range(REPEATS):
                # The model ignores the seconds after its start, and after a word.
                await asyncio.sleep(3)
                microphone.clear()
                connection.uplink_times.clear()
                with speaker.card.speaking(speech("Alexa")):
                    await until(lambda: connection.uplink_times)
                    await microphone.quiet()
                delays.append(1000 * (connection.uplink_times[0] - (microphone.last_sound or time.perf_counter())))
                await speaker.stop()
    return median(delays)


async def as_satellite(speaker: Speaker) -> Usage:
    """Waiting in silence, with the stand-in for Home Assistant connected."""
    with stand_in(speaker.binary, "home-assistant", speaker.folder) as (_, cloud):
        satellite = replace(speaker, cloud=cloud)
        satellite.configure(TOOLS + wake_word())
        with satellite.daemon() as daemon:
            await asyncio.sleep(5)
            status = await satellite.status()
            error = status["wake_word"]["error"] or status["audio"]["capture"]["error"]
            require(status["cloud"]["state"] == "online" and not error, f"not ready: {status}")
            return await usage(daemon, WINDOW)


async def as_satellite_on_plain_alsa(speaker: Speaker) -> Usage:
    devices = speaker.folder / "plain.conf"
    devices.write_text(PLAIN_ALSA)
    environment = speaker.card.environment | {"ALSA_CONFIG_PATH": str(devices)}
    return await as_satellite(replace(speaker, card=replace(speaker.card, environment=environment)))


def usage_cell(state: Usage) -> str:
    memory = state.footprint
    return f"{state.cpu_percent:.2f}%; {memory.anonymous_mib:.1f} and {memory.resident_mib:.1f} MiB"


async def print_conversations(speaker: Speaker) -> None:
    print("| CPU; anonymous and resident memory | Idle | Listening | Speaking |\n| --- | --- | --- | --- |")
    for name, settings in (("Wake word", wake_word()), ("With full duplex", wake_word() + FULL_DUPLEX)):
        speaker.configure(TOOLS + settings)
        states = await conversation_usage(speaker, opens_card_when_idle=True)
        print(f"| {name} | {' | '.join(map(usage_cell, states))} |", flush=True)
    print()


async def cost(binary: Path) -> list[Row]:
    async with rigged(binary) as speaker:
        speaker.configure(TOOLS + wake_word())
        waiting = await waiting_in_silence(speaker)
        delay = await word_to_first_packet(speaker)
        satellite = await as_satellite(speaker)
        plain = await as_satellite_on_plain_alsa(speaker)
        rows = [
            Row("CPU, waiting in silence", "%", waiting.cpu_percent, limit=0.8),
            Row("Word's end to first packet", "ms", delay, limit=100),
            Row("Of that, the model's own time to be sure", "ms", delay_of_the_model()),
            Row("For Home Assistant: CPU, waiting in silence", "%", satellite.cpu_percent, limit=0.8),
            Row("For Home Assistant: resident memory", "MiB", satellite.footprint.resident_mib, limit=16),
            Row("The same, without PulseAudio's libraries", "MiB", plain.footprint.resident_mib, limit=16),
            Row("For Home Assistant: anonymous memory", "MiB", satellite.footprint.anonymous_mib),
        ]
        print_table("Wake word", [], "speakerd", rows)
        await print_conversations(speaker)
    return rows
