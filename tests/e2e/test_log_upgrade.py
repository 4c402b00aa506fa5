"""An organisation from before the log: its release names no log key, and its store holds seals."""

import contextlib
import json
import re
import sqlite3
from pathlib import Path

import pytest

from support.fleet import Device, Fleet, Server, statement_of
from support.logbook import alerts, entries, logged_session, pin_newest_root
from support.machine import wait_for, write_files

FILES = json.loads(Path(__file__).with_name("before_the_log.json").read_text())["files"]
BUNDLE = json.loads(FILES["bundle.json"])
SESSION = statement_of(BUNDLE["envelope"])["predicate"]["session"]


def unpack(part, directory, server=None):
    for name, text in FILES.items():
        if name.startswith(f"{part}/"):
            text = re.sub(r"127\.0\.0\.1:\d+", server.authority, text) if server else text
            write_files(directory, {name.removeprefix(f"{part}/"): text})
    for path in directory.rglob("*.pem"):
        path.chmod(0o600)


class OldFleet(Fleet):
    def __init__(self, new_machine, more_sql=""):
        self.new_machine = new_machine
        machine = new_machine()
        unpack("server", machine.home / "server")
        with contextlib.closing(sqlite3.connect(machine.home / "server/policyd.db")) as database:
            database.executescript(FILES["server/policyd.sql"] + more_sql)
        self.server = Server(machine)
        self.admin = new_machine()
        self.config = self.admin.home / ".config/chock/admin"
        unpack("admin", self.config, self.server)
        self.root = self.config / "root.json"
        self.bearer = {"Authorization": "Bearer " + FILES["admin/token"].strip()}


class OldDevice(Device):
    def __init__(self, fleet):
        self.machine, self.server = fleet.new_machine(), fleet.server
        self.state, self.log = self.machine.home / "agent", self.machine.home / "agent.log"
        unpack("agent", self.state, fleet.server)
        self.machine.env["CHOCK_AGENT"] = str(self.state)
        self.machine.project()


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_it_works_as_before_until_a_renewal_names_the_log_key(new_machine, request, store):
    fleet = OldFleet(new_machine)
    if store == "postgres":
        fleet.server.stop()
        fleet.server.migrate(request.getfixturevalue("postgres"))
        fleet.server.start()
    assert [entry["kind"] for entry in entries(fleet)] == [
        "root", "release", "enrolment", "enrolment", "seal", "seal", "revocation"]
    device = OldDevice(fleet)
    device.start()
    between = device.session()
    wait_for(lambda: device.status()["spooled"] == 0, "an empty spool")
    for bundle in BUNDLE, fleet.bundle(between):
        assert "there is no receipt" in fleet.verify(bundle).stdout
    assert "chockctl renew" in fleet.ctl("log", "verify", status=1).stderr

    assert "warning" not in fleet.ctl("renew").stderr
    device.wait_for_release(2)
    logged_session(device)
    results = [json.loads(fleet.verify(fleet.bundle(row["id"]), "--json").stdout)
               for row in fleet.list("sessions")]
    assert [(result["receipt"]["index"], result["revoked"] is not None) for result in results] == [
        (4, True), (5, False), (7, False), (9, False)]
    assert json.loads(fleet.verify(BUNDLE, "--json").stdout)["receipt"] is None
    assert "10 entries" in fleet.ctl("log", "verify").stdout
    assert alerts(fleet) == []

    # A root that names the log key ends the time when a bundle could do without a receipt.
    fleet.ctl("keys", "renew")
    newest = pin_newest_root(fleet)
    assert "Fetch it again" in fleet.verify(BUNDLE, root=newest, status=1).stderr
    fleet.verify(fleet.bundle(SESSION), root=newest)
    fleet.verify(BUNDLE)


def test_a_long_history_is_taken_in_whole_and_in_order(new_machine):
    fleet = OldFleet(new_machine, """
        WITH RECURSIVE counter(n) AS (SELECT 3 UNION ALL SELECT n + 1 FROM counter WHERE n < 2100)
        INSERT INTO seals SELECT n, device, 'digest' || n, 'session' || n, head, n, release_number,
            user_name, project, outcome, started_ms, ended_ms, received_ms, envelope
        FROM counter, seals WHERE number = 1;""")
    fleet.ctl("renew")
    report = fleet.admin.json("chockctl", "log", "verify", "--json", status=1)
    assert (report["size"], report["entries"]["seal"]) == (2106, 2100)
    assert {fault.split(": ")[1] for fault in report["faults"]} == {
        "the server holds another seal in its place"}
    assert [alert["detail"] for alert in alerts(fleet)] == ["the device's seal 2 has not arrived"]


def test_a_seal_that_an_earlier_replica_stores_is_logged_too(new_machine):
    fleet = OldFleet(new_machine, "CREATE TABLE late AS SELECT * FROM seals WHERE number = 2;"
                                  "DELETE FROM seals WHERE number = 2;")
    fleet.ctl("renew")
    with contextlib.closing(sqlite3.connect(fleet.server.state / "policyd.db")) as database:
        database.executescript("INSERT INTO seals SELECT *, NULL, NULL FROM late")
    assert "entry 7" in fleet.verify(fleet.admin.json("chockctl", "attestation", SESSION)).stdout
