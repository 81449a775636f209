"""Set-up with the real NetworkManager, BlueZ and polkit. The tests follow one owner, in order."""

import asyncio
import json
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from cloud import TOKEN, Cloud
from hardware import GpioChip
from radios import PASSWORD, ROUTER, SPEAKER, SSID, Phone, Router, add_bluetooth, remove_bluetooth
from system import ETC, attempt, eventually, run, status, systemctl

CONFIGURATION = f"""
[audio]
playback = "hw:Loopback,0,0"
capture = "hw:Loopback,1,1"

[setup]
ask = ["name"]
improv_button = "setup_button"

[setup.backend.own]
cloud = {{ protocol = "xiaozhi", url = "ws://{ROUTER}:8002/xiaozhi/v1/" }}
ask = ["token"]

[[plugin]]
use = "setup-button"
line = "BUTTON"
setup_seconds = 2
reset_seconds = 8
"""
CHOICES = {"country": "DE", "speaker": {"name": "厨房"}, "backend": "own", "cloud": {"token": TOKEN}}
OWN = "speakerd-setup"


def is_open() -> bool:
    return attempt("systemctl", "is-active", OWN).returncode == 0


def wait_until_closed() -> None:
    eventually(lambda: not is_open(), "set-up to close", 240)
    assert run("systemctl", "show", "--value", "--property=Result", OWN) == "success"


def stored_networks() -> list[str]:
    return [path.stem for path in Path("/etc/NetworkManager/system-connections").iterdir()]


def is_on_network() -> bool:
    return "192.168.77." in run("ip", "-brief", "address", "show", "wlan0")


def hold(hat: GpioChip, seconds: float) -> None:
    hat.drive("BUTTON", 0)
    time.sleep(seconds)
    hat.drive("BUTTON", 1)


@pytest.fixture(scope="module")
def router(first_start: dict[str, str]) -> Iterator[Router]:
    run("modprobe", "mac80211_hwsim", "radios=3")
    made = Router()
    made.switch_on()
    yield made
    made.switch_off()


@pytest.fixture(scope="module")
def phone(router: Router, hat: GpioChip, no_other_tools: None) -> Iterator[Phone]:
    made = Phone()
    assert attempt("systemctl", "is-enabled", "speakerd-setup-auto").stdout == "disabled\n"
    assert not is_open()

    Path("/etc/resolv.conf").touch()
    (ETC / "speakerd.toml").write_text(CONFIGURATION)
    run("/usr/share/speakerd/enable-setup")
    systemctl("restart")
    hat.drive("BUTTON", 1)
    yield made

    print(run("journalctl", "--unit", OWN, "--lines=60"))
    run("systemctl", "stop", OWN, "NetworkManager", "wpa_supplicant", "bluetooth")
    run("systemctl", "disable", "speakerd-setup-auto")


def test_the_makers_password_protects_the_hotspot(phone: Phone) -> None:
    (ETC / "speakerd.toml").write_text(CONFIGURATION.replace("[setup]", '[setup]\npassword = "on the label"'))
    run("systemctl", "start", OWN)
    name = eventually(phone.hotspot, "the hotspot", 240)
    assert "PSK" in phone.run("iw", "dev", "wlan2", "scan").split(name)[1].split("\nBSS ")[0]

    Path("/run/phone.conf").write_text(run("wpa_passphrase", name, "on the label") + "\n")
    supplicant = phone.spawn("wpa_supplicant", "-i", "wlan2", "-c", "/run/phone.conf")
    phone.run("ip", "address", "replace", "10.42.0.2/24", "dev", "wlan2")
    eventually(lambda: phone.can_reach(SPEAKER, 80), "the page")

    supplicant.terminate()
    supplicant.wait()
    phone.run("ip", "link", "set", "wlan2", "up")
    run("systemctl", "stop", OWN)
    (ETC / "speakerd.toml").write_text(CONFIGURATION)


def test_with_no_network_it_opens_and_every_name_leads_to_the_page(phone: Phone) -> None:
    run("systemctl", "start", "speakerd-setup-auto")
    phone.join_hotspot()

    assert phone.fetch("http://probe.example/generate_204")[:2] == [302, f"http://{SPEAKER}/"]
    assert [(one["name"], one["security"]) for one in phone.api("state")["networks"]] == [(SSID, "wpa")]
    assert phone.api("sound", {}) == {"played": True}
    assert phone.api("level", {})["dbfs"] <= 0


def test_the_hotspot_and_a_wired_network_are_kept_apart(phone: Phone, router: Router) -> None:
    run("ip", "link", "add", "cable", "type", "veth", "peer", "cable", "netns", "router")
    run("sh", "-c", "ip address add 192.168.78.2/24 dev cable && ip link set cable up")
    router.run("sh", "-c", "ip address add 192.168.78.1/24 dev cable && ip link set cable up")
    router.run("ip", "route", "add", "10.42.0.0/24", "via", "192.168.78.2")
    neighbour = router.spawn("python3", "-m", "http.server", "--bind=192.168.78.1", "8022")

    with socket.create_server(("", 8022)):
        eventually(lambda: not attempt("bash", "-c", ": </dev/tcp/192.168.78.1/8022").returncode, "the neighbour")
        assert router.can_reach(SPEAKER, 8022)
        assert not router.can_reach(SPEAKER, 80)
        assert not phone.can_reach(SPEAKER, 8022)
        assert not phone.can_reach("192.168.78.1", 8022)

    neighbour.terminate()
    run("ip", "link", "delete", "cable")


def test_a_wrong_password_reopens_the_hotspot_and_says_so(phone: Phone) -> None:
    phone.submit("wrong password", **CHOICES)
    phone.join_hotspot()

    assert phone.api("state")["failure"]["cause"] == "wrong_password"
    assert (stored_networks(), status()["name"]) == ([], "Speaker")


def test_with_the_right_one_it_reaches_the_cloud(phone: Phone, router: Router) -> None:
    cloud = Cloud("xiaozhi", 8002, router.prefix)
    router.forward(8002)
    phone.submit(PASSWORD, **CHOICES)
    wait_until_closed()

    assert (status()["name"], status()["cloud"]["state"]) == ("厨房", "online")
    cloud.close()
    assert stored_networks() == [SSID]
    assert "country DE" in run("iw", "reg", "get")
    assert "speakerd" not in run("nft", "list", "tables")
    assert not any(secret in run("journalctl", "--quiet") for secret in (PASSWORD, TOKEN))


def test_a_router_that_is_down_does_not_open_it(phone: Phone, router: Router) -> None:
    router.switch_off()
    run("systemctl", "restart", "NetworkManager")

    assert attempt("speakerd", "setup", "--check").stdout == "A network is configured.\n"
    run("systemctl", "start", "speakerd-setup-auto")
    assert not is_open()
    router.switch_on()
    eventually(is_on_network, "the stored network", 240)


def test_the_button_opens_it_and_a_failure_keeps_the_old_network(phone: Phone, hat: GpioChip) -> None:
    hold(hat, 3)
    phone.join_hotspot()
    phone.submit(PASSWORD, "No such network", speaker={"name": "Hall"})
    phone.join_hotspot()
    assert phone.api("state")["failure"]["cause"] == "not_found"

    run("systemctl", "kill", "--signal=KILL", "--kill-whom=main", OWN)
    eventually(is_on_network, "the old network", 240)
    assert (stored_networks(), status()["name"]) == ([SSID], "厨房")
    assert "speakerd" not in run("nft", "list", "tables")


def test_a_hidden_network_replaces_the_old_one(phone: Phone, router: Router, hat: GpioChip) -> None:
    router.switch_off()
    router.switch_on("ssid=Attic\nignore_broadcast_ssid=1\n")
    hold(hat, 3)
    phone.join_hotspot()
    assert "Attic" not in json.dumps(phone.api("state")["networks"])

    phone.submit(PASSWORD, "Attic")
    wait_until_closed()
    assert stored_networks() == ["Attic"]
    router.switch_off()
    router.switch_on()


def test_the_daemon_may_start_two_units_and_nothing_more(phone: Phone) -> None:
    as_daemon = ["setpriv", "--reuid=speakerd", "--regid=speakerd", "--clear-groups"]
    for command in (
        ["systemctl", "--no-ask-password", "start", "speakerd-restart"],
        ["systemctl", "--no-ask-password", "stop", OWN],
        ["nmcli", "connection", "delete", "Attic"],
        ["touch", "/var/lib/speakerd-setup/owner.json"],
    ):
        assert attempt(*as_daemon, *command).returncode, command


def test_a_longer_hold_resets_it_and_opens_set_up(phone: Phone, hat: GpioChip) -> None:
    before = status()["id"]
    hold(hat, 9)

    eventually(phone.hotspot, "the hotspot", 240)
    assert (stored_networks(), status()["name"], status()["id"]) == ([], "Speaker", before)
    assert list(Path("/var/lib/speakerd-setup").iterdir()) == []


def improv_offers() -> int:
    return run("journalctl", "--unit", OWN).count("Improv is offered")


@contextmanager
def offering_improv_anew() -> Iterator[None]:
    before = improv_offers()
    yield
    eventually(lambda: improv_offers() > before, "Improv to be offered", 120)


def test_improv_comes_back_with_its_adapter(phone: Phone) -> None:
    run("systemctl", "start", OWN)
    for _ in range(2):
        with offering_improv_anew():
            programs = add_bluetooth()
        remove_bluetooth(programs)


def test_home_assistants_client_provisions_it_over_bluetooth(phone: Phone, hat: GpioChip) -> None:
    run("systemctl", "start", OWN)
    with offering_improv_anew():
        programs = add_bluetooth()
    try:
        # A new BlueZ knows nothing of what the speaker told the old one.
        with offering_improv_anew():
            run("systemctl", "restart", "bluetooth")
        # One that is killed cannot say that its adapter has gone.
        with offering_improv_anew():
            run("systemctl", "kill", "--signal=KILL", "bluetooth")
            run("systemctl", "restart", "bluetooth")
        asyncio.run(asyncio.wait_for(provision(hat), 240))
        wait_until_closed()
    finally:
        remove_bluetooth(programs)

    assert is_on_network()
    assert stored_networks() == [SSID]
    run("speakerd", "reset", "--yes")
    assert stored_networks() == []


async def provision(hat: GpioChip) -> None:
    sys.path.insert(0, "/mnt/improv")
    from bleak import BleakScanner
    from improv_ble_client import SERVICE_DATA_UUID, Error, ImprovBLEClient, ImprovServiceData, State, errors

    # btvirt reports an advertisement only once in each scan.
    found = {}
    while not found:
        found = await BleakScanner.discover(3, return_adv=True, bluez={"adapter": "hci1"})
    [(device, advertisement)] = found.values()
    client = ImprovBLEClient(device)
    data = advertisement.service_data[SERVICE_DATA_UUID]
    assert ImprovServiceData.from_bytes(data).state == State.AUTHORIZATION_REQUIRED

    assert await client.need_authorization()
    with pytest.raises(errors.ProvisioningFailed) as refusal:
        await client.provision(SSID, PASSWORD, None)
    assert refusal.value.error == Error.NOT_AUTHORIZED

    hold(hat, 0.3)
    while await client.need_authorization():
        await asyncio.sleep(0.5)
    with pytest.raises(errors.ProvisioningFailed) as refusal:
        await client.provision(SSID, "wrong password", None)
    assert refusal.value.error == Error.UNABLE_TO_CONNECT

    await client.provision(SSID, PASSWORD, None)
