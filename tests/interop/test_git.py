"""Git and OpenSSH verify applied commits, with the keys that chockctl lists."""

import json
import shutil
import time

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from support.audit import Project
from support.card import Card
from support.fleet import Device, sign_document


def trust(project, *flags):
    path = project.machine.home / "allowed_signers"
    path.write_text(project.fleet.ctl("allowed-signers", *flags).stdout)
    project.git("config", "gpg.ssh.allowedSignersFile", path)


def verify(project, name="HEAD", status=0):
    return project.machine.run("git", "verify-commit", name, status=status).stderr


@pytest.mark.parametrize("key, objects", [("ED25519", "sha1"), ("ED25519", "sha256"),
                                          ("ECDSA", "sha1")])
def test_git_verifies_each_applied_commit_and_no_other(fleet, new_machine, key, objects):
    fleet.publish()
    machine = new_machine()
    options = ["--key", Card(machine).uri] if key == "ECDSA" else []
    device = Device(machine, fleet.server, fleet.invite("--owner", 'Ada "*", L'), *options)
    device.start()
    device.wait_for_release(1)
    shutil.rmtree(machine.cwd / ".git")
    machine.git("init", "-q", f"--object-format={objects}")
    project = Project(fleet, device)
    # Enough of them to meet P-256's numbers both with and without their top bit.
    project.agent("for n in $(seq 12); do echo $n > n; git add n; git commit -qm \"Né $n\"; done")
    trust(project)
    for name in project.git("rev-list", "base..").split():
        assert f'Good "git" signature for {device.id}@chock.invalid with {key}' in verify(
            project, name)
    project.git("fsck", "--strict")
    assert project.statuses() == ["attested"] * 12
    verify(project, "base", status=1)
    text = project.git("cat-file", "commit", "HEAD").replace("by: policy", "by: boss") + "\n"
    verify(project, project.git("hash-object", "-w", "-t", "commit", "--stdin", input=text), 1)
    project.move_base({"upstream": "1\n"})
    project.git("rebase", "-q", "base")
    assert project.statuses() == ["same_patch"] * 12


def test_a_revoked_key_is_listed_only_on_request_and_until_its_revocation(fleet):
    project = Project(fleet)
    project.agent("echo work > work")
    time.sleep(1)
    fleet.ctl("revoke", project.device.id)
    trust(project)
    verify(project, status=1)
    trust(project, "--revoked")
    verify(project)
    assert project.statuses() == ["attested"]

    stolen = project.machine.home / "stolen"
    stolen.touch(0o600)
    stolen.write_bytes(project.device.key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH,
        serialization.NoEncryption()))
    for offset, status in [(3600, 1), (-3600, 0)]:
        project.git("-c", "gpg.format=ssh", "commit", "-q", "--amend", "--no-edit", f"-S{stolen}",
                    env={"GIT_COMMITTER_DATE": f"{int(time.time()) + offset} +0000"})
        verify(project, status=status)
    project.git("-c", "gpg.format=ssh", "commit", "-q", "--allow-empty", "-C", "HEAD",
                f"-S{stolen}", env={"GIT_COMMITTER_DATE": "1000000000 +0000"})
    verify(project)
    assert project.statuses(status=1)[-1] == "mismatch"


def test_only_keys_that_people_vouched_for_are_listed(fleet):
    fleet.publish()
    laptop, managed = fleet.enrol(), fleet.enrol("--managed")

    def listed(*flags):
        return [each["id"] for each in fleet.admin.json("chockctl", "allowed-signers", "--json",
                                                        *flags)]
    assert (listed(), listed("--managed")) == ([laptop.id, managed.id], [managed.id])
    with fleet.server.stolen() as database:
        [text] = database.execute("SELECT enrolment FROM devices WHERE number = 1").fetchone()
        chain = json.loads(text)
        chain["invite"] = sign_document(chain["invite"]["signed"], Ed25519PrivateKey.generate())
        database.execute("UPDATE devices SET enrolment = ? WHERE number = 1", [json.dumps(chain)])
    assert listed() == [managed.id]
    assert f"{laptop.id} is left out" in fleet.ctl("allowed-signers").stderr
