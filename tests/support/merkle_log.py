"""The server's log as the tests see it, and seals and heads of their own making."""

import base64
import json
import secrets

from support.fleet import b64, sha256, statement_of
from support.machine import wait_for


def restate(bundle, **changes):
    """The bundle's statement with other values, and unless it is given one, another session."""
    statement = statement_of(bundle["envelope"])
    statement["predicate"].update({"session": "z" + secrets.token_hex(7)[:13], **changes})
    statement["subject"][0]["name"] = statement["predicate"]["session"]
    return statement


def next_statements(bundle, count):
    """Statements that continue the device's history from the bundle's seal."""
    last = statement_of(bundle["envelope"])["predicate"]
    digest = sha256(base64.b64decode(bundle["envelope"]["payload"]))
    statements = []
    for _ in range(count):
        statements.append(restate(bundle, sequence=last["sequence"] + 1,
                                  previous={"session": last["session"], "sha256": digest}))
        last, digest = statements[-1]["predicate"], sha256(json.dumps(statements[-1]))
    return statements


def ship_head(device, session, events, head, key=None):
    payload = json.dumps({"version": 1, "device": device.id, "session": session, "events": events,
                          "head": head, "time": "2030-01-01T00:00:00Z"}).encode()
    kind = b"application/vnd.chock.head+json"
    message = b"DSSEv1 %d %s %d %s" % (len(kind), kind, len(payload), payload)
    seal = json.loads(next(device.state.glob("sessions/*/seal.json")).read_text())
    envelope = {"payloadType": kind.decode(), "payload": b64(payload), "signatures": [
        {"keyid": seal["signatures"][0]["keyid"], "sig": b64((key or device.key).sign(message))}]}
    return device.post("/v1/heads", {"heads": [json.dumps(envelope)]})[1]["results"][0]


def get(fleet, target):
    status, answer = fleet.server.request("GET", target, headers=fleet.bearer)
    assert status == 200, answer
    return answer


def entries(fleet):
    return [json.loads(item["entry"]) for item in get(fleet, "/v1/log/entries")["items"]]


def alerts(fleet, *flags, quiet_for="0s"):
    return fleet.admin.json("chockctl", "alerts", "--json", "--quiet-for", quiet_for, *flags)


def logged_session(device):
    """Runs a session, and waits until the device holds its receipt."""
    session = device.session()
    wait_for((device.state / "sessions" / session / "receipt.json").exists, "the receipt")
    wait_for(lambda: device.status()["spooled"] == 0, "an empty spool")
    return session


def restore(fleet, backup):
    fleet.server.stop()
    fleet.server.restore(backup)
    fleet.server.start()


def pin_newest_root(fleet):
    path = fleet.admin.home / f"root-{secrets.token_hex(4)}.json"
    path.write_text(fleet.ctl("root").stdout)
    return path
