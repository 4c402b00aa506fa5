"""What the holder of one device's key cannot do to the log, or to other people's audits."""

import json

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from support.audit import Project
from support.card import Card, Issuer, maker
from support.fleet import canonical, key_object, read_ticket, sha256, sign_document, sign_statement
from support.merkle_log import logged_session, restate
from support.machine import wait_for

DEEP = json.loads("[" * 62 + "]" * 62)


def post_seal(device, envelope):
    text = envelope if isinstance(envelope, str) else json.dumps(envelope, ensure_ascii=False)
    return device.post("/v1/seals", {"seals": [text]})[1]["results"][0]


def test_a_seal_that_has_no_bundle_does_not_stop_the_audit_of_a_commit_that_it_names(fleet):
    project = Project(fleet)
    bundle = fleet.bundle(project.agent("echo work > work"))
    rogue = fleet.enrol()
    assert rogue.ship(restate(bundle, device=rogue.id, release=999))[0]["stored"]
    assert "release 999" in project.run("--require-attested").stderr

    orphan = restate(bundle, device=rogue.id, release=999)
    rogue.ship(orphan)
    project.commit({"more": "more\n"}, f"More\n\nChock-Session: {orphan['predicate']['session']}")
    assert project.statuses(status=2) == ["attested", "unavailable"]


def test_padding_that_would_make_an_answer_unreadable_is_refused(fleet):
    project = Project(fleet)
    bundle = fleet.bundle(project.agent("echo work > work"))
    rogue = fleet.enrol()

    def envelope():
        return sign_statement(restate(bundle, device=rogue.id), rogue.key)
    padded = [{**envelope(), "more": more} for more in (
        DEEP, [0] * 300_000, "\x7f" * 600_000, "\x85" * 400_000, "\\" * 400_000)]
    padded += [json.dumps(envelope()) + "\r" * 600_000, json.dumps(envelope()) + "\n" * 600_000]
    for each in padded:
        assert "padded" in post_seal(rogue, each).get("error", "")
    assert post_seal(rogue, {**envelope(), "more": {"text": '[{,"' * 100}})["stored"]
    assert project.statuses("--require-attested") == ["attested"]
    fleet.ctl("log", "verify")

    [head] = bundle["heads"][:1]
    answer = project.device.post("/v1/heads", {"heads": [json.dumps({**head, "more": DEEP})]})[1]
    assert "padded" in answer["results"][0].get("error", "")


def test_a_padded_enrolment_does_not_take_the_list_of_signers_away(fleet):
    fleet.publish()
    ticket = read_ticket(fleet.invite())
    invite_key = Ed25519PrivateKey.from_private_bytes(bytes.fromhex(ticket["secret"]))
    key = Ed25519PrivateKey.generate()
    chain = {"invite": ticket["invite"], "device": sign_document({
        "_type": "chock.device", "version": 1, "key": key_object(key), "hostname": "[{" * 100,
        "invite_sha256": sha256(canonical(ticket["invite"]["signed"])),
        "enrolled": "2020-01-01T00:00:00Z"}, invite_key, key)}
    status, answer = fleet.server.request("POST", "/v1/enrol", {**chain, "more": DEEP})
    signers = fleet.ctl("allowed-signers").stdout
    assert (status, signers) == (400, "") and "padded" in answer["error"]
    assert fleet.server.request("POST", "/v1/enrol", chain)[0] == 200
    assert len(fleet.list("allowed-signers")) == 1


def test_a_device_gets_the_ceiling_of_no_group_that_it_was_never_in(fleet):
    names = "invited", "moved", "other"
    fleet.publish({"org.zon": ".{}", **{f"groups/{name}.zon": f".{{}} // of {name}\n"
                                        for name in names}})
    device = fleet.device("--group", "invited")
    bundle = fleet.bundle(device.session())
    fleet.ctl("move", device.id, "--from", "invited", "--to", "moved", "--yes")
    claim = restate(bundle, ceilings=[{"name": f"groups/{name}.zon"} for name in names])
    asked = {"session": claim["predicate"]["session"], "seal": device.ship(claim)[0]["sha256"]}
    files = json.dumps(device.post("/v1/bundle", asked)[1]["bundle"]["files"])
    assert [f"// of {name}" in files for name in names] == [True, True, False]


def test_a_logged_seal_cannot_be_overwritten_with_a_worse_one(fleet):
    root = maker()
    device = fleet.device_under(f".{{ .card_roots = .{{ {root.as_zon()} }} }}")
    card = Card(device.machine)
    card.attest(Issuer("Card", root))
    session = logged_session(device)
    device.machine.run("chock", "sessions", "seal", "--key", card.uri, session)
    wait_for(lambda: len(fleet.bundle(session)["envelope"]["signatures"]) == 2, "the card's seal")
    before = fleet.bundle(session)

    own, by_card = before["envelope"]["signatures"]
    chain = by_card["card"]["attestation"]
    worse = [[own], [own, by_card, {**by_card, "sig": own["sig"]}]]
    worse += [[own, {**by_card, "card": {**by_card["card"], "attestation": other}}]
              for other in ([], chain[::-1], chain * 4)]
    for signatures in worse:
        post_seal(device, {**before["envelope"], "signatures": signatures, "longer": "x" * 10_000})
        assert fleet.bundle(session) == before
