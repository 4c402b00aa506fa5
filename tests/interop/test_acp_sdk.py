"""The Agent Client Protocol's own client drives chock acp: bare, and around claude-agent-acp."""

import json
from pathlib import Path

import pytest

from support.builtin_agent import rules, shell
from support.model import call
from support.vendor_agents import KEY, PACKAGES, Bench

CLIENT = Path(__file__).with_name("acp_client.mjs")
CLOSE = {"method": "session/close"}
LOAD = {1: {"method": "session/load"},
        2: {"method": "session/resume", "params": {"replayFrom": {"type": "start"}}}}


def drive(machine, version, steps, *arguments):
    """Gives the updates, the titles of the questions, and why each turn stopped."""
    output = machine.run("node", CLIENT, version, json.dumps(steps), "chock", "acp", *arguments,
                         env={"PACKAGES": str(PACKAGES)}).stdout
    assert KEY not in output
    bodies = [message.get("params") or message["result"]
              for message in map(json.loads, output.splitlines())]
    updates = [body["update"] for body in bodies if "update" in body]
    return (updates, [body.get("toolCall", body)["title"] for body in bodies if "options" in body],
            [body["stopReason"] for body in bodies + updates if "stopReason" in body])


def text_of(updates, kind):
    return "".join(each["content"]["text"] for each in updates if each["sessionUpdate"] == kind)


@pytest.mark.parametrize("version", [1, 2])
def test_the_built_in_agent(machine, model, version):
    machine.project({"chock.zon": rules(("call.edit_file", "ask"))})
    model.configure(machine, price=(2, 10)).script(
        call("edit_file", path="README", old_text="A", new_text="One"), "Edited.",
        shell("sleep 600"), "Welcome back.")
    updates, questions, stops = drive(machine, version, [
        "Edit it", {"prompt": "Wait", "cancelAt": "sleep 600"}, "/diff", "/cost", CLOSE,
        {"method": "session/list"}, LOAD[version], "Hello again", "/apply"])
    assert stops == ["end_turn", "cancelled"] + ["end_turn"] * 4
    assert [title.split(",")[0] for title in questions] == [
        "Chock asks: call.edit_file", "Chock asks: workspace.apply"]
    assert text_of(updates, "agent_message_chunk") == "Edited.Edited.Welcome back."
    assert text_of(updates, "user_message_chunk") == "Edit itWait"
    assert ('"newText": "One"' if version == 1 else r"-A\n+One") in json.dumps(updates)
    assert machine.git("show", "HEAD:README") == "One project."


@pytest.mark.parametrize("version", [1, 2])
def test_around_claude_agent_acp(world, version):
    bench = Bench(world, "claude")
    machine = bench.machine
    (machine.home / "bin/claude-agent-acp").symlink_to(PACKAGES / ".bin/claude-agent-acp")
    command = {"name": "Bash", "arguments": json.dumps({"command": "hostname > where"})}
    bench.serve({"match": {"userMessage": "aardvark", "toolName": "Bash", "hasToolResult": False},
                 "response": {"toolCalls": [command]}},
                {"match": {}, "response": {"content": "Noted."}})
    mode = {"method": "session/set_config_option",
            "params": {"configId": "mode", "type": "id", "value": "default"}}
    updates, questions, stops = drive(
        machine, version,
        [mode, "The first word is aardvark", "/apply", "The second is baboon", CLOSE, LOAD[version],
         "The third is cheetah"],
        "--provider", "mock", "--model", "mock-model", "--", "claude-agent-acp")
    assert stops == ["end_turn"] * 4
    assert [title.split(":")[0] for title in questions] == ["Agent", "Chock asks"]
    assert machine.git("show", "HEAD:where") == "chock"
    assert "baboon" in text_of(updates, "user_message_chunk")
    assert any(all(word in request for word in ("aardvark", "baboon", "cheetah"))
               for request in bench.requests())
    assert machine.events("turn", session=0)
    for session in machine.sessions():
        machine.run("chock", "sessions", "verify", session["id"])
