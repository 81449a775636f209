"""The board as an administrator sees it: programs, the service and the journal."""

import json
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
ETC = Path("/etc/speakerd")
STATE = Path("/var/lib/speakerd")
DROP_INS = Path("/etc/systemd/system/speakerd.service.d")


def attempt(*command: object) -> subprocess.CompletedProcess[str]:
    words = [str(word) for word in command]
    return subprocess.run(
        words, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300, check=False
    )


def run(*command: object) -> str:
    done = attempt(*command)
    assert done.returncode == 0, f"{done.args} exited {done.returncode}: {done.stdout}{done.stderr}"
    return done.stdout.strip()


def eventually(probe: Callable[[], T | None], what: str, seconds: float = 60) -> T:
    """Returns the probe's first true value."""
    deadline, pause = time.monotonic() + seconds, 0.02
    while not (value := probe()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.5)
    return value


def unit(name: str) -> str:
    """One of the service's properties."""
    return run("systemctl", "show", "--value", "--property", name, "speakerd")


def systemctl(verb: str) -> None:
    run("systemctl", verb, "speakerd")


def wait_for_restart(old_pid: str, seconds: float = 60) -> None:
    eventually(lambda: not Path("/proc", old_pid).exists(), "the old process to end", seconds)
    eventually(
        lambda: unit("ActiveState") == "active" and unit("MainPID") not in (old_pid, "0"),
        "a new process",
    )


def status() -> dict[str, Any]:
    return json.loads(run("speakerd", "status", "--json"))


def journal(*matches: str) -> list[dict[str, str]]:
    return [
        json.loads(line)
        for line in run("journalctl", "--quiet", "--output=json", *matches).splitlines()
    ]


def threads(pid: str) -> list[int]:
    return [int(task.name) for task in Path("/proc", pid, "task").iterdir()]


def proc_status(pid: str) -> dict[str, str]:
    lines = Path("/proc", pid, "status").read_text().splitlines()
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


@contextmanager
def drop_in(*settings: str) -> Iterator[None]:
    """Adds settings to the unit's [Service] section for a while."""
    DROP_INS.mkdir(exist_ok=True)
    (DROP_INS / "test.conf").write_text("\n".join(["[Service]", *settings, ""]))
    run("systemctl", "daemon-reload")
    try:
        yield
    finally:
        (DROP_INS / "test.conf").unlink()
        run("systemctl", "daemon-reload")
