"""A PostgreSQL of the tests' own, on a private socket."""

import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest


class Postgres:
    def __init__(self, root):
        self.root = root
        self.programs = sorted(Path("/usr/lib/postgresql").glob("*/bin"))[-1]
        self.numbers = itertools.count()
        self.user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
        if self.user:
            shutil.chown(root, self.user)
        self.run("initdb", "-D", "data", "-U", "chock", "-A", "trust", "-E", "UTF8", "--no-sync")
        self.start()

    def run(self, program, *argv):
        return subprocess.run([self.programs / program, *argv], cwd=self.root, check=True,
                              user=self.user, stdout=subprocess.PIPE, text=True).stdout

    def start(self):
        self.run("pg_ctl", "start", "-D", "data", "-l", "log",
                 "-o", f"-k {self.root} -c listen_addresses= -c fsync=off")

    def stop(self):
        self.run("pg_ctl", "stop", "-D", "data", "-m", "immediate")

    def url(self, name):
        return f"postgres://chock@/{name}?host={self.root}"

    def create(self):
        """Makes an empty database, and returns its URL."""
        name = f"fleet{next(self.numbers)}"
        self.run("psql", self.url("postgres"), "-c", f"CREATE DATABASE {name}")
        return self.url(name)


@pytest.fixture(scope="session")
def postgres():
    root = Path(tempfile.mkdtemp(prefix="chock-postgres-"))
    server = Postgres(root)
    yield server
    server.stop()
    shutil.rmtree(root)
