"""A server, its administrator and enrolled devices."""

import base64
import contextlib
import hashlib
import http.client
import json
import re
import shutil
import sqlite3
import ssl
import struct
import time
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization

from support.machine import wait_for, write_files

CEILING = '.{ .rules = .{ .{ .action = "exec.path.id", .decision = .deny } } }\n'
COMPONENTS = '("@method" "@authority" "@path" "@query" "content-digest")'
HALT = '.{ .rules = .{ .{ .decision = .deny, .reason = "an incident" } } }\n'
WIDE = ".{}\n"


def deny(*actions, decision="deny"):
    rules = "".join(f'.{{ .action = "{action}", .decision = .{decision} }},'
                    for action in actions)
    return f".{{ .rules = .{{ {rules} }} }}"


def sha256(text):
    return hashlib.sha256(text if isinstance(text, bytes) else text.encode()).hexdigest()


def b64(data):
    return base64.b64encode(data).decode()


def load_key(path):
    return serialization.load_pem_private_key(path.read_bytes(), None)


def canonical(value):
    """TUF's canonical JSON, for values that hold no control characters."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()


def key_object(key):
    raw = key.public_key().public_bytes(serialization.Encoding.Raw, serialization.PublicFormat.Raw)
    return {"keytype": "ed25519", "scheme": "ed25519", "keyval": {"public": raw.hex()}}


def key_id(key):
    return sha256(canonical(key_object(key)))


def sign_document(body, *keys):
    return {"signed": body, "signatures": [
        {"keyid": key_id(key), "sig": key.sign(canonical(body)).hex()} for key in keys]}


def sign_statement(statement, key):
    """A DSSE envelope around an in-toto statement."""
    kind, payload = b"application/vnd.in-toto+json", json.dumps(statement).encode()
    message = b"DSSEv1 %d %s %d %s" % (len(kind), kind, len(payload), payload)
    return {"payloadType": kind.decode(), "payload": b64(payload),
            "signatures": [{"keyid": "", "sig": b64(key.sign(message))}]}


def statement_of(envelope):
    return json.loads(base64.b64decode(envelope["payload"]))


def read_ticket(line):
    encoded = line.split(".")[1]
    return json.loads(base64.urlsafe_b64decode(encoded + "=" * (-len(encoded) % 4)))


def write_ticket(kind, content):
    text = json.dumps(content).encode()
    encoded = base64.urlsafe_b64encode(text).decode().rstrip("=")
    return f"chock-{kind}-1.{encoded}.{sha256(text)[:8]}\n"


def stop_process(process):
    process.terminate()
    assert process.wait(timeout=20) == 0


def hold_poll(device, wait=50):
    """A connection on which a poll with the current cursor has been sent."""
    poll = {"release": 0, "root": 1, "wait": 0}
    cursor = device.post("/v1/sync", poll)[1]["cursor"]
    body = json.dumps({**poll, "cursor": cursor, "wait": wait}).encode()
    connection = device.server.connect()
    connection.request("POST", "/v1/sync", body, device.signed_headers("/v1/sync", body))
    return connection


def add_release(database, text, key, **changes):
    """Stores a release after the latest, with `text` as org.zon, signed by `key`."""
    number, content = database.execute(
        "SELECT number, content FROM releases ORDER BY number DESC").fetchone()
    entry = {"length": len(text), "hashes": {"sha256": sha256(text)}}
    body = {**json.loads(content)["signed"], "version": number + 1, "targets": {"org.zon": entry},
            **changes}
    database.execute("INSERT INTO releases VALUES (?, 1, ?, 0, 'thief')",
                     (number + 1, json.dumps(sign_document(body, key))))
    database.execute("INSERT INTO ceilings VALUES (?, 'org.zon', ?, ?)",
                     (number + 1, sha256(text), text))


def drop_releases_after(database, number):
    database.execute("DELETE FROM ceilings WHERE release_number > ?", (number,))
    database.execute("DELETE FROM releases WHERE number > ?", (number,))


class Server:
    """chock-policyd on a loopback port that it keeps across restarts."""

    def __init__(self, machine, *options, postgres=None):
        self.machine = machine
        self.postgres = postgres
        self.database = postgres and postgres.create()
        self.state = machine.home / "server"
        self.log = machine.home / "server.log"
        self.options = options
        self.port = 0
        self.start()

    def start(self):
        with self.log.open("w") as log:
            self.process = self.machine.start(
                "chock-policyd", "serve", "--state", self.state,
                "--listen", f"127.0.0.1:{self.port}", *self.options, *self.store(), stderr=log)

        def announcement():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(r"listening on https://127.0.0.1:(\d+)", self.log.read_text())
        self.port = int(wait_for(announcement, "the server")[1])
        self.authority = f"127.0.0.1:{self.port}"

    def stop(self):
        stop_process(self.process)

    def restart(self, *options):
        self.stop()
        self.options = options
        self.start()

    def store(self):
        return ["--db", self.database] if self.database else []

    def backup(self, directory):
        self.machine.run("chock-policyd", "backup", "--state", self.state, *self.store(), directory)
        return directory

    def restore(self, backup):
        """Replaces the state of a stopped server."""
        shutil.rmtree(self.state)
        shutil.copytree(backup, self.state)
        if self.postgres:
            self.migrate(self.postgres)

    def migrate(self, postgres):
        self.postgres, self.database = postgres, postgres.create()
        self.machine.run("chock-policyd", "migrate", "--state", self.state, "--to", self.database)

    def snapshot(self):
        return self.backup(self.machine.home / f"backup-{time.monotonic_ns()}")

    def claim(self):
        path = self.state / "claim"
        wait_for(path.exists, "the claim")
        return path.read_text()

    @contextlib.contextmanager
    def stolen(self):
        """Gives the database to change at will. The server then signs and serves the result."""
        self.stop()
        self.before_theft, loot = self.snapshot(), self.snapshot()
        with contextlib.closing(sqlite3.connect(loot / "policyd.db")) as database, database:
            yield database
        self.restore(loot)
        self.start()

    def connect(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        return http.client.HTTPSConnection("127.0.0.1", self.port, context=context, timeout=20)

    def metrics(self, headers):
        with contextlib.closing(self.connect()) as connection:
            connection.request("GET", "/v1/metrics", None, headers)
            lines = connection.getresponse().read().decode().splitlines()
        return {line.split()[0]: float(line.split()[1]) for line in lines if line[0] != "#"}

    def request(self, method, target, body=None, headers=None):
        """Returns the status and the decoded answer. A dictionary is sent as JSON."""
        with contextlib.closing(self.connect()) as connection:
            content = json.dumps(body).encode() if isinstance(body, dict) else body
            connection.request(method, target, content, headers or {})
            response = connection.getresponse()
            return response.status, json.loads(response.read() or "null")


class Device:
    """An enrolled machine with a project, whose `chock` uses its agent."""

    def __init__(self, machine, server, invite, *options):
        self.machine = machine
        self.server = server
        self.state = machine.home / "agent"
        self.log = machine.home / "agent.log"
        machine.run("chock-agentd", "enroll", "--state", self.state, *options, input=invite)
        machine.env["CHOCK_AGENT"] = str(self.state)
        machine.project()
        self.id = self.status()["device"]

    @property
    def key(self):
        return load_key(self.state / "device.pem")

    def start(self, **options):
        with self.log.open("w") as log:
            self.process = self.machine.start("chock-agentd", "serve", "--state", self.state,
                                              stderr=log, **options)

        def serving():
            assert self.process.poll() is None, self.log.read_text()
            return str(self.state) in self.log.read_text()
        wait_for(serving, "the agent")

    def children(self):
        """Of the monitor: first the host, then any session processes."""
        pid = self.process.pid
        return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()

    def stop(self):
        stop_process(self.process)

    def restart(self):
        self.stop()
        self.start()

    def crash(self):
        self.process.kill()
        self.process.wait()

    def status(self):
        return self.machine.json("chock", "status", "--json")

    def wait_for_release(self, release):
        wait_for(lambda: self.status()["release"] == release, f"release {release}")

    def wait_for_problem(self, field):
        return wait_for(lambda: self.status()[field], f'"{field}" in the status')

    def exec(self, *argv, status=0):
        return self.machine.run("chock", "exec", "--", *argv, status=status)

    def session(self):
        """Runs a session and returns its id."""
        self.exec("true")
        return self.machine.sessions()[-1]["id"]

    def signed_headers(self, target, content, created=None):
        digest = f"sha-256=:{b64(hashlib.sha256(content).digest())}:"
        parameters = f'{COMPONENTS};created={created or int(time.time())};keyid="{self.id}"'
        base = (f'"@method": POST\n"@authority": {self.server.authority}\n"@path": {target}\n'
                f'"@query": ?\n"content-digest": {digest}\n"@signature-params": {parameters}')
        return {"Content-Digest": digest, "Signature-Input": f"chock={parameters}",
                "Signature": f"chock=:{b64(self.key.sign(base.encode()))}:"}

    def post(self, target, body):
        """A request of the test's own making, signed with the device's key."""
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        return self.server.request("POST", target, content, self.signed_headers(target, content))

    def ship(self, *statements):
        envelopes = [json.dumps(sign_statement(statement, self.key)) for statement in statements]
        return self.post("/v1/seals", {"seals": envelopes})[1]["results"]


class Fleet:
    """A claimed server with nothing published."""

    def __init__(self, new_machine, org="example", postgres=None):
        self.new_machine = new_machine
        self.server = Server(new_machine(), postgres=postgres)
        self.admin = new_machine()
        self.config = self.admin.home / ".config/chock/admin"
        self.ctl("init", "--org", org, input=self.server.claim())
        self.root = self.admin.home / "root.json"
        self.root.write_text(self.ctl("root").stdout)
        self.bearer = {"Authorization": "Bearer " + (self.config / "token").read_text().strip()}

    def ctl(self, *argv, **options):
        return self.admin.run("chockctl", *argv, **options)

    def publish(self, content=CEILING, *flags, **options):
        """Publishes org.zon, or a dictionary of files as a directory. By default it confirms."""
        if not flags and "status" not in options:
            flags = ["--yes"]
        name = "draft-" + sha256(repr(content))[:8]
        files = content if isinstance(content, dict) else {"org.zon": content}
        write_files(self.admin.home / name, files)
        path = name if isinstance(content, dict) else f"{name}/org.zon"
        return self.ctl("publish", path, *flags, **options)

    def force_release(self, text):
        """Stores and signs an org.zon that `chockctl publish` would refuse."""
        with self.server.stolen() as database:
            add_release(database, text, load_key(self.config / "targets.pem"))

    def replica(self):
        """A second server on the same PostgreSQL."""
        machine = self.new_machine()
        shutil.copytree(self.server.state, machine.home / "server")
        return Server(machine, "--db", self.server.database)

    def invite(self, *flags):
        return self.ctl("invite", *flags).stdout

    def enrol(self, *flags):
        """A device whose agent is not running."""
        return Device(self.new_machine(), self.server, self.invite(*flags))

    def device(self, *flags):
        """A device whose agent is running and has verified a release."""
        device = self.enrol(*flags)
        device.start()
        wait_for(lambda: device.status()["release"], "the first release")
        return device

    def device_under(self, content, *flags):
        self.publish(content)
        return self.device(*flags)

    def list(self, what):
        return self.admin.json("chockctl", what, "--json")

    def bundle(self, session):
        """Waits for a session's seal, and fetches its bundle."""
        wait_for(lambda: session in [row["id"] for row in self.list("sessions")], "the seal")
        return self.admin.json("chockctl", "attestation", session)

    def verify(self, bundle, *flags, status=0, root=None):
        return self.ctl("verify", "-", "--root", root or self.root, *flags,
                        input=json.dumps(bundle), status=status)


@pytest.fixture
def fleet(new_machine, request):
    """On SQLite, or on each store in turn in a module that sets BOTH_STORES."""
    shared = getattr(request, "param", "sqlite") == "postgres"
    return Fleet(new_machine, postgres=request.getfixturevalue("postgres") if shared else None)


def pytest_generate_tests(metafunc):
    both = getattr(metafunc.module, "BOTH_STORES", False)
    if both and "fleet" in metafunc.fixturenames and not metafunc.definition.get_closest_marker(
            "sqlite_only"):
        metafunc.parametrize("fleet", ["sqlite", "postgres"], indirect=True)


@pytest.fixture
def device(fleet):
    """A running device under CEILING."""
    return fleet.device_under(CEILING)


def verdict(fleet, bundle, *flags, **options):
    return json.loads(fleet.verify(bundle, *flags, "--json", **options).stdout)


def framed(text):
    return struct.pack(">I", len(text)) + text
