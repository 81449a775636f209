"""Prints the functions that a speakerd binary with symbols runs in everyday use, for build.rs to keep together."""

import argparse
import asyncio
import os
import re
import shlex
import tempfile
from dataclasses import replace
from pathlib import Path

import stdio
import voice
from rig.process import PATIENCE, require, until
from rig.speaker import rigged


async def converse(binary: Path, traced: Path, settings: str) -> None:
    async with rigged(binary) as speaker:
        speaker.configure(voice.TOOLS + settings)
        with replace(speaker, binary=traced).daemon() as daemon:
            (await speaker.cloud.accept()).drop()
            connection = await speaker.cloud.accept()
            await connection.mcp.call("self.get_device_status", {})
            await connection.mcp.call("self.audio_speaker.set_volume", {"volume": 70})
            await connection.mcp.call("set_level", {"level": 1})
            # Long enough for a heartbeat, and for idle threads and the card to be closed.
            await asyncio.sleep(16)
            async with speaker.card.spoken_into():
                await speaker.run("talk")
                await until(lambda: len(connection.uplink_times) > 30)
                await connection.start_reply()
                await connection.speak(2)
                await speaker.reach("listening")
            await speaker.run("stop")
            daemon.terminate()
            await asyncio.to_thread(daemon.wait, PATIENCE)


def pattern(symbol: str) -> str:
    """Leaves open what differs between targets: each crate's hash, and the offsets that a hash's length moves."""
    symbol = re.sub(r"(?<=Cs)[0-9A-Za-z]{9,11}_|\.(llvm\.)?\d+$", "*", symbol)
    return re.sub(r"(?<=B)[0-9A-Za-z]{1,2}(?=_)", lambda offset: "?" * len(offset[0]), symbol)


def functions_run(binary: Path, folder: Path) -> set[str]:
    names, is_ours = set(), False
    for line in (folder / "trace").read_text().splitlines():
        key, _, value = line.partition("=")
        if key == "ob":
            is_ours = value == str(binary)
        elif key == "fn" and is_ours and (symbol := re.match(r"[A-Za-z_][\w$.]*", value)):
            names.add(pattern(symbol[0]))
    require(len(names) > 100, f"{binary} has no symbols")
    return names


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    binary = parser.parse_args().binary.resolve()
    with tempfile.TemporaryDirectory() as name:
        folder, traced = Path(name), Path(name, "traced")
        options = ["--tool=callgrind", "--demangle=no", "--compress-strings=no", f"--callgrind-out-file={name}/trace"]
        traced.write_text(f'#!/bin/sh\nexec {shlex.join(["valgrind", *options, str(binary)])} "$@"\n')
        os.chmod(traced, 0o755)
        asyncio.run(converse(binary, traced, ""))
        daemon = functions_run(binary, folder)
        stdio.run_once(*stdio.speakerd(traced, 2, folder), folder)
        server = functions_run(binary, folder)
    print("# Written by `make hot-code`; build.rs says what for.")
    for title, names in (("The daemon", daemon - server), ("Both", daemon & server), ("speakerd mcp", server - daemon)):
        print(f"\n# {title}", *sorted(names), sep="\n")


if __name__ == "__main__":
    main()
