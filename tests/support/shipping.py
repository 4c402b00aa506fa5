"""Logs of a test's own making, their pieces, and a syslog to send them to."""

import contextlib
import json
import re
import socket
import subprocess
import threading

from support.fleet import b64, sha256

PIECE = 1 << 20


def chain(texts, log=b""):
    """Continues a log with an event for each text."""
    lines = log.splitlines()
    for text in texts:
        event = {"seq": len(lines), "prev": sha256(lines[-1]) if lines else "0" * 64,
                 "ts": "2030-01-31T12:00:00.000Z", "type": "note", "text": text}
        lines.append(json.dumps(event, separators=(",", ":"), ensure_ascii=False).encode())
    return b"".join(line + b"\n" for line in lines)


def pack(data):
    return b64(subprocess.run(["zstd", "-qc"], input=data, capture_output=True, check=True).stdout)


def piece(seal, log, number):
    """The request that sends one piece."""
    return {"seal": seal, "size": len(log), "piece": number,
            "data": pack(log[number * PIECE:(number + 1) * PIECE])}


class Syslog(contextlib.AbstractContextManager):
    HEADING = re.compile(rb"<86>[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d chock\[\d+\]: "
                         rb"(\w+) (\w+)\.\d+ (.*)")

    def __init__(self, path, kind=socket.SOCK_DGRAM):
        self.messages = []
        self.socket = socket.socket(socket.AF_UNIX, kind)
        self.socket.bind(str(path))
        if kind == socket.SOCK_STREAM:
            self.socket.listen()
        self.thread = threading.Thread(target=self.receive)
        self.thread.start()

    def receive(self):
        while self.socket.type == socket.SOCK_DGRAM and (message := self.socket.recv(1 << 16)):
            self.messages.append(message)
        with contextlib.suppress(OSError):
            while True:
                with self.socket.accept()[0] as connection, connection.makefile("rb") as stream:
                    self.messages += stream.read().splitlines()

    def __exit__(self, *exception):
        self.socket.shutdown(socket.SHUT_RDWR)
        self.thread.join()
        self.socket.close()

    def copy_of(self, session):
        """The log and the seal, put together again; None until the seal has come."""
        log, seal = b"", b""
        for message in list(self.messages):
            assert len(message) < 8096 and message.decode()
            sender, line, text = self.HEADING.fullmatch(message).groups()
            text = text[:-1] if text.endswith(b"\\") else text + b"\n"
            if sender.decode() == session:
                log, seal = (log, seal + text) if line == b"seal" else (log + text, seal)
        return (log, seal) if seal.endswith(b"\n") else None
