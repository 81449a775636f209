"""The service under systemd."""

import ctypes
import os
import re
import signal
import time
from collections.abc import Iterator
from pathlib import Path

import pytest

from cloud import TOKEN, Cloud
from hardware import GpioChip, holds, soc
from system import (
    ETC,
    attempt,
    drop_in,
    eventually,
    journal,
    proc_status,
    run,
    status,
    systemctl,
    threads,
    unit,
    wait_for_restart,
)

AT_REST, PUMPING = ("2", "0"), ("1", "500000")


def outputs() -> tuple[str, str]:
    """soc-sim's pins, as bits, and its pulse width."""
    return soc("levels"), soc("pwm_high")


def kill_for_good() -> None:
    """With no restart, which would set the outputs too."""
    with drop_in("Restart=no"):
        os.kill(int(unit("MainPID")), signal.SIGKILL)
        eventually(lambda: unit("ActiveState") == "failed", "the unit to end")


@pytest.fixture
def extra() -> Iterator[Path]:
    path = ETC / "tools.d/extra.toml"
    yield path
    path.unlink(missing_ok=True)


def test_it_is_unprivileged_and_its_exposure_is_at_most_2(cloud: Cloud) -> None:
    process = proc_status(unit("MainPID"))
    assert process["Uid"].split()[0] == run("id", "-u", "speakerd") != "0"
    assert (int(process["CapBnd"], 16), process["NoNewPrivs"], process["Seccomp"]) == (0, "1", "2")
    print(run("systemd-analyze", "security", "--threshold=20", "speakerd").splitlines()[-1])
    run("systemd-analyze", "verify", "--man=no", "--recursive-errors=no", "speakerd.service")


def test_the_status_line_follows_the_link(cloud: Cloud) -> None:
    online = eventually(
        lambda: "online" in (text := unit("StatusText")).lower() and text, "STATUS= to say online"
    )
    config = ETC / "speakerd.toml"
    config.write_text(cloud.configuration.replace(f":{cloud.port}", ":8009"))
    systemctl("restart")
    offline = eventually(
        lambda: "refused" in (text := unit("StatusText")).lower() and text,
        "STATUS= to give the cause",
    )
    print(online, offline, sep="\n")


def test_only_the_group_may_use_the_control_socket(cloud: Cloud) -> None:
    as_nobody = ["setpriv", "--reuid=nobody", "--regid=nogroup"]
    run(*as_nobody, "--groups=speakerd", "speakerd", "call", "user")
    refused = attempt(*as_nobody, "--clear-groups", "speakerd", "call", "user")
    assert refused.returncode != 0
    assert "denied" in refused.stderr.lower()


def test_a_call_is_in_the_journal_with_fields(cloud: Cloud) -> None:
    cloud.call("led", level=7)
    pid = unit("MainPID")
    record = eventually(
        lambda: journal(f"_PID={pid}", "TOOL=led", "CALLER=cloud", "CODE=ok"), "the audit record"
    )[-1]
    assert (record["_SYSTEMD_UNIT"], record["SYSLOG_IDENTIFIER"]) == (
        "speakerd.service",
        "speakerd",
    )
    assert (record["ARGUMENTS"], record["PRIORITY"]) == ('{"level":7}', "5")


def test_a_credential_reaches_the_cloud_and_no_log(cloud: Cloud) -> None:
    assert status()["cloud"]["state"] == "online", "the mock accepts only that token"
    assert attempt("setpriv", "--reuid=speakerd", "cat", ETC / "token").returncode != 0
    assert TOKEN not in run("journalctl", "--unit=speakerd", "--output=export") + run(
        "speakerd", "status", "--json"
    )


def test_a_reload_adds_a_tool_and_drops_no_output(cloud: Cloud, hat: GpioChip, extra: Path) -> None:
    pid = unit("MainPID")
    cloud.call("lamp", on=True)
    extra.write_text('[[tool]]\nname = "added"\ndescription = "New."\nsteps = [{ wait = "1ms" }]\n')
    systemctl("reload")
    assert run("speakerd", "call", "added") == '{"ok":true}'
    assert (unit("MainPID"), unit("ActiveState"), hat.level("LAMP")) == (pid, "active", 1)
    systemctl("stop")


def test_a_bad_reload_fails_and_the_old_tools_stay(cloud: Cloud, extra: Path) -> None:
    pid = unit("MainPID")
    extra.write_text("[[tool]]\nnmae = 1\n")
    assert attempt("systemctl", "reload", "speakerd").returncode != 0
    assert (unit("MainPID"), unit("ActiveState")) == (pid, "active")
    assert cloud.call("user") == {"user": "speakerd"}


def test_a_configuration_error_is_not_retried(cloud: Cloud, extra: Path) -> None:
    extra.write_text("[[tool]]\nnmae = 1\n")
    assert attempt("systemctl", "restart", "speakerd").returncode != 0
    invocation = unit("InvocationID")
    time.sleep(3)  # past RestartSec
    assert (unit("ActiveState"), unit("ExecMainStatus"), unit("InvocationID")) == (
        "failed",
        "78",
        invocation,
    )
    assert "extra.toml:2:1" in run(
        "journalctl", "--output=cat", f"_SYSTEMD_INVOCATION_ID={invocation}"
    )


def test_outputs_return_to_initial_after_a_stop(cloud: Cloud) -> None:
    cloud.call("start_pump")
    assert outputs() == PUMPING
    systemctl("stop")
    assert (outputs(), unit("Result")) == (AT_REST, "success")


@pytest.mark.parametrize("half_edited", [False, True])
def test_outputs_return_to_initial_after_a_kill(
    cloud: Cloud, extra: Path, half_edited: bool
) -> None:
    cloud.call("start_pump")
    assert outputs() == PUMPING
    if half_edited:
        extra.write_text("[[tool]\n")
    kill_for_good()
    assert outputs() == AT_REST


def test_an_output_that_a_reload_added_returns_too(cloud: Cloud, extra: Path) -> None:
    extra.write_text("""
        device.valve = { kind = "gpio", line = "LATCH2", direction = "output" }
        tool = [{ name = "open_valve", description = "Open it.", steps = [
            { device = "valve", set = true },
        ] }]
    """)
    systemctl("reload")
    run("speakerd", "call", "open_valve")
    assert outputs() == ("6", "0")
    extra.unlink()
    kill_for_good()
    assert outputs() == AT_REST


def test_the_watchdog_restarts_a_frozen_daemon(cloud: Cloud) -> None:
    with drop_in("WatchdogSec=4s"):
        with cloud.reconnecting():
            systemctl("restart")
        pid = unit("MainPID")
        with cloud.reconnecting():
            os.kill(int(pid), signal.SIGSTOP)
            wait_for_restart(pid)
        assert journal("UNIT=speakerd.service", "UNIT_RESULT=watchdog")
        assert cloud.call("user") == {"user": "speakerd"}
    systemctl("stop")


def test_the_watchdog_restarts_a_daemon_whose_audio_thread_stands_still(cloud: Cloud) -> None:
    seize, interrupt, any_thread = 0x4206, 0x4207, 0x40000000
    with drop_in("WatchdogSec=4s"):
        with cloud.reconnecting():
            systemctl("restart")
        pid = unit("MainPID")
        run("speakerd", "talk")
        eventually(lambda: holds(pid, "/dev/snd/pcmC0D1c"), "the microphone to be opened")
        (thread,) = [
            thread for thread in threads(pid) if proc_status(str(thread))["Name"] == "capture"
        ]
        assert [
            ctypes.CDLL(None).ptrace(request, thread, None, None) for request in (seize, interrupt)
        ] == [0, 0]
        eventually(
            lambda: os.WIFSIGNALED(os.waitpid(thread, any_thread | os.WNOHANG)[1]),
            "the watchdog's signal",
        )
        wait_for_restart(pid)
        assert "the capture thread makes no progress" in run(
            "journalctl", "--output=cat", f"_PID={pid}"
        )
    systemctl("stop")


def test_the_watchdog_ignores_an_absent_cloud(cloud: Cloud) -> None:
    (ETC / "speakerd.toml").write_text(cloud.configuration.replace(f":{cloud.port}", ":8009"))
    with drop_in("WatchdogSec=4s"):
        systemctl("restart")
        pid = unit("MainPID")
        time.sleep(10)
        assert (unit("MainPID"), unit("ActiveState")) == (pid, "active")


def test_an_idle_daemon_writes_nothing(cloud: Cloud) -> None:
    """Neither to a file nor to the journal, which is on the card too."""
    eventually(lambda: status()["state"] == "idle", "the speaker to be idle")
    time.sleep(3)
    pid = unit("MainPID")

    def written() -> tuple[str, list[dict[str, str]]]:
        return re.findall(r"^write_bytes: \d+", Path("/proc", pid, "io").read_text(), re.M)[
            0
        ], journal(f"_PID={pid}")

    before = written()
    time.sleep(65)
    assert written() == before
