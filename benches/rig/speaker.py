"""The binary under test, between the cloud and the card."""

import asyncio
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from .cloud import Cloud, mock_cloud
from .process import ROOT, STEP_TIMEOUT, Process, require, running
from .rpc import Json
from .sound import Card, virtual_card


def unit_environment() -> dict[str, str]:
    """The variables that the package's unit gives the daemon."""
    unit = (ROOT / "systemd/speakerd.service").read_text()
    return dict(re.findall(r"^Environment=(\w+)=(.*)$", unit, re.MULTILINE))


@dataclass(frozen=True)
class Speaker:
    binary: Path
    folder: Path
    card: Card
    cloud: Cloud

    @property
    def environment(self) -> dict[str, str]:
        folders = {"STATE_DIRECTORY": str(self.folder / "state"), "RUNTIME_DIRECTORY": str(self.folder / "run")}
        return self.card.environment | folders

    def configure(self, toml: str) -> None:
        cloud = f"[cloud]\n{self.cloud.keys}\n"
        audio = '[audio]\ncapture = "microphone"\nplayback = "loudspeaker"\n'
        (self.folder / "speakerd.toml").touch(mode=0o600)
        (self.folder / "speakerd.toml").write_text(cloud + audio + toml)

    def command(self, *arguments: str) -> list[str]:
        return [str(self.binary), *arguments, "--config", str(self.folder / "speakerd.toml")]

    @contextmanager
    def daemon(self, *flags: str) -> Iterator[Process]:
        log, command = self.folder / "log", self.command("run", *flags)
        environment = self.environment | unit_environment()
        with log.open("wb") as stderr, running(command, environment, stderr=stderr) as process:
            try:
                yield process
            except Exception:
                print("The daemon's last words:", *log.read_text().splitlines()[-15:], sep="\n", file=sys.stderr)
                raise

    async def run(self, *arguments: str) -> bytes:
        command = self.command(*arguments)
        process = await asyncio.create_subprocess_exec(*command, env=self.environment, stdout=subprocess.PIPE)
        output, _ = await asyncio.wait_for(process.communicate(), STEP_TIMEOUT)
        require(process.returncode == 0, f"{arguments} failed: {output!r}")
        return output

    async def stop(self) -> None:
        """As `speakerd stop` does, without the time that a program takes to start."""
        answers, requests = await asyncio.open_unix_connection(self.folder / "run/control.sock")
        requests.write(b'{"speakerd": "stop"}\n')
        require("done" in json.loads(await answers.readline()), "the stop was refused")
        requests.close()

    async def status(self) -> Json:
        status: Json = json.loads(await self.run("status", "--json"))
        return status

    async def reach(self, state: str) -> None:
        async with asyncio.timeout(STEP_TIMEOUT):
            while (await self.status())["state"] != state:
                await asyncio.sleep(0.05)


@asynccontextmanager
async def rigged(binary: Path, *, has_tls: bool = True) -> AsyncIterator[Speaker]:
    with tempfile.TemporaryDirectory() as name:
        certificate = Path(name) / "cloud.pem" if has_tls else None
        async with virtual_card(Path(name)) as card, mock_cloud(certificate) as cloud:
            yield Speaker(binary.resolve(), Path(name), card, cloud)
