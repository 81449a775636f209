"""Drives `speakerd mock-cloud` on the board's loopback, or on that of its simulated router."""

import base64
import json
import re
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from system import DROP_INS, ETC, run

# It has the form of a key for Home Assistant, so that it serves every protocol.
TOKEN = base64.b64encode(b"the token of the virtual board. ").decode()


class Cloud:
    def __init__(self, protocol: str, port: int, prefix: Sequence[str] = ()) -> None:
        self.port = port
        self.recording = Path(f"/run/uplink-{port}.wav")
        if protocol == "home-assistant":
            address, secret = f'listen = "127.0.0.1:{port}"', "key"
        else:
            address, secret = f'url = "ws://127.0.0.1:{port}/xiaozhi/v1/"', "token"
        self.configuration = f"""
            [cloud]
            protocol = "{protocol}"
            {address}
            {secret} = {{ credential = "token" }}

            [audio]
            playback = "hw:Loopback,0,0"
            capture = "hw:Loopback,1,1"
        """
        options = [f"--protocol={protocol}", f"--listen=127.0.0.1:{port}", f"--require={TOKEN}"]
        self._process = subprocess.Popen(
            [*prefix, "speakerd", "mock-cloud", *options, f"--record={self.recording}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.lines: list[str] = []
        self._read = 0
        self._news = threading.Condition()
        threading.Thread(target=self._listen, daemon=True).start()
        self.expect("Point speakerd at it")

    def close(self) -> None:
        self._process.terminate()
        self._process.wait()
        assert [line for line in self.lines if line.startswith("!!")] == []

    def _listen(self) -> None:
        for line in self._process.stdout or ():
            with self._news:
                self.lines.append(line.rstrip())
                self._news.notify()

    def expect(self, pattern: str) -> re.Match[str]:
        """Waits for the next line that matches, and passes over those before it."""
        while True:
            with self._news:
                arrived = self._news.wait_for(lambda: self._read < len(self.lines), timeout=90)
            assert arrived, (
                f"the mock cloud did not print {pattern!r}. Its last lines: {self.lines[-8:]}"
            )
            self._read += 1
            if match := re.search(pattern, self.lines[self._read - 1]):
                return match

    def type(self, line: str) -> None:
        print(line, file=self._process.stdin, flush=True)

    def call(self, tool: str, **arguments: object) -> Any:
        self.type(f"call {tool} {json.dumps(arguments)}")
        return json.loads(self.expect(rf"^<- {re.escape(tool)} answered in \d+ ms: (.*)")[1])

    @contextmanager
    def reconnecting(self) -> Iterator[None]:
        """Around whatever starts the service: waits until the new process has listed its tools."""
        self._read = len(self.lines)
        yield
        self.expect("^<- tools:")


def hand_over_token() -> None:
    """As the manual says: a file that only root can read, given to the service by systemd."""
    (ETC / "token").touch(mode=0o600)
    (ETC / "token").write_text(TOKEN + "\n")
    DROP_INS.mkdir(exist_ok=True)
    (DROP_INS / "token.conf").write_text(f"[Service]\nLoadCredential=token:{ETC}/token\n")
    run("systemctl", "daemon-reload")
