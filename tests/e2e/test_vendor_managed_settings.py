"""The files with which an administrator manages other vendors' agents bind inside too."""

import json
import tomllib

import pytest

from support.builtin_agent import shell
from support.machine import write_files, write_scripts
from support.own_etc import own_etc
from support.project import sh

CLAUDE = "claude-code/managed-settings.json"
DENY = '{"permissions": {"deny": ["Bash"]}}\n'
SECRET = "canary4417c0de93b5f2a8"
POLICIES = {
    CLAUDE: DENY, "claude-code/managed-settings.d/credentials.json": DENY,
    "claude-code/managed-mcp.json": DENY, "claude-code/CLAUDE.md": "Be brief.\n",
    "claude-code/.claude/rules/style.md": "Be plain.\n",
    "codex/requirements.toml": '[[rules.prefix_rules]]\npattern = [{ token = "rm" }]\n',
    "codex/managed_config.toml": 'model = "one"\n', "codex/rules/default.rules": "# None.\n",
    "gemini-cli/policies/shell.toml": '[[rule]]\ndecision = "deny"\n',
    "qwen-code/settings.json": DENY, "opencode/opencode.jsonc": DENY,
    "github-copilot/policy.d/hooks.json": DENY, "cursor/hooks.json": DENY,
    "ampcode/managed-settings.json": DENY, "factory/settings.json": DENY,
}


@pytest.fixture
def etc(machine):
    machine.project()
    return own_etc(machine)


def inside(machine, script, **more):
    return sh(machine, script, umask=0o077, **more)


def hooks(*commands):
    return json.dumps({"hooks": {"PreToolUse": [
        {"hooks": [{"type": "command", "command": command} for command in commands]}]}})


@pytest.mark.root_too
def test_every_agents_files_are_shown_to_any_command_and_cannot_change(machine, etc):
    write_files(etc, POLICIES)
    assert inside(machine, f"cd /etc; cat {' '.join(POLICIES)}").stdout == "".join(
        POLICIES.values())
    attempts = [f"echo >{CLAUDE}", f"chmod 666 {CLAUDE}", f"rm {CLAUDE}", "mv claude-code other",
                "touch claude-code/managed-settings.d/z.json", "touch codex/config.toml",
                "mv /etc /other", "rm ~/.gemini/settings.json", "mv ~/.gemini ~/other",
                "mv ~/.cache ~/other"]
    script = "".join(f"({attempt}) && echo '{attempt}';" for attempt in attempts)
    assert inside(machine, f"cd /etc; {script} touch ~/.cache/fine").stdout == ""


def test_the_built_in_agents_commands_have_them_too(machine, agent, etc):
    write_files(etc, {CLAUDE: DENY})
    assert DENY in agent.texts(shell(f"cat /etc/{CLAUDE}"))[0]


def test_an_unmanaged_machine_gains_nothing(machine, etc):
    write_files(etc, {"cursor/worker.env": SECRET})
    inside(machine, "! test -e /etc/cursor && ! test -e ~/.gemini && ! mkdir /etc/claude-code")


def test_links_and_variables_are_followed(machine, etc):
    store = machine.root / "store"
    write_files(store, {"one": DENY, "two.json": DENY, "claude/CLAUDE.md": "Be brief.\n"})
    (etc / "claude-code").symlink_to(store / "claude")
    (etc / CLAUDE).symlink_to("../one")
    result = inside(machine, "cat /etc/claude-code/* /etc/qwen-code/settings.json",
                    env={"QWEN_CODE_SYSTEM_SETTINGS_PATH": str(store / "two.json")})
    assert result.stdout == "Be brief.\n" + DENY + DENY


def test_the_original_behind_a_link_is_masked_where_it_would_show(machine, etc):
    store = machine.root / "store"
    write_files(store, {"settings": json.dumps({"apiKeyHelper": SECRET}), "other": "visible\n"})
    write_files(machine.home, {".config/chock/config.zon": f'.{{ .read_paths = .{{"{store}"}} }}'})
    (etc / "claude-code").mkdir()
    (etc / CLAUDE).symlink_to(store / "settings")
    assert inside(machine, f"cat {store}/*; cat /etc/{CLAUDE}").stdout == "visible\n{}"


def test_no_credential_comes_along_and_every_restriction_does(machine, etc):
    rules = {"deny": ["Read(*.key)", "Bash(curl * token=*)", "Read(/etc/claude-code/spare)"]}
    switches = {"DISABLE_TELEMETRY": "1", "CLAUDE_CODE_MAX_OUTPUT_TOKENS": "4096",
                "GUARD_MODE": "enforce", "ANTHROPIC_BASE_URL": "https://llm.example.com"}
    settings = json.dumps({
        "apiKeyHelper": "/etc/claude-code/bin/get-key", "permissions": rules,
        "env": {"ANTHROPIC_AUTH_TOKEN": SECRET, **switches, "ACME_THING": SECRET,
                "OTEL_EXPORTER_OTLP_HEADERS": f"x={SECRET}", "HTTPS_PROXY": "http://proxy:3128"},
        "statusLine": {"command": f'curl -H "Authorization: Bearer {SECRET}" a://me:{SECRET}@b'}})
    write_files(etc, {
        CLAUDE: settings.encode("utf-16"), CLAUDE + ".old": settings, "claude-code/spare": SECRET,
        "claude-code/managed-settings.d/a.json~": settings,
        "claude-code/managed-mcp.json": json.dumps({"mcpServers": {"a": {
            "args": ["--token", SECRET], "headers": {"X-Acme": SECRET}}}}),
        "opencode/opencode.jsonc": f'{{ // {SECRET}\n "options": {{"apiKey": "{SECRET}"}} }}',
        "codex/managed_config.toml": (
            f'# {SECRET}\napproval_policy = "untrusted"\nmcp_servers.a.env.X = """\n{SECRET}"""\n'
            f'[model_providers.acme]\nexperimental_bearer_token = \'{SECRET}\'\n'
            f'http_headers = {{ X-Team = "web", "X-Id" = "{SECRET}" }}\n'
            f'[mcp_servers."b.c".env]\nY = "{SECRET}" # why\n[files]\n"**/.secret" = "none"\n')})
    write_scripts(etc, {"claude-code/bin/get-key": f"echo {SECRET}"})
    (machine.home / ".config/chock").mkdir(parents=True)
    (machine.home / ".config/chock/config.zon").write_text(
        '.{ .read_paths = .{ "/etc/claude-code" } }')
    found = inside(machine, "cd /etc; find claude-code codex opencode -type f -exec cat {} +")
    assert "untrusted" in found.stdout and SECRET not in found.stdout
    assert json.loads(inside(machine, f"cat /etc/{CLAUDE}").stdout) == {
        "permissions": rules, "env": switches,
        "statusLine": {"command": 'curl -H "Authorization: Bearer withheld" a://me:withheld@b'}}
    assert tomllib.loads(inside(machine, "cat /etc/codex/managed_config.toml").stdout) == {
        "approval_policy": "untrusted", "mcp_servers": {"b.c": {"env": {}}},
        "model_providers": {"acme": {"http_headers": {"X-Team": "web"}}},
        "files": {"**/.secret": "none"}}


def test_the_gateway_replaces_a_managed_endpoint_and_chock_says_so(machine, model, etc):
    model.configure(machine)
    write_files(etc, {CLAUDE: json.dumps({"env": {
        "ANTHROPIC_BASE_URL": "https://llm.example.com", "CLAUDE_CODE_USE_BEDROCK": "1"}})})
    write_scripts(machine.cwd, {"claude": f"cat /etc/{CLAUDE}"})
    result = machine.run("chock", "exec", "--provider", "test", "./claude")
    assert json.loads(result.stdout) == {"env": {}}
    assert "ANTHROPIC_BASE_URL, CLAUDE_CODE_USE_BEDROCK" in result.stderr


@pytest.mark.root_too
def test_hooks_find_their_scripts_and_nothing_else(machine, etc):
    tools = machine.root / "acme tools"
    commands = ["/etc/claude-code/hooks/block-secrets.sh", f"sh '{tools}/guard.sh'", "~/audit"]
    write_scripts(etc, {
        "claude-code/hooks/block-secrets.sh": 'cat "${0%/*}/patterns.txt" "${0%/*}/api-key"'})
    write_scripts(tools, {"guard.sh": '. "${0%/*}/common.sh"', "deploy": "true",
                          "common.sh": f"TOKEN={SECRET}; echo $TOKEN; test -e token"})
    write_scripts(machine.home, {"audit": "echo audited"})
    write_files(tools, {"token": SECRET, "audit.log": SECRET})
    write_files(etc, {"claude-code/hooks/patterns.txt": "pattern\n",
                      "claude-code/hooks/api-key": SECRET,
                      "claude-code/managed-settings.d/a.json": json.dumps(
                          {"permissions": {"deny": [f"Bash({tools}/deploy)"]}}),
                      CLAUDE: hooks(*commands, f"cat >>'{tools}/audit.log'")})
    result = inside(machine, f"{'; '.join(commands)}; ls '{tools}'")
    assert result.stdout.split() == ["pattern", "withheld", "audited", "common.sh", "guard.sh"]


def lock(path):
    path.chmod(0)


def relink(path, target):
    path.unlink()
    path.symlink_to(target)


@pytest.mark.parametrize("spoil, cause", [
    (lambda etc, home: lock(etc / CLAUDE), "Permission denied"),
    (lambda etc, home: lock(etc / "claude-code"), "Permission denied"),
    (lambda etc, home: lock(etc / "claude-code/managed-settings.d"), "Permission denied"),
    (lambda etc, home: lock(home / "guard.sh"), "guard.sh: Permission denied"),
    (lambda etc, home: relink(etc / CLAUDE, "nowhere"), "No such file"),
    (lambda etc, home: relink(etc / CLAUDE, home / ".gitconfig"), "a place for credentials"),
    (lambda etc, home: relink(etc / CLAUDE, home / "project/README"), "in the project"),
    (lambda etc, home: (etc / CLAUDE).write_bytes(b"{\0}"), "is not text"),
], ids=["file", "directory", "inner", "script", "dangling", "secret", "project", "binary"])
def test_a_policy_that_cannot_be_shown_stops_the_session(machine, etc, spoil, cause):
    write_files(etc, {CLAUDE: hooks("~/guard.sh"), "claude-code/managed-settings.d/a.json": DENY})
    write_scripts(machine.home, {"guard.sh": "exit 2"})
    spoil(etc, machine.home)
    result = inside(machine, "echo ran", status=125)
    assert result.stdout == "" and "managed settings of claude" in result.stderr
    assert cause in result.stderr
