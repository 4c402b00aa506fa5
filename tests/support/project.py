"""Running sessions on a project, and proving what they left of it."""

import os
import stat
import subprocess

ALLOW = ("--policy-rule", "workspace.apply=allow")


def fingerprint(top, times=True):
    """Every entry below `top`, .git included, with its mode, its time and what it holds."""
    found = {}
    for directory, directories, files in os.walk(top):
        for name in [".", *directories, *files]:
            path = os.path.normpath(os.path.join(directory, name))
            status = os.lstat(path)
            content = None
            if stat.S_ISLNK(status.st_mode):
                content = os.readlink(path)
            elif stat.S_ISREG(status.st_mode) and os.access(path, os.R_OK):
                with open(path, "rb") as file:
                    content = file.read()
            found[path] = (status.st_mode, times and status.st_mtime_ns, content)
    return found


def untouched(machine, *argv, times=True, **options):
    """Runs a program, and checks that the project is exactly as it was."""
    before = fingerprint(machine.cwd, times)
    result = machine.run(*argv, **options)
    assert fingerprint(machine.cwd, times) == before
    return result


def sh(machine, script, *options, **more):
    return machine.run("chock", "exec", *options, "--", "sh", "-c", script, **more)


def inside(machine, script, *flags, **options):
    """Runs a script as a session whose work must not land."""
    machine.need_project()
    return untouched(machine, "chock", "exec", *flags, "--", "sh", "-ec", script, **options)


def applied(machine, script, *flags, **options):
    """Runs a script as a session whose work policy allows to land."""
    machine.need_project()
    return machine.run("chock", "exec", *ALLOW, *flags, "--", "sh", "-ec", script, **options)


def last_id(machine):
    return machine.sessions()[-1]["id"]


def kept(machine):
    """The sessions that have a copy."""
    return sorted(path.name for path in machine.home.glob(".local/state/chock/workspaces/*/work/*"))


def commit(machine, message="More", **options):
    machine.git("add", "-A", **options)
    machine.git("commit", "-q", "-m", message, **options)


def add_submodule(machine, files, path="library"):
    """Gives the current project a submodule with these files."""
    project = machine.cwd
    origin = machine.project(files, name="origin")
    machine.cwd = project
    machine.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", origin, path)
    commit(machine, "Add a library")
    return project / path


def start_paused(machine, before, after="true"):
    """Starts a session that runs `before`, and `after` once it is sent a line."""
    process = machine.start("chock", "exec", "--", "sh", "-ec",
                            f"{before}; echo ready; read go; {after}",
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert process.stdout.readline() == "ready\n"
    return process


def explain(machine, *argv):
    return machine.json("chock", "policy", "explain", "--json", *argv)


def endings(machine):
    return [event.get("ended_by") for event in machine.events("call.end")]


def zon(**lists):
    return ".{ %s }" % ", ".join(
        ".%s = .{ %s }" % (name, ", ".join(f'"{path}"' for path in paths))
        for name, paths in lists.items())
