"""A developer's machine: a private home directory, projects, and the real programs."""

import contextlib
import http.server
import json
import os
import shutil
import ssl
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
PROGRAMS = Path(os.environ["CHOCK_TEST_BIN"])
LIBEXEC = PROGRAMS.parent / "libexec/chock"


def wait_for(condition, what, timeout=20):
    """Polls until `condition` returns something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return value


def write_files(directory, files):
    for name, content in files.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def write_scripts(directory, scripts):
    write_files(directory, {name: f"#!/bin/sh\n{text}\n" for name, text in scripts.items()})
    for name in scripts:
        (directory / name).chmod(0o755)


@contextlib.contextmanager
def serving(handler, port=0, key_file=None):
    """An HTTP server on loopback, with TLS if it is given a key and certificate."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", port), handler) as server:
        if key_file:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(key_file)
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class Machine:
    def __init__(self, root):
        self.root = root
        self.home = root / "home"
        self.home.mkdir(parents=True)
        self.cwd = self.home
        self.env = {
            "HOME": str(self.home),
            "PATH": f"{PROGRAMS}:/usr/local/bin:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "TERM": "xterm",
        }
        self.started = []
        (self.home / ".gitconfig").write_text(
            "[user]\nname = Developer\nemail = developer@example.com\n"
            "[init]\ndefaultBranch = main\n")

    def _options(self, cwd, env):
        # A session of its own, so that nothing can prompt on the terminal running the tests.
        return {"cwd": cwd or self.cwd, "env": {**self.env, **(env or {})},
                "start_new_session": True, "encoding": "utf-8", "errors": "surrogateescape"}

    def run(self, *argv, status=0, input="", cwd=None, env=None, timeout=120, **more):
        """Runs a program to its end and checks its exit status, unless `status` is None."""
        result = subprocess.run([str(word) for word in argv], input=input, capture_output=True,
                                timeout=timeout, **self._options(cwd, env), **more)
        assert status is None or result.returncode == status, (
            f"{argv} exited with {result.returncode}\n{result.stdout}\n{result.stderr}")
        return result

    def start(self, *argv, cwd=None, env=None, **streams):
        """Starts a program, which is killed when the test ends."""
        streams.setdefault("stdin", subprocess.DEVNULL)
        process = subprocess.Popen([str(word) for word in argv], **self._options(cwd, env),
                                   **streams)
        self.started.append(process)
        return process

    def exec(self, *argv, **options):
        self.need_project()
        return self.run("chock", "exec", "--", *argv, **options)

    def json(self, *argv, **options):
        return json.loads(self.run(*argv, **options).stdout)

    def git(self, *argv, **options):
        return self.run("git", *argv, **options).stdout.strip()

    def project(self, files=None, name="project", git=True):
        """Makes a project with these files committed, and moves into it."""
        self.cwd = self.home / name
        self.cwd.mkdir(parents=True)
        write_files(self.cwd, {"README": "A project.\n", **(files or {})})
        if git:
            self.git("init", "-q")
            self.git("add", "-A")
            self.git("commit", "-q", "-m", "Start")
        return self.cwd

    def need_project(self):
        """Moves into a plain project, unless the test has made one."""
        if self.cwd == self.home:
            self.project()

    def sessions(self):
        return self.json("chock", "sessions", "--json")

    def events(self, kind=None, session=-1):
        """The events of one session's log, by default the latest."""
        lines = Path(self.sessions()[session]["log"]).read_bytes().splitlines()
        return [event for event in map(json.loads, lines) if kind in (None, event["type"])]

    def stop(self):
        for process in self.started:
            process.kill()
            process.wait()


@pytest.fixture
def new_machine():
    """Makes any number of machines, and clears them away afterwards."""
    root = Path(tempfile.mkdtemp(prefix="chock-test-")).resolve()
    root.chmod(0o755)
    machines = []

    def make():
        machines.append(Machine(root / str(len(machines))))
        return machines[-1]

    yield make
    for machine in machines:
        machine.stop()
    subprocess.run(["chmod", "-R", "u+rwX", root], capture_output=True)
    shutil.rmtree(root, ignore_errors=True)


@pytest.fixture
def machine(new_machine):
    return new_machine()


@pytest.fixture
def project(machine):
    return machine.project()
