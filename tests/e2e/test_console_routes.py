"""What the console's own routes answer, checked against the lists and the commands."""

import collections
import random

import pytest

from support.console import Past, alter, ask, days_ago, new_token
from support.fleet import CEILING, statement_of
from support.machine import wait_for

BOTH_STORES = True
FIRST = """.{ .rules = .{
    .{ .action = "net.*", .decision = .deny, .reason = "Use the registry." },
    .{ .action = "net.connect.com.example.registry", .decision = .allow },
    .{ .action = "git.push", .decision = .agent_review },
}, .budget = .{ .max_cost = 5.0 }, .limits = .{ .memory = "50%" } }"""
GROUP = """.{ .rules = .{
    .{ .action = "exec.path.make", .tool = "run_command", .decision = .ask },
}, .budget = .{ .max_cost = 2.0 }, .subagents = .{ .max_depth = 1 } }"""


def past_of(fleet):
    statement = statement_of(fleet.bundle(fleet.device_under(CEILING).session())["envelope"])
    return Past(fleet.enrol(), statement)


def test_the_overview_agrees_with_the_seals_however_they_arrive(fleet):
    past, chance = past_of(fleet), random.Random(8)
    actions = [f"exec.path.tool{number}" for number in range(14)]
    for _ in range(4):
        seals = [past.seal(days_ago(chance.randint(-2, 12)),
                           chance.sample(actions, chance.randint(0, 3)),
                           cost=chance.choice([None, 0.25, 1.5]),
                           currency=chance.choice(["USD", "EUR"]))
                 for _ in range(40)]
        past.ship(seals + seals[:5])
        overview = ask(fleet, "overview", days=10)
    assert overview["uncounted"] == 0 and len(overview["days"]) == 10

    sessions = fleet.list("sessions")
    for day in overview["days"]:
        rows = [row for row in sessions if row["started"].startswith(day["day"])]
        costs = collections.Counter()
        for row in rows:
            costs[row["currency"]] += row["cost"] or 0
        assert day["sessions"] == len(rows)
        assert day["refusing"] == sum(row["refused"] > 0 for row in rows)
        assert {each["currency"]: each["cost"] for each in day["costs"]} == +costs
    first, last = overview["days"][0]["day"], overview["days"][-1]["day"]
    ranking = sorted((-sum(first <= row["started"][:10] <= last for row in fleet.admin.json(
        "chockctl", "sessions", "--json", "--denied", action)), action) for action in actions)
    assert [(-each["sessions"], each["action"]) for each in overview["refused"]] == ranking[:10]
    assert "from 1 to 90" in ask(fleet, "overview", 400, days=91)["error"]


def test_absurd_claims_spoil_no_other_total(fleet):
    past = past_of(fleet)
    past.ship([past.seal(days_ago(3), cost=cost, currency=currency) for cost, currency in [
        (2, "USD"), (1e300, "USD"), (-5, "USD"), ("7", "USD"), (3, "dollars"), (3, None), (3, {})]])
    [day] = [day for day in ask(fleet, "overview")["days"] if day["sessions"] == 7]
    assert day["costs"] == [{"currency": "USD", "cost": 2}]


def test_the_overview_counts_devices_and_warns_of_expiry(fleet):
    assert ask(fleet, "overview")["release"] == 0
    fleet.publish()
    behind, revoked = fleet.enrol(), fleet.enrol()
    behind.post("/v1/sync", {"release": 1, "root": 1, "wait": 0, "problem": "unreadable"})
    alter(fleet.server, f"UPDATE devices SET last_seen_ms = {int(days_ago(8).timestamp())}000")
    fleet.ctl("revoke", revoked.id)
    assert ask(fleet, "overview")["expiring"] == []
    fleet.publish(".{}", "--yes", "--expires", "10d")
    fleet.device()
    wait_for(lambda: ask(fleet, "overview")["releases"] == [
        {"release": 2, "devices": 1}, {"release": 1, "devices": 1}], "the device's report")

    token = new_token(fleet, "brief", "reviewer", "--expires", "2d")
    overview = ask(fleet, "overview")
    assert [(each["days"], each["devices"]) for each in overview["silent"]] == [
        (1, 1), (7, 1), (30, 0)]
    assert (overview["devices"], overview["troubled"]) == (2, 1)
    assert [(each["kind"], each["name"]) for each in overview["expiring"]] == [
        ("release", None), ("token", "brief")]
    overview = ask(fleet, "overview", headers={"Authorization": f"Bearer {token}"})
    assert [each["kind"] for each in overview["expiring"]] == ["release"]


@pytest.fixture
def grouped(fleet):
    assert ask(fleet, "ceiling", 404)["error"] == "nothing has been published"
    fleet.publish({"org.zon": FIRST, "groups/build.zon": GROUP})
    return fleet


def test_an_action_is_decided_as_a_device_in_the_group_decides_it(grouped):
    machine = grouped.device("--group", "build").machine
    for action, at_most in [("net.connect.org.example.443", "deny"), ("git.push", "agent_review"),
                            ("net.connect.com.example.registry.443", "allow"),
                            ("exec.path.make", "ask"), ("call.read_file", "allow"),
                            ("workspace.apply", "allow")]:
        expected = machine.json("chock", "policy", "explain", action, "--json",
                                "--tool", "run_command")
        answer = ask(grouped, "decision", action=action, tool="run_command", group="build")
        for field in "decision", "layer", "file", "line":
            assert answer[field] == expected[field], action
        assert answer["at_most"] == at_most
    outside = ask(grouped, "decision", action="exec.path.make", tool="run_command")
    assert outside["decision"] == "allow"
    assert ask(grouped, "decision", action="nothing.known")["oddity"]
    for query in {}, {"action": "net.*"}, {"action": "a..b"}, {"action": "a", "group": "../x"}:
        ask(grouped, "decision", 400, **query)

    ceiling = ask(grouped, "ceiling", group="build")
    assert [(rule["file"], rule["line"]) for rule in ceiling["rules"]] == [
        ("org.zon", 2), ("org.zon", 3), ("org.zon", 4), ("groups/build.zon", 2)]
    assert (ceiling["settings"]["max_cost"], ceiling["settings"]["max_depth"]) == (2, 1)
    assert ask(grouped, "ceiling")["settings"]["max_cost"] == 5


def test_history_has_each_releases_signers_and_its_diff(grouped):
    grouped.publish(FIRST.replace(".agent_review", ".deny").replace("5.0", "9.0"))
    for _ in range(10):
        grouped.ctl("renew")
    page = ask(grouped, "history")
    assert [each["release"] for each in page["items"]] == list(range(12, 2, -1))
    assert {each["decided"] for each in page["items"]} == {2}
    last = ask(grouped, "history", after=page["next"])
    second, first = last["items"]
    assert last["next"] is None and (second["previous"], first["previous"]) == (1, 0)
    expected = grouped.admin.json("chockctl", "diff", "1", "2", "--json", status=None)
    assert expected["widens"] and expected["narrows"]
    assert {way: second[way]["changes"] for way in expected} == expected
    keys = grouped.admin.json("chockctl", "keys", "--json")
    assert second["signers"] == [key["id"] for key in keys if key["role"] == "targets"]
    assert ask(grouped, "ceiling", release=1)["files"][0]["text"].strip() == FIRST
    ask(grouped, "ceiling", 404, release=13)


def test_a_sessions_checks_agree_with_chockctl(fleet):
    past = past_of(fleet)
    honest, false = past.seal(days_ago(1)), past.seal(days_ago(1), custody="agent")
    past.ship([honest, false])
    for statement, status in (honest, 0), (false, 1):
        session = statement["predicate"]["session"]
        result = fleet.verify(fleet.bundle(session), status=status)
        answer = ask(fleet, "session", session=session)
        assert answer["predicate"] == statement["predicate"]
        assert answer["verified"] == answer["checks"][-1]["passed"] == (status == 0)
        assert all(check["passed"] for check in answer["checks"][:-1])
        assert status == 0 or answer["failure"] in result.stderr
    ask(fleet, "session", 404, session="unknown")
