"""The README's first command."""

import os
import re
import signal

import pytest

from support.kernel import processes_with
from support.machine import PROGRAMS, SOURCE, wait_for

pytestmark = pytest.mark.root_too


def quickstart(machine, *options):
    (machine.root / "tmp").mkdir()
    return machine.run(SOURCE / "deploy/quickstart", "--programs", PROGRAMS, *options,
                       env={"TMPDIR": str(machine.root / "tmp")})


def servers_under(directory):
    found = []
    for pid in processes_with("serve"):
        try:
            if os.readlink(f"/proc/{pid}/cwd").startswith(str(directory)):
                found.append(pid)
        except OSError:
            pass
    return found


def test_it_runs_the_loop_and_leaves_nothing(machine):
    result = quickstart(machine)
    assert "3999 numerals checked, 0 wrong" in result.stdout
    assert "No downloads from agents." in result.stderr
    assert result.stdout.splitlines().count("canary") == 1
    assert result.stdout.splitlines().count("connected") == 1
    assert os.listdir(machine.root / "tmp") == [] and os.listdir(machine.home) == [".gitconfig"]
    assert servers_under(machine.root) == []


def test_keep_leaves_a_working_fleet(machine):
    output = quickstart(machine, "--keep").stdout
    pids = [int(pid) for pid in re.search(r"kill ([\d ]+)", output)[1].split()]
    try:
        assert len(pids) == 2 and set(pids) <= set(servers_under(machine.root))
        explore = re.search(r"To explore: (.*)", output)[1]
        machine.run("bash", "-c", f"{explore} && chock exec curl", status=126)
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGTERM)
    wait_for(lambda: not servers_under(machine.root), "the services to stop")
