"""Evidence from before a rotation or a revocation, and forgeries by the keys that were retired."""

import base64
import copy
import json

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from support.fleet import (CEILING, WIDE, b64, canonical, key_object, load_key, read_ticket, sha256,
                           sign_document, sign_statement, verdict, write_ticket)
from support.merkle_log import logged_session, pin_newest_root, restate

FIRST = "metadata/1.targets.json"


def test_evidence_outlasts_rotations_and_a_revocation_and_says_so(fleet, device):
    session = logged_session(device)
    saved = fleet.bundle(session)
    assert (verdict(fleet, saved)["notes"], verdict(fleet, saved)["receipt"]["index"]) == ([], 3)
    for roles in [["targets", "enrolment"], ["root"], ["snapshot", "timestamp"]]:
        fleet.ctl("keys", "rotate", *roles, "--yes")
    fleet.ctl("revoke", device.id)
    newest = pin_newest_root(fleet)

    for root in fleet.root, newest:
        summary = fleet.verify(fleet.bundle(session), root=root)
        assert summary.stderr == ""
        for words in ["rotation of the targets keys", "rotation of the enrolment key",
                      "after the seal was logged"]:
            assert words in summary.stdout
    assert verdict(fleet, fleet.bundle(session))["revoked"] is not None
    assert "rotation of the targets keys" in fleet.verify(saved, root=newest).stdout
    fleet.ctl("log", "verify")


def test_the_log_goes_on_under_a_new_key(fleet, device):
    first = logged_session(device)
    saved = fleet.bundle(first)
    before = fleet.admin.json("chockctl", "log", "--json")["verifier"]
    assert fleet.ctl("keys", "rotate", "snapshot", "timestamp", "log").stderr.count("warning") == 0
    assert fleet.admin.json("chockctl", "log", "--json")["verifier"] != before
    second = logged_session(device)
    newest = pin_newest_root(fleet)
    for session in first, second:
        assert verdict(fleet, fleet.bundle(session), root=newest)["warnings"] == []
    assert "rotation of the log key" in fleet.verify(saved, root=newest).stderr
    assert "keys rotate" in fleet.ctl("keys", "remove", "log", "0" * 8, status=1).stderr

    # Whoever stole both of its keys could have made the saved bundle, but not a fresh one.
    fleet.ctl("keys", "rotate", "targets", "--yes")
    newest = pin_newest_root(fleet)
    assert "Fetch it again" in fleet.verify(saved, root=newest, status=1).stderr
    fleet.verify(fleet.bundle(first), root=newest)


def own_receipt(receipt, key, **changes):
    """A log of one entry, under the forger's key."""
    entry = json.dumps({**json.loads(receipt["entry"]), **changes})
    origin = receipt["checkpoint"].split("\n")[0]
    body = f"{origin}\n1\n{b64(bytes.fromhex(sha256(bytes(1) + entry.encode())))}\n"
    public = bytes.fromhex(key_object(key)["keyval"]["public"])
    key_id = bytes.fromhex(sha256(origin.encode() + b"\n\x01" + public))[:4]
    note = f"{body}\n\u2014 {origin} {b64(key_id + key.sign(body.encode()))}\n"
    return {"index": 0, "entry": entry, "proof": [], "checkpoint": note}


def test_a_removed_targets_key_cannot_forge_an_old_release(fleet, device):
    """The thief is also a developer, whose device ships a seal under a ceiling of their own."""
    stolen, log_key = load_key(fleet.config / "targets.pem"), Ed25519PrivateKey.generate()
    early = fleet.bundle(logged_session(device))
    fleet.ctl("keys", "rotate", "targets", "--yes")
    wide = {"name": "org.zon", "sha256": sha256(WIDE)}
    statement = restate(early, ceilings=[wide], policy={"layers": [wide]})
    device.ship(statement)
    shipped = fleet.bundle(statement["predicate"]["session"])

    def forge(log):
        body = json.loads(early["files"][FIRST])["signed"]
        body["targets"] = {"org.zon": {"length": len(WIDE), "hashes": {"sha256": sha256(WIDE)}}}
        body["chock"].pop("log")
        body["chock"].update({"log": log} if log else {})
        return {**shipped, "files": {**shipped["files"], f"targets/{sha256(WIDE)}.org.zon": WIDE,
                                     FIRST: json.dumps(sign_document(body, stolen))}}

    def without_root_2(bundle):
        files = {path: text for path, text in bundle["files"].items() if "/2." not in path}
        return {**bundle, "files": files}

    unlogged = {**forge(None), "receipt": None}
    del unlogged["latest"]
    own_log = {**forge({"key": key_object(log_key)}), "latest": {"release": 1, "root": 1}}
    own_log["receipt"] = own_receipt(shipped["receipt"], log_key,
                                     release_sha256=sha256(own_log["files"][FIRST]))
    newest = pin_newest_root(fleet)
    assert "not the one that the log has" in fleet.verify(forge(None), status=1).stderr
    assert "has no receipt" in fleet.verify(without_root_2(unlogged), status=1).stderr
    # A sound forgery: it passes for a reviewer who has never seen the new root.
    fleet.verify(without_root_2(own_log))
    for forgery, words in [(unlogged, "has no receipt"), (own_log, "not signed by a log key")]:
        for bundle in forgery, without_root_2(forgery):
            assert words in fleet.verify(bundle, root=newest, status=1).stderr


def test_a_retired_enrolment_key_cannot_vouch_under_an_old_release(fleet, device):
    stolen, seed = load_key(fleet.config / "enrolment.pem"), b"k" * 32
    invite_key = Ed25519PrivateKey.from_private_bytes(seed)
    session = logged_session(device)
    ticket = read_ticket(fleet.invite())
    fleet.ctl("keys", "rotate", "enrolment")
    bundle = fleet.bundle(session)

    # It gives a genuine seal another invite, as a managed device.
    chain = bundle["enrolment"]
    invite = sign_document({**chain["invite"]["signed"], "key": key_object(invite_key),
                            "managed": True}, stolen)
    digest = sha256(canonical(invite["signed"]))
    certificate = sign_document({**chain["device"]["signed"], "invite_sha256": digest},
                                invite_key, device.key)
    forgery = {**bundle, "enrolment": {"invite": invite, "device": certificate}}
    assert "not the one that the log has" in fleet.verify(forgery, status=1).stderr
    forgery["envelope"] = sign_statement(restate(bundle, custody="agent"), device.key)
    assert "other than this seal" in fleet.verify(forgery, status=1).stderr
    assert "has no receipt" in fleet.verify({**forgery, "receipt": None}, status=1).stderr

    # Even with an administrator's token, it gets no new device into the log.
    fleet.server.request("POST", "/v1/invites", {"invite": invite}, fleet.bearer)
    line = write_ticket("invite", {**ticket, "invite": invite, "secret": seed.hex()})
    assert "retired enrolment key" in fleet.new_machine().run(
        "chock-agentd", "enroll", "--state", "state", input=line, status=1).stderr


def test_a_seal_that_was_logged_after_a_revocation_fails(fleet, device):
    early = logged_session(device)
    bundle = fleet.bundle(early)
    device.stop()
    fleet.ctl("revoke", device.id)
    revocation = fleet.bundle(early)["revocation"]
    with fleet.server.stolen() as database:
        database.execute("UPDATE devices SET revoked_ms = NULL")
    late = restate(bundle)
    device.ship(late)
    bundle = {**fleet.bundle(late["predicate"]["session"]), "revocation": revocation}
    assert "before the seal was logged" in fleet.verify(bundle, status=1).stderr
    assert "after the revocation" in fleet.ctl("log", "verify", status=1).stdout


def variations(value):
    """Every copy of a JSON value with one leaf changed, at any depth of encoding."""
    if isinstance(value, (dict, list)):
        for key in (value if isinstance(value, dict) else range(len(value))):
            for path, changed in (payloads if key == "payload" else variations)(value[key]):
                whole = copy.copy(value)
                whole[key] = changed
                yield f"/{key}{path}", whole
        if not value:
            yield "", ["x"]
    elif isinstance(value, str) and value.startswith('{"'):
        for path, changed in variations(json.loads(value)):
            yield path, json.dumps(changed, separators=(",", ":"))
    elif isinstance(value, str) and "\n\n\u2014" in value:
        lines = value.split("\n")
        for path, changed in variations([line for line in lines if line]):
            yield path, "{}\n{}\n{}\n\n{}\n".format(*changed)
    elif isinstance(value, str):
        middle = len(value) // 2
        other = "1" if value[middle:].startswith("0") else "0"
        yield "", value[:middle] + other + value[middle + 1:]
    elif isinstance(value, bool):
        yield "", not value
    else:
        yield "", "x" if value is None else value + 1


def payloads(encoded):
    for path, changed in variations(base64.b64decode(encoded).decode()):
        yield path, b64(changed.encode())


def test_changing_any_signed_field_of_a_bundle_fails_verification(fleet):
    """It has every optional part: a move, a head, an ancestor, rotations and a revocation."""
    fleet.publish({"org.zon": CEILING, "groups/web.zon": WIDE})
    device = fleet.enrol()
    fleet.ctl("move", device.id, "--to", "web", "--yes")
    device.start()
    device.wait_for_release(1)
    device.exec("sh", "-c", "echo new >file")
    device.machine.run("chock", "apply", device.machine.sessions()[-1]["id"], "--yes")
    session = device.machine.sessions()[-1]["id"]
    fleet.bundle(session)
    fleet.ctl("keys", "rotate", "targets", "enrolment", "log", "--yes")
    fleet.ctl("revoke", device.id)
    bundle = fleet.bundle(session)
    assert verdict(fleet, bundle)["commits"]
    assert all(bundle[part] for part in ["moves", "heads", "ancestors", "receipt", "revocation"])

    outcomes = {path: fleet.verify(changed, status=None).returncode
                for path, changed in variations(bundle)}
    assert len(outcomes) > 300
    # DSSE leaves these unsigned, as hints.
    assert {path: status for path, status in outcomes.items() if status != 1} == {
        "/envelope/signatures/0/keyid": 0, "/ancestors/0/envelope/signatures/0/keyid": 0}
