"""A command draws on the user's terminal, and does nothing else through it."""

import shlex
import subprocess

import pytest

from support.builtin_agent import shell
from support.machine import write_files
from support.terminal import Terminal
from support.tmux import Tmux

COPY, PASTE = "\033]52;c;Y2FuYXJ5\a", "\033]52;c;?\a"
FILE = "\033_Ga=T,t=f;L2NhbmFyeQ==\033\\"
DRAWING = "\033[1;31m✳\033[m\033[?1000;1006h\033]0;title\a\033]8;;https://example.com\033\\"


@pytest.fixture(autouse=True)
def project(machine):
    return machine.project({"all": f"<{COPY}{PASTE}{FILE}\033[21t\033[5i{DRAWING}>"})


def terminal_decisions(machine):
    return {event["action"]: event["permitted"] for event in machine.events("decision")
            if event["action"].startswith(("sandbox.clipboard", "sandbox.terminal"))}


def test_only_drawing_passes_and_the_attempts_are_named(machine):
    screen = Terminal(machine, "chock", "exec", "cat", "all").wait()
    assert f"<{DRAWING}>" in screen and "refused in this session: sandbox.clipboard (1)" in screen
    assert terminal_decisions(machine) == dict.fromkeys(
        ["sandbox.clipboard", "sandbox.clipboard_read", "sandbox.terminal_files"], False)
    assert "sandbox.clipboard_read" in machine.run("chock", "denials").stdout


def test_a_command_that_did_not_try_is_refused_nothing(machine):
    screen = Terminal(machine, "chock", "exec", "printf", f"{DRAWING}\033]7;file:///\a").wait()
    assert "refused" not in screen and terminal_decisions(machine) == {}


@pytest.mark.parametrize("action, sequence", [
    ("sandbox.clipboard", COPY), ("sandbox.clipboard_read", PASTE),
    ("sandbox.terminal_files", FILE)], ids=["copy", "paste", "file"])
def test_a_rule_allows_one_kind_and_a_ceiling_takes_it_back(machine, action, sequence):
    command = ["chock", "exec", "--policy-rule", f"{action}=allow"]
    assert f"<{sequence}{DRAWING}>" in Terminal(machine, *command, "cat", "all").wait()
    assert [name for name, passed in terminal_decisions(machine).items() if passed] == [action]
    write_files(machine.home, {
        "ceiling.zon": f'.{{ .rules = .{{ .{{ .action = "{action}", .decision = .deny }} }} }}'})
    capped = Terminal(machine, *command, "--ceiling", machine.home / "ceiling.zon", "cat", "all")
    assert f"<{DRAWING}>" in capped.wait()


@pytest.mark.parametrize("terminal_stream, target", [
    ("stdin", "/dev/tty"), ("stdout", "/dev/stdout"), ("stderr", "/dev/stderr")])
def test_one_stream_on_a_terminal_is_filtered_and_the_files_are_not(machine, terminal_stream,
                                                                    target):
    other = 2 if terminal_stream == "stdout" else 1
    with open(machine.home / "saved", "w+") as saved:
        streams = {name: saved for name in ("stdin", "stdout", "stderr") if name != terminal_stream}
        terminal = Terminal(machine, "chock", "exec", "sh", "-c",
                            f"cat all >{target}; cat all >&{other}", **streams)
        assert f"<{DRAWING}>" in terminal.wait()
    assert (machine.cwd / "all").read_text() in (machine.home / "saved").read_text()


def test_a_pipe_gets_every_byte(machine):
    terminal = Terminal(machine, "chock", "exec", "cat", "all", stdout=subprocess.PIPE)
    terminal.wait()
    assert terminal.process.stdout.read() == (machine.cwd / "all").read_text()
    assert terminal_decisions(machine) == {}


def test_a_sequence_cannot_be_split_across_writes_or_streams(machine):
    script = (r"printf '<\033'; sleep 0.1; printf ']5' >&2; sleep 0.1; "
              r"printf '2;c;Y2FuYXJ5\a>' >/dev/tty")
    assert "<>" in Terminal(machine, "chock", "exec", "sh", "-c", script).wait()


def test_a_question_never_lands_inside_a_sequence(machine):
    script = r"printf '<\033]0;unfinished'; echo work >new"
    terminal = Terminal(machine, "chock", "exec", "sh", "-c", script)
    terminal.answer("n")
    screen = terminal.wait()
    assert "<" in screen and "unfinished" not in screen


def test_the_built_in_agent_shows_no_sequence_from_a_command_or_the_model(machine, agent):
    agent.model.script(shell("cat all; cat all >&2; cat all >/dev/tty"), f"Done{COPY}\x9d")
    screen = Terminal(machine, "chock", "run", "Go").wait()
    assert "Done" in screen and not any(part in screen for part in ("\033]52", "\033_", "\x9d"))


def test_tmux_keeps_its_buffer_unless_a_rule_allows_it(machine):
    tmux = Tmux(machine)
    tmux.tmux("set", "-g", "set-clipboard", "on")
    for number, (options, kept) in enumerate(
            [("", ""), ("--policy-rule sandbox.clipboard=allow", "canary\n")]):
        tmux.enter(f"chock exec {options} printf {shlex.quote(repr(COPY)[1:-1])}; echo $?-{number}")
        tmux.expect(f"0-{number}")
        assert tmux.tmux("list-buffers", "-F", "#{buffer_sample}") == kept


@pytest.mark.parametrize("program, ready", [
    ("vim -n -u NONE -N -c 'syntax on' -c 'set mouse=a title ls=2 nu ruler' main.c", "All"),
    ("tmux -u -f /dev/null -L inner set -g status-right '' \\; "
     "new -n one 'cat main.c -' \\; split-window -h 'echo ready; cat'", "ready"),
], ids=["vim", "tmux"])
def test_a_full_screen_program_looks_as_it_does_outside(machine, program, ready):
    write_files(machine.cwd, {"main.c": '/* é ✳ */\nint main(void) { return puts("a"); }\n'})
    machine.env.update(TMUX_TMPDIR=str(machine.home), SHELL="/bin/sh")
    state = ("alternate_on", "cursor_x", "cursor_y", "keypad_cursor_flag", "mouse_any_flag")
    outside, inside = Tmux(machine), Tmux(machine)
    try:
        outside.enter(program)
        inside.enter("chock exec -- " + program)
        outside.expect(ready + "\n")
        inside.until(lambda _: (inside.screen(styled=True), inside.ask(*state)) == (
            outside.screen(styled=True), outside.ask(*state)), "the same screen")
    finally:
        machine.run("tmux", "-L", "inner", "kill-server", status=None)
