"""Hooks: in the sandbox, through the gate, and able only to refuse."""

import json
import signal

import pytest

from support.builtin_agent import WRITE
from support.machine import wait_for
from support.model import call


def hook(on, output, *argv, more=""):
    words = ", ".join(json.dumps(word) for word in argv)
    return (f'.{{ .name = "guard", .on = "{on}", .output = "{output}", .run = .{{ {words} }}, '
            f'{more} }}')


def ready(machine, model, *hooks):
    machine.project({"chock.zon": f".{{ .hooks = .{{ {', '.join(hooks)} }} }}"})
    return model.configure(machine)


def permitted(machine):
    return [event["action"] for event in machine.events("decision") if event["permitted"]]


def test_a_hook_gets_its_inputs_and_its_note_reaches_the_model(machine, model):
    inputs = '.tool = "write_file", .inputs = .{ "trigger", "tool", "action", "session" }'
    ready(machine, model, hook("tool.after", "note", "sh", "-c", 'echo "$@"; cat - made', "sh",
                               more=inputs))
    model.script(WRITE, call("glob", pattern="*"), "Done.")
    machine.run("chock", "run", "Write")
    assert ("--trigger tool.after --tool write_file --action call.write_file --session "
            f'{machine.sessions()[0]["id"]}\n{{"path":"made","content":"x\\n"}}\nx'
            ) in model.results[0].text
    assert "guard" not in model.results[1].text
    steps = [event["type"] for event in machine.events()
             if event.get("tool") == "hook" or event["type"] == "hook"]
    assert steps[0] == "decision" and steps[-2:] == ["call.start", "hook"]


@pytest.mark.parametrize("argv, more, options, words", [
    (["sh", "-c", "echo Not that. >&2; exit 1"], "", [], "Not that."),
    (["no-such-program"], "", [], "no such program"),
    (["true"], "", ["--policy-rule", "exec.path.true=deny"], "is denied"),
    (["sleep", "99"], ".timeout_ms = 100", [], "time limit"),
    (["sh", "-c", "kill -9 $$"], "", [], "status 137"),
    (["sh", "-c", "yes | head -c 9999999; exit 1"], "", [], "[Cut after"),
])
def test_a_refusing_hook_refuses_unless_it_runs_and_agrees(machine, model, argv, more, options,
                                                           words):
    ready(machine, model, hook("tool.before", "refuse", *argv, more=more)).script(WRITE, "Done.")
    machine.run("chock", "run", *options, "Write")
    assert model.results[0].is_error and words in model.results[0].text
    assert "call.write_file" not in permitted(machine)
    assert machine.events("hook")[0]["result"] == "refused"


def test_a_hook_cannot_permit(machine, model):
    ready(machine, model, hook("tool.before", "refuse", "echo", "allow"))
    model.script(WRITE, call("glob", pattern="*" * 200000), "Done.")
    machine.run("chock", "run", "--policy-rule", "call.write_file=ask", "Write")
    assert [event["result"] for event in machine.events("hook")] == ["passed", "passed"]
    assert "call.write_file" not in permitted(machine) and "call.glob" in permitted(machine)


def test_a_failing_hook_that_does_not_refuse_stops_nothing(machine, model):
    ready(machine, model, hook("session.start", "ignore", "false"),
          hook("session.end", "ignore", "no-such-program")).script("Done.")
    assert "the hook guard" in machine.run("chock", "run", "Greet").stderr
    assert [(event["on"], event["result"]) for event in machine.events("hook")] == [
        ("session.start", "failed"), ("session.end", "failed")]


def test_a_refusal_at_the_start_sends_no_request(machine, model):
    ready(machine, model, hook("session.start", "refuse", "false"))
    assert "The hook guard refused" in machine.run("chock", "run", "Greet", status=3).stderr
    assert not model.requests


def test_a_hook_is_in_the_sandbox_and_in_a_network_of_its_own(machine, model):
    canary = machine.home / "canary"
    canary.write_text("outside")
    look = f"cat {canary}; readlink /proc/self/ns/net"
    ready(machine, model, hook("tool.after", "note", "sh", "-c", look))
    model.script(call("run_command", argv=["readlink", "/proc/self/ns/net"]), "Done.")
    machine.run("chock", "run", "Look")
    text = model.results[0].text
    assert "outside" not in text and "No such file" in text
    assert len({word for word in text.split() if word.startswith("net:[")}) == 2


def test_an_interrupt_ends_a_hook(machine, model):
    ready(machine, model, hook("tool.before", "refuse", "sleep", "99")).script(WRITE)
    process = machine.start("chock", "run", "Write")
    wait_for(lambda: model.requests and [event for event in machine.events("call.start")
                                         if event["tool"] == "hook"], "the hook")
    process.send_signal(signal.SIGINT)
    assert process.wait(10) == 3
    assert "call.write_file" not in permitted(machine)
