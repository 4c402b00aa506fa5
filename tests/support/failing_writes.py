"""Fails a chosen write to a file system, counted across a program and all that it starts.

An outer seccomp filter hands each such call to a thread of the test, so git and the sandbox are
covered too, and the programs are the ones that users get.
"""

import contextlib
import ctypes
import fcntl
import os
import select
import signal
import socket
import struct
import threading

from support.kernel import ALLOW, MASKED_EQUAL, SECCOMP, Comparison, syscall_number

NOTIFY = 0x7FC00000
RECEIVE, SEND = 0xC0502100, 0xC0182101
CONTINUE = 1

# The argument that is the descriptor, or None for a call that takes a path.
CALLS = {"write": 0, "pwrite64": 0, "writev": 0, "fsync": 0, "fdatasync": 0, "ftruncate": 0,
         "sendfile": 0, "copy_file_range": 2,
         **dict.fromkeys(["openat", "mkdir", "mkdirat", "rename", "renameat", "renameat2", "link",
                          "linkat", "symlink", "symlinkat"])}
NAMES = {syscall_number(name): name for name in CALLS if syscall_number(name) >= 0}


class Writes:
    """Give `install` to a process as its preexec_fn. `seen` lists (call, path) for each write."""

    def __init__(self, only=lambda thread, name, path: True):
        self.only = only
        self.seen = []
        self.failed = []
        self.chosen = None
        self.ours, self.theirs = socket.socketpair()
        threading.Thread(target=self._supervise, daemon=True).start()

    def fail(self, number, error, lasting=False):
        """From now on, fails the write of this number, or with no error kills its process."""
        self.seen, self.failed = [], []
        self.chosen = number, error, lasting

    def mend(self):
        self.chosen = None

    def install(self):
        context = ctypes.c_void_p(SECCOMP.seccomp_init(ALLOW))
        creates = Comparison(2, MASKED_EQUAL, os.O_CREAT, os.O_CREAT)
        for number, name in NAMES.items():
            assert SECCOMP.seccomp_rule_add_array(
                context, NOTIFY, number, int(name == "openat"), ctypes.byref(creates)) == 0
        assert SECCOMP.seccomp_load(context) == 0
        socket.send_fds(self.theirs, [b"."], [SECCOMP.seccomp_notify_fd(context)])

    def _verdict(self, pid, name, arguments):
        path = ""
        if CALLS[name] is not None:
            with contextlib.suppress(OSError):
                path = os.readlink(f"/proc/{pid}/fd/{arguments[CALLS[name]]}")
            if not path.startswith("/") or path.startswith(("/dev/", "/proc/", "/sys/")):
                return 0
        if not self.only(pid, name, path):
            return 0
        index = len(self.seen)
        self.seen.append((name, path))
        number, error, lasting = self.chosen or (-1, 0, False)
        if index != number and not (lasting and index > number):
            return 0
        self.failed.append((name, path))
        if error is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return error or 0

    def _supervise(self):
        listener = socket.recv_fds(self.ours, 1, 1)[1][0]
        waiting = select.poll()
        waiting.register(listener, select.POLLIN)
        while waiting.poll()[0][1] != select.POLLHUP:
            notice = bytearray(80)
            with contextlib.suppress(FileNotFoundError, InterruptedError):  # The caller has gone.
                fcntl.ioctl(listener, RECEIVE, notice)
                key, pid, _, call, _, _, *arguments = struct.unpack("QIIiIQ6Q", notice)
                error = self._verdict(pid, NAMES[call], arguments)
                answer = struct.pack("QqiI", key, 0, -error, 0 if error else CONTINUE)
                fcntl.ioctl(listener, SEND, answer)
        os.close(listener)
        self.ours.close()
        self.theirs.close()
