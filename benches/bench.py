"""Measures a speakerd binary from outside, beside its baselines. docs/performance.md gives the method."""

import argparse
import asyncio
import os
import platform
import sys
from collections.abc import Callable
from pathlib import Path

import kitchen
import music
import screen
import stdio
import voice
import wake
from rig.report import Row

PARTS: dict[str, Callable[[Path], list[Row]]] = {
    "voice": lambda binary: asyncio.run(voice.beside_floor(binary)),
    "screen": lambda binary: asyncio.run(screen.cost(binary)),
    "wake": lambda binary: asyncio.run(wake.cost(binary)),
    "music": lambda binary: asyncio.run(music.cost(binary)),
    "kitchen": lambda binary: asyncio.run(kitchen.cost(binary)),
    "radio": lambda binary: asyncio.run(music.endurance(binary, music.DEFAULT_MINUTES)),
    "stdio": stdio.beside_sdks,
    "scaling": stdio.scaling,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--only", action="append", choices=PARTS, help="run only this part; may be repeated")
    arguments = parser.parse_args()
    size = arguments.binary.stat().st_size / 2**20
    print(f"{platform.machine()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}. Binary: {size:.1f} MiB.\n")
    rows = [row for part in arguments.only or PARTS for row in PARTS[part](arguments.binary)]
    if short := [row.name for row in rows if row.falls_short]:
        sys.exit(f"Short of the limit: {'; '.join(short)}.")


if __name__ == "__main__":
    main()
