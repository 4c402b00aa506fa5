"""The commands in docs/evidence.md check a real session with sha256sum, jq and cosign alone."""

import base64
import json
import os
import re
import shutil

import pytest

from support.machine import SOURCE

MANUAL = (SOURCE / "docs/evidence.md").read_text()
CHECK_CHAIN, CHECK_SEAL = re.findall(r"^```sh\n(.*?)^```", MANUAL, re.M | re.S)


@pytest.fixture
def evidence(machine):
    """A project that holds copies of its one session's log and seal."""
    project = machine.project()
    machine.run("chock", "exec", "--", "echo", "back\\slash \"quoted\" é %s")
    [session] = machine.sessions()
    shutil.copy(session["log"], project)
    shutil.copy(session["seal"], project)
    machine.env["PATH"] += f":{os.environ['CHOCK_TEST_TOOLS']}/conda/bin"
    return project


def check_chain(machine, status):
    return machine.run("bash", "-c", CHECK_CHAIN, "check-chain", "log.jsonl", "seal.json",
                       status=status).stdout


def test_the_shell_follows_the_chain_to_the_sealed_head(machine, evidence):
    assert check_chain(machine, 0).startswith(f"{len(machine.events())} lines")


@pytest.mark.parametrize("damage, complaint", [
    (lambda lines: [lines[0].replace(b"echo", b"true"), *lines[1:]], "broken at line 2"),
    (lambda lines: lines[:1] + lines[2:], "broken at line 2"),
    (lambda lines: lines[:-1], "sealed head"),
    (lambda lines: [*lines[:-1], lines[-1].replace(b"finished", b"refused")], "sealed head"),
    (lambda lines: [*lines, b"{"], "sealed head"),
], ids=["edit", "removal", "cut", "last line", "addition"])
def test_the_shell_notices_damage(machine, evidence, damage, complaint):
    log = evidence / "log.jsonl"
    log.write_bytes(b"".join(damage(log.read_bytes().splitlines(keepends=True))))
    assert complaint in check_chain(machine, 1)


def test_cosign_verifies_the_seal_of_this_log_only(machine, evidence):
    assert "Verified OK" in machine.run("bash", "-ec", CHECK_SEAL).stderr
    with open(evidence / "log.jsonl", "a") as log:
        log.write("{}\n")
    assert "subject" in machine.run("bash", "-ec", CHECK_SEAL, status=1).stderr


def test_cosign_refuses_a_changed_statement(machine, evidence):
    envelope = json.loads((evidence / "seal.json").read_text())
    payload = base64.b64decode(envelope["payload"]).replace(b"finished", b"refused")
    envelope["payload"] = base64.b64encode(payload).decode()
    (evidence / "seal.json").write_text(json.dumps(envelope))
    assert "signatures" in machine.run("bash", "-ec", CHECK_SEAL, status=1).stderr
