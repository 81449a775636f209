"""Keeps one daemon under calls, turns, reloads and reconnects, and fails if an answer is lost or anything grows."""

import argparse
import asyncio
import json
import subprocess
import sys
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from rig.cloud import Connection
from rig.process import ROOT, STEP_TIMEOUT, Footprint, footprint, require, until
from rig.report import Row, print_table
from rig.rpc import INITIALIZE, Client, Json
from rig.speaker import Speaker, rigged


@dataclass(frozen=True)
class Plan:
    """Each round has one reload and one reconnect."""

    # The run ends when both are reached, so a busy machine does not make it longer.
    least_rounds: int
    minutes: float
    # The least that a round lasts.
    round_seconds: float
    calls: int
    turns: int
    memory_slack_mib: float

    def rounds(self) -> Iterator[int]:
        """Counts the rounds from 1, for as long as the run lasts."""
        ends = time.monotonic() + 60 * self.minutes
        number = 0
        while number < self.least_rounds or time.monotonic() < ends:
            number += 1
            yield number


FULL = Plan(least_rounds=16, minutes=120, round_seconds=8, calls=1000, turns=5, memory_slack_mib=0.25)
# Past 20 brief connections in a row, the daemon rightly starts to back off.
SHORT = Plan(least_rounds=16, minutes=0, round_seconds=0, calls=200, turns=1, memory_slack_mib=1)
CALLERS_PER_CLIENT = 4

TOOLS = """
[conversation]
silence = "5min"

[executor]
queue = 64
timeout = "60s"

[[plugin]]
use = "core"

[device.counter]
kind = "variable"
initial = 0

[device.never]
kind = "variable"
initial = 1

[device.sensor]
kind = "sysfs"
path = "sensor"

[device.echo]
kind = "command"
program = "/bin/echo"

[device.peer]
kind = "mcp"
program = PYTHON
args = [SERVER]
# So that each new list of tools also starts the server anew.
env.SOAK_ROUND = "EDITION"
start_timeout = "60s"
tools = ["set_volume"]

[[tool]]
name = "count"
description = "Count this call."
params.tag = { type = "integer" }
steps = [{ device = "counter", as = "before" }, { device = "counter", set = "{{ before + 1 }}" }]
result = { tag = "{{ tag }}" }

[[tool]]
name = "get_count"
description = "Say how many calls were counted, and which configuration runs."
steps = [{ device = "counter", as = "count" }]
result = { count = "{{ count }}", generation = GENERATION }

[[tool]]
name = "read"
description = "Read a file, on a thread."
params.tag = { type = "integer" }
steps = [{ device = "sensor", as = "value" }]
result = { tag = "{{ tag }}", value = "{{ value }}" }

[[tool]]
name = "run"
description = "Run a program."
params.tag = { type = "integer" }
steps = [{ device = "echo", args = ["{{ tag }}"], as = "said" }]
result = { tag = "{{ said | int }}" }

[[tool]]
name = "expire"
description = "Miss the deadline."
timeout = "50ms"
steps = [{ device = "never", as = "value", until = "{{ value == 0 }}" }]

[[tool]]
name = "dawdle_EDITION"
description = "Answer when the connection has gone."
steps = [{ wait = "1s" }]
"""


@asynccontextmanager
async def stdio_client(speaker: Speaker) -> AsyncIterator[Client]:
    """A whole life of `speakerd mcp`, which relays to the daemon."""
    command, pipe = speaker.command("mcp"), subprocess.PIPE
    relay = await asyncio.create_subprocess_exec(*command, env=speaker.environment, stdin=pipe, stdout=pipe)
    requests, answers = relay.stdin, relay.stdout
    assert requests and answers

    async def send(message: Json) -> None:
        requests.write(json.dumps(message).encode() + b"\n")

    async def read() -> None:
        async for line in answers:
            client.receive(json.loads(line))

    client, reading = Client(send), asyncio.create_task(read())
    try:
        await client.request("initialize", INITIALIZE)
        await send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        yield client
    finally:
        requests.close()
        await asyncio.wait_for(asyncio.gather(reading, relay.wait()), STEP_TIMEOUT)
    require(not client.strays, f"answers that nobody waited for: {client.strays}")


@dataclass
class Soak:
    speaker: Speaker
    plan: Plan
    done: Counter[str] = field(default_factory=Counter)
    tags: int = 0
    counted: int = 0
    generation: int = 0
    edition: int = 0

    def configure(self) -> None:
        tools = TOOLS.replace("GENERATION", str(self.generation)).replace("EDITION", str(self.edition))
        server = ROOT / "benches/baselines/server.py"
        tools = tools.replace("PYTHON", json.dumps(sys.executable)).replace("SERVER", json.dumps(str(server)))
        self.speaker.configure(tools)

    async def reload(self) -> None:
        self.generation += 1
        self.configure()
        await self.speaker.run("reload")
        self.done["reloads"] += 1

    async def call(self, client: Client) -> None:
        """Each answer must be the one to this very call."""
        self.tags += 1
        tag = self.tags
        expected: Json
        if tag % 200 == 0:
            volume = {"volume": tag // 200 % 100}
            expected, answer = volume, await client.call("self.audio_speaker.set_volume", volume)
        elif tag % 200 == 1:
            expected, answer = {"code": "timeout"}, await client.call("expire", {})
        elif tag % 50 == 2:
            expected, answer = {"tag": tag}, await client.call("run", {"tag": tag})
        elif tag % 20 == 3:
            expected, answer = {"code": "invalid_arguments"}, await client.call("count", {"tag": "none"})
        elif tag % 20 == 5:
            volume = {"volume": tag // 20 % 100}
            expected, answer = {"data": volume}, await client.call("peer.set_volume", volume)
        elif tag % 5 == 4:
            expected, answer = {"tag": tag, "value": 21}, await client.call("read", {"tag": tag})
        else:
            self.counted += 1
            expected, answer = {"tag": tag}, await client.call("count", {"tag": tag})
        require(expected.items() <= answer.items(), f"expected {expected}, but got {answer}")
        self.done["calls"] += 1

    async def keep_calling(self, client: Client) -> None:
        count = self.plan.calls // (2 * CALLERS_PER_CLIENT)
        for _ in range(count):
            await self.call(client)
            # Spreads the calls over the turns and the reload.
            await asyncio.sleep(0.4 * self.plan.turns / count)

    async def converse(self, connection: Connection) -> None:
        await self.speaker.run("talk")
        await connection.expect("listen")
        for _ in range(self.plan.turns):
            connection.uplink_times.clear()
            await until(lambda: len(connection.uplink_times) >= 2)
            await connection.start_reply()
            await connection.speak(0.24)
            # The speaker listens again only once the card has played the reply.
            await connection.expect("listen")
            self.done["turns"] += 1
        await self.speaker.run("stop")
        await connection.expect("abort")

    async def work(self, connection: Connection) -> None:
        async with stdio_client(self.speaker) as local, asyncio.TaskGroup() as tasks:
            for client in [connection.mcp, local] * CALLERS_PER_CLIENT:
                tasks.create_task(self.keep_calling(client))
            tasks.create_task(self.converse(connection))
            await asyncio.sleep(0.2)
            await self.reload()
        state = await connection.mcp.call("get_count", {})
        require(state == {"count": self.counted, "generation": self.generation}, f"{state} after {self}")

    async def reconnect(self, old: Connection) -> Connection:
        """In turn: a reset with a call in flight, an orderly close, and a new list of tools."""
        way = self.done["reconnects"] % 3
        if way == 0:
            orphan = asyncio.create_task(old.mcp.call(f"dawdle_{self.edition}", {}))
            await asyncio.sleep(0.05)
            old.drop()
            orphan.cancel()
        elif way == 1:
            await old.socket.close()
        else:
            self.edition += 1
            await self.reload()
        new = await self.speaker.cloud.accept()
        require(f"dawdle_{self.edition}" in new.tools, f"an old list of tools: {new.tools}")
        require(not old.mcp.strays and old.messages.empty(), f"nobody waited for {old.mcp.strays} {old.messages}")
        self.done["reconnects"] += 1
        return new


def growth(samples: list[Footprint], plan: Plan) -> list[Row]:
    """The first quarter is warm-up. A leak lifts even the least of the last quarter over the most of the second."""
    quarter = len(samples) // 4

    def row(name: str, unit: str, gauge: str, slack: float) -> Row:
        early, late = ([getattr(s, gauge) for s in part] for part in (samples[quarter:][:quarter], samples[-quarter:]))
        return Row(name, unit, min(late), [min(early), max(early), max(late)], max(early) + slack)

    return [
        row("Threads", "", "threads", 2),
        row("Descriptors", "", "descriptors", 2),
        row("Anonymous memory", "MiB", "anonymous_mib", plan.memory_slack_mib),
        row("Resident memory", "MiB", "resident_mib", 2 * plan.memory_slack_mib),
    ]


async def soak(binary: Path, plan: Plan) -> bool:
    samples, began = [], time.monotonic()
    async with rigged(binary) as speaker:
        run = Soak(speaker, plan)
        run.configure()
        (speaker.folder / "sensor").write_text("21\n")
        await speaker.run("accept", "peer")
        with speaker.daemon() as daemon:
            connection = await speaker.cloud.accept()
            for number in plan.rounds():
                ends = time.monotonic() + plan.round_seconds
                await run.work(connection)
                samples.append(footprint(daemon.pid))
                connection = await run.reconnect(connection)
                await asyncio.sleep(ends - time.monotonic())
                if number % 15 == 0:
                    print(f"Round {number}: {samples[-1]}", file=sys.stderr)
            # This outlasts any call that a reset left behind.
            await connection.mcp.call(f"dawdle_{run.edition}", {})
            require(not connection.mcp.strays, f"nobody waited for {connection.mcp.strays}")
            status = await speaker.status()
    require(status["cloud"]["reconnects"] == run.done["reconnects"], f"a reconnect that nobody caused: {status}")
    require(status["executor"] == {"running": 0, "waiting": 0}, f"a call never ended: {status}")
    require(not any(side["error"] for side in status["audio"].values()), f"the card was lost: {status}")
    totals = ", ".join(f"{count:,} {name}" for name, count in run.done.most_common())
    print(f"{(time.monotonic() - began) / 60:.1f} minutes: {totals}. No answer was lost or doubled.")
    print(f"Audio: {json.dumps(status['audio'])}\n")
    rows = growth(samples, plan)
    print_table("Soak", ["Second quarter, least", "Most", "Last quarter, most"], "Least", rows)
    return not any(row.falls_short for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--short", action="store_true", help="only half a minute")
    parser.add_argument("--minutes", type=float, default=FULL.minutes)
    arguments = parser.parse_args()
    full = replace(FULL, minutes=arguments.minutes)
    if not asyncio.run(soak(arguments.binary, SHORT if arguments.short else full)):
        sys.exit("The daemon grew.")


if __name__ == "__main__":
    main()
