"""The files in deploy/, each read or run by its own tool."""

import re
import socket

from support.fleet import Device, Fleet, Server
from support.machine import PROGRAMS, SOURCE, wait_for

UNITS = PROGRAMS.parent / "lib/systemd/system"


def test_systemd_finds_no_fault_in_the_units(machine):
    for unit in UNITS.iterdir():
        text = re.sub(r'(?<=^ExecStart=").*(?=/chock-\w+")', str(PROGRAMS), unit.read_text(),
                      flags=re.M)
        (machine.home / unit.name).write_text(text)
    units = sorted(machine.home.glob("chock-*"))
    result = machine.run("systemd-analyze", "verify", *units,
                         env={"MANPATH": str(PROGRAMS.parent / "share/man")})
    assert len(units) == 5 and "chock" not in result.stdout + result.stderr
    machine.run("systemd-analyze", "security", "--offline=true", "--threshold=20",
                "./chock-policyd.service")


def test_sysusers_makes_the_two_accounts(machine):
    plan = machine.run("systemd-sysusers", "--dry-run", "--root", machine.home,
                       *(PROGRAMS.parent / "lib/sysusers.d").iterdir()).stderr
    assert sorted(re.findall(r"Creating user '(\S+)'", plan)) == ["chock", "chock-policyd"]


def test_a_fleet_works_through_nginx(new_machine, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    proxy = new_machine()
    server = Server(new_machine(), "--url", f"https://{address}")
    text = (SOURCE / "deploy/server/nginx.conf").read_text()
    text = text.replace("127.0.0.1:8443", server.authority)
    (proxy.home / "nginx.conf").write_text(text.replace("listen 443", f"listen {address}"))
    nginx = ["/usr/sbin/nginx", "-e", "stderr", "-c", proxy.home / "nginx.conf", "-g",
             f"daemon off; master_process off; pid {proxy.home}/pid;"]
    proxy.run(*nginx, "-t")
    (proxy.home / "pid").unlink(missing_ok=True)
    proxy.start(*nginx)
    wait_for((proxy.home / "pid").exists, "nginx")

    monkeypatch.setattr("support.fleet.Server", lambda *_, **__: server)
    fleet = Fleet(new_machine)
    assert address in (fleet.config / "profile.json").read_text()
    fleet.publish()
    device = Device(new_machine(), server, fleet.invite())
    device.start()
    device.wait_for_release(1)
    fleet.verify(fleet.bundle(device.session()))


def test_ansible_reads_the_playbook(machine):
    (machine.home / "hosts").write_text("[workstations]\nlaptop.example.com\n")
    result = machine.run("ansible-playbook", "--inventory", "hosts", "--syntax-check",
                         SOURCE / "deploy/ansible/workstations.yml")
    assert "WARNING" not in result.stderr


def test_the_sandbox_compiles_for_aarch64(machine):
    """Only the C library's headers differ, so the other libraries' are this machine's."""
    native = machine.run("gcc", "-print-multiarch").stdout.strip()
    machine.run("aarch64-linux-gnu-gcc", "-fsyntax-only", "-std=c11", "-D_GNU_SOURCE", "-Wall",
                "-Wextra", "-Werror", "-I", SOURCE, "-idirafter", "/usr/include", "-idirafter",
                f"/usr/include/{native}", *(SOURCE / "sandbox").rglob("*.c"))
