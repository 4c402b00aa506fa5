"""A session that is still running, the processes behind it, and what a seal says."""

import base64
import json
import os
import subprocess
from pathlib import Path

from support.machine import wait_for


def payload(session):
    return base64.b64decode(json.loads(Path(session["seal"]).read_text())["payload"])


def predicate(session):
    return json.loads(payload(session))["predicate"]


def holds_open(process, path):
    try:
        return any(os.path.realpath(link) == path for link in (process / "fd").iterdir())
    except OSError:
        return False


def recorder_process(session):
    """The id of the one process that has this test's log open."""
    [process] = [process for process in Path("/proc").glob("[0-9]*")
                 if holds_open(process, session["log"])]
    return int(process.name)


def session_process(session):
    """The id of the one session process: a local host's child, or any other host's sibling."""
    def ps(*options):
        return subprocess.run(["ps", *options], check=True, capture_output=True, text=True).stdout
    host = str(recorder_process(session))
    parent, name = ps("-o", "ppid=,comm=", host).split()
    rows = ps("-o", "pid=,comm=", "--ppid", parent if name == "chock-host" else host).splitlines()
    [found] = [row.split()[0] for row in rows if row.endswith("chock-session")]
    return int(found)


class RunningSession:
    """Its command waits for its input to close."""

    def __init__(self, machine):
        self.machine = machine
        self.client = machine.start("chock", "exec", "--", "sh", "-c", "echo ready; cat",
                                    stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                    stderr=subprocess.PIPE)
        assert self.client.stdout.readline() == "ready\n", self.client.stderr.read()
        self.entry = machine.sessions()[-1]
        self.id = self.entry["id"]

    def recorder(self):
        return recorder_process(self.entry)

    def process(self):
        return session_process(self.entry)

    def wait_until(self, status):
        def reached():
            [entry] = [entry for entry in self.machine.sessions() if entry["id"] == self.id]
            return entry["status"] == status

        wait_for(reached, f"the session to be {status}")

    def finish(self):
        """Lets the command end, and returns chock's exit status."""
        self.client.communicate(timeout=30)
        return self.client.returncode
