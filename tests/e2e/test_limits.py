"""Each limit holds, and a call that one ends says which."""

from pathlib import Path

import pytest

from support.builtin_agent import MCP_SERVER, demo_server, rules, shell
from support.project import endings

pytestmark = pytest.mark.root_too

GROW = "import time\nheld = []\nfor _ in range({}): held.append(b'x' * (1 << 20))\ntime.sleep({})"


def limit(machine, text):
    machine.project({"chock.zon": f".{{ .limits = .{{ {text} }} }}"})


def test_time(machine):
    machine.project()
    result = machine.run("chock", "exec", "--timeout", "1s", "sh", "-c", "trap '' TERM; sleep 60",
                         status=124)
    assert "time limit" in result.stderr and endings(machine) == ["time"]


def test_output(machine):
    machine.project()
    result = machine.run("chock", "exec", "--max-output", "1KiB", "yes", status=137)
    assert len(result.stdout) == 1024 and "output limit" in result.stderr
    assert endings(machine) == ["output"]
    for size, status in (1024, 0), (1025, 137):
        machine.run("chock", "exec", "--max-output", "1KiB", "head", "-c", size, "/dev/zero",
                    status=status)


def test_scratch_is_shared_by_tmp_and_home(machine):
    machine.project()
    script = "head -c 3M /dev/zero > /tmp/a && echo fits && head -c 3M /dev/zero > ~/b"
    result = machine.run("chock", "exec", "--max-scratch", "4MiB", "sh", "-c", script, status=1)
    assert result.stdout == "fits\n" and "scratch space" in result.stderr
    assert endings(machine) == ["scratch"]


def test_processes(machine):
    limit(machine, ".processes = 8")
    script = "for n in $(seq {}); do sleep 60 & echo $n; done"
    assert machine.run("chock", "exec", "sh", "-c", script.format(7)).stdout.split()[-1] == "7"
    result = machine.run("chock", "exec", "sh", "-c", script.format(20), status=2)
    assert result.stdout.split()[-1] == "7" and "process limit" in result.stderr
    assert endings(machine) == ["processes"]


@pytest.mark.parametrize("script", [
    f'python3 -c "{GROW.format(400, 20)}"',
    f'python3 -c "{GROW.format(80, 20)}" & python3 -c "{GROW.format(80, 20)}" && wait $!',
    'python3 -c "import mmap, time; m = mmap.mmap(-1, 300 << 20)\n'
    'for _ in range(300): m.write(b\'x\' * (1 << 20))\ntime.sleep(20)"',
    'python3 -c "import os, time; m = os.memfd_create(\'m\')\n'
    'for _ in range(300): os.write(m, bytes(1 << 20))\ntime.sleep(20)"',
    'python3 -c "import ctypes, time; c = ctypes.CDLL(None); c.shmat.restype = ctypes.c_void_p\n'
    'for _ in range(30):\n m = ctypes.c_void_p(c.shmat(c.shmget(0, 10 << 20, 0o600), None, 0))\n'
    ' ctypes.memset(m, 1, 10 << 20); c.shmdt(m)\ntime.sleep(20)"',
], ids=["one process", "in total", "shared", "memfd", "detached segments"])
def test_memory(machine, script):
    limit(machine, '.memory = "128MiB"')
    machine.run("chock", "exec", "python3", "-c", GROW.format(40, 0.3))
    result = machine.run("chock", "exec", "sh", "-c", script, status=None)
    assert result.returncode != 0 and "memory limit" in result.stderr
    assert endings(machine) == ["memory"]


def test_shared_memory_that_is_open_and_mapped_in_two_processes_counts_once(machine):
    limit(machine, '.memory = "128MiB"')
    machine.run("chock", "exec", "python3", "-c", """
import mmap, os, time
file = os.memfd_create("m"); os.ftruncate(file, 80 << 20); memory = mmap.mmap(file, 0)
os.fork()
for _ in range(80): memory.write(b"x" * (1 << 20))
time.sleep(0.5)""")


def test_the_default_memory_limit_is_a_share_of_what_is_free(machine):
    """Nothing here takes that much. The scratch space, at most half the limit, shows it."""
    machine.project()
    sizes = {line.split(":")[0]: int(line.split()[1]) << 10
             for line in Path("/proc/meminfo").read_text().splitlines()}
    blocks, size = machine.run("chock", "exec", "--max-scratch", "1TiB",
                               "stat", "-f", "-c", "%b %S", "/tmp").stdout.split()
    expected = max(sizes["MemAvailable"] * 3 / 4, sizes["MemTotal"] / 4)
    assert int(blocks) * int(size) * 2 == pytest.approx(expected, rel=0.15)


@pytest.mark.parametrize("script", [
    "echo 'int main(void) { return 0; }' > a.c && cc -fsanitize=address a.c && ./a.out",
    "node -e 'for (let n = 0; n < 8; n++) new WebAssembly.Memory({initial: 1, maximum: 65536})'",
    "python3 -c 'import mmap; mmap.mmap(-1, 8 << 30, flags=0x4022)'",
], ids=["ASan", "WebAssembly", "untouched"])
def test_memory_that_is_only_reserved_does_not_count(machine, script):
    limit(machine, '.memory = "256MiB"')
    machine.run("chock", "exec", "sh", "-c", script + " && sleep 0.1")


def test_scratch_space_counts_as_memory(machine):
    limit(machine, '.memory = "128MiB"')
    script = f'head -c 60M /dev/zero > /tmp/a; python3 -c "{GROW.format(80, 20)}"'
    assert "memory limit" in machine.run("chock", "exec", "sh", "-c", script, status=137).stderr


def test_calls_share_the_memory_limit_and_the_largest_ends(machine, agent):
    server = "held = b'x' * (60 << 20)\n" + MCP_SERVER
    machine.project({"server.py": server, "chock.zon": rules(
        more='.limits = .{ .memory = "200MiB" },' + demo_server("earlier"))})
    [text] = agent.texts(shell(f'python3 -c "{GROW.format(160, 20)}"'))
    assert "the memory limit ended the command, at 200 MiB" in text
    assert endings(machine) == ["memory", None]


def test_an_ordinary_failure_blames_no_limit(machine):
    limit(machine, '.memory = "1GiB", .processes = 100')
    assert machine.run("chock", "exec", "false", status=1).stderr == ""
    assert endings(machine) == [None]


def test_a_command_cannot_hobble_the_process_that_watches_it(machine):
    machine.project()
    result = machine.run("chock", "exec", "python3", "-c", """
import os, resource
for attempt in (lambda pid: resource.prlimit(pid, resource.RLIMIT_NOFILE, (64, 64)),
                lambda pid: os.sched_setscheduler(pid, os.SCHED_BATCH, os.sched_param(0)),
                lambda pid: os.sched_setaffinity(pid, os.sched_getaffinity(0)),
                lambda pid: os.setpriority(os.PRIO_PROCESS, pid, 19),
                lambda pid: os.setpriority(os.PRIO_USER if pid == 1 else os.PRIO_PGRP, 0, 19)):
    attempt(os.getpid())
    try: attempt(1)
    except PermissionError: print('refused')""")
    assert result.stdout == "refused\n" * 5


def test_running_out_of_memory_costs_the_command_and_not_the_sandbox(machine):
    limit(machine, '.memory = "32MiB"')
    result = machine.run("chock", "exec", "sh", "-c", "exec cat /dev/zero > /tmp/a", status=1)
    assert "scratch space" in result.stderr
    scores = machine.run("chock", "exec", "cat", "/proc/1/oom_score_adj",
                         "/proc/self/oom_score_adj").stdout.split()
    assert scores == [Path("/proc/self/oom_score_adj").read_text().strip(), "1000"]
