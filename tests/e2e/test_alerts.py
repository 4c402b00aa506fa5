"""Signed heads, and what the server makes of a device whose history does not add up."""

import json
import random
import shutil

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from support.fleet import sha256, statement_of, verdict
from support.machine import wait_for
from support.merkle_log import alerts, get, logged_session, next_statements, restate, ship_head
from support.project import start_paused

BOTH_STORES = True


def evidence(fleet, alert):
    envelopes = fleet.admin.json("chockctl", "alerts", "evidence", alert["number"])
    return [statement_of(envelope) for envelope in envelopes]


def test_a_session_is_unsealed_from_its_start_until_its_seal(fleet, device):
    start_paused(device.machine, "true")
    [alert] = wait_for(lambda: alerts(fleet), "the first head")
    entry = device.machine.sessions()[-1]
    assert (alert["kind"], alert["session"]) == ("unsealed", entry["id"])
    [head] = evidence(fleet, alert)
    with open(entry["log"], "rb") as log:
        assert (head["events"], head["head"]) == (1, sha256(log.readline()[:-1]))
    assert (fleet.list("alerts"), get(fleet, "/v1/alerts")["running"]) == ([], 1)

    device.crash()
    wait_for(lambda: alerts(fleet, quiet_for="1s"), "a second's silence")
    device.start()
    bundle = fleet.bundle(entry["id"])
    assert alerts(fleet) == []
    assert "is intact" in fleet.verify(bundle, "--log", entry["log"]).stdout


def test_a_session_that_was_hidden_while_offline_still_shows(fleet, device):
    fleet.server.stop()
    start_paused(device.machine, "true")
    session = device.machine.sessions()[-1]["id"]
    device.crash()
    shutil.rmtree(device.state / "sessions" / session)
    fleet.server.start()
    device.start()
    logged_session(device)
    assert [(alert["kind"], alert["session"]) for alert in alerts(fleet)] == [("unsealed", session)]


def test_gaps_are_exactly_the_seals_that_have_not_arrived(fleet, device):
    statements = next_statements(fleet.bundle(logged_session(device)), 12)
    random.Random(1).shuffle(statements)
    arrived = {1}
    for statement in statements:
        device.ship(statement)
        arrived.add(statement["predicate"]["sequence"])
        missing = set()
        for alert in get(fleet, "/v1/alerts")["items"]:
            assert alert["kind"] == "gap"
            numbers = [int(word) for word in alert["detail"].split() if word.isdigit()]
            missing.update(range(numbers[0], numbers[-1] + 1))
        assert missing == set(range(1, max(arrived))) - arrived


def test_two_histories_of_a_session_are_both_kept(fleet, device):
    bundle = fleet.bundle(logged_session(device))
    sealed_twice, cut_early, cut_late, headed_twice = next_statements(bundle, 4)
    events = cut_early["predicate"]["events"]
    twin = restate(bundle, session=sealed_twice["predicate"]["session"], sequence=6,
                   previous={"session": "z" * 14, "sha256": sha256(json.dumps(headed_twice))})
    name = [statement["predicate"]["session"]
            for statement in (sealed_twice, cut_early, cut_late, headed_twice)]
    ship_head(device, name[1], events + 5, "a" * 64)
    for digit in "abb":
        assert ship_head(device, name[3], 2, digit * 64)["stored"]
    assert not ship_head(device, name[3], 3, "c" * 64, Ed25519PrivateKey.generate())["stored"]
    device.ship(sealed_twice, cut_early, cut_late, headed_twice, twin)
    ship_head(device, name[2], events + 5, "a" * 64)

    found = {alert["session"]: alert for alert in alerts(fleet)}
    assert {alert["kind"] for alert in alerts(fleet)} == {"session_fork"}
    assert all(len(evidence(fleet, found[session])) == 2 for session in name)
    assert evidence(fleet, found[name[0]]) in ([sealed_twice, twin], [twin, sealed_twice])
    for session in name[1:]:
        assert "two histories" in fleet.verify(fleet.bundle(session)).stderr

    fleet.ctl("alerts", "dismiss", found[name[0]]["number"])
    assert len(alerts(fleet, "--kind", "session_fork", "--device", device.id)) == 3
    assert len(evidence(fleet, found[name[0]])) == 2
    assert fleet.server.metrics(fleet.bearer)["chock_alerts"] == 3
    assert fleet.list("acts")[-1]["act"] == "alert.dismiss"


def test_a_seal_that_names_another_predecessor_is_a_fork_of_the_key(fleet, device):
    bundle = fleet.bundle(logged_session(device))
    ours, theirs = next_statements(bundle, 2), next_statements(bundle, 2)
    device.ship(theirs[1])
    device.ship(ours[0])
    [alert] = alerts(fleet)
    assert (alert["kind"], evidence(fleet, alert)) == ("key_fork", [theirs[1], ours[0]])


@pytest.mark.sqlite_only
def test_a_cloned_machine_is_seen_and_a_restart_is_not(fleet, new_machine, device):
    for _ in range(2):
        device.restart()
        logged_session(device)
    assert alerts(fleet) == []

    clone = new_machine()
    state = clone.home / "agent"
    shutil.copytree(device.state, state, ignore=shutil.ignore_patterns("*.sock", "socket"))
    clone.env["CHOCK_AGENT"] = str(state)
    clone.project()
    clone.start("chock-agentd", "serve", "--state", state)

    def noticed():
        fleet.ctl("renew")  # It ends the held polls.
        return alerts(fleet)
    assert [alert["kind"] for alert in wait_for(noticed, "the clone")] == ["key_cloned"]

    for _ in range(2):
        logged_session(device)
        clone.run("chock", "exec", "--", "true")
    wait_for(lambda: len(fleet.list("sessions")) == 6, "the seals of both")
    [fork] = alerts(fleet, "--kind", "key_fork")
    assert [each["predicate"]["sequence"] for each in evidence(fleet, fork)] == [3, 3]


@pytest.mark.sqlite_only
def test_a_whole_log_must_match_the_seal_and_every_head(fleet, device):
    session = logged_session(device)
    bundle = fleet.bundle(session)
    path = device.state / "sessions" / session / "log.jsonl"
    lines = path.read_bytes().splitlines(keepends=True)
    assert verdict(fleet, bundle, "--log", path)["log_checked"]
    edited = [lines[0].replace(b"exec", b"EXEC"), *lines[1:]]
    for changed in [[], lines[:-1], lines + lines[-1:], edited]:
        (fleet.admin.home / "changed").write_bytes(b"".join(changed))
        assert "does not verify" in fleet.verify(bundle, "--log", "changed", status=1).stderr
    assert "cannot open" in fleet.verify(bundle, "--log", "absent", status=1).stderr

    assert statement_of(bundle["heads"][0])["events"] == 1
    ship_head(device, session, 3, sha256(lines[2][:-1]))
    fleet.verify(fleet.bundle(session), "--log", path)
    ship_head(device, session, 2, "a" * 64)
    refusal = fleet.verify(fleet.bundle(session), "--log", path, status=1).stderr
    assert "another history of its first 2 events" in refusal


@pytest.mark.sqlite_only
def test_a_shipped_log_that_misses_a_head_is_a_fork(fleet):
    device = fleet.device_under(".{ .ship = .logs }")
    logged_session(device)
    fleet.server.stop()
    session = device.session()
    device.stop()
    fleet.server.start()
    ship_head(device, session, 2, "a" * 64)
    device.start()
    wait_for(lambda: [row["log"] for row in fleet.list("sessions")] == ["complete"] * 2, "the logs")
    [alert] = alerts(fleet)
    assert (alert["session"], "rewritten" in alert["detail"]) == (session, True)
    shown = fleet.ctl("sessions", "show", session, status=1)
    assert "session.end" in shown.stdout and "another history" in shown.stderr
