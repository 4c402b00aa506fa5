"""Publishing, enrolling, enforcing and shipping, as administrators and developers do them."""

import shutil
import subprocess

import pytest

from support.fleet import CEILING, Device, Server, deny, read_ticket, sha256, verdict, write_ticket
from support.machine import wait_for
from support.merkle_log import alerts, logged_session, restore

BOTH_STORES = True
DENY_UNAME = deny("exec.path.uname") + "\n"


@pytest.mark.root_too
def test_the_whole_loop(fleet):
    assert "release 1" in fleet.publish().stdout
    assert not (fleet.server.state / "claim").exists()
    device = fleet.device("--owner", "ada@example.com")
    device.exec("id", status=126)
    device.exec("uname")

    fleet.publish(DENY_UNAME)
    device.wait_for_release(2)
    device.exec("uname", status=126)
    session = device.session()

    result = verdict(fleet, fleet.bundle(session))
    assert (result["session"], result["release"]) == (session, 2)
    assert (result["owner"], result["custody"]) == ("ada@example.com", "user")
    assert result["statement"]["predicate"]["ceilings"] == [
        {"name": "org.zon", "sha256": sha256(DENY_UNAME)}]
    wait_for(lambda: fleet.list("devices")[0]["release"] == 2, "the device's report")
    assert device.id in fleet.ctl("devices").stdout
    assert session in fleet.ctl("sessions").stdout


def test_an_applied_commit_leads_to_the_session_that_made_it(fleet, device):
    device.exec("sh", "-c", "echo work > new")
    made = device.machine.sessions()[-1]["id"]
    device.machine.run("chock", "apply", made, "--yes")
    commit = device.machine.git("rev-parse", "HEAD")
    fleet.bundle(device.machine.sessions()[-1]["id"])

    result = verdict(fleet, fleet.admin.json("chockctl", "attestation", commit))
    assert (result["commits"], result["ancestors"], result["warnings"]) == ([commit], [made], [])


def test_status_on_a_machine_that_is_not_enrolled(machine):
    assert "not enrolled" in machine.run("chock", "status").stdout
    assert machine.json("chock", "status", "--json") == {
        "enrolled": False, "org": None, "release": None, "device": None, "last_sync": None}


def test_status_with_the_agent_stopped(fleet, device):
    wait_for(lambda: device.status()["last_sync"], "the first sync")
    assert device.status()["running"]
    device.stop()
    status = device.status()
    assert (status["org"], status["release"], status["running"]) == ("example", 1, False)
    assert "chock-agentd serve" in device.machine.run("chock", "status").stdout


def test_no_session_starts_before_a_ceiling_is_verified(fleet):
    device = fleet.enrol()
    device.start()
    assert "no verified ceiling" in device.exec("true", status=125).stderr
    assert "no verified ceiling" in device.status()["blocked"]
    fleet.publish()
    device.wait_for_release(1)
    fleet.verify(fleet.bundle(device.session()))


def test_seals_made_while_the_server_is_down_arrive_once_each(fleet, device):
    fleet.server.stop()
    device.restart()
    device.exec("id", status=126)
    device.exec("true")
    assert "cannot reach" in device.wait_for_problem("sync_error")
    wait_for(lambda: device.status()["spooled"] == 2, "the spool")
    spool, copy = device.state / "spool", device.machine.home / "spool"
    shutil.copytree(spool, copy)

    fleet.server.start()
    wait_for(lambda: device.status()["spooled"] == 0, "the spool to empty")
    # As if the agent had died between the server's answer and deleting the files.
    device.stop()
    shutil.copytree(copy, spool, dirs_exist_ok=True)
    device.start()
    wait_for(lambda: device.status()["spooled"] == 0, "the spool to empty again")
    assert [row["id"] for row in fleet.list("sessions")] == [
        row["id"] for row in device.machine.sessions()]


def test_a_damaged_seal_holds_no_other_up(fleet, device):
    (device.state / "spool").mkdir()
    (device.state / "spool/0.seal").write_bytes(b"\xff{")
    fleet.bundle(device.session())
    assert "0.seal" in device.wait_for_problem("ship_error")


def test_ship_none_keeps_seals_on_the_machine(fleet):
    device = fleet.device_under(".{ .ship = .none }")
    device.session()
    assert (device.status()["ship"], device.status()["spooled"]) == ("none", 0)
    fleet.publish(".{}")
    device.wait_for_release(2)
    shipped = logged_session(device)
    fleet.bundle(shipped)
    assert [row["id"] for row in fleet.list("sessions")] == [shipped]
    assert [alert["kind"] for alert in alerts(fleet)] == ["gap"]


def test_max_offline_stops_new_sessions_until_the_next_sync(fleet):
    device = fleet.device_under('.{ .max_offline = "2s" }')
    first = wait_for(lambda: device.status()["last_sync"], "the first sync")
    wait_for(lambda: device.status()["last_sync"] != first, "an empty poll to count as a sync")
    fleet.server.stop()
    assert ".max_offline" in device.wait_for_problem("blocked")
    assert ".max_offline" in device.exec("true", status=125).stderr
    fleet.server.start()
    wait_for(lambda: not device.status()["blocked"], "the next sync")
    device.exec("true")


def test_an_expired_release_still_binds_and_can_be_replaced(fleet):
    device = fleet.enrol()
    device.start()
    fleet.publish(CEILING, "--expires", "2s")
    device.wait_for_release(1)
    assert "stale" in device.wait_for_problem("warnings")[0]
    assert "stale" in device.exec("id", status=126).stderr
    assert "release 2" in fleet.publish(CEILING).stdout
    device.wait_for_release(2)
    assert device.status()["warnings"] == []


def test_a_stored_ceiling_is_verified_again_and_repaired(fleet, device):
    wait_for(lambda: device.status()["last_sync"], "the first sync")
    trust = device.state / "trust.json"
    trust.write_text(trust.read_text().replace(".deny", ".allow"))
    assert device.status()["release"] == 1
    device.exec("id", status=126)
    device.stop()
    fleet.server.stop()
    device.start()
    assert "tampered" in device.exec("id", status=125).stderr
    assert device.status()["release"] is None
    fleet.server.start()
    device.wait_for_release(1)
    device.exec("id", status=126)


def test_groups_narrow_only_their_members(fleet):
    fleet.publish({"org.zon": CEILING, "groups/strict.zon": DENY_UNAME})
    member, other = fleet.device("--group", "strict"), fleet.device()
    member.exec("uname", status=126)
    member.exec("id", status=126)
    other.exec("uname")
    assert "strict.zon" not in "".join(fleet.bundle(other.session())["files"])
    assert "groups/strict.zon" in fleet.verify(fleet.bundle(member.session())).stdout

    fleet.publish(".{}")
    member.wait_for_release(2)
    member.exec("uname", status=126)
    assert "--yes" in fleet.publish({"org.zon": ".{}"}, status=1).stderr
    fleet.publish({"org.zon": ".{}"}, "--yes")
    member.wait_for_release(3)
    member.exec("uname")


@pytest.mark.parametrize("draft, words", [
    (".{\n  .rulez = .{} }", "org.zon:2:"),
    (".{ .policy = .{} }", "org.zon:1:"),
    ({"org.zon": ".{}", "groups/a.zon": ".{ oops"}, "groups/a.zon:1:"),
    ({"org.zon": ".{}", "groups/Web Team.zon": ".{}"}, "Web Team.zon must be called"),
    ({"groups/a.zon": ".{}"}, "org.zon"),
])
def test_a_bad_draft_publishes_nothing(fleet, draft, words):
    assert words in fleet.publish(draft, status=1).stderr
    assert "release 1" in fleet.publish().stdout


def test_a_ceiling_saved_on_windows_is_the_same_ceiling(fleet):
    fleet.publish()
    saved = CEILING.replace("\n", "\r\n").encode("utf-16")
    assert "already holds" in fleet.publish(saved).stdout


def test_publishers_cannot_overwrite_each_other(fleet):
    fleet.publish()
    racers = []
    for number in range(6):
        path = fleet.admin.home / f"{number}.zon"
        path.write_text(f".{{ .budget = .{{ .max_cost = {number + 1} }} }}")
        racers.append(fleet.admin.start("chockctl", "publish", path, "--base", "1", "--yes",
                                        stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
    statuses = [racer.wait() for racer in racers]
    assert sorted(statuses) == [0, 1, 1, 1, 1, 1]
    assert "Release 2 already" in fleet.ctl("publish", f"{statuses.index(0)}.zon").stdout


def test_a_server_restored_from_a_backup_has_a_way_forward(fleet, device):
    backup = fleet.server.snapshot()
    fleet.publish(DENY_UNAME)
    device.wait_for_release(2)
    restore(fleet, backup)
    assert "older than the trusted" in device.wait_for_problem("refused")
    assert "restored from a backup" in fleet.publish(DENY_UNAME, status=1).stderr
    assert "release 3" in fleet.publish(DENY_UNAME, "--yes").stdout
    device.wait_for_release(3)


def enrol(machine, invite, name="state", status=1):
    return machine.run("chock-agentd", "enroll", "--state", name, input=invite, status=status)


def test_an_invite_counts_its_uses(fleet, machine):
    invite = fleet.invite("--uses", "2")
    enrol(machine, invite, "first", status=0)
    assert "already enrolled" in enrol(machine, invite, "first").stderr
    # As if the answer had been lost: trying again spends no use.
    (machine.home / "first/enrolment.json").unlink()
    enrol(machine, invite, "first", status=0)
    enrol(machine, invite, "second", status=0)
    assert "used up" in enrol(machine, invite, "third").stderr
    assert len(fleet.list("devices")) == 2


def test_an_invite_expires(fleet, machine):
    invite = fleet.invite("--expires", "1s", "--uses", "1000")
    names = map(str, range(1000))
    wait_for(lambda: "expired" in enrol(machine, invite, next(names), None).stderr, "the expiry")


def test_an_invite_pins_the_server_and_the_root(fleet, machine):
    ticket = read_ticket(fleet.invite())
    wrong_pin = write_ticket("invite", {**ticket, "pins": ["A" * 43 + "="],
                                        "root_sha256": "0" * 64})
    assert "not the pinned one" in enrol(machine, wrong_pin).stderr
    wrong_root = write_ticket("invite", {**ticket, "root_sha256": "0" * 64})
    assert "root that the invite pins" in enrol(machine, wrong_root).stderr
    assert not (machine.home / "state/enrolment.json").exists()


def test_an_invite_is_read_as_people_pass_it_on(fleet, machine):
    invite = fleet.invite()
    for text, words in [("", "expected the invite"), (invite[:-30], "cut short"),
                        (invite.replace("-1.", "-2.", 1), "upgrade"),
                        (write_ticket("claim", {}), "this is the claim")]:
        assert words in enrol(machine, text).stderr
    assert not (machine.home / "state").exists()
    wrapped = "\r\n".join(invite[start:start + 72] for start in range(0, len(invite), 72))
    enrol(machine, "\ufeff\r\n" + wrapped, status=0)


def test_a_claim_works_once(new_machine):
    server = Server(new_machine())
    claim = server.claim()
    server.stop()
    server.start()
    first, second = new_machine(), new_machine()
    forged = write_ticket("claim", {**read_ticket(claim), "secret": "0" * 64})
    assert "not the server's claim" in first.run(
        "chockctl", "init", "--org", "a", input=forged, status=1).stderr
    first.run("chockctl", "init", "--org", "a", input=claim)
    root = first.run("chockctl", "root").stdout
    assert "already been claimed" in second.run(
        "chockctl", "init", "--org", "b", input=claim, status=1).stderr
    # As if the answer had been lost.
    (first.home / ".config/chock/admin/profile.json").unlink()
    first.run("chockctl", "init", "--org", "a", input=claim)
    assert first.run("chockctl", "root").stdout == root


def test_the_server_never_holds_a_secret_of_the_administrator(fleet):
    fleet.publish()
    invite = fleet.invite()
    Device(fleet.new_machine(), fleet.server, invite)
    stored = b"".join(path.read_bytes() for path in fleet.server.state.iterdir())
    secrets = [read_ticket(invite)["secret"], (fleet.config / "token").read_text().strip()]
    secrets += [path.read_text().splitlines()[1] for path in fleet.config.glob("*.pem")]
    assert len(secrets) == 5
    assert not [secret for secret in secrets if secret.encode() in stored]


def test_no_tls_key_is_logged_and_no_proxy_variable_is_followed(fleet):
    log = fleet.admin.home / "keys.log"
    proxy = f"http://{fleet.server.authority}"
    fleet.ctl("devices", env={"SSLKEYLOGFILE": str(log), "https_proxy": proxy, "ALL_PROXY": proxy})
    assert not log.exists()


@pytest.mark.sqlite_only
def test_one_directory_has_one_server_and_one_agent(fleet, device):
    assert "already using" in fleet.server.machine.run(
        "chock-policyd", "serve", "--state", fleet.server.state, "--listen", "127.0.0.1:0",
        status=1).stderr
    assert "already using" in device.machine.run(
        "chock-agentd", "serve", "--state", device.state, status=1).stderr
