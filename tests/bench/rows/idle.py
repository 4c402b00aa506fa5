"""An enrolled agent that has nothing to do."""

import re
import time
from pathlib import Path

from bench.measure import Result, row
from support.faults import descendants
from support.fleet import Fleet

WATCHED_SECONDS = 20


def total(paths, field):
    return sum(int(number) for path in paths
               for number in re.findall(rf"^{field}:\s*(\d+)", path.read_text(), re.M))


@row("idle", order=90)
def idle(bench):
    """the memory and wake-ups of an agent that waits for the server, after some sessions"""
    fleet = Fleet(bench.new_machine)
    fleet.publish()
    device = fleet.device()
    for _ in range(20):
        session = device.session()
    fleet.bundle(session)
    time.sleep(2)
    processes = [Path(f"/proc/{pid}")
                 for pid in [device.process.pid, *descendants(device.process.pid)]]

    def switches():
        return total([path for process in processes for path in process.glob("task/*/status")],
                     r"\w+_ctxt_switches")
    before = switches()
    time.sleep(WATCHED_SECONDS)
    yield Result("The memory of an idle chock-agentd and its children",
                 total([process / "smaps_rollup" for process in processes], "Pss") * 1024,
                 "B", at_most=20e6)
    yield Result("Its wake-ups", (switches() - before) * 60 / WATCHED_SECONDS, "a minute")
