"""The binary under test, between the cloud and the card."""

import asyncio
import json
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from .cloud import Cloud, mock_cloud
from .process import STEP_TIMEOUT, Process, require, running
from .rpc import Json
from .sound import Card, virtual_card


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

    def configure(self, toml: str, cloud_keys: str = "") -> None:
        cloud = f'[cloud]\nprotocol = "xiaozhi"\nurl = "{self.cloud.url}"\n{cloud_keys}\n'
        audio = '[audio]\ncapture = "microphone"\nplayback = "loudspeaker"\n'
        (self.folder / "speakerd.toml").write_text(cloud + audio + toml)

    def command(self, *arguments: str) -> list[str]:
        return [str(self.binary), *arguments, "--config", str(self.folder / "speakerd.toml")]

    @contextmanager
    def daemon(self) -> Iterator[Process]:
        log = self.folder / "log"
        with log.open("wb") as stderr, running(self.command("run"), self.environment, stderr=stderr) as process:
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

    async def status(self) -> Json:
        status: Json = json.loads(await self.run("status", "--json"))
        return status

    async def reach(self, state: str) -> None:
        async with asyncio.timeout(STEP_TIMEOUT):
            while (await self.status())["state"] != state:
                await asyncio.sleep(0.05)


@asynccontextmanager
async def rigged(binary: Path) -> AsyncIterator[Speaker]:
    with tempfile.TemporaryDirectory() as name:
        async with virtual_card(Path(name)) as card, mock_cloud() as cloud:
            yield Speaker(binary.resolve(), Path(name), card, cloud)
