"""The manual's recipes for updates, with the real apt, unattended-upgrades and RAUC."""

import json
import os
import shutil
import threading
import time
from collections.abc import Iterator
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from system import ETC, attempt, eventually, run, systemctl, unit, wait_for_restart

SHIPPED = Path("/usr/share/speakerd/updates")
REPOSITORY = Path("/srv/repository")
RAUC = Path("/srv/rauc")
AUDIO = '[audio]\nplayback = "hw:Loopback,0,0"\ncapture = "hw:Loopback,1,1"\n'
CLOCK = AUDIO + '[[plugin]]\nuse = "clock"\n'

pytestmark = pytest.mark.usefixtures("no_other_tools")


def configure(text: str) -> None:
    (ETC / "speakerd.toml").write_text(text)
    systemctl("restart")


def call(*words: str) -> dict[str, object]:
    return json.loads(run("speakerd", "call", *words))


def version() -> str:
    return run("dpkg-query", "--show", "--showformat=${Version}", "speakerd")


def publish(signer: str, suite: str, package: str) -> None:
    gpg = ["env", f"GNUPGHOME=/srv/{signer}"]
    if not Path("/srv", signer).exists():
        Path("/srv", signer).mkdir(mode=0o700)
        run(*gpg, "gpg", "--batch", "--passphrase=", "--quick-generate-key", signer, "ed25519", "sign", "never")
        run(*gpg, "gpg", "--armor", "--output", f"/srv/{signer}.asc", "--export")
    run(*gpg, "/mnt/updates/publish", REPOSITORY, suite, package)


def follow_the_apt_recipe(suite: str) -> None:
    sources = (SHIPPED / "speakerd.sources").read_text()
    sources = sources.replace("https://updates.example/speakerd", "http://127.0.0.1:8003")
    Path("/etc/apt/sources.list.d/speakerd.sources").write_text(sources.replace("stable/", f"{suite}/"))
    shutil.copy("/srv/maker.asc", "/etc/apt/keyrings/speakerd.asc")
    shutil.copy(SHIPPED / "52speakerd", "/etc/apt/apt.conf.d")
    (ETC / "restart-when-idle").touch()
    # The board cannot reach Debian's archive.
    Path("/etc/apt/sources.list").unlink(missing_ok=True)


def upgrade_unattended() -> None:
    run("apt-get", "update")
    run("unattended-upgrade")


@pytest.fixture
def web_server(first_start: dict[str, str]) -> Iterator[None]:
    """With a `file:` address apt would read the index in place, and not the copy that it verified."""
    handler = partial(SimpleHTTPRequestHandler, directory=REPOSITORY)
    with ThreadingHTTPServer(("127.0.0.1", 8003), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield
        server.shutdown()
    run("find", "/etc/apt", "-name", "*speakerd*", "-delete")


def test_apt_upgrades_in_two_stages_and_restarts_only_an_idle_speaker(web_server: None) -> None:
    configure(CLOCK)
    old, pid = version(), unit("MainPID")
    publish("maker", "stable", "/mnt/speakerd.deb")
    publish("maker", "early", "/mnt/upgrade.deb")
    follow_the_apt_recipe("stable")
    upgrade_unattended()
    assert version() == old

    publish("stranger", "stable", "/mnt/upgrade.deb")
    assert "signature" in attempt("apt-get", "update").stderr
    run("unattended-upgrade")
    assert version() == old

    publish("maker", "stable", "/mnt/upgrade.deb")
    upgrade_unattended()
    assert version() == f"{old}+next"
    # For longer than the minute that an idle speaker waits.
    for _ in range(8):
        call("self.clock.set_timer", "seconds=1")
        time.sleep(10)
        assert unit("MainPID") == pid

    run("speakerd", "stop")
    wait_for_restart(pid, 400)
    (ETC / "restart-when-idle").unlink()
    run("dpkg", "--install", "/mnt/speakerd.deb")


def make_bundle(signer: str) -> None:
    key, certificate = RAUC / f"{signer}.key", RAUC / f"{signer}.pem"
    request = ["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    if not key.exists():
        run("openssl", *request, "-subj", f"/CN={signer}", "-keyout", key, "-out", certificate)
    (RAUC / "update.raucb").unlink(missing_ok=True)
    run("rauc", "bundle", f"--cert={certificate}", f"--key={key}", RAUC / "content", RAUC / "update.raucb")


@pytest.fixture(scope="module")
def boot_loader(first_start: dict[str, str]) -> Path:
    """Two slots, and a script in the boot loader's place. It gives the file of what RAUC told that."""
    (RAUC / "content").mkdir(parents=True)
    (RAUC / "content/root.img").write_bytes(os.urandom(1 << 16))
    (RAUC / "content/manifest.raucm").write_text(
        "[update]\ncompatible=speaker\n[bundle]\nformat=verity\n[image.rootfs]\nfilename=root.img\n"
    )
    make_bundle("maker")

    script = RAUC / "boot-loader"
    script.write_text(
        f'#!/bin/sh\ncase $1 in get-state) echo good ;; get-*) echo A ;; *) echo "$*" >>{RAUC}/told ;; esac\n'
    )
    script.chmod(0o755)
    system = "[system]\ncompatible=speaker\nbootloader=custom\ndata-directory=/var/lib/rauc\n"
    system += f"[handlers]\nbootloader-custom-backend={script}\n[keyring]\npath={RAUC}/maker.pem\n"
    for number, name in enumerate("AB"):
        (RAUC / name).write_bytes(bytes(1 << 20))
        system += f"[slot.rootfs.{number}]\ndevice={RAUC / name}\ntype=raw\nbootname={name}\n"
    Path("/etc/rauc").mkdir(exist_ok=True)
    Path("/etc/rauc/system.conf").write_text(system)

    run("modprobe", "-a", "loop", "squashfs", "dm-verity")
    run("systemctl", "restart", "rauc")
    return RAUC / "told"


def install() -> dict[str, object]:
    assert "confirm" in (asked := attempt("speakerd", "call", "self.update.install")).stdout + asked.stderr
    run("speakerd", "confirm")
    eventually(lambda: call("self.update.get_status")["state"] != "installing", "RAUC", 120)
    return call("self.update.get_status")


def test_rauc_installs_only_the_makers_bundle(boot_loader: Path) -> None:
    configure(f'{AUDIO}[[plugin]]\nuse = "rauc"\nbundle = "{RAUC}/update.raucb"\n')
    assert call("self.update.get_status")["state"] == "none"

    make_bundle("stranger")
    outcome = install()
    assert outcome["state"] == "failed" and "signature" in str(outcome["error"])

    make_bundle("maker")
    assert install()["state"] == "installed"
    assert (RAUC / "B").read_bytes().startswith((RAUC / "content/root.img").read_bytes())
    assert "set-primary B" in boot_loader.read_text()


def test_a_slot_is_marked_good_only_once_the_speaker_is_healthy(boot_loader: Path) -> None:
    boot_loader.write_text("")
    configure(AUDIO.replace("hw:Loopback,1,1", "hw:Absent"))
    assert attempt("systemctl", "start", "speakerd-mark-good").returncode
    assert boot_loader.read_text() == ""

    configure(AUDIO)
    run("systemctl", "start", "speakerd-mark-good")
    assert boot_loader.read_text() == "set-state A good\n"
