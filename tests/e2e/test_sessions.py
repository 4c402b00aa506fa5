"""Logs and seals on a machine without an agent, and `chock sessions`."""

import base64
import hashlib
import json
import os
import resource
import signal
from pathlib import Path

import pytest

from support.running_session import RunningSession, payload, predicate


@pytest.fixture
def session(machine):
    """The entry of one finished session."""
    machine.exec("echo", "a private argument")
    [entry] = machine.sessions()
    return entry


@pytest.fixture
def running(machine):
    machine.project()
    return RunningSession(machine)


@pytest.fixture
def crashed(running):
    """The entry of a session whose recorder was killed."""
    os.kill(running.recorder(), signal.SIGKILL)
    assert running.finish() == 125
    running.wait_until("crashed")
    return running.entry


def lines_of(session):
    return Path(session["log"]).read_bytes().splitlines(keepends=True)


def refusal(machine, session):
    """The verdict and line of a verification that must fail, as JSON and in words."""
    result = machine.run("chock", "sessions", "verify", "--json", session["id"], status=1)
    found = json.loads(result.stdout)
    assert found["reason"] in result.stderr
    assert found["line"] is None or f"line {found['line']}" in found["reason"]
    return found["verdict"], found["line"]


@pytest.mark.root_too
def test_a_session_leaves_a_chain_under_a_seal(machine, session):
    assert (session["status"], session["outcome"]) == ("sealed", "finished")
    assert "verifies" in machine.run("chock", "sessions", "verify", session["id"]).stdout
    head = "0" * 64
    for seq, line in enumerate(lines_of(session)):
        assert line.startswith(f'{{"seq":{seq},"prev":"{head}",'.encode())
        head = hashlib.sha256(line[:-1]).hexdigest()

    statement = json.loads(payload(session))
    assert statement["subject"] == [{"name": session["id"], "digest": {"sha256": head}}]
    said = statement["predicate"]
    assert (said["custody"], said["org"], said["recovered"]) == ("user", None, False)
    assert (said["project"], said["events"]) == (str(machine.cwd), seq + 1)
    assert "landlock" in said["sandbox"]["layers"]
    assert sum(key["count"] for key in said["decisions"]) == len(machine.events("decision")) > 0
    assert b"a private argument" in Path(session["log"]).read_bytes()
    assert b"private" not in payload(session)


def test_the_evidence_and_the_key_are_private(machine, session):
    state = Path(session["log"]).parents[2]
    for path in [session["log"], session["seal"], state / "device.pem"]:
        assert os.stat(path).st_mode & 0o077 == 0
        machine.run("chock", "exec", "--", "test", "-e", path, status=1)


def with_time_changed(lines, index):
    lines[index] = lines[index].replace(b'"ts":"2', b'"ts":"1')
    return lines


@pytest.mark.parametrize("damage, verdict, line", [
    (lambda lines: with_time_changed(lines, 0), "edited", 1),
    (lambda lines: with_time_changed(lines, 2), "edited", 3),
    (lambda lines: with_time_changed(lines, -1), "edited", "last"),
    (lambda lines: [b"\xff\x00\n", *lines[1:]], "edited", 1),
    (lambda lines: lines[:1] + lines[2:], "edited", 2),
    (lambda lines: [lines[0], lines[2], lines[1], *lines[3:]], "edited", 2),
    (lambda lines: [line.replace(b"\n", b"\r\n") for line in lines], "edited", 1),
    (lambda lines: lines[:-1], "truncated", "last"),
    (lambda lines: [], "truncated", 1),
    (lambda lines: [*lines[:-1], lines[-1][:-9]], "torn", "last"),
    (lambda lines: [*lines, lines[-1]], "extended", "next"),
], ids=["first", "middle", "last", "junk", "removed", "moved", "crlf", "cut", "empty", "torn",
        "added"])
def test_verify_names_the_first_bad_line(machine, session, damage, verdict, line):
    lines = lines_of(session)
    line = {"last": len(lines), "next": len(lines) + 1}.get(line, line)
    Path(session["log"]).write_bytes(b"".join(damage(lines)))
    assert refusal(machine, session) == (verdict, line)
    assert "Verified  no" in machine.run("chock", "sessions", "show", "last").stdout
    machine.run("chock", "sessions", "seal", "last", status=1)


def test_verify_tells_the_faults_of_a_seal_apart(new_machine, machine, session):
    seal = Path(session["seal"])
    envelope = json.loads(seal.read_text())
    envelope["payload"] = base64.b64encode(payload(session).replace(b"user", b"root")).decode()
    machine.run("chock", "exec", "--", "true")
    stranger = new_machine()
    stranger.exec("true")

    for text, verdict in [(json.dumps(envelope), "bad_signature"),
                          (Path(machine.sessions()[1]["seal"]).read_text(), "wrong_session"),
                          (Path(stranger.sessions()[0]["seal"]).read_text(), "untrusted_key"),
                          ("", "malformed_seal")]:
        seal.write_text(text)
        assert refusal(machine, session) == (verdict, None)
    seal.unlink()
    assert refusal(machine, session) == ("unsealed", None)


def test_a_session_is_named_by_a_prefix_or_as_the_last_of_its_project(machine, session):
    first = machine.cwd
    (first / "deep").mkdir()
    machine.run("chock", "exec", "--", "true", cwd=first / "deep")
    machine.project(name="caf\udce9 100%41")
    assert machine.sessions() == []
    assert "no sessions" in machine.run("chock", "sessions", "show", "last", status=1).stderr
    machine.run("chock", "exec", "--", "true")
    assert len(machine.sessions()) == 1
    for name in [session["id"], "", "..", f"../sessions/{session['id']}"]:
        assert "has no session" in machine.run("chock", "sessions", "show", name, status=1).stderr

    machine.cwd = first
    ids = [entry["id"] for entry in machine.sessions()]
    assert len(ids) == 2 and ids[0] == session["id"]
    assert machine.json("chock", "sessions", "show", "--json", "last")["id"] == ids[1]
    assert machine.json("chock", "sessions", "show", "--json", ids[0][:8])["id"] == ids[0]

    twin = Path(session["log"]).parents[1] / (ids[0][:8] + "000000")
    twin.mkdir()
    (twin / "log.jsonl").write_bytes(lines_of(session)[0])
    assert "2 sessions" in machine.run("chock", "sessions", "show", ids[0][:8], status=1).stderr


def test_logged_text_cannot_drive_the_terminal(machine):
    machine.exec("true", "\x1b[2J\nVerified  forged")
    for command in [[], ["show", "last"]]:
        text = machine.run("chock", "sessions", *command).stdout
        assert "[2J" in text and "\x1b" not in text and "\nVerified  forged" not in text


def test_sessions_that_end_together_form_one_sequence(machine):
    machine.project()
    clients = [machine.start("chock", "exec", "--", "true") for _ in range(6)]
    assert [client.wait(60) for client in clients] == [0] * 6
    previous = None
    ordered = sorted(machine.sessions(), key=lambda entry: predicate(entry)["sequence"])
    for number, entry in enumerate(ordered, 1):
        assert (predicate(entry)["sequence"], predicate(entry)["previous"]) == (number, previous)
        previous = {"session": entry["id"], "sha256": hashlib.sha256(payload(entry)).hexdigest()}
        machine.run("chock", "sessions", "verify", entry["id"])
    assert number == 6


def test_a_running_session_neither_verifies_nor_can_be_sealed(machine, running):
    assert running.entry["status"] == "running"
    for command in ["verify", "seal"]:
        assert "still running" in machine.run("chock", "sessions", command, "last", status=1).stderr
    assert running.finish() == 0
    machine.run("chock", "sessions", "verify", "last")


@pytest.mark.parametrize("strike, said", [
    (lambda running: os.kill(running.process(), signal.SIGKILL), {"outcome": "killed"}),
    (lambda running: os.killpg(running.client.pid, signal.SIGKILL), {"recovered": False}),
    (lambda running: os.kill(running.recorder(), signal.SIGTERM), {}),
], ids=["session process", "chock's process group", "recorder"])
def test_a_session_is_sealed_whichever_process_is_ended(machine, running, strike, said):
    strike(running)
    running.wait_until("sealed")
    assert said.items() <= predicate(running.entry).items()
    machine.run("chock", "sessions", "verify", "last")


def test_seal_closes_a_crashed_session_and_says_so(machine, crashed):
    whole = lines_of(crashed)
    Path(crashed["log"]).write_bytes(b"".join(whole) + b'{"seq":')
    assert refusal(machine, crashed) == ("torn", len(whole) + 1)
    machine.run("chock", "sessions", "seal", "last")
    assert "after a crash" in machine.run("chock", "sessions", "verify", "last").stdout
    assert (predicate(crashed)["outcome"], predicate(crashed)["recovered"]) == ("crashed", True)
    assert lines_of(crashed)[:-1] == whole
    assert machine.events()[-1]["torn_bytes"] == 7

    before = payload(crashed)
    assert "already sealed" in machine.run("chock", "sessions", "seal", "last").stdout
    assert payload(crashed) == before


def test_seal_refuses_a_broken_chain_and_changes_nothing(machine, crashed):
    damaged = b"".join(with_time_changed(lines_of(crashed), 1)) + b"{"
    Path(crashed["log"]).write_bytes(damaged)
    assert "line 2" in machine.run("chock", "sessions", "seal", "last", status=1).stderr
    assert Path(crashed["log"]).read_bytes() == damaged
    assert not Path(crashed["seal"]).exists()


def test_the_next_start_seals_a_crashed_session_and_leaves_a_running_one(machine, crashed):
    other = RunningSession(machine)
    assert (predicate(crashed)["outcome"], predicate(crashed)["recovered"]) == ("crashed", True)
    assert machine.run("chock", "exec", "--", "true").stderr == ""
    assert other.finish() == 0 and not predicate(other.entry)["recovered"]
    assert not list((Path(crashed["log"]).parents[2] / "unsealed").iterdir())


def test_the_next_start_says_what_it_sealed(machine, crashed):
    said = machine.run("chock", "exec", "--", "true").stderr
    assert f"session {crashed['id']} had crashed" in said
    machine.run("chock", "sessions", "verify", crashed["id"])


def test_the_next_start_reports_a_broken_chain_once_and_changes_nothing(machine, crashed):
    damaged = b"".join(with_time_changed(lines_of(crashed), 1))
    Path(crashed["log"]).write_bytes(damaged)
    assert "chain is broken" in machine.run("chock", "exec", "--", "true").stderr
    assert machine.run("chock", "exec", "--", "true").stderr == ""
    assert Path(crashed["log"]).read_bytes() == damaged and not Path(crashed["seal"]).exists()


def test_the_next_start_does_not_replace_a_seal_that_was_removed(machine, session):
    Path(session["seal"]).unlink()
    machine.run("chock", "exec", "--", "true")
    assert not Path(session["seal"]).exists()


def test_a_replaced_seal_does_not_pass_for_the_first(machine, session):
    Path(session["seal"]).unlink()
    machine.run("chock", "sessions", "seal", "last")
    said = predicate(session)
    assert (said["outcome"], said["recovered"], said["sequence"]) == ("finished", True, 2)


def test_nothing_runs_once_the_log_cannot_be_written(machine, session):
    lines = lines_of(session)
    room = len(b"".join(lines[:[b'"decision"' in line for line in lines].index(True)])) + 20
    result = machine.run(
        "chock", "exec", "--", "echo", "a private argument", status=125,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    assert result.stdout == "" and "cannot record" in result.stderr
    assert machine.sessions()[-1]["status"] == "crashed"
    machine.run("chock", "sessions", "seal", "last")
    machine.run("chock", "sessions", "verify", "last")


def test_a_key_that_others_can_read_starts_no_session(machine, session):
    (Path(session["log"]).parents[2] / "device.pem").chmod(0o644)
    result = machine.run("chock", "exec", "--", "echo", "ran", status=125)
    assert result.stdout == "" and "device.pem" in result.stderr


def test_a_stopped_agent_is_never_replaced_by_a_local_host(machine):
    machine.project()
    agent = machine.root / "agent"
    result = machine.run("chock", "exec", "--", "echo", "ran", status=125,
                         env={"CHOCK_AGENT": str(agent)})
    assert result.stdout == "" and f"chock-agentd serve --state {agent}" in result.stderr
    assert machine.sessions() == []


def test_a_managed_machine_starts_no_session(machine):
    """In this private namespace our own files are root's."""
    machine.project()
    manage = 'mount -t tmpfs none /etc; mkdir /etc/chock; : >/etc/chock/root.json; exec "$@"'
    for env in [{}, {"CHOCK_AGENT": str(machine.root)}]:
        result = machine.run("unshare", "--map-root-user", "--mount", "sh", "-ec", manage, "sh",
                             "chock", "exec", "--", "echo", "ran", status=125, env=env)
        assert result.stdout == "" and "managed" in result.stderr
