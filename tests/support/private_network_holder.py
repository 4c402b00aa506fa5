"""Holds a test's two network namespaces, and makes sockets in them. See private_network.py."""

import ctypes
import json
import os
import socket
import subprocess
import sys

LIBC = ctypes.CDLL(None, use_errno=True)
CLONE_NEWNET = 0x40000000


def make_namespace():
    assert LIBC.unshare(CLONE_NEWNET) == 0
    return os.open("/proc/self/ns/net", os.O_RDONLY)


def configure(namespace, script):
    assert LIBC.setns(namespace, CLONE_NEWNET) == 0
    subprocess.run(["sh", "-ec", script], check=True)


def main(laptop_address, internet_address, resolver_file):
    channel = socket.socket(fileno=0)
    namespaces = {"laptop": make_namespace(), "internet": make_namespace()}
    laptop = f"/proc/{os.getpid()}/fd/{namespaces['laptop']}"
    configure(namespaces["internet"], f"""
        ip link add wire type veth peer name wire netns {laptop}
        ip address add {internet_address}/24 dev wire; ip link set wire up; ip link set lo up""")
    configure(namespaces["laptop"], f"""
        ip address add {laptop_address}/24 dev wire; ip link set wire up; ip link set lo up
        mount --bind {resolver_file} /etc/resolv.conf
        mount --bind {resolver_file}.switch /etc/nsswitch.conf""")
    channel.send(laptop.encode())
    while request := channel.recv(256):
        side, *arguments = json.loads(request)
        assert LIBC.setns(namespaces[side], CLONE_NEWNET) == 0
        with socket.socket(*arguments) as made:
            socket.send_fds(channel, [b"."], [made.fileno()])


main(*sys.argv[1:])
