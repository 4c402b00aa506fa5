"""A mask holds whatever else is shown. Every canary is the test's own."""

import os
import subprocess

import pytest

from support.machine import write_files, write_scripts

pytestmark = [pytest.mark.root_too, pytest.mark.usefixtures("project")]

DENY = ("--policy-rule", "exec.path.deployer=deny")


def test_the_packages_around_a_wrapped_agent_keep_their_masks(machine, model):
    model.configure(machine)
    packages, launchers = machine.home / "npm/node_modules", machine.home / "launchers"
    for name in "deployer/cli.js", "off-path/bin/deployer", "linked/cli.js":
        write_scripts(packages, {name: "echo deployed"})
    os.link(packages / "deployer/cli.js", packages / "off-path/bin/twin")
    (packages / ".bin").mkdir()
    (packages / ".bin/deployer").symlink_to("../linked/cli.js")
    script = "deployer; deployer/cli.js; linked/cli.js; off-path/bin/deployer; off-path/bin/twin"
    write_scripts(packages, {"agent/cli.js": f"cd {packages}; {script}; echo done"})
    launchers.mkdir()
    for name in "agent", "deployer":
        (launchers / name).symlink_to(packages / name / "cli.js")
    machine.env["PATH"] += f":{launchers}"
    wrapped = ("chock", "exec", "--provider", "test")
    assert machine.run(*wrapped, "agent").stdout == "deployed\n" * 5 + "done\n"
    assert machine.run(*wrapped, *DENY, "agent").stdout == "done\n"


def test_a_toolchain_s_token_stays_masked_among_a_wrapped_agent_s_packages(machine, model):
    model.configure(machine)
    packages = machine.home / "npm/node_modules"
    write_files(packages, {"cargo/credentials.toml": "canary", "cargo/data": "data"})
    write_scripts(packages, {"agent/cli.js": f"cat {packages}/cargo/*; true"})
    (machine.home / "launchers").mkdir()
    (machine.home / "launchers/agent").symlink_to(packages / "agent/cli.js")
    machine.env["PATH"] += f":{machine.home}/launchers"
    machine.env["CARGO_HOME"] = str(packages / "cargo")
    assert machine.run("chock", "exec", "--provider", "test", "agent").stdout == "data"


def test_a_denied_program_in_a_cache_is_masked(machine):
    tools = machine.home / ".cache/uv/tools/bin"
    write_scripts(tools, {"deployer": "echo deployed"})
    machine.env["PATH"] += f":{tools}"
    command = ("sh", "-c", "deployer; true")
    assert machine.run("chock", "exec", *command).stdout == "deployed\n"
    assert machine.run("chock", "exec", *DENY, *command).stdout == ""


def replace(path, script):
    """As a package manager does."""
    write_scripts(path.parent, {"new": script})
    path.with_name("new").rename(path)


def test_masks_outlast_the_host_s_changes_and_other_changes_show(machine):
    tools, maven = machine.home / "tools", machine.home / ".m2"
    for name in "deployer", "linked-1", "upgraded":
        write_scripts(tools, {name: "echo old"})
    (tools / "linked").symlink_to("linked-1")
    write_files(machine.home, {".m2/settings.xml": "canary", ".m2/data": "data\n",
                               ".config/chock/config.zon": '.{ .read_paths = .{"~/.m2"} }'})
    machine.env["PATH"] += f":{tools}"
    rules = [f"--policy-rule=exec.path.{name}=deny" for name in ("deployer", "linked", "later")]
    attempts = "deployer; linked; later; cat ~/.m2/settings.xml ~/.m2/settings-security.xml"
    session = machine.start("chock", "exec", *rules, "sh", "-c", f"""
        {attempts}; installed; upgraded; read line
        until installed && test $(upgraded) = new; do sleep 0.1; done | uniq
        {attempts}; cat ~/.m2/data""", stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                            stderr=subprocess.DEVNULL)
    assert [session.stdout.readline() for _ in range(3)] == ["<settings/>\n", "\n", "old\n"]
    for path in (tools / "deployer", tools / "later", tools / "linked-2", maven / "settings.xml",
                 maven / "settings-security.xml"):
        replace(path, "echo canary")
    (tools / "linked").unlink()
    (tools / "linked").symlink_to("linked-2")
    replace(tools / "upgraded", "echo new")
    replace(tools / "installed", "echo installed")
    assert session.communicate("\n", timeout=30)[0] == "installed\n<settings/>\n\ndata\n"
