"""No bundle verifies without a receipt, and no release is signed without a log key."""

import json

from support.audit import Project
from support.fleet import CEILING, load_key, sign_document
from support.merkle_log import get


def test_a_server_cannot_leave_a_receipt_out(fleet):
    project = Project(fleet)
    session = project.agent("echo work > work")
    project.device.stop()
    with fleet.server.stolen() as database:
        database.execute("UPDATE log_entries SET reference = 99 WHERE kind = 'seal'")
    for words in ("attestation", session), ("sessions", "show", session):
        assert "no receipt" in fleet.ctl(*words, status=1).stderr
    assert "no receipt" in project.run(status=2).stderr


def test_no_bundle_verifies_without_a_receipt_even_if_no_release_names_a_log_key(fleet):
    """chockctl 0.2.0 published such a release if it could not fetch the key."""
    fleet.publish(CEILING, "--out", "proposal.json")
    path = fleet.admin.home / "proposal.json"
    proposal = json.loads(path.read_text())
    body = json.loads(proposal["targets"])["signed"]
    del body["chock"]["log"]
    targets = sign_document(body, load_key(fleet.config / "targets.pem"))
    path.write_text(json.dumps({**proposal, "targets": json.dumps(targets)}))
    assert "chockctl renew" in fleet.ctl("submit", path).stderr
    project = Project(fleet, fleet.device())
    session = project.agent("echo work > work")

    bundle = get(fleet, f"/v1/attestation?session={session}")["bundle"]
    assert "has no receipt" in fleet.verify(bundle, status=1).stderr
    project.git("notes", "--ref", "chock", "add", "-F-", input=json.dumps(bundle))
    [found] = project.audit("--root", fleet.root, status=1)
    assert found["status"] == "mismatch" and "has no receipt" in found["reason"]
    shown = get(fleet, f"/v1/console/session?session={session}")
    assert not shown["verified"] and "has no receipt" in shown["failure"]
    assert "chockctl renew" in project.run(status=2).stderr

    fleet.ctl("renew")
    fleet.verify(fleet.bundle(session))
    assert project.statuses() == ["attested"]


def test_no_release_is_signed_without_a_log_key(fleet):
    with fleet.server.stolen() as database:
        database.execute("INSERT INTO log_entries VALUES (0, 'root', 1, '', 'damaged')")
    assert "log key" in fleet.publish(CEILING, "--out", "proposal.json", status=1).stderr
    assert not (fleet.admin.home / "proposal.json").exists()
