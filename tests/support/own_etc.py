"""Gives chock an /etc that a test can write, in a mount namespace. The machine's is untouched."""

import os
import shlex
from pathlib import Path

from support.machine import PROGRAMS, write_files

AGENTS = {"claude-code", "codex", "gemini-cli", "qwen-code", "opencode", "github-copilot",
          "cursor", "ampcode", "factory"}


def own_etc(machine, *prefix):
    """Returns the directory that `chock` now sees as /etc. `prefix` is a command to run it under.

    `with-etc PROGRAM...` runs any other program in the same way."""
    etc, real, programs = (machine.root / name for name in ("etc", "real-etc", "etc-bin"))
    etc.mkdir()
    real.mkdir()
    for entry in Path("/etc").iterdir():
        if entry.name not in AGENTS:
            (etc / entry.name).symlink_to(
                entry.readlink() if entry.is_symlink() else real / entry.name)
    mounts = (f"mount --rbind /etc {real} && mount --bind {etc} /etc && "
              'exec setpriv --inh-caps=-all --ambient-caps=-all "$@"')
    as_user = ["--map-current-user", "--keep-caps"] if os.geteuid() != 0 else []
    enter = shlex.join(["unshare", *as_user, "--mount", "sh", "-c", mounts, "sh"])
    write_files(programs, {
        "with-etc": f'#!/bin/sh\nexec {shlex.join(prefix)} env -C "$PWD" {enter} "$@"\n',
        "chock": f'#!/bin/sh\nexec {programs}/with-etc {PROGRAMS}/chock "$@"\n'})
    for program in programs.iterdir():
        program.chmod(0o755)
    machine.env["PATH"] = f"{programs}:{machine.env['PATH']}"
    return etc
