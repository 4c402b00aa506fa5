"""chock policy check and chock policy explain."""

import os
import re

import pytest

from support.machine import SOURCE, write_files

PROJECT = """\
.{
    .policy = .{
        .agents = .{ .{ .kind = "main" }, .{ .kind = "tester", .parent = "main" } },
        .rules = .{
            .{ .action = "net.connect.com.example.*", .decision = .allow },
            .{ .action = "exec.path.curl", .decision = .deny, .reason = "Use the mirror" },
            .{ .action = "git.commit", .agent_kind = "main", .decision = .ask },
            .{ .action = "git.log", .tool = "run_command", .model = "m-1", .decision = .deny },
        },
    },
    .budget = .{ .max_cost = 30 },
}
"""

CEILING = """\
.{
    .rules = .{
        .{ .action = "net.*", .decision = .deny, .reason = "Ask the platform team." },
        .{ .action = "net.connect.com.example.packages", .decision = .allow },
        .{ .action = "workspace.apply", .decision = .allow },
    },
}
"""

CONFIG = """\
.{
    .providers = .{ .{ .kind = "openai-compat", .base_url = "http://127.0.0.1:8080/v1" } },
    .read_paths = .{ "~/sdk" },
}
"""


def explain(machine, *argv, **options):
    answer = machine.json("chock", "policy", "explain", "--json", *argv, **options)
    return answer["decision"], answer["layer"], answer["file"], answer["line"]


def check(machine, *argv, **options):
    return machine.run("chock", "policy", "check", *argv, **options)


def rules(*actions):
    items = "".join(f'.{{ .action = "{action}", .decision = .allow }},\n' for action in actions)
    return ".{ .policy = .{ .rules = .{\n" + items + "} } }\n"


@pytest.mark.parametrize("argv, expected", [
    ("exec.path.make", ("allow", "shipped", "built-in", None)),
    ("exec.path.curl", ("deny", "project", "chock.zon", 6)),
    ("exec.path.curl --policy-rule exec.path.curl=allow", ("deny", "project", "chock.zon", 6)),
    ("git.commit --policy-rule git.*=allow", ("allow", "flags", "--policy-rule", None)),
    ("git.commit --agent-kind tester", ("ask", "project", "chock.zon", 7)),
    ("git.log --tool run_command", ("allow", "shipped", "built-in", None)),
    ("git.log --tool run_command --model m-1", ("deny", "project", "chock.zon", 8)),
    ("workspace.apply --ceiling cap.zon", ("ask", "none", None, None)),
    ("net.connect.com.example.git.443", ("allow", "project", "chock.zon", 5)),
    ("net.connect.com.example.git.443 --ceiling cap.zon --policy-rule net.*=allow",
     ("deny", "ceiling", "cap.zon", 3)),
    ("net.connect.com.example.packages.443 --ceiling cap.zon",
     ("allow", "project", "chock.zon", 5)),
])
def test_explain_names_the_deciding_rule(machine, argv, expected):
    machine.project({"chock.zon": PROJECT, "cap.zon": CEILING})
    assert explain(machine, *argv.split()) == expected


def test_explain_shows_every_layer(machine):
    machine.project({"chock.zon": PROJECT, "cap.zon": CEILING})
    command = ["chock", "policy", "explain", "net.connect.com.example.git.443",
               "--ceiling", "cap.zon"]
    text = machine.run(*command).stdout
    assert text.startswith("net.connect.com.example.git.443: deny\n")
    assert re.search(r"project +chock.zon:5 +allow +net.connect.com.example.\*", text)
    assert re.search(r"ceiling +cap.zon:3 +deny +net.\*", text)
    assert "Ask the platform team." in text
    layers = machine.json(*command, "--json")["layers"]
    assert [(layer["layer"], layer["decision"]) for layer in layers] == [
        ("project", "allow"), ("shipped", None), ("ceiling", "deny")]


def test_the_file_at_the_root_counts_from_any_directory(machine):
    root = machine.project({"chock.zon": PROJECT, "src/chock.zon": rules("exec.path.curl")})
    assert explain(machine, "exec.path.curl", cwd=root / "src")[0] == "deny"


@pytest.mark.parametrize("argv, words", [
    ("net.*", "is a pattern"),
    ("git..push", "empty label"),
    ("git.push --policy-rule git.push", "expected ACTION=DECISION"),
    ("git.push --policy-rule git.push=alow", "Did you mean allow?"),
    ("git.push --policy-rule *=allow", "lone '*'"),
    ("git.push --ceiling absent.zon", "absent.zon"),
    ("git.push --ceiling chock.zon", "chock.zon:2:5: unknown field .policy"),
    ("git.push --ceiling euro.zon", "in EUR"),
    ("git.push" + " --ceiling euro.zon" * 17, "at most 16"),
])
def test_bad_arguments_give_no_answer(machine, argv, words):
    machine.project({"chock.zon": PROJECT, "euro.zon": '.{ .budget = .{ .currency = "EUR" } }'})
    result = machine.run("chock", "policy", "explain", *argv.split(), status=1)
    assert words in result.stderr and result.stdout == ""


def test_explain_gives_no_answer_without_the_agents_ceilings(machine):
    machine.project({"chock.zon": PROJECT})
    env = {"CHOCK_AGENT": str(machine.home / "stopped")}
    result = machine.run("chock", "policy", "explain", "git.push", env=env, status=1)
    assert "organisation's ceilings" in result.stderr and result.stdout == ""
    assert "organisation's ceilings" in check(machine, env=env).stderr


def test_check_of_a_clean_project_and_of_none(machine):
    root = machine.project({"chock.zon": PROJECT})
    result = check(machine)
    assert (result.stdout, result.stderr) == (
        "chock.zon: a valid project policy with 4 rules\n", "")
    (root / "chock.zon").unlink()
    assert "no chock.zon" in check(machine).stdout
    assert "chock.zon" in check(machine, "chock.zon", status=1).stderr


def test_check_names_the_place_and_the_near_miss(machine):
    machine.project({"chock.zon": PROJECT.replace(".tool =", ".tol =")})
    assert "chock.zon:8:37: unknown field .tol. Did you mean .tool?" in check(
        machine, status=1).stderr


@pytest.mark.parametrize("name, text, kind", [
    ("org.zon", CEILING, "org"),
    ("groups/ops.zon", CEILING, "group"),
    ("config.zon", CONFIG, "config"),
    ("a.zon", CEILING, "org"),
    ("a.zon", CONFIG, "config"),
    ("a.zon", PROJECT, "project"),
])
def test_check_tells_the_kinds_of_file_apart(machine, name, text, kind):
    write_files(machine.cwd, {name: text})
    report = machine.json("chock", "policy", "check", "--json", name)
    assert (report["file"], report["kind"], report["warnings"]) == (name, kind, [])
    check(machine, name, "--as", "config" if kind == "project" else "project", status=1)


@pytest.mark.parametrize("action, words", [
    ("nix.build", "never asks"),
    ("workspace.aply", "Did you mean workspace.apply?"),
    ("exec.path.python3.11", "the action exec.path.python3%2E11"),
    ("git", "Did you mean git.*?"),
    ("net.connect.example.com.443", "last label first"),
    ("net.connect.com.Example", "lower case"),
    ("net.connect.localhost.*", "only by its number"),
])
def test_check_says_which_rules_match_nothing(machine, action, words):
    machine.project({"chock.zon": rules("git.push", action)})
    [warning] = check(machine).stderr.splitlines()
    assert f"chock.zon:3:1: {action} matches nothing" in warning and words in warning


def test_check_says_what_a_ceiling_narrows(machine):
    ceiling = CEILING.replace(".{\n", ".{ .budget = .{ .max_cost = 5 }, .expires_ms = 1000,\n", 1)
    machine.project({"chock.zon": PROJECT, "cap.zon": ceiling})
    warnings = check(machine, "--ceiling", "cap.zon").stderr
    assert "chock.zon:5:13: net.connect.com.example.* says allow, but cap.zon:3" in warnings
    assert "from 30 to 5 USD" in warnings
    assert "expired at 1970-01-01T00:00:01Z, and still binds" in warnings


def test_blocks_of_the_other_harness_load_with_one_warning(machine):
    machine.project({"chock.zon": """.{ .nix = .{ .flake = "." }, .skills = .{},
        .mcp_servers = .{ .{ .name = "docs", .url = "https://example.com/mcp" } } }"""})
    [warning] = check(machine).stderr.splitlines()
    assert ".nix, .skills, MCP servers by .url" in warning


@pytest.mark.parametrize("save", [
    lambda text: b"\xef\xbb\xbf" + text.encode(),
    lambda text: text.replace("\n", "\r\n").encode(),
    lambda text: text.replace("\n", "\r").encode(),
    lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    lambda text: text.replace("    ", "\t").rstrip().encode(),
    lambda text: text.encode() + b"\n \n// caf\xe9",
], ids=["bom", "crlf", "cr", "utf-16", "tabs", "latin-1 comment"])
def test_files_read_the_same_however_they_were_saved(machine, save):
    machine.project({"chock.zon": save(PROJECT), "cap.zon": save(CEILING), "c.zon": save(CONFIG)})
    assert explain(machine, "exec.path.curl") == ("deny", "project", "chock.zon", 6)
    assert explain(machine, "net.fetch.com.example", "--ceiling", "cap.zon")[2:] == ("cap.zon", 3)
    assert "valid configuration" in check(machine, "c.zon").stdout


@pytest.mark.parametrize("make, words", [
    (lambda path: path.symlink_to("README"), "regular file"),
    (lambda path: path.symlink_to("absent"), "regular file"),
    (os.mkfifo, "regular file"),
    (os.mkdir, "regular file"),
    (lambda path: path.write_text(""), "chock.zon:1:1: the file holds no value"),
    (lambda path: path.write_text(".{}" + " " * 2**20), "1 MiB"),
    (lambda path: path.write_text(rules(*["git.push"] * 4097)), "chock.zon:4098:1: too many rules"),
])
def test_an_unusable_chock_zon_is_never_taken_for_an_absent_one(machine, make, words):
    make(machine.project() / "chock.zon")
    assert words in machine.run("chock", "policy", "explain", "git.log", status=1).stderr


def test_a_token_needs_a_private_file_and_is_never_shown(machine):
    path = machine.cwd / "config.zon"
    path.write_text('.{ .providers = .{ .{ .kind = "anthropic", .token = "canary-token" } } }')
    path.chmod(0o640)
    message = check(machine, path, status=1).stderr
    assert "chmod 600" in message and "canary-token" not in message
    path.chmod(0o600)
    check(machine, path)


def test_text_from_a_file_cannot_drive_the_terminal(machine):
    machine.project({"chock.zon": PROJECT.replace("Use the mirror", r"\x1b[2Jgone\nnext")})
    text = machine.run("chock", "policy", "explain", "exec.path.curl").stdout
    assert "\x1b" not in text and "gone next" in text


def test_the_manuals_examples_load_without_warnings(machine):
    examples = re.findall(r"```zon\n(.*?)```", (SOURCE / "docs/policy.md").read_text(), re.S)
    assert len(examples) >= 3
    for example in examples:
        write_files(machine.cwd, {"example.zon": example})
        assert check(machine, "example.zon").stderr == ""
