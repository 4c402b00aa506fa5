"""SIGKILL for each of chock's processes, at seeded moments in a session's life."""

import contextlib
import itertools
import os
import select
import signal
import subprocess
import time

import pytest

from support.faults import CEILINGS, PATIENCE, descendants
from support.fleet import Fleet
from support.machine import wait_for, write_files
from support.managed import ACCOUNTS
from support.project import kept

BOTH_STORES = True


def strike(find, work):
    """Kills the first of the test's own processes that `find` picks, unless the work ends first."""
    while work.poll() is None:
        for pid, (state, argv) in descendants(os.getpid()).items():
            if state != "Z" and find(pid, argv):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
                    return True
        time.sleep(0.002)
    return False


def finder(trial, victim, work):
    def by_role(_, argv):
        return argv[0] == {"session process": b"chock-session", "recorder": b"chock-local-host",
                           "sandbox helper": b"chock-sandbox"}[victim]
    named = {"chock": work, "agent": trial.device and trial.device.process}
    return (lambda pid, _: pid == named[victim].pid) if victim in named else by_role


def kill_in_session(trial, faults, victim, lifetime):
    work = trial.start(faults.choice(["exec", "run"]))
    time.sleep(faults.random() * lifetime)
    struck = strike(finder(trial, victim, work), work)
    trial.finish(work)
    return struck


def time_a_session(trial):
    began = time.monotonic()
    assert trial.finish(trial.start())
    return time.monotonic() - began


def soak(trial, faults, victim, kills):
    lifetime = time_a_session(trial)
    while kills > 0:
        if not kill_in_session(trial, faults, victim, lifetime):
            lifetime *= 0.8
            continue
        kills -= 1
        faults.count(f"kills: {victim}")
        if victim == "agent":
            trial.device.process.wait()
            trial.device.start()
        trial.check()


@pytest.mark.parametrize("victim", ["chock", "session process", "recorder", "sandbox helper"])
def test_kills_on_a_lone_machine(trial, faults, victim):
    soak(trial, faults, victim, 25 if faults.soak else 2)


@pytest.mark.parametrize("victim", ["chock", "session process", "agent"])
def test_kills_on_a_device(new_trial, new_machine, faults, victim):
    soak(new_trial(fleet=Fleet(new_machine)), faults, victim, 30 if faults.soak else 2)


@pytest.mark.root_too
@pytest.mark.root_only
@pytest.mark.parametrize("victim", ["monitor", "host"])
def test_kills_on_a_managed_machine(new_trial, new_machine, bare, faults, victim):
    fleet = Fleet(new_machine)
    fleet.publish(CEILINGS)
    bare.root.run("chock-agentd", "enroll", input=fleet.invite("--managed", "--group", "web"))
    bare.start()
    trial = new_trial(bare.ada, fleet)
    trial.view = lambda path: bare.files / os.path.relpath(path, "/")
    bare.ada.write({})
    lifetime = time_a_session(trial)
    for _ in range(15 if faults.soak else 1):
        halves = {"monitor": bare.monitor.pid, "host": bare.child(ACCOUNTS["chock"])}
        host = os.pidfd_open(halves["host"])
        work = trial.start(faults.choice(["exec", "run"]))
        time.sleep(faults.random() * lifetime)
        os.kill(halves[victim], signal.SIGKILL)
        faults.count(f"kills: a managed agent's {victim}")
        trial.finish(work)
        bare.monitor.wait(PATIENCE)
        assert select.select([host], [], [], PATIENCE)[0]
        os.close(host)
        bare.start()
        trial.bystanders.update(descendants(bare.monitor.pid))
        trial.check()


def test_kills_among_kept_sessions(new_trial, machine, faults):
    """Two sessions at once thin earlier work, expire caches and go on in a named workspace."""
    project = machine.project({".gitignore": "build/\n", **{f"src/{n}": "\n" for n in range(200)}})
    new_trial(machine)  # So that the test adopts the session processes.
    write_files(project, {"build/out": "old\n"})
    write_files(machine.home, {".config/chock/config.zon": ".{ .cache_size = 1 }"})
    patches, lifetime, written = {}, 0.0, set()

    def start(number, *options):
        script = f"echo {number} > work-{number}; echo new > build/out; echo {number}"
        return machine.start("chock", "exec", *options, "--", "sh", "-ec", script,
                             stdout=subprocess.PIPE)

    def either_session(_, argv):
        return argv[0] == b"chock-session" and faults.random() < 0.5

    kills = 40 if faults.soak else 2
    for number in itertools.takewhile(lambda _: kills > 0, itertools.count(0, 2)):
        began = time.monotonic()
        plain, named = start(number), start(number + 1, "--workspace", "daily")
        time.sleep(faults.random() * lifetime)
        if number > 0 and strike(either_session, faults.choice([plain, named])):
            kills -= 1
            faults.count("kills: a session among kept work")
        else:
            lifetime *= 0.8
        plain.communicate()
        written.update(named.communicate()[0].split())
        lifetime = lifetime or time.monotonic() - began
        wait_for(lambda: all(each["status"] != "running" for each in machine.sessions()), "the end")
        assert machine.exec("sh", "-c", "cat build/out; ls; ls src | wc -l").stdout.split() == [
            "old", "README", "build", "src", "200"]
        for session in machine.sessions():
            if session["unapplied"] and not session["workspace"]:
                patch = machine.run("chock", "diff", session["id"]).stdout
                assert patches.setdefault(session["id"], patch) == patch and "\n-\n" not in patch
        assert patches.keys() <= set(kept(machine)) | {s for s in patches if not patches[s]}
        assert plain.returncode != 0 or any(f"+{number}\n" in each for each in patches.values())
    listed = machine.run("chock", "exec", "--workspace", "daily", "ls").stdout.split()
    assert {f"work-{number}" for number in written} <= set(listed) and written


def test_kills_of_the_server(fleet_trial, faults):
    """While it takes a release and a stream of seals. What it acknowledged, it keeps."""
    trial, fleet = fleet_trial, fleet_trial.fleet
    for number in range(25 if faults.soak else 2):
        write_files(fleet.admin.home / "next", {**CEILINGS, f"groups/team-{number}.zon": ".{}"})
        began = time.monotonic()
        before = len(fleet.list("releases"))
        one_call = time.monotonic() - began
        sessions = [trial.machine.start("chock", "exec", "--", "true") for _ in range(3)]
        publishing = fleet.admin.start("chockctl", "publish", "next", "--yes")
        time.sleep(faults.random() * 6 * one_call)
        fleet.server.process.kill()
        fleet.server.process.wait()
        faults.count("kills: server")
        published = publishing.wait() == 0
        assert [session.wait() for session in sessions] == [0, 0, 0]
        fleet.server.start()
        assert len(fleet.list("releases")) - before in ([1] if published else [0, 1])
        fleet.publish({**CEILINGS, f"groups/after-{number}.zon": ".{}"})
        trial.wait_for_latest_release()
        trial.check()
