"""`chock-agentd serve` as the host of sessions: recording, shutdown, recovery and its socket."""

import json
import os
import signal
import socket
import struct
from pathlib import Path

import pytest

from support.fleet import CEILING, framed, sha256
from support.machine import wait_for
from support.running_session import RunningSession, predicate


@pytest.fixture
def device(fleet):
    return fleet.device_under(CEILING, "--owner", "developer@example.com")


def ask(device, frame):
    with socket.socket(socket.AF_UNIX) as agent:
        agent.settimeout(20)
        agent.connect(str(device.state / "agent.sock"))
        agent.sendall(frame)
        with agent.makefile("rb") as stream:
            return json.loads(stream.read(struct.unpack(">I", stream.read(4))[0]))


@pytest.mark.root_too
def test_the_seal_names_the_device_and_the_ceiling(device):
    device.exec("test", "-e", device.state / "device.pem", status=1)
    [session] = device.machine.sessions()
    assert Path(session["log"]).is_relative_to(device.state)
    said = predicate(session)
    assert (said["device"], said["owner"]) == (device.id, "developer@example.com")
    assert (said["org"], said["release"]) == ("example", device.status()["release"])
    assert said["ceilings"] == [{"name": "org.zon", "sha256": sha256(CEILING)}]
    device.stop()
    device.machine.run("chock", "sessions", "verify", "last")


def test_a_key_that_the_user_can_read_is_never_in_the_agent_s_custody(fleet):
    device = fleet.device_under(CEILING, "--managed")
    device.exec("true")
    assert predicate(device.machine.sessions()[0])["custody"] == "user"


def test_explain_has_the_ceiling_and_starts_no_session(device):
    answer = device.machine.run("chock", "policy", "explain", "exec.path.id", "--json", status=None)
    assert json.loads(answer.stdout)["decision"] == "deny"
    assert device.machine.sessions() == []


@pytest.mark.parametrize("stuck, outcome", [(False, "interrupted"), (True, "killed")])
def test_stopping_ends_and_seals_running_sessions(fleet, device, stuck, outcome):
    running = RunningSession(device.machine)
    if stuck:
        os.kill(running.process(), signal.SIGSTOP)
    device.stop()
    assert predicate(running.entry)["outcome"] == outcome
    assert running.finish() != 0
    assert "not running" in device.exec("true", status=125).stderr
    device.start()
    fleet.verify(fleet.bundle(running.id))


def test_a_restart_seals_and_ships_what_a_crash_left(fleet, device):
    sound, broken = RunningSession(device.machine), RunningSession(device.machine)
    device.crash()
    assert (sound.finish(), broken.finish()) == (125, 125)
    assert "not running" in device.exec("true", status=125).stderr
    log = Path(broken.entry["log"])
    whole = log.read_bytes()
    log.write_bytes(whole.replace(b'"kind":"exec"', b'"kind":"none"'))

    device.start()
    assert predicate(sound.entry)["recovered"]
    fleet.verify(fleet.bundle(sound.id))
    assert f"{broken.id}: its chain is broken: line 1" in device.log.read_text()
    assert "line 1" in device.machine.run("chock", "sessions", "seal", broken.id, status=1).stderr
    log.write_bytes(whole)
    device.machine.run("chock", "sessions", "seal", broken.id)
    fleet.verify(fleet.bundle(broken.id))


def test_a_seal_that_could_not_be_spooled_is_shipped_after_a_restart(fleet, device):
    fleet.bundle(device.session())
    spool = device.state / "spool"
    wait_for(lambda: not any(spool.iterdir()), "an empty spool")
    spool.chmod(0o500)
    assert "cannot queue" in device.exec("true", status=125).stderr
    device.crash()
    spool.chmod(0o700)
    device.start()
    session = device.machine.sessions()[-1]
    fleet.verify(fleet.bundle(session["id"]))
    assert (predicate(session)["sequence"], predicate(session)["recovered"]) == (2, False)


@pytest.mark.root_too
def test_the_agent_serves_its_own_user_alone(device):
    """Only root can become another user, to show that the modes are not all that holds."""
    assert (device.state / "agent.sock").stat().st_mode & 0o077 == 0
    if os.geteuid() == 0:
        device.state.chmod(0o755)
        (device.state / "agent.sock").chmod(0o666)
        listen = ("import socket; agent = socket.socket(socket.AF_UNIX);"
                  "agent.connect('agent.sock'); print(agent.recv(4096))")
        stranger = {"user": "nobody", "cwd": device.state}
        assert "uid 0 alone" in device.machine.run("python3", "-c", listen, **stranger).stdout
        refusal = device.machine.run("chock", "exec", "--", "true", status=125, **stranger)
        assert "run by uid 0" in refusal.stderr


def test_a_bad_or_silent_client_holds_no_session_up(device):
    for frame, words in [
        (framed(b"{"), "malformed"),
        (struct.pack(">I", 1 << 30), "over the limit"),
        (struct.pack(">I", 0xFFFFFFFF), "over the limit"),
        (framed(b'{"type":"start","version":2}'), "upgrade"),
        (framed(b'{"type":"sign","version":1}'), 'no "sign" request'),
        (framed(b'{"type":"seal","version":1,"session":"../spool"}'), "a session id"),
    ]:
        assert words in ask(device, frame)["message"]
    with socket.socket(socket.AF_UNIX) as silent:
        silent.connect(str(device.state / "agent.sock"))
        device.exec("true")


def test_the_agent_keeps_nothing_of_a_finished_session(device):
    def held():
        host, *sessions = device.children()
        files = [os.path.realpath(link) for link in Path(f"/proc/{host}/fd").iterdir()]
        return [name for name in files if "/sessions/" in name] + sessions

    running = RunningSession(device.machine)
    assert len(held()) == 2
    assert running.finish() == 0
    wait_for(lambda: not held(), "the log to be closed and the session process reaped")


def test_serve_needs_an_enrolled_directory(machine):
    result = machine.run("chock-agentd", "serve", "--state", machine.home / "absent", status=1)
    assert "enroll" in result.stderr
