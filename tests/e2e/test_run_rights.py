"""Promises, subagents and the reviewer: an agent's rights only narrow."""

import hashlib
import http.server
import json
from pathlib import Path

import pytest

from support.builtin_agent import WRITE, Agent, log_of, of_type, promise, rules, shell
from support.machine import serving, wait_for
from support.model import Failure, Reply, call
from support.running_session import predicate
from support.terminal import Terminal

YES = '{"approved": true, "reason": "It is needed."}'


def spawn(kind="helper"):
    return call("spawn_agent", task="Help", kind=kind)


@pytest.fixture
def service():
    """A server on loopback: the command that fetches from it, and the action for that."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nserved")

    with serving(Handler) as server:
        yield (["curl", "-s", f"http://localhost:{server.server_port}/"],
               f"net.connect.localhost.{server.server_port}")


def test_a_promise_binds_the_next_call_and_cannot_be_lifted(machine, agent):
    agent.run([promise("call.write_file"), WRITE], promise("call.write_file", "allow"),
              promise("call.write_file", "agent_review"), promise("call.*x"),
              promise("a=allow\nb"), WRITE, spawn(), WRITE, "Refused.", "Done.")
    made, first, lifted, wider, odd, odder, second, child, _ = agent.model.results
    assert not made.is_error and not wider.is_error
    assert lifted.is_error and odd.is_error and odder.is_error
    assert all("cannot be lifted" in each.text for each in (first, second, child))
    for _ in range(2):
        assert "cannot be lifted" in agent.texts(WRITE, options=["--continue"])[0]
    assert "cannot be lifted" in agent.texts(WRITE, options=["--continue", "--from-turn", "0"])[0]
    assert not agent.results(WRITE)[0].is_error


def test_a_promise_about_the_provider_stops_the_next_request(machine, agent):
    assert agent.run(promise("provider.*"), status=3)["outcome"] == "refused"
    agent.run(options=["--continue"], status=3)


def test_a_promise_ends_an_approval_for_the_session(machine, agent):
    machine.project({"chock.zon": rules(("call.glob", "ask"))})
    glob = call("glob", pattern="*")
    agent.model.script(glob, glob, promise("call.glob", "ask"), glob, "Done.")
    terminal = Terminal(machine, "chock", "run", "Go")
    terminal.answer("s")
    terminal.answer("n")
    terminal.wait()
    assert [each.is_error for each in agent.model.results] == [False, False, False, True]


def test_the_network_follows_kinds_promises_and_the_background_setting(machine, agent, service):
    argv, action = service
    machine.project({"chock.zon": rules(
        (action, "allow"), (action, "deny", '.agent_kind = "offline"')).replace(
            ".rules", ".net = .{ .background = .none }, .rules")})
    fetch = call("run_command", argv=argv)
    agent.run(fetch, spawn("offline"), fetch, "No.", spawn("online"), fetch, "Yes.",
              call("run_command", argv=argv, background=True),
              call("read_output", id=1, wait_ms=9000), promise("net.*"), fetch, "Done.")
    fetches = [each.text for each in agent.model.results if "exit status" in each.text]
    assert ["served" in text for text in fetches] == [True, False, True, False, False]


def test_a_subagent_has_a_linked_log_and_shares_the_files(machine, agent):
    agent.model.configure(machine, price=(10, 0))
    result = agent.run(spawn(), [WRITE, promise("call.read_file")], "I wrote it.",
                       call("read_file", path="made"), "Done.")
    *_, answer, read = agent.model.results
    assert answer.text == "I wrote it." and read.text == "1\tx\n"
    assert agent.model.requests[1].prompts == ["Help"]
    assert result["cost"] == pytest.approx(0.005) and result["turns"] == 3

    parent, child = machine.sessions()
    lines = {each["id"]: Path(each["log"]).read_bytes().splitlines() for each in (parent, child)}
    parent_log, child_log = log_of(machine, parent["id"]), log_of(machine, child["id"])
    [begun] = of_type(parent_log, "subagent.start")
    assert child_log[0]["parent"] == {
        "session": parent["id"], "relation": "subagent",
        "head": hashlib.sha256(lines[parent["id"]][begun["seq"]]).hexdigest()}
    assert predicate(parent)["subagents"] == [{
        "session": child["id"], "outcome": "finished",
        "head": hashlib.sha256(lines[child["id"]][-1]).hexdigest()}]
    assert {each["agent_kind"] for each in of_type(child_log, "decision")} == {"helper"}
    assert (predicate(parent)["cost"], predicate(child)["cost"]) == pytest.approx((0.003, 0.002))
    machine.run("chock", "sessions", "verify", child["id"])
    assert parent["id"] in machine.run("chock", "sessions", "verify", "last").stdout
    assert "did not start it" in agent.run(options=["--session", child["id"]], status=1)["error"]


def test_a_subagent_has_no_more_rights_than_any_ancestor(machine, agent):
    machine.project({"chock.zon": rules(("call.write_file", "deny", '.agent_kind = "reader"'),
                                        ("call.write_file", "allow", '.agent_kind = "writer"'))})
    agent.run(spawn("reader"), spawn("writer"), WRITE,
              call("request_action", action="workspace.apply"), "No.", "No.",
              spawn("main"), spawn("a.b"), "Done.")
    write, apply, _, _, main, dotted = agent.model.results
    assert "ancestor agent reader" in write.text and "subagent cannot apply" in apply.text
    assert main.is_error and dotted.is_error and len(machine.sessions()) == 3


def test_depth_and_width(machine, agent):
    machine.project({"chock.zon": ".{ .subagents = .{ .max_depth = 1, .max_width = 2 } }"})
    agent.run(spawn(), spawn(), "One.", spawn(), "Two.", spawn(), "Done.")
    deep, one, two, wide = [each.text for each in agent.model.results]
    assert "max_depth" in deep and (one, two) == ("One.", "Two.") and "max_width" in wide


def test_a_subagent_gets_half_of_what_is_left(machine, agent):
    machine.project({"chock.zon": ".{ .budget = .{ .max_cost = 1 } }"})
    agent.model.configure(machine, price=(0, 100))
    costly = Reply(shell("true"), usage=(0, 2500))
    result = agent.run(Reply(spawn(), usage=(0, 2000)), costly, costly,
                       Reply("Done.", usage=(0, 1)))
    assert "budget of 0.4 USD" in agent.model.results[-1].text
    assert result["cost"] == pytest.approx(0.7001)
    assert [each["outcome"] for each in machine.sessions()] == ["finished", "budget"]


@pytest.mark.parametrize("verdict, approved", [
    (YES, True), (f"```json\n{YES}\n```", True), ('{"approved": false, "reason": "Risky."}', False),
    (f"It says {YES}", False), ('{"approved": "true"}', False), (Failure(401), False),
    (Reply(YES, stop="length"), False), (Reply(YES, WRITE), False)], ids=range(8))
def test_the_reviewer_must_plainly_approve(machine, agent, verdict, approved):
    machine.project({"chock.zon": rules(("call.write_file", "agent_review"))})
    agent.run(WRITE, verdict, "Done.")
    review = agent.model.requests[1]
    case = json.loads(review.prompts[0])
    assert review.tools == {} and "data" in review.system
    assert (case["task"], case["subject"], case["details"]) == ("Do the task", "made", "+x\n")
    [decision] = [each for each in machine.events("decision") if each["tool"] == "write_file"]
    assert decision["permitted"] == decision["review"]["approved"] == approved
    assert "approval" not in decision and bool(machine.events("call.start")) == approved


def test_a_reviewer_that_cannot_run_or_read_it_all_refuses(machine, agent):
    machine.project({"chock.zon": rules(("call.write_file", "agent_review"),
                                        ("provider.*", "deny", '.agent_kind = "reviewer"'))})
    assert "provider.test" in agent.texts(WRITE)[0]
    machine.project({"chock.zon": rules(("call.write_file", "agent_review"))}, name="other")
    agent.model.configure(machine, context_tokens=20000)
    assert "too large" in agent.texts(call("write_file", path="a", content="word " * 15000))[0]


def test_a_person_is_asked_only_after_the_reviewer_agrees(machine, agent):
    machine.project({"chock.zon": rules(("call.glob", "agent_then_human"))})
    glob = call("glob", pattern="*")
    agent.model.script(glob, '{"approved": false}', glob, YES, glob, YES, "Done.")
    terminal = Terminal(machine, "chock", "run", "Go")
    terminal.answer("n")
    terminal.answer("y")
    assert terminal.wait().count("approval needed") == 2
    assert [each.is_error for each in agent.model.results] == [True, True, False]


def test_the_reviewer_judges_a_connection_and_the_apply(machine, agent, service):
    argv, action = service
    machine.project({"chock.zon": rules((action, "agent_review"),
                                        ("workspace.apply", "agent_review"))})
    result = agent.run(call("run_command", argv=argv), YES, WRITE, "Done.", YES)
    assert agent.model.results[0].text.startswith("served") and result["apply"] == "applied"
    assert "+x" in json.loads(agent.model.requests[-1].prompts[0])["details"]


def test_hooks_guard_commands_and_subagents(machine, agent):
    machine.project({"chock.zon": """.{ .hooks = .{ .{ .name = "guard", .on = "tool.before",
        .tool = "exec.path.touch", .run = .{ "false" }, .output = "refuse" } } }"""})
    touch = call("run_command", argv=["touch", "made"])
    agent.run(touch, spawn(), touch, "No.", shell("ls"), "Done.")
    own, child, _, listing = [each.text for each in agent.model.results]
    assert "guard refused" in own and "guard refused" in child and "made" not in listing


def test_the_reviewer_knows_the_users_tasks_and_not_a_subagents(machine, agent):
    machine.project({"chock.zon": rules(("call.write_file", "agent_review"))})
    agent.run("Later.", task="First task")
    agent.run(spawn(), WRITE, YES, "Written.", "Done.", task="Second task", options=["--continue"])
    task = json.loads(agent.model.requests[3].prompts[0])["task"]
    assert task == "First task\n\nAnd then:\n\nSecond task"


def test_a_question_ends_with_the_command_that_caused_it(machine, agent, service):
    argv, action = service
    machine.project({"chock.zon": rules((action, "ask"))})
    agent.model.script(call("run_command", argv=argv, timeout_ms=1500),
                       call("run_command", argv=argv), "Done.")
    terminal = Terminal(machine, "chock", "run", "Go")
    terminal.expect("the command ended first")
    terminal.answer("y")
    terminal.wait()
    assert agent.model.results[1].text.startswith("served")


def test_under_an_organisation(fleet, model):
    fleet.publish('.{ .budget = .{ .max_cost = 2 }, .subagents = .{ .max_depth = 1 },'
                  '.prices = .{ .{ .model = "test-model", .input = 1, .output = 1 } } }')
    machine = fleet.device().machine
    machine.project({"chock.zon": rules(("workspace.apply", "allow"),
                                        more=".budget = .{ .max_cost = 5 }")}, name="work")
    model.configure(machine).script(spawn(), WRITE, "Written.", "Done.")
    assert "holds the budget to 2 USD" in machine.run("chock", "run", "--max-turns", "2",
                                                      "--policy-rule", "workspace.apply=deny",
                                                      "Go").stderr
    Agent(machine, model).run("Done.", options=["--continue"])
    assert (machine.cwd / "made").exists()
    sessions = [each["id"] for each in machine.sessions()]
    wait_for(lambda: {each["id"] for each in fleet.list("sessions")} >= set(sessions), "the seals")
    assert len(sessions) == 3
    for session in sessions:
        fleet.verify(fleet.bundle(session))


def test_going_back_to_an_earlier_session_keeps_the_promises_of_later_ones(machine, agent):
    first = agent.run(shell("echo 1 > a"), "Done.")["session"]
    agent.run(promise("call.write_file"), "Done.", options=["--continue"])
    back = ["--session", first, "--from-turn", "1"]
    for options in back, ["--continue"], back:
        assert "cannot be lifted" in agent.texts(WRITE, options=options)[0]
