"""A person at a terminal: runs a program on a pty, reads the screen and types."""

import fcntl
import os
import select
import struct
import termios
import time


class Terminal:
    def __init__(self, machine, *argv, rows=24, columns=100, **options):
        self.master, self.slave = os.openpty()
        self.resize(rows, columns)
        self.modes_before = self.modes()
        self.raw = b""
        self.seen = 0
        streams = {"stdin": self.slave, "stdout": self.slave, "stderr": self.slave}
        self.process = machine.start(
            *argv, preexec_fn=lambda: fcntl.ioctl(self.slave, termios.TIOCSCTTY, 0),
            **{**streams, **options})

    def __del__(self):
        os.close(self.master)
        os.close(self.slave)

    @property
    def text(self):
        """Everything shown so far."""
        return self.raw.decode(errors="replace").replace("\r\n", "\n")

    def modes(self):
        return termios.tcgetattr(self.slave)

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.master, keys.encode())

    def _read(self, timeout):
        ready = select.select([self.master], [], [], timeout)[0]
        if ready:
            self.raw += os.read(self.master, 65536)
        return bool(ready)

    def expect(self, words, timeout=30):
        """Waits for `words` to appear after whatever the last call matched."""
        deadline = time.monotonic() + timeout
        while (found := self.raw.find(words.encode(), self.seen)) < 0:
            ended = self.process.poll() is not None
            if not self._read(0.05):
                assert not ended and time.monotonic() < deadline, f"no {words!r} in:\n{self.text}"
        self.seen = found + len(words.encode())

    def answer(self, keys):
        """Waits for an approval prompt, and answers it."""
        self.expect("[N]o: ")
        self.type(keys + "\n")

    def wait(self, status=0, timeout=30):
        """Waits for the program to end with this exit status, and returns the screen."""
        deadline = time.monotonic() + timeout
        while self.process.poll() is None:
            assert time.monotonic() < deadline, f"still running:\n{self.text}"
            self._read(0.02)
        while self._read(0):
            pass
        assert self.process.returncode == status, f"exit {self.process.returncode}:\n{self.text}"
        return self.text
