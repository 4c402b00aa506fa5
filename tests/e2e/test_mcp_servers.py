"""MCP servers: in the sandbox, through the gate, and never trusted."""

import signal

import pytest

from support.builtin_agent import MCP_SERVER, demo_server, rules
from support.machine import wait_for
from support.model import call

ALLOW = ("mcp.demo.tool.*", "allow")


def ready(machine, model, mode="earlier", pairs=(ALLOW,), more=""):
    policy = rules(*pairs, more=demo_server(mode) + more)
    machine.project({"server.py": MCP_SERVER, "chock.zon": policy})
    return model.configure(machine)


def act(how, **more):
    return call("mcp__demo__act", how=how, **more)


def offered(model):
    return [name for name in model.requests[0].tools if name.startswith("mcp__")]


@pytest.mark.parametrize("mode", ["modern", "slow", "earlier", "deaf", "fragile"])
def test_a_call_is_decided_and_recorded_under_either_handshake(machine, model, mode):
    ready(machine, model, mode).script(call("mcp__demo__echo", n=1), "Done.")
    machine.run("chock", "run", "Echo")
    assert model.results[0].text == 'echo got {"n": 1}'
    steps = [event["type"] for event in machine.events()
             if event["type"].startswith("mcp.") or event.get("action") == "mcp.demo.tool.echo"]
    assert steps == ["mcp.server", "decision", "mcp.call", "mcp.result"]
    started = [event for event in machine.events("call.start") if event["tool"] == "mcp_server"]
    ended = {event["call"]: event for event in machine.events("call.end")}
    assert ended[started[-1]["call"]]["status"] == 0


def test_awkward_names_stay_distinct_and_rules_use_the_real_ones(machine, each_model):
    ready(machine, each_model, pairs=[ALLOW, ("mcp.demo.tool.a%2Eb", "deny")]).script(
        lambda request: [call(name) for name in offered(each_model)[1:4]], "Done.")
    assert "2 tools of the MCP server demo are left out" in machine.run("chock", "run", "Go").stderr
    dotted, plain, long = (result.text for result in each_model.results)
    assert "is denied" in dotted and plain == "a_b got {}" and long == "x" * 128 + " got {}"


def test_a_tool_that_no_rule_grants_is_not_called(machine, model):
    ready(machine, model, pairs=()).script(call("mcp__demo__echo"), "Done.")
    machine.run("chock", "run", "Echo")
    assert model.results[0].is_error and not machine.events("mcp.call")


def test_a_hook_can_name_every_tool_of_a_server(machine, model):
    hooks = ('.hooks = .{ .{ .name = "no", .on = "tool.before", .tool = "mcp.demo.*", '
             '.run = .{"false"}, .output = "refuse" } },')
    ready(machine, model, more=hooks).script(call("mcp__demo__echo"), "Done.")
    machine.run("chock", "run", "Echo")
    assert "The hook no refused" in model.results[0].text and not machine.events("mcp.call")


@pytest.mark.parametrize("mode, options, words", [
    ("future", [], "revision 2099-01-01"),
    ("endless", [], "more than 64 pages"),
    ("earlier", ["--policy-rule", "exec.path.python3=deny"], "is denied"),
])
def test_a_server_that_cannot_be_used_is_left_out(machine, model, mode, options, words):
    ready(machine, model, mode).script("Done.")
    errors = machine.run("chock", "run", *options, "Go").stderr
    assert "the MCP server demo is left out" in errors and words in errors
    assert not offered(model)


def test_whatever_a_server_says_becomes_a_bounded_result(machine, model):
    ways = ["fail", "long", "flood", "noise", "mixed", "ask", "input", "die", "fail"]
    ready(machine, model).script([act(how) for how in ways], "Done.")
    machine.run("chock", "run", "Go")
    fail, long, flood, noise, mixed, ask, wants_input, die, dead = model.results
    assert (fail.text, fail.is_error) == ("No.", True)
    assert long.text.startswith("éé") and len(long.text.encode()) < 66000
    assert flood.is_error and "more than 16777216 bytes" in flood.text
    assert noise.text == "a\ufffdb"
    assert mixed.text == '[Content of type image/png is not shown.]\n{"n":1}'
    assert '"id":"p","result":{}' in ask.text and '"code":-32601' in ask.text
    assert wants_input.is_error and "wants more input" in wants_input.text
    assert "Out of cheese" in die.text and "ended with status 1" in dead.text


def test_a_server_is_in_the_sandbox_and_in_a_network_of_its_own(machine, model):
    canary = machine.home / "canary"
    canary.write_text("outside")
    ready(machine, model).script(act("look", path=str(canary)),
                                 call("run_command", argv=["readlink", "/proc/self/ns/net"]),
                                 "Done.")
    machine.run("chock", "run", "Look")
    seen, network = model.results[0].text.split()
    assert seen == "False"
    assert "net:[" in model.results[1].text and network not in model.results[1].text


def test_an_interrupt_ends_a_server_that_will_not_stop(machine, model):
    ready(machine, model).script(act("hang"))
    process = machine.start("chock", "run", "Go")
    wait_for(lambda: model.requests and machine.events("mcp.call"), "the call")
    process.send_signal(signal.SIGINT)
    assert process.wait(10) == 3
    machine.run("chock", "sessions", "verify", "last")
