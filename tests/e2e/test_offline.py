"""A device without its server: mirrors, reconnecting and revocation."""

import socket
import time

import pytest

from support.fleet import CEILING, HALT
from support.machine import wait_for
from support.running_session import RunningSession


def mirror(fleet, content, name):
    fleet.publish(content, "--yes")
    fleet.ctl("mirror", name)
    return fleet.admin.home / name


def take(device, directory, status=0):
    return device.machine.run("chock-agentd", "import", directory, status=status)


def test_an_import_binds_at_once_and_never_goes_back(fleet):
    device = fleet.enrol("--group", "lab")
    files = {"org.zon": ".{}", "groups/lab.zon": CEILING, "groups/others.zon": HALT}
    first = mirror(fleet, files, "1")
    second = mirror(fleet, HALT, "2")
    fleet.server.stop()
    assert "Release 1" in take(device, first).stdout
    device.start()
    device.exec("id", status=126)
    running = RunningSession(device.machine)
    assert "Release 2" in take(device, second).stdout
    assert running.client.wait(timeout=8) == 126
    assert "older" in take(device, first, status=1).stderr
    assert device.status()["release"] == 2


@pytest.mark.parametrize("pattern, content, words", [
    ("targets/*.zon", ".{}", "org.zon"),
    ("targets/*.zon", None, "org.zon"),
    ("metadata/timestamp.json", "{", "timestamp"),
    ("metadata/*", None, "has no metadata"),
])
def test_a_damaged_mirror_changes_nothing(fleet, pattern, content, words):
    device = fleet.enrol()
    take(device, mirror(fleet, ".{}", "1"))
    damaged = mirror(fleet, CEILING, "2")
    for path in damaged.glob(pattern):
        path.unlink() if content is None else path.write_text(content)
    assert words in take(device, damaged, status=1).stderr
    assert device.status()["release"] == 1


def test_an_import_counts_as_a_sync(fleet):
    device = fleet.enrol()
    directory = mirror(fleet, '.{ .max_offline = "2s" }', "1")
    fleet.server.stop()
    take(device, directory)
    device.start()
    assert ".max_offline" in device.wait_for_problem("blocked")
    take(device, directory)
    device.exec("true")


def test_reconnects_back_off_with_jitter(fleet):
    device = fleet.enrol()
    fleet.server.stop()
    moments = []
    with socket.create_server(("127.0.0.1", fleet.server.port)) as stand_in:
        stand_in.settimeout(20)
        device.start()
        while len(moments) < 6:
            stand_in.accept()[0].close()
            moments.append(time.monotonic())
    waits = [later - earlier for earlier, later in zip(moments, moments[1:])]
    shares = [wait / (0.25 * 2 ** index) for index, wait in enumerate(waits)]
    assert min(shares) >= 0.45
    assert min(shares) < 0.99, "every wait was the longest, which five draws all but never give"


def test_a_revoked_device_stays_revoked_through_an_outage_and_a_restart(fleet, device):
    fleet.ctl("revoke", device.id)
    assert "revoked" in device.wait_for_problem("blocked")
    fleet.server.stop()
    device.restart()
    wait_for(lambda: "cannot reach" in device.status()["sync_error"], "the outage")
    assert device.status()["revoked"]
    assert "has revoked this device" in device.exec("true", status=125).stderr


def test_a_revocation_ends_the_sessions_that_are_running(fleet, device):
    running = RunningSession(device.machine)
    fleet.ctl("revoke", device.id)
    assert running.client.wait(timeout=30) == 126
    assert "This device has been revoked." in running.client.stderr.read()
    assert [event["name"] for event in device.machine.events("ceiling")] == ["revocation"]
    device.machine.run("chock", "sessions", "verify", running.id)


def test_a_sync_reports_the_doctor_and_the_format(fleet):
    fleet.device_under(CEILING)
    [listed] = fleet.list("devices")
    assert (listed["doctor"], listed["reads"]) == ("ready", 2)
