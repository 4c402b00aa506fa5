"""The server's stated limits on connections, idle time and the life of a token."""

import contextlib
import socket
import time
from pathlib import Path

import pytest

from support.machine import wait_for


def is_served(fleet):
    with contextlib.closing(fleet.server.connect()) as connection:
        connection.timeout = 1
        try:
            connection.request("GET", "/v1/health")
            return connection.getresponse().status == 200
        except OSError:
            return False


def test_an_idle_connection_is_closed(fleet):
    fleet.server.restart("--idle", "1")
    with socket.create_connection(("127.0.0.1", fleet.server.port), timeout=20) as idle:
        while idle.recv(4096):
            pass
    assert is_served(fleet)


@pytest.mark.parametrize("option", ["--connections", "--per-address"])
def test_a_connection_past_the_limit_is_not_served_until_another_leaves(fleet, option):
    fleet.server.restart(option, "16")
    with contextlib.ExitStack() as held:
        for _ in range(16):
            connection = held.enter_context(contextlib.closing(fleet.server.connect()))
            connection.request("GET", "/v1/health")
            connection.getresponse().read()
        assert not is_served(fleet)
    wait_for(lambda: is_served(fleet), "room for a connection")


def test_a_token_expires(fleet):
    token = fleet.ctl("tokens", "create", "brief", "--role", "reviewer", "--expires", "3s").stdout

    def status():
        return fleet.server.request("GET", "/v1/devices", None,
                                    {"Authorization": f"Bearer {token.strip()}"})[0]
    assert status() == 200
    wait_for(lambda: status() == 401, "the token to expire")


def test_a_handshake_that_waits_for_its_peer_takes_no_processor_time(fleet):
    def ticks():
        fields = Path(f"/proc/{fleet.server.process.pid}/stat").read_text().split()
        return int(fields[13]) + int(fields[14])
    with socket.create_connection(("127.0.0.1", fleet.server.port)) as connection:
        before = ticks()
        connection.send(b"\x16")
        time.sleep(1)
        assert ticks() - before < 10
