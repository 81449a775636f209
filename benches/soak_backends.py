"""Keeps a daemon on each of the other back ends under turns, music and a screen, and fails if anything grows."""

import argparse
import asyncio
import json
import sys
import tempfile
import time
import wave
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from rig.process import STEP_TIMEOUT, Footprint, Process, footprint, require
from rig.report import print_table
from rig.rpc import Json
from rig.sound import ESPEAK_RATE, Card, speech, virtual_card
from rig.speaker import Speaker
from rig.stand_in import stand_in
from screen import SCREEN
from soak import FULL, Plan, growth

PROTOCOLS = ["xiaozhi-mqtt", "xiaozhi-envelope", "joyinside", "openai-realtime", "home-assistant"]
ROUNDS_PER_RECONNECT = 3

TOOLS = """
[[plugin]]
use = "core"

[[plugin]]
use = "player"
folder = "music"

[device.counter]
kind = "variable"
initial = 0

[[tool]]
name = "count"
description = "Count this call."
steps = [{ device = "counter", as = "before" }, { device = "counter", set = "{{ before + 1 }}" }]

[[tool]]
name = "get_count"
description = "Say how many calls were counted."
risk = "read"
steps = [{ device = "counter", as = "count" }]
result.count = "{{ count }}"
"""


@dataclass
class Subject:
    """One daemon, and `speakerd mock-cloud` as its back end."""

    protocol: str
    speaker: Speaker
    daemon: Process
    stand_in: Process
    samples: list[Footprint] = field(default_factory=list)

    def enter(self, *lines: str) -> None:
        assert self.stand_in.stdin
        self.stand_in.stdin.write("".join(f"{line}\n" for line in lines).encode())
        self.stand_in.stdin.flush()

    async def wait_for(self, condition: Callable[[Json], object]) -> None:
        deadline = time.monotonic() + STEP_TIMEOUT
        while not condition(status := await self.speaker.status()):
            require(time.monotonic() < deadline, f"{self.protocol} is stuck: {status}")
            await asyncio.sleep(0.25)

    async def play_round(self, number: int) -> None:
        # That one dials only when somebody speaks.
        if self.protocol != "openai-realtime":
            await self.wait_for(lambda status: status["cloud"]["state"] == "online")
        await self.speaker.run("call", "self.player.play", "repeat=all")
        await self.speaker.run("talk")
        self.enter(f"hear Count {number}", "call count", f"say 第 {number} 次, and that was counted.")
        await self.wait_for(lambda status: status["state"] == "speaking")
        await self.wait_for(lambda status: status["state"] != "speaking")
        await self.speaker.run("stop")

        counted = json.loads(await self.speaker.run("call", "get_count"))["count"]
        require(counted == number, f"{self.protocol} ran {counted} calls in {number} rounds")
        await self.speaker.run("reload")
        self.samples.append(footprint(self.daemon.pid))
        if number % ROUNDS_PER_RECONNECT == 0:
            self.enter("drop")
            await asyncio.sleep(2)


def write_song(path: Path) -> None:
    path.parent.mkdir(parents=True)
    with wave.open(str(path), "wb") as song:
        song.setparams((1, 2, ESPEAK_RATE, 0, "NONE", ""))
        song.writeframes(speech("A short song."))


@contextmanager
def started(binary: Path, protocol: str, card: Card) -> Iterator[Subject]:
    folder = card.folder / protocol
    write_song(folder / "music/song.wav")

    with stand_in(binary, protocol, folder) as (process, cloud):
        speaker = Speaker(binary, folder, card, cloud)
        speaker.configure(SCREEN + TOOLS)
        with speaker.daemon() as daemon:
            yield Subject(protocol, speaker, daemon, process)


async def soak(binary: Path, plan: Plan) -> bool:
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        async with virtual_card(Path(name)) as card:
            subjects = [stack.enter_context(started(binary, protocol, card)) for protocol in PROTOCOLS]
            await asyncio.sleep(2)
            for number in plan.rounds():
                with card.speaking(speech() * 20):
                    work = (subject.play_round(number) for subject in subjects)
                    await asyncio.gather(asyncio.sleep(plan.round_seconds), *work)
                if number % 15 == 0:
                    memory = ", ".join(f"{subject.samples[-1].anonymous_mib:.2f}" for subject in subjects)
                    print(f"Round {number} of the other back ends: {memory} MiB anonymous", file=sys.stderr)

    print(f"{len(subjects[0].samples)} rounds on each back end. No call was lost or doubled.\n")
    tables = {subject.protocol: growth(subject.samples, plan) for subject in subjects}
    for protocol, rows in tables.items():
        print_table(protocol, ["Second quarter, least", "Most", "Last quarter, most"], "Least", rows)
    return not any(row.falls_short for rows in tables.values() for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--minutes", type=float, default=FULL.minutes)
    arguments = parser.parse_args()
    plan = replace(FULL, minutes=arguments.minutes, round_seconds=10)
    if not asyncio.run(soak(arguments.binary.resolve(), plan)):
        sys.exit("A daemon grew.")


if __name__ == "__main__":
    main()
