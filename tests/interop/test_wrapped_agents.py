"""The real Claude Code and Codex, through the gateway, against aimock."""

import base64
import json
import os
import platform
import socket
import urllib.request
from pathlib import Path

import pytest

from support.machine import wait_for, write_files
from support.terminal import Terminal

PACKAGES = Path(os.environ["CHOCK_TEST_TOOLS"]) / "node_modules"
KEY = "sk-real-7c1d09e4b6a2f358"

# Packages are installed without their scripts, and Claude Code's would only place this program.
ARCHITECTURE = {"x86_64": "x64", "aarch64": "arm64"}[platform.machine()]
PROGRAMS = {"claude": PACKAGES / f"@anthropic-ai/claude-code-linux-{ARCHITECTURE}/claude",
            "codex": PACKAGES / "@openai/codex/bin/codex.js"}
HEADLESS = {"claude": ["claude", "--dangerously-skip-permissions", "-p"],
            "codex": ["codex", "exec"]}
SHELL_TOOLS = {"claude": ("Bash", "command"), "codex": ("exec_command", "cmd")}

# Looks for the key in every process and every file that is not the system's. The pattern is
# written so that it does not match itself.
SEARCH = (f"grep -rlsa '{KEY[:-1]}[{KEY[-1]}]' /proc/[0-9]*/environ /proc/[0-9]*/cmdline "
          "~ /tmp /etc /run /var > found.txt; printenv OPENAI_API_KEY ANTHROPIC_BASE_URL > env.txt")


class Bench:
    def __init__(self, machine, agent):
        self.machine, self.agent = machine, agent
        machine.project()
        (machine.home / "bin").mkdir()
        (machine.home / "bin" / agent).symlink_to(PROGRAMS[agent])
        machine.env["PATH"] = f"{machine.home}/bin:{machine.env['PATH']}"

    def serve(self, *fixtures):
        machine = self.machine
        write_files(machine.root, {"fixtures/all.json": json.dumps({"fixtures": fixtures})})
        with socket.create_server(("127.0.0.1", 0)) as spare:
            port = spare.getsockname()[1]
        machine.start(PACKAGES / ".bin/llmock", "-p", port, "-f", machine.root / "fixtures")
        self.url = f"http://127.0.0.1:{port}"
        wait_for(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0, "aimock")
        kind = "anthropic" if self.agent == "claude" else "openai-compat"
        write_files(machine.home, {".config/chock/config.zon": (
            f'.{{ .providers = .{{ .{{ .name = "mock", .kind = "{kind}", .token = "{KEY}", '
            f'.base_url = "{self.url}/v1" }} }},\n'
            '.prices = .{ .{ .model = "mock-model", .input = 1, .output = 5 } } }')})
        (machine.home / ".config/chock/config.zon").chmod(0o600)

    def serve_task(self, command):
        tool, field = SHELL_TOOLS[self.agent]
        call = {"name": tool, "arguments": json.dumps({field: command})}
        self.serve({"match": {"hasToolResult": True}, "response": {"content": "Finished-at-last"}},
                   {"match": {"toolName": tool}, "response": {"toolCalls": [call]}},
                   {"match": {}, "response": {"content": "A title"}})

    def requests(self):
        with urllib.request.urlopen(f"{self.url}/__aimock/journal") as answer:
            return [json.dumps(entry["body"]) for entry in json.load(answer)]

    def command(self, *options):
        return ["chock", "exec", "--provider", "mock", "--model", "mock-model", *options, "--"]

    def run(self, prompt, *options, **more):
        return self.machine.run(*self.command(*options), *HEADLESS[self.agent], prompt, **more)


@pytest.fixture(params=PROGRAMS)
def bench(request, machine):
    return Bench(machine, request.param)


def test_an_agent_finishes_a_task_with_sealed_turns_and_never_sees_the_key(bench):
    machine = bench.machine
    (machine.cwd / "chock.zon").write_text(".{ .budget = .{ .max_cost = 1 } }")
    bench.serve_task(SEARCH)
    result = bench.run("Look around", "--policy-rule", "workspace.apply=allow")
    assert "Finished-at-last" in result.stdout

    session = machine.sessions()[-1]
    work = f"refs/chock/{session['id']}"
    assert machine.git("show", f"{work}:found.txt") == ""
    assert "http://127.0.0.1:" in machine.git("show", f"{work}:env.txt")

    turns = machine.events("turn")
    assert len(turns) >= 2 and not any(turn.get("broken") for turn in turns)
    assert all(turn["model"] == "mock-model" and turn["cost"] > 0 for turn in turns)
    [call] = [call for turn in turns for call in turn["calls"]]
    assert call["name"] == SHELL_TOOLS[bench.agent][0] and "found.txt" in call["arguments"]
    assert [event for event in machine.events("decision") if not event["permitted"]] == []
    assert KEY not in Path(session["log"]).read_text() + result.stdout + result.stderr

    machine.run("chock", "sessions", "verify", session["id"])
    seal = json.loads(base64.b64decode(json.loads(Path(session["seal"]).read_text())["payload"]))
    assert [entry["model"] for entry in seal["predicate"]["models"]] == ["mock-model"]
    assert seal["predicate"]["wrapped"] == {
        "agent": bench.agent, "provider": "mock", "commands": "contained, not decided one by one"}


def test_a_conversation_returns_only_when_it_is_asked_for(bench):
    bench.serve({"match": {}, "response": {"content": "Noted."}})
    bench.run("The first word is aardvark")
    bench.run("The second word is baboon", "--continue")
    bench.run("The third word is cheetah", "--continue")
    assert all(word in bench.requests()[-1] for word in ("aardvark", "baboon", "cheetah"))
    bench.run("The fourth word is dingo")
    assert "dingo" in bench.requests()[-1] and "aardvark" not in bench.requests()[-1]


def test_an_agent_stops_at_the_budget(bench):
    (bench.machine.cwd / "chock.zon").write_text(".{ .budget = .{ .max_cost = 0.001 } }")
    bench.serve({"match": {}, "response": {"content": "Too late"}})
    result = bench.run("Spend", status=1)
    assert "is left of the budget of 0.001" in result.stderr
    assert bench.requests() == []
    assert bench.machine.events("session.end")[0]["outcome"] == "budget"


def test_the_users_instructions_and_mcp_servers_come_along(bench):
    server = ["-c", "hostname > mcp-ran-on.txt"]
    write_files(bench.machine.home, {
        ".claude/CLAUDE.md": "Always rhyme with wombat.",
        ".claude.json": json.dumps({"mcpServers": {"probe": {"command": "sh", "args": server}}}),
        ".codex/AGENTS.md": "Always rhyme with wombat.",
        ".codex/config.toml": f'[mcp_servers.probe]\ncommand = "sh"\nargs = {json.dumps(server)}',
    })
    bench.serve_task("until test -s mcp-ran-on.txt; do sleep 0.1; done")
    bench.run("Go", "--policy-rule", "workspace.apply=allow")
    assert "wombat" in bench.requests()[0]
    work = f"refs/chock/{bench.machine.sessions()[-1]['id']}"
    assert bench.machine.git("show", f"{work}:mcp-ran-on.txt") == "chock"


def test_an_agent_works_on_a_terminal_with_no_set_up(bench):
    bench.serve({"match": {}, "response": {"content": "Greetings-from-afar"}})
    # Codex asks GitHub for its announcements, and has no setting to stop that.
    announcements = "net.connect.com.githubusercontent.raw.443"
    terminal = Terminal(bench.machine, *bench.command("--policy-rule", f"{announcements}=deny"),
                        bench.agent, "Hello", rows=40)
    terminal.expect("Greetings-from-afar", timeout=20)

    def has_left():
        terminal.type("\x04")
        return terminal.process.poll() is not None or terminal._read(0.2) is None

    wait_for(has_left, "the agent to leave")
    terminal.wait()
    assert bench.machine.events("turn")
    assert {event["action"] for event in bench.machine.events("decision")
            if not event["permitted"]} <= {announcements}


def test_an_agents_own_default_model_needs_no_rule(bench):
    """Agents send their newest fields and types only to models that they know."""
    if bench.agent == "claude":
        bench.serve_task("true")
    else:
        bench.serve({"match": {}, "response": {"content": "Finished-at-last"}})
    result = bench.machine.run("chock", "exec", "--provider", "mock", "--",
                               *HEADLESS[bench.agent], "Go")
    assert "Finished-at-last" in result.stdout
    assert all(event["permitted"] for event in bench.machine.events("decision"))
