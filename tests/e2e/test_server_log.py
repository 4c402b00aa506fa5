"""The server's log: receipts, and catching a server that drops or rewrites history."""

import copy
import http.client
import json
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler

import pytest

from support.fleet import CEILING, Fleet, sign_statement
from support.machine import serving, wait_for
from support.merkle_log import entries, get, logged_session, next_statements, restore

BOTH_STORES = True


def test_every_accepted_act_is_logged_once_and_in_order(fleet):
    assert fleet.publish().stderr.count("warning") == 0
    device = fleet.device()
    session = logged_session(device)
    kept = json.loads((device.state / "sessions" / session / "receipt.json").read_text())
    bundle = fleet.bundle(session)
    [again] = device.post("/v1/seals", {"seals": [json.dumps(bundle["envelope"])]})[1]["results"]
    assert kept["entry"] == bundle["receipt"]["entry"] == again["receipt"]["entry"]
    chain = bundle["enrolment"]
    assert fleet.server.request("POST", "/v1/enrol", chain)[1]["receipt"]["index"] == 2
    for _ in range(2):
        assert fleet.ctl("revoke", device.id).stderr == ""

    assert [entry["kind"] for entry in entries(fleet)] == [
        "root", "release", "enrolment", "seal", "revocation"]
    assert entries(fleet)[3]["session"] == session
    report = fleet.admin.json("chockctl", "log", "verify", "--json")
    assert (report["verified"], report["size"], report["entries"]["seal"]) == (True, 5, 1)
    assert fleet.ctl("log").stdout == report["checkpoint"]


def test_a_truncated_log_is_caught_and_a_restore_has_a_way_forward(fleet, device):
    backup = fleet.server.snapshot()
    lost = [logged_session(device), logged_session(device)]
    saved = fleet.bundle(lost[0])
    restore(fleet, backup)

    assert "truncated: it has 3 entries, and had 5" in device.wait_for_problem("log_error")
    for command in [["log"], ["log", "verify"]]:
        assert "truncated" in fleet.ctl(*command, status=1).stderr
    assert "truncated" in fleet.ctl("renew").stderr
    waiting = device.session()
    assert "seals wait for receipts" in device.wait_for_problem("ship_error")
    assert device.status()["spooled"] == 1
    assert "log" in fleet.ctl("attestation", waiting, status=1).stderr

    assert "--yes" in fleet.ctl("log", "accept", status=1).stderr
    fleet.ctl("log", "accept", "--yes")
    wait_for(lambda: device.status()["spooled"] == 0, "an empty spool")
    wait_for(lambda: not device.status()["ship_error"], "the agent's report")
    assert device.status()["log_error"] is None
    for session in [*lost, waiting]:
        fleet.verify(fleet.bundle(session))
    fleet.verify(saved)
    assert "accepted a break" in fleet.ctl("log", "verify").stderr
    [conflict] = json.loads((device.state / "log.json").read_text())["conflicts"]
    assert [conflict[side].split("\n")[1] for side in ["remembered", "offered"]] == ["5", "3"]

    restore(fleet, backup)
    assert "truncated" in device.wait_for_problem("log_error")


@pytest.mark.parametrize("growth", [1, 3])
@pytest.mark.sqlite_only
def test_a_forked_log_is_caught_at_the_same_size_or_a_larger(fleet, growth, device):
    backup = fleet.server.snapshot()
    bundle = fleet.bundle(logged_session(device))
    device.stop()
    restore(fleet, backup)
    for _ in range(growth):
        fleet.enrol()

    device.start()
    assert "has forked" in device.wait_for_problem("log_error")
    assert "has forked" in device.log.read_text()
    assert "has forked" in fleet.admin.json(
        "chockctl", "log", "verify", "--json", status=1)["faults"][0]
    fleet.ctl("renew")
    wait_for(lambda: "has forked" in (fleet.list("devices")[0]["problem"] or ""), "the report")

    # A newcomer is shown one history only, until someone hands over a checkpoint of the other.
    reviewer = fleet.new_machine()
    (reviewer.home / "bundle.json").write_text(json.dumps(bundle))
    pins = json.loads((fleet.config / "profile.json").read_text())["pins"]
    command = ["chockctl", "log", "verify", "--server", f"https://{fleet.server.authority}",
               "--pin", pins[0], "--root", fleet.root, "--token-file", fleet.config / "token"]
    reviewer.run(*command)
    for path in ["bundle.json", device.state / "log.json"]:
        assert "has forked" in reviewer.run(*command, "--checkpoint", path, status=1).stdout
    restore(fleet, backup)
    assert "truncated" in reviewer.run(*command, status=1).stderr


@pytest.mark.sqlite_only
def test_the_audit_finds_whatever_was_changed_behind_the_checkpoint(fleet, device):
    first = logged_session(device)
    logged_session(device)
    device.stop()
    (fleet.admin.home / "saved").write_bytes(
        b"\xef\xbb\xbf" + fleet.ctl("log").stdout.replace("\n", "\r\n").encode() + b"\r\n")
    fleet.ctl("log", "verify", "--checkpoint", "saved")
    for change, words in [
        ("DELETE FROM seals WHERE number = 1", f"session {first}: the server no longer has it"),
        ("UPDATE seals SET envelope = (SELECT envelope FROM seals WHERE number = 2)",
         "another seal in its place"),
        ("UPDATE devices SET enrolment = enrolment || ' '", "something else in its place"),
        ("UPDATE log_entries SET content = replace(content, '\"time\":\"2', '\"time\":\"3')",
         "do not hash to the signed checkpoint"),
        ("DELETE FROM log_entries WHERE position = 1", "does not have entry 1"),
    ]:
        with fleet.server.stolen() as database:
            database.execute(change)
        assert words in fleet.ctl("log", "verify", status=1).stdout
        restore(fleet, fleet.server.before_theft)


@pytest.mark.sqlite_only
def test_a_seal_stays_in_the_spool_until_its_own_receipt_comes(fleet, device):
    envelope = fleet.bundle(logged_session(device))["envelope"]
    honest = device.post("/v1/seals", {"seals": [json.dumps(envelope)], "since": 4})[1]
    fleet.server.stop()
    resized = honest["checkpoint"].replace("\n4\n", "\n5\n")
    answer = {}

    class Impostor(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            body = json.dumps(answer).encode()
            self.send_response(503 if self.path == "/v1/sync" else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    device.session()
    with serving(Impostor, fleet.server.port, fleet.server.state / "tls.pem"):
        for answer, words in [
            ({"results": [{"stored": True}]}, "sent no checkpoint"),
            ({**honest, "checkpoint": resized}, "not signed"),
            ({**honest, "results": [{"stored": True}]}, "no receipt"),
            (honest, "for something else"),
        ]:
            device.restart()
            wait_for(lambda: words in (device.status()["ship_error"] or ""), words)
            assert device.status()["spooled"] == 1
    fleet.server.start()
    device.restart()
    wait_for(lambda: device.status()["spooled"] == 0, "an empty spool")


def test_no_receipt_outlives_its_entry_when_the_server_is_killed(fleet, device):
    statements = next_statements(fleet.bundle(logged_session(device)), 200)
    device.stop()
    receipts = []

    def ship(statement):
        try:
            receipts.append(device.ship(statement)[0]["receipt"])
        except (OSError, http.client.HTTPException):
            assert fleet.server.process.wait(timeout=20) == -9

    with ThreadPoolExecutor(4) as pool:
        shipping = pool.map(ship, statements)
        wait_for(lambda: len(receipts) > 20, "some receipts")
        fleet.server.process.kill()
        list(shipping)
    fleet.server.start()
    held = [item["entry"] for item in get(fleet, "/v1/log/entries")["items"]]
    assert all(held[receipt["index"]] == receipt["entry"] for receipt in receipts)
    latest = max(receipts, key=lambda receipt: int(receipt["checkpoint"].split("\n")[1]))
    (fleet.admin.home / "receipt.json").write_text(json.dumps(latest))
    fleet.ctl("log", "verify", "--checkpoint", "receipt.json")


@pytest.mark.sqlite_only
def test_a_seal_that_cannot_be_stored_fails_no_other_that_came_with_it(fleet, device):
    statements = next_statements(fleet.bundle(logged_session(device)), 80)
    with fleet.server.stolen() as database:
        database.execute("CREATE TRIGGER refuse BEFORE INSERT ON seals WHEN NEW.sequence % 4 = 0"
                         " BEGIN SELECT RAISE(ABORT, 'refused'); END")

    def ship(statement):
        envelope = json.dumps(sign_statement(statement, device.key))
        return device.post("/v1/seals", {"seals": [envelope]})

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(ship, statements))
    assert [status for status, _ in answers] == [200, 200, 500, 200] * 20
    for result in [answer["results"][0] for status, answer in answers if status == 200]:
        assert result["sha256"] in result["receipt"]["entry"]
    assert "64 entries" in fleet.ctl("log", "verify").stdout


def test_two_replicas_keep_one_log_and_one_key(new_machine, postgres):
    fleet = Fleet(new_machine, postgres=postgres)
    fleet.publish()
    servers = [fleet.server, fleet.replica()]
    device = fleet.device()
    statements = next_statements(fleet.bundle(logged_session(device)), 120)
    fleet.ctl("keys", "rotate", "log")

    def ship(batch):
        device_there = copy.copy(device)
        device_there.server = servers[batch % 2]
        return device_there.ship(*statements[10 * batch:][:10])

    with ThreadPoolExecutor(4) as pool:
        receipts = [result["receipt"] for batch in pool.map(ship, range(12)) for result in batch]
    assert sorted(receipt["index"] for receipt in receipts) == list(range(5, 125))
    flags = []
    for receipt in receipts[::10]:
        (fleet.admin.home / str(receipt["index"])).write_text(receipt["checkpoint"])
        flags += ["--checkpoint", receipt["index"]]
    assert "125 entries" in fleet.ctl("log", "verify", *flags).stdout
    assert fleet.list("alerts") == []


@pytest.mark.sqlite_only
def test_a_restore_that_loses_the_log_key_says_what_to_run(fleet, device):
    backup = fleet.server.snapshot()
    fleet.ctl("keys", "rotate", "log")
    session = logged_session(device)
    restore(fleet, backup)
    assert "keys rotate log" in fleet.ctl("log", "accept", "--yes", status=1).stderr
    assert "keys rotate log" in fleet.ctl("halt").stderr
    fleet.ctl("keys", "rotate", "log")
    fleet.ctl("log", "accept", "--yes")
    fleet.publish(CEILING)
    wait_for(lambda: session in [row["id"] for row in fleet.list("sessions")], "the lost seal")
    device.wait_for_release(6)
    fleet.verify(fleet.bundle(logged_session(device)))


@pytest.mark.sqlite_only
def test_the_log_s_routes_refuse_bad_input(fleet):
    fleet.publish()
    device, other = fleet.device(), fleet.enrol()
    session = logged_session(device)
    own = {"session": session, "seal": fleet.list("sessions")[0]["seal"]}
    assert device.post("/v1/bundle", own)[1]["bundle"] == fleet.bundle(session)
    assert other.post("/v1/bundle", own)[0] == 404
    assert device.post("/v1/seals", {"seals": [], "since": -1})[0] == 400
    assert device.post("/v1/heads", {"heads": [""] * 65})[0] == 413
    assert get(fleet, f"/v1/log?since={2 ** 63 - 1}&until=0")["consistency"] == []
    assert get(fleet, "/v1/log/entries?first=99")["items"] == []
    for target, status in [("/v1/log?since=x", 400), ("/v1/log/entries?limit=501", 400),
                           ("/v1/log/receipt", 400), ("/v1/log/receipt?index=5", 404),
                           ("/v1/alerts?kind=other", 400), ("/v1/alerts/evidence?number=9", 404)]:
        assert fleet.server.request("GET", target, headers=fleet.bearer)[0] == status

    [memory] = fleet.config.glob("log-*.json")
    memory.write_text("{")
    assert "Remove the file" in fleet.ctl("log", status=1).stderr
