"""groups/default.zon binds every device that no other group's ceiling binds."""

import json

from support.console import ask
from support.fleet import CEILING, deny, sha256, verdict
from support.machine import wait_for, write_files

BOTH_STORES = True
USUAL = deny("exec.path.uname")
RECIPE = {"org.zon": CEILING, "groups/default.zon": USUAL, "groups/research.zon": ".{}"}
BOUND = ["org.zon", "groups/default.zon"]


def ceilings(device):
    return [each["name"] for each in device.status()["ceilings"]]


def move(fleet, device, *flags, under):
    result = fleet.ctl("move", device.id, *flags, "--yes")
    wait_for(lambda: ceilings(device) == under, f"{under} to bind")
    return result


def test_it_binds_a_device_with_no_group_or_no_file(fleet):
    fleet.publish(RECIPE)
    loose, misspelt, excepted = (fleet.device(*flags) for flags in (
        [], ["--group", "reserch"], ["--group", "research"]))
    excepted.exec("uname")
    for device in loose, misspelt:
        assert ceilings(device) == BOUND
        assert "groups/default.zon" in device.exec("uname", status=126).stderr
    assert loose.status()["groups"] == []
    verified = verdict(fleet, fleet.bundle(loose.session()))
    assert verified["warnings"] == []
    listed = fleet.admin.json("chockctl", "devices", "--group", "default", "--json")
    assert [row["id"] for row in listed] == [loose.id, misspelt.id]
    assert [file["name"] for file in ask(fleet, "ceiling", group="reserch")["files"]] == BOUND

    assert "lifts" in move(fleet, loose, "--to", "research",
                           under=["org.zon", "groups/research.zon"]).stderr
    loose.exec("uname")
    assert "default.zon binds it" in move(fleet, loose, "--from", "research", under=BOUND).stdout
    loose.exec("uname", status=126)


def test_the_device_does_not_take_the_servers_word_for_it(fleet):
    device = fleet.device_under(RECIPE, "--group", "research")
    with fleet.server.stolen() as database:
        database.execute("UPDATE devices SET group_names = 'invented'")
    wait_for(lambda: ceilings(device) == BOUND, "the default")
    device.exec("uname", status=126)

    fleet.server.stop()
    device.stop()
    path = device.state / "trust.json"
    trust = json.loads(path.read_text())
    del trust["files"][f"targets/groups/{sha256(USUAL)}.default.zon"]
    path.write_text(json.dumps(trust))
    device.start()
    assert device.status()["release"] == 1 and "has not sent it" in device.status()["blocked"]
    assert "has not sent it" in device.exec("uname", status=125).stderr
    fleet.server.start()
    wait_for(lambda: not device.status()["blocked"], "the next sync", timeout=40)
    assert ceilings(device) == BOUND


def test_an_older_agent_is_told_that_it_is_a_member(fleet):
    fleet.publish(RECIPE)
    for flags, groups in [([], ["default"]), (["--group", "research"], ["research"])]:
        offer = fleet.enrol(*flags).post(
            "/v1/sync", {"release": 0, "root": 1, "wait": 0, "reads": 1})[1]
        assert offer["groups"] == groups
        assert [name[80:] for name in offer["files"] if "groups/" in name] == [groups[0] + ".zon"]


def test_a_seal_made_without_it_verifies_with_a_warning(fleet):
    device = fleet.device_under(RECIPE)
    with fleet.server.stolen() as database:
        database.execute("UPDATE devices SET group_names = 'research'")
    wait_for(lambda: "groups/research.zon" in ceilings(device), "the wider group")
    verified = verdict(fleet, fleet.bundle(device.session()))
    [warning] = verified["warnings"]
    assert "ran without groups/default.zon" in warning


def test_impact_counts_devices_with_no_group(fleet):
    fleet.publish({**RECIPE, "groups/default.zon": ".{}"})
    loose, excepted = fleet.device(), fleet.device("--group", "research")
    for device in loose, excepted:
        device.exec("uname")
    wait_for(lambda: len(fleet.list("sessions")) == 2, "the seals")
    write_files(fleet.admin.home, {"groups/default.zon": USUAL})
    impact = fleet.admin.json("chockctl", "impact", "groups/default.zon", "--json")
    assert [row["device"] for row in impact["sessions"]] == [loose.id]


def test_diff_sees_devices_leave_it_and_fall_to_it(machine):
    write_files(machine.home / "excepting", RECIPE)
    write_files(machine.home / "usual", {"org.zon": CEILING, "groups/default.zon": USUAL})
    for old, new, expected in [("usual", "excepting", "widens"), ("excepting", "usual", "narrows")]:
        report = machine.json("chockctl", "diff", old, new, "--json")
        assert [(kind, each["ceiling"], each["subject"]) for kind in report
                for each in report[kind]] == [(expected, "groups/research.zon", "exec.path.uname")]
