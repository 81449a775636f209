"""The kernel's side of the simulated hardware."""

import fcntl
import os
import struct
from contextlib import suppress
from pathlib import Path

from system import run


def settle() -> None:
    run("udevadm", "settle")


def soc(name: str) -> str:
    """What last reached soc-sim's pins, SPI bus or PWM controller."""
    return Path("/sys/module/soc_sim/parameters", name).read_text().strip()


class GpioChip:
    """A gpio-sim chip with named lines."""

    def __init__(self, label: str, lines: list[str]) -> None:
        self.lines = lines
        self.folder = Path("/sys/kernel/config/gpio-sim", label)
        self.bank = self.folder / "bank"
        self.bank.mkdir(parents=True)
        (self.bank / "label").write_text(label)
        (self.bank / "num_lines").write_text(str(len(lines)))
        for offset, name in enumerate(lines):
            (self.bank / f"line{offset}").mkdir()
            (self.bank / f"line{offset}/name").write_text(name)
        self.plug(True)

    def plug(self, live: bool) -> None:
        (self.folder / "live").write_text(str(int(live)))
        settle()

    @property
    def name(self) -> str:
        return (self.bank / "chip_name").read_text().strip()

    def level(self, line: str) -> int:
        return int((self._line(line) / "value").read_text())

    def drive(self, line: str, level: int) -> None:
        (self._line(line) / "pull").write_text("pull-up" if level else "pull-down")

    def hold(self, line: str, consumer: str) -> int:
        """Requests a line as another program would. Closing the descriptor lets it go."""
        get_line, as_input = 0xC250B407, 1 << 2
        request = bytearray(592)  # struct gpio_v2_line_request
        struct.pack_into(
            "I252x32sQ264xI", request, 0, self.lines.index(line), consumer.encode(), as_input, 1
        )
        with open(f"/dev/{self.name}", "rb") as chip:
            fcntl.ioctl(chip, get_line, request)
        return struct.unpack_from("i", request, 588)[0]

    def _line(self, line: str) -> Path:
        device = (self.folder / "dev_name").read_text().strip()
        return Path("/sys/devices/platform", device, self.name, f"sim_gpio{self.lines.index(line)}")


class Keypad:
    """A uinput device with one key and one rotary encoder."""

    EV_KEY, EV_REL, KEY_PLAYPAUSE, REL_DIAL = 1, 2, 164, 7

    def __init__(self, name: str) -> None:
        set_event, set_key, set_axis, set_up, create = (
            0x40045564,
            0x40045565,
            0x40045566,
            0x405C5503,
            0x5501,
        )
        self.node = os.open("/dev/uinput", os.O_WRONLY)
        fcntl.ioctl(self.node, set_event, self.EV_KEY)
        fcntl.ioctl(self.node, set_event, self.EV_REL)
        fcntl.ioctl(self.node, set_key, self.KEY_PLAYPAUSE)
        fcntl.ioctl(self.node, set_axis, self.REL_DIAL)
        fcntl.ioctl(self.node, set_up, struct.pack("8x80s4x", name.encode()))
        fcntl.ioctl(self.node, create)
        settle()

    def send(self, kind: int, code: int, value: int) -> None:
        report = bytes(24)
        os.write(self.node, struct.pack("16xHHi", kind, code, value) + report)

    def unplug(self) -> None:
        os.close(self.node)


def add_led(name: str) -> int:
    """Makes /sys/class/leds/NAME, which lasts until the descriptor is closed."""
    node = os.open("/dev/uleds", os.O_RDWR)
    os.write(node, struct.pack("64si", name.encode(), 255))
    settle()
    return node


def plug_card(driver: str, present: bool) -> None:
    """Binds or unbinds snd_aloop or snd_dummy, which to a program is a USB card coming or going."""
    Path("/sys/bus/platform/drivers", driver, "bind" if present else "unbind").write_text(
        f"{driver}.0"
    )
    settle()


def holds(pid: str, prefix: str) -> int:
    """How many files a process has open whose paths begin so."""
    count = 0
    for link in Path("/proc", pid, "fd").iterdir():
        with suppress(FileNotFoundError):
            count += os.readlink(link).startswith(prefix)
    return count
