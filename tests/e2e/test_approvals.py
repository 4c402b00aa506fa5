"""Questions: who may answer, what counts as an answer, and what the log says of it."""

import getpass
import subprocess
import time

import pytest

from support.machine import wait_for
from support.terminal import Terminal

ASK = ["chock", "exec", "--policy-rule", "exec.path.printf=ask"]
COMMAND = ["--", "printf", "it %s", "ran"]


@pytest.fixture(autouse=True)
def project(machine):
    return machine.project({"chock.zon": """.{ .policy = .{ .rules = .{
        .{ .action = "exec.path.echo", .decision = .ask, .reason = "Echoes are loud." },
    } } }"""})


def decision(machine):
    return machine.events("decision")[-1]


@pytest.mark.root_too
@pytest.mark.parametrize("keys, scope", [("y", "once"), ("S", "session"), ("what\nyes", "once")])
def test_yes_on_the_terminal(machine, keys, scope):
    terminal = Terminal(machine, "chock", "exec", "echo", "two words", "it ran")
    terminal.answer(keys)
    screen = terminal.wait()
    for words in ("exec.path.echo", "echo 'two words'", "Echoes are loud. (chock.zon:2)",
                  "agent main", "two words it ran\n"):
        assert words in screen
    assert decision(machine)["approval"] == {
        "user": getpass.getuser(), "method": "terminal", "scope": scope}


@pytest.mark.parametrize("keys, refusal", [
    ("n\n", "the answer was no"), ("\n", "the answer was no"), ("y\x03", "interrupted"),
    ("\x04", "interrupted")])
def test_anything_else_is_no(machine, keys, refusal):
    terminal = Terminal(machine, *ASK, *COMMAND)
    terminal.expect("[N]o: ")
    terminal.type(keys)
    assert "it ran" not in terminal.wait(126)
    assert not decision(machine)["permitted"] and refusal in decision(machine)["refusal"]


def test_without_a_terminal_it_is_refused_at_once(machine):
    result = machine.run(*ASK, *COMMAND, input="y\n", status=126, timeout=30)
    assert result.stdout == "" and "no terminal" in result.stderr


def test_what_was_typed_before_the_question_does_not_answer_it(machine):
    terminal = Terminal(machine, "sh", "-c", 'read go; exec "$@"', "sh", *ASK,
                        "--approval-timeout", "1s", *COMMAND)
    terminal.type("go\ny\ny\n")
    assert "it ran" not in terminal.wait(126)
    assert decision(machine)["refusal"] == "nobody answered in time"


@pytest.mark.parametrize("requirement", ["agent_review", "agent_then_human"])
def test_a_person_cannot_stand_in_for_a_reviewer(machine, requirement):
    screen = Terminal(machine, "chock", "exec", "--policy-rule", f"exec.path.printf={requirement}",
                      *COMMAND).wait(126)
    assert "no reviewer" in screen and "Allow?" not in screen


def test_an_agents_text_cannot_move_the_cursor_or_fake_a_prompt(machine):
    fake = "chock: approval needed"
    hostile = [f"\x1b[2A\x1b]0;title\x07\x9b2J\r\n{fake}\u202e"]
    hostile += ["-" * width + fake for width in range(40)]
    terminal = Terminal(machine, "chock", "exec", "echo", *hostile, columns=40,
                        env={"NO_COLOR": "1"})
    terminal.expect("[N]o: ")
    quoted = terminal.text.split(fake + "\n", 1)[1].split("\nalways: ")[0]
    assert all(line.startswith("  | ") and len(line) < 40 and line.isprintable()
               for line in quoted.splitlines())
    assert "\\x1b[2A" in quoted
    terminal.type("n\n")
    terminal.wait(126)


@pytest.mark.parametrize("answer, status", [("y\n", 0), ("n\n", 126), ("", 126)])
def test_chock_approve_answers_a_session_with_no_terminal(machine, answer, status):
    session = machine.start(*ASK, "--approval-timeout", "60s", *COMMAND, stderr=subprocess.PIPE)
    assert "chock approve" in session.stderr.readline()
    assert "exec.path.printf" in machine.run("chock", "approve", input=answer).stderr
    assert session.wait() == status
    assert decision(machine).get("approval", {}).get("method") == (None if status else "approve")


def test_the_first_answer_withdraws_the_question_elsewhere(machine):
    first = Terminal(machine, *ASK, *COMMAND)
    first.expect("[N]o: ")
    second = Terminal(machine, "chock", "approve", machine.sessions()[0]["id"])
    second.answer("y")
    assert "answered on another terminal)\nit ran" in first.wait()
    assert "has ended" in second.wait()
    assert "no session" in machine.run("chock", "approve", status=1).stderr


def test_padding_cannot_hide_the_end_of_a_command(machine):
    terminal = Terminal(machine, "chock", "exec", "echo", "-" * 5000, "END", columns=6000)
    terminal.expect("show the [d]etails")
    terminal.type("d\n")
    terminal.expect("- END")
    terminal.type("n\n")
    terminal.wait(126)


ASKS_FOR_A_PORT = ["--policy-rule", "net.connect.localhost.9=ask", "--"]


def test_the_rest_of_a_word_that_was_meant_for_the_command_is_no_answer(machine):
    terminal = Terminal(machine, "chock", "exec", *ASKS_FOR_A_PORT, "bash", "-c",
                        "read -n 1 -p ready; curl -s localhost:9; true")
    terminal.expect("ready")
    terminal.type("l")
    terminal.answer("s")
    terminal.expect("not taken as an answer")
    time.sleep(1.5)
    terminal.answer("n")
    terminal.wait()
    assert decision(machine)["refusal"] == "the answer was no"


def test_piped_output_waits_while_a_question_is_open(machine):
    terminal = Terminal(machine, "sh", "-c", '"$@" | cat', "sh", "chock", "exec", *ASKS_FOR_A_PORT,
                        "sh", "-c", "curl -s localhost:9 & until test -e go; do sleep 0.05; done;"
                        " echo painted; touch written; wait")
    terminal.expect("[N]o: ")
    [tree] = machine.home.glob(".local/state/chock/workspaces/*/work/*/tree")
    (tree / "go").touch()
    wait_for((tree / "written").exists, "the output")
    time.sleep(0.3)
    terminal.type("n\n")
    terminal.expect("painted")
    assert "[N]o: n\n" in terminal.text.partition("painted")[0]
