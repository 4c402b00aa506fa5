"""The installed programs are hardened."""

import re
import subprocess

import pytest

from support.machine import LIBEXEC, PROGRAMS, SOURCE

each_program = pytest.mark.parametrize(
    "program", [*PROGRAMS.iterdir(), *LIBEXEC.iterdir()], ids=lambda path: path.name)


def readelf(option, program):
    return subprocess.run(["readelf", "--wide", option, program], check=True, text=True,
                          capture_output=True).stdout


def imports(program):
    return set(re.findall(r" UND (\w+)", readelf("--dyn-syms", program)))


@each_program
def test_it_is_position_independent(program):
    assert re.search(r"FLAGS_1.* PIE\b", readelf("--dynamic", program))


@each_program
def test_its_relocations_are_all_read_only(program):
    assert "GNU_RELRO" in readelf("--segments", program)
    assert "BIND_NOW" in readelf("--dynamic", program)


@each_program
def test_its_stack_is_protected_and_cannot_be_executed(program):
    assert "__stack_chk_fail" in imports(program)
    assert re.search(r"GNU_STACK.* RW +0x", readelf("--segments", program))


@each_program
def test_it_is_fortified_and_imports_nothing_banned(program):
    banned = set(re.findall(r"^BANNED\((\w+),", (SOURCE / "tests/banned.h").read_text(), re.M))
    assert "system" in banned
    assert "__vasprintf_chk" in imports(program)
    assert not imports(program) & banned
