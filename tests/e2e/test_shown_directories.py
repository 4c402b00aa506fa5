"""No socket or named pipe in a shown directory leads to the host. Each is the test's own."""

import errno
import os
import socket
import subprocess
from contextlib import ExitStack

import pytest

from support.kernel import after_mounting
from support.machine import write_files, write_scripts

pytestmark = pytest.mark.root_too

# Landlock would answer EACCES, so these errors show that the mounts alone refuse.
REACH = """
import os, socket, sys
print(open(sys.argv[1] + "/data").read(), flush=True)
input()
for name in "before", "during":
    path = f"{sys.argv[1]}/{name}"
    print(socket.socket(socket.AF_UNIX).connect_ex(path + ".socket"))
    try: print(os.read(os.open(path + ".pipe", os.O_RDONLY | os.O_NONBLOCK), 99))
    except OSError as error: print(error.errno)
"""
DEAD = [str(errno.ECONNREFUSED), "b''"]
ABSENT = [str(errno.ENOENT)] * 2


@pytest.fixture(autouse=True)
def project(machine):
    write_files(machine.home, {".config/chock/config.zon": '.{ .read_paths = .{"~/sdk"} }',
                               "sdk/README": "", ".local/bin/README": ""})
    machine.env["PATH"] += f":{machine.home}/.local/bin"
    return machine.project()


def stack_overlays(lower, target, spare):
    """Mounts that show `lower` at `target` on a file system which takes no further overlay."""
    return (f"mkdir {spare} {spare}/empty {spare}/middle\n"
            f"mount -t overlay -o userxattr,lowerdir={spare}/empty:{lower} none {spare}/middle\n"
            f"mount -t overlay -o userxattr,lowerdir={spare}/empty:{spare}/middle none {target}")


def plant(stack, stem):
    """A listening socket, and a named pipe with a canary waiting in it."""
    listener = stack.enter_context(socket.socket(socket.AF_UNIX))
    listener.bind(f"{stem}.socket")
    listener.listen()
    listener.setblocking(False)
    os.mkfifo(f"{stem}.pipe")
    pipe = stack.enter_context(open(f"{stem}.pipe", "r+b", buffering=0))
    pipe.write(b"canary")
    for suffix in "socket", "pipe":
        os.chmod(f"{stem}.{suffix}", 0o777)
    return listener


def reach(machine, outside, inside, start=()):
    write_files(outside, {"data": "data"})
    with ExitStack() as stack:
        listeners = [plant(stack, outside / "before")]
        session = machine.start(*start, "chock", "exec", "python3", "-c", REACH, inside,
                                stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert session.stdout.readline() == "data\n"
        listeners.append(plant(stack, outside / "during"))
        answers = session.communicate("\n", timeout=30)[0].split()
        for listener in listeners:
            with pytest.raises(BlockingIOError):
                listener.accept()
    return answers


@pytest.mark.parametrize("place", [".local/bin", ".local/lib/deep", "sdk", ".cache/pip"])
def test_sockets_and_pipes_are_dead(machine, place):
    assert reach(machine, machine.home / place, machine.home / place) == DEAD * 2


@pytest.mark.parametrize("place", ["/usr/local/src", "sdk/a:b, c/mounted", ".cache/pip/mounted"])
def test_they_are_dead_in_a_mount_below_a_shown_directory(machine, place):
    inside, outside = machine.home / place, machine.root / "elsewhere"
    inside.mkdir(parents=True, exist_ok=True)
    mounts = after_mounting(f"mount --bind {outside} '{inside}'")
    assert reach(machine, outside, inside, mounts) == DEAD * 2


@pytest.mark.parametrize("place", ["sdk", ".cache/pip"])
def test_they_are_absent_beside_a_mount(machine, place):
    shown = machine.home / place
    (shown / "mounted").mkdir(parents=True)
    assert reach(machine, shown, shown, after_mounting(f"mount -t tmpfs none {shown}/mounted")) == (
        ABSENT * 2)


def test_a_directory_that_takes_no_overlay_is_shown_file_by_file(machine):
    real, sdk = machine.root / "real", machine.home / "sdk"
    write_scripts(real, {"bin/tool": "echo ran", "bin/denied": "echo canary"})
    (real / "link").symlink_to("bin/tool")
    os.mkfifo(real / "bin/pipe")
    mounts = after_mounting(stack_overlays(real, sdk, machine.root / "spare"))
    result = machine.run(*mounts, "chock", "exec", "--policy-rule=exec.path.denied=deny", "sh",
                         "-c", "cd ~/sdk; ./link; bin/denied; ! touch new bin/tool && ls . bin")
    assert result.stdout.split() == ["ran", ".:", "bin", "link", "bin:", "denied", "tool"]


def test_such_a_directory_is_left_out_with_a_warning_if_it_is_too_large(machine):
    real, sdk = machine.root / "real", machine.home / "sdk"
    write_files(real, {"file": ""})
    for number in range(8200):
        os.link(real / "file", real / str(number))
    mounts = after_mounting(stack_overlays(real, sdk, machine.root / "spare"))
    result = machine.run(*mounts, "chock", "exec", "sh", "-c", "test -e ~/sdk || cat README")
    assert result.stdout == "A project.\n" and f"does not show {sdk}" in result.stderr


def test_files_keep_their_modes_and_directories_their_numbers(machine):
    sdk = machine.home / "sdk"
    write_files(sdk, {"unlisted/data": "data", "closed/data": "canary"})
    (sdk / "unlisted").chmod(0o111)
    (sdk / "closed").chmod(0)
    result = machine.run("chock", "exec", "sh", "-c", """
        number=$(stat -c %i ~/sdk/unlisted); sleep 2.2
        test $number = $(stat -c %i ~/sdk/unlisted) && cat ~/sdk/*/data ~/sdk/closed/data""",
                         status=1)
    assert result.stdout == "data"
