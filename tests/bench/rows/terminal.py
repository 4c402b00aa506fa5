"""A command's output on a terminal, through the escape filter."""

import os
import time

from bench.measure import Result, row

SIZE = 32 << 20
SAMPLES = {"plain text": "The build goes on, and one line of its output is much like the next.\n",
           "dense escape sequences": "\033[38;5;208mword\033[m \033[12;40H─✳ "}


@row("terminal", order=55)
def terminal(bench):
    """cat of 32 MiB to a terminal, beside the same through script, which also relays a pty"""
    machine = bench.new_machine()
    machine.project()

    def speed(*argv):
        master, slave = os.openpty()
        process = machine.start(*argv, stdin=slave, stdout=slave)
        os.read(master, 1)
        began, total = time.perf_counter(), 1
        while total < SIZE:
            total += len(os.read(master, 1 << 16))
        taken = time.perf_counter() - began
        assert process.wait() == 0
        os.close(master)
        os.close(slave)
        return SIZE / taken / 1e6
    for name, sample in SAMPLES.items():
        # The terminal adds a byte to each line.
        count = SIZE // len(sample.replace("\n", "\r\n").encode()) + 1
        (machine.cwd / "output").write_text(sample * count)
        ours, theirs = bench.interleave(
            5, lambda: speed("chock", "exec", "cat", "output"),
            lambda: speed("script", "-qec", "cat output", "/dev/null"))
        yield Result(f"32 MiB of {name} to a terminal", ours, "MB/s", "`script`", theirs)
