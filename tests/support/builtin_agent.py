"""Running the built-in agent against the scripted model."""

import json
from pathlib import Path

import pytest

from support.machine import SOURCE
from support.model import call

WRITE = call("write_file", path="made", content="x\n")
MCP_SERVER = (SOURCE / "tests/support/mcp_server.py").read_text()


def shell(script, **more):
    return call("run_command", argv=["sh", "-c", script], **more)


def rules(*pairs, more=""):
    """A chock.zon from (action, decision[, further fields]) tuples."""
    listed = "".join(f'.{{ .action = "{action}", .decision = .{decision}, {"".join(rest)} }},'
                     for action, decision, *rest in pairs)
    return f".{{ .policy = .{{ .rules = .{{ {listed} }} }}, {more} }}\n"


def log_of(machine, session):
    [entry] = [entry for entry in machine.sessions() if entry["id"] == session]
    return [json.loads(line) for line in Path(entry["log"]).read_bytes().splitlines()]


def of_type(events, kind):
    return [event for event in events if event["type"] == kind]


class Agent:
    def __init__(self, machine, model, **settings):
        self.machine, self.model = machine, model
        model.configure(machine, **settings)

    def run(self, *steps, options=(), task="Do the task", status=0):
        """Runs one session through these steps, and returns its result object."""
        self.machine.need_project()
        self.model.script(*steps)
        result = self.machine.json("chock", "run", "--output", "json", *options, task,
                                   status=status)
        assert not self.model.steps
        assert result["status"] == status
        return result

    def results(self, *calls, options=()):
        """Makes these calls, one a turn, and returns what each gave the model."""
        self.run(*calls, "Done.", options=options)
        return self.model.requests[-1].results[-len(calls):]

    def texts(self, *calls, options=()):
        return [result.text for result in self.results(*calls, options=options)]


@pytest.fixture
def agent(machine, model):
    return Agent(machine, model)


def promise(action, decision="deny"):
    return call("restrict_self", action=action, decision=decision)


def demo_server(mode):
    """The field of a chock.zon that starts MCP_SERVER, saved as server.py."""
    command = f'.{{ "python3", "server.py", "{mode}" }}'
    return f'.mcp_servers = .{{ .{{ .name = "demo", .command = {command} }} }},'
