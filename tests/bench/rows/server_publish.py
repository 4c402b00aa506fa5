"""A release on its way to a fleet that waits for it."""

import itertools
import os
import re
import subprocess
import time
from pathlib import Path

from bench.measure import Result, row
from bench.servers import LoadedFleet
from support.fleet import Server
from support.machine import wait_for

DEVICES = 15_000
ROUNDS = 3
CEILING = '.{ .rules = .{ .{ .action = "exec.path.tool%d", .decision = .deny } } }'


def memory(process, field):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(rf"^{field}:\s*(\d+)", status, re.M)[1]) * 1024


def processor_seconds(servers):
    stats = [Path(f"/proc/{server.process.pid}/stat").read_text().split() for server in servers]
    return sum(int(fields[13]) + int(fields[14]) for fields in stats) / os.sysconf("SC_CLK_TCK")


class Waiters:
    """The devices, each with a poll that is held. `held` asks the servers how many are."""

    def __init__(self, machine, command, held):
        self.process = machine.start(*command, stdout=subprocess.PIPE)
        self.held = held
        self.settle()

    def expect(self, word):
        line = self.process.stdout.readline().split()
        assert line[:1] == [word], "the load generator has stopped"
        return line[-1]

    def settle(self):
        self.expect("sent")
        wait_for(lambda: self.held() == DEVICES or time.sleep(0.1), "every poll", timeout=120)

    def time(self, publish):
        """The seconds from the start of `publish` until the last device has the release."""
        began = time.monotonic()
        publish()
        taken = float(self.expect("woken")) - began
        self.settle()
        self.settled = time.monotonic() - began
        return taken

    def stop(self):
        self.process.kill()
        self.process.wait()


class Bare(Server):
    """Answers with as many bytes as the fleet's server does."""

    def __init__(self, machine, fleet):
        files = fleet.server.request("GET", "/v1/repository", None, fleet.bearer)[1]["files"]
        size = sum(len(path + text) for path, text in files.items() if "root" not in path)
        self.process = machine.start("bench-bare", fleet.server.state / "tls.pem", size,
                                     stdout=subprocess.PIPE)
        self.port = int(self.process.stdout.readline())
        self.idle = memory(self.process, "VmRSS")
        self.waiters = Waiters(machine, ["bench-load", "wait", self.port, 0, DEVICES, 2 * ROUNDS],
                               lambda: self.request("GET", "/held")[1])

    def wake(self):
        return self.waiters.time(lambda: self.request("GET", "/wake"))


def measure(bench, fleet, bare, numbers, rounds, where):
    rounds = 1 if bench.quick else rounds
    idle = sum(memory(server.process, "VmRSS") for server in fleet.servers)
    waiters = Waiters(
        bench.new_machine(), fleet.load("wait", 0, DEVICES, rounds),
        lambda: sum(server.metrics(fleet.bearer)["chock_polls_held"] for server in fleet.servers))

    def release():
        return waiters.time(lambda: fleet.publish(CEILING % next(numbers)))
    ours, theirs = bench.interleave(rounds, release, bare.wake)
    yield Result(f"`chockctl publish`, until the last of {DEVICES:,} devices has it, {where}", ours,
                 "s", "Bare libmicrohttpd", theirs, at_most=3)
    before = processor_seconds(fleet.servers)
    yield Result("The same, while the first are already polling again", release(), "s")
    yield Result("Until all have reported it and wait again", waiters.settled, "s")
    yield Result("The server's processor time in that, for each device",
                 (processor_seconds(fleet.servers) - before) / DEVICES, "s")
    peak = sum(memory(server.process, "VmHWM") for server in fleet.servers)
    yield Result("The server's peak memory, for each device", (peak - idle) / DEVICES, "B",
                 at_most=64e3)
    assert fleet.server.metrics(fleet.bearer)["chock_devices_behind"] == 1  # The stopped real one.
    waiters.stop()


@row("publish", order=100)
def publish(bench):
    """a release reaching 15,000 devices that wait over TLS, and the memory that they take"""
    fleet = LoadedFleet(bench, DEVICES)
    bare = Bare(bench.new_machine(), fleet)
    numbers = itertools.count()
    yield from measure(bench, fleet, bare, numbers, ROUNDS, "on SQLite")
    fleet.replicate()
    yield from measure(bench, fleet, bare, numbers, 1, "on PostgreSQL with two replicas")
    bare.waiters.stop()
    yield Result("Bare libmicrohttpd's peak memory, for each device",
                 (memory(bare.process, "VmHWM") - bare.idle) / DEVICES, "B")
