"""The disk limit. Each test has a small limit and a bounded writer, or a small disk of its own."""

import json
import subprocess

import pytest

from support.builtin_agent import MCP_SERVER, demo_server, rules, shell
from support.kernel import after_mounting
from support.machine import write_files
from support.model import call
from support.project import endings

pytestmark = pytest.mark.root_too

LIMIT = '.limits = .{ .disk = "16MiB" },'
WRITE = "head -c 40M /dev/zero"
UNLINKED = "import tempfile, time; f = tempfile.TemporaryFile(dir='.'); f.write(bytes(40 << 20))"


def limit(machine, files=None, more=""):
    machine.project({"chock.zon": rules(more=LIMIT + more), ".gitignore": "ignored\n",
                     **(files or {})})


@pytest.mark.parametrize("script", [
    f"{WRITE} > big",
    f"{WRITE} > ignored/big",
    f"{WRITE} > ~/.cache/pip/big",
    "mkdir closed; exec 3> closed/big; chmod 0 closed; " + WRITE + " >&3",
    "mkdir many; cd many; seq 6000 | xargs touch",
    "fallocate -l 40M big",
    "touch big; fallocate --keep-size -l 40M big",
    f'python3 -c "{UNLINKED}; time.sleep(20)"',
], ids=["copy", "ignored", "cache", "closed", "many", "fallocate", "past the end", "unlinked"])
def test_the_call_ends_and_the_work_is_kept(machine, script):
    limit(machine)
    write_files(machine.home, {".cache/pip/old": "", "project/ignored/old": ""})
    result = machine.run("chock", "exec", "sh", "-c", f"echo work > kept; {script}; sleep 20",
                         status=137)
    assert "the disk limit ended the command, at 16 MiB. The rule is .limits.disk" in result.stderr
    assert endings(machine) == ["disk"]
    [kept] = machine.home.glob(".local/state/chock/**/tree/kept")
    assert kept.read_text() == "work\n"


def test_only_what_stays_counts(machine):
    limit(machine, {"large": bytes(24 << 20)})
    machine.run("chock", "exec", "sh", "-ec", """
        for n in $(seq 8); do head -c 6M /dev/zero > a; sleep 0.03; rm a; done
        fallocate -l 6M a; ln a b; ln a c; ln a d; truncate -s 1G sparse; sleep 0.2
        python3 -c "import os; os.posix_fallocate(os.memfd_create('m'), 0, 40 << 20)"
        head -c 40M /dev/zero > /tmp/a; sleep 0.2; rm sparse""")


def test_later_calls_cannot_add_more_and_can_clean_up(machine, agent):
    limit(machine, {".gitignore": "big*\n"})
    texts = agent.texts(shell("head -c 12M /dev/zero > big1; sleep 0.2"),
                        shell("head -c 12M /dev/zero > big2; sleep 20"),
                        shell("head -c 12M /dev/zero > big3; sleep 20"),
                        shell("git status; sleep 0.3; rm big*"),
                        shell("head -c 12M /dev/zero > big1; sleep 0.3"))
    assert endings(machine) == [None, "disk", "disk", None, None] and ".limits.disk" in texts[1]


def test_calls_share_the_limit_and_only_the_writer_ends(machine, agent):
    server = ("import tempfile; f = tempfile.TemporaryFile(dir='.'); f.write(bytes(8 << 20))\n"
              + MCP_SERVER)
    limit(machine, {"server.py": server}, demo_server("earlier"))
    texts = agent.texts(shell("sleep 3; head -c 12M /dev/zero > big; sleep 20"),
                        call("mcp__demo__echo"),
                        options=["--policy-rule", "mcp.demo.tool.echo=allow"])
    assert "the disk limit" in texts[0] and texts[1] == "echo got {}"


def on_small_disk(machine, script, options="size=128m", **streams):
    """Runs a script whose sessions keep their files, at $DISK, on a disk of 128 MiB."""
    disk = machine.root / "disk"
    disk.mkdir()
    return machine.start(*after_mounting(f"mount -t tmpfs -o {options} none {disk}"), "sh", "-c",
                         script, env={"XDG_STATE_HOME": str(disk), "DISK": str(disk)},
                         stdout=subprocess.PIPE, stderr=subprocess.PIPE, **streams)


SLOWLY = "for n in $(seq 200); do head -c 1M /dev/zero >> big; sleep 0.002; done"


@pytest.mark.parametrize("policy, options, script, words", [
    ("", "size=128m", SLOWLY, "at 63 MiB. The project can change this with .limits.disk"),
    ("", "size=128m", "fallocate -l 1T big", "at 63 MiB"),
    ("", "size=128m", SLOWLY.replace("big", "README"), "at 63 MiB"),
    ('.limits = .{ .disk = "25%" }', "size=128m", SLOWLY, "at 31 MiB"),
    ('.limits = .{ .disk = "1GiB" }', "size=128m", SLOWLY, "about to fill the disk"),
    ('.limits = .{ .disk = "1GiB" }', "size=128m", "fallocate -l 120M big", "about to fill"),
    ("", "size=128m,nr_inodes=4000",
     "mkdir big; for n in $(seq 200); do seq -f big/$n-%g 20 | xargs touch; done", "about to fill"),
], ids=["default", "fallocate", "old file", "share", "reserve", "reserve by fallocate", "inodes"])
def test_room_is_left_to_seal_and_keep_the_work(machine, policy, options, script, words):
    machine.project({"chock.zon": f".{{ {policy} }}", ".gitignore": "big\n"})
    output, errors = on_small_disk(machine, f"""
        chock exec sh -c 'echo work > kept; {script}'; echo $?
        chock sessions verify last >&2 && chock diff last | grep -a '^+work'
        cat $(chock sessions --json | jq -r '.[0].log') | grep call.end""",
                                   options).communicate(timeout=60)
    assert len(output.splitlines()) == 3, errors
    status, work, event = output.splitlines()
    assert (status, work, json.loads(event)["ended_by"]) == ("137", "+work", "disk"), errors
    assert words in errors


def test_a_call_is_not_blamed_for_what_others_write(machine):
    machine.project()
    output, errors = on_small_disk(machine, """
        chock exec sh -c 'echo work > kept; echo started; sleep 1.5; echo more >> kept; exit 3' | {
            read line; for n in $(seq 22); do head -c 5M /dev/zero >> $DISK/other; sleep 0.02; done
            cat; }
        cat $(chock sessions --json | jq -r '.[0].log') | grep call.end""").communicate(timeout=60)
    assert json.loads(output)["status"] == 3 and "ended_by" not in output and "limit" not in errors
