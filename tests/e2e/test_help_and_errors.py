"""Help, errors and tables read alike in the four programs. The commands come from --help."""

import functools
import json
import os
import re
import signal
import subprocess
import threading

import pytest

from support.builtin_agent import shell
from support.fleet import CEILING
from support.machine import PROGRAMS
from support.model import Reply, call
from support.terminal import Terminal

each_program = pytest.mark.parametrize(
    "program", ["chock", "chock-agentd", "chock-policyd", "chockctl"])

ORGANISATION = "Only the organisation can change this"
PROJECT = "The project can change that rule"


class Command:
    def __init__(self, *words):
        self.words = words
        self.help = subprocess.run([PROGRAMS / words[0], *words[1:], "--help"], check=True,
                                   capture_output=True, text=True).stdout
        self.summary = self.help.split("\n")[0].split(": ", 1)[1]
        self.children = self.section("Commands")
        self.options = self.section("Options")
        usage = re.search(rf"^  {' '.join(words)} \[options\](.*)", self.help, re.M)
        self.needs_more = (not usage or re.match(r" [^[]", usage[1])
                           or "(required)" in self.help)

    def section(self, title):
        body = re.search(rf"^{title}:\n((?:  .*\n)+)", self.help, re.M)
        return dict(re.findall(r"^  (\S+).*?  +(\S.*)", body[1], re.M)) if body else {}


@functools.cache
def commands_of(*words):
    command = Command(*words)
    return [command, *(each for name in command.children for each in commands_of(*words, name))]


def mistype(word):
    return word + word[-1]


def refusal(machine, command, *more):
    """What a bad command line prints, which has the same form everywhere."""
    result = machine.run("sh", "-c", '"$@" </dev/null', "sh", *command.words, *more, status=None)
    assert result.returncode in (1, 2, 125) and not result.stdout, (command.words, more)
    assert result.stderr.startswith(f"{command.words[0]}: error: "), result.stderr
    assert result.stderr.endswith(f"See '{' '.join(command.words)} --help'.\n"), result.stderr
    return result.stderr


@each_program
def test_help_is_worded_alike_and_fits_a_terminal(machine, program):
    assert len(commands_of(program)) > 3
    for command in commands_of(program):
        for text in [command.summary, *command.options.values()]:
            assert not re.match(r"[A-Z][a-z]", text) and not text.endswith("."), command.words
        assert {"--help", "--version"} <= set(command.options)
        assert "--json" in command.options or not command.summary.startswith("list"), command.words
        assert "`" not in command.help, command.words
        shown = Terminal(machine, *command.words, "--help", columns=80, env={"NO_COLOR": "1"})
        assert shown.wait().split() == command.help.split()
        assert max(map(len, shown.text.split("\n"))) <= 80, shown.text


@each_program
def test_a_mistyped_command_or_option_gets_a_suggestion(machine, program):
    for command in commands_of(program):
        for word in [*command.children, next(iter(command.options))]:
            if mistype(word) not in [*command.children, *command.options]:
                assert f"Did you mean '{word}'?" in refusal(machine, command, mistype(word))
        if command.needs_more:
            refusal(machine, command)
    assert r"unknown option '--\x1b[2J'" in refusal(machine, commands_of(program)[0], "--\033[2J")


@pytest.mark.parametrize("line, words", [
    ("chock verify last", "Did you mean 'sessions verify'?"),
    ("chock sess", "Did you mean 'sessions'?"),
    ("chock sessions list", "Did you mean just 'chock sessions'?"),
    ("chock sessions k3j4h5", "has: show, verify"),
    ("chock repair the tests", "chock run TASK"),
    ("chock --model m run", "A command goes before its options"),
    ("chock apply -y last", "Did you mean '--yes'?"),
    ("chock policy", "a command is needed: check, explain"),
])
def test_a_near_miss_is_put_right(machine, line, words):
    assert words in machine.run(*line.split(), status=2).stderr


@each_program
def test_help_and_version_work_as_words(machine, program):
    last = commands_of(program)[-1]
    assert machine.run(program, "help", *last.words[1:]).stdout == last.help
    assert machine.run(program, "version").stdout == machine.run(program, "--version").stdout


def columns_line_up(table):
    """Whether a blank gutter runs down the whole table between each two headings."""
    heading, *rows = table.split("\n\n")[0].splitlines()
    gaps = [range(*gap.span()) for gap in re.finditer(r"(?<=\S)  +", heading)]
    return all(any(all(not row[place:place + 2].strip() for row in rows) for place in gap[:-1])
               for gap in gaps)


def test_every_listing_is_an_aligned_table_or_json_with_no_escapes(fleet, model):
    device = fleet.device_under(CEILING, "--owner", "someone.with.a.long.name@example.com")
    model.configure(device.machine, price=(1000, 1000)).script(Reply("Hi.", usage=(123456, 1)))
    device.machine.run("chock", "run", "Say hello")
    device.session()
    tables = []
    for machine, program in [(device.machine, "chock"), (fleet.admin, "chockctl"),
                             (fleet.admin, "chock-policyd")]:
        for command in commands_of(program):
            if command.needs_more or not re.match("list|total|show", command.summary):
                continue
            result = machine.run(*command.words)
            assert result.stdout or result.stderr, command.words
            assert "\033" not in result.stdout + result.stderr
            json.loads(machine.run(*command.words, "--json").stdout)
            if re.match(r"[A-Z]+  [A-Z ]+\n", result.stdout):
                assert columns_line_up(result.stdout), result.stdout
                tables.append(" ".join(command.words))
    assert {"chock sessions", "chock usage", "chockctl devices", "chockctl acts"} <= set(tables)
    assert not columns_line_up("A  B\nlonger  1\n")
    heading, row, _ = device.machine.run("chock", "usage").stdout.splitlines()
    assert heading.index("OUTPUT") + len("OUTPUT") == re.search(r"123456 +1", row).end()


def test_errors_say_what_to_do_next(fleet, machine):
    fleet.publish()
    machine.project()
    for where, line, words in [
        (machine, "chock sessions show last", "chock exec -- CMD"),
        (machine, "chock diff last", "'chock sessions' lists"),
        (machine, "chock approve", "chock apply last"),
        (machine, "chock exec -- nothing-like-it", ".read_paths"),
        (machine, "chock exec -- git push", "--approval-timeout"),
        (machine, "chock run Hello", "chock login --provider"),
        (machine, "chock login --provider antropic", "Did you mean anthropic?"),
        (machine, "chock-agentd enroll --state state", "'chockctl invite' prints"),
        (machine, "chockctl init --org example", "the file 'claim'"),
        (machine, f"chock-policyd serve --state s --listen {fleet.server.authority}", "--listen"),
        (fleet.admin, "chockctl revoke nothing", "'chockctl devices' lists"),
        (fleet.admin, "chockctl rollback 9", "'chockctl releases' lists"),
        (fleet.admin, "chockctl tokens revoke nothing", "'chockctl tokens' lists"),
        (fleet.admin, "chockctl invites revoke nothing", "'chockctl invites' lists"),
        (fleet.admin, f"chockctl devices --pin {'A' * 43}=", "get the pin from"),
    ]:
        result = where.run(*line.split(), status=None)
        assert result.returncode != 0 and words in result.stderr, (line, result.stderr)
    fleet.server.stop()
    assert "Check that chock-policyd runs" in fleet.ctl("devices", status=1).stderr


SETTINGS = """.{
    .deny_read = .{ "secret" },
    .deny_write = .{ "other",
                     "README" },
    .subagents = .{ .max_width = 0 },
    .budget = .{ .max_cost = 50.0 },
    .limits = .{ .processes = 20 },
}"""


@pytest.mark.parametrize("file, who", [("chock.zon", PROJECT), ("org.zon", ORGANISATION)])
def test_a_setting_that_refuses_is_named_with_its_line_and_who_can_change_it(
        request, machine, model, file, who):
    if file == "org.zon":
        fleet = request.getfixturevalue("fleet")
        prices = '.prices = .{.{ .model = "test-model", .input = 1000, .output = 1000 }} }'
        fleet.publish(SETTINGS[:-1] + prices)
        machine = fleet.device().machine
    # Where both say the same, changing the project's would not help.
    machine.project({"chock.zon": SETTINGS, "secret": "x"}, name="guarded")
    model.configure(machine, price=(1000, 1000)).script(Reply(
        call("read_file", path="secret"), call("write_file", path="README", content="x"),
        call("spawn_agent", task="Help"), shell("for n in $(seq 40); do sleep 9 & done; wait"),
        call("write_file", path="chock.zon", content="x"), usage=(49000, 1)))
    said = machine.run("chock", "run", "Try", status=7).stderr
    for setting, line in [('deny_read "secret"', 2), ('deny_write "README"', 4),
                          ("subagents.max_width", 5), ("budget.max_cost", 6),
                          ("limits.processes", 7)]:
        assert f"The rule is .{setting} ({file}:{line}). {who}" in said
    assert "No session may change a chock.zon" in said
    landing = machine.run("chock", "exec", "--policy-rule", "workspace.apply=allow", "--", "sh",
                          "-c", "echo x >other; echo x >secret").stderr
    assert f'The rule is .deny_write "other" ({file}:3). {who}' in landing


def test_a_rule_that_refuses_is_named_wherever_it_bites(fleet):
    fleet.publish('.{ .rules = .{\n.{ .action = "exec.path.id", .decision = .deny } } }')
    machine = fleet.device().machine
    for said in [machine.run("chock", "exec", "--", "id", status=126).stderr,
                 Terminal(machine, "chock", "exec", "--", "sh", "-c", "id").wait(127),
                 machine.run("chock", "denials").stdout,
                 machine.run("chock", "policy", "explain", "exec.path.id").stdout]:
        assert f"(org.zon:2). {ORGANISATION}" in said


def test_a_slow_server_shows_progress_on_a_terminal_only(fleet):
    os.kill(fleet.server.process.pid, signal.SIGSTOP)
    piped = fleet.admin.start("chockctl", "tokens", stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    terminal = Terminal(fleet.admin, "chockctl", "tokens")
    terminal.expect(f"waiting for https://{fleet.server.authority} (1 s)")
    os.kill(fleet.server.process.pid, signal.SIGCONT)
    assert re.search(r"\0338\033\[K\033\[1mNAME", terminal.wait())
    assert piped.communicate()[1] == ""


def test_a_slow_model_shows_progress(machine, model):
    machine.project()
    seen = threading.Event()
    model.configure(machine).script(lambda _: seen.wait(60) and "Late.")
    terminal = Terminal(machine, "chock", "run", "Wait")
    terminal.expect("waiting for the model")
    seen.set()
    assert "\033[KLate." in terminal.wait()
