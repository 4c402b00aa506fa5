"""The host as a system service: an invite that is dropped, a socket and a control group that are
handed over, and commits that are signed in its custody."""

import os
import signal
import uuid
from subprocess import PIPE

import pytest

from support.fleet import stop_process
from support.machine import wait_for

pytestmark = [pytest.mark.root_too, pytest.mark.root_only]

SOCKET = "/run/chock/agent.sock"

# Does what systemd does for a socket unit, and starts the service again whenever it has ended.
ACTIVATE = """
import os, select, socket, sys
os.makedirs("/run/chock", exist_ok=True)
listener = socket.socket(socket.AF_UNIX)
listener.bind(sys.argv[1])
os.chmod(sys.argv[1], 0o666)
listener.listen()
os.set_inheritable(listener.fileno(), True)
assert listener.fileno() == 3
print("listening", flush=True)
while select.select([listener], [], []):
    if (pid := os.fork()) == 0:
        os.environ.update(LISTEN_PID=str(os.getpid()), LISTEN_FDS="1")
        os.execvp("setpriv", ["setpriv", "--pdeathsig=KILL", "chock-agentd", "serve"])
    print(pid, flush=True)
    print("ended", os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
"""


@pytest.fixture
def enrolled(fleet, bare):
    fleet.publish()
    bare.root.run("chock-agentd", "enroll", input=fleet.invite("--managed"))
    return bare


def test_a_dropped_invite_enrols_once_and_is_removed(fleet, bare):
    fleet.publish()
    path = bare.files / "etc/chock/invite"
    path.parent.mkdir()

    def drop(text, mode=0o600, status=0):
        path.write_text(text)
        path.chmod(mode)
        result = bare.root.run("chock-agentd", "enroll", "--from", "/etc/chock/invite",
                               status=status)
        assert path.exists() == (status != 0)
        return result.stderr

    invite = fleet.invite("--managed")
    assert "mode 0600" in drop(invite, 0o640, status=1)
    assert "--managed" in drop(fleet.invite(), status=1)
    drop(invite[:100], status=1)
    fleet.server.stop()
    assert "cannot reach" in drop(invite, status=1)
    assert "for root" in bare.ada.run("chock-agentd", "enroll", "--from", "x", status=1).stderr
    fleet.server.start()
    drop("\ufeff" + invite.replace("\n", "\r\n"))
    assert "already enrolled" in drop(fleet.invite("--managed"))
    assert [device["managed"] for device in fleet.list("devices")] == [True]
    bare.start()
    bare.ada.exec("true")


def test_the_first_connection_starts_the_agent_and_the_socket_outlives_it(enrolled):
    manager = enrolled.root.start("python3", "-c", ACTIVATE, SOCKET, stdout=PIPE)
    assert manager.stdout.readline() == "listening\n"
    for _ in range(2):
        assert "LISTEN" not in enrolled.ada.exec("env").stdout
        os.kill(int(manager.stdout.readline()), signal.SIGTERM)
        assert manager.stdout.readline() == "ended 0\n"
    assert [each["status"] for each in enrolled.ada.sessions()] == ["sealed"] * 2


def test_a_socket_at_another_path_is_refused(enrolled):
    manager = enrolled.root.start("python3", "-c", ACTIVATE, "/run/other",
                                  stdout=PIPE, stderr=PIPE)
    assert manager.stdout.readline() == "listening\n"
    enrolled.root.run("python3", "-c",
                      "import socket; socket.socket(socket.AF_UNIX).connect('/run/other')")
    assert f"ListenStream={SOCKET}" in manager.stderr.readline()


@pytest.mark.parametrize("delegated", [True, False])
def test_each_user_gets_a_part_of_a_delegated_control_group(enrolled, delegated):
    # A fresh root has nothing in /sys.
    enrolled.root.run("sh", "-ec", "mount -t tmpfs none /sys; mkdir -p /sys/fs/cgroup; "
                                   "mount -t cgroup2 none /sys/fs/cgroup")
    name = f"chock-test-{uuid.uuid4()}"
    group = enrolled.files / "sys/fs/cgroup" / name
    group.mkdir()
    if delegated:
        os.setxattr(group, "trusted.delegate", b"1")
    agent = enrolled.root.start("sh", "-ec", f"echo $$ >/sys/fs/cgroup/{name}/cgroup.procs; "
                                             "exec chock-agentd serve")
    try:
        wait_for((enrolled.files / SOCKET[1:]).exists, "the agent")
        ada, bob = enrolled.ada, enrolled.bob
        session = ada.start("chock", "exec", "--", "sh", "-c", "echo ready; read go",
                            stdin=PIPE, stdout=PIPE)
        assert session.stdout.readline() == "ready\n"
        parts = sorted(path.name for path in group.iterdir() if path.is_dir())
        assert parts == (["agent", f"user-{ada.uid}"] if delegated else [])
        if delegated:
            part = f"/sys/fs/cgroup/{name}/user-{ada.uid}"
            assert str(agent.pid) in (group / "agent/cgroup.procs").read_text().split()
            member = ada.run("tail", "-n1", f"{part}/sessions/cgroup.procs").stdout.strip()
            ada.run("sh", "-ec", f"mkdir {part}/own; echo {member} >{part}/own/cgroup.procs")
            ada.run("sh", "-c", f"/bin/echo {agent.pid} >{part}/own/cgroup.procs", status=1)
            bob.run("mkdir", f"{part}/theirs", status=1)
        session.communicate("\n")
        assert session.returncode == 0
    finally:
        stop_process(agent)
        wait_for(lambda: "populated 0" in (group / "cgroup.events").read_text(), "an empty group")
        for directory, _, _ in os.walk(group, topdown=False):
            os.rmdir(directory)


def test_commits_in_the_agent_s_custody_pass_a_strict_audit_offline(fleet, enrolled):
    enrolled.start()
    ada = enrolled.ada
    ada.exec("touch", "new")
    ada.run("chock", "apply", "last", "--yes")
    wait_for(lambda: ada.run("chock", "attest", status=None).returncode == 0, "the bundle")
    ada.write({"../root.json": fleet.root.read_text()})
    report = ada.run("chockctl", "audit", "HEAD~..", "--root", "../root.json", "--require-attested",
                     "--require-approver", "--require-agent-custody").stdout
    assert "approved by ada" in report and "agent custody" in report
    assert "SSH SIGNATURE" in ada.git("cat-file", "commit", "HEAD")
