"""A developer's project on an enrolled device, and a CI job that audits it."""

import json

from support.machine import wait_for, write_files
from support.project import applied, commit, last_id

OWNER = "ada@example.com"
LINES = "".join(f"line {number}\n" for number in range(1, 41))
BLOCK = "def check():\n    a\n    b\n    c\n    return False\n    d\n    e\n    f\n\n"
FILES = {"lines.txt": LINES, "twins.py": BLOCK * 2, "blob": b"\0\1\2"}


class Project:
    """Its branch `base` is where it started."""

    def __init__(self, fleet, device=None, files=None):
        self.fleet = fleet
        if device is None:
            fleet.publish()
        self.device = device or fleet.device("--owner", OWNER)
        self.machine = self.device.machine
        self.git = self.machine.git
        self.commit({**FILES, **(files or {})}, "Add files")
        self.git("branch", "base")

    def commit(self, files, message="By hand"):
        write_files(self.machine.cwd, files)
        commit(self.machine, message)
        return self.head()

    def amend(self, files):
        write_files(self.machine.cwd, files)
        self.git("commit", "-qa", "--amend", "--no-edit")

    def head(self):
        return self.git("rev-parse", "HEAD")

    def delivered(self):
        """Waits until the server has the latest session's seal, and gives that session's id."""
        session = last_id(self.machine)
        wait_for(lambda: session in [row["id"] for row in self.fleet.list("sessions")], "the seal")
        return session

    def agent(self, script, *flags):
        """A session whose work policy allows to land."""
        applied(self.machine, script, *flags)
        return self.delivered()

    def approved(self, script, *flags):
        """A session whose work the developer then approves. Gives the ids of both sessions."""
        self.machine.run("chock", "exec", "--", "sh", "-ec", script)
        worker = last_id(self.machine)
        self.machine.run("chock", "apply", worker, "--yes", *flags)
        return worker, self.delivered()

    def move_base(self, files):
        self.git("checkout", "-q", "base")
        self.commit(files, "Upstream")
        self.git("checkout", "-q", "main")

    def run(self, *flags, status=0, range="base..HEAD", cwd=None):
        return self.fleet.ctl("audit", range, *flags, status=status, cwd=cwd or self.machine.cwd)

    def audit(self, *flags, **options):
        """The commits of the report."""
        return json.loads(self.run("--json", *flags, **options).stdout)["commits"]

    def statuses(self, *flags, **options):
        return [each["status"] for each in self.audit(*flags, **options)]
