"""Reviewing, publishing, halting and rolling back."""

import json
import shutil
from pathlib import Path

from support.fleet import CEILING, deny, verdict
from support.machine import wait_for, write_files
from support.terminal import Terminal

BOTH_STORES = True
PIPELINE = Path(__file__).parents[2] / "deploy/pipeline/publish"


def publish(fleet, content, *flags, status=0):
    write_files(fleet.admin.home, {"draft.zon": content})
    return fleet.ctl("publish", "draft.zon", *flags, status=status)


def test_diff_goes_by_meaning_and_needs_no_server(machine):
    write_files(machine.home, {
        "old/org.zon": deny("git.*", "git.push"), "old/groups/web.zon": deny("git.log", "mcp.*"),
        "same.zon": ("\ufeff// Tidied.\r\n" + deny("git.*")).encode("utf-16-le"),
        "new/org.zon": deny("git.*", "net.connect.com.example"), "bad.zon": ".{ .rule = 1 }"})
    assert machine.json("chockctl", "diff", "old", "same.zon", "--json") == {
        "widens": [], "narrows": []}
    report = machine.json("chockctl", "diff", "old", "new", "--json")
    assert [(change["ceiling"], change["subject"]) for change in report["widens"]] == [
        ("groups/web.zon", "mcp.*")]
    assert [change["example"]["action"] for change in report["narrows"]] == [
        "net.connect.com.example.443"]
    assert "deny -> allow" in machine.run("chockctl", "diff", "old", "new").stdout
    assert "bad.zon:1" in machine.run("chockctl", "diff", "old", "bad.zon", status=1).stderr


def test_a_widening_needs_a_yes(fleet):
    first = publish(fleet, """.{ .ship = .none,
        .rules = .{.{ .action = "git.*", .decision = .ask }} }""")
    assert "uncapped: call, exec, net.connect" in first.stderr
    assert "--yes" in publish(fleet, ".{}", status=1).stderr
    wider_default = """.{ .rules = .{.{ .action = "git.*", .decision = .ask }},
        .defaults = .{ .rules = .{.{ .action = "net.fetch.*", .decision = .allow }} } }"""
    assert "ask -> allow" in publish(fleet, wider_default, status=1).stderr
    for answer, status, count in [("\n", 1, 1), ("y\n", 0, 2)]:
        terminal = Terminal(fleet.admin, "chockctl", "publish", "draft.zon")
        terminal.expect("[y/N]")
        terminal.type(answer)
        terminal.wait(status)
        assert len(fleet.list("releases")) == count


def test_impact_replays_seals_under_each_devices_groups(fleet):
    fleet.publish(".{}")
    inside, outside = fleet.device("--group", "web"), fleet.device()
    for device in inside, outside:
        device.exec("uname")
    session = inside.machine.sessions()[-1]["id"]
    wait_for(lambda: len(fleet.list("sessions")) == 2, "the seals")
    statement = verdict(fleet, fleet.bundle(session))["statement"]
    statement["predicate"]["decisions"] = [
        {"action": f"net.connect.com.example.{host}.443", "decision": "allow", "count": 3,
         "permitted": permitted} for host, permitted in [("git", True), ("refused", False)]]
    assert inside.ship(statement)[0]["stored"]
    write_files(fleet.admin.home, {
        "draft/org.zon": deny("net.*"), "draft/groups/web.zon": deny("exec.path.uname")})
    impact = fleet.admin.json("chockctl", "impact", "draft", "--json")
    assert impact["replayed"] == 3
    assert [row["id"] for row in impact["sessions"]] == [session, session]
    assert impact["projects"] == [str(inside.machine.cwd)]
    assert impact["hosts"] == ["git.example.com"]
    shown = fleet.ctl("publish", "draft", "--dry-run", status=3).stderr
    assert "exec.path.uname: allow -> deny" in shown and "git.example.com" in shown


def test_publish_lists_devices_that_are_too_old(fleet):
    old, new, unheard = fleet.enrol(), fleet.enrol(), fleet.enrol()
    for device, reads in [(old, 0), (new, 1)]:
        device.post("/v1/sync", {"release": 0, "root": 1, "wait": 0, "reads": reads})
    shown = publish(fleet, CEILING).stderr
    assert old.id in shown and new.id not in shown and unheard.id not in shown


def test_a_pipeline_needs_only_flags_and_files(fleet, new_machine):
    fleet.publish(CEILING)
    runner = new_machine()
    stored = json.loads((fleet.config / "profile.json").read_text())
    for name in "token", "targets.pem", "root.json":
        shutil.copy(fleet.config / name, runner.home)
    settings = {"CHOCK_SERVER": stored["server"], "CHOCK_PIN": stored["pins"][0],
                "CHOCK_ROOT": "root.json", "CHOCK_TOKEN_FILE": "token",
                "CHOCK_KEY_FILE": "targets.pem"}

    def pipeline(step, content, status=0, **more):
        write_files(runner.home, {"ceilings/org.zon": content})
        return runner.run(PIPELINE, step, "ceilings", env={**settings, **more}, status=status)

    narrower = deny("exec.*")
    for content, status in [(CEILING, 0), (CEILING + "// Tidied.", 0), (narrower, 3), (".{}", 4)]:
        publish(fleet, content, "--dry-run", status=status)
        pipeline("check", content, status=4 if status == 4 else 0)
    assert "pinned" in pipeline("release", narrower, 1, CHOCK_PIN="A" * 43 + "=").stderr
    assert "already holds" in pipeline("release", CEILING).stdout
    assert "release 2" in pipeline("release", narrower).stdout
    pipeline("release", ".{}", 1)
    assert "release 3" in pipeline("release", ".{}", CHOCK_WIDENING_APPROVED="yes").stdout
    assert not (runner.home / ".config").exists()
    fleet.verify(fleet.bundle(fleet.device().session()))


def test_a_halt_stops_every_agent_and_a_rollback_lifts_it(fleet):
    device = fleet.device_under({"org.zon": CEILING, "groups/web.zon": deny("git.*")})
    assert "rollback 1" in fleet.ctl("halt").stderr
    device.wait_for_release(2)
    assert "halted" in device.exec("true", status=126).stderr
    assert "already" in fleet.ctl("halt").stdout
    assert fleet.admin.json("chockctl", "diff", "1", "2", "--json")["narrows"]
    assert "--yes" in fleet.ctl("rollback", "1", status=1).stderr
    assert "no release 9" in fleet.ctl("rollback", "9", "--yes", status=1).stderr
    fleet.ctl("rollback", "1", "--yes")
    device.wait_for_release(3)
    device.exec("true")
    assert [(row["release"], row["changed"]) for row in fleet.list("releases")] == [
        (1, ["groups/web.zon", "org.zon"]), (2, ["org.zon"]), (3, ["org.zon"])]


def test_expiry_is_announced_early_and_renewing_cures_it(fleet):
    fleet.publish(CEILING, "--expires", "20d")
    fleet.ctl("keys", "renew", "--expires", "100d")
    warnings = fleet.ctl("keys").stderr
    assert "'chockctl renew'" in warnings and "'chockctl keys renew'" in warnings
    assert "release 2" in fleet.ctl("renew").stdout
    assert "root 3" in fleet.ctl("keys", "renew").stdout
    assert fleet.ctl("keys").stderr == ""
    assert fleet.list("releases")[1]["changed"] == []
