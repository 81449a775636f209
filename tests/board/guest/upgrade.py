"""An upgrade from an earlier release, on a board that has never had this one."""

from system import ETC, STATE, run, status, systemctl, unit, wait_for_restart


def main() -> None:
    run("dpkg", "--install", "/mnt/previous.deb")
    configuration = ETC / "speakerd.toml"
    edited = configuration.read_text().replace('"default"', '"none"') + '[[plugin]]\nuse = "clock"\n'
    configuration.write_text(edited)
    systemctl("restart")
    run("speakerd", "call", "self.clock.set_alarm", "time=07:30", "date=2099-01-01", "label=flight")
    identity, pid = (STATE / "identity.json").read_text(), unit("MainPID")

    # With no options and no terminal, a question would make this fail.
    run("dpkg", "--install", "/mnt/upgrade.deb")

    wait_for_restart(pid)
    assert configuration.read_text() == edited
    assert (STATE / "identity.json").read_text() == identity
    assert "flight" in run("speakerd", "call", "self.clock.list")
    assert status()["storage_errors"] == []
    run("speakerd", "health")
    print("upgrade: nothing was asked, and nothing was lost")


if __name__ == "__main__":
    main()
