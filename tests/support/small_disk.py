"""A file system that a test can fill."""

import functools
import os
import shutil
import subprocess
from pathlib import Path


class SmallDisk:
    """Moves a machine's home to a tmpfs that only the programs which it starts from now on see."""

    def __init__(self, machine):
        copy = machine.root / "before"
        shutil.copytree(machine.home, copy, ignore=shutil.ignore_patterns("*.sock*"))
        holder = machine.start(
            "unshare", "--map-current-user", "--keep-caps", "--mount", "sh", "-ec",
            'mount -t tmpfs -o size=32m small "$0"; cp -a "$1/." "$0"; echo; exec sleep infinity',
            machine.home, copy, stdout=subprocess.PIPE)
        assert holder.stdout.readline() == "\n"
        self.root = Path(f"/proc/{holder.pid}/root")
        self.filler = self.view(machine.home / "filler")
        enter = ["nsenter", "--target", holder.pid, "--preserve-credentials", "--user", "--mount",
                 "env", "-C", machine.cwd]
        machine.run = functools.partial(machine.run, *enter)
        machine.start = functools.partial(machine.start, *enter)

    def view(self, path):
        return self.root / Path(path).relative_to("/")

    def leave(self, pages):
        with self.filler.open("wb", buffering=0) as filler:
            filler.write(bytes(32 << 20))  # It stops short when the disk is full.
            filler.truncate(filler.tell() - pages * os.sysconf("SC_PAGESIZE"))

    def clear(self):
        self.filler.unlink()
