"""Shared signing, rotation, passphrases and new TLS keys."""

import json
import shutil
import termios

import pytest
from cryptography.hazmat.primitives import serialization

from support.fleet import CEILING, Device, drop_releases_after, key_id, load_key, sign_document
from support.machine import wait_for, write_files
from support.merkle_log import pin_newest_root, restore
from support.terminal import Terminal

BOTH_STORES = True
ROLES = ["root", "targets", "snapshot", "timestamp", "enrolment"]


def key_ids(fleet):
    return {row["role"]: row["id"] for row in fleet.list("keys")}


class Colleague:
    """Someone with a key and the first root, and no token."""

    def __init__(self, fleet):
        self.machine = fleet.new_machine()
        self.public = self.machine.home / "public.pem"
        self.public.write_text(self.machine.run("chockctl", "keys", "new", "own.pem").stdout)
        shutil.copy(fleet.root, self.machine.home)

    def sign(self, path, *flags, status=0):
        return self.machine.run("chockctl", "sign", path, "--root", "root.json",
                                "--key", "own.pem", *flags, status=status)


@pytest.fixture
def proposal(fleet):
    return fleet.admin.home / "proposal.json"


@pytest.fixture
def colleagues(fleet, proposal):
    """With the administrator, they make two of three for releases. Release 2 is current."""
    fleet.publish(CEILING)
    people = [Colleague(fleet), Colleague(fleet)]
    fleet.ctl("keys", "add", "targets", *[person.public for person in people],
              "--threshold", "2", "--out", proposal)
    assert "targets needs 2 of 3" in people[0].sign(proposal, "--yes").stdout
    fleet.ctl("submit", proposal)
    return people


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def test_two_of_three_people_sign_a_release(fleet, colleagues, proposal):
    device = fleet.device()
    assert "1 more" in fleet.publish(".{}", "--yes", status=1).stderr
    fleet.publish(".{}", "--yes", "--out", proposal)
    assert "1 more" in fleet.ctl("submit", proposal, status=1).stderr
    assert "no signature" in fleet.ctl("sign", proposal, "--yes", status=1).stderr
    assert "no signature" in Colleague(fleet).sign(proposal, "--yes", status=1).stderr
    assert "exec.path.id: deny -> allow" in colleagues[1].sign(proposal, status=1).stdout
    proposal.write_bytes(proposal.read_text().replace("\n", "\r\n").encode("utf-16"))
    colleagues[1].sign(proposal, "--yes")
    fleet.ctl("submit", proposal)
    device.wait_for_release(3)
    device.exec("id")


def test_one_key_counts_once(fleet, colleagues, proposal):
    fleet.publish(".{}", "--yes", "--out", proposal)
    content = json.loads(proposal.read_text())
    key = load_key(fleet.config / "targets.pem")
    twice = sign_document(json.loads(content["targets"])["signed"], key, key)
    files = {**content["files"], "metadata/3.targets.json": json.dumps(twice)}
    status, answer = fleet.server.request(
        "POST", "/v1/releases", {"base": 2, "release": 3, "files": files}, fleet.bearer)
    assert status == 400 and "1 good signatures, 2 needed" in answer["error"]
    assert "already holds" in fleet.ctl(
        "keys", "add", "targets", colleagues[0].public, status=1).stderr
    assert "3 keys" in fleet.ctl("keys", "threshold", "targets", "4", status=1).stderr


def test_a_cosigner_sees_only_what_verifies(fleet, colleagues, proposal):
    fleet.publish(".{ }", "--yes", "--out", proposal)
    honest = proposal.read_text()

    def swap_text(content):
        for path, text in content["files"].items():
            if text == ".{ }":
                content["files"][path] = CEILING

    for change, words in [(swap_text, "tampered"),
                          (lambda content: content.update(current=0), "latest root and release"),
                          (lambda content: content["files"].pop("metadata/2.root.json"), "latest"),
                          (lambda content: content.update(version=2), "pgrade")]:
        proposal.write_text(honest)
        edit(proposal, change)
        assert words in colleagues[0].sign(proposal, "--yes", status=1).stderr


def test_a_laptop_three_roots_behind_catches_up_and_evidence_lasts(fleet):
    device = fleet.device_under(CEILING)
    early = device.session()
    old_bundle = fleet.bundle(early)
    old_invite = fleet.invite()
    device.stop()
    before = key_ids(fleet)
    fleet.ctl("keys", "rotate", "root")
    fleet.ctl("keys", "rotate", "targets", "enrolment", "log", "--base", "1")
    fleet.ctl("keys", "rotate", "snapshot", "timestamp")
    assert not set(before.values()) & set(key_ids(fleet).values())
    assert key_ids(fleet)["root"] == key_id(load_key(fleet.config / "root.pem"))
    fleet.server.restart()
    fleet.publish(".{}", "--yes")
    device.start()
    device.wait_for_release(3)
    late = Device(fleet.new_machine(), fleet.server, old_invite)
    late.start()
    late.wait_for_release(3)
    newest = pin_newest_root(fleet)
    assert json.loads(newest.read_text())["signed"]["version"] == 4
    fleet.verify(old_bundle)
    for session in early, device.session(), late.session(), fleet.device().session():
        for root in fleet.root, newest:
            fleet.verify(fleet.bundle(session), root=root)


def test_a_retired_enrolment_key_vouches_for_no_new_device(fleet, new_machine):
    fleet.publish(CEILING)
    old_key = load_key(fleet.config / "enrolment.pem")
    fleet.ctl("keys", "rotate", "enrolment")
    bundle = fleet.bundle(fleet.device().session())
    fleet.verify(bundle)
    chain = bundle["enrolment"]
    chain["invite"] = sign_document(chain["invite"]["signed"], old_key)
    assert "not signed by an enrolment key" in fleet.verify(bundle, status=1).stderr
    [retired] = fleet.config.glob("enrolment.retired-*.pem")
    retired.replace(fleet.config / "enrolment.pem")
    assert "in force" in fleet.ctl("invite", status=1).stderr


def test_a_move_outlasts_the_key_that_signed_it(fleet):
    device = fleet.device_under({"org.zon": CEILING, "groups/web.zon": ".{}"}, "--group", "web")
    assert "web -> no group" in fleet.ctl("move", device.id, "--from", "web", status=1).stderr
    assert fleet.list("devices")[0]["groups"] == ["web"]
    fleet.ctl("move", device.id, "--from", "web", "--yes")
    fleet.ctl("keys", "rotate", "enrolment")
    device.wait_for_release(2)
    bundle = fleet.bundle(device.session())
    assert fleet.verify(bundle).stderr == ""
    assert "web" in fleet.verify({**bundle, "moves": []}).stderr


def test_only_an_admin_publishes_a_root(fleet):
    token = fleet.admin.home / "publisher"
    token.write_text(fleet.ctl("tokens", "create", "ci", "--role", "publisher").stdout)
    assert "admin" in fleet.ctl("keys", "rotate", "root", "--token-file", token, status=1).stderr
    assert "root 2" in fleet.ctl("keys", "rotate", "root").stdout


def test_a_removed_key_gains_nothing_on_a_device(fleet):
    fleet.publish(".{}")
    thief = Colleague(fleet)
    stolen = load_key(thief.machine.home / "own.pem")
    fleet.ctl("keys", "add", "targets", thief.public)
    device = fleet.device_under(CEILING)
    assert "release 3" in fleet.ctl(
        "keys", "remove", "targets", key_id(stolen)[:12], status=1).stderr
    fleet.ctl("keys", "remove", "targets", key_id(stolen)[:12], "--yes")
    device.wait_for_release(4)

    # Losing a key forgets the release number, and release 1 has a signature that is still good.
    with fleet.server.stolen() as database:
        drop_releases_after(database, 1)
    assert "rollback" in device.wait_for_problem("refused")
    with fleet.server.stolen() as database:
        body = json.loads(database.execute("SELECT content FROM releases").fetchone()[0])["signed"]
        forged = json.dumps(sign_document({**body, "version": 9}, stolen))
        database.execute("UPDATE releases SET number = 9, content = ?", [forged])
        database.execute("UPDATE ceilings SET release_number = 9")
    wait_for(lambda: "not signed by" in device.status()["refused"], "the refusal")
    device.exec("id", status=126)


def forget_releases_after(fleet, number):
    with fleet.server.stolen() as database:
        drop_releases_after(database, number)


def test_renewing_what_a_stolen_server_shows_widens_no_device(fleet):
    fleet.publish(".{}")
    device = fleet.device_under(CEILING)
    forget_releases_after(fleet, 1)
    forgetful = ["--root", fleet.root]
    assert "--base says 2" in fleet.ctl("renew", *forgetful, "--base", "2", status=1).stderr
    fleet.ctl("renew", *forgetful)
    assert "release 3" in fleet.ctl("renew", *forgetful).stdout
    wait_for(lambda: "renews ceilings" in (device.status()["refused"] or ""), "the refusal")
    device.exec("id", status=126)
    forget_releases_after(fleet, 0)
    assert "--base 0" in fleet.publish(".{}", "--dry-run", *forgetful, status=1).stderr


def test_a_stolen_server_does_not_choose_the_number_that_is_signed(fleet, proposal):
    fleet.publish(CEILING)
    fleet.ctl("keys", "renew")
    with fleet.server.stolen() as database:
        database.execute("DELETE FROM roots WHERE version = 2")
        database.execute("UPDATE releases SET number = 1000")
        database.execute("UPDATE ceilings SET release_number = 1000")
    fleet.ctl("halt", "--out", proposal)
    assert json.loads(json.loads(proposal.read_text())["targets"])["signed"]["version"] == 2


def test_a_hidden_root_does_not_lower_the_release_that_was_seen(fleet):
    fleet.publish(".{}")
    fleet.ctl("keys", "renew", "--root", fleet.root)
    with fleet.server.stolen() as database:
        hidden = database.execute("SELECT content FROM roots WHERE version = 2").fetchone()[0]
        database.execute("DELETE FROM roots WHERE version = 2")
    fleet.publish(CEILING)
    forget_releases_after(fleet, 1)
    with fleet.server.stolen() as database:
        database.execute("INSERT INTO roots (version, content) VALUES (2, ?)", [hidden])
    assert "release 2 exists" in fleet.publish(".{ }", status=1).stderr


def test_a_backup_from_before_a_rotation_has_a_way_forward(fleet):
    device = fleet.device_under(".{}")
    backup = fleet.server.backup(fleet.server.machine.home / "backup")
    fleet.publish(CEILING)
    fleet.ctl("keys", "rotate", *ROLES, "--yes")
    device.wait_for_release(3)
    restore(fleet, backup)
    assert "keys rotate snapshot timestamp" in fleet.ctl("renew", status=1).stderr
    fleet.ctl("keys", "rotate", "snapshot", "timestamp")
    device.wait_for_release(4)
    device.exec("id", status=126)


def test_a_key_can_have_a_passphrase(fleet):
    key = fleet.config / "targets.pem"
    before = key_ids(fleet)["targets"]
    write_files(fleet.admin.home, {"right": "\ufeffcorrect horse\r\n", "wrong": "x", "empty": "\n"})
    assert "1 to" in fleet.ctl(
        "keys", "protect", key, "--passphrase-file", "empty", status=1).stderr
    fleet.ctl("keys", "protect", key, "--passphrase-file", "right")
    assert key_id(serialization.load_pem_private_key(key.read_bytes(), b"correct horse")) == before
    assert "--passphrase-file" in fleet.publish(CEILING, status=1).stderr
    assert "wrong" in fleet.publish(CEILING, "--passphrase-file", "wrong", status=1).stderr
    fleet.publish(CEILING, "--passphrase-file", "right")
    terminal = Terminal(fleet.admin, "chockctl", "renew")
    terminal.expect("Passphrase for")
    wait_for(lambda: not terminal.modes()[3] & termios.ECHO, "the echo to stop")
    terminal.type("correct horse\n")
    assert "horse" not in terminal.wait()
    fleet.ctl("keys", "rotate", "targets", "--yes", "--passphrase-file", "right")
    assert "ENCRYPTED" in key.read_text() and key_ids(fleet)["targets"] != before


def replace_tls_key(server):
    server.stop()
    (server.state / "tls.pem").unlink()
    server.options = ()
    server.start()


def test_a_new_tls_key_strands_nobody(fleet):
    fleet.publish(CEILING)
    device, invite = fleet.device(), fleet.invite()
    device.stop()
    fleet.ctl("keys", "rotate", "timestamp")
    replace_tls_key(fleet.server)
    assert "new TLS key" in fleet.ctl("renew").stderr
    assert "new TLS key" not in fleet.ctl("renew").stderr
    device.start()
    device.wait_for_release(3)
    Device(fleet.new_machine(), fleet.server, invite)


def test_a_server_moves_to_an_authority_and_back(fleet):
    fleet.publish(CEILING)
    home = fleet.server.machine.home
    fleet.server.machine.run(
        "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
        "-nodes", "-days", "9", "-subj", "/CN=policy", "-addext", "subjectAltName=IP:127.0.0.1",
        "-keyout", "key.pem", "-out", "cert.pem")
    fleet.server.restart("--tls-cert", home / "cert.pem", "--tls-key", home / "key.pem")
    trusting = {"SSL_CERT_FILE": str(home / "cert.pem")}

    def pins():
        return json.loads((fleet.config / "profile.json").read_text())["pins"]

    assert "TLS certificate is valid only until" in fleet.ctl("keys", env=trusting).stderr
    assert pins() == []
    replace_tls_key(fleet.server)
    fleet.ctl("keys", env=trusting)
    assert len(pins()) == 1


def test_a_server_with_a_rotated_out_timestamp_key_is_not_followed(fleet):
    fleet.publish(CEILING)
    fleet.ctl("keys", "rotate", "timestamp")
    with fleet.server.stolen() as database:
        first = database.execute("SELECT content FROM roots WHERE version = 1").fetchone()[0]
        # It offers the trusted root, and signs with the key of the root before.
        database.execute("INSERT INTO roots (version, content) VALUES (9, ?)", [first])
    replace_tls_key(fleet.server)
    assert fleet.server.request("GET", "/v1/identity?nonce=" + "0" * 32)[0] == 200
    assert "not the pinned one" in fleet.ctl("keys", status=1).stderr
