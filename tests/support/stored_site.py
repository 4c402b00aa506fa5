"""A server, an administrator and developers whose files lie at the same paths in every run.

Logs and kept work name their project's path, so stored state opens only where it was written. A
mount namespace of the test's own therefore shows a temporary directory at /srv.
"""

import os
import re
import subprocess

from support.machine import PROGRAMS, Machine, wait_for

PASSPHRASE = "not a secret\n"


class Site:
    def __init__(self, host):
        """`host` is the machine that holds the files, and ends the processes."""
        self.host = host
        self.directory = host.root / "site"
        (self.directory / "bin").mkdir(parents=True)
        (self.directory / "libexec").mkdir()
        as_user = os.geteuid() != 0
        holder = host.start(
            "unshare", *["--map-current-user", "--keep-caps"] * as_user, "--mount", "--uts",
            "sh", "-ec", 'mount --bind "$1" "$0/bin";'
            '[ ! -d "$1/../libexec" ] || mount --bind "$1/../libexec" "$0/libexec";'
            'mount --rbind "$0" /srv; hostname laptop;'
            "echo ready; exec cat", self.directory, PROGRAMS,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert holder.stdout.readline() == "ready\n", "the test's namespace could not be made"
        self.entrance = ["nsenter", "--target", holder.pid, "--mount", "--uts",
                         *["--user", "--preserve-credentials"] * as_user]
        self.admin, self.ada, self.bob, self.solo = (
            Account(self, name) for name in ("admin", "ada", "bob", "solo"))

    def ctl(self, *argv, **options):
        return self.admin.run("chockctl", *argv, **options).stdout

    def list(self, what):
        return self.admin.json("chockctl", what, "--json")

    def serve(self, *options, port=0):
        """Starts the server, and returns its process and its port."""
        process, found = self.admin.daemon(
            r"listening on https://127.0.0.1:(\d+)", "chock-policyd", "serve",
            "--state", "/srv/server", "--listen", f"127.0.0.1:{port}", *options)
        return process, int(found[1])


class Account(Machine):
    """Its `home` and `cwd` are as the test sees them. Its programs see them under /srv."""

    def __init__(self, site, name):
        super().__init__(site.directory / name)
        self.site, self.started = site, site.host.started
        self.env.update(HOME=self.inside(self.home), PATH="/srv/bin:/usr/bin:/bin")

    def inside(self, path):
        return f"/srv/{path.relative_to(self.site.directory)}"

    def _enter(self, argv):
        return [*self.site.entrance, "env", "-C", self.inside(self.cwd), *argv]

    def run(self, *argv, **options):
        return super().run(*self._enter(argv), **options)

    def start(self, *argv, **options):
        return super().start(*self._enter(argv), **options)

    def daemon(self, announcement, *argv):
        log = self.site.host.home / f"daemon-{len(self.started)}.log"
        with log.open("w") as stream:
            process = self.start(*argv, stderr=stream)

        def announced():
            assert process.poll() is None, log.read_text()
            return re.search(announcement, log.read_text())
        return process, wait_for(announced, argv[0])

    def start_agent(self):
        state = self.env["CHOCK_AGENT"] = self.inside(self.home / "agent")
        return self.daemon(state, "chock-agentd", "serve", "--state", state)[0]

    def status(self):
        return self.json("chock", "status", "--json")
