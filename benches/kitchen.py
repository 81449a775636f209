"""What the kitchen speaker of docs/examples costs, with radio, two wake words and echo cancelling at once."""

import asyncio
from pathlib import Path

from music import SETTLE, WINDOW, station
from rig.process import ROOT, require, usage
from rig.report import Row, print_table
from rig.sound import PACKET_SECONDS
from rig.speaker import rigged
from wake import models

MAX_CPU_PERCENT = 8
MAX_ANONYMOUS_MIB = 16


def example(station_url: str) -> str:
    """Without its cloud and its card. No package has a model of "stop", so "okay nabu" stands in for it."""
    sections = (ROOT / "docs/examples/kitchen-speaker.toml").read_text().split("\n\n")
    toml = "\n\n".join(part for part in sections if "[cloud]\n" not in part and "[audio]\n" not in part)
    toml = toml.replace("alexa.json", str(models() / "alexa.json"))
    toml = toml.replace("stop.json", str(models() / "okay_nabu.json"))
    return toml.replace("https://jazz.radio.example/live.mp3", station_url)


async def cost(binary: Path) -> list[Row]:
    async with rigged(binary) as speaker, station(speaker.folder) as url, speaker.card.spoken_into():
        speaker.configure(example(url))
        with speaker.daemon("--simulate") as daemon:
            connection = await speaker.cloud.accept()
            await connection.mcp.call("self.player.play", {"source": "Jazz FM"})
            await asyncio.sleep(SETTLE)
            waiting = await usage(daemon, WINDOW)
            status = await speaker.status()
            require(status["state"] == "idle" and not status["wake_word"]["error"], f"it does not wait: {status}")

            await speaker.run("talk")
            await connection.start_reply()
            reply = asyncio.create_task(connection.speak(WINDOW + 2 * SETTLE))
            await asyncio.sleep(SETTLE)
            connection.uplink_times.clear()
            speaking = await usage(daemon, WINDOW)
            require(len(connection.uplink_times) > 0.95 * WINDOW / PACKET_SECONDS, "the microphone was not sent")
            require((await speaker.status())["state"] == "speaking", "the reply did not play")
            player = await connection.mcp.call("self.player.get_status", {})
            require(player.get("state") == "playing", f"the radio did not play: {player}")
            await reply

    memory = max(state.footprint.anonymous_mib for state in (waiting, speaking))
    rows = [
        Row("CPU with the radio on, waiting for a word", "%", waiting.cpu_percent, limit=MAX_CPU_PERCENT),
        Row("CPU in a reply over the radio, in full duplex", "%", speaking.cpu_percent, limit=MAX_CPU_PERCENT),
        Row("Anonymous memory", "MiB", memory, limit=MAX_ANONYMOUS_MIB),
        Row("Resident memory", "MiB", speaking.footprint.resident_mib),
    ]
    print_table("Kitchen speaker", [], "speakerd", rows)
    return rows
