"""The built-in agent's tools, and the order of decisions and effects."""

import os
import resource
from datetime import datetime

import pytest

from support.builtin_agent import Agent, log_of, of_type, rules, shell
from support.machine import write_files
from support.model import Call, call
from support.project import commit
from support.running_session import recorder_process
from support.terminal import Terminal


def in_copy(machine, name):
    return list(machine.home.glob(f".local/state/chock/workspaces/*/work/*/tree/{name}"))


def test_reading(machine, agent):
    machine.project({"long": "".join(f"line {n}\n" for n in range(1, 3001)), "empty": "",
                     "wide": "x" * 5000, "binary": b"\0\1\2" * 100, "latin": b"caf\xe9\n",
                     "windows": "a\r\nb\r\n".encode("utf-16"), "dir/file": "x"})
    (machine.cwd / "link").symlink_to("dir")
    window, long, past, empty, wide, binary, latin, windows, directory, _, fifo, listing = (
        agent.texts(call("read_file", path="long", offset=10, limit=2),
                    call("read_file", path="long", offset=None),
                    call("read_file", path="long", offset=4000),
                    *[call("read_file", path=name)
                      for name in ("empty", "wide", "binary", "latin", "windows", "dir")],
                    shell("mkfifo /tmp/fifo"), call("read_file", path="/tmp/fifo"),
                    call("list_directory", path=".")))
    assert window == ("10\tline 10\n11\tline 11\n"
                      "[cut after line 11 of 3000; read on with offset 12]\n")
    assert long.endswith("offset 2001]\n") and "only 3000 lines" in past and "empty" in empty
    assert wide.endswith("x [3000 more bytes of this line cut]\n") and "binary file" in binary
    assert latin == "1\tcaf\ufffd\n" and windows == "1\ta\n2\tb\n"
    assert "is a directory" in directory and "not a regular file" in fifo
    assert {"dir/", "link -> dir", "long"} <= set(listing.splitlines())


def test_writing_and_editing(machine, agent):
    project = machine.project({"run.sh": "echo a\necho a\n", "dos": b"one\r\ntwo\r\n", "real": "x"})
    (project / "run.sh").chmod(0o755)
    (project / "link").symlink_to("real")
    commit(machine, "More")
    results = agent.results(
        call("edit_file", path="run.sh", old_text="echo a", new_text="b"),
        call("edit_file", path="run.sh", old_text="absent", new_text="b"),
        call("edit_file", path="run.sh", old_text="", new_text="b"),
        call("write_file", path="chock.zon", content=".{}"),
        call("edit_file", path="run.sh", old_text="a", new_text="b", replace_all=True),
        call("edit_file", path="dos", old_text="one\ntwo", new_text="1\n2"),
        call("edit_file", path="dos", old_text="2", new_text="2\n3"),
        call("write_file", path="link", content="through"),
        call("write_file", path="new/deep/é.txt", content="ü" * 200000),
        options=("--policy-rule", "workspace.apply=allow"))
    assert [each.is_error for each in results] == [True] * 4 + [False] * 5
    assert "more than once" in results[0].text and "deny_write" in results[3].text
    assert (project / "run.sh").read_text() == "echo b\necho b\n"
    assert os.access(project / "run.sh", os.X_OK)
    assert (project / "dos").read_bytes() == b"1\r\n2\r\n3\r\n"
    assert (project / "link").is_symlink() and (project / "real").read_text() == "through"
    assert (project / "new/deep/é.txt").read_text() == "ü" * 200000


@pytest.mark.parametrize("git", [True, False])
def test_searching(machine, agent, git):
    project = machine.project({"a.c": "int x1;\n", "src/b.h": "\nINT y;\n",
                               "src/deep/c.c": "int z;", ".gitignore": "build\n",
                               "blob.c": b"int\0"}, git=git)
    write_files(project, {"build/d.c": "int built;\n"})
    built = [] if git else ["build/d.c"]
    found = [text.splitlines() for text in agent.texts(
        call("glob", pattern="**/*.{c,h}"), call("glob", pattern="*.c"),
        call("glob", pattern=f"{project}/src/*/*"), call("glob", pattern="build/**"),
        call("grep", pattern=r"^int\s\w\d\b"), call("grep", pattern="built", path="build"),
        call("grep", pattern="int", path="src", glob="*.h", ignore_case=True),
        call("grep", pattern="("), call("grep", pattern="nowhere"))]
    assert found[:7] == [
        ["a.c", "blob.c", *built, "src/b.h", "src/deep/c.c"], ["a.c", "blob.c"],
        [f"{project}/src/deep/c.c"], ["build/d.c"], ["a.c:1:int x1;"], ["build/d.c:1:int built;"],
        ["src/b.h:2:INT y;"]]
    assert "not an extended regular" in found[7][0] and "no line matches" in found[8][0]


def test_a_search_runs_no_program_that_the_repository_names(machine, agent):
    *_, found, ran = agent.texts(shell("git config core.fsmonitor 'touch /tmp/ran'"),
                                 call("glob", pattern="*"), call("list_directory", path="/tmp"))
    assert found == "README\n" and "ran" not in ran


@pytest.mark.root_too
def test_file_tools_see_only_what_the_sandbox_shows(machine, agent):
    canary = machine.home / "canary"
    canary.write_text("canary-text")
    project = machine.project({"chock.zon": '.{ .deny_read = .{ "hidden" } }',
                               "hidden": "canary-text"})
    (project / "AGENTS.md").symlink_to(canary)
    config = machine.home / ".config/chock/config.zon"
    results = agent.results(
        *[call("read_file", path=str(path)) for path in (canary, "AGENTS.md", "hidden", config)],
        call("write_file", path="AGENTS.md", content="changed"),
        call("write_file", path=str(canary), content="changed"),
        call("grep", pattern="canary-tex[t]|sk-tes[t]", path=str(machine.home)),
        shell("env; cat /proc/*/environ /proc/*/cmdline"))
    assert all(each.is_error for each in results[:5]) and canary.read_text() == "canary-text"
    seen = str([request.body for request in agent.model.requests]) + str(machine.events())
    assert "canary-text" not in seen and agent.model.key not in seen


def test_bad_calls_are_results(machine, agent):
    cases = [(call("fly"), "no tool named"), (call("read_file"), '"path" to be a string'),
             (call("read_file", path="README", limit=-1), "whole number"),
             (call("read_file", path="README", file="x"), 'no parameter "file"'),
             (call("run_command", argv="ls"), "array"), (call("run_command", argv=[]), "array"),
             (call("run_command", argv=[""]), "empty"),
             (call("run_command", argv=["ls -l"]), "a string of its own"),
             (call("run_command", argv=["echo", "x" * 200000]), "120 KiB"),
             (call("read_file", path="x" * 200000), "xxx"), (call("read_output", id=7), "no back"),
             (Call("read_file", '{"path": '), "JSON"), (call("ask_user", question="?"), "Nobody")]
    for result, (_, words) in zip(agent.results(*[made for made, _ in cases]), cases):
        assert result.is_error and words in result.text


def test_output_is_bounded(machine, agent):
    long, binary, slow, flood = agent.texts(
        shell("seq 1000000; echo last >&2; exit 3"), shell("head -c 100000 /dev/urandom"),
        shell("echo begun; sleep 600", timeout_ms=200), shell("yes"))
    assert long.startswith("1\n2\n") and long.endswith("1000000\nlast\n[exit status 3]")
    assert "bytes cut from the middle" in long and len(long) < 42000
    assert binary == "[100000 bytes of binary output, not shown]\n[exit status 0]"
    assert slow == "begun\n[the time limit ended the command; exit status 124]"
    assert "the output limit ended the command" in flood


def test_background_commands(machine, agent):
    started, _, running, _, ended, gone, _, stopped, _ = agent.texts(
        shell("echo up; mkfifo /tmp/go; read word </tmp/go; echo $word; exit 4", background=True),
        shell("until [ -p /tmp/go ]; do sleep 0.01; done"), call("read_output", id=1),
        shell("echo down >/tmp/go"), call("read_output", id=1, wait_ms=20000),
        call("read_output", id=1), shell("sleep 600", background=True), call("stop_command", id=2),
        shell("sleep 600", background=True))
    assert "id 1" in started and running == "up\n[still running]"
    assert ended == "down\n[exit status 4]" and "no background command" in gone
    assert stopped == "[exit status 143]"
    assert len(machine.events("call.end")) == len(machine.events("call.start")) == 5


def test_a_subdirectory_is_the_working_directory_while_it_lasts(machine, agent):
    project = machine.project({"AGENTS.md": "Outer rule.", "sub/AGENTS.md": "Inner rule."})
    machine.cwd = project / "sub"
    inside, _, after = agent.texts(shell("pwd"), shell("cd .. && rm -r sub"), shell("pwd -P"))
    assert inside.startswith(f"{project}/sub\n") and after.startswith(f"{project}\n")
    system = agent.model.requests[0].system
    assert system.index("Outer rule.") < system.index("Inner rule.")


def test_a_refusal_is_a_result_and_the_prompt_foretells_it(machine, agent):
    machine.project({"chock.zon": rules(("call.write_file", "deny", '.reason = "Read only."'),
                                        ("git.commit", "deny"), ("exec.path.touch", "ask"))})
    results = agent.results(call("write_file", path="a", content=""),
                            call("run_command", argv=["git", "commit"]),
                            call("run_command", argv=["touch", "a"]))
    assert all(each.is_error for each in results) and "Read only." in results[0].text
    assert machine.events("call.start") == []
    assert "- Denied: call.write_file, git.commit\n" in agent.model.requests[0].system


EVERY_TOOL = {
    "read_file": {"path": "README"}, "list_directory": {"path": "."}, "glob": {"pattern": "*"},
    "grep": {"pattern": "A"}, "write_file": {"path": "made", "content": "x"},
    "edit_file": {"path": "README", "old_text": "A", "new_text": "One"},
    "run_command": {"argv": ["sh", "-c", "touch ran; sleep 600"], "background": True},
    "read_output": {"id": 1}, "stop_command": {"id": 1}, "ask_user": {"question": "Well?"},
    "restrict_self": {"action": "git.push", "decision": "deny"}, "spawn_agent": {"task": "Rest"},
    "request_action": {"action": "workspace.apply"},
}


def test_every_tool_is_decided_first(machine, agent, project):
    tools = {"fetch_url": {"url": f"http://localhost:{agent.model.port}/"}, **EVERY_TOOL}
    steps = [Call(*each) for each in tools.items()]
    result = agent.run(*steps[:-1], "Rested.", steps[-1], "Done.",
                       options=("--policy-rule", "workspace.apply=allow",
                                "--policy-rule", "net.fetch.localhost=allow"))
    assert set(agent.model.requests[0].tools) == set(tools)
    events = log_of(machine, result["session"])
    effects = {"stop_command": "call.end", "restrict_self": "promise", "read_output": "message",
               "ask_user": "message", "spawn_agent": "subagent.start", "request_action": "apply",
               "fetch_url": "connection"}
    for tool in tools:
        [asked] = [each["seq"] for each in of_type(events, "message")
                   if [made["name"] for made in each["message"].get("calls", [])] == [tool]]
        later = events[asked + 1:]
        decision = next(each for each in of_type(later, "decision") if each["tool"] == tool)
        effect = of_type(later, effects.get(tool, "call.start"))[0]
        assert decision["permitted"] and decision["seq"] < effect["seq"], tool
        assert (decision["model"], decision["agent_kind"]) == ("test-model", "main")
    applied = datetime.fromisoformat(decision["ts"]).timestamp()
    assert (project / "made").stat().st_ctime >= applied - 0.01


@pytest.mark.parametrize("tool", ["write_file", "edit_file", "run_command", "spawn_agent",
                                  "ask_user", "read_file", "request_action"])
def test_a_decision_that_cannot_be_logged_has_no_effect(machine, agent, tool):
    project = machine.project({"chock.zon": rules(("call.*", "ask"), ("exec.path.sh", "ask"))})
    agent.model.script(call("run_command", argv=["touch", "work"]), Call(tool, EVERY_TOOL[tool]))
    terminal = Terminal(machine, "chock", "run", "Go")
    terminal.expect("[N]o: ")
    log = machine.sessions()[0]["log"]
    recorder = recorder_process({"log": log})
    resource.prlimit(recorder, resource.RLIMIT_FSIZE, (os.path.getsize(log),) * 2)
    terminal.type("y\n")
    screen = terminal.wait(status=2)
    assert "cannot record the session" in screen and "Your answer" not in screen
    assert not in_copy(machine, "made") and not in_copy(machine, "ran")
    assert in_copy(machine, "README")[0].read_text() == "A project.\n"
    assert not (project / "work").exists() and len(agent.model.requests) == 2
    assert len(machine.sessions()) == 1


def test_odd_arguments_never_end_the_session(machine, each_model):
    machine.project()
    odd = ["[" * depth + "]" * depth for depth in range(54, 66)] + ["1e999", '"\\u0000"', "1.5"]
    results = Agent(machine, each_model).results(
        *[Call("read_file", f'{{"path": "README", "limit": {value}}}') for value in odd])
    assert not any("A project" in each.text for each in results)
    Agent(machine, each_model).run("Done.", options=["--continue"])
