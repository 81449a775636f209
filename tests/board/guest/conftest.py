"""Plugs in the simulated hardware, installs the package, and connects it to a mock cloud."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest

from cloud import Cloud, hand_over_token
from hardware import GpioChip, add_led, settle
from system import ETC, attempt, run, systemctl

HERE = Path(__file__).parent


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    # These end by removing the package.
    items.sort(key=lambda item: item.path.name == "test_package.py")


@pytest.fixture(scope="session")
def hat() -> GpioChip:
    """All the hardware is there before the package is, as on a real board."""
    run("modprobe", "i2c-stub", "chip_addr=0x48")
    run(
        "modprobe",
        "-a",
        "gpio-sim",
        "i2c-dev",
        "lm75",
        "rc-loopback",
        "snd-aloop",
        "snd-dummy",
        "soc-sim",
        "spidev",
        "uinput",
        "uleds",
    )
    settle()
    add_led("ring")
    return GpioChip("hat", ["LAMP", "RELAY", "HEATER", "DOOR", "BUTTON", "CONTESTED", "WEATHER"])


@pytest.fixture(scope="session")
def first_start(hat: GpioChip) -> dict[str, str]:
    """Installs the package, and gives the service's properties before anything is configured."""
    run("dpkg", "--install", "/mnt/speakerd.deb")
    return dict(line.split("=", 1) for line in run("systemctl", "show", "speakerd").splitlines())


@pytest.fixture(scope="session")
def xiaozhi(first_start: dict[str, str]) -> Iterator[Cloud]:
    shutil.copytree(HERE / "tools.d", ETC / "tools.d", dirs_exist_ok=True)
    hand_over_token()
    mock = Cloud("xiaozhi", 8001)
    yield mock
    mock.close()


@pytest.fixture(scope="module")
def no_other_tools(first_start: dict[str, str]) -> Iterator[None]:
    """Takes away the devices and plugins of `tools.d`, for tests that bring their own."""
    tools = ETC / "tools.d"
    aside = shutil.move(tools, "/srv/tools.d")
    yield
    shutil.copytree(aside, tools, dirs_exist_ok=True)
    shutil.rmtree(aside)


@pytest.fixture
def cloud(xiaozhi: Cloud) -> Cloud:
    """The mock cloud, with the service connected to it whatever the last test did."""
    config = ETC / "speakerd.toml"
    if (
        config.read_text() != xiaozhi.configuration
        or attempt("systemctl", "is-active", "speakerd").returncode
    ):
        config.write_text(xiaozhi.configuration)
        with xiaozhi.reconnecting():
            systemctl("restart")
    return xiaozhi
