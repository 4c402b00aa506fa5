"""A managed machine with two users, in a mount namespace with an /etc, /var/lib and /run of its
own. Only root can make one."""

import subprocess
from pathlib import Path

import pytest

from support.fleet import statement_of
from support.machine import Machine, wait_for, write_files

ACCOUNTS = {"chock": 61000, "ada": 61001, "bob": 61002}
TEAM = 61100
STATE = "/var/lib/chock"
PRIVATE_SYSTEM = """
mount -t tmpfs none "$1"
mkdir "$1/upper" "$1/work"
mount -t overlay -o "lowerdir=/etc,upperdir=$1/upper,workdir=$1/work" none /etc
mount -t tmpfs -o mode=755 none /var/lib
mount -t tmpfs -o mode=755 none /run
echo ready
exec cat
"""


class Login(Machine):
    """One user of the laptop."""

    def __init__(self, root, holder, uid):
        super().__init__(root)
        self.uid = uid
        self.enter = ["nsenter", "--mount", "--target", holder, "setpriv", f"--reuid={uid}",
                      f"--regid={uid}", f"--groups={TEAM}", "env", "-C"]

    def run(self, *argv, **options):
        return super().run(*self.enter, self.cwd, *argv, **options)

    def start(self, *argv, **options):
        return super().start(*self.enter, self.cwd, *argv, **options)

    def write(self, files):
        write_files(self.cwd, files)
        subprocess.run(["chown", "-R", f"{self.uid}:{self.uid}", self.home], check=True)

    def predicate(self, session):
        return statement_of(self.json("cat", session["seal"]))["predicate"]

    def status(self):
        return self.json("chock", "status", "--json")


class Laptop:
    def __init__(self, outside):
        self.outside = outside
        self.holder = outside.start(
            "unshare", "--mount", "--propagation", "private", "sh", "-ec", PRIVATE_SYSTEM, "sh",
            outside.home, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.holder.stdout.readline() == "ready\n"
        self.files = Path(f"/proc/{self.holder.pid}/root")
        with (self.files / "etc/passwd").open("a") as passwd:
            passwd.writelines(f"{name}:x:{uid}:{uid}::/nonexistent:/bin/sh\n"
                              for name, uid in ACCOUNTS.items())
        self.root = self.login(0)
        self.ada, self.bob = self.login(ACCOUNTS["ada"]), self.login(ACCOUNTS["bob"])

    def login(self, uid):
        user = Login(self.outside.root / f"user-{uid}", self.holder.pid, uid)
        user.started = self.outside.started
        user.cwd = user.home / "project"
        user.write({"README": "A project.\n"})
        user.run("sh", "-ec", "git init -q; git add -A; git commit -qm Start")
        return user

    def start(self):
        log = self.outside.root / "agent.log"
        with log.open("w") as stream:
            self.monitor = self.root.start("chock-agentd", "serve", stderr=stream)

        def serving():
            assert self.monitor.poll() is None, log.read_text()
            return "serving" in log.read_text()
        wait_for(serving, "the agent")

    def child(self, uid):
        """The id of the monitor's one child with this uid."""
        rows = self.outside.run("ps", "-o", "pid=,uid=", "--ppid", self.monitor.pid).stdout
        [pid] = [int(row.split()[0]) for row in rows.splitlines() if int(row.split()[1]) == uid]
        return pid


@pytest.fixture
def bare(new_machine):
    return Laptop(new_machine())


@pytest.fixture
def laptop(fleet, bare):
    fleet.publish()
    bare.root.run("chock-agentd", "enroll", input=fleet.invite("--managed"))
    bare.start()
    return bare
