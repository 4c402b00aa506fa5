"""An apply is all or nothing: under locks, races, failed writes and kills."""

import errno
import fcntl
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.failing_writes import Writes
from support.machine import wait_for, write_files
from support.project import (add_submodule, applied, commit, fingerprint, inside, kept, last_id,
                             untouched)
from support.terminal import Terminal

FILES = {"edited": "1\n", "gone/file": "1\n", "swapped": "1\n", "flat/x": "1\n", "mine": "1\n"}
WORK = ("echo 2 >> edited; rm -r gone swapped flat; mkdir -p swapped new/deep; echo 2 > flat; "
        "echo 2 > swapped/in; echo 2 > new/deep/file; ln -s edited link")
KINDS = {"commit": (True, ()), "worktree": (True, ("--worktree",)), "plain": (False, ())}


def state(machine):
    """The working files, and what git says of the index and the branch."""
    files = {path: entry for path, entry in fingerprint(machine.cwd, times=False).items()
             if ".git" not in Path(path).parts}
    asked = "git ls-files -s; git log --format=%T; git for-each-ref --format=ref; ls -A .git"
    return files, machine.run("sh", "-c", f"! test -d .git || {{ {asked}; }}").stdout


def journals(machine):
    return [path for path in machine.home.glob(".local/state/chock/landings/*")
            if path.suffix != ".lock" and not path.name.startswith(".")]


class Landing:
    """Kept work that can be applied again and again, with a fault at any write of its landing."""

    def __init__(self, machine, kind):
        git, self.flags = KINDS[kind]
        self.machine = machine
        machine.project(FILES, git=git)
        if git:
            machine.run("sh", "-ec", "echo 2 > mine; git add mine; echo 3 > mine")
        self.before = state(machine)
        self.restore()
        self.steps = self.apply(-1, 0).seen
        self.after = state(machine)
        assert self.after != self.before and len(self.steps) > 20

    def restore(self):
        machine, saved = self.machine, self.machine.root / "saved"
        if not saved.exists():
            shutil.copytree(machine.cwd, saved, symlinks=True)
        shutil.rmtree(machine.cwd)
        shutil.copytree(saved, machine.cwd, symlinks=True)
        inside(machine, WORK)
        self.session = last_id(machine)

    def apply(self, number, error, act=None):
        """Counts the writes while there is a journal. `act` runs before the chosen one."""
        began = []

        def only(thread, name, path):
            began.extend([True] if "/landings/" in path else [])
            counts = began and (len(writes.seen) < 3 or journals(self.machine))
            if counts and act and len(writes.seen) == number:
                act(thread)
            return counts

        writes = Writes(only)
        writes.fail(number, error)
        self.result = self.machine.run("chock", "apply", self.session, "--yes", *self.flags,
                                       status=None, preexec_fn=writes.install)
        return writes

    def step(self, name, last=False):
        numbers = [number for number, (call, _) in enumerate(self.steps) if call == name]
        return numbers[-1 if last else 0]


def session_of(thread):
    """The session process that made a write, itself or through git."""
    while Path(f"/proc/{thread}/comm").read_text() != "chock-session\n":
        thread = Path(f"/proc/{thread}/stat").read_text().rsplit(")", 1)[1].split()[1]
    return int(thread)


def kill_session(thread):
    os.kill(session_of(thread), signal.SIGKILL)


@pytest.mark.parametrize("kind", KINDS)
def test_a_failed_write_changes_all_or_nothing(machine, faults, kind):
    landing = Landing(machine, kind)
    for number in faults.choose(range(len(landing.steps)), short=3):
        landing.restore()
        failed = landing.apply(number, errno.EIO).failed
        ended = machine.events("apply.end")[0]["result"]
        if landing.result.returncode == 0:
            assert state(machine) == landing.after and ended != "failed", failed
        else:
            assert state(machine) == landing.before and ended == "failed", failed
            assert "nothing was applied" in landing.result.stderr
            assert landing.session in kept(machine)
        assert not journals(machine)


@pytest.mark.parametrize("kind", KINDS)
def test_the_next_command_settles_a_killed_apply(machine, faults, kind):
    landing = Landing(machine, kind)
    for number in faults.choose(range(3, len(landing.steps)), short=3):
        landing.restore()
        failed = landing.apply(number, None, act=kill_session).failed
        said = machine.run("chock", "sessions").stderr
        assert "was cut off" in said and not journals(machine), failed
        # A git that is killed leaves its own lock, as it does for anyone.
        for name in ("index.lock", "HEAD.lock"):
            (machine.cwd / ".git" / name).unlink(missing_ok=True)
        assert state(machine) == (landing.after if "finished" in said else landing.before), failed


def test_settling_keeps_what_the_developer_wrote_since(machine):
    landing = Landing(machine, "commit")
    landing.restore()
    landing.apply(landing.step("renameat2", last=True), None, act=kill_session)
    write_files(machine.cwd, {"edited": "later\n", "new/deep/other": "later\n"})
    said = machine.run("chock", "status", status=None).stderr
    assert "taken back" in said and "you have changed them: edited" in said
    assert machine.git("status", "--short", "-uall").splitlines() == [
        "M edited", "MM mine", "?? edited.before-chock", "?? new/deep/other"]
    assert machine.run("cat", "edited", "edited.before-chock").stdout == "later\n1\n"


def test_settling_keeps_what_the_developer_committed_since(machine):
    landing = Landing(machine, "commit")
    landing.restore()
    index_synced = next(number for number, step in enumerate(landing.steps)
                        if step == ("fsync", f"{machine.cwd}/.git/index.lock"))
    landing.apply(index_synced + 2, None, act=kill_session)
    machine.git("commit", "-qm", "Mine")
    assert "finished" in machine.run("chock", "sessions").stderr
    assert machine.git("status", "--short") == "M mine"
    assert state(machine)[0] == landing.after[0]


def test_a_save_during_the_apply_is_not_overwritten(machine):
    landing = Landing(machine, "commit")
    landing.restore()
    landing.apply(landing.step("renameat2"), 0,
                  act=lambda _: write_files(machine.cwd, {"edited": "saved\n"}))
    assert "edited changed while it was being replaced" in landing.result.stderr
    assert machine.git("status", "--short").splitlines() == ["M edited", "MM mine"]
    assert (machine.cwd / "edited").read_text() == "saved\n"


def test_a_commit_during_the_apply_is_not_overwritten(machine):
    landing = Landing(machine, "commit")
    landing.restore()
    racing = machine.git("commit-tree", "-p", "HEAD", "-m", "Racing", "HEAD^{tree}")
    landing.apply(landing.step("renameat2"), 0,
                  act=lambda _: machine.git("update-ref", "HEAD", racing))
    machine.git("merge-base", "--is-ancestor", racing, "HEAD")
    assert machine.git("status", "--short") == "MM mine"


def test_ctrl_c_half_way_finishes_and_says_so(machine):
    landing = Landing(machine, "commit")
    landing.restore()
    landing.apply(landing.step("renameat2") + 1, 0,
                  act=lambda thread: os.kill(session_of(thread), signal.SIGINT))
    assert "applied: " in landing.result.stderr and state(machine) == landing.after
    assert machine.events("apply.end")[0]["result"] == "integrated"


@pytest.mark.parametrize("name", ["refs/heads/main.lock", "index.lock", "HEAD.lock"])
def test_a_lock_of_gits_is_named_and_nothing_changes(machine, project, name):
    inside(machine, "echo 1 > new; echo 2 >> README")
    (project / ".git" / name).touch()
    said = untouched(machine, "chock", "apply", "last", "--yes", status=1, times=False).stderr
    assert f"{project}/.git/{name}" in said
    assert machine.events("apply.end")[0]["result"] == "failed"
    (project / ".git" / name).unlink()
    machine.run("chock", "apply", "last", "--yes")
    assert machine.git("show", "HEAD:new") == "1" and machine.git("status", "--short") == ""


def test_applies_at_once_all_land(machine, project):
    sessions = []
    for number in range(3):
        inside(machine, f"echo {number} > file{number}")
        sessions.append(last_id(machine))
    racers = [machine.start("chock", "apply", session, "--yes", stderr=subprocess.PIPE)
              for session in sessions]
    said = [racer.communicate()[1] for racer in racers]
    landed = [f"file{number}" for number in range(3) if "applied: " in said[number]]
    assert machine.git("ls-files", "file*").split() == landed == ["file0", "file1", "file2"]
    assert machine.git("status", "--short") == ""
    results = [event["result"] for index in (-3, -2, -1)
               for event in machine.events("apply.end", index)]
    assert results.count("integrated") == len(landed)


def test_linked_worktrees_share_a_lock_that_no_question_holds(machine, project):
    machine.git("worktree", "add", "-q", "-b", "side", "../side")
    asking = Terminal(machine, "chock", "exec", "--", "touch", "asked")
    asking.expect("[N]o: ")
    applied(machine, "touch first")
    lock, = machine.home.glob(".local/state/chock/landings/*.lock")
    machine.cwd = machine.home / "side"
    inside(machine, "touch second")
    with lock.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        waiting = machine.start("chock", "apply", "last", "--yes", stderr=subprocess.PIPE)
        assert "waiting for another apply" in waiting.stderr.readline()
        assert not (machine.cwd / "second").exists()
    wait_for((machine.cwd / "second").exists, "the apply")
    assert waiting.wait() == 0


@pytest.mark.parametrize("edited", ["README", "shared"])
def test_another_worktree_follows_its_branch(machine, edited):
    machine.project({"shared": "1\n"})
    machine.git("worktree", "add", "-q", "-b", "side", "../side")
    side = machine.home / "side"
    write_files(side, {edited: "mine\n"})
    said = applied(machine, "git switch -q side; echo 2 > shared; git commit -qam Two").stderr
    assert machine.git("status", "--short", cwd=side) == f"M {edited}"
    if edited == "README":
        assert (side / "shared").read_text() == "2\n" and machine.git("show", "side:shared") == "2"
    else:
        assert f"in {side}: your uncommitted shared would be overwritten" in said
        assert machine.git("show", "side:shared") == "1"


def test_a_submodule_goes_back_if_the_project_cannot_follow(machine):
    project = machine.project()
    library = add_submodule(machine, {})
    inside(machine, "cd library; echo 2 > README; git commit -qam Two; cd ..; git commit -qam Move")
    look = "for d in . library; do git -C $d show-ref --head; git -C $d status --short; done"
    before = machine.run("sh", "-c", look).stdout
    writes = Writes(lambda _, name, path: path == f"{project}/.git/refs/heads/main.lock")
    writes.fail(0, errno.EIO)
    machine.run("chock", "apply", "last", "--yes", status=1, preexec_fn=writes.install)
    assert machine.run("sh", "-c", look).stdout == before
    machine.run("chock", "apply", "last", "--yes")
    assert (library / "README").read_text() == "2\n" and machine.git("status", "--short") == ""


@pytest.mark.parametrize("since", ["echo mine > README", "git merge --abort; git merge other"])
def test_a_merge_that_the_developer_went_on_with_is_left_to_them(machine, project, since):
    for step in ("switch -qc other", "switch -q main"):
        machine.git(*step.split())
        write_files(project, {"README": step})
        commit(machine)
    machine.run("git", "merge", "other", status=1)
    inside(machine, "echo agent > README; git commit -qam Merge")
    machine.run("sh", "-c", since, status=None)
    before = state(machine)[0], machine.git("status"), machine.git("rev-parse", "HEAD")
    assert "not in your branch" in machine.run("chock", "apply", "last", "--yes").stderr
    assert (state(machine)[0], machine.git("status"), machine.git("rev-parse", "HEAD")) == before


def test_a_sparse_checkout_stays_sparse(machine):
    project = machine.project({"in/a": "1\n", "out/b": "1\n"})
    machine.git("switch", "-qc", "other")
    write_files(project, {"in/a": "2\n", "out/b": "2\n"})
    commit(machine)
    machine.git("switch", "-q", "main")
    machine.git("sparse-checkout", "set", "in")
    applied(machine, "git merge -q --no-ff -m Merge other")
    assert (project / "in/a").read_text() == "2\n" and not (project / "out").exists()
    assert machine.git("show", "HEAD:out/b") == "2" and machine.git("status", "--short") == ""


def test_a_directory_on_another_file_system(machine):
    project = machine.project({"mounted/old": "1\n"})
    inside(machine, "echo 2 > mounted/old; echo 2 > mounted/new; echo 2 > top")
    shown = machine.run("unshare", "--map-current-user", "--keep-caps", "--mount", "sh", "-ec",
                        "mount -t tmpfs none mounted; echo 1 > mounted/old; "
                        "chock apply last --yes; git status --short; cat mounted/*; ls -A mounted")
    assert shown.stdout.split() == ["2", "2", "new", "old"] and (project / "top").exists()


@pytest.mark.parametrize("flags", [(), ("--worktree",)])
def test_a_changed_lock_file_says_to_install(machine, flags):
    machine.project({"web/package-lock.json": "{}\n", "uv.lock": ""})
    inside(machine, "echo [] > web/package-lock.json; touch Cargo.lock; rm uv.lock")
    said = machine.run("chock", "apply", "last", "--yes", *flags).stderr
    assert ("chock: Cargo.lock, web/package-lock.json changed, so install the dependencies here: "
            "cargo fetch; npm install\n") in said
    assert "install" not in applied(machine, "touch other").stderr
