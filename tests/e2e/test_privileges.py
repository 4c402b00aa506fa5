"""One program for each privilege: what each holds, how it is found, and what confines it."""

import contextlib
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.faults import descendants
from support.machine import LIBEXEC, PROGRAMS, wait_for
from support.managed import ACCOUNTS, STATE
from support.private_network import Handler, World
from support.running_session import RunningSession

PARTS = {"monitor": "monitor_run", "key": "signer_load", "recorder": "recorder_serve",
         "sync": "fleet_open", "session": "session_process_run", "relay": "http_proxy_serve",
         "model": "model_ask", "namespaces": "sandbox_helper_run"}


@pytest.fixture
def device(fleet):
    fleet.publish()
    return fleet.device()


def path_of(program):
    return PROGRAMS / program if (PROGRAMS / program).exists() else LIBEXEC / program


def output(*argv):
    return subprocess.run(argv, check=True, text=True, capture_output=True).stdout


@pytest.mark.parametrize("program, parts", [
    ("chock-agentd", {"monitor"}),
    ("chock-host", {"key", "recorder", "sync"}),
    ("chock-local-host", {"key", "recorder"}),
    ("chock-session", {"session", "relay", "model"}),
    ("chock-sandbox", {"namespaces"}),
    ("chock", {"relay", "model"}),  # `chock redteam --provider` passes requests on to a model.
])
def test_a_program_holds_only_its_own_parts(program, parts):
    symbols = output("nm", path_of(program))
    assert {part for part, name in PARTS.items() if f" T {name}" in symbols} == parts


@pytest.mark.parametrize("program, libraries", [
    ("chock-agentd", "cjson sodium"),
    ("chock-sandbox", "cjson sodium seccomp"),
    ("chock-local-host", "cjson crypto sodium seccomp"),
    ("chock-session", "cjson crypto sodium seccomp m"),
    ("chock", "cjson crypto sodium seccomp m p11-kit"),
])
def test_what_every_session_starts_loads_few_libraries(program, libraries):
    """A function missing from agentd/deferred_libraries.c would slow every start down."""
    needed = re.findall(r"NEEDED.*\[lib(.+?)\.so", output("readelf", "--dynamic", path_of(program)))
    assert "c" in needed and set(needed) <= {"c", *libraries.split()}


def key_openers(machine, *argv, **options):
    """Which programs open device.pem under a command, if only to try."""
    trace = machine.root / "trace"
    machine.run("strace", "--follow-forks", "--decode-pids=comm", "--output", trace,
                "--trace=/^open", *argv, **options)
    return set(re.findall(r'^\d+<(.+?)> +open.*/device\.pem"', trace.read_text(), re.M))


def test_only_the_local_host_opens_the_key(machine):
    host = {"chock-local-host"[:15]}
    machine.project()
    assert key_openers(machine, "chock", "exec", "--", "true") == host
    assert not key_openers(machine, "chock", "sessions", "verify", "last")

    # As 0.2.0 left it, and then after a crash.
    public = machine.home / ".local/state/chock/device.pub"
    public.unlink()
    assert key_openers(machine, "chock", "sessions", "verify", "last") == host
    assert public.read_text() == output("openssl", "pkey", "-pubout", "-in",
                                        public.with_suffix(".pem"))
    Path(machine.sessions()[0]["seal"]).unlink()
    (public.parent / "seal-last.json").unlink()
    assert key_openers(machine, "chock", "sessions", "seal", "last") == host


def test_only_the_host_of_a_device_opens_the_key(device):
    device.stop()
    script = f"""
        chock-agentd serve --state {device.state} &
        until chock exec -- true; do sleep 0.1; done
        chock sessions verify last && kill $! && wait $!"""
    assert key_openers(device.machine, "sh", "-c", script) == {"chock-host"}


def test_the_public_key_follows_a_key_that_was_replaced(machine):
    machine.project()
    machine.run("chock", "exec", "--", "true")
    machine.run("openssl", "genpkey", "-algorithm", "ed25519", "-out",
                machine.home / ".local/state/chock/device.pem")
    machine.run("chock", "sessions", "verify", "last", status=1)


def test_a_public_key_that_was_copied_in_is_not_trusted(machine):
    machine.project()
    machine.run("chock", "exec", "--", "true")
    machine.run("sh", "-c", 'openssl genpkey -algorithm ed25519 | openssl pkey -pubout >"$0"',
                machine.home / ".local/state/chock/device.pub")
    machine.run("chock", "sessions", "verify", "last")


def filters(pid):
    return int(re.search(r"Seccomp_filters:\t(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def check_confined(user, logs, host, owner):
    """The host has a filter of its own, and cannot write through a link to a canary."""
    running = RunningSession(user)
    assert filters(host()) == filters("self") + 1
    assert running.finish() == 0
    canary = Path(user.home).parent / "canary"
    canary.mkdir()
    canary.chmod(0o777)
    owner.run("sh", "-ec", 'rmdir "$0"; ln -s "$1" "$0"', f"{logs}/unsealed", canary)
    assert "Permission denied" in user.run("chock", "exec", "--", "true", status=125).stderr
    assert not list(canary.iterdir())


def test_a_local_host_is_confined(machine):
    state = machine.home / ".local/state/chock"
    machine.project()
    check_confined(machine, state,
                   lambda: int(machine.run("pgrep", "-f", f"^chock-local-host {state} ").stdout),
                   machine)


def test_the_host_of_a_device_is_confined(device):
    check_confined(device.machine, device.state, lambda: device.children()[0], device.machine)


@pytest.mark.root_too
@pytest.mark.root_only
def test_a_managed_host_is_confined(laptop):
    check_confined(laptop.ada, f"{STATE}/users/{laptop.ada.uid}",
                   lambda: laptop.child(ACCOUNTS["chock"]), laptop.root)


class Proxy(Handler):
    do_CONNECT = Handler.do_GET


@pytest.mark.parametrize("port, path, variables", [
    (443, "/v1/sync", {}),
    (3128, "server.example.test:443", {"https_proxy": "http://proxy.example.test:3128"}),
])
def test_a_confined_host_looks_names_up_and_uses_a_proxy_or_an_authority(fleet, port, path,
                                                                         variables):
    device = fleet.enrol()
    stored = json.loads((device.state / "enrolment.json").read_text())
    stored.update(server="https://server.example.test", pins=[])
    (device.state / "enrolment.json").write_text(json.dumps(stored))
    with contextlib.closing(World(device.machine)) as world:
        server = world.serve(port, lambda _: (503, {}, ""), handler=Proxy)
        device.start(env=variables)
        wait_for(lambda: path in [request.path for request in server.requests], "a request")


def test_logs_behind_a_link_can_still_be_written(machine):
    state = machine.home / ".local/state/chock"
    state.mkdir(parents=True, mode=0o700)
    (machine.root / "disk").mkdir()
    (state / "sessions").symlink_to(machine.root / "disk")
    machine.project()
    machine.run("chock", "exec", "--", "true")
    assert list(machine.root.glob("disk/*/seal.json"))


def test_the_service_fails_if_its_sink_writer_dies(device):
    [writer] = device.machine.run("pgrep", "--parent", device.children()[0]).stdout.split()
    device.machine.run("sh", "-c", f"kill -KILL {writer}")
    assert device.process.wait(timeout=20) != 0
    assert "chock-sinks or chock-card has ended" in device.log.read_text()


def test_nothing_of_a_killed_monitor_is_left(device):
    left = list(descendants(device.process.pid))
    assert len(left) == 2
    device.process.kill()

    def has_ended(pid):
        return device.machine.run("ps", "-o", "stat=", pid, status=None).stdout[:1] in ("", "Z")
    wait_for(lambda: all(map(has_ended, left)), "the host and its sink writer to end")


def install(prefix):
    shutil.copytree(PROGRAMS, prefix / "bin")
    shutil.copytree(LIBEXEC, prefix / "libexec/chock")
    return prefix


def test_the_programs_are_found_from_the_real_one_and_not_on_the_path(machine):
    prefix = install(machine.root / "moved prefix")
    links = machine.root / "links"
    links.mkdir()
    (links / "chock").symlink_to(prefix / "bin/chock")
    machine.project()
    machine.run(links / "chock", "exec", "--", "true")

    for program in (prefix / "libexec/chock").iterdir():
        program.rename(links / program.name)
    refusal = machine.run(links / "chock", "exec", "--", "true", status=125,
                          env={"PATH": f"{links}:/usr/bin"})
    assert f"{prefix}/libexec/chock/" in refusal.stderr

    # Side by side, as in a build directory.
    shutil.rmtree(prefix / "libexec")
    (prefix / "bin/chock").replace(links / "chock")
    machine.run(links / "chock", "exec", "--", "true")


def test_a_monitor_goes_on_with_its_own_version_after_an_upgrade(device):
    prefix = install(device.machine.root / "prefix")
    device.stop()
    device.start(env={"PATH": f"{prefix}/bin"})
    for program in (prefix / "libexec/chock").iterdir():
        program.unlink()
        shutil.copy("/bin/false", program)
    device.exec("true")
