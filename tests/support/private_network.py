"""A laptop and an internet of the test's own: two network namespaces, joined to nothing else.

Chock's programs run on the laptop. Servers are threads of the test, on sockets in the internet.
"""

import datetime
import http.server
import json
import socket
import socketserver
import ssl
import sys
import threading
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from support.machine import PROGRAMS, write_files
from support.model import serve as serve_model

LAPTOP = "192.0.2.1"
INTERNET = "192.0.2.2"
IPV4_FRAMES = socket.htons(0x0800)


def certificate(name, key, issuer, issuer_key, *extensions):
    def distinguished(text):
        return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])
    now = datetime.datetime.now(datetime.timezone.utc)
    builder = x509.CertificateBuilder(
        distinguished(issuer), distinguished(name), key.public_key(), x509.random_serial_number(),
        now - datetime.timedelta(days=1), now + datetime.timedelta(days=1))
    for extension in extensions:
        builder = builder.add_extension(extension, critical=False)
    return builder.sign(issuer_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


class Handler(http.server.BaseHTTPRequestHandler):
    """Answers with what the server's `answer(request)` gives: a body, or status, headers, body."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(self)
        answer = self.server.answer(self)
        status, headers, body = answer if isinstance(answer, tuple) else (200, {}, answer)
        body = body if isinstance(body, bytes) else body.encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_PUT = do_GET

    def log_message(self, *_):
        pass


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def handle_error(self, *_):
        """Tests cut connections on purpose."""


class World:
    def __init__(self, machine):
        self.machine = machine
        self.directory = machine.root / "world"
        self.names = {}  # Any other name under .test leads to INTERNET.
        self.lookups = []
        self.servers = []
        self._start_holder()
        self._make_certificates()
        self.wire = self.socket("internet", socket.AF_PACKET, socket.SOCK_DGRAM, IPV4_FRAMES)
        self.wire.setblocking(False)
        self.dns = self.socket("internet", socket.AF_INET, socket.SOCK_DGRAM)
        self.dns.bind((INTERNET, 53))
        threading.Thread(target=self._resolve, daemon=True).start()

    def _start_holder(self):
        write_files(self.directory, {
            "resolver": f"nameserver {INTERNET}\nsearch search.test\n",
            "resolver.switch": "passwd: files\ngroup: files\nhosts: files dns\n"})
        self.channel, far_end = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with far_end:
            holder = self.machine.start(
                "unshare", "--map-current-user", "--keep-caps", "--mount", sys.executable,
                Path(__file__).with_name("private_network_holder.py"), LAPTOP, INTERNET,
                self.directory / "resolver", stdin=far_end,
                env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"})
        network = self.channel.recv(256).decode()
        assert network, "the test's network namespaces could not be made"
        self.on_laptop = ["nsenter", "--target", str(holder.pid), "--preserve-credentials",
                          "--user", "--mount", f"--net={network}"]
        for program in PROGRAMS.iterdir():
            write_files(self.directory, {f"bin/{program.name}": (
                f'#!/bin/sh\nexec {" ".join(self.on_laptop)} env -C "$PWD" {program} "$@"\n')})
            (self.directory / "bin" / program.name).chmod(0o755)
        self.machine.env["PATH"] = f"{self.directory}/bin:{self.machine.env['PATH']}"

    def _make_certificates(self):
        """A company's own authority, which the laptop trusts through SSL_CERT_FILE."""
        authority, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
        names = x509.SubjectAlternativeName([x509.DNSName("*.example.test")])
        write_files(self.directory, {
            "authority.pem": certificate("Test CA", authority, "Test CA", authority,
                                         x509.BasicConstraints(True, None)),
            "server.pem": certificate("server", key, "Test CA", authority, names) +
            key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8,
                              serialization.NoEncryption())})
        self.machine.env["SSL_CERT_FILE"] = str(self.directory / "authority.pem")

    def _resolve(self):
        while (received := self.dns.recvfrom(512))[0]:
            query, asker = received
            end, labels = 12, []
            while query[end]:
                labels.append(query[end + 1:end + 1 + query[end]].decode())
                end += 1 + query[end]
            name = ".".join(labels)
            self.lookups.append(name)
            address = self.names.get(name, INTERNET if name.endswith(".test") else None)
            record = b""
            if address and query[end + 1:end + 3] == b"\0\1":
                record = b"\xc0\x0c\0\1\0\1\0\0\0\0\0\4" + socket.inet_aton(address)
            header = bytes([0x85, 0x80 if address else 0x83, 0, 1, 0, bool(record), 0, 0, 0, 0])
            self.dns.sendto(query[:2] + header + query[12:end + 5] + record, asker)

    def socket(self, side, family=socket.AF_INET, kind=socket.SOCK_STREAM, protocol=0):
        """A new socket on the "laptop" or the "internet"."""
        self.channel.send(json.dumps([side, family, kind, protocol]).encode())
        return socket.socket(fileno=socket.recv_fds(self.channel, 1, 1)[1][0])

    def serve(self, port, answer=lambda _: "hello\n", tls=None, side="internet", handler=Handler):
        """Starts a server, with TLS on 443. Its `requests` lists what it was asked."""
        server = Server(None, handler, bind_and_activate=False)
        server.socket.close()
        server.socket = self.socket(side)
        server.socket.bind(("", port))
        server.socket.listen(128)
        if port == 443 if tls is None else tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self.directory / "server.pem")
            server.socket = context.wrap_socket(server.socket, server_side=True,
                                                do_handshake_on_connect=False)
        server.answer, server.requests = answer, []
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        self.servers.append(server)
        return server

    def packets(self):
        """The IPv4 packets that have reached the internet since the last call."""
        seen = []
        try:
            while True:
                seen.append(self.wire.recv(1 << 16))
        except BlockingIOError:
            return seen

    def close(self):
        for server in self.servers:
            server.shutdown()
            server.server_close()
        with self.socket("internet", kind=socket.SOCK_DGRAM) as last:
            last.sendto(b"", (INTERNET, 53))
        self.wire.close()
        self.channel.close()


def allow(*names):
    """Options that allow connections to these HOST or HOST:PORT names."""
    options = []
    for name in names:
        host, _, port = name.partition(":")
        labels = [*reversed(host.split(".")), *([port] if port else [])]
        options += ["--policy-rule", f"net.connect.{'.'.join(labels)}=allow"]
    return options


@pytest.fixture
def world(machine):
    made = World(machine)
    yield made
    made.close()


@pytest.fixture
def laptop_model(machine, world):
    """A scripted model on the laptop's loopback, which the machine is configured to use."""
    listener = world.socket("laptop")
    listener.bind(("127.0.0.1", 0))
    listener.listen()
    for model in serve_model("messages", listener):
        yield model.configure(machine)
