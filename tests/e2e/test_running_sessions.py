"""What a person does to a running session: chock allow, chock shell and the answer "always"."""

import getpass
import http.server
import re
import select
import socket
import struct
import subprocess
import urllib.request

import pytest

from support.builtin_agent import rules
from support.fleet import HALT, WIDE
from support.machine import serving, wait_for
from support.mid_session import start
from support.model import call
from support.terminal import Terminal

USER = getpass.getuser()


class Hello(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"hello")

    def log_message(self, *_):
        pass


class Session:
    """Its command is a shell that runs the lines that the test sends."""

    def __init__(self, machine, *options):
        self.client = machine.start("chock", "exec", *options, "--", "sh", stdin=subprocess.PIPE,
                                    stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                                    env={"SHELL": "/bin/bash"})
        assert self.run("echo ready") == "ready"
        self.id = machine.sessions()[-1]["id"]

    def run(self, line):
        self.client.stdin.write(f'echo "$( {line} 2>&1)" | tr -d "\\n"; echo\n')
        self.client.stdin.flush()
        assert select.select([self.client.stdout], [], [], 30)[0], line
        return self.client.stdout.readline().strip()

    def serve(self, port):
        self.run(f"(python3 -m http.server {port} -b 127.0.0.1 >/dev/null 2>&1 &)")
        wait_for(lambda: self.run(f"curl -s 127.0.0.1:{port}/page") == "a page", "the server")

    def finish(self):
        errors = self.client.communicate(timeout=30)[1]
        assert self.client.returncode == 0, errors
        return errors


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def open_shell(machine, *argv):
    terminal = Terminal(machine, "chock", "shell", *argv)
    terminal.expect("(sandbox) ")
    return terminal


@pytest.fixture(autouse=True)
def project(machine):
    return machine.project({"page": "a page"})


@pytest.mark.root_too
def test_a_port_is_served_with_no_restart(machine):
    session, port = Session(machine), free_port()
    session.serve(port)
    for spelling in (str(port), f":{port}"):
        said = machine.run("chock", "allow", session.id, spelling).stdout
        assert f"127.0.0.1:{port} leads" in said
    assert urllib.request.urlopen(f"http://127.0.0.1:{port}/page").read() == b"a page"
    session.finish()
    grant = next(event for event in machine.events("decision") if "person" in event)
    assert grant["action"] == f"net.serve.{port}"
    assert grant["approval"] == {"user": USER, "method": "allow", "scope": "session"}
    shown = machine.run("chock", "sessions", "show", session.id).stdout
    assert f"at the request of {USER} (allow)" in shown


def test_a_port_of_this_machine_is_reached_once_it_is_granted(machine):
    with serving(Hello) as server:
        port = server.server_port
        session = Session(machine)
        assert session.run(f"curl -s localhost:{port}") == ""
        machine.run("chock", "allow", "last", f"localhost:{port}")
        assert session.run(f"curl -s localhost:{port}") == "hello"
        refused = machine.run("chock", "allow", "last", str(port), status=1).stderr
        assert "not published" in refused and "in use" in refused


def test_a_host_is_granted_by_its_name(machine, world):
    world.serve(443)
    world.serve(8080)
    session = Session(machine)
    for host, url in [("Web.Example.test", "https://web.example.test/"),
                      ("web.example.test:8080", "http://web.example.test:8080/")]:
        assert session.run(f"curl -s {url}") == ""
        machine.run("chock", "allow", session.id, f"host:{host}")
        assert session.run(f"curl -s {url}") == "hello"
    assert session.run("curl -s http://other.example.test:8080/") == ""


def test_refusals_suggest_a_grant_while_it_would_work(machine):
    with serving(Hello) as server:
        action = f"net.connect.localhost.{server.server_port}"
        session = Session(machine, "--policy-rule", f"{action}=ask")
        fetch = f"curl -s localhost:{server.server_port}"
        assert session.run(fetch) == ""
        command = f"chock allow {session.id} {action}"
        assert command in machine.run("chock", "denials").stdout
        machine.run(*command.split())
        assert session.run(fetch) == "hello"
        assert command in session.finish()
    assert "chock allow" not in machine.run("chock", "denials").stdout


def test_a_grant_answers_the_question_that_is_open(machine):
    terminal = Terminal(machine, "chock", "exec", "--policy-rule", "exec.path.*=ask",
                        "--", "sh", "-c", "echo it $0", "ran")
    terminal.expect("[N]o: ")
    machine.run("chock", "allow", "last", "sh")
    assert "it ran" in terminal.wait()


@pytest.mark.parametrize("asked, refusal", [
    ("paste.example.com", "That file is a ceiling"),
    ("4000", "That file is a ceiling"),
    ("program:curl", "Leave that flag out"),
    ("git.fetch", "cannot stand in for the reviewer"),
    ("sandbox.ptrace", "decided when a session starts"),
    ("mcp.demo.network", "decided when a session starts"),
    ("workspace.apply", "never in advance"),
    ("192.0.2.7", "cannot be given a route"),
    ("*.example.com", "one host is needed"),
    ("net.connect.com.example", "host and a port"),
    ("70000", "not a port"),
])
def test_what_cannot_be_granted_says_why(machine, tmp_path, asked, refusal):
    (tmp_path / "ceiling.zon").write_text(""".{ .rules = .{
        .{ .host = "paste.example.com", .decision = .deny },
        .{ .action = "net.serve.*", .decision = .deny },
    } }""")
    session = Session(machine, "--ceiling", str(tmp_path / "ceiling.zon"),
                      "--policy-rule", "program:curl=deny",
                      "--policy-rule", "git.fetch=agent_review")
    result = machine.run("chock", "allow", session.id, asked, status=1)
    assert refusal in result.stderr and result.stdout == ""


def test_a_request_that_is_garbled_harms_nothing(machine):
    session = Session(machine)
    [path] = machine.root.rglob("approve.sock")
    for body in (b"{", b'{"type": "other"}', b'{"type": "allow"}',
                 b'{"type": "allow", "action": "call."}',
                 b'{"type": "allow", "action": "mcp.a.tool"}'):
        with socket.socket(socket.AF_UNIX) as client, pytest.MonkeyPatch.context() as patch:
            patch.chdir(path.parent)
            client.connect(path.name)
            client.sendall(struct.pack(">I", len(body)) + body)
            assert b'"error"' in client.makefile("rb").read()
    assert session.run("echo alive") == "alive"


@pytest.mark.root_too
def test_the_shell_shares_files_and_loopback(machine):
    session = Session(machine)
    session.serve(8000)
    session.run("echo from the agent | tee /tmp/note")
    terminal = open_shell(machine)
    terminal.type("cat /tmp/note; curl -s 127.0.0.1:8000/page; "
                  "echo mine >made; stty size </dev/tty\n")
    for words in ("from the agent", "a page", "24 100"):
        terminal.expect(words)
    terminal.resize(31, 77)
    terminal.type("until stty size | grep 77; do sleep 0.05; done; exit 7\n")
    assert "31 77" in terminal.wait(7)
    assert terminal.modes() == terminal.modes_before
    assert session.run("cat made") == "mine"
    agents, persons = machine.events("call.start")
    assert "person" not in agents and persons["person"] == {"user": USER, "method": "shell"}


def test_the_agent_cannot_reach_the_persons_terminal(machine):
    session = Session(machine)
    session.run("echo 'echo planted' | tee ~/.bashrc")
    terminal = open_shell(machine, session.id)
    assert session.run("ls /dev/pts") == "ptmx"
    assert session.run("grep -l 'nor[c]' /proc/[0-9]*/cmdline") == ""
    terminal.type(r"printf '\033]52;c;eA==\007'; exit" + "\n")
    screen = terminal.wait()
    assert "planted" not in screen and "\x1b]52" not in screen


def test_the_shell_ends_with_the_session_or_its_terminal(machine):
    session = Session(machine)
    first, second = open_shell(machine), open_shell(machine)
    first.process.kill()
    wait_for(lambda: machine.events("call.end"), "the first shell to end")
    session.finish()
    assert "the session has ended" in second.wait(137)
    assert len(machine.events("call.end")) == 3 and machine.sessions()[-1]["status"] == "sealed"
    assert "not running" in machine.run("chock", "shell", session.id, status=1).stderr


def test_the_shell_is_decided_like_any_program(machine):
    Session(machine, "--policy-rule", "exec.path.*=deny", "--policy-rule", "program:sh=allow",
            "--policy-rule", "program:dash=allow")
    assert "exec.path.bash is denied" in Terminal(machine, "chock", "shell").wait(1)
    assert "needs a terminal" in machine.run("chock", "shell", status=1).stderr


def test_a_halt_ends_the_shell(fleet):
    device = fleet.device_under(WIDE)
    client = start(device, "exec", "--", "sh", "-c", "echo ready; cat")
    assert client.stdout.readline() == "ready\n"
    terminal = open_shell(device.machine)
    fleet.publish(HALT, "--yes")
    assert "the session has ended" in terminal.wait(137)


def test_a_wrapped_agents_session_takes_both(machine, model):
    model.configure(machine)
    session, port = Session(machine, "--provider", "test"), free_port()
    terminal = open_shell(machine)
    terminal.type(f"python3 -m http.server {port} -b 127.0.0.1\n")
    terminal.expect("Serving HTTP")
    machine.run("chock", "allow", session.id, port)
    assert urllib.request.urlopen(f"http://127.0.0.1:{port}/page").read() == b"a page"


def test_the_built_in_agents_session_takes_both(machine, project, agent):
    (project / "chock.zon").write_text(rules(("exec.path.cat", "ask")))
    read = call("run_command", argv=["cat", "/tmp/note"])

    def step_in(request):
        terminal = open_shell(machine)
        terminal.type("echo from the person >/tmp/note; exit\n")
        terminal.wait()
        machine.run(*request.results[-1].text.split("grant it: ")[1].split()[:4])
        return read

    agent.run(read, step_in, "Done.")
    assert "from the person" in agent.model.requests[-1].results[-1].text


PUSH = '.{ .action = "git.push", .tool = "run_command", .decision = .allow },'
OLD = '.{ .program = "nc", .decision = .deny }'
LAID_OUT = f"""// Naïve 🙂 .{{
.{{
\t.policy = .{{ .rules = .{{ // Why.
+\t\t{PUSH}
\t\t// Never.
\t\t{OLD}
\t}} }},
}}"""
FRESH = f"""    .policy = .{{
        .rules = .{{
            {PUSH}
        }},
    }},
"""


def before_and_after(text, encoding="utf-8", newline="\n", mark=""):
    """A line that starts with + is the one that is added."""
    lines = text.split("\n")
    return [(mark + newline.join(kept)).encode(encoding) for kept in (
        [line for line in lines if line[:1] != "+"], [line.removeprefix("+") for line in lines])]


def push(machine, *options):
    return Terminal(machine, "chock", "exec", *options, "--",
                    "git", "push", "--dry-run", ".", "HEAD")


@pytest.mark.parametrize("before, after", [
    (None, f".{{\n{FRESH}}}\n".encode()),
    (b".{\n    .deny_read = .{},\n}\n", f".{{\n{FRESH}    .deny_read = .{{}},\n}}\n".encode()),
    (f'\ufeff.{{.deny_read=.{{"é🙂"}},.policy=.{{.rules=.{{{OLD}}}}}}}'.encode(),
     f'\ufeff.{{.deny_read=.{{"é🙂"}},.policy=.{{.rules=.{{ {PUSH}{OLD}}}}}}}'.encode()),
    before_and_after(LAID_OUT),
    before_and_after(LAID_OUT, newline="\r"),
    before_and_after(LAID_OUT, "utf-16-le", "\r\n", "\ufeff"),
    before_and_after(LAID_OUT, "utf-16-be", "\n", "\ufeff"),
], ids=["absent", "no rules", "one line", "tabs", "cr", "utf-16-le", "utf-16-be"])
def test_always_adds_one_rule_and_keeps_the_rest(machine, project, before, after):
    file = project / "chock.zon"
    if before is not None:
        file.write_bytes(before)
        file.chmod(0o640)
    terminal = push(machine)
    terminal.answer("a")
    assert PUSH in re.sub(r"\x1b\[0m|\n  \| ", "", terminal.wait())
    assert file.read_bytes() == after and (before is None or file.stat().st_mode & 0o777 == 0o640)
    assert machine.events("decision")[-1]["approval"]["always"]
    assert "Allow?" not in push(machine).wait()


@pytest.mark.parametrize("where", ["ceiling", "flag"])
def test_always_is_not_offered_where_a_rule_would_not_help(machine, project, tmp_path, where):
    (tmp_path / "ceiling.zon").write_text(
        '.{ .rules = .{.{ .action = "git.*", .decision = .ask }} }')
    terminal = push(machine, *{"ceiling": ["--ceiling", str(tmp_path / "ceiling.zon")],
                               "flag": ["--policy-rule", "git.push=ask"]}[where])
    terminal.answer("a")
    terminal.answer("n")
    assert "[a]lways" not in terminal.wait(126) and not (project / "chock.zon").exists()


@pytest.mark.parametrize("is_later", [True, False])
@pytest.mark.parametrize("is_tracked", [True, False])
def test_the_work_still_lands_after_always(machine, project, is_tracked, is_later):
    if is_tracked:
        (project / "chock.zon").write_text(rules(("net.serve.*", "deny")))
        machine.git("add", ".")
        machine.git("commit", "-m", "Add a policy")
    terminal = Terminal(machine, "chock", "exec", "--", "git", "push", "--dry-run",
                        "--receive-pack", "touch made; git receive-pack", ".", "HEAD")
    terminal.expect("[N]o: ")
    assert "[a]lways" in machine.run("chock", "approve", input="always\n").stderr
    terminal.expect("workspace.apply")
    terminal.answer("n" if is_later else "y")
    assert "lways" not in terminal.wait().split("workspace.apply", 1)[1]
    if is_later:
        machine.run("chock", "apply", "last", "--yes")
    assert (project / "made").exists() and PUSH in (project / "chock.zon").read_text()
