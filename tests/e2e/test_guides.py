"""The commands of the three guides, run as they are written, one guide after another."""

import contextlib
import os
import re
import signal

from support.fleet import Server
from support.machine import SOURCE
from support.model import call


def commands_of(guide):
    text = (SOURCE / "docs/guides" / f"{guide}.md").read_text()
    return "".join(re.findall(r"^```sh\n(.*?)^```$", text, re.M | re.S))


@contextlib.contextmanager
def following(machine, guide, edit=("", ""), **options):
    """Gives what a guide's commands print. What they start runs until the block ends."""
    output = machine.root / f"{guide}.out"
    with output.open("w") as stream:
        commands = commands_of(guide).replace(*edit)
        shell = machine.start("bash", "-euxo", "pipefail", "-c", commands,
                              stdout=stream, stderr=stream, **options)
    try:
        assert shell.wait(timeout=120) == 0, output.read_text()
        yield output.read_text()
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGTERM)


def test_the_guides_lead_from_a_new_server_to_an_audited_commit(new_machine, model):
    machine = new_machine()
    (machine.home / "claim").write_text(Server(new_machine()).claim())
    scripted = ('.kind = "anthropic"', f'.kind = "anthropic", .base_url = "{model.url}"')
    with following(machine, "platform", scripted) as shown:
        assert "narrows org.zon .rules program terraform" in shown
        assert machine.json("chockctl", "releases", "--json")[-1]["release"] == 4

        machine.env["CHOCK_AGENT"] = str(machine.home / "agent")
        project = machine.project({"Makefile": "test:\n\t@echo tests pass\n"})
        machine.git("update-ref", "refs/remotes/origin/main", "HEAD")
        model.configure(machine).script(
            call("write_file", path="NOTES", content="Run make test.\n"), "Done.")
        (machine.root / "key").write_text("not-a-real-key\n")
        with (machine.root / "key").open() as key, \
                following(machine, "developer", stdin=key) as shown:
            assert "tests pass" in shown and "Ask the platform team for a host." in shown
        assert (project / "NOTES").read_text() == "Run make test.\n"

        with following(machine, "reviewer") as shown:
            assert "Audit passed: 1 attested" in shown
