"""Moving and revoking devices, tokens, the audit table, and what monitoring sees."""

import json

from support.fleet import CEILING, hold_poll, load_key, sign_document
from support.machine import SOURCE, wait_for

BOTH_STORES = True
GROUPS = {"org.zon": ".{}", "groups/strict.zon": CEILING, "groups/web.zon": ".{ }"}


def test_a_moved_device_follows_at_once_and_raises_no_alarm(fleet):
    device = fleet.device_under(GROUPS, "--group", "strict")
    device.exec("id", status=126)
    assert "wbe" in fleet.ctl("move", device.id, "--to", "wbe", status=1).stderr
    fleet.ctl("move", device.id, "--from", "strict", "--to", "web", "--yes")
    wait_for(lambda: device.status()["groups"] == ["web"], "the move")
    device.exec("id")
    bundle = fleet.bundle(device.session())
    assert "without" not in fleet.verify(bundle).stderr

    key = load_key(fleet.server.state / "snapshot.pem")
    forged = sign_document(bundle["moves"][0]["signed"], key)
    fleet.verify({**bundle, "moves": [forged]}, status=1)
    assert "without groups/strict.zon" in fleet.verify({**bundle, "moves": []}).stderr


def test_devices_are_filtered(fleet):
    fleet.publish(GROUPS)
    current, late = fleet.enrol("--group", "web"), fleet.enrol("--owner", "ada@example.com")
    current.post("/v1/sync", {"release": 1, "root": 1, "wait": 0, "doctor": "ready", "reads": 1})
    assert [(row["doctor"], row["reads"]) for row in fleet.list("devices")] == [
        ("ready", 1), (None, None)]
    for flags, expected in [("--behind", [late]), ("--group web", [current]), ("--group we", []),
                            ("--owner ada@example.com", [late]), ("--stale", []),
                            ("--stale-after 0s", [current, late])]:
        rows = fleet.admin.json("chockctl", "devices", "--json", *flags.split())
        assert [row["id"] for row in rows] == [device.id for device in expected], flags


def test_revocation_ends_a_held_poll_and_keeps_earlier_seals(fleet, device):
    session = device.session()
    fleet.bundle(session)
    device.stop()
    poll = hold_poll(device)
    fleet.ctl("revoke", device.id)
    answer = poll.getresponse()
    assert answer.status == 403 and json.loads(answer.read())["revoked"]
    assert device.post("/v1/seals", {"seals": ["x" * 100_000]})[0] == 403
    fleet.verify(fleet.bundle(session))


def test_tokens_and_invites_are_revoked_and_every_act_is_audited(fleet, machine):
    fleet.publish()
    token = fleet.ctl("tokens", "create", "ci", "--role", "reviewer").stdout.strip()
    assert token.encode() not in (fleet.server.snapshot() / "policyd.db").read_bytes()
    fleet.ctl("tokens", "revoke", "ci")
    assert fleet.server.request("GET", "/v1/audit", None,
                                {"Authorization": f"Bearer {token}"})[0] == 401
    assert "no admin token" in fleet.ctl("tokens", "revoke", "admin", status=1).stderr
    invite = fleet.invite()
    fleet.ctl("invites", "revoke", fleet.list("invites")[0]["id"])
    assert "revoked" in machine.run("chock-agentd", "enroll", "--state", "agent", input=invite,
                                    status=1).stderr
    acts = ["server.claim", "release.publish", "token.create", "token.revoke", "invite.create",
            "invite.revoke"]
    assert [row["act"] for row in fleet.list("acts")] == acts
    log = [json.loads(line) for line in fleet.server.log.read_text().splitlines()]
    assert [entry["act"] for entry in log if entry["event"] == "audit"] == acts

    token = machine.run("chock-policyd", "recover", "--state", fleet.server.state,
                        *fleet.server.store(), "rescue").stdout.strip()
    assert fleet.server.request("GET", "/v1/tokens", None,
                                {"Authorization": f"Bearer {token}"})[0] == 200


def test_a_caller_over_the_rate_holds_no_other_up(fleet):
    device = fleet.enrol()
    fleet.server.restart("--rate", "1")
    assert 429 in [device.post("/v1/seals", {"seals": []})[0] for _ in range(30)]
    assert fleet.server.metrics(fleet.bearer)["chock_devices"] == 1


def test_shutting_down_answers_held_polls(fleet):
    poll = hold_poll(fleet.enrol())
    wait_for(lambda: fleet.server.metrics(fleet.bearer)["chock_polls_held"] == 1, "the poll")
    fleet.server.stop()
    assert poll.getresponse().status == 204


def test_the_openapi_description_matches_the_routes(fleet):
    paths = json.loads((SOURCE / "docs/openapi.json").read_text())["paths"]
    routes = fleet.admin.json("chock-policyd", "routes", "--json")
    assert {(method.upper(), path) for path in paths for method in paths[path]} == {
        (route["method"], route["path"]) for route in routes}
    for route in routes:
        operation = paths[route["path"]][route["method"].lower()]
        assert operation["x-caller"] == route["caller"]
        assert operation.get("x-body-limit", 0) == route["body_limit"]
        assert [each.get("name") or each["$ref"].removeprefix("#/components/parameters/")
                for each in operation.get("parameters", [])] == route["parameters"]
        status = fleet.server.request(route["method"], route["path"])[0]
        assert (status == 401) == (route["caller"] != "anyone")
