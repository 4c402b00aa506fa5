"""Ways to take a kernel feature away from chock, and to look at what it leaves behind."""

import ctypes
import errno
import os
from pathlib import Path

SECCOMP = ctypes.CDLL("libseccomp.so.2")
SECCOMP.seccomp_init.restype = ctypes.c_void_p
ALLOW = 0x7FFF0000
ERRNO = 0x00050000
MASKED_EQUAL = 7


class Comparison(ctypes.Structure):
    _fields_ = [("argument", ctypes.c_uint), ("operation", ctypes.c_int),
                ("mask", ctypes.c_uint64), ("value", ctypes.c_uint64)]


def syscall_number(name):
    return SECCOMP.seccomp_syscall_resolve_name(name.encode())


def without(*names, flag=None, result=errno.EPERM):
    """A preexec_fn under which these calls give `result`, if their first argument has `flag`."""
    def load():
        context = ctypes.c_void_p(SECCOMP.seccomp_init(ALLOW))
        comparison = Comparison(0, MASKED_EQUAL, flag or 0, flag or 0)
        for name in names:
            assert SECCOMP.seccomp_rule_add_array(
                context, ERRNO | result, syscall_number(name), 1 if flag else 0,
                ctypes.byref(comparison)) == 0
        assert SECCOMP.seccomp_load(context) == 0
    return load


def after_mounting(mounts):
    """The start of a command that runs in a mount namespace of its own."""
    user = ["--map-current-user", "--keep-caps"] if os.getuid() else []
    return ["unshare", *user, "--mount", "sh", "-ec", f'{mounts}\nexec "$@"', "sh"]


def processes_with(word):
    """The ids of the processes that have `word` as one whole argument."""
    found = []
    for entry in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if word.encode() in entry.read_bytes().split(b"\0"):
                found.append(int(entry.parent.name))
        except OSError:
            pass
    return found


def command_line(pid):
    return Path(f"/proc/{pid}/cmdline").read_bytes()


def ancestry(word):
    """Chock's own processes above the ones that have `word`, nearest first."""
    chain = []
    pid = next(pid for pid in processes_with(word) if b"\0exec\0" not in command_line(pid))
    while True:
        pid = int(Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[1])
        argv = command_line(pid).split(b"\0")
        if argv[0].rpartition(b"/")[2].startswith(b"chock"):
            chain.append(pid)
        elif word.encode() not in argv:
            return chain
