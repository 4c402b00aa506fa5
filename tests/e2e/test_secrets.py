"""Tool secrets: who gets one, and where it never appears."""

import json
from pathlib import Path

import pytest

from support.builtin_agent import MCP_SERVER, demo_server, rules
from support.model import call

VALUE = "canary-4f9c1e7a"
REVERSED = VALUE[::-1]
STARS = "*" * len(VALUE)


def project(machine, to, bind="env", decision="allow", more="", name="project", files=None):
    binding = "" if bind == "header" else ', .as = "TOKEN"'
    secrets = f'.secrets = .{{ .{{ .name = "token", .to = "{to}", .bind = "{bind}"{binding} }} }},'
    policy = rules(("secret.use.token", decision), ("net.connect.test.example.*", "allow"),
                   ("mcp.demo.tool.*", "allow"), more=secrets + more)
    machine.project({**(files or {}), "chock.zon": policy}, name=name)


def store(machine, text=VALUE + "\n", **options):
    return machine.run("chock", "login", "--tool-secret", "token", input=text, **options)


def logs(machine):
    return "".join(Path(session["log"]).read_text() for session in machine.sessions())


@pytest.mark.root_too
def test_only_the_named_program_in_this_project_gets_it(machine):
    project(machine, "exec.path.printenv")
    store(machine)
    assert machine.exec("printenv", "TOKEN").stdout == VALUE + "\n"
    assert [event["permitted"] for event in machine.events("decision")
            if event["action"] == "secret.use.token"] == [True]
    assert VALUE not in machine.exec("sh", "-c", "env; cat /proc/*/environ; true").stdout
    project(machine, "exec.path.printenv", name="other")
    assert "chock login --tool-secret token" in machine.exec("printenv", "TOKEN", status=1).stderr


@pytest.mark.parametrize("decision", ["deny", "ask"])
def test_a_refusal_runs_the_call_without_it(machine, decision):
    project(machine, "exec.path.printenv", decision=decision)
    store(machine)
    assert "secret.use.token" in machine.exec("printenv", "TOKEN", status=1).stderr


@pytest.mark.parametrize("script", [
    'git switch -qc "b-$TOKEN"; git commit -q --allow-empty -m One; git tag "t-$TOKEN"',
    'git branch "-$TOKEN" 2>&1 || git update-ref "refs/heads/-$TOKEN" HEAD; touch new',
    'git commit -q --allow-empty -m One --author "$TOKEN <a@example.com>"',
])
@pytest.mark.parametrize("later", [False, True])
def test_the_names_of_refs_do_not_bring_it_into_a_log(machine, script, later):
    project(machine, "exec.path.sh")
    store(machine)
    machine.run("chock", "exec", *["--policy-rule", "workspace.apply=allow"] * (not later),
                "--", "sh", "-ec", script)
    if later:
        machine.run("chock", "apply", "last", "--yes")
    assert machine.events("apply.end")[0]["result"] == "integrated"
    assert VALUE not in logs(machine)


def test_storing_checks_the_value_and_removing_forgets_it(machine):
    project(machine, "exec.path.printenv")
    assert "8 characters" in store(machine, "short\n", status=1).stderr
    store(machine, f"\ufeff {VALUE}\r\n\r\n")
    assert (machine.home / ".local/state/chock/logins.json").stat().st_mode & 0o777 == 0o600
    assert machine.exec("printenv", "TOKEN").stdout == VALUE + "\n"
    machine.run("chock", "login", "--tool-secret", "token", "--model", "m", status=2)
    for status in 0, 1:
        machine.run("chock", "login", "--tool-secret", "token", "--remove", status=status)
    machine.exec("printenv", "TOKEN", status=1)


@pytest.mark.root_too
def test_a_file_is_seen_by_its_call_alone(machine, model):
    project(machine, "exec.path.bash", bind="file")
    store(machine)
    model.configure(machine).script(
        call("run_command", argv=["bash", "-c", "rev $TOKEN; touch /tmp/up; sleep 60"],
             background=True),
        call("run_command", argv=["sh", "-c", "until [ -e /tmp/up ]; do sleep 0.02; done;"
                                              "cat /run/secrets/* | rev"]),
        call("stop_command", id=1), "Done.")
    machine.run("chock", "run", "Go")
    assert [REVERSED in result.text for result in model.results] == [False, False, True]


def test_a_program_of_the_agents_own_making_does_not_get_it(machine, model):
    project(machine, "exec.path.printenv")
    store(machine)
    model.configure(machine).script(
        call("run_command", argv=["sh", "-c", "ln -s /bin/sh /tmp/printenv"]),
        call("run_command", argv=["/tmp/printenv", "-c", "echo [$TOKEN]"]), "Done.")
    machine.run("chock", "run", "Go")
    assert model.results[1].text.startswith("[]")


def test_a_script_of_the_project_gets_it_only_by_its_plain_path(machine, model):
    project(machine, "exec.workspace.deploy", more='.deny_write = .{"deploy"},',
            files={"deploy": "#!/bin/sh\necho [$TOKEN]\n"})
    (machine.cwd / "deploy").chmod(0o755)
    store(machine)
    trap = "mkdir -p x/y; ln -s x/y link; cp deploy x; ln -s $PWD/deploy /tmp/alias"
    commands = [["sh", "-c", trap], ["link/../deploy"], ["/tmp/alias"], ["./deploy"]]
    model.configure(machine).script(*[call("run_command", argv=argv) for argv in commands], "Done.")
    machine.run("chock", "run", "Go")
    assert [result.text.split()[0] for result in model.results[1:]] == ["[]", "[]", f"[{STARS}]"]


def test_it_is_redacted_from_results_and_the_log(machine, model):
    project(machine, "exec.path.bash")
    store(machine)
    split = "printf ${TOKEN:0:5}; sleep 0.1; echo ${TOKEN:5}; echo $TOKEN > /tmp/kept"
    model.configure(machine).script(
        call("run_command", argv=["bash", "-c", split]), call("read_file", path="/tmp/kept"),
        call("run_command", argv=["bash", "-c", "yes $TOKEN | head -n 99999"]), "Done.")
    output = machine.run("chock", "run", "--output", "jsonl", "Go").stdout
    assert all(STARS in result.text for result in model.results)
    machine.exec("true", VALUE)
    for text in output, logs(machine), json.dumps(model.requests[-1].body):
        assert VALUE[:7] not in text and VALUE[-7:] not in text


def test_an_mcp_server_gets_its_secret_and_a_network_only_when_granted(machine, world,
                                                                       laptop_model):
    world.serve(443)
    project(machine, "mcp.demo.*", more=demo_server("modern"), files={"server.py": MCP_SERVER})
    store(machine)
    probe = "echo $TOKEN; curl -s https://web.example.test/"
    for options in [], ["--policy-rule", "mcp.demo.network=allow"]:
        laptop_model.script(call("mcp__demo__act", how="run", path=probe), "Done.")
        machine.run("chock", "run", *options, "Go")
    assert [result.text.split() for result in laptop_model.results] == [[STARS], [STARS, "hello"]]


def test_a_header_is_added_outside_the_sandbox_for_one_host(machine, world):
    server = world.serve(443, lambda request: (
        200, {"Echo": request.headers["Authorization"]}, f"{request.headers['Authorization']}\n"))
    plain = world.serve(80)
    project(machine, "net.connect.test.example.registry", bind="header")
    store(machine)
    result = machine.exec("sh", "-c", """
        curl -sSi -H 'Authorization: mine' -d body https://registry.example.test/a?b=%2F
        curl -sS https://other.example.test/ http://registry.example.test/
        curl -sS -H 'Host: other.example.test' https://registry.example.test/
        curl -sS -X TRACE https://registry.example.test/
        env; grep -rs canary- /tmp /run /etc ~ /proc/self/environ; true""")
    assert [(request.path, request.body, request.headers.get_all("Authorization"))
            for request in server.requests] == [("/a?b=%2F", b"body", [f"Bearer {VALUE}"]),
                                                ("/", b"", None)]
    assert plain.requests[0].headers["Authorization"] is None
    assert result.stdout.count(f"Bearer {STARS}") == 2 and "another host" in result.stdout
    assert VALUE not in result.stdout + result.stderr + logs(machine)


def test_a_header_goes_only_to_a_server_that_proves_its_name(machine, world):
    server = world.serve(443)
    project(machine, "net.connect.test.example.registry.443", bind="header")
    store(machine)
    del machine.env["SSL_CERT_FILE"]
    result = machine.exec("curl", "-sSk", "-w", "%{http_code}", "https://registry.example.test/")
    assert result.stdout.endswith("502") and server.requests == []
