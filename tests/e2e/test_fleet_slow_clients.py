"""Clients that stall, drip or keep failing do not keep the server from the others."""

import contextlib
import json
import socket
import threading
import time

import pytest

from support.fleet import hold_poll
from support.machine import wait_for

HEADERS = b"POST /v1/enrol HTTP/1.1\r\nHost: server\r\nContent-Length: 9000\r\n"
OPENINGS = {
    "handshake": None,
    "request line": b"GET /",
    "headers": HEADERS + b"X-Slow: ",
    "body": HEADERS + b"\r\n",
    "refused body": HEADERS.replace(b"9000", b"900000") + b"\r\n",
    "second request": b"GET /v1/health HTTP/1.1\r\nHost: server\r\n\r\nGET /",
}


def open_slow(server, opening):
    if opening is None:
        slow = socket.create_connection(("127.0.0.1", server.port))
        slow.sendall(b"\x16\x03\x01\x3f\x00")
        return slow
    connection = server.connect()
    connection.connect()
    connection.sock.sendall(opening)
    return connection.sock


@contextlib.contextmanager
def dripping(sockets):
    """Sends each a byte ten times a second. Gives the set of those that are still open."""
    alive, done = set(sockets), threading.Event()

    def drip():
        while not done.wait(0.1):
            for each in list(alive):
                try:
                    each.send(b"a")
                except OSError:
                    alive.remove(each)
    thread = threading.Thread(target=drip)
    thread.start()
    try:
        yield alive
    finally:
        done.set()
        thread.join()
        for each in sockets:
            each.close()


def test_a_client_that_drips_is_closed_and_a_held_poll_is_not(fleet):
    fleet.publish()
    device = fleet.enrol()
    fleet.server.restart("--idle", "2")
    with contextlib.closing(hold_poll(device)) as poll:
        with dripping([open_slow(fleet.server, each) for each in OPENINGS.values()]) as alive:
            wait_for(lambda: not alive, "every slow client to be closed")
        fleet.publish(".{}")
        assert json.load(poll.getresponse())["release"] == 2


def test_slow_clients_that_fill_the_server_make_room(fleet):
    """Long before the 60 seconds that they would otherwise have."""
    fleet.server.restart("--connections", "24")
    with dripping([open_slow(fleet.server, each) for each in [*OPENINGS.values()] * 4]):
        connection = fleet.server.connect()
        connection.timeout = 40
        connection.request("GET", "/v1/devices", None, fleet.bearer)
        assert connection.getresponse().status == 200


def test_stalled_clients_hold_no_worker(fleet):
    """Far more than there are threads, in every phase, with bodies that were admitted too."""
    admitted = (b"POST /v1/releases HTTP/1.1\r\nHost: server\r\nContent-Length: 16000000\r\n"
                b"Authorization: %s\r\n\r\n{" % fleet.bearer["Authorization"].encode())
    unread = b"GET /v1/devices HTTP/1.1\r\nHost: server\r\n\r\n" * 50
    with contextlib.ExitStack() as stalled:
        for opening in [*OPENINGS.values(), admitted, unread] * 25:
            stalled.enter_context(open_slow(fleet.server, opening))
        fleet.publish()
        device = fleet.device()
        assert fleet.bundle(device.session())


def test_a_large_body_may_take_longer(fleet):
    fleet.server.restart("--idle", "2")

    def slowly():
        for _ in range(25):
            time.sleep(0.2)
            yield b" " * 20000
    headers = {**fleet.bearer, "Content-Length": 500000}
    status, answer = fleet.server.request("POST", "/v1/releases", slowly(), headers)
    assert status == 400 and "not JSON" in answer["error"]


@pytest.mark.parametrize("route", ["GET /v1/devices", "POST /v1/sync"])
def test_failed_authentications_are_slowed_and_lock_nobody_out(fleet, route):
    fleet.publish()
    device = fleet.enrol()
    fleet.server.restart("--rate", "1")

    def attempt():
        began = time.monotonic()
        status, answer = fleet.server.request(*route.split(), None, {"Authorization": "Bearer no"})
        assert status in (401, 429)
        return status == 429 and time.monotonic() - began > 0.9 and answer["error"]
    assert not attempt()
    assert "too many failed requests" in wait_for(attempt, "a late refusal")
    assert fleet.server.request("GET", "/v1/devices", None, fleet.bearer)[0] == 200
    assert device.post("/v1/sync", {"release": 0, "root": 1, "wait": 0})[0] == 200
