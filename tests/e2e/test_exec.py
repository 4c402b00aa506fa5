"""chock exec: streams, exit statuses, decisions, and what is left when it ends."""

import os
import random
import signal
import subprocess
import uuid

import pytest

from support.builtin_agent import rules
from support.kernel import ancestry, processes_with
from support.machine import wait_for, write_files

pytestmark = pytest.mark.root_too


@pytest.fixture(autouse=True)
def project(machine):
    return machine.project({"bin/build.sh": "#!/bin/sh\necho built\n"})


def test_streams_pass_untouched(machine):
    data = random.Random(1).randbytes(3 << 20)
    result = subprocess.run(["chock", "exec", "--", "sh", "-c", "tee /dev/stderr"], input=data,
                            capture_output=True, env=machine.env, cwd=machine.cwd)
    assert (result.returncode, result.stdout == data, result.stderr == data) == (0, True, True)


def test_joined_streams_keep_their_order(machine):
    script = "chock exec -- sh -c 'for n in $(seq 200); do echo $n; echo $n >&2; done' 2>&1"
    assert machine.run("sh", "-c", script).stdout.split() == [
        str(number) for number in range(1, 201) for _ in range(2)]


def test_a_reader_that_leaves_ends_the_command(machine):
    script = "chock exec -- yes | head -n 1; echo ${PIPESTATUS[0]}"
    assert machine.run("bash", "-c", script).stdout == "y\n141\n"


def test_unread_input_stays_in_the_file(machine):
    (machine.home / "lines").write_text("one\ntwo\n")
    script = "{ chock exec -- sh -c 'read line; echo got $line'; cat; } < ~/lines"
    assert machine.run("sh", "-c", script).stdout == "got one\ntwo\n"


def test_lost_output_is_a_failure(machine):
    result = machine.run("sh", "-c", "chock exec -- echo lost > /dev/full", status=125)
    assert "No space left" in result.stderr


def test_arguments_are_exact(machine):
    words = ["", "a b", "--help", "\udcff%41", "line\nbreak"]
    result = machine.run("chock", "exec", "printf", "[%s]", *words)
    assert result.stdout == "".join(f"[{word}]" for word in words)


@pytest.mark.parametrize("script, status", [("exit 42", 42), ("kill -TERM $$", 143)])
def test_exit_status_is_the_commands(machine, script, status):
    assert machine.run("chock", "exec", "--", "sh", "-c", script, status=status).stderr == ""
    machine.run("chock", "sessions", "verify", "last")


@pytest.mark.parametrize("words, status, message", [
    (["--", "no-such-program"], 127, "no-such-program"),
    (["--", "./README"], 126, "Permission denied"),
    (["--", ""], 125, "empty"),
    ([], 125, "missing"),
    (["--timeout", "soon", "true"], 125, "30s"),
    (["--max-output", "1kb", "true"], 125, "64KiB"),
    (["--policy-rule", "x=maybe", "true"], 125, "maybe"),
    (["--ceiling", "absent.zon", "true"], 125, "absent.zon"),
    (["--read-onyl", "true"], 125, "--read-only"),
])
def test_what_cannot_run_says_why(machine, words, status, message):
    assert message in machine.run("chock", "exec", *words, status=status).stderr


def test_a_malformed_policy_runs_and_records_nothing(machine):
    (machine.cwd / "chock.zon").write_text(".{ .polcy = .{} }")
    result = machine.run("chock", "exec", "echo", "ran", status=125)
    assert result.stdout == "" and "chock.zon:1:" in result.stderr
    assert machine.sessions() == []


def test_the_decision_is_in_the_log_before_the_command(machine):
    process = machine.start("chock", "exec", "--", "sh", "-c", "echo running; read line",
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdout.readline() == "running\n"
    events = machine.events()
    assert events[-1]["type"] == "call.start"
    assert any(event.get("action") == "exec.path.sh" and event["permitted"] for event in events)
    process.communicate("\n")


@pytest.mark.parametrize("action, argv", [
    ("exec.path.echo", ["/usr/bin/../bin/echo", "built"]),
    ("exec.path.echo", ["./link", "built"]),
    ("exec.workspace.link", ["./link", "built"]),
    ("exec.workspace.bin.build%2Esh", ["bin/build.sh"]),
    ("git.log", ["git", "-C", ".", "log", "-1", "--format=tformat:built"]),
])
def test_every_name_of_a_program_is_decided(machine, action, argv):
    (machine.cwd / "link").symlink_to("/usr/bin/echo")
    (machine.cwd / "bin/build.sh").chmod(0o755)
    assert machine.run("chock", "exec", *argv).stdout == "built\n"
    write_files(machine.cwd, {"chock.zon": "\n" + rules((action, "deny"))})
    result = machine.run("chock", "exec", *argv, status=126)
    assert result.stdout == "" and action in result.stderr and "chock.zon:2" in result.stderr
    assert machine.events("call.start") == []
    assert machine.events("session.end")[0]["outcome"] == "refused"


def test_a_project_cannot_widen_a_ceiling(machine):
    write_files(machine.cwd, {"chock.zon": "\n" + rules(("exec.path.echo", "allow"))})
    ceiling = machine.home / "ceiling.zon"
    ceiling.write_text('.{ .rules = .{ .{ .action = "exec.*", .decision = .deny } } }')
    result = machine.run("chock", "exec", "--ceiling", ceiling, "--policy-rule",
                         "exec.path.echo=allow", "echo", "ran", status=126)
    assert result.stdout == "" and "grants exec.path.echo (held to deny" in result.stderr


def start_sleepers(machine):
    """A command that has left a detached process behind. Both carry the returned mark."""
    mark = f"600.{uuid.uuid4().int % 10 ** 12}"
    process = machine.start("chock", "exec", "--", "sh", "-c",
                            f"setsid sleep {mark} & exec sleep {mark}", stderr=subprocess.PIPE)
    wait_for(lambda: len(processes_with(mark)) == 2, "both sleepers")
    return process, mark


def test_nothing_outlives_the_command(machine):
    mark = f"600.{uuid.uuid4().int % 10 ** 12}"
    machine.run("chock", "exec", "--", "sh", "-c", f"setsid sleep {mark} & sleep 0.1")
    assert processes_with(mark) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_chock(machine, number):
    process, mark = start_sleepers(machine)
    process.send_signal(number)
    assert process.wait() == (-number if number == signal.SIGKILL else 128 + number)
    wait_for(lambda: not processes_with(mark), "the sleepers to end")
    wait_for(lambda: machine.sessions()[0]["status"] == "sealed", "the seal")
    assert machine.events("session.end")[0]["outcome"] == "interrupted"


@pytest.mark.parametrize("height", [1, 2, 3, 4], ids=["init", "helper", "waiter", "session"])
def test_nothing_outlives_any_of_our_processes(machine, height):
    process, mark = start_sleepers(machine)
    os.kill(ancestry(mark)[height - 1], signal.SIGKILL)
    assert process.wait() == 125
    wait_for(lambda: not processes_with(mark), "the sleepers to end")
    wait_for(lambda: machine.sessions()[0]["status"] == "sealed", "the seal")
    machine.run("chock", "exec", "true")
    assert os.listdir(machine.home / ".local/state/chock/run") == ["lock"]


def test_nothing_runs_on_without_its_recorder(machine):
    process, mark = start_sleepers(machine)
    os.kill(ancestry(mark)[4], signal.SIGKILL)
    assert process.wait() == 125 and "not sealed" in process.stderr.read()
    assert processes_with(mark) == []
