"""Starts processes, and measures them from outside."""

import asyncio
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

ROOT = Path(__file__).resolve().parents[2]
# Nothing that works takes this long, even on a busy machine.
STEP_TIMEOUT = 60

Process = subprocess.Popen[bytes]
Stream = IO[bytes] | int


@contextmanager
def running(
    command: Sequence[str | Path],
    environment: Mapping[str, str],
    stdin: Stream = subprocess.DEVNULL,
    stdout: Stream = subprocess.DEVNULL,
    stderr: Stream = subprocess.DEVNULL,
) -> Iterator[Process]:
    with subprocess.Popen(command, env=environment, stdin=stdin, stdout=stdout, stderr=stderr) as process:
        try:
            yield process
        finally:
            process.kill()


def require(condition: object, fault: str) -> None:
    """A figure from a run that did not do the work would be worthless."""
    if not condition:
        raise RuntimeError(fault)


async def until(condition: Callable[[], object]) -> None:
    async with asyncio.timeout(STEP_TIMEOUT):
        while not condition():
            await asyncio.sleep(0.01)


@dataclass(frozen=True)
class Footprint:
    resident_mib: float
    # The part that is backed by no file, so the kernel cannot drop it.
    anonymous_mib: float
    threads: int
    descriptors: int


def footprint(pid: int) -> Footprint:
    folder = Path(f"/proc/{pid}")
    lines = (folder / "smaps_rollup").read_text().splitlines()[1:]
    mib = {name: int(size) / 1024 for name, size, _ in map(str.split, lines)}
    threads, descriptors = (len(list((folder / name).iterdir())) for name in ("task", "fd"))
    return Footprint(mib["Rss:"], mib["Anonymous:"], threads, descriptors)


@dataclass(frozen=True)
class Usage:
    cpu_percent: float
    footprint: Footprint


async def usage(process: Process, seconds: float) -> Usage:
    """The share of one core over the coming seconds, and the footprint at their end."""
    # What clock_getcpuclockid(3) returns. It counts nanoseconds of every thread, where /proc counts 10 ms ticks.
    clock = ~process.pid << 3 | 2
    used, began = time.clock_gettime(clock), time.perf_counter()
    await asyncio.sleep(seconds)
    require(process.poll() is None, f"{process.args!r} ended while it was measured")
    return Usage(100 * (time.clock_gettime(clock) - used) / (time.perf_counter() - began), footprint(process.pid))
