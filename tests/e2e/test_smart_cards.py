"""Smart cards: three levels, and never a silent step down to software."""

import base64
import copy
import json
import socket
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from support.card import PIN, SLOT_POLICY, Card, Issuer, maker
from support.fleet import Device, b64, framed, verdict
from support.machine import wait_for


def seal(machine, uri, **options):
    return machine.run("chock", "sessions", "seal", "last", "--key", uri, **options)


def signed_by_card(fleet, session):
    return wait_for(lambda: len((bundle := fleet.bundle(session))["envelope"]["signatures"]) == 2
                    and bundle, "the card's signature")


def test_a_card_adds_its_signature_or_changes_nothing(machine):
    machine.project()
    card = Card(machine)
    machine.run("chock", "exec", "true")
    path = Path(machine.sessions()[0]["seal"])
    before = path.read_bytes()
    for uri, pin, message in [
            (card.prompting_uri, "000000", "PIN"), (card.prompting_uri, "", "empty"),
            (card.uri.replace("%02", "%03"), "", "0 keys"), ("piv:9c", "", "PKCS #11 URI"),
            (card.uri.replace("=card", "=other"), "", "no card"),
            (f"{card.prompting_uri}&pin-value={PIN}", "", "pin-source"),
            ("pkcs11:?module-path=/absent.so", "", "cannot load")]:
        assert message in seal(machine, uri, input=pin, status=1).stderr
    assert path.read_bytes() == before
    assert machine.json("chock", "sessions", "verify", "--json", "last")["key_level"] == "software"

    seal(machine, card.prompting_uri, input=PIN)
    envelope = json.loads(path.read_text())
    seal(machine, card.uri)
    assert json.loads(path.read_text()) == envelope
    assert len(envelope["signatures"]) == 2 and envelope["payload"] == json.loads(before)["payload"]
    assert machine.json("chock", "sessions", "verify", "--json", "last")["key_level"] == "card"
    envelope["signatures"][1]["sig"] = envelope["signatures"][0]["sig"]
    path.write_text(json.dumps(envelope))
    assert "card" in machine.run("chock", "sessions", "verify", "last", status=1).stderr


def test_a_key_on_another_curve_is_refused(machine):
    machine.exec("true")
    assert "P-256" in seal(machine, Card(machine, "secp384r1").uri, status=1).stderr


def forged(root):
    """An attested slot, whose key signs anything, poses as a card."""
    card = Issuer("Card", root, x509.BasicConstraints(True, None))
    return [card, Issuer("Slot 9a", card, SLOT_POLICY)]


@pytest.mark.parametrize("chain, expected", [
    (lambda root: [Issuer("Card", root, x509.BasicConstraints(True, 0))], "attested"),
    (lambda root: [Issuer("Card", root)], "attested"),
    (lambda root: [Issuer("Card", root, x509.BasicConstraints(False, None))], "card"),
    (lambda root: [other := maker(), Issuer("Card", other)], "card"),
    (lambda root: [card := Issuer("Card", root), Issuer("Below", card)], "card"),
    (forged, "card"),
], ids=["usual", "no constraints", "no authority", "other maker", "too deep", "forged"])
def test_only_a_chain_to_a_trusted_root_attests(fleet, chain, expected):
    root = maker()
    device = fleet.device_under(f".{{ .card_roots = .{{ {root.as_zon()} }} }}")
    card = Card(device.machine)
    card.attest(*chain(root))
    session = device.session()
    assert verdict(fleet, fleet.bundle(session))["key_level"] == "software"
    seal(device.machine, card.uri)
    assert verdict(fleet, signed_by_card(fleet, session))["key_level"] == expected


def test_a_card_counts_only_if_the_device_endorsed_it_for_that_seal(fleet, device):
    first, second = device.session(), device.session()
    seal(device.machine, Card(device.machine).uri)
    bundle = signed_by_card(fleet, second)
    moved = fleet.bundle(first)
    moved["envelope"]["signatures"].append(copy.deepcopy(bundle["envelope"]["signatures"][1]))
    assert "card" in fleet.verify(moved, status=1).stderr
    del bundle["envelope"]["signatures"][1]["card"]["endorsement"]
    assert "did not endorse" in fleet.verify(bundle, status=1).stderr


def test_the_agent_takes_only_the_known_fields_of_an_offer(fleet, device):
    session = device.session()
    envelope = fleet.bundle(session)["envelope"]
    kind, payload = envelope["payloadType"].encode(), base64.b64decode(envelope["payload"])
    key = ec.generate_private_key(ec.SECP256R1())
    pem = key.public_key().public_bytes(serialization.Encoding.PEM,
                                        serialization.PublicFormat.SubjectPublicKeyInfo).decode()
    signature = key.sign(b"DSSEv1 %d %s %d %s" % (len(kind), kind, len(payload), payload),
                         ec.ECDSA(hashes.SHA256()))
    envelope["signatures"] = [{"sig": b64(signature), "card": {
        "key": pem, "attestation": [], "deep": json.loads("[" * 60 + "]" * 60)}}]
    with socket.socket(socket.AF_UNIX) as agent:
        agent.connect(str(device.state / "agent.sock"))
        for fields in {"version": 1, "session": session}, {"envelope": json.dumps(envelope)}:
            agent.sendall(framed(json.dumps({"type": "countersign", **fields}).encode()))
        card = signed_by_card(fleet, session)["envelope"]["signatures"][1]["card"]
    assert sorted(card) == ["attestation", "endorsement", "key"]


def test_a_ceiling_can_require_the_device_key_to_be_on_a_card(fleet):
    root = maker()
    fleet.publish(f".{{ .seal = .card, .card_roots = .{{ {root.as_zon()} }} }}")
    assert "enroll --key" in fleet.device().exec("true", status=125).stderr

    machine = fleet.new_machine()
    card = Card(machine)
    card.attest(Issuer("Card", root))
    refused = machine.run("chock-agentd", "enroll", "--state", "agent", "--key", card.prompting_uri,
                          input=fleet.invite(), status=1)
    assert "pin-source" in refused.stderr
    device = Device(machine, fleet.server, fleet.invite(), "--key", card.uri)
    device.start()
    device.wait_for_release(1)
    assert verdict(fleet, fleet.bundle(device.session()))["key_level"] == "attested"
    machine.run("chock", "sessions", "verify", "last")

    device.stop()
    card.pull_out()
    assert "no card" in machine.run("chock-agentd", "serve", status=1).stderr
    assert not (device.state / "device.pem").exists()
