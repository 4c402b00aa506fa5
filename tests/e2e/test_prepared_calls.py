"""From a session's third call on, the layers are applied before the command is known."""

import contextlib
import os
import re
import signal
from pathlib import Path

import pytest

from support.builtin_agent import rules, shell
from support.machine import wait_for
from support.model import call

LOOK = """
grep -E '^(CapEff|CapBnd|NoNewPrivs|Seccomp)' /proc/self/status
echo /proc/[0-9]* /proc/$$/fd/*; cat /run/secrets/* /proc/1/environ; env | grep TOKEN
ipcs -m | grep -c 0x; ipcmk -M 4096 >/dev/null; echo >/dev/random; echo looked
"""
LAYERS = ("grep -E '^(Cap|NoNewPrivs|Seccomp)' /proc/self/status; cat /proc/self/limits; echo $$;"
          "ls /proc/self/fd; echo /proc/[0-9]*; cut -d' ' -f5,6 /proc/self/mountinfo;"
          "wc -l /proc/sysvipc/*; cat /proc/self/oom_score_adj; env; echo x 2>&1 >/dev/random")


@pytest.mark.root_too
def test_a_call_that_was_prepared_ahead_is_as_confined_and_as_fresh_as_the_first(machine, agent):
    machine.project({"chock.zon": rules(("secret.use.token", "allow"), more="""
        .secrets = .{ .{ .name = "token", .to = "exec.path.env", .bind = "file", .as = "TOKEN" } },
        """)})
    machine.run("chock", "login", "--tool-secret", "token", input="canary-token\n")
    holder = call("run_command", argv=["env", "sh", "-c", "wc -c <$TOKEN"])
    first, _, _, held, after, last = agent.texts(shell(LOOK), shell("true"), shell("true"), holder,
                                                 shell(LOOK), shell(LOOK))
    assert held.startswith("12\n")
    assert first == after == last
    assert re.search(r"CapBnd:\t0+\n.*/dev/random: .*looked", first, re.S)


def children(pid):
    return [int(child) for path in Path(f"/proc/{pid}/task").glob("*/children")
            for child in path.read_text().split()]


def waiting_inits(machine):
    """Of this machine's sessions: under the session process and the two of a helper."""
    home = f"HOME={machine.home}".encode()
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (b"chock-session" in (process / "cmdline").read_bytes() and
                    home in (process / "environ").read_bytes().split(b"\0")):
                found += [init for helper in children(process.name) for first in children(helper)
                          for init in children(first)]
        except OSError:
            pass
    return found


@pytest.mark.root_too
def test_a_call_that_was_prepared_ahead_is_like_the_first(machine, agent):
    litter = shell("ipcmk -Q && ipcmk -M 4096 && { setsid sleep 100 & }")
    first, left, _, third, fourth = agent.texts(shell(LAYERS), litter, litter, shell(LAYERS),
                                                shell(LAYERS))
    assert "Seccomp_filters" in first and "Permission denied" in first and "Shared memory" in left
    assert third == fourth == first


def test_a_secret_does_not_reach_the_call_that_was_prepared_meanwhile(machine, agent):
    key = '.name = "key", .to = "exec.path.bash"'
    secrets = f'.secrets = .{{ .{{ {key}, .bind = "file" }}, .{{ {key}, .as = "B" }} }}'
    machine.project({"chock.zon": rules(("secret.use.key", "allow"), more=secrets)})
    machine.run("chock", "login", "--tool-secret", "key", input="canary-4f9c1e7a")
    look = "cat /run/secrets/* | wc -c; echo ${#B}"
    given = call("run_command", argv=["bash", "-c", look])
    *_, holder, next_call = agent.texts(shell("true"), shell("true"), given, shell(look))
    assert holder.split()[:2] == ["15", "15"]
    assert next_call.split()[:2] == ["0", "0"]


def test_a_call_runs_though_what_was_prepared_for_it_has_died(machine, agent):
    def kill_them(_):
        inits = wait_for(lambda: waiting_inits(machine), "a waiting init")
        for init in inits:
            with contextlib.suppress(ProcessLookupError):  # The last call's, on its way out.
                os.kill(init, signal.SIGKILL)
        wait_for(lambda: not set(inits) & set(waiting_inits(machine)), "their end")
        return shell("echo alive")
    assert agent.texts(shell("true"), shell("true"), kill_them)[-1].startswith("alive\n")


def test_a_limit_on_processes_is_the_same_for_every_call(machine, agent):
    machine.project({"chock.zon": ".{ .limits = .{ .processes = 10 } }"})
    count = ("import os, time\nfor made in range(99):\n"
             "    try: os.fork() or (time.sleep(99), os._exit(0))\n"
             "    except OSError: break\nprint(made)")
    command = call("run_command", argv=["python3", "-c", count])
    assert {text.split()[0] for text in agent.texts(*[command] * 4)} == {"9"}
