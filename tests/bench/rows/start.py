"""From typing `chock exec` to the seal."""

import itertools
import os
import shutil
import time

from bench.measure import PEERS, Result, row, seconds
from bench.projects import make_repository
from support.machine import SOURCE

EXEC_TRUE = ["chock", "exec", "--", "true"]


def use_once(machine):
    time.sleep(0.05)  # A copy of a file that has only just changed is not reused.
    seconds(machine, *EXEC_TRUE)


@row("exec", order=20)
def small(bench):
    """`chock exec -- true` in 1,000 files, beside Codex's and Anthropic's sandboxes"""
    machine = bench.new_machine()
    project = make_repository(machine, 1000)
    [codex] = PEERS.glob("@openai/codex-linux-*/vendor/*/bin/codex")
    use_once(machine)
    ours, theirs = bench.interleave(41, lambda: seconds(machine, *EXEC_TRUE),
                                    lambda: seconds(machine, codex, "sandbox", "--", "true"))
    yield Result("`chock exec -- true`, 1,000 files, used before", ours, "s",
                 "`codex sandbox`, native", theirs, at_most=1)

    ours, theirs = bench.interleave(9, lambda: seconds(machine, *EXEC_TRUE),
                                    lambda: seconds(machine, PEERS / ".bin/srt", "true"))
    yield Result("The same", ours, "s", "`srt`", theirs)

    def after_an_edit():
        with open(project / "README", "a") as readme:
            readme.write("One more line.\n")
        return seconds(machine, *EXEC_TRUE)
    ours, theirs = bench.interleave(21, after_an_edit,
                                    lambda: seconds(machine, codex, "sandbox", "--", "true"))
    yield Result("The same, after an edit", ours, "s", "`codex sandbox`, native", theirs,
                 at_most=0.8)


@row("large", order=30)
def large(bench):
    """`chock exec -- true` in 50,000 files, first and again, beside `git worktree add`"""
    machine = bench.new_machine()
    make_repository(machine, 50000)
    serial = itertools.count()

    # Nothing is removed until the end: ext4 is slow to give out inodes that were just freed.
    def settled(*argv, **options):
        os.sync()
        return seconds(machine, *argv, **options)

    def first():
        return settled(*EXEC_TRUE, env={"XDG_STATE_HOME": f"{machine.root}/state{next(serial)}"})

    def worktree():
        return settled("git", "worktree", "add", "-q", "--detach", machine.root / str(next(serial)))

    use_once(machine)
    again, fresh, theirs = bench.interleave(3, lambda: settled(*EXEC_TRUE), first, worktree)
    yield Result("`chock exec -- true`, 50,000 files, used before", again, "s",
                 "`git worktree add`", theirs, at_most=0.3)
    yield Result("The same, for the first time", fresh, "s", "`git worktree add`", theirs,
                 at_most=1)


@row("build", order=40)
def build(bench):
    """a full build of this project, inside and outside"""
    machine = bench.new_machine()
    project = machine.project(git=False)
    shutil.copytree(SOURCE, project, dirs_exist_ok=True)
    machine.git("init", "-q")
    machine.git("add", "-A")
    machine.git("commit", "-q", "-m", "Start")
    machine.env["CC"] = "cc"  # Or meson would use ccache.
    command = ["sh", "-c", "meson setup build && ninja -C build"]

    def outside():
        taken = seconds(machine, *command)
        shutil.rmtree(project / "build")
        return taken
    ours, theirs = bench.interleave(2, lambda: seconds(machine, "chock", "exec", "--", *command),
                                    outside)
    yield Result("A full build of Chock under `chock exec`", ours, "s", "The same build outside",
                 theirs, at_most=1.05)
