"""Copies of logs in directories and syslog, by the ceiling and by hand."""

import json
import socket
from pathlib import Path

import pytest

from support.machine import wait_for
from support.running_session import RunningSession
from support.shipping import Syslog


def ceiling(ship, **sinks):
    items = ", ".join(f".{{ .kind = .{kind}, .path = {json.dumps(str(path))} }}"
                      for kind, path in sinks.items())
    return f".{{ .ship = .{ship}, .sinks = .{{ {items} }} }}"


def original(entry):
    return Path(entry["log"]).read_bytes(), Path(entry["seal"]).read_bytes()


def copy_in(directory, session):
    seal = directory / f"{session}.seal.json"
    return seal.exists() and ((directory / f"{session}.jsonl").read_bytes(), seal.read_bytes())


def queues(device):
    return {entry["kind"]: entry for entry in device.status()["leaves"] if entry["what"] == "logs"}


def test_a_failing_sink_is_reported_holds_no_other_up_and_catches_up(fleet):
    directory, path = fleet.admin.home / "new/logs", fleet.admin.home / "syslog"
    device = fleet.device_under(ceiling("none", directory=directory, syslog=path))
    session = device.session()
    expected = original(device.machine.sessions()[-1])
    assert wait_for(lambda: copy_in(directory, session), "the copy") == expected
    assert (directory / f"{session}.jsonl").stat().st_mode & 0o777 == 0o640
    assert str(path) in wait_for(lambda: queues(device)["syslog"]["error"], "the problem")
    text = device.machine.run("chock", "status").stdout
    assert f"to syslog at {path}, 1 waiting" in text and "  seals" not in text
    with Syslog(path) as syslog:
        assert wait_for(lambda: syslog.copy_of(session), "the messages") == expected
    wait_for(lambda: not any(queue["waiting"] or queue["error"]
                             for queue in queues(device).values()), "empty queues")
    assert fleet.list("sessions") == []


def test_a_damaged_log_is_named_and_not_sent_and_a_withdrawn_sink_gets_nothing(fleet):
    directory = fleet.admin.home / "logs"
    directory.write_text("in the way")
    device = fleet.device_under(ceiling("heads", directory=directory))
    damaged, sound = device.session(), device.session()
    log = Path(device.machine.sessions()[0]["log"])
    log.write_text(log.read_text().replace("true", "else"))
    fleet.publish(".{}")
    device.wait_for_release(2)
    device.stop()
    directory.unlink()
    device.start()
    private = device.session()
    assert not directory.exists() and not queues(device)

    fleet.publish(ceiling("heads", directory=directory))
    wait_for(lambda: copy_in(directory, sound), "the sound log")
    wait_for(lambda: f"{damaged} does not verify" in (queues(device)["directory"]["error"] or ""),
             "the problem")
    assert not copy_in(directory, damaged) and not copy_in(directory, private)


def test_a_session_that_a_halt_ends_still_reaches_its_sink(fleet):
    directory = fleet.admin.home / 'a "quoted\\ name'
    running = RunningSession(fleet.device_under(ceiling("logs", directory=directory)).machine)
    fleet.ctl("halt")
    running.wait_until("sealed")
    assert wait_for(lambda: copy_in(directory, running.id), "the copy") == original(running.entry)


def test_a_log_sealed_with_no_readable_ceiling_waits_for_one(fleet):
    directory = fleet.admin.home / "logs"
    device = fleet.device_under(ceiling("heads", directory=directory))
    running = RunningSession(device.machine)
    device.process.kill()
    running.finish()
    (device.state / "trust.json").unlink()
    device.start()
    assert wait_for(lambda: copy_in(directory, running.id), "the copy") == original(running.entry)


@pytest.mark.parametrize("kind", [socket.SOCK_DGRAM, socket.SOCK_STREAM])
def test_export_splits_long_lines_for_syslog_and_loses_nothing(machine, kind):
    machine.exec("true", *["é \\" * 200] * 20)
    [entry] = machine.sessions()
    with Syslog(machine.home / "log", kind) as syslog:
        machine.run("chock", "sessions", "export", "last", "--syslog-socket", machine.home / "log")
        assert wait_for(lambda: syslog.copy_of(entry["id"]), "the messages") == original(entry)
    assert any(message.endswith(b"\\") for message in syslog.messages)
    failed = machine.run("chock", "sessions", "export", "last", "--syslog-socket",
                         machine.home / "absent", status=1)
    assert "cannot reach syslog" in failed.stderr


def test_export_copies_what_verifies_and_follows_no_link(machine):
    for _ in range(2):
        machine.exec("true")
    damaged, sound = machine.sessions()
    Path(damaged["log"]).write_bytes(original(damaged)[0][:-1])
    directory, canary = machine.home / "out", machine.home / "canary"
    directory.mkdir()
    canary.write_text("untouched")
    (directory / f"{sound['id']}.jsonl").symlink_to(canary)
    result = machine.run("chock", "sessions", "export", "--all", "--directory", directory, status=1)
    assert f"{damaged['id']} does not verify" in result.stderr
    assert copy_in(directory, sound["id"]) == original(sound) and canary.read_text() == "untouched"
    assert len(list(directory.iterdir())) == 2
    assert machine.run("chock", "sessions", "export", "last").stdout.encode() == original(sound)[0]
    assert "--all" in machine.run("chock", "sessions", "export", status=1).stderr
