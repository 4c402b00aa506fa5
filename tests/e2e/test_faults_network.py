"""The network is cut after a chosen number of bytes, on the way to the server or back."""

import contextlib
import select
import socket
import socketserver
import struct
import threading

import pytest

from support.faults import CEILINGS, PATIENCE
from support.fleet import Device, Fleet, Server, read_ticket, write_ticket
from support.machine import wait_for


class Pipe(socketserver.BaseRequestHandler):
    def handle(self):
        wire = self.server
        with contextlib.suppress(OSError), socket.create_connection(wire.target) as far:
            while True:
                for end in select.select([self.request, far], [], [])[0]:
                    data = end.recv(65536)
                    passed = wire.admit(len(data))
                    (far if end is self.request else self.request).sendall(data[:passed])
                    if passed < len(data) or not data:
                        return self.reset() if data else None

    def reset(self):
        self.request.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.request.close()


class Wire(socketserver.ThreadingTCPServer):
    """Stands before a server, and counts the bytes of both directions together."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Pipe)
        self.lock = threading.Lock()
        self.cut_after(None)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def cut_after(self, limit):
        with self.lock:
            self.carried, self.limit, self.was_cut = 0, limit, False

    def admit(self, length):
        with self.lock:
            if self.limit is not None and self.carried + length > self.limit:
                length, self.limit, self.was_cut = self.limit - self.carried, None, True
            self.carried += length
            return length

    def cuts(self, act, faults, kind, short):
        """Measures `act`, and then repeats it with a cut at places from its start to its end."""
        self.cut_after(None)
        act()
        size = self.carried
        for limit in faults.choose([size * step // 24 + step for step in range(24)], short):
            self.cut_after(limit)
            act()
            if self.was_cut:
                faults.count(f"network cut: {kind}", limit)
            self.cut_after(None)
            yield


@pytest.fixture
def wire():
    with Wire() as made:
        yield made
        made.shutdown()


@pytest.fixture
def fleet(new_machine, wire, monkeypatch):
    """One whose administrator and devices all know the server by the wire's address."""
    direct = Server.claim

    def claim(server):
        wire.target = "127.0.0.1", server.port
        address = f"https://127.0.0.1:{wire.server_address[1]}"
        return write_ticket("claim", {**read_ticket(direct(server)), "server": address})
    monkeypatch.setattr(Server, "claim", claim)
    return Fleet(new_machine)


def test_a_cut_while_a_seal_is_shipped(fleet_trial, wire, faults):
    trial = fleet_trial

    def ship():
        assert trial.finish(trial.start())
        wait_for(lambda: trial.device.status()["spooled"] == 0, "the seal", PATIENCE)
    for _ in wire.cuts(ship, faults, "shipping a seal", short=2):
        trial.check()


def test_a_cut_while_a_release_is_fetched(fleet_trial, wire, faults):
    trial, fleet = fleet_trial, fleet_trial.fleet

    def fetch():
        limit = wire.limit
        wire.cut_after(None)
        trial.device.stop()
        release = len(fleet.list("releases")) + 1
        fleet.publish({**CEILINGS, f"groups/team-{release}.zon": ".{}"})
        wire.cut_after(limit)
        trial.device.start()
        trial.device.wait_for_release(release)
    for _ in wire.cuts(fetch, faults, "fetching a release", short=2):
        trial.check()


def test_a_cut_while_a_release_is_published(fleet, wire, faults):
    """The same command then works, and the release is there once."""
    published = []

    def publish():
        published.append({**CEILINGS, f"groups/team-{len(published)}.zon": ".{}"})
        result = fleet.publish(published[-1], "--yes", status=None)
        assert result.returncode == 0 or "cannot reach" in result.stderr
    for _ in wire.cuts(publish, faults, "publishing", short=4):
        fleet.publish(published[-1])
        assert len(fleet.list("releases")) == len(published)


def test_a_cut_while_a_device_enrols(fleet, new_machine, wire, faults):
    """An invite of one use is not spent on an enrolment whose answer was lost."""
    fleet.publish()
    attempts = []

    def enrol():
        limit = wire.limit
        wire.cut_after(None)
        machine, invite = new_machine(), fleet.invite()
        wire.cut_after(limit)
        result = machine.run("chock-agentd", "enroll", "--state", machine.home / "agent",
                             input=invite, status=None)
        attempts.append((machine, invite, result.returncode))
    for _ in wire.cuts(enrol, faults, "enrolling", short=4):
        machine, invite, status = attempts[-1]
        if status != 0:
            Device(machine, fleet.server, invite)
        assert len(fleet.list("devices")) == len(attempts)
