"""Kept work is rearranged while each write in turn fails, or is its process's last."""

import errno
import os
import subprocess
from pathlib import Path

import pytest

from support.builtin_agent import Agent, shell
from support.failing_writes import Writes
from support.kept_work import files_in, leave_work, resume, thin_it
from support.machine import write_files
from support.project import ALLOW, kept

MANNERS = {"kills it": (None, False), "fails once": (errno.EIO, False),
           "and all later ones fail": (errno.ENOSPC, True)}
WORK = ("git switch -qc side; echo more >> src/a; git commit -qam More; rm src/b; mkdir new;"
        " echo c > new/c; git add new; echo plan > plans/design; echo new > build/a.o")


def rearranges(thread, name, _):
    """The steps of chock's own that change a directory, in the store and elsewhere."""
    try:
        program = Path(f"/proc/{thread}/cmdline").read_bytes().split(b"\0")[0]
    except OSError:
        return False
    return os.path.basename(program) in (b"chock", b"chock-session") and name.startswith(
        ("rename", "mkdir", "fsync"))


def start_next_session(agent, _):
    return "exec", "--", "true"


def resume_thin_copy(agent, session):
    thin_it(agent.machine)
    agent.model.script("Done.")
    return "run", "--session", session, "Go on"


def prune_caches(agent, _):
    return "sessions", "prune", "--caches"


def make_project(machine):
    project = machine.project({".gitignore": "build/\nplans/\n", "src/a": "a\n", "src/b": "b\n"})
    write_files(project, {"build/a.o": "old\n", "plans/mine": "mine\n"})


def run_failing(machine, words, fault):
    writes = Writes(only=rearranges)
    if fault:
        writes.fail(*fault)
    machine.start("chock", *words, preexec_fn=writes.install, stdout=subprocess.DEVNULL).wait()
    return writes


def each_write(faults, what, manner, attempt):
    healthy = attempt().seen
    assert sum(name.startswith("rename") for name, _ in healthy) > 5
    for number in faults.choose(range(len(healthy)), short=2):
        if failed := attempt(number, *MANNERS[manner]).failed:
            faults.count(f"writes: one of {what} {manner}", f"{number} {failed[0]}")


@pytest.mark.parametrize("manner", MANNERS)
@pytest.mark.parametrize("act", [start_next_session, resume_thin_copy, prune_caches])
def test_kept_work_is_whole_afterwards(new_machine, model, faults, act, manner):
    def attempt(*fault):
        machine = new_machine()
        make_project(machine)
        agent = Agent(machine, model)
        session, left = leave_work(agent, WORK)
        patch = machine.run("chock", "diff", session).stdout
        writes = run_failing(machine, act(agent, session), fault)
        model.steps.clear()

        assert machine.exec("cat", "src/a", "src/b", "build/a.o").stdout == "a\nb\nold\n"
        [holder] = [each for each in machine.sessions() if each["unapplied"]
                    and "plans/design" in recovered_files(machine, each["id"])]
        assert machine.run("chock", "diff", holder["id"]).stdout == patch
        if holder["id"] == session:
            found = resume(agent, session)
            assert without_output(found) == without_output(left)
            assert found == left or act is prune_caches
        return writes
    each_write(faults, act.__name__.replace("_", " "), manner, attempt)


def recovered_files(machine, session):
    machine.run("chock", "diff", session, status=None)
    return files_in(machine, session)


def without_output(look):
    return [line for line in look.splitlines() if "./build" not in line]


@pytest.mark.parametrize("manner", MANNERS)
def test_an_ignored_file_outlasts_the_landing_of_the_rest(new_machine, model, faults, manner):
    def attempt(*fault):
        machine = new_machine()
        make_project(machine)
        agent = Agent(machine, model)
        agent.run(shell("echo more >> src/a; echo plan > plans/design"), "Done.")
        [session] = kept(machine)
        writes = run_failing(machine, ("apply", session, "--yes", *ALLOW), fault)
        thin_it(machine)
        machine.run("chock", "apply", session, "--yes", "--include", "plans/design")
        assert [(machine.cwd / name).read_text() for name in ("src/a", "src/b", "plans/design")
                ] == ["a\nmore\n", "b\n", "plan\n"]
        return writes
    each_write(faults, "an apply with leftovers", manner, attempt)
