"""Each file that chock keeps and could make again is damaged in turn."""

import os
import re

import pytest

from support.kept_work import copy_of, files_in, thin_it
from support.machine import write_files
from support.project import commit, last_id

DAMAGES = {
    "emptied": lambda data, _: b"",
    "cut short": lambda data, _: data[:len(data) // 2],
    "zeroed": lambda data, _: bytes(len(data)),
    "one bit flipped": lambda data, at: data[:at] + bytes([data[at] ^ 1]) + data[at + 1:],
    "removed": None,
}


def damage(path, how, faults):
    """In place, so that every link to the file is damaged too."""
    if DAMAGES[how] is None:
        return path.unlink()
    data, mode = path.read_bytes(), path.stat().st_mode
    path.chmod(0o600)
    path.write_bytes(DAMAGES[how](data, faults.randrange(len(data))))
    path.chmod(mode)


def restart_after(device, change):
    device.stop()
    change()
    device.start()


def test_each_file_that_an_agent_caches(fleet_trial, faults):
    """Offline nothing is wider, and online everything comes back."""
    trial, device, server = fleet_trial, fleet_trial.device, fleet_trial.fleet.server
    trial.check()
    # Nothing can replace the first two, and the logs are tested as evidence.
    names = sorted(path.name for path in device.state.iterdir()
                   if path.is_file() and path.stat().st_size > 0
                   and path.name not in ["device.pem", "enrolment.json"])
    assert {"trust.json", "status.json", "seal-last.json"} <= set(names)
    for name, how in faults.choose([(name, how) for name in names for how in DAMAGES], short=3):
        server.stop()
        restart_after(device, lambda: damage(device.state / name, how, faults))
        faults.count("damage: a file of the agent's", f"{name} {how}")
        trial.check_ceiling()
        restart_after(device, server.start)
        trial.check()


@pytest.mark.parametrize("groups", ['["wec"]', "[]"])
def test_a_damaged_list_of_groups_does_not_drop_a_ceiling(fleet_trial, groups):
    trial, path = fleet_trial, fleet_trial.device.state / "trust.json"
    trial.fleet.server.stop()
    assert '["web"]' in path.read_text()
    damaged = path.read_text().replace('["web"]', groups)
    restart_after(trial.device, lambda: path.write_text(damaged))
    trial.check_ceiling()
    restart_after(trial.device, trial.fleet.server.start)
    trial.check()


def test_a_changed_digit_is_not_believed(fleet_trial):
    """It would put the device at odds with the server's log, or above every release, for good."""
    trial, state = fleet_trial, fleet_trial.device.state
    trial.check()

    def change():
        (state / "trust.json").unlink()
        for name, field in [("log.json", '"size":'), ("status.json", '"last_adopted":')]:
            assert field in (text := (state / name).read_text())
            (state / name).write_text(text.replace(field, field + "9"))
    restart_after(trial.device, change)
    trial.wait_for_latest_release()
    trial.check()


def test_damage_does_not_lift_a_revocation(fleet, faults, device):
    fleet.ctl("revoke", device.id)
    device.wait_for_problem("revoked")
    fleet.server.stop()
    device.stop()
    path = device.state / "status.json"
    whole = path.read_bytes()
    for how in ["emptied", "cut short", "zeroed", "removed"]:
        path.write_bytes(whole)
        damage(path, how, faults)
        faults.count("damage: the status of a revoked device", how)
        for _ in range(2):
            device.start()
            device.exec("true", status=125)
            device.stop()


def test_a_damaged_seal_in_the_spool_is_replaced(fleet_trial, faults):
    trial, device = fleet_trial, fleet_trial.device
    for how in faults.choose(["emptied", "cut short", "zeroed", "one bit flipped"], short=2):
        trial.fleet.server.stop()
        assert trial.finish(trial.start())
        device.stop()
        [waiting] = (device.state / "spool").glob("*.seal")
        damage(waiting, how, faults)
        faults.count("damage: a seal in the spool", how)
        trial.fleet.server.start()
        device.start()
        trial.check()


def test_each_file_that_is_prepared_for_a_thin_copy(machine, faults):
    machine.project({"gone": "gone\n"})
    names = "manifest", "record.json", "exchange.json"
    for name, how in faults.choose([(name, how) for name in names for how in DAMAGES], short=3):
        machine.run("chock", "exec", "sh", "-c", "echo more >> README; rm gone")
        session = last_id(machine)
        damage(copy_of(machine, session) / "next" / name, how, faults)
        faults.count("damage: a thin copy in the making", f"{name} {how}")
        thin_it(machine)
        assert files_in(machine, session) == {"README"}
        patch = machine.run("chock", "diff", session).stdout
        assert re.findall(r"^[-+]\w+", patch, re.M) == ["+more", "-gone"]


def cached_files(machine):
    """Of the history and the spare copy, each under a name that is the same from run to run."""
    [project] = machine.home.glob(".local/state/chock/workspaces/*")
    paths = [path for part in ["cache", "spare"] for path in sorted((project / part).rglob("*"))
             if path.is_file() and path.stat().st_size > 0]
    return {re.sub("[0-9a-f]{16,}", "*", str(path.relative_to(project))): path for path in paths}


@pytest.mark.parametrize("secret", [False, True], ids=["history shown", "history hidden"])
def test_each_file_that_a_workspace_caches(machine, faults, secret):
    """The next copy is a true one, and hides what it must."""
    machine.project({"chock.zon": '.{ .deny_read = .{"zebra"} }\n', "code": os.urandom(99).hex()})
    write_files(machine.cwd, {"zebra" if secret else "yak": "Stripes\n"})
    commit(machine)
    machine.git("rm", "-q", "zebra" if secret else "yak")
    commit(machine)

    def look():
        check = "true" if secret else "git fsck --no-dangling"  # A stand-in fails that.
        return machine.run("chock", "exec", "--", "sh", "-ec",
                           f"cat README code; {check}; git log -p --format=%s").stdout
    expected = look()
    assert ("Stripes" in expected) != secret
    cases = [(name, how) for name in cached_files(machine) for how in DAMAGES]
    chosen = [case for case in cases if re.search(r"\.files|\.pack", case[0]) and "cut" in case[1]]
    for name, how in cases if faults.soak else chosen + faults.choose(cases, short=4):
        if path := cached_files(machine).get(name):
            damage(path, how, faults)
            faults.count("damage: a cache or a spare copy", f"{name} {how}")
        assert look() == expected
        # A change makes the next copy come from the cache, and not from the spare.
        (machine.cwd / "README").touch()
        assert look() == expected
