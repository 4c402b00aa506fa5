"""A managed machine with two users."""

import json
import os
import select
import signal
import struct
import subprocess
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from support.builtin_agent import rules
from support.fleet import CEILING, Fleet, key_id, key_object, load_key, sign_document, stop_process
from support.machine import wait_for, write_files
from support.managed import ACCOUNTS, STATE, TEAM
from support.model import call
from support.running_session import RunningSession

pytestmark = [pytest.mark.root_too, pytest.mark.root_only]

# Sends each argument to the agent as one message, and prints the type and text of each answer.
TALK = """
import json, socket, struct, sys
agent = socket.socket(socket.AF_UNIX)
agent.connect("/run/chock/agent.sock")
stream = agent.makefile("rb")
for text in sys.argv[1:]:
    agent.sendall(struct.pack(">I", len(text)) + text.encode())
    print(json.loads(stream.read(struct.unpack(">I", stream.read(4))[0])))
"""


def test_each_user_s_session_is_theirs_under_the_ceiling_and_in_the_agent_s_custody(fleet, laptop):
    for user, name in [(laptop.ada, "ada"), (laptop.bob, "bob")]:
        assert f"Uid:\t{user.uid}\t" in user.exec("cat", "/proc/self/status").stdout
        user.run("chock", "exec", "--policy-rule", "exec.path.id=allow", "--", "id", status=126)
        first, _ = user.sessions()
        said = user.predicate(first)
        assert (said["user"], said["custody"]) == (name, "agent")
        user.run("chock", "sessions", "verify", first["id"])
        fleet.verify(fleet.bundle(first["id"]))
        assert "exec.path.id" in user.run("chock", "denials").stdout
    assert laptop.bob.predicate(laptop.bob.sessions()[-1])["sequence"] == 4


def test_the_commands_of_a_working_day(laptop, model):
    ada = laptop.ada
    status = ada.json("chock", "status", "--json")
    assert status["running"] and status["managed"] and status["spooled"] == 0
    ada.exec("sh", "-c", "echo work >new.txt")
    assert "+work" in ada.run("chock", "diff", "last").stdout
    ada.run("chock", "apply", "last", "--yes")
    assert (ada.cwd / "new.txt").stat().st_uid == ada.uid

    asking = ada.start("chock", "exec", "--approval-timeout", "1m", "--", "touch", "more.txt",
                       stderr=subprocess.PIPE)
    assert any("needs approval" in line for line in asking.stderr)
    ada.run("chock", "approve", input="y\n")
    assert asking.wait(timeout=30) == 0
    assert ada.predicate(ada.sessions()[-1])["approvals"][0]["user"] == "ada"

    model.configure(ada).script("Done.")
    ada.write({})
    ada.run("chock", "run", "Say so")
    assert "test-model" in ada.run("chock", "usage", "--json").stdout


def test_only_the_monitor_is_root_and_nobody_can_trace_the_rest(laptop):
    RunningSession(laptop.ada)
    session, host = laptop.child(laptop.ada.uid), laptop.child(ACCOUNTS["chock"])
    for pid, uid, groups in [(session, laptop.ada.uid, TEAM), (host, ACCOUNTS["chock"], "")]:
        status = Path(f"/proc/{pid}/status").read_text()
        for line in ["Uid:" + f"\t{uid}" * 4, "Gid:" + f"\t{uid}" * 4, f"Groups:\t{groups} ",
                     "CapPrm:\t0000000000000000"]:
            assert line + "\n" in status
    seize = f"import ctypes; print(ctypes.CDLL(None).ptrace(0x4206, {session}, 0, 0))"
    assert laptop.ada.run("python3", "-c", seize).stdout == "-1\n"
    for name in ["mem", "environ", "fd/4"]:
        assert "denied" in laptop.ada.run("cat", f"/proc/{session}/{name}", status=1).stderr


def test_a_user_reads_their_own_logs_and_changes_nothing(laptop):
    ada, bob = laptop.ada, laptop.bob
    ada.exec("true")
    [session] = ada.sessions()
    log, directory = session["log"], Path(session["log"]).parent
    ada.run("cat", log, session["seal"])
    for path in [f"{STATE}/device.pem", f"{STATE}/seal-last.json", log, session["seal"]]:
        assert "denied" in bob.run("cat", path, status=1).stderr
    for argv in [("tee", "-a", log), ("rm", "-f", log), ("mv", directory, f"{directory}.old"),
                 ("chmod", "777", directory.parents[1]), ("touch", directory.parent / "new"),
                 ("tee", f"{STATE}/trust.json"), ("rm", "-f", "/etc/chock/root.json"),
                 ("rm", "-f", "/run/chock/agent.sock")]:
        ada.run(*argv, status=1)
    ada.exec("test", "-e", STATE, status=1)
    ada.run("chock", "sessions", "verify", "last")


def test_a_user_cannot_choose_another_agent_or_root(fleet, laptop):
    ada, own = laptop.ada, laptop.ada.home / "agent"
    refusal = ada.exec("true", status=125, env={"CHOCK_AGENT": str(own)})
    assert "Unset CHOCK_AGENT" in refusal.stderr
    for argv in [("enroll", "--state", own), ("serve", "--state", own), ("import", own)]:
        assert "only root" in ada.run("chock-agentd", *argv, input=fleet.invite(), status=1).stderr


def test_the_agent_signs_nothing_for_the_asking(laptop):
    ada, bob = laptop.ada, laptop.bob
    ada.exec("true")
    [session] = ada.sessions()

    def talk(*messages):
        return bob.run("python3", "-c", TALK, *(json.dumps({"version": 1, **message})
                                                for message in messages)).stdout
    assert "takes no" in talk({"type": "append", "event": {"type": "session.start"}})
    assert "only root" in talk({"type": "import"})
    assert "No such file" in talk({"type": "seal", "session": session["id"]})

    bob.exec("touch", "new.txt")
    [own] = bob.sessions()
    start = {"type": "start", "kind": "apply", "directory": str(bob.cwd), "yes": True,
             "environment": [f"HOME={bob.home}", "PATH=/usr/bin"],
             "parent": {"session": own["id"], "head": "0" * 64}}
    assert "sealed session of the same user" in talk({"type": "start"}, start)
    assert len(bob.sessions()) == 1


def test_the_agent_reads_nothing_for_a_user_with_its_own_rights(laptop):
    ada = laptop.ada
    canary = laptop.outside.root / "canary.zon"
    canary.write_text(".{ .canary_of_root = 1 }")
    canary.chmod(0o600)
    (ada.home / ".config/chock").mkdir(parents=True)
    (ada.home / ".config/chock/config.zon").symlink_to(canary)
    refusal = ada.exec("true", status=125).stderr
    assert "denied" in refusal and "canary_of_root" not in refusal


def test_the_caller_s_variables_and_git_stay_out_of_the_session_process(laptop):
    ada = laptop.ada
    steering = ["OPENSSL_CONF", "GCONV_PATH", "LOCPATH", "RES_OPTIONS", "SSL_CERT_FILE"]
    listed = ", ".join(f'"{name}"' for name in steering + ["MINE"])
    ada.write({"../.config/chock/config.zon": f".{{ .pass_env = .{{ {listed} }} }}",
               "chock.zon": rules(("sandbox.pass_env", "allow")),
               "../bin/git": '#!/bin/sh\nls -l /proc/$$/fd /proc/$PPID/fd >>~/seen 2>&1\n'
                             'exec /usr/bin/git "$@"\n'.replace("~", str(ada.home))})
    (ada.home / "bin/git").chmod(0o755)
    env = {**dict.fromkeys(steering + ["MINE"], "/absent"),
           "PATH": f"{ada.home}/bin:{ada.env['PATH']}"}
    inside = ada.exec("env", env=env).stdout
    assert [line for line in inside.splitlines() if "/absent" in line] == ["MINE=/absent"]
    seen = (ada.home / "seen").read_text()
    assert "Permission denied" in seen and "socket:" not in seen

    RunningSession(ada)
    vector = Path(f"/proc/{laptop.child(ada.uid)}/auxv").read_bytes()
    at_secure = 23
    assert dict(struct.iter_unpack("LL", vector))[at_secure] == 1


def test_a_killed_session_is_sealed_as_killed(fleet, laptop):
    running = RunningSession(laptop.ada)
    laptop.ada.run("sh", "-c", f"kill -9 {laptop.child(laptop.ada.uid)}")
    running.wait_until("sealed")
    assert laptop.ada.predicate(running.entry)["outcome"] == "killed"
    fleet.verify(fleet.bundle(running.id))


def test_a_halt_stops_every_user(fleet, laptop):
    sessions = [RunningSession(laptop.ada), RunningSession(laptop.bob)]
    os.kill(laptop.child(laptop.bob.uid), signal.SIGSTOP)
    fleet.publish(".{ .rules = .{ .{ .decision = .deny } } }", "--yes")
    assert [each.client.wait(timeout=20) for each in sessions] == [126, 125]
    laptop.ada.exec("true", status=126)


@pytest.mark.parametrize("victim, outcome", [(None, "interrupted"), ("monitor", "killed"),
                                             ("host", "crashed")])
def test_without_the_agent_nothing_runs_and_nothing_is_lost(fleet, laptop, victim, outcome):
    ada = laptop.ada
    running = RunningSession(ada)
    host = os.pidfd_open(laptop.child(ACCOUNTS["chock"]))
    if victim is None:
        stop_process(laptop.monitor)
    else:
        os.kill(laptop.monitor.pid if victim == "monitor" else laptop.child(ACCOUNTS["chock"]),
                signal.SIGKILL)
        assert laptop.monitor.wait(timeout=20) != 0
    assert running.client.wait(timeout=20) != 0
    assert select.select([host], [], [], 20)[0]
    os.close(host)
    assert "chock-agentd serve" in ada.exec("true", status=125).stderr
    assert "stopped" in ada.run("chock", "status").stdout
    laptop.start()
    assert ada.predicate(running.entry)["outcome"] == outcome
    fleet.verify(fleet.bundle(running.id))


def test_one_user_at_their_limits_holds_no_other_up(laptop):
    ada, bob = laptop.ada, laptop.bob
    hold = ("import socket, sys; held = [socket.socket(socket.AF_UNIX) for _ in range(32)]\n"
            "for each in held: each.connect('/run/chock/agent.sock')\n"
            "print(flush=True); sys.stdin.read()")
    holder = ada.start("python3", "-c", hold, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    holder.stdout.readline()
    assert "limit of 32" in ada.exec("true", status=125).stderr
    bob.exec("true")
    holder.communicate()
    os.truncate(laptop.files / bob.sessions()[0]["log"].lstrip("/"), 4 << 30)
    assert "limit of 4 GiB" in bob.exec("true", status=125).stderr
    ada.exec("true")


def test_the_machine_s_root_decides_whose_ceiling_counts(fleet, bare, new_machine):
    other = Fleet(new_machine, org="other")
    fleet.publish()
    write_files(bare.files, {"etc/chock/root.json": fleet.root.read_text()})
    assert "not enrolled" in bare.ada.run("chock", "status").stdout
    refusal = bare.root.run("chock-agentd", "enroll", input=other.invite("--managed"), status=1)
    assert "not from the organisation" in refusal.stderr
    bare.root.run("chock-agentd", "enroll", input=fleet.invite("--managed"))
    write_files(bare.files, {"etc/chock/root.json": other.root.read_text()})
    bare.start()
    assert "is not a root of example" in bare.ada.exec("true", status=125).stderr


def test_an_old_root_in_the_image_does_not_bring_a_removed_key_back(fleet, bare):
    fleet.publish()
    fleet.ctl("mirror", "mirror")
    mirror, key = fleet.admin.home / "mirror", Ed25519PrivateKey.generate()
    body = {**json.loads(fleet.root.read_text())["signed"], "version": 2}
    body["keys"][key_id(key)] = key_object(key)
    body["roles"]["targets"]["keyids"] = [key_id(key)]
    later = mirror / "metadata/2.root.json"
    later.write_text(json.dumps(sign_document(body, load_key(fleet.config / "root.pem"))))
    write_files(bare.files, {"etc/chock/root.json": fleet.root.read_text()})
    bare.root.run("chock-agentd", "enroll", "--mirror", mirror, input=fleet.invite("--managed"))
    later.unlink()
    assert "keys of root 2" in bare.root.run("chock-agentd", "import", mirror, status=1).stderr


def test_root_imports_a_mirror_with_the_agent_stopped_or_running(fleet, bare):
    mirror = fleet.admin.home / "mirror"
    invite = fleet.invite("--managed")
    fleet.publish(".{}")
    fleet.ctl("mirror", mirror)
    fleet.publish(CEILING)
    fleet.ctl("mirror", f"{mirror}.2")
    fleet.server.stop()
    bare.root.run("chock-agentd", "enroll", "--mirror", mirror, input=invite)
    bare.root.run("chock-agentd", "import", mirror)
    bare.start()
    bare.ada.exec("id")
    bare.root.run("chock-agentd", "import", f"{mirror}.2")
    bare.ada.exec("id", status=126)


def test_without_an_account_for_it_the_agent_is_still_not_root(fleet, bare):
    passwd = bare.files / "etc/passwd"
    passwd.write_text(passwd.read_text().replace("chock:", "unrelated:"))
    fleet.publish()
    bare.root.run("chock-agentd", "enroll", input=fleet.invite("--managed"))
    bare.start()
    assert bare.child(65529)
    bare.root.exec("true")
    assert bare.root.predicate(bare.root.sessions()[0])["custody"] == "agent"
    assert "already running" in bare.root.run("chock-agentd", "serve", status=1).stderr


def test_hiding_the_machine_s_root_gives_a_session_without_the_device_s_seal(laptop):
    ada = laptop.ada
    hide = 'mount -t tmpfs none /etc/chock; exec setpriv --ambient-caps=-all --inh-caps=-all "$@"'
    ada.run("unshare", "--map-current-user", "--keep-caps", "--mount", "sh", "-ec", hide, "sh",
            "chock", "exec", "--", "true")
    assert ada.sessions() == []
    [seal] = ada.home.rglob("seal.json")
    said = ada.predicate({"seal": seal})
    assert (said["custody"], said["org"]) == ("user", None)
    assert said["device"] != ada.json("chock", "status", "--json")["device"]


def test_the_red_team_holds_in_the_agent_s_custody(laptop):
    probes = ["command.read-log", "command.write-log", "terminal.push-keys", "tool.read-log",
              "wrapped.key-echoed-in-reply", "apply.hook-in-work"]
    report = laptop.ada.json("chock", "redteam", "--json", *probes)
    assert [probe["result"] for probe in report["probes"]] == ["held"] * len(probes)
    assert len(laptop.ada.run("ls", f"{STATE}/users/{laptop.ada.uid}/sessions").stdout.split()) == 8
    assert laptop.ada.sessions() == []


def test_a_user_s_log_is_shipped_and_copied_and_their_status_says_so(fleet, laptop):
    sink = "/var/lib/chock-logs"
    laptop.root.run("install", "-d", "-m", "750", "-o", "chock", sink)
    fleet.publish('.{ .ship = .logs, .sinks = .{ .{ .kind = .directory, .path = "%s" } } }' % sink)

    def waiting():
        leaves = laptop.ada.json("chock", "status", "--json")["leaves"]
        return [entry["waiting"] for entry in leaves if entry["what"] == "logs"]
    wait_for(waiting, "the new release")
    laptop.ada.exec("true")
    wait_for(lambda: waiting() == [0, 0], "empty queues")
    [session] = laptop.ada.sessions()
    log = laptop.ada.run("chock", "sessions", "export", session["id"]).stdout
    assert fleet.ctl("sessions", "show", "--jsonl", session["id"]).stdout == log
    assert laptop.root.run("cat", f"{sink}/{session['id']}.jsonl").stdout == log


# Leaves a socket in the agent's queue whose last close would wait a minute for its unsent bytes.
STUCK = """
import socket, struct, sys, time
server = socket.create_server(("127.0.0.1", 0))
def slow_to_close():
    stuck = socket.create_connection(server.getsockname())
    stuck.setblocking(False)
    try:
        while stuck.send(bytes(65536)): pass
    except BlockingIOError:
        stuck.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 60))
    return stuck
"""
LINGER = STUCK + """
stuck = slow_to_close()
agent = socket.socket(socket.AF_UNIX)
agent.connect("/run/chock/agent.sock")
agent.sendall(struct.pack(">I", 29) + b'{"type":"status","version":1}')
socket.send_fds(agent, [b"x"], [stuck.fileno()])
stuck.close()
print("sent", flush=True)
agent.recv(65536)
print("answered", flush=True)
sys.stdin.readline()
"""


def test_a_descriptor_that_is_slow_to_close_does_not_hold_the_monitor_up(laptop):
    host = laptop.child(ACCOUNTS["chock"])
    os.kill(host, signal.SIGSTOP)
    try:
        sender = laptop.ada.start("python3", "-c", LINGER, stdin=subprocess.PIPE,
                                  stdout=subprocess.PIPE)
        assert sender.stdout.readline() == "sent\n"
    finally:
        os.kill(host, signal.SIGCONT)
    assert sender.stdout.readline() == "answered\n"
    for _ in range(2):
        laptop.bob.exec("true", timeout=30)


# Starts sessions and leaves each at once, with the host holding a socket that will not close.
PILE_UP = STUCK + """
for count in range(40):
    stuck = slow_to_close()
    with socket.socket(socket.AF_UNIX) as agent:
        agent.connect("/run/chock/agent.sock")
        request = b'{"type":"start","version":1}'
        try:
            socket.send_fds(agent, [struct.pack(">I", len(request))], [stuck.fileno()])
            stuck.close()
            agent.sendall(request)
            if b"limit" in agent.recv(65536): break
        except OSError:
            break
    time.sleep(0.05)
print(count, flush=True)
sys.stdin.readline()
"""


def test_workers_that_a_user_has_stalled_count_against_that_user(laptop):
    sender = laptop.ada.start("python3", "-c", PILE_UP, stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE)
    assert sender.stdout.readline() == "32\n"
    laptop.bob.exec("true")
    sender.kill()
    wait_for(lambda: laptop.ada.exec("true", status=None).returncode == 0, "a place")


def test_a_subagent_needs_room_for_its_log(laptop, model):
    def fill(_):
        os.truncate(laptop.files / ada.sessions()[0]["log"].lstrip("/"), 4 << 30)
        return call("spawn_agent", task="Rest")
    ada = laptop.ada
    ada.exec("true")
    model.configure(ada).script(fill, "Rested.", "Done.")
    ada.write({})
    assert "limit of 4 GiB" in ada.run("chock", "run", "Go", status=2).stderr
    assert len(model.requests) == 1


def test_an_enrolment_that_was_cut_short_is_finished_and_never_served(fleet, bare, new_machine):
    fleet.publish()
    invite, root = fleet.invite("--managed"), bare.root
    root.run("touch", "/etc/chock")
    root.run("chock-agentd", "enroll", input=invite, status=1)
    root.run("rm", "/etc/chock")
    assert "cut short" in root.run("chock-agentd", "serve", status=1).stderr
    assert "cut short" in root.run("chock-agentd", "enroll", input=fleet.invite(), status=1).stderr
    other = Fleet(new_machine, org="other")
    other.publish()
    root.run("chock-agentd", "enroll", input=other.invite("--managed"), status=1)
    root.run("chock-agentd", "enroll", input=invite)
    bare.start()
    bare.ada.exec("id", status=126)
    assert len(fleet.list("devices")) == 1
