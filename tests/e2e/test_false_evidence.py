"""Claims and bundles that are true in part, and must not pass for whole."""

import pytest

from support.audit import Project
from support.project import last_id
from test_log_upgrade import SESSION, OldFleet


def test_a_squash_cannot_claim_a_session_that_gave_nothing_to_it(fleet):
    project = Project(fleet)
    worker, approval = project.approved("echo other > other", "--worktree")
    project.git("clean", "-qf")
    project.device.session()
    idle = project.delivered()
    project.agent("echo work > work")
    true_claim = f"Work\n\nChock-Session: {last_id(project.machine)}\n\n"
    for claim in f"Chock-Session: {idle}", f"Chock-Session: {worker}\nChock-Applied-In: {approval}":
        project.git("commit", "-q", "--amend", "-m", true_claim + claim)
        [found] = project.audit(status=1)
        assert found["status"] == "mismatch" and "no commit" in found["reason"]


@pytest.fixture
def unlogged(new_machine):
    """An upgraded organisation, whose server leaves the receipt out of an old session's bundle."""
    fleet = OldFleet(new_machine)
    fleet.ctl("renew")
    fleet.ctl("attestation", SESSION)
    with fleet.server.stolen() as database:
        database.execute("UPDATE log_entries SET reference = 99 WHERE kind = 'seal' AND reference ="
                         " (SELECT number FROM seals WHERE session = ?)", [SESSION])
    return fleet


def test_a_server_that_keeps_a_log_cannot_pass_a_seal_off_as_from_before_it(unlogged):
    machine = unlogged.new_machine()
    machine.project()
    machine.git("commit", "-q", "--allow-empty", "-m", f"Work\n\nChock-Session: {SESSION}")
    for words, status in ((("attestation", SESSION), 1), (("sessions", "show", SESSION), 1),
                          (("audit", "HEAD~..HEAD"), 2)):
        assert "no receipt" in unlogged.ctl(*words, status=status, cwd=machine.cwd).stderr
