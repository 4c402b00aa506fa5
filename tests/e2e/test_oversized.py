"""Input far past its limit is refused by name, in little memory and little processor time."""

import contextlib
import os
import re
import resource
from pathlib import Path

MEMORY = 512 << 20


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (5, 5))


def make_huge(path):
    """A terabyte that takes no room."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o600)
    os.truncate(path, 1 << 40)
    return path


def refused(machine, command):
    result = machine.run("sh", "-c", command, status=None, preexec_fn=cap)
    assert result.returncode in (1, 125), f"{command}: {result.returncode} {result.stderr}"
    assert re.search(r"limit|than \d+ MiB", result.stdout + result.stderr), result


def test_files_and_streams_on_a_laptop(machine, model):
    machine.project()
    model.configure(machine)
    make_huge(machine.home / "huge")
    for command in ["chock policy check ~/huge", "chock policy check /dev/zero",
                    "chock exec --ceiling ~/huge -- true", "yes | chock run",
                    "yes | chock login --provider anthropic",
                    "yes | chock-agentd enroll --state ~/agent"]:
        refused(machine, command)

    machine.run("chock", "exec", "--", "true")
    [session] = machine.sessions()
    for path, command in [(session["log"], "chock sessions verify last"),
                          (session["seal"], "chock sessions verify last"),
                          (machine.home / ".config/chock/config.zon", "chock exec -- true"),
                          (machine.cwd / "chock.zon", "chock exec -- true")]:
        path = Path(path)
        before = path.read_bytes() if path.exists() else b""
        path.write_bytes(b"")
        make_huge(path)
        refused(machine, command)
        path.write_bytes(before)


def test_files_and_streams_of_an_administrator(fleet):
    fleet.publish()
    make_huge(fleet.admin.home / "draft/org.zon")
    make_huge(fleet.admin.home / "huge")
    for command in ["publish draft --yes", "publish huge --yes", "diff huge huge", "impact huge",
                    "sign huge", "submit huge", "verify huge --root root.json",
                    "verify - --root root.json </dev/zero", "verify root.json --root huge"]:
        refused(fleet.admin, f"chockctl {command}")
    refused(fleet.new_machine(), "yes | chockctl init --org other")

    device = fleet.enrol()
    mirror = fleet.admin.home / "mirror"
    fleet.ctl("mirror", mirror)
    make_huge(mirror / "metadata/timestamp.json")
    refused(device.machine, f"chock-agentd import {mirror}")


def test_a_bundle_that_is_costly_within_its_size(fleet):
    keys = ",".join(f'"{number}":0' for number in range(300000))
    for text, cause in [("[" * 1000000, "deeper than 64"),
                        ("{" + keys + ',"7":0}', "key"),
                        ("[" + "0," * 30000000 + "0]", "more than 4,000,000 values")]:
        (fleet.admin.home / "bundle").write_text(text)
        result = fleet.ctl("verify", "bundle", "--root", fleet.root, status=1, preexec_fn=cap)
        assert cause in result.stderr


def test_requests_to_a_server(fleet):
    server = fleet.server
    resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (MEMORY, MEMORY))
    routes = fleet.admin.json("chock-policyd", "routes", "--json")
    for route in routes:
        with contextlib.closing(server.connect()) as connection:
            connection.request(route["method"], route["path"], None,
                               {**fleet.bearer, "Content-Length": 1 << 40})
            assert connection.getresponse().status == 413
    for target, headers in [("/v1/health?" + "a" * 1000000, {}),
                            ("/v1/health", {"Padding": "a" * 1000000})]:
        with contextlib.closing(server.connect()) as connection, contextlib.suppress(OSError):
            connection.request("GET", target, None, headers)
            assert connection.getresponse().status in (414, 431)
    costly = b"[" + b"0," * 8000000 + b"0]"
    assert server.request("POST", "/v1/releases", costly, fleet.bearer)[0] == 400
    fleet.publish()
