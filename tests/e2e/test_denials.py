"""chock denials: what was refused, and a rule that really allows it."""

import pytest

from support.kernel import syscall_number
from support.machine import write_files

URL = "http://web.example.test/"
ESCAPE = f"import ctypes; ctypes.CDLL(None).syscall({syscall_number('setns')}, 0, 0)"


def denials(machine, *options):
    return {item["name"]: item for item in machine.json("chock", "denials", "--json", *options)}


def test_the_suggested_rule_works(machine, world):
    machine.project()
    world.serve(80)
    result = machine.run("chock", "exec", "sh", "-c", f"curl -s {URL}; curl -s {URL}; true")
    assert "refused in this session: net.connect.test.example.web.80 (2)" in result.stderr
    [item] = denials(machine).values()
    assert (item["channel"], item["count"], item["capped"]) == ("network", 2, False)
    assert item["rule"] in machine.run("chock", "denials", "--since", "7d").stdout
    (machine.cwd / "chock.zon").write_text(".{ .policy = .{ .rules = .{ %s } } }" % item["rule"])
    assert machine.run("chock", "exec", "curl", "-s", URL).stdout == "hello\n"
    assert "allows it" in denials(machine)[item["name"]]["advice"]


def test_channels_ceilings_and_rival_rules(machine):
    machine.project({"chock.zon": """.{ .policy = .{ .rules = .{
        .{ .action = "exec.path.id", .decision = .deny },
        .{ .action = "exec.workspace.*", .decision = .deny },
    } } }"""})
    ceiling = machine.home / "ceiling.zon"
    ceiling.write_text('.{ .rules = .{ .{ .action = "git.*", .decision = .deny } } }')
    assert denials(machine) == {}
    for argv in ["id"], ["git", "status"], ['./a"\\b']:
        machine.run("chock", "exec", "--ceiling", ceiling, *argv, status=126)
    machine.run("chock", "exec", "python3", "-c", ESCAPE, status=159)
    found = denials(machine, "--ceiling", ceiling)
    assert "chock.zon:2" in found["exec.path.id"]["advice"]
    assert found["git.status"]["rule"] is None and "forbids" in found["git.status"]["advice"]
    assert (found["setns"]["channel"], found["setns"]["rule"]) == ("system call", None)
    assert '"./a\\x22\\x5cb"' in found['exec.workspace.a"\\b']["rule"]
    assert denials(machine, "--since", "0s") == {}
    assert "12h or 7d" in machine.run("chock", "denials", "--since", "week", status=1).stderr


@pytest.mark.root_too
def test_tracing_records_paths_outside_and_weakens_nothing(machine):
    machine.project()
    write_files(machine.home, {"sdk/header": "canary", ".aws/credentials": "canary"})
    script = "cat ~/sdk/header ~/sdk/header ~/.aws/credentials absent README; true"
    machine.run("chock", "exec", "sh", "-c", script)
    assert denials(machine) == {}
    result = machine.run("chock", "exec", "--trace-files", "sh", "-c", script)
    assert result.stdout == "A project.\n"
    found = denials(machine)
    header = found[f"{machine.home}/sdk/header"]
    assert (header["channel"], header["count"]) == ("file", 2) and ".read_paths" in header["advice"]
    assert "cannot be added" in found[f"{machine.home}/.aws/credentials"]["advice"]
    assert not any(name.startswith(str(machine.cwd)) for name in found)
    result = machine.run("chock", "exec", "--trace-files", "python3", "-c", ESCAPE, status=159)
    assert "system call: setns" in result.stderr
