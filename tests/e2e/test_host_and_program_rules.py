""".host and .program rules, and what a ceiling's hosts mean for model endpoints."""

import pytest

from support.machine import wait_for, write_files
from support.mid_session import start
from support.model import call
from support.project import explain

RULES = """.{ .policy = .{ .rules = .{
    .{ .host = "*.example.test:80", .decision = .allow },
    .{ .host = "Paste.Example.Test.", .decision = .deny, .reason = "No pastes." },
    .{ .host = "192.0.2.7", .decision = .deny },
    .{ .host = "[2001:db8::1]:22", .decision = .allow },
    .{ .host = "127.0.0.1:5432", .decision = .allow },
    .{ .program = "id", .decision = .deny },
    .{ .program = "python3.11", .decision = .deny },
    .{ .program = "deploy.sh", .decision = .deny },
    .{ .program = "./tools/gen.sh", .decision = .deny },
} } }
"""


def listed(*rules):
    """Each rule is an action or some fields, and a decision."""
    return ".rules = .{ %s }," % "".join(
        ".{ %s, .decision = .%s }," % (what if "=" in what else f'.action = "{what}"', decision)
        for what, decision in rules)


def test_explain_takes_hosts_urls_and_programs(machine):
    machine.project({"chock.zon": RULES})
    for asked, action, decision in [
        ("paste.example.test", "net.connect.test.example.paste.443", "deny"),
        ("http://me@paste.example.test/a?b", "net.connect.test.example.paste.80", "deny"),
        ("example.test:80", "net.connect.test.example.80", "allow"),
        ("http://a.b.example.test", "net.connect.test.example.b.a.80", "allow"),
        ("http://badexample.test", "net.connect.test.badexample.80", "ask"),
        ("git.example.test", "net.connect.test.example.git.443", "ask"),
        ("http://example.test/ --tool fetch_url", "net.fetch.test.example", "allow"),
        ("https://example.test/ --tool fetch_url", "net.fetch.test.example", "ask"),
        ("192.0.2.7:22", "net.connect.7.2.0.192.22", "deny"),
        ("ssh://[2001:db8::1]", "net.connect.2001:db8::1.22", "allow"),
        ("localhost:5432", "net.connect.localhost.5432", "allow"),
        ("host:buildbox", "net.connect.buildbox.443", "ask"),
        ("git", "exec.path.git", "allow"),
        ("/usr/bin/id", "exec.path.id", "deny"),
        ("python3.11", "exec.path.python3%2E11", "deny"),
        ("deploy.sh", "exec.path.deploy%2Esh", "deny"),
        ("program:other.sh", "exec.path.other%2Esh", "allow"),
        ("tools/gen.sh", "exec.workspace.tools.gen%2Esh", "deny"),
        ("git.push", "git.push", "ask"),
    ]:
        answer = explain(machine, *asked.split())
        assert (asked, answer["action"], answer["decision"]) == (asked, action, decision)
    text = machine.run("chock", "policy", "explain", "paste.example.test").stdout
    assert "by the rule for host Paste.Example.Test. (chock.zon:3): No pastes." in text
    assert "For fetch_url, net.fetch.test.example.paste: deny" in text
    assert "with 9 rules" in machine.run("chock", "policy", "check").stdout


@pytest.mark.parametrize("field, words", [
    ('.host = "https://example.com/a"', 'Write "example.com"'),
    ('.host = ".example.com"', '"*.example.com"'),
    ('.host = "a.*.example.com"', '"*.example.com"'),
    ('.host = "example.com:https"', "from 1 to 65535"),
    ('.host = "10.0.0.0/8"', "cannot name a range"),
    ('.host = "0.0.0.0/0"', '"*" is every host'),
    ('.host = "*.192.0.2.7"', "no hosts below it"),
    ('.host = "a.example.com, b.example.com"', "not a host name"),
    ('.program = "/usr/bin/curl"', 'as in "curl"'),
    ('.program = "git push"', "such as git.push"),
    ('.program = "./gradlew publish"', "do not see arguments"),
    ('.program = "./deploy.sh --to env/prod.yml"', "do not see arguments"),
    ('.program = "$HOME/bin/curl"', 'as in "curl"'),
    ('.program = "{curl,wget}"', "one rule for each"),
    ('.program = "python*"', "named in full"),
    ('.program = "tools/"', "not the name of a program"),
    ('.action = "net.*", .host = "example.com"', "only one of"),
])
def test_what_is_no_host_or_program_is_an_error(machine, field, words):
    write_files(machine.cwd, {"org.zon": ".{ %s }" % listed((field, "allow"))})
    message = machine.run("chock", "policy", "check", "org.zon", status=1).stderr
    assert "org.zon:1:" in message and words in message


def test_commands_are_bound(machine, world):
    machine.project({"chock.zon": RULES})
    world.serve(80)
    world.serve(443)
    script = ("curl -s http://example.test/ http://a.example.test/ http://paste.example.test/ "
              "https://a.example.test/; id || true")
    result = machine.run("chock", "exec", "sh", "-c", script)
    assert result.stdout == "hello\n" * 2
    assert set(world.lookups) == {"example.test", "a.example.test"}
    [denied] = [event for event in machine.events("decision") if event["decision"] == "deny"]
    assert denied["rule"] == "host Paste.Example.Test."


def test_a_fetch_is_bound_by_host_and_port(machine, world, laptop_model):
    machine.project({"chock.zon": RULES})
    world.serve(80)
    other = world.serve(8080)
    urls = ["http://example.test/", "http://paste.example.test/", "http://example.test:8080/"]
    laptop_model.script([call("fetch_url", url=url) for url in urls], "Done.")
    machine.run("chock", "run", "Read")
    assert [result.is_error for result in laptop_model.results] == [False, True, True]
    assert other.requests == []
    assert '.host = "example.test", .tool = "fetch_url"' in machine.run("chock", "denials").stdout


@pytest.mark.parametrize("broad, narrow", [("allow", "deny"), ("deny", "allow")])
def test_only_a_deny_of_a_fetch_pattern_covers_the_domain(machine, broad, narrow):
    machine.project()
    assert explain(machine, "net.fetch.com.example", "--policy-rule", f"net.*={broad}",
                   "--policy-rule", f"net.fetch.com.example.*={narrow}")["decision"] == "deny"


def test_a_diff_shows_each_rule_once_as_it_was_written(machine):
    write_files(machine.cwd, {"old.zon": ".{}", "new.zon": ".{ %s }" % listed(
        ('.host = "*.example.com"', "deny"), ('.program = "curl"', "deny"))})
    report = machine.json("chockctl", "diff", "--json", "old.zon", "new.zon", status=None)
    assert [change["subject"] for change in report["narrows"]] == [
        "host *.example.com", "program curl"]


NO_NETWORK = ("net.*", "deny")
OWN_PROVIDER = '.defaults = .{ .providers = .{ .{ .kind = "aiand", .base_url = "%s" } } },'
ENDPOINTS = [
    (listed(NO_NETWORK), "deny"),
    (listed(('.host = "*.example.com"', "deny")), "deny"),
    (listed(("net.connect.com.example.ai", "deny"), ("model.endpoint.*", "allow")), "deny"),
    (listed((".action = null", "deny"), ("model.*", "allow")), "deny"),
    (listed(NO_NETWORK) + OWN_PROVIDER % "https://ai.example.com:8443/v1", "deny"),
    (listed(NO_NETWORK) + OWN_PROVIDER % "https://AI.example.com/v1", "allow"),
    (listed(NO_NETWORK, ("model.endpoint.com.example.ai", "allow")), "allow"),
    (listed(NO_NETWORK, ("model.endpoint.*", "allow")), "allow"),
    (listed(NO_NETWORK, ('.host = "ai.example.com:443"', "allow")), "allow"),
    (listed(("net.*", "ask")), "allow"),
]


def test_what_names_an_endpoint(fleet):
    device = fleet.device_under(".{}")
    for release, (fields, expected) in enumerate(ENDPOINTS, 2):
        fleet.publish(".{ %s }" % fields, "--yes")
        device.wait_for_release(release)
        answer = explain(device.machine, "model.endpoint.com.example.ai.443")
        assert (fields, answer["decision"]) == (fields, expected)


@pytest.mark.parametrize("rule", [NO_NETWORK, ('.host = "localhost"', "deny")])
def test_no_prompt_goes_to_a_denied_host(machine, model, rule):
    machine.project({"cap.zon": ".{ %s }" % listed(rule), "named.zon": ".{ %s }" % listed(
        rule, ("model.endpoint.localhost", "allow"))})
    model.configure(machine).script("Done.")
    machine.run("chock", "login", "--provider", "mine", "--kind", model.kind, "--base-url",
                model.url, "--model", "test-model", input=model.key)
    for provider in "test", "mine":
        result = machine.run("chock", "run", "--ceiling", "cap.zon", "--provider", provider, "Go",
                             status=3)
        assert "does not name the host as a model endpoint" in result.stderr
    wrapped = machine.run("chock", "exec", "--provider", "test", "--ceiling", "cap.zon", "true",
                          status=126)
    assert "model.endpoint." in wrapped.stderr and model.requests == []
    machine.run("chock", "run", "--ceiling", "named.zon", "Go")


def test_a_new_ceiling_that_denies_the_host_stops_the_session(fleet, model):
    device = fleet.device_under(".{ %s }" % (listed(NO_NETWORK) + OWN_PROVIDER % model.url))
    model.configure(device.machine).script(
        call("run_command", argv=["sh", "-c", "sleep 60"]))
    client = start(device, "run", "Go")
    wait_for(lambda: model.requests, "the first request")
    fleet.publish(".{ %s }" % listed(NO_NETWORK), "--yes")
    assert "no longer allows model.endpoint." in client.communicate(timeout=30)[1]


def test_impact_finds_the_sessions_whose_endpoint_a_draft_would_deny(fleet, model):
    machine = fleet.device_under(".{}").machine
    model.configure(machine).script("Done.")
    machine.run("chock", "run", "Go")
    wait_for(lambda: fleet.list("sessions"), "the seal")
    local = listed(('.host = "localhost"', "deny"))
    for fields, hosts in (local, ["127.0.0.1"]), (local + OWN_PROVIDER % model.url, []):
        write_files(fleet.admin.home, {"org.zon": ".{ %s }" % fields})
        assert fleet.admin.json("chockctl", "impact", "org.zon", "--json")["hosts"] == hosts
