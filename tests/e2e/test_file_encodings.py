"""Every file that people write or pass on, as editors and shells save it, reads as a clean one."""

import json

import pytest

from support.builtin_agent import rules
from support.fleet import CEILING, Device
from support.machine import write_files

FORMS = {
    "Notepad": lambda text: b"\xef\xbb\xbf" + f"\n\n{text} \n\n".replace("\n", "\r\n").encode(),
    "PowerShell": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode("utf-16-le"),
}


@pytest.mark.parametrize("form", FORMS)
def test_from_publishing_to_verifying(fleet, form):
    saved = FORMS[form]

    def denying(program):
        return saved(CEILING.replace("path.id", f"path.{program}").replace(", ", ",\n"))
    fleet.publish({"org.zon": denying("id"), "groups/web.zon": denying("uname")})
    invite = saved(fleet.invite("--group", "web")).decode(errors="surrogateescape")
    device = Device(fleet.new_machine(), fleet.server, invite)
    device.start()
    machine = device.machine
    write_files(machine.home, {"extra.zon": denying("date"),
                               "project/chock.zon": saved(rules(("exec.path.tty", "deny"))),
                               ".config/chock/config.zon": saved('.{\n.pass_env = .{"SEEN"},\n}')})
    device.wait_for_release(1)
    for program in ["id", "uname", "date", "tty"]:
        machine.run("chock", "exec", "--ceiling", "../extra.zon", "--", program, status=126)
    shown = machine.run("chock", "exec", "--", "printenv", "SEEN", env={"SEEN": "yes"})
    assert shown.stdout == "yes\n"

    bundle = fleet.bundle(machine.sessions()[-1]["id"])
    write_files(fleet.admin.home, {"bundle.json": saved(json.dumps(bundle, indent=2)),
                                   "root.json": saved(fleet.root.read_text())})
    fleet.ctl("verify", "bundle.json", "--root", "root.json")
