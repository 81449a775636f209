"""Install, upgrade, remove and purge, in that order."""

from pathlib import Path

from cloud import Cloud
from system import ETC, STATE, run, unit

IDENTITY = STATE / "identity.json"


def test_installing_enables_and_starts_the_service(first_start: dict[str, str]) -> None:
    assert (first_start["ActiveState"], first_start["UnitFileState"]) == ("active", "enabled")
    assert first_start["NRestarts"] == "0"
    assert first_start["StatusText"]
    assert "network" not in first_start["After"] + first_start["Wants"] + first_start["Requires"]


def test_the_package_has_its_manuals_and_plugins(first_start: dict[str, str]) -> None:
    files = run("dpkg", "--listfiles", "speakerd").splitlines()
    for name in (
        "man/man1/speakerd.1.gz",
        "man/man1/speakerd-run.1.gz",
        "bash-completion/completions/speakerd",
        "zsh/vendor-completions/_speakerd",
        "fish/vendor_completions.d/speakerd.fish",
        "speakerd/plugins/core.toml",
    ):
        assert f"/usr/share/{name}" in files


def test_the_configuration_is_not_a_conffile(first_start: dict[str, str]) -> None:
    """An edited conffile makes unattended-upgrades hold the package back."""
    assert (ETC / "speakerd.toml").is_file()
    assert run("dpkg-query", "--show", "--showformat=${Conffiles}", "speakerd") == ""


def test_an_upgrade_restarts_and_keeps_configuration_and_state(cloud: Cloud) -> None:
    cloud.call("note", text="kept")
    identity, pid = IDENTITY.read_text(), unit("MainPID")
    with cloud.reconnecting():
        run("dpkg", "--install", "/mnt/upgrade.deb")
    assert unit("MainPID") not in (pid, "0")
    assert (ETC / "speakerd.toml").read_text() == cloud.configuration
    assert IDENTITY.read_text() == identity
    assert cloud.call("note") == {"note": "kept"}


def test_removing_stops_the_service_and_keeps_its_files(cloud: Cloud) -> None:
    pid = unit("MainPID")
    run("dpkg", "--remove", "speakerd")
    assert not Path("/proc", pid).exists()
    assert IDENTITY.exists()
    assert (ETC / "speakerd.toml").read_text() == cloud.configuration


def test_purging_leaves_nothing(first_start: dict[str, str]) -> None:
    run("dpkg", "--purge", "speakerd")
    assert (
        run(
            "find",
            "/etc",
            "/usr/share",
            "/usr/lib/systemd",
            "/usr/bin",
            "/var/lib",
            "-name",
            "*speakerd*",
        )
        == ""
    )


def test_installing_into_an_image_starts_nothing(first_start: dict[str, str]) -> None:
    """Image builders install in a chroot. A start there would give every copy one identity."""
    script = """
        mkdir /srv/image && cd /srv/image && cp -d /bin /lib /sbin .
        for folder in dev etc mnt proc run sys tmp usr var; do
            mkdir $folder && mount --rbind /$folder $folder
        done
        chroot . dpkg --install /mnt/speakerd.deb
    """
    run("unshare", "--mount", "sh", "-ec", script)
    assert run("systemctl", "is-enabled", "speakerd") == "enabled"
    assert not STATE.exists()
