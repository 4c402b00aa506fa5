"""The example ceilings and project files do what their comments say."""

import pytest

from support.machine import SOURCE
from support.project import explain

EXAMPLES = SOURCE / "deploy/examples"

# The answers in a project that allows each action.
CEILINGS = {
    "starter": {"workspace.apply": "ask", "git.push": "deny",
                "net.connect.org.example.443": "allow"},
    "strict": {"workspace.apply": "ask", "net.connect.org.example.443": "deny",
               "net.connect.com.example.registry.443": "allow",
               "net.connect.com.example.registry.22": "deny", "net.fetch.org.example": "deny",
               "model.endpoint.org.example.443": "deny",
               "model.endpoint.com.example.models.443": "allow", "secret.use.token": "ask"},
    "stop-everything": {"exec.path.true": "deny", "call.read_file": "deny"},
}
PROJECTS = {
    "node": {"net.connect.com.example.npm.443": "allow", "net.serve.3000": "allow"},
    "python": {"net.connect.com.example.pypi.443": "allow", "exec.path.twine": "deny"},
    "rust": {"net.connect.com.example.index.443": "allow",
             "net.connect.com.example.crates.443": "allow"},
    "c": {"sandbox.ptrace": "allow"},
}


def answers(machine, actions):
    return {action: explain(machine, action)["decision"] for action in actions}


def test_no_example_goes_untested():
    assert {path.stem for path in (EXAMPLES / "ceilings").iterdir()} == set(CEILINGS)
    assert {path.name for path in (EXAMPLES / "projects").iterdir()} == set(PROJECTS)


@pytest.mark.parametrize("name", CEILINGS)
def test_a_ceiling_publishes_and_binds(fleet, name):
    path = EXAMPLES / f"ceilings/{name}.zon"
    assert fleet.admin.json("chock", "policy", "check", "--as", "org", "--json",
                            path)["warnings"] == []
    fleet.ctl("publish", path, "--yes")
    device = fleet.device()
    rules = ", ".join(f'.{{ .action = "{action}", .decision = .allow }}'
                      for action in CEILINGS[name])
    (device.machine.cwd / "chock.zon").write_text(f".{{ .policy = .{{ .rules = .{{{rules}}} }} }}")
    assert answers(device.machine, CEILINGS[name]) == CEILINGS[name]
    device.exec("true", status=126 if name == "stop-everything" else 0)


@pytest.mark.parametrize("name", PROJECTS)
def test_a_project_file_loads_and_guards_its_workflows(machine, name):
    text = (EXAMPLES / f"projects/{name}/chock.zon").read_text()
    machine.project({"chock.zon": text, ".github/workflows/ci.yml": ""})
    assert machine.json("chock", "policy", "check", "--json")["warnings"] == []
    assert answers(machine, PROJECTS[name]) == PROJECTS[name]
    # Not every machine has that port free.
    result = machine.run("chock", "exec", "--policy-rule", "net.serve.3000=deny", "--",
                         "touch", ".github/workflows/ci.yml", status=1)
    assert "Read-only" in result.stderr
