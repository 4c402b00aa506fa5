"""Starting after the developer has dropped commits from a long history."""

import time

from bench.measure import Result, row, seconds
from support.history import import_history

COMMITS = 80000
ROUNDS = 9


@row("history", order=35)
def history(bench):
    """`chock exec -- true` after commits are dropped from 80,000, beside a warm start"""
    machine = bench.new_machine()
    # Branches of every age, all packed at the first start.
    starts = [COMMITS * (number + 1) // (ROUNDS + 1) for number in range(ROUNDS)]
    import_history(machine, COMMITS, branches=starts)

    def start():
        time.sleep(0.05)  # A copy of a file that has only just changed is not reused.
        return seconds(machine, "chock", "exec", "--", "true")

    def after(*argv):
        machine.git(*argv)
        return start()

    def warm():
        start()
        return start()
    start()
    *taken, baseline = bench.interleave(
        ROUNDS, lambda: after("branch", "-D", f"from-{starts.pop()}"),
        lambda: after("reset", "--hard", "HEAD~2"),
        lambda: after("commit", "--amend", "-m", "Reworded"), warm)
    works = ["`chock exec -- true` after `git branch -D`, 80,000 commits",
             "The same, after a reset", "The same, after an amend"]
    for work, ours in zip(works, taken):
        yield Result(work, ours, "s", "A warm start", baseline, at_most=3)
