"""chock attest, and the offline audit that reads its notes."""

import json

import pytest

from support.audit import Project
from support.fleet import Fleet, b64, statement_of
from support.project import applied

NOTES = ("notes", "--ref", "chock")


@pytest.fixture
def project(fleet):
    return Project(fleet)


def attest(project, *words, **options):
    return project.machine.json("chock", "attest", "--json", *words, **options)


def offline(project, **options):
    return project.statuses("--root", project.fleet.root, **options)


def test_notes_carry_the_evidence_to_a_ci_with_no_server_and_no_settings(project, new_machine):
    _, applier = project.approved("echo 1 > a; git add a; git commit -qm One; echo 2 > b")
    project.commit({"mine": "1\n"})
    assert offline(project, status=2) == ["unavailable", "unavailable", "unattested"]
    assert [(each["sessions"], each["written"]) for each in attest(project, "HEAD~")] == [
        ([applier], True)]
    assert [each["written"] for each in attest(project)] == [True, False]
    assert [each["written"] for each in attest(project, "base..")] == [False, False]
    project.fleet.verify(json.loads(project.git(*NOTES, "show", "HEAD~")))

    project.fleet.server.stop()
    runner = new_machine()
    runner.git("clone", "-q", "--mirror", f"file://{project.machine.cwd}", "clone")
    report = runner.run("chockctl", "audit", "base..main", "--root", project.fleet.root,
                        "--require-approver", cwd=runner.home / "clone").stdout
    assert "2 attested, 1 unattested" in report


@pytest.mark.parametrize("attest_first", [True, False])
def test_a_rebase_may_come_before_the_notes_or_after(project, attest_first):
    project.agent("echo work > work")
    if attest_first:
        attest(project)
    project.move_base({"upstream": "1\n"})
    project.git("rebase", "-q", "base")
    project.git("commit", "-q", "--amend", "-m", "No trailers")
    if not attest_first:
        attest(project)
    assert offline(project) == ["same_patch"]


def test_notes_are_only_as_good_as_their_signatures(project, new_machine):
    project.agent("echo work > work")
    original = project.head()
    attest(project)
    note = project.git(*NOTES, "show")
    project.git(*NOTES, "add", "-F-", "base", input="not JSON \x1b[2J\n[]\n")
    result = project.run("--root", project.fleet.root)
    assert result.stderr.count("passed over") == 2 and "\x1b" not in result.stderr
    assert project.statuses("--root", Fleet(new_machine).root, status=1) == ["mismatch"]

    project.amend({"work": "evil\n"})
    project.git(*NOTES, "add", "-F-", input=note)
    assert offline(project, status=1) == ["mismatch"]
    forged = json.loads(note)
    forged["envelope"]["payload"] = b64(json.dumps(statement_of(forged["envelope"])).replace(
        original, project.head()).encode())
    project.git(*NOTES, "add", "-fF-", input=json.dumps(forged))
    assert offline(project, status=1) == ["mismatch"]
    assert offline(project, range=f"base..{original}") == ["attested"]


def test_attest_says_what_it_lacks(project, new_machine):
    project.fleet.server.stop()
    applied(project.machine, "echo work > work")
    assert "no bundle yet" in project.machine.run("chock", "attest", status=2).stderr
    assert "none of these" in project.machine.run("chock", "attest", "base").stderr
    assert "no commit" in project.machine.run("chock", "attest", "absent", status=1).stderr
    alone = new_machine()
    alone.project()
    assert "enroll" in alone.run("chock", "attest", status=1).stderr
