"""The example workflow: actionlint reads it, and its audit step runs as a runner would run it."""

import json
import os
import textwrap

from support.audit import Project
from support.machine import SOURCE

WORKFLOW = SOURCE / "deploy/pipeline/audit.yml"


def test_actionlint_finds_nothing(machine):
    machine.run(f"{os.environ['CHOCK_TEST_TOOLS']}/conda/bin/actionlint", WORKFLOW)


def test_the_audit_step_with_the_server_and_without(fleet, new_machine):
    project, runner = Project(fleet), new_machine()
    session, _ = project.approved("echo work > work")
    project.git("update-ref", "refs/pull/7/head", "HEAD")
    runner.git("clone", "-q", "--single-branch", "-b", "base", f"file://{project.machine.cwd}",
               "clone")
    summary = runner.home / "summary.md"
    offline = {
        "NUMBER": "7", "BASE": "refs/remotes/origin/base", "HEAD": project.head(),
        "CHOCK_ROOT": fleet.root.read_text(), "CHOCK_SERVER": "", "CHOCK_PIN": "",
        "CHOCK_TOKEN": "", "RUNNER_TEMP": str(runner.home), "GITHUB_STEP_SUMMARY": str(summary)}
    profile = json.loads((fleet.config / "profile.json").read_text())
    online = {**offline, "CHOCK_SERVER": profile["server"], "CHOCK_PIN": profile["pins"][0],
              "CHOCK_TOKEN": fleet.ctl("tokens", "create", "ci", "--role", "reviewer").stdout}

    def step(variables, status):
        script = textwrap.dedent(WORKFLOW.read_text().rsplit("run: |\n", 1)[1])
        summary.write_text("")
        runner.run("bash", "-ec", script, cwd=runner.home / "clone", env=variables, status=status)
        return summary.read_text()

    assert f"session {session}" in step(online, 0)
    assert "chock attest" in step(offline, 2)
    project.machine.run("chock", "attest")
    assert f"session {session}" in step(offline, 0)
