"""Simulated radios: the speaker's, a router's and a phone's, and two Bluetooth controllers.

The router and the phone each have a network namespace, so they meet the speaker only on the air.
"""

import json
import os
import pty
import select
import socket
import subprocess
import threading
import tty
from contextlib import suppress
from pathlib import Path
from typing import Any

from system import attempt, eventually, run

SSID = "我的家"
PASSWORD = "correct horse"
ROUTER = "192.168.77.1"
SPEAKER = "10.42.0.1"

HOSTAPD = f"""\
interface=wlan1
ssid={SSID}
hw_mode=g
channel=6
wpa=2
wpa_key_mgmt=WPA-PSK
rsn_pairwise=CCMP
wpa_passphrase={PASSWORD}
"""
# Prints the status, the redirection and the body. Its arguments are a URL and, for a POST, JSON.
FETCH = """
import http.client, json, sys, urllib.parse
url, body = urllib.parse.urlsplit(sys.argv[1]), sys.argv[2] or None
link = http.client.HTTPConnection(url.netloc, timeout=20)
link.request("POST" if body else "GET", url.path, body, {"Content-Type": "application/json"})
answer = link.getresponse()
print(json.dumps([answer.status, answer.getheader("Location"), answer.read().decode()]))
"""


class Station:
    """A computer with one of the radios."""

    def __init__(self, name: str, interface: str) -> None:
        self.interface = interface
        self.prefix = ["ip", "netns", "exec", name]
        if not Path("/run/netns", name).exists():
            radio = Path("/sys/class/net", interface, "phy80211/name").read_text().strip()
            run("ip", "netns", "add", name)
            run("iw", "phy", radio, "set", "netns", "name", name)
        for link in ("lo", interface):
            self.run("ip", "link", "set", link, "up")

    def run(self, *command: object) -> str:
        return run(*self.prefix, *command)

    def spawn(self, *command: str) -> subprocess.Popen[bytes]:
        return subprocess.Popen([*self.prefix, *command], stdout=subprocess.DEVNULL)

    def can_reach(self, host: str, port: int) -> bool:
        dial = f"import socket; socket.create_connection(('{host}', {port}), 5)"
        return attempt(*self.prefix, "python3", "-c", dial).returncode == 0


class Router(Station):
    def __init__(self) -> None:
        super().__init__("router", "wlan1")
        self.run("ip", "address", "replace", f"{ROUTER}/24", "dev", self.interface)
        self.programs: list[subprocess.Popen[bytes]] = []

    def switch_on(self, more: str = "") -> None:
        Path("/run/hostapd.conf").write_text(HOSTAPD + more)
        leases = ["--dhcp-range=192.168.77.10,192.168.77.99", "--dhcp-leasefile=/run/router.leases"]
        self.programs = [
            self.spawn("hostapd", "/run/hostapd.conf"),
            self.spawn("dnsmasq", "--keep-in-foreground", "--port=0", "--pid-file=", *leases),
        ]
        eventually(lambda: "ssid" in self.run("iw", "dev", self.interface, "info"), "the router")

    def forward(self, port: int) -> None:
        """Passes a port on to the router's loopback, where alone the stand-in cloud listens."""
        proxy = ["/usr/lib/systemd/systemd-socket-proxyd", f"127.0.0.1:{port}"]
        self.programs.append(self.spawn("systemd-socket-activate", f"--listen={ROUTER}:{port}", *proxy))

    def switch_off(self) -> None:
        for program in self.programs:
            program.terminate()
            program.wait()


class Phone(Station):
    def __init__(self) -> None:
        super().__init__("phone", "wlan2")

    def hotspot(self) -> str | None:
        """The name of the speaker's hotspot, if that is on the air."""
        scan = attempt(*self.prefix, "iw", "dev", self.interface, "scan", "flush").stdout
        return next((word for word in scan.split() if word.startswith("Speaker-")), None)

    def join_hotspot(self) -> None:
        """Takes its address and its name server from the hotspot, as a phone does."""
        attempt(*self.prefix, "iw", "dev", self.interface, "disconnect")
        name = eventually(self.hotspot, "the hotspot", 240)
        self.run("iw", "dev", self.interface, "connect", "-w", name)

        script = Path("/var/tmp/phone-dhcp")
        script.write_text(
            '#!/bin/sh\n[ "$1" = bound ] || exit 0\n'
            "ip address flush dev $interface; ip address add $ip/24 dev $interface\n"
            'ip route replace default via $router; echo "nameserver $dns" >/run/phone-resolv.conf\n'
        )
        script.chmod(0o755)
        self.run("udhcpc", "-fqn", "-t", "20", "-i", self.interface, "-s", script)
        eventually(lambda: self.can_reach(SPEAKER, 80), "the page")

    def fetch(self, url: str, body: object = None) -> list[Any]:
        with_dns = 'mount --bind /run/phone-resolv.conf /etc/resolv.conf && exec "$@"'
        text = "" if body is None else json.dumps(body)
        return json.loads(self.run("sh", "-c", with_dns, "sh", "python3", "-c", FETCH, url, text))

    def api(self, path: str, body: object = None) -> Any:
        status, _, text = self.fetch(f"http://{SPEAKER}/api/{path}", body)
        assert status == 200, text
        return json.loads(text)

    def submit(self, password: str, ssid: str = SSID, **more: object) -> None:
        """Sends the form, and returns once the hotspot has gone."""
        form = {"ssid": ssid.encode().hex(), "password": password, **more}
        self.api("connect", self.api("prepare", form))
        eventually(lambda: "type AP" not in run("iw", "dev", "wlan0", "info"), "the attempt")


def add_bluetooth() -> list[subprocess.Popen[bytes]]:
    """Makes hci0 and hci1. Debian's ARM kernels lack hci_vhci, so each is on a serial line."""
    server = Path("/tmp/bt-server-le")
    server.unlink(missing_ok=True)
    programs = [subprocess.Popen(["btvirt", "-s"], stdout=subprocess.DEVNULL)]
    eventually(server.exists, "btvirt")
    run("modprobe", "hci_uart")

    for number in range(2):
        near, far = pty.openpty()
        tty.setraw(far)
        controller = socket.socket(socket.AF_UNIX)
        controller.connect(str(server))
        threading.Thread(target=relay, args=(near, controller), daemon=True).start()

        attach = ["btattach", "-B", os.ttyname(far), "-P", "h4", "-N"]
        programs.append(subprocess.Popen(attach, stdout=subprocess.DEVNULL))
        eventually(Path(f"/sys/class/bluetooth/hci{number}").exists, "the controller")
    return programs


def remove_bluetooth(programs: list[subprocess.Popen[bytes]]) -> None:
    for program in reversed(programs):
        program.terminate()
        program.wait()
    eventually(lambda: not any(Path("/sys/class/bluetooth").iterdir()), "the controllers to go")


def relay(line: int, controller: socket.socket) -> None:
    other = {line: controller.fileno(), controller.fileno(): line}
    with suppress(OSError):
        while data := os.read(source := select.select(other, [], [])[0][0], 4096):
            os.write(other[source], data)
    # Linux removes the controller when its line hangs up.
    os.close(line)
