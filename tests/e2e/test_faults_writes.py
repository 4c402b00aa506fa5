"""Each write of a session fails in turn, and then the disk is really full."""

import errno
from pathlib import Path

import pytest

from support.failing_writes import Writes
from support.faults import CEILINGS, PATIENCE
from support.machine import wait_for, write_files
from support.small_disk import SmallDisk

MANNERS = {"fails once": (errno.EIO, False), "and all later ones fail": (errno.ENOSPC, True)}


def run_failing(trial, kind, *fault):
    writes = Writes()
    if fault:
        writes.fail(*fault)
    trial.finish(trial.start(kind, preexec_fn=writes.install))
    trial.check_nothing_left()
    return writes


@pytest.mark.parametrize("quarter", range(4), ids="quarter{}".format)
@pytest.mark.parametrize("manner", MANNERS)
def test_each_write_of_a_session(new_trial, new_machine, faults, manner, quarter):
    """Each on a new machine, so that the same number is the same write."""
    def attempt(*fault):
        machine = new_machine()
        machine.project()
        trial = new_trial(machine)
        writes = run_failing(trial, "exec", *fault)
        trial.check()
        trial.stop()
        return writes

    healthy = attempt().seen
    assert len(healthy) > 50 and any(path.endswith("log.jsonl") for _, path in healthy)
    numbers = range(len(healthy) * quarter // 4, len(healthy) * (quarter + 1) // 4)
    for number in faults.choose(numbers, short=1):
        if failed := attempt(number, *MANNERS[manner]).failed:
            faults.count(f"writes: one of a session {manner}", f"{number} {failed[0]}")


@pytest.mark.parametrize("kind", ["exec", "run"])
def test_nothing_runs_once_the_log_cannot_be_written(trial, faults, kind):
    run_failing(trial, kind)
    healthy = run_failing(trial, kind)
    lines = sum(name == "write" and path.endswith("log.jsonl") for name, path in healthy.seen)
    assert lines > 10
    for line in faults.choose(range(lines), short=3):
        known, head = set(trial.logs()), trial.machine.git("rev-parse", "HEAD")
        writes = Writes(only=lambda _, name, path: name == "write" and path.endswith("log.jsonl"))
        writes.fail(line, errno.EIO)
        asked = len(trial.model.requests)
        work = trial.start(kind, preexec_fn=writes.install)
        assert not trial.finish(work) and work.returncode != 0
        assert "Input/output error" in work.errors
        trial.check_nothing_left()
        faults.count("writes: a line of the log fails", line)

        assert len(writes.seen) == line + 1, "the log was written to again"
        types = [event["type"] for session, events in trial.logs().items()
                 if session not in known for event in events]
        assert "call.start" in types or work.name not in trial.heard
        assert "apply" in types or trial.machine.git("rev-parse", "HEAD") == head
        assert len(trial.model.requests) - asked <= types.count("turn") + 1
        trial.check()


@pytest.mark.parametrize("error", [errno.EIO, None], ids=["fails", "is its last"])
def test_each_write_of_the_agent(fleet_trial, faults, error):
    """Through a session, its seal, and the shipping of that."""
    trial, device = fleet_trial, fleet_trial.device

    def session(number):
        device.stop()
        writes = Writes(
            only=lambda pid, *_: Path(f"/proc/{pid}/comm").read_text() == "chock-host\n")
        device.start(preexec_fn=writes.install)
        writes.fail(number, error)
        trial.finish(trial.start())
        wait_for(lambda: writes.failed or device.status()["spooled"] == 0, "the seal", PATIENCE)
        writes.mend()
        if error is None and writes.failed:
            device.process.wait()
        else:
            device.stop()
        device.start()
        return writes

    for number in faults.choose(range(len(session(-1).seen)), short=2):
        if failed := session(number).failed:
            faults.count(f"writes: one of the agent's {'fails' if error else 'kills it'}", failed)
        trial.check()


def test_a_full_disk_on_a_laptop(trial, faults):
    disk = SmallDisk(trial.machine)
    trial.view = disk.view
    failures = 0
    for pages in [0, *faults.choose(range(1, 80), short=3)]:
        disk.leave(pages)
        failures += not trial.finish(trial.start())
        trial.check_nothing_left()
        disk.clear()
        faults.count("full disk: a laptop's, with from 0 to 79 pages left", pages)
        trial.check()
    assert failures > 1


@pytest.mark.parametrize("read_first", [False, True])
def test_pruning_caches_makes_room_on_a_full_disk(machine, read_first):
    project = machine.project({".gitignore": "build/\n"})
    write_files(project, {"build/old": bytes(4 << 20)})
    disk = SmallDisk(machine)
    machine.run("chock", "exec", "sh", "-c", "echo more >> README; cp build/old build/new")
    if read_first:
        machine.run("chock", "diff", "last")
    disk.leave(0)
    assert machine.run("chock", "sessions", "prune", "--caches").stdout.startswith("Freed 8.")
    machine.run("chock", "apply", "last", "--yes")
    assert disk.view(project / "README").read_text() == "A project.\nmore\n"


def test_a_full_disk_on_a_device(fleet_trial, faults):
    """The agent is not restarted, and a release that it could not store is taken afterwards."""
    trial, device = fleet_trial, fleet_trial.device
    device.stop()
    disk = SmallDisk(trial.machine)
    trial.view = disk.view
    device.start()
    for pages in faults.choose(range(0, 60, 3), short=1):
        disk.leave(pages)
        work = trial.start()
        trial.fleet.publish({**CEILINGS, f"groups/team-{pages}.zon": ".{}"})
        trial.finish(work)
        trial.check_nothing_left()
        disk.clear()
        faults.count("full disk: a device's, during a release", pages)
        trial.wait_for_latest_release()
        trial.check()


def test_a_full_disk_on_the_server(fleet_trial, faults):
    trial, fleet = fleet_trial, fleet_trial.fleet
    fleet.server.stop()
    disk = SmallDisk(fleet.server.machine)
    fleet.server.start()
    for pages in [0, *faults.choose(range(2, 30, 2), short=0)]:
        before = len(fleet.list("releases"))
        disk.leave(pages)
        assert trial.finish(trial.start())
        files = {**CEILINGS, f"groups/team-{pages}.zon": ".{}"}
        published = fleet.publish(files, "--yes", status=None).returncode == 0
        assert pages > 0 or not published
        disk.clear()
        faults.count("full disk: the server's", pages)
        assert len(fleet.list("releases")) - before in ([1] if published else [0, 1])
        trial.wait_for_latest_release()
        trial.check()
