"""From a session's third call on, the layers are applied before the command is known."""

import re

import pytest

from support.agent import rules, shell
from support.model import call

pytestmark = pytest.mark.root_too

LOOK = """
grep -E '^(CapEff|CapBnd|NoNewPrivs|Seccomp)' /proc/self/status
echo /proc/[0-9]* /proc/$$/fd/*; cat /run/secrets/* /proc/1/environ; env | grep TOKEN
ipcs -m | grep -c 0x; ipcmk -M 4096 >/dev/null; echo >/dev/random; echo looked
"""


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
