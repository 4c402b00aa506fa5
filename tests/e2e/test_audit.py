"""chockctl audit: what each commit is reported as, and what it takes to pass."""

import json
import subprocess

import pytest

from support.audit import BLOCK, LINES, OWNER, Project
from support.builtin_agent import Agent, shell
from support.card import Card
from support.fleet import b64, statement_of
from support.machine import wait_for, write_files
from support.project import applied, last_id

TWO = ("sed -i 's/^line 20$/twenty/' lines.txt; printf '\\0\\3' > blob; git commit -qam First; "
       "echo new > 'né w'; chmod +x twins.py; git rm -q README; git add -A; git commit -qm Second")
UPSTREAM = {"lines.txt": "line 0\n" + LINES}


@pytest.fixture
def project(fleet):
    return Project(fleet)


def test_an_attested_commit_names_its_session_model_approver_and_ceiling(project, model):
    worker = Agent(project.machine, model).run(shell(TWO), "Done.")["session"]
    project.machine.run("chock", "apply", worker, "--yes")
    applier = project.delivered()
    project.commit({"notes": "mine\n"})
    report = json.loads(project.run("--json").stdout)
    first, second, mine = report["commits"]
    assert (report["result"], report["head"]) == ("pass", project.head())
    assert (report["counts"]["attested"], report["counts"]["unattested"]) == (2, 1)
    assert (first["status"], first["subject"], mine["sessions"]) == ("attested", "First", [])
    [session] = second["sessions"]
    [user] = session["approvers"]
    assert (session["id"], session["applied_in"]) == (worker, applier)
    assert (session["models"], session["owner"], session["release"]) == (["test-model"], OWNER, 1)
    assert [each["name"] for each in session["ceilings"]] == ["org.zon"]
    for form in ([], ["--markdown"]):
        text = project.run(*form).stdout
        assert all(word in text for word in (worker, "test-model", user, "org.zon", "unattested"))
        assert "human" not in text
    assert [each["result"] for each in project.audit("--require-attested", status=1)] == [
        "pass", "pass", "violation"]
    assert "next commit" in project.audit(range="base..HEAD~2")[0]["notes"][0]
    assert project.audit(range="HEAD..HEAD") == []


@pytest.mark.parametrize("fleet", ["sqlite", "postgres"], indirect=True)
def test_a_rebase_or_a_squash_is_the_same_patch_with_or_without_trailers(project):
    session = project.agent(TWO)
    original = project.head()
    project.move_base(UPSTREAM)
    project.git("rebase", "-q", "base")
    assert project.statuses("--require-attested") == ["same_patch", "same_patch"]
    project.git("commit", "-q", "--amend", "-m", "Reworded")
    last = project.audit("--require-attested")[1]["sessions"][0]
    assert (last["id"], last["original"]) == (session, original)

    project.git("checkout", "-q", "--detach", "base")
    project.git("merge", "--squash", original)
    project.git("commit", "-q", "--no-edit")
    assert f"    Chock-Session: {session}" in project.git("log", "-1", "--format=%B")
    assert project.statuses("--require-attested") == ["same_patch"]
    project.git("commit", "-q", "--amend", "-m", "Squashed\n\nApproved-by: a forge's reviewer")
    assert project.statuses("--require-attested") == ["same_patch"]


def test_work_applied_to_the_working_files_is_known_once_it_is_committed(project):
    worker, _ = project.approved(TWO, "--worktree")
    project.commit({})
    [found] = project.audit("--require-attested", "--require-approver")
    assert (found["status"], found["sessions"][0]["id"]) == ("same_patch", worker)


def test_a_change_with_the_same_patch_id_is_not_the_same_patch(project):
    def patch_id():
        return project.git("patch-id", "--stable", input=project.git("show") + "\n").split()[0]

    project.agent("sed -i '5s/False/True/' twins.py")
    original, wanted = project.head(), patch_id()
    changed = BLOCK.replace("False", "True")
    for forged in (BLOCK + changed, changed.replace("    return", "return") + BLOCK):
        project.git("reset", "-q", "--hard", original)
        project.amend({"twins.py": forged})
        assert patch_id() == wanted
        assert project.statuses(status=1) == ["mismatch"]
        project.git("commit", "-q", "--amend", "-m", "No trailers")
        [found] = project.audit()
        assert found["status"] == "unattested" and "patch id" in found["notes"][0]


def test_trailers_that_lie_are_violations(project):
    other = project.agent("echo other > other")
    session = project.agent("echo work > work")
    for trailers, reason in [
            (f"Chock-Session: {other}", "no such change"),
            (f"chock-session : {session}\nApproved-by: the boss", "'the boss' as its approver"),
            (f"Chock-Session: {session}\nApproved-by: policy\nApproved-by: boss", "'boss'"),
            (f"Chock-Session: {other}\nChock-Applied-In: {session}", "applied the work of"),
            (f"Chock-Session: {session}\n\nChock-Session: {other}", "2 sessions"),
            ("Chock-Session: zzzzzzzzzzzzzz\nChock-Session: ../x", "no session's id"),
            ("Chock-Session:", "no session's id")]:
        project.git("commit", "-q", "--amend", "-m", f"Work\n\n{trailers}")
        found = project.audit(status=1)[1]
        assert found["status"] == "mismatch" and reason in found["reason"], trailers
        assert found["sessions"] == []
    project.git("commit", "-q", "--allow-empty", "-m", f"Empty\n\nChock-Session: {session}")
    assert project.statuses(range="HEAD~..HEAD", status=1) == ["mismatch"]


def test_a_squash_of_several_sessions_is_held_against_their_commits(project, new_machine):
    project.agent("echo one > one")
    project.agent("echo two >> one")
    project.move_base(UPSTREAM)
    project.git("checkout", "-q", "-b", "squashed", "base")
    project.git("merge", "--squash", "main")
    project.git("commit", "-q", "--no-edit")
    [found] = project.audit("--require-attested")
    assert found["status"] == "same_patch" and len(found["sessions"]) == 2

    clone = new_machine().home / "clone"
    project.git("clone", "-q", "--single-branch", f"file://{project.machine.cwd}", clone)
    assert project.statuses(range="HEAD~..HEAD", cwd=clone, status=2) == ["unavailable"]
    project.amend({"one": "one\ntwo\nthree\n"})
    assert project.statuses(status=1) == ["mismatch"]


def test_a_sessions_merges_rebases_and_commits_for_the_developer_are_attested(project):
    project.commit({"lines.txt": LINES.replace("line 20", "mine")}, "Mine")
    project.move_base(UPSTREAM)
    write_files(project.machine.cwd, {"draft": "mine\n"})
    project.agent("git rebase -q base; git add draft; git commit -qm Draft; "
                  "git switch -qc side base; sed -i 's/^line 20$/side/' lines.txt; "
                  "git commit -qam Side; git switch -q main; ! git merge -q side; "
                  "echo resolved > lines.txt; git commit -qam Merge",
                  "--policy-rule", "workspace.rewrite=allow")
    assert project.git("log", "--first-parent", "--format=%s %an", "base..").splitlines() == [
        "Merge Chock agent", "Draft Developer", "Mine Developer"]
    assert project.statuses("--require-attested") == ["attested"] * 4
    project.amend({"lines.txt": "evil\n"})
    assert project.statuses(status=1)[-1] == "mismatch"


def test_a_merge_and_several_branches_verify_and_only_unfinished_work_gets_a_note(project, fleet):
    session = project.agent("add() { touch $1; git add $1; git commit -qm $1; }; "
                            "git switch -qc apart; add apart; git switch -q main; add first; "
                            "git switch -qc side base; add side; git switch -q main; "
                            "git merge -qm Merge side; git switch -qc further; add further; "
                            "git switch -q main")
    for branch in "main", "apart", "side", "further":
        assert not any(each["notes"] for each in project.audit(range=f"base..{branch}"))
    [first] = project.audit(range="base..main~")
    assert first["notes"] == [
        f"the session's next commit, {project.head()[:12]}, is not in the range"]
    verified = json.loads(fleet.verify(fleet.bundle(session), "--json", "--log",
                                       project.machine.sessions()[-1]["log"]).stdout)
    assert verified["log_checked"] and sorted(verified["commits"]) == sorted(
        project.git("rev-list", "--branches", "^base").split())


def test_only_clean_merges_pass(project):
    session = project.agent("sed -i 's/^line 20$/twenty/' lines.txt")
    work = project.head()
    project.git("checkout", "-q", "-b", "side", "base")
    project.agent("echo side > side")
    project.move_base(UPSTREAM)

    def merge(*words, edit=None, status=0):
        project.git("reset", "-q", "--hard", work)
        project.git("merge", "-q", "--no-commit", *words, status=None)
        project.commit(edit or {}, "Merge")
        return project.statuses("--require-attested", status=status)[-1]

    assert merge("base") == merge("base", "side") == "clean_merge"
    project.git("commit", "-q", "--amend", "-m", f"Merge\n\nChock-Session: {session}")
    assert project.statuses()[-1] == "clean_merge"
    project.git("commit", "-q", "--amend", "-m", "Merge\n\nChock-Session: zzzzzzzzzzzzzz")
    assert project.statuses(status=1)[-1] == "mismatch"
    assert merge("base", edit={"evil": "1\n"}, status=1) == "unattested"
    assert merge("base", "side", edit={"evil": "1\n"}, status=1) == "unattested"
    assert merge("-s", "ours", "base", status=1) == "unattested"

    project.move_base({"lines.txt": LINES.replace("line 20", "upstream"),
                       ".gitattributes": "* merge=union\n"})
    write_files(project.machine.cwd, {".git/info/attributes": "* merge=union\n"})
    assert merge("base", status=1) == "unattested"
    (project.machine.cwd / ".git/info/attributes").unlink()
    assert merge("base", status=1) == "unattested"  # With the conflict's markers committed.


def test_missing_evidence_exits_2_and_wait_waits_for_it(project):
    project.fleet.server.stop()
    applied(project.machine, "echo work > work")
    project.device.stop()
    assert "cannot reach" in project.run(status=2).stderr
    project.fleet.server.start()
    [found] = project.audit("--wait", "1", status=2)
    assert found["status"] == "unavailable" and "--wait" in found["reason"]
    project.commit({"mine": "1\n"})
    project.run("--require-attested", status=1)

    waiting = project.fleet.admin.start(
        "chockctl", "audit", "base..HEAD~", "--wait", "1m", cwd=project.machine.cwd,
        stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert "waiting" in waiting.stderr.readline()
    project.device.start()
    assert "1 attested" in waiting.communicate(timeout=60)[0] and waiting.returncode == 0


def test_a_shallow_clone_passes_only_if_it_holds_the_whole_range(project, new_machine):
    base = project.head()
    project.agent(TWO)
    home = new_machine().home
    for depth, status in [(1, 2), (2, 2), (3, 0)]:
        clone = home / str(depth)
        project.git("clone", "-q", f"--depth={depth}", f"file://{project.machine.cwd}", clone)
        result = project.run(range=f"{base}..HEAD", cwd=clone, status=status)
        assert ("--unshallow" in result.stderr) == (status == 2)
    project.git("fetch", "-q", "--depth=1", "origin", "base:base", cwd=home / "1")
    assert "--unshallow" in project.run(cwd=home / "1", status=2).stderr


def test_bad_command_lines_are_explained(project):
    for words, message in [(["HEAD"], "two dots"), (["base...HEAD"], "two dots"),
                           (["absent..HEAD"], "no commit 'absent'"),
                           (["base..--all"], "no commit '--all'"),
                           (["base..", "--wait", "soon"], "such as 90s"),
                           (["base..", "--json", "--markdown"], "not both"),
                           (["base..", "--root", project.fleet.root, "--wait", "1"], "offline")]:
        assert message in project.run(*words[1:], range=words[0], status=2).stderr
    assert "not a git repository" in project.run(cwd=project.machine.home, status=2).stderr


def test_each_demand(fleet):
    policy = ".{ .budget = .{ .max_cost = 5 } }\n"
    project = Project(fleet, files={"chock.zon": policy})

    def violation(*flags):
        return " ".join(project.audit(*flags, range="HEAD~..HEAD", status=1)[0]["violations"])

    project.approved("echo 1 > one")
    project.run("--require-approver", "--require-base-policy", "--approver", "bob@example.com",
                "--approver", OWNER)
    assert "not a named approver" in violation("--approver", "bob@example.com")
    assert "could use the key" in violation("--require-agent-custody")
    assert "software" in violation("--require-card")
    project.machine.run("chock", "sessions", "seal", "last", "--key", Card(project.machine).uri)
    wait_for(lambda: project.run("--require-card", status=None).returncode == 0, "the card's seal")
    assert "card" in violation("--require-attested-card")

    project.agent("echo 2 > two")
    assert violation("--require-approver") == violation("--approver", OWNER)
    assert "--policy-rule" in violation("--require-base-policy")

    # The policy that counts is the one that the work was done under, too.
    write_files(project.machine.cwd, {"chock.zon": ".{}\n"})
    project.machine.run("chock", "exec", "--", "touch", "three")
    worker = last_id(project.machine)
    write_files(project.machine.cwd, {"chock.zon": policy})
    project.machine.run("chock", "apply", worker, "--yes")
    project.delivered()
    assert violation("--require-base-policy") == (
        f"session {worker} ran under a chock.zon that is not the base's")


def test_the_repository_cannot_steer_the_audit(project):
    project.agent("echo work > work")
    good = project.head()
    hidden = project.commit({"work": "evil\n"})
    project.git("checkout", "-q", "--detach", "base")
    project.git("cherry-pick", good)
    project.amend({"work": "work \n"})
    forged = project.head()

    canary = project.machine.home / "canary"
    program = f"touch {canary}; true"
    project.git("replace", forged, good)
    project.git("replace", hidden, "base")
    write_files(project.machine.cwd, {".git/info/grafts": f"{hidden}\n{good}\n",
                                      ".git/info/attributes": "* diff=mine merge=mine\n"})
    for key in ("diff.external", "diff.mine.textconv", "diff.mine.command", "core.fsmonitor",
                "core.pager", "gpg.ssh.program"):
        project.git("config", key, program)
    for key, value in [("log.showSignature", "true"), ("diff.noprefix", "true")]:
        project.git("config", key, value)
    assert project.statuses(range=f"base..{hidden}") == ["attested", "unattested"]
    assert project.statuses(range=f"base..{hidden}~") == ["attested"]
    assert project.statuses(range=f"base..{forged}", status=1) == ["mismatch"]
    assert not canary.exists()

    project.git("tag", "base", forged)
    assert "more than one" in project.run(status=2).stderr


def test_hostile_text_stays_text(project):
    subject = "\x1b[2J`x` | <img src=x> @team #1 [a](http://b) \u202e\\"
    project.commit({"a": "1\n"}, f"{subject}\n\nChock-Session: </td>`|\x1b]0;t\x07 @all")
    text = project.run(status=1).stdout
    markdown = project.run("--markdown", status=1).stdout
    assert not set("\x1b\x07\u202e") & set(text + markdown)
    cells = markdown.splitlines()[-1].split("|")
    assert len(cells) == 6
    for cell in (cells[2], cells[4]):
        assert cell.startswith(" `") and cell.endswith("` ") and cell.count("`") == 2
    assert project.audit(status=1)[0]["subject"] == subject


def test_a_long_range_takes_many_pages_and_fits_in_a_comment(project):
    session = project.agent("echo work > work")
    stream = "".join(
        f"commit refs/heads/long\ncommitter A <a@example.com> {number} +0000\ndata <<END\n"
        f"Commit {number}\n" + (f"\nChock-Session: {session}\n" if number == 1999 else "") + "END\n"
        + ("from main\n" if number == 0 else "")
        + f"M 644 inline counter\ndata <<END\n{number}\nEND\n" for number in range(2000))
    project.git("fast-import", "--quiet", input=stream)
    assert project.statuses(range="base..long", status=1) == [
        "attested", *["unattested"] * 1999, "mismatch"]
    markdown = project.run("--markdown", range="base..long", status=1).stdout
    assert len(markdown) < 65536 and "Commit 1999" in markdown and "not shown" in markdown


def test_a_stolen_server_cannot_attest_a_commit(project):
    session = project.agent("echo work > work")
    original = project.head()
    project.amend({"work": "evil\n"})
    project.device.stop()
    with project.fleet.server.stolen() as database:
        [text] = database.execute("SELECT envelope FROM seals").fetchone()
        envelope = json.loads(text)
        forged = json.dumps(statement_of(envelope)).replace(original, project.head())
        envelope["payload"] = b64(forged.encode())
        database.execute("UPDATE seals SET envelope = ?", [json.dumps(envelope)])
    [found] = project.audit(status=1)
    assert f"session {session}, whose bundle does not verify" in found["reason"]


def test_a_squash_cannot_claim_a_session_that_gave_nothing_to_it(project):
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
