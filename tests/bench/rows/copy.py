"""Making the copy of a project with many ignored files, and keeping it up to date."""

import itertools
import os
import random
import time

from bench.measure import Result, row, seconds
from bench.projects import add_dependencies, make_repository

EXEC = ["chock", "exec", "--"]
WRITE = "echo $$ >> part0/module0/file0.c; echo $$ | tee node_modules/package[1-3]/part0/*"


@row("copy", order=32)
def copy(bench):
    """starts in 5,000 tracked and 100,000 ignored files, beside `cp -a` and `rsync -a`"""
    machine = bench.new_machine()
    project = make_repository(machine, 5000)
    add_dependencies(project, 100000)
    serial = itertools.count()

    # Nothing is removed until the end: ext4 is slow to give out inodes that were just freed.
    def settled(*argv, **options):
        os.sync()
        return seconds(machine, *argv, **options)

    def first():
        return settled(*EXEC, "true", env={"XDG_STATE_HOME": f"{machine.root}/state{next(serial)}"})

    ours, theirs = bench.interleave(
        3, first, lambda: settled("cp", "-a", project, machine.root / str(next(serial))))
    yield Result("`chock exec -- true`, 5,000 tracked and 100,000 ignored files, the first time",
                 ours, "s", "`cp -a`", theirs, at_most=1)

    def rsync():
        return settled("rsync", "-a", f"{project}/", machine.root / "mirror")

    def after_writes():
        seconds(machine, *EXEC, "sh", "-c", WRITE)
        return settled(*EXEC, "true")

    rsync()
    settled(*EXEC, "true")
    again, repaired, theirs = bench.interleave(9, lambda: settled(*EXEC, "true"), after_writes,
                                               rsync)
    yield Result("The same, later", again, "s", "`rsync -a` with nothing to do", theirs, at_most=1)
    yield Result("The same, after a session that wrote 61 files", repaired, "s",
                 "`rsync -a` with nothing to do", theirs, at_most=1)


@row("untracked", order=34)
def untracked(bench):
    """a start after an edit, with and without an unchanged untracked file of 300 MB"""
    def prepare(size):
        machine = bench.new_machine()
        project = make_repository(machine, 5000)
        add_dependencies(project, 100000)
        with open(project / "dump.bin", "wb") as dump:
            for number in range(size):
                dump.write(random.Random(number).randbytes(10**6))
        time.sleep(0.05)
        seconds(machine, *EXEC, "true")
        os.sync()

        def after_an_edit():
            with open(project / "README", "a") as readme:
                readme.write("One more line.\n")
            return seconds(machine, *EXEC, "true")
        return after_an_edit
    ours, theirs = bench.interleave(15, prepare(300), prepare(0))
    yield Result("A start after an edit, with an unchanged untracked file of 300 MB", ours, "s",
                 "The same without that file", theirs, at_most=1.2)
