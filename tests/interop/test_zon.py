"""Whatever `zig ast-check` accepts, Chock parses."""

import os
import random
import re
from pathlib import Path

import pytest

from support.machine import SOURCE

VALID = r"""
true false null inf -inf nan
0 7 -7 1_000 0xff 0xFF_ff 0o17 0b1_01 0x0 0b0 340282366920938463463374607431768211456
0.0 -0.0 1.5 1e3 1E+3 1e-3 0e0 1_0.2_5e1_0 1.e3 0x1p4 0x1.8P-2 0xa.b 0x1.p1 1e999999
'a' '\n' '\'' '"' '\x00' '\xff' '\u{1F600}' 'é' '😀'
"" "\n\r\t\\\'\"" "\x41\xff" "\u{e9}\u{00000041}" "é😀" "//"
.a ._ .a1_B .@"a.b" .@"\x41" .@"if" .true
.{} .{1} .{1,} .{1,"a",.b,.{}} .{.a} .{.a,.b} .{.a=1} .{.a=1,} .{.@"a"=.a,.@"b-c"=.{.a=2}}
""".split() + [
    "- 1", "- inf", ". a", ". { . a = 1 }", ".\n// c\n{ 1 // c\n, }", "//// c\n1", "1\t\r\n",
    "\\\\", "\\\\a \\n \"", "\\\\a\n  \\\\b", "\\\\a\r\n\\\\b", "\\\\a\n// c\n\n\\\\b",
]

INVALID = r"""
01 0X1 1_ 1__0 0x 0b2 1.2.3 1e 0o1.5 1a +1 --1 -nan -true (1) 1+1 undefined a
'' 'ab' "a "\q" "\x4" "\u{}" "\u{110000}" "\u{d800}"
{} .{,} .{1,,} .{.a=} .{.a=1,.a=2} .{.a=1,.@"a"=2} .{.a=1,2} .{1,.a=2} .{.a=1;} .1 /*c*/1
""".split() + [".{ 1 2 }", '"a" "b"']


@pytest.fixture
def judge(machine):
    """Whether zig, and then Chock, accept a value."""
    zig = Path(os.environ["CHOCK_TEST_TOOLS"]) / "conda/bin/zig"

    def accepted(value):
        # Chock ignores what .style holds, so only the syntax is judged.
        path = machine.cwd / "chock.zon"
        path.write_bytes(f".{{ .style = {value}\n}}\n".encode())
        ours = machine.run("chock", "policy", "check", path, status=None)
        assert ours.returncode == 0 or re.search(r"chock.zon:\d+:\d+: ", ours.stderr), value
        return machine.run(zig, "ast-check", path, status=None).returncode == 0, not ours.returncode

    return accepted


def test_both_accept_every_form(judge):
    assert [value for value in VALID if judge(value) != (True, True)] == []


def test_both_refuse_malformed_values(judge):
    assert [value for value in INVALID if judge(value) != (False, False)] == []


def test_mutations_that_zig_accepts_parse(judge):
    chance = random.Random(1)
    verdicts = {}
    while len(verdicts) < 400:
        value = list(chance.choice(VALID))
        for _ in range(chance.randint(1, 2)):
            at = chance.randrange(len(value) + 1)
            value[at:at + chance.randint(0, 1)] = chance.choice("0019_.eEpxob+-\\'\"{},=@ /\nu")
        verdicts["".join(value)] = judge("".join(value))
    assert sum(theirs for theirs, _ in verdicts.values()) > 40
    assert [value for value, verdict in verdicts.items() if verdict == (True, False)] == []


def test_zig_accepts_the_manuals_examples(judge):
    examples = re.findall(r"```zon\n(.*?)```", (SOURCE / "docs/policy.md").read_text(), re.S)
    assert examples and all(judge(example) == (True, True) for example in examples)
