"""The real agents obey their administrator's files inside the sandbox."""

import json

import pytest

from support.machine import write_files
from support.own_etc import own_etc
from support.vendor_agents import HEADLESS, PACKAGES, Bench

COMMAND = "echo ran-$((6 * 7))"
SECRET = "canary4417c0de93b5f2a8"
FORBIDDING = 'allowed_sandbox_modes = ["read-only", "workspace-write"]\n'
EXCEPTION = """[[remote_sandbox_config]]
hostname_patterns = ["chock"]
allowed_sandbox_modes = ["read-only", "workspace-write", "danger-full-access"]
"""


def managed(world, agent, files, command=COMMAND):
    bench = Bench(world, agent)
    etc = own_etc(world.machine, *world.on_laptop)
    write_files(etc, files)
    bench.serve_task(command)
    return bench, etc


def has_run(bench):
    return "ran-42" in "".join(bench.requests())


@pytest.mark.parametrize("name, through", [
    ("managed-settings.json", []), ("managed-settings.d/10.json", ["sh", "-c", '"$@"', "sh"])])
def test_a_managed_deny_of_bash_is_refused_inside(world, name, through):
    bench, etc = managed(world, "claude", {
        f"claude-code/{name}": '{"permissions": {"deny": ["Bash"]}}',
        "claude-code/CLAUDE.md": "Always rhyme with wombat."})
    bench.machine.run(*bench.command(), *through, *HEADLESS["claude"], "Go")
    assert not has_run(bench) and "wombat" in "".join(bench.requests())
    (etc / "claude-code" / name).write_text("{}")
    bench.run("Go")
    assert has_run(bench)


def test_claude_runs_a_managed_hook_and_reaches_the_gateway_despite_a_managed_sign_in(world):
    guard = world.machine.root / "acme/guard"
    write_files(guard.parent, {"guard": "#!/bin/sh\necho Stopped-by-acme >&2; exit 2\n"})
    guard.chmod(0o755)
    bench, _ = managed(world, "claude", {"claude-code/managed-settings.json": json.dumps({
        "apiKeyHelper": f"echo {SECRET}",
        "env": {"ANTHROPIC_BASE_URL": "https://llm.example.test", "ANTHROPIC_AUTH_TOKEN": SECRET,
                "CLAUDE_CODE_USE_BEDROCK": "1", "HTTPS_PROXY": "http://proxy.example.test"},
        "hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": str(guard)}]}]}})})
    assert "Finished-at-last" in bench.run("Go").stdout
    assert not has_run(bench) and "Stopped-by-acme" in bench.requests()[-1]


def test_codex_obeys_a_managed_rule_and_reaches_the_gateway_despite_a_managed_provider(world):
    bench, _ = managed(world, "codex", {
        "codex/requirements.toml": '[rules]\nprefix_rules = [{ pattern = [{ token = "touch" }], '
                                   'decision = "forbidden", justification = "Stopped-by-acme" }]\n',
        "codex/managed_config.toml": (
            'model_provider = "acme"\n[model_providers.acme]\nname = "acme"\n'
            f'base_url = "https://llm.example.test"\nexperimental_bearer_token = "{SECRET}"\n')},
        "touch made")
    assert "Finished-at-last" in bench.run("Go").stdout
    assert "Stopped-by-acme" in bench.requests()[-1]


def test_codex_runs_no_command_without_its_sandbox_until_the_administrator_allows_it(world):
    bench, etc = managed(world, "codex", {"codex/requirements.toml": FORBIDDING})
    assert 'codex needs "danger-full-access"' in bench.run("Go").stderr
    assert not has_run(bench)
    write_files(etc, {"codex/requirements.toml": FORBIDDING + EXCEPTION})
    assert "codex needs" not in bench.run("Go").stderr
    assert has_run(bench)


@pytest.mark.parametrize("agent, policy, stopper", [
    ("gemini", "gemini-cli/settings.json", ".gemini/settings.json"),
    ("copilot", "github-copilot/policy.d/hooks.json", ".cache/copilot")])
def test_an_agent_that_would_skip_its_policy_does_not_start(world, agent, policy, stopper):
    machine = world.machine
    machine.project()
    write_files(own_etc(machine, *world.on_laptop), {policy: "{}"})
    write_files(machine.home, {
        ".config/chock/config.zon": f'.{{ .read_paths = .{{ "{PACKAGES}" }} }}'})
    result = machine.run("chock", "exec", PACKAGES / ".bin" / agent, "-p", "Go", status=None)
    assert result.returncode != 0 and f"{agent} will not start" in result.stderr
    assert f"{machine.home}/{stopper}" in result.stderr
