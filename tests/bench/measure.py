"""What a row of the benchmark is made of.

Every module in bench/rows is loaded. A row is a generator of results, and its docstring is its
line in --help:

    @row("hash", order=50)
    def hashing(bench):
        '''Two ways to hash a file.'''
        machine = bench.new_machine()
        ours, theirs = bench.interleave(9, lambda: seconds(machine, "sha256sum", "/bin/sh"),
                                        lambda: seconds(machine, "md5sum", "/bin/sh"))
        yield Result("SHA-256", ours, "s", "MD5", theirs, at_most=2)

Programs that tests/bench/meson.build names bench-* are on each machine's PATH.
"""

import contextlib
import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from support.machine import Machine

PEERS = Path(os.environ["CHOCK_TEST_TOOLS"]) / "bench/node_modules"
ROWS = {}


def row(name, order):
    """Registers a row under the name that selects it. Rows run by rising `order`."""
    def register(function):
        function.order = order
        ROWS[name] = function
        return function
    return register


@dataclass
class Result:
    """A line of the table. The bounds are on the ratio, or with no baseline on the value.
    The units "s" and "B" are printed with a prefix that suits the size."""

    work: str
    value: float
    unit: str
    baseline: str = None
    baseline_value: float = None
    at_most: float = None
    at_least: float = None

    @property
    def ratio(self):
        return self.value / self.baseline_value if self.baseline else None

    @property
    def met(self):
        """None if there is no bound."""
        judged = self.ratio if self.baseline else self.value
        if self.at_most is not None:
            return judged <= self.at_most
        return None if self.at_least is None else judged >= self.at_least


class Bench(contextlib.ExitStack):
    """One row's machines. Whatever is given to `callback` or `enter_context` ends with the row."""

    def __init__(self, quick):
        super().__init__()
        self.quick = quick
        # Not /tmp, which is often in memory, and which Codex treats specially.
        self.root = Path(tempfile.mkdtemp(prefix="chock-bench-", dir="/var/tmp")).resolve()
        self.root.chmod(0o755)
        self.callback(self._remove)
        self.machines = 0

    def _remove(self):
        subprocess.run(["sh", "-c", 'rm -rf "$0" || { chmod -R u+rwX "$0"; rm -rf "$0"; }',
                        self.root], capture_output=True)
        os.sync()  # Or the next row would wait for this one's writes.

    def new_machine(self):
        self.machines += 1
        machine = Machine(self.root / str(self.machines))
        self.callback(machine.stop)
        return machine

    def interleave(self, rounds, *samplers):
        """Calls each function once a round, and returns the median of what each returned. Every
        other round goes backwards, so that none always runs in the wake of another."""
        samples = [[] for _ in samplers]
        for number in range(max(1, rounds // 4) if self.quick else rounds):
            for sampler, taken in list(zip(samplers, samples))[::-1 if number % 2 else 1]:
                taken.append(sampler())
        return [statistics.median(taken) for taken in samples]


def seconds(machine, *argv, **options):
    """The wall time of a program, which must succeed. Machine.run would add its polling."""
    with tempfile.TemporaryFile() as output:
        began = time.perf_counter()
        status = machine.start(*argv, stdout=output, stderr=output, **options).wait()
        taken = time.perf_counter() - began
        output.seek(0)
        assert status == 0, f"{argv} exited with {status}\n{output.read().decode()[-4000:]}"
    return taken
