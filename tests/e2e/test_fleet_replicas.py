"""Several servers on one PostgreSQL."""

import json
import subprocess

import pytest

from support.fleet import CEILING, hold_poll, statement_of
from support.machine import wait_for, write_files


@pytest.fixture
def pair(fleet, postgres):
    """A fleet that has moved from SQLite, and a second replica of its server."""
    fleet.publish(".{}")
    fleet.server.stop()
    fleet.server.migrate(postgres)
    fleet.server.start()
    return fleet, fleet.replica()


def test_killing_a_replica_mid_publish_loses_no_seal_and_no_device(pair, postgres):
    fleet, other = pair
    device = fleet.device()
    statement = statement_of(fleet.bundle(device.session())["envelope"])
    url = fleet.server.database

    def waiting(granted):
        return postgres.run("psql", url, "-Atc", "SELECT 1 FROM pg_locks WHERE relation ="
                            f" 'audit'::regclass AND granted = {granted}")

    # The lock stops the publish inside its transaction, after the release has been written.
    blocker = fleet.admin.start(postgres.programs / "psql", url, stdin=subprocess.PIPE)
    print("BEGIN; LOCK audit IN SHARE MODE;", file=blocker.stdin, flush=True)
    wait_for(lambda: waiting("true"), "the lock")
    write_files(fleet.admin.home, {"org.zon": CEILING})
    publisher = fleet.admin.start("chockctl", "publish", "org.zon", "--yes")
    wait_for(lambda: waiting("false"), "the publish")
    assert fleet.server.request("GET", "/v1/health")[0] == 200
    fleet.server.process.kill()
    assert publisher.wait(timeout=20) != 0
    blocker.stdin.close()

    device.session()
    device.server = other
    statement["predicate"]["project"] = "/other"
    assert device.ship(statement)[0]["stored"]
    fleet.server.start()
    assert other.request("GET", "/v1/ready")[0] == 200
    poll = hold_poll(device)
    fleet.ctl("publish", "org.zon", "--yes")
    assert json.loads(poll.getresponse().read())["release"] == 2
    device.wait_for_release(2)
    wait_for(lambda: len(fleet.list("sessions")) == 3, "every seal")


def test_replicas_outlive_the_database(pair, postgres):
    fleet, other = pair
    device = fleet.enrol()
    device.server = other
    poll, brief = hold_poll(device), hold_poll(device, wait=2)
    wait_for(lambda: other.metrics(fleet.bearer)["chock_polls_held"] == 2, "the polls")
    postgres.stop()
    try:
        assert [other.request("GET", path)[0] for path in ["/v1/health", "/v1/ready"]] == [200, 503]
        assert brief.getresponse().status == 204
    finally:
        postgres.start()
    fleet.ctl("revoke", device.id)
    assert poll.getresponse().status == 403


def test_no_database_password_is_printed(machine):
    for url in [f"postgres://a:hunter2@/b?host={machine.home}", "postgres://a:hunter2%zz@/b",
                f"postgres://a:x@hunter2@/b?host={machine.home}"]:
        result = machine.run("chock-policyd", "serve", "--state", "server", "--listen",
                             "127.0.0.1:0", "--db", url, status=1)
        assert "database" in result.stderr and "hunter2" not in result.stderr
