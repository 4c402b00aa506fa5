"""What a stolen server, or a dishonest device, cannot make anyone believe."""

import json

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from support.fleet import (CEILING, WIDE, Device, Fleet, add_release, drop_releases_after, key_id,
                           key_object, load_key, read_ticket, sha256, sign_document, sign_statement,
                           statement_of, verdict, write_ticket)
from support.machine import wait_for
from support.merkle_log import restate, restore

BOTH_STORES = True


def tampered(fleet, database):
    database.execute("UPDATE ceilings SET content = ?", (WIDE,))


def older(fleet, database):
    drop_releases_after(database, 1)


def renumbered(fleet, database):
    content = database.execute("SELECT content FROM releases WHERE number = 1").fetchone()[0]
    database.execute("INSERT INTO releases VALUES (3, 1, ?, 0, 'thief')",
                     (content.replace('"version":1', '"version":3'),))


def signed_by_the_server(fleet, database):
    add_release(database, WIDE, load_key(fleet.server.state / "snapshot.pem"))


def of_another_organisation(fleet, database):
    # Even with the same name and the same signing key.
    add_release(database, WIDE, load_key(fleet.config / "targets.pem"),
                chock={"org": "example", "org_id": "0" * 32, "enrolment_keys": []})


def expired(fleet, database):
    add_release(database, WIDE, load_key(fleet.config / "targets.pem"),
                expires="2020-01-01T00:00:00Z")


def under_a_root_of_its_own(fleet, database):
    key = Ed25519PrivateKey.generate()
    body = json.loads(fleet.root.read_text())["signed"]
    body["version"] = 2
    body["keys"][key_id(key)] = key_object(key)
    body["roles"]["root"]["keyids"] = body["roles"]["targets"]["keyids"] = [key_id(key)]
    database.execute("INSERT INTO roots VALUES (2, ?)", (json.dumps(sign_document(body, key)),))
    add_release(database, WIDE, key)


@pytest.mark.parametrize("attack, words", [
    (tampered, "was tampered with"),
    (older, "release 1 is older than the trusted release 2"),
    (renumbered, "not signed by the targets keys"),
    (signed_by_the_server, "not signed by the targets keys"),
    (of_another_organisation, "another organisation"),
    (expired, "expired at 2020"),
    (under_a_root_of_its_own, "not signed by the root keys"),
])
def test_a_bad_ceiling_is_refused_and_the_previous_one_binds(fleet, attack, words):
    fleet.publish(WIDE)
    device = fleet.device_under(CEILING)
    with fleet.server.stolen() as database:
        attack(fleet, database)

    assert words in device.wait_for_problem("refused")
    assert words in device.machine.run("chock", "status").stdout
    wait_for(lambda: words in (fleet.list("devices")[0]["problem"] or ""), "the device's report")
    device.restart()
    assert device.status()["release"] == 2
    device.exec("id", status=126)

    restore(fleet, fleet.server.before_theft)
    fleet.publish(WIDE)
    device.wait_for_release(3)
    wait_for(lambda: device.status()["refused"] is None, "the refusal to clear")


def test_a_new_device_refuses_a_release_older_than_its_invite(fleet):
    fleet.publish(WIDE)
    fleet.publish(CEILING)
    device = fleet.enrol()
    with fleet.server.stolen() as database:
        drop_releases_after(database, 1)
    device.start()
    assert "older than release 2" in device.exec("id", status=125).stderr


def test_a_device_in_very_many_groups_keeps_syncing(fleet):
    groups = [f"{number:064}" for number in range(150)]
    fleet.publish({"org.zon": WIDE, **{f"groups/{group}.zon": WIDE for group in groups}})
    device = fleet.enrol()
    with fleet.server.stolen() as database:
        database.execute("UPDATE devices SET group_names = ?", (",".join(groups),))
    device.start()
    device.wait_for_release(1)
    fleet.publish()
    device.wait_for_release(2)


def test_losing_the_stored_release_does_not_allow_a_rollback(fleet):
    device = fleet.device_under(WIDE)
    fleet.publish(CEILING)
    device.wait_for_release(2)
    device.stop()
    (device.state / "trust.json").unlink()
    with fleet.server.stolen() as database:
        drop_releases_after(database, 1)
    device.start()
    assert "older than release 2" in device.exec("id", status=125).stderr


def test_a_device_follows_new_roots_to_a_new_targets_key(fleet, device):
    root_key, targets_key = load_key(fleet.config / "root.pem"), Ed25519PrivateKey.generate()
    body = json.loads(fleet.root.read_text())["signed"]
    body["keys"][key_id(targets_key)] = key_object(targets_key)
    body["roles"]["targets"]["keyids"] = [key_id(targets_key)]
    with fleet.server.stolen() as database:
        for version in [2, 3]:
            document = sign_document({**body, "version": version}, root_key)
            database.execute("INSERT INTO roots VALUES (?, ?)", (version, json.dumps(document)))

    # The new roots are kept at once, and the release that the old key signed binds meanwhile.
    assert "targets keys of root 3" in device.wait_for_problem("refused")
    device.restart()
    earlier = device.session()
    with fleet.server.stolen() as database:
        add_release(database, WIDE, targets_key)
        database.execute("UPDATE releases SET root = 3 WHERE number = 2")
    device.wait_for_release(2)
    for session in [earlier, device.session()]:
        fleet.verify(fleet.bundle(session))


def test_an_unreadable_ceiling_stops_sessions_but_not_syncing(fleet, device):
    fleet.force_release(".{ .from_the_future = 1 }")
    device.wait_for_release(2)
    assert "cannot read release 2" in device.exec("true", status=125).stderr
    fleet.publish()
    device.wait_for_release(3)
    device.exec("true")


def test_a_device_that_the_server_enrolled_by_itself_does_not_verify(fleet):
    fleet.publish()
    ticket = read_ticket(fleet.invite())
    invite_key = Ed25519PrivateKey.from_private_bytes(b"k" * 32)
    document = sign_document({**ticket["invite"]["signed"], "key": key_object(invite_key)},
                             load_key(fleet.server.state / "snapshot.pem"))
    forged = write_ticket("invite", {**ticket, "invite": document, "secret": (b"k" * 32).hex()})
    machine = fleet.new_machine()
    assert "not issued here" in machine.run(
        "chock-agentd", "enroll", "--state", "refused", input=forged, status=1).stderr

    assert fleet.server.request("POST", "/v1/invites", {"invite": document}, fleet.bearer)[0] == 200
    device = Device(machine, fleet.server, forged)
    device.start()
    device.wait_for_release(1)
    refusal = fleet.verify(fleet.bundle(device.session()), status=1).stderr
    assert "not signed by an enrolment key" in refusal


def test_a_bundle_verifies_only_under_its_own_root(fleet, new_machine):
    bundle = fleet.bundle(fleet.device_under(CEILING).session())
    namesake = Fleet(new_machine)
    assert "another organisation" in fleet.verify(bundle, root=namesake.root, status=1).stderr

    fleet.server.stop()
    reviewer = new_machine()
    for name, value in [("bundle", bundle), ("root", json.loads(fleet.root.read_text()))]:
        saved = json.dumps(value, indent=2).replace("\n", "\r\n").encode("utf-16")
        (reviewer.home / name).write_bytes(saved)
    assert "Verified" in reviewer.run("chockctl", "verify", "bundle", "--root", "root").stdout


def test_a_device_is_not_believed_beyond_its_invite_and_release(fleet, device):
    session = device.session()
    bundle = fleet.bundle(session)
    real = {"name": "org.zon", "sha256": sha256(CEILING)}
    wide = {"name": "org.zon", "sha256": sha256(WIDE)}
    for changes, words in [
        ({"custody": "agent"}, "managed invite"),
        ({"ceilings": [wide]}, "did not run under"),
        ({"ceilings": []}, "did not run under"),
        ({"policy": {"layers": [wide]}}, "did not run under"),
        ({"ceilings": [real, {**wide, "name": "groups/a.zon"}]}, "not in release 1"),
        ({"release": 2}, "2.targets.json is missing"),
        ({"owner": "someone@example.com"}, "other than those"),
        ({"device": "0" * 32}, "other than those"),
        ({"org": "another"}, "other than those"),
    ]:
        envelope = sign_statement(restate(bundle, session=session, **changes), device.key)
        assert words in fleet.verify({**bundle, "envelope": envelope}, status=1).stderr


def test_agent_custody_is_believed_of_a_managed_invite(fleet):
    device = fleet.device_under(CEILING, "--managed")
    bundle = fleet.bundle(device.session())
    device.ship(restate(bundle, session="z" * 14, custody="agent"))
    bundle = fleet.bundle("z" * 14)
    assert verdict(fleet, bundle)["custody"] == "agent"


def test_a_group_that_the_server_left_out_is_pointed_out(fleet):
    fleet.publish({"org.zon": CEILING, "groups/web.zon": WIDE})
    device = fleet.enrol("--group", "web")
    with fleet.server.stolen() as database:
        database.execute("UPDATE devices SET group_names = ''")
    device.start()
    device.exec("id", status=126)
    assert "without groups/web.zon" in fleet.verify(fleet.bundle(device.session())).stderr


def test_one_device_cannot_displace_the_seal_of_another(fleet):
    fleet.publish()
    honest, rival = fleet.device(), fleet.enrol()
    session = honest.session()
    bundle = fleet.bundle(session)
    stolen = rival.post("/v1/seals", {"seals": [json.dumps(bundle["envelope"])]})[1]["results"]
    impostor, own = rival.ship(restate(bundle, session=session),
                               restate(bundle, session=session, device=rival.id))
    assert [stolen[0]["stored"], impostor["stored"], own["stored"]] == [False, False, True]

    result = fleet.ctl("attestation", session)
    assert json.loads(result.stdout) == bundle
    assert rival.id in result.stderr
    other = fleet.admin.json("chockctl", "attestation", session, "--seal", own["sha256"])
    assert rival.id in fleet.verify(other).stdout


def test_a_commit_leads_to_its_session_and_that_one_s_ancestors(fleet, device):
    first = device.session()
    bundle = fleet.bundle(first)
    head = statement_of(bundle["envelope"])["subject"][0]["digest"]["sha256"]
    statement = restate(bundle, session="z" * 14, parent={"session": first, "head": head})
    commits = ["abcdef01" + "1" * 32, "abcdef02" + "2" * 32]
    statement["subject"] += [{"name": commit, "digest": {"gitCommit": commit, "sha256": "0" * 64}}
                             for commit in commits]
    assert device.ship(statement)[0]["stored"]

    found = fleet.admin.json("chockctl", "attestation", commits[1][:8])
    result = verdict(fleet, found)
    assert (result["commits"], result["ancestors"]) == (commits, [first])
    assert "not in the bundle" in fleet.verify({**found, "ancestors": []}).stderr
    unrelated = fleet.bundle(device.session())
    assert "not the ancestor" in fleet.verify({**found, "ancestors": [unrelated]}, status=1).stderr
    assert "several commits" in fleet.ctl("attestation", "abcdef0", status=1).stderr
    assert "no seal has arrived" in fleet.ctl("attestation", "1234567", status=1).stderr


def test_a_server_cannot_answer_with_another_session(fleet, device):
    first, second = device.session(), device.session()
    fleet.bundle(second)
    with fleet.server.stolen() as database:
        database.execute(
            "UPDATE seals SET envelope = (SELECT envelope FROM seals WHERE number = 2)")
    assert "another seal" in fleet.ctl("attestation", first, status=1).stderr


def test_a_mirror_holds_only_what_verifies(fleet):
    fleet.publish()
    with fleet.server.stolen() as database:
        database.execute("UPDATE ceilings SET content = ?", (WIDE,))
    assert "does not verify" in fleet.ctl("mirror", "mirror", status=1).stderr
    assert not (fleet.admin.home / "mirror").exists()
