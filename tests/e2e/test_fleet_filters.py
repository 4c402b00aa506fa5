"""Finding sessions and devices, and exporting them."""

import csv
import datetime
import io
import itertools
import json
import random
import urllib.parse

import pytest

from support.fleet import CEILING, sha256, statement_of
from support.merkle_log import restate

BOTH_STORES = True

ACTIONS = ["net.connect.com.example.443", "net.connect.com.example.4430", "net.fetch.com.example",
           "netx.other", "git.push"]
PROJECTS = ["/src/Widget", "/src/100%_done", "/src/100xydone", "/src/o'brien!"]


def moment(hours):
    start = datetime.datetime(2024, 1, 1) + datetime.timedelta(hours=hours)
    return start.strftime("%Y-%m-%dT%H:%M:%SZ")


@pytest.fixture
def seal(fleet):
    """Ships a seal that is a real one but for the fields given, and returns its session's id."""
    first = fleet.device_under(CEILING, "--owner", "ada@example.com")
    bundle = fleet.bundle(first.session())
    numbers = itertools.count(1)

    def ship(device=first, commit=None, **fields):
        session = f"t{next(numbers):04}".ljust(14, "z")
        statement = restate(bundle, **fields, session=session, device=device.id)
        if commit:
            statement["subject"].append({"name": commit, "digest": {"gitCommit": commit}})
        assert device.ship(statement)[0]["stored"]
        return session
    ship.device = first
    return ship


def pages(fleet, query, limit):
    found, after = [], 0
    while after is not None:
        target = "/v1/sessions?" + urllib.parse.urlencode({**query, "after": after, "limit": limit})
        status, page = fleet.server.request("GET", target, None, fleet.bearer)
        assert status == 200, page
        found += [item["id"] for item in page["items"]]
        after = page["next"]
    return found


def matches(row, name, value):
    if name == "since":
        return row["started"] >= value
    if name == "until":
        return row["started"] < value
    if name == "denied":
        return any(action.startswith(value[:-1]) if value.endswith("*") else action == value
                   for action in row["denied"])
    if name == "commit":
        return row["commit"].startswith(value)
    if name == "search":
        return (row["id"].startswith(value) or row["commit"].startswith(value)
                or any(value.lower() in row[key].lower() for key in ("project", "user", "owner")))
    return row[name] == value


def test_any_mix_of_filters_finds_just_what_matches_in_either_order(fleet, seal):
    chance = random.Random(7)
    devices = {"ada@example.com": seal.device, "bo@example.com": fleet.enrol("--owner",
                                                                             "bo@example.com")}
    rows = []
    for index in range(40):
        owner = chance.choice(list(devices))
        denied = chance.sample(ACTIONS, chance.randrange(3))
        fields = {"user": chance.choice(["~one", "~two"]), "project": chance.choice(PROJECTS),
                  "outcome": chance.choice(["done", "refused"]),
                  "started": moment(index * 6 - chance.choice([0, 0, 100]))}
        decisions = [{"action": action, "permitted": action not in denied, "count": 2}
                     for action in ACTIONS]
        commit = sha256(str(index))[:40]
        session = seal(devices[owner], commit, decisions=decisions, **fields)
        rows.append({**fields, "id": session, "owner": owner, "device": devices[owner].id,
                     "denied": denied, "commit": commit})
    choices = {
        **{key: sorted({row[key] for row in rows})
           for key in ("device", "owner", "user", "project", "outcome")},
        "since": [moment(30), moment(150), moment(9000)],
        "until": [moment(-200), moment(60), moment(200)],
        "denied": [*ACTIONS, "*", "net.*", "net.connect.*", "absent.*"],
        "commit": [rows[3]["commit"], rows[9]["commit"][:7]],
        "search": ["wIdG", "0%_d", "n!", "BO@", "~tw", rows[5]["id"][:5], rows[6]["commit"][:8]],
    }
    queries = [{name: value} for name, values in choices.items() for value in values]
    queries += [{name: chance.choice(choices[name]) for name in chance.sample(list(choices), size)}
                for size in [2, 3] * 20]
    real = fleet.list("sessions")[0]["id"]
    for query in queries:
        expected = [row["id"] for row in rows if all(matches(row, *part) for part in query.items())]
        if chance.random() < 0.5:
            query, expected = {**query, "order": "newest"}, expected[::-1]
        assert [id for id in pages(fleet, query, 9) if id != real] == expected, query


def test_chockctl_filters_limits_and_explains_a_bad_filter(fleet, seal):
    refusal = {"action": "git.push", "permitted": False, "count": 2}
    old = seal(started=moment(0), cost=0.25, currency="EUR", commit="a" * 40,
               decisions=[refusal, {**refusal, "tool": "other"}])
    new = seal(project="x" * 100_000)

    def found(*flags):
        return fleet.admin.json("chockctl", "sessions", "--json", *flags)
    [item] = found("--denied", "git.push", "--until", "2024-01-02", "--device", seal.device.id)
    assert [item[key] for key in ("id", "refused", "commits", "cost", "currency")] == [
        old, 4, 1, 0.25, "EUR"]
    assert [item["id"] for item in found("--newest", "--limit", "2")] == [new, old]
    assert old not in [item["id"] for item in found("--since", "1d")]
    assert "no session matches" in fleet.ctl("sessions", "--user", "absent").stderr
    for flags, cause in [(["--since", "yesterday"], "--since takes"), (["--json"], "only one"),
                         (["--denied", "net*"], "'denied'"), (["--commit", "abc"], "7 to 64"),
                         (["--user", "u" * 1025], "1 to 1024 bytes")]:
        result = fleet.ctl("sessions", "--csv", *flags, status=1)
        assert cause in result.stderr and not result.stdout


def test_a_family_that_is_refused_often_is_found_like_a_rare_one(fleet, seal):
    def refusing(family):
        return seal(decisions=[{"action": f"{family}.n{index}", "permitted": False, "count": 1}
                               for index in range(700)])
    first, other, *rest = map(refusing, ["net", "git", "net", "net"])
    assert pages(fleet, {"denied": "net.*"}, 2) == [first, *rest]
    assert pages(fleet, {"denied": "git.*"}, 2) == [other]


def test_exports_hold_every_session_and_no_formula(fleet, seal):
    cells = {"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(A1)": "'@SUM(A1)", " =1": " '=1",
             "a;=1": "a;'=1", "\t=1": "\\t=1", 'a-b,"é"\n': 'a-b,"é"\\n'}
    for project in cells:
        seal(project=project)
    lines = fleet.ctl("sessions", "--jsonl").stdout.splitlines()
    assert [json.loads(line) for line in lines] == fleet.list("sessions")
    rows = list(csv.DictReader(io.StringIO(fleet.ctl("sessions", "--csv").stdout)))
    assert [row["project"] for row in rows[1:]] == list(cells.values())
    assert set(rows[0]) == set(json.loads(lines[0]))
    assert fleet.ctl("sessions", "--csv", "--user", "absent").stdout.startswith("id,started,")


def test_devices_are_found_by_text_release_trouble_and_revocation(fleet):
    ada, bo, cy = (fleet.enrol("--owner", owner) for owner in ("Ada_1", "Adax1", "cy"))
    poll = {"release": 3, "root": 1, "wait": 0}
    ada.post("/v1/sync", {**poll, "doctor": "ready"})
    bo.post("/v1/sync", {**poll, "release": 0, "doctor": "no Landlock"})
    fleet.ctl("revoke", cy.id)

    def found(*flags):
        return [item["id"] for item in fleet.admin.json("chockctl", "devices", "--json", *flags)]
    assert found("--search", "aDA_") == found("--release", "3") == [ada.id]
    assert found("--troubled") == found("--release", "0") == [bo.id]
    assert found("--revoked") == found("--search", cy.id[:9]) == [cy.id]


def test_publishing_replays_only_the_latest_seals_and_names_devices_that_cannot_read(fleet, seal):
    statement = statement_of(fleet.bundle(seal())["envelope"])
    for batch in range(16):
        seal.device.ship(*({**statement, "batch": [batch, index]} for index in range(64)))
    old, silent = fleet.enrol(), fleet.enrol()
    old.post("/v1/sync", {"release": 1, "root": 1, "wait": 0})
    said = fleet.publish('.{ .rules = .{ .{ .action = "exec.*", .decision = .deny } } }').stderr
    assert "1000 of 1000 sessions" in said
    assert old.id in said and silent.id not in said and seal.device.id not in said
    assert fleet.admin.json("chockctl", "impact", "--json",
                            next(fleet.admin.home.glob("draft-*")))["replayed"] == 1026
