"""Usage: check.py SPEAKERD

Runs each official client over each transport, then the conformance scenarios.
`run` sets up what it needs.
"""

import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

Command = list[str | Path]

HERE = Path(__file__).parent
CLIENTS = {
    "Python, handshake": [sys.executable, HERE / "client.py", "handshake"],
    "Python, stateless": [sys.executable, HERE / "client.py", "stateless"],
    "TypeScript 1.x": ["node", "client.mts", "v1"],
    "TypeScript, handshake": ["node", "client.mts", "handshake"],
    "TypeScript, stateless": ["node", "client.mts", "stateless"],
}
COMMON = [
    "tools-list",
    "tools-call-simple-text",
    "tools-call-error",
    "dns-rebinding-protection",
    "server-sse-multiple-streams",
]
SCENARIOS = {
    "2025-11-25": [*COMMON, "server-initialize", "server-session-lifecycle", "ping"],
    "2026-07-28": [
        *COMMON,
        "server-stateless",
        "http-header-validation",
        "caching",
        "input-required-result-result-type",
        "input-required-result-missing-input-response",
        "input-required-result-validate-input",
        "input-required-result-tampered-state",
        "input-required-result-unsupported-methods",
    ],
}


def passes(name: str, command: Command) -> bool:
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    if done.returncode != 0:
        print(f"FAIL  {name}\n{done.stdout}{done.stderr}", flush=True)
        return False

    counts = [f" ({line})" for line in done.stdout.splitlines() if line.startswith("Passed: ")]
    print(f"ok    {name}{''.join(counts)}", flush=True)
    return True


@contextmanager
def running(command: Command, stderr: int | None = None) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def wait_for_address(status: Command) -> str:
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        done = subprocess.run(status, capture_output=True, check=False)
        if done.returncode == 0 and (address := json.loads(done.stdout)["mcp"]["listening"]):
            return address
        time.sleep(0.05)
    sys.exit("The daemon did not start listening.")


def check_conformance(address: str) -> Iterator[bool]:
    with running(["node", "proxy.mts", address]) as proxy:
        port = proxy.stdout.readline().strip()
        suite = ["conformance", "server", "--url", f"http://127.0.0.1:{port}/mcp"]
        suite += ["--expected-failures", HERE / "not-applicable.yaml"]
        for revision, scenarios in SCENARIOS.items():
            for scenario in scenarios:
                chosen = ["--spec-version", revision, "--scenario", scenario]
                yield passes(f"conformance {revision} {scenario}", [*suite, *chosen])


def check(binary: str, folder: Path) -> Iterator[bool]:
    (folder / "tools.d").mkdir()
    template = (HERE / "speakerd.toml").read_text()
    (folder / "speakerd.toml").write_text(template.replace("@FOLDER@", str(folder)))
    config = ["--config", folder / "speakerd.toml"]
    os.environ.update(dict.fromkeys(["STATE_DIRECTORY", "RUNTIME_DIRECTORY"], str(folder)))
    os.environ["MCP_TOKEN"] = secrets.token_urlsafe()
    os.environ["no_proxy"] = "127.0.0.1"

    for name, client in CLIENTS.items():
        yield passes(f"{name}, over stdio with no daemon", [*client, binary, "mcp", *config])

    os.environ["MCP_DAEMON"] = "1"
    with running([binary, "run", *config], subprocess.DEVNULL):
        address = wait_for_address([binary, "status", "--json", *config])
        for name, client in CLIENTS.items():
            yield passes(f"{name}, over stdio to the daemon", [*client, binary, "mcp", *config])
            yield passes(f"{name}, over HTTP", [*client, f"http://{address}/mcp"])
        yield from check_conformance(address)


with tempfile.TemporaryDirectory() as temporary:
    results = list(check(sys.argv[1], Path(temporary)))
print(f"{sum(results)} of {len(results)} passed")
sys.exit(not all(results))
