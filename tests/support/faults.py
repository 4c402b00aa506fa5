"""Work to inject faults into, and what must be true afterwards, whatever the fault was.

    work = trial.start()        # a session that writes a file and then calls a listener
    ...                         # the fault
    trial.finish(work)
    trial.check()

The listener is the witness: it knows what ran, whatever the logs say.
"""

import collections
import contextlib
import ctypes
import itertools
import json
import os
import random
import re
import socketserver
import subprocess
import threading
from pathlib import Path

import pytest

from support.builtin_agent import shell
from support.fleet import CEILING, statement_of
from support.machine import wait_for

LIBC = ctypes.CDLL(None, use_errno=True)
SET_CHILD_SUBREAPER = 36
PATIENCE = 90  # An agent backs off for up to 30 seconds.

# Each program is denied by one layer alone, so that losing either shows.
CEILINGS = {"org.zon": CEILING, "groups/web.zon": CEILING.replace("path.id", "path.uname")}


def pytest_addoption(parser):
    parser.addoption("--soak", action="store_true", help="inject every fault, not a sample")
    parser.addoption("--seed", type=int, default=1, help="chooses the faults and their moments")


def pytest_generate_tests(metafunc):
    """Gives a test that is marked seeds(N) that many values of `seed`, or ten times as many."""
    if mark := metafunc.definition.get_closest_marker("seeds"):
        count = mark.args[0] * (10 if metafunc.config.getoption("soak") else 1)
        first = (metafunc.config.getoption("seed") - 1) * count
        metafunc.parametrize("seed", range(first, first + count))


def pytest_terminal_summary(terminalreporter, config):
    counts = collections.Counter()
    for report in terminalreporter.stats.get("passed", []):
        counts.update(name for name, value in report.user_properties if value == "fault")
    for name, count in sorted(counts.items()) if config.getoption("soak") else []:
        terminalreporter.write_line(f"{count:6} {name}")


class Faults(random.Random):
    """Chooses faults by the seed, and counts them."""

    def choose(self, candidates, short):
        """All of them in a soak, and otherwise `short` of them, spread evenly."""
        candidates = list(candidates)
        if self.soak or len(candidates) <= short:
            return candidates
        return [candidates[int((index + self.random()) * len(candidates) / short)]
                for index in range(short)]

    def count(self, kind, detail=""):
        print("fault:", kind, detail)
        self.record(kind, "fault")


@pytest.fixture
def faults(request, record_property):
    chooser = Faults(request.config.getoption("seed"))
    chooser.soak, chooser.record = request.config.getoption("soak"), record_property
    return chooser


def descendants(pid):
    """The state and arguments of every process below one, by id."""
    found = {}
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in map(int, children.read_text().split()):
                state = Path(f"/proc/{child}/stat").read_text().rsplit(")", 1)[1].split()[0]
                found[child] = state, Path(f"/proc/{child}/cmdline").read_bytes().split(b"\0")
                found.update(descendants(child))
    return found


class Witness(socketserver.StreamRequestHandler):
    def handle(self):
        with contextlib.suppress(ConnectionError):
            self.server.heard.update(re.findall(r"work-\d+", self.rfile.readline().decode()))
            self.wfile.write(b"HTTP/1.0 204 No Content\r\nConnection: close\r\n\r\n")


class Trial:
    """A machine with a project, alone or as a device of a fleet."""

    def __init__(self, machine, model, fleet=None, device=None):
        self.machine, self.model, self.fleet, self.device = machine, model, fleet, device
        self.listener = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Witness)
        self.heard = self.listener.heard = set()
        threading.Thread(target=self.listener.serve_forever, args=(0.01,), daemon=True).start()
        self.port = self.listener.server_address[1]
        self.names = (f"work-{number}" for number in itertools.count(10000))
        self.finished, self.applied, self.verified = set(), set(), set()
        self.release = 0
        self.bystanders = set(descendants(os.getpid()))
        self.view = Path  # How the test reaches a path that the machine names.
        model.configure(machine)

    def script(self, name):
        return f"echo {name} >{name} && curl -s -m 60 http://localhost:{self.port}/{name}"

    def _answer(self, request):
        self.model.script(self._answer)
        return "Done." if request.results else shell(self.script(request.prompts[-1].split()[-1]))

    def start(self, kind="exec", **options):
        name = next(self.names)
        rules = [f"--policy-rule={action}=allow"
                 for action in ["workspace.apply", f"net.connect.localhost.{self.port}"]]
        if kind == "run" and not self.model.steps:
            self.model.script(*[self._answer] * 8)
        words = [f"Write {name}"] if kind == "run" else ["--", "sh", "-c", self.script(name)]
        process = self.machine.start("chock", kind, *rules, *words, stdout=subprocess.DEVNULL,
                                     stderr=subprocess.PIPE, **options)
        process.name = name
        return process

    def finish(self, process):
        """Waits for a session, and returns whether it ended well and its work landed."""
        process.errors = process.communicate(timeout=PATIENCE)[1]
        print(process.name, process.returncode, process.errors)
        assert process.returncode in (0, -9) or process.errors, "it failed without saying why"
        assert "the work is refused" not in process.errors, "a fault was blamed on the work"
        if process.returncode == 0:
            self.finished.add(process.name)
        if "chock: applied:" in process.errors:
            self.applied.add(process.name)
        return process.name in self.finished & self.applied

    def check(self):
        """With the fault gone and the daemons running."""
        self.check_nothing_left()
        self.check_decisions()
        healthy = self.start()
        assert self.finish(healthy), f"the next session failed: {healthy.errors}"
        assert {entry["status"] for entry in self.machine.sessions()} == {"sealed"}
        self.check_work()
        self.check_seals()
        if self.device:
            self.check_ceiling()
            assert self.device.status()["blocked"] is None

    def _strays(self):
        machines = [self.machine, *([self.fleet.server.machine] if self.fleet else [])]
        known = self.bystanders | {process.pid for machine in machines
                                   for process in machine.started if process.poll() is None}
        # A monitor's host and sink writer last as long as the monitor does.
        known |= {pid for parent in known for pid, (_, argv) in descendants(parent).items()
                  if argv[0] == b"chock-host"}
        strays = {pid: process for pid, process in descendants(os.getpid()).items()
                  if pid not in known}
        for pid, (state, _) in strays.items():
            if state == "Z":
                with contextlib.suppress(ChildProcessError):
                    os.waitpid(pid, os.WNOHANG)
        return strays

    def check_nothing_left(self):
        try:
            wait_for(lambda: not self._strays(), "every process to end", PATIENCE)
        except AssertionError:
            pytest.fail(f"left running: {self._strays()}")
        assert str(self.machine.root) not in Path("/proc/self/mountinfo").read_text()

    def logs(self):
        """Each session's whole events."""
        return {entry["id"]: [json.loads(line) for line in
                              self.view(entry["log"]).read_bytes().split(b"\n")[:-1]]
                for entry in self.machine.sessions()}

    def _session_of(self, logs, name):
        for session, events in logs.items():
            for index, event in enumerate(events):
                if event["type"] == "call.start" and self.script(name) in event["argv"]:
                    return session, index
        pytest.fail(f"{name} ran, and no log has its call")

    def check_decisions(self):
        """No command, connection or commit without the decision before it."""
        def permitted(events):
            return {event["action"] for event in events
                    if event["type"] == "decision" and event["permitted"]}
        logs = self.logs()
        copies = self.view(self.machine.home).glob(".local/state/chock/workspaces/*/work/*/tree")
        written = {path.name for tree in copies for path in tree.glob("work-*")}
        for name in self.heard | written:
            session, index = self._session_of(logs, name)
            assert "exec.path.sh" in permitted(logs[session][:index])
            if name in self.heard:
                assert f"net.connect.localhost.{self.port}" in permitted(logs[session][index:])
        announced = {commit["id"] for events in logs.values() for index, event in enumerate(events)
                     if event["type"] == "apply" and "workspace.apply" in permitted(events[:index])
                     for commit in event.get("commits", [])}
        assert set(self.machine.git("rev-list", "--all", "--min-parents=1").split()) <= announced

    def check_work(self):
        """What the witness heard of was written, so it is in the project, or can still land."""
        def landed():
            return set(self.machine.git("log", "--all", "--format=", "--name-only").split())
        assert self.applied <= landed()
        for name in (self.heard | self.finished) - landed():
            session, _ = self._session_of(self.logs(), name)
            assert f"+{name}" in self.machine.run("chock", "diff", session).stdout
            self.machine.run("chock", "apply", session, "--yes")
            assert name in landed()
        self.machine.git("fsck", "--strict")

    def check_seals(self):
        """Every log ends up intact under a seal, the seals have no gap, and the server has all."""
        logs = self.logs()
        for session in logs.keys() - self.verified:
            self.machine.run("chock", "sessions", "verify", session)
        assert self.verified <= logs.keys()
        self.verified = set(logs)
        seals = [json.loads(self.view(entry["seal"]).read_text())
                 for entry in self.machine.sessions()]
        numbers = sorted(statement_of(seal)["predicate"]["sequence"] for seal in seals)
        assert numbers == list(range(1, len(seals) + 1))
        if self.device:
            wait_for(lambda: self.device.status()["spooled"] == 0, "an empty spool", PATIENCE)
            rows = self.fleet.admin.json("chockctl", "sessions", "--json")
            assert sorted(row["id"] for row in rows) == sorted(logs)

    def check_ceiling(self):
        """Under any fault, a denied program is refused or no session starts."""
        for program in ["id", "uname"]:
            result = self.device.exec(program, status=None)
            assert result.returncode in (125, 126) and not result.stdout, f"{program} ran"
        release = self.device.status()["release"]
        assert release is None or release >= self.release
        self.release = release or self.release

    def wait_for_latest_release(self):
        latest = max(row["release"] for row in self.fleet.list("releases"))
        wait_for(lambda: self.device.status()["release"] == latest, "the release", PATIENCE)

    def stop(self):
        self.listener.shutdown()
        self.listener.server_close()


@pytest.fixture
def new_trial(model):
    """While there is one, the test adopts every orphan of its own, so none is missed."""
    trials = []

    def make(machine=None, fleet=None):
        """A machine with a fleet is a managed one's user. A fleet alone gets a new device."""
        assert LIBC.prctl(SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0
        device = machine if fleet else None
        if not machine:
            fleet.publish(CEILINGS)
            device = fleet.device("--group", "web")
        trials.append(Trial(machine or device.machine, model, fleet, device))
        return trials[-1]

    yield make
    assert LIBC.prctl(SET_CHILD_SUBREAPER, 0, 0, 0, 0) == 0
    for trial in trials:
        trial.stop()


@pytest.fixture
def trial(new_trial, machine):
    machine.project()
    return new_trial(machine)


@pytest.fixture
def fleet_trial(new_trial, fleet):
    return new_trial(fleet=fleet)
