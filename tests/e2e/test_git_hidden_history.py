"""A hidden file costs only its own blobs: the history stays, and git works on it."""

import os

import pytest

from support.history import EVERY_OBJECT, assert_same_inside, run
from support.machine import write_files
from support.project import add_submodule, applied, commit, inside, zon

# Long enough for git to store the visible notes as a delta of the hidden key.
TEXT = "".join(f"Line {number}\n" for number in range(300))
HISTORY = """
echo CANARY-2 >> deploy/key; echo 2 >> code; git commit -qam Second
git switch -qc side; echo CANARY-3 >> deploy/key; echo CANARY-4 > 'deploy/new [1] '
echo side > deploy/run; git add -A; git commit -qm Side
git switch -q main; git rm -q deploy/old; echo 3 >> code; git commit -qam Third
git repack -qadf
"""


@pytest.fixture
def history(machine):
    project = machine.project({
        "chock.zon": zon(deny_read=["deploy/key", "deploy/old", "deploy/new*"]), "code": "1\n",
        "deploy/key": TEXT + "CANARY-1\n", "deploy/old": "CANARY-0\n", "deploy/run": "run\n",
        "notes/key": TEXT})
    run(machine, HISTORY)
    return project


@pytest.mark.root_too
@pytest.mark.parametrize("flags", [(), ("--clean",)])
def test_no_object_holds_a_hidden_file_and_the_ids_are_real(machine, history, flags):
    notes = machine.git("rev-parse", "HEAD:notes/key")
    base = machine.git("cat-file", "--batch-check=%(deltabase)", input=notes)
    assert "CANARY" in machine.git("cat-file", "blob", base)
    seen = inside(machine, EVERY_OBJECT + "git log -p --branches; git show HEAD:deploy/key",
                  *flags).stdout
    assert "CANARY" not in seen and "+side" in seen and "This file is hidden" in seen
    assert_same_inside(machine, "git log --branches --raw; git blame code; git status --short; "
                                "git diff HEAD; git show HEAD:notes/key", *flags)


@pytest.mark.parametrize("script", [
    "echo more >> deploy/run; git add -A; git commit -qm More",
    "git checkout -q HEAD~2; git status --short; git checkout -q side",
    "git merge -q side",
    "git rebase -q main side",
    "git cherry-pick side >/dev/null",
    "git revert --no-edit HEAD >/dev/null",
    "echo more >> code; git stash -qu; git switch -q side; git switch -q main; git stash pop -q",
    "git status -s; git reset -q --hard side; git clean -qfdx; git gc -q",
    "git worktree add -q ../linked side || git worktree add -q /tmp/linked side",
])
def test_git_does_the_same_as_outside(machine, history, script):
    look = "; git status --short; git log --topo-order --format='%T %s'"
    seen = inside(machine, script + look + "; ls deploy").stdout
    assert seen == run(machine, script + look) + "run\n"


def test_two_changes_to_a_hidden_file_conflict(machine, history):
    run(machine, "echo CANARY-5 >> deploy/key; git commit -qam Fourth")
    assert "UU deploy/key" in inside(machine, "! git merge side; git status --short").stdout


@pytest.mark.parametrize("script", [
    "echo CANARY-5 >> deploy/key; git add deploy/key; echo CANARY-6 >> deploy/key",
    "git rm -q deploy/key",
    "echo CANARY-5 > deploy/old; git add deploy/old",
])
def test_the_developers_change_to_a_hidden_file_does_not_show(machine, history, script):
    run(machine, script)
    assert inside(machine, "git status --short").stdout == ""
    assert "CANARY" not in inside(machine, EVERY_OBJECT).stdout


@pytest.mark.parametrize("begin", ["git merge side", "git rebase main side",
                                   "git rebase --apply main side"])
def test_an_operation_under_way_shows_no_hidden_file(machine, history, begin):
    run(machine, f"echo main > deploy/run; git commit -qam Fourth; ! {begin}")
    assert "CANARY" not in inside(machine, EVERY_OBJECT).stdout
    if "merge" in begin:
        assert_same_inside(machine, "echo both > deploy/run; git commit -qam Merge; "
                                    "git rev-parse HEAD^{tree} HEAD^2")


def test_a_former_name_is_hidden_and_a_relaxed_policy_shows_all(machine):
    project = machine.project({"before/key": "CANARY\n"})
    run(machine, "git mv before vault; git commit -qm Move; "
                 "echo new > vault/key; git commit -qam New")
    write_files(project, {"chock.zon": zon(deny_read=["vault"])})
    seen = inside(machine, EVERY_OBJECT + "git checkout -q HEAD~2; git status -s; ls").stdout
    assert "CANARY" not in seen and seen.endswith("?? chock.zon\nREADME\nchock.zon\n")
    (project / "chock.zon").unlink()
    assert_same_inside(machine, "git log -p; git status; git fsck --no-dangling")


def test_a_sparse_checkout_stays_as_sparse(machine, history):
    machine.git("sparse-checkout", "set", "--sparse-index", "deploy")
    seen = inside(machine, "git switch -q side; git status --short; ls . deploy", times=False)
    assert seen.stdout.split() == ".: README chock.zon code deploy deploy: run".split()


@pytest.mark.parametrize("kind", ["blob:none", "tree:0"])
def test_a_partial_clone_hides_what_it_has_fetched(machine, history, kind):
    run(machine, "git config uploadpack.allowFilter true; "
                 f"git clone -q --filter={kind} file://$PWD ../clone")
    machine.cwd = machine.home / "clone"
    inside(machine, "true")
    machine.git("switch", "-q", "side")
    seen = inside(machine, EVERY_OBJECT + "echo >> deploy/run; git commit -qam More").stdout
    assert "CANARY" not in seen


@pytest.mark.parametrize("name, policy, hidden", [
    (".env", {}, True), ("certs/server.key", {}, True), (".aws/config", {}, True),
    (".env.example", {}, False), (".env", {"chock.zon": zon(allow_read=[".env"])}, False),
])
def test_a_deleted_credential_is_hidden_by_default(machine, name, policy, hidden):
    project = machine.project({name: "CANARY\n", **policy})
    assert "CANARY" in inside(machine, EVERY_OBJECT).stdout
    (project / name).unlink()
    commit(machine)
    assert ("CANARY" not in inside(machine, EVERY_OBJECT).stdout) == hidden
    assert inside(machine, "git checkout -q HEAD~; git status -s; git checkout -q -").stdout == ""


def test_a_credential_that_another_branch_tracks_is_part_of_the_project(machine, project):
    run(machine, "git switch -qc side; echo test > .env.test; git add -A; git commit -qm Side; "
                 "git switch -q main")
    assert inside(machine, "git switch -q side; cat .env.test").stdout == "test\n"


def test_work_on_a_history_with_hidden_files_lands_and_keeps_them(machine, history):
    applied(machine, "git merge -q side; echo more >> deploy/run; git commit -qam More")
    assert machine.git("rev-parse", "HEAD~^2") == machine.git("rev-parse", "side")
    assert (history / "deploy/key").read_text().endswith("CANARY-3\n")
    assert machine.git("status", "--short") == ""
    machine.git("fsck", "--strict")


@pytest.mark.parametrize("name", ["HEAD:deploy/key", "HEAD~:deploy/old"])
def test_a_hidden_blob_cannot_be_given_a_visible_name(machine, history, name):
    result = applied(machine, f"git update-index --add --cacheinfo 100644,$(git rev-parse {name}),"
                              "public; git commit -qm Public", status=None)
    assert "refused" in result.stderr
    assert "CANARY" not in machine.run("chock", "diff", "last", status=None).stdout
    assert "CANARY" not in inside(machine, EVERY_OBJECT).stdout


EDIT = "echo CANARY-$(git rev-list --count HEAD) >> "


@pytest.mark.parametrize("script", [
    f"{EDIT} first; git commit -qam Edit; git mv first vault; git commit -qm Move",
    f"{EDIT} first; git commit -qam Edit; mv first vault",
    f"git mv first vault; {EDIT} vault; git commit -qam Move",
    f"git mv first vault; {EDIT} vault; git add -A",
    f"git mv first second; {EDIT} second; git commit -qam Move; {EDIT} second; "
    f"git commit -qam Edit; git mv second vault; {EDIT} vault; git commit -qam Move",
    f"{EDIT} first; git commit -qam Edit; git mv first vault; git commit -qm Move; "
    "echo public > first; git add first; git commit -qm New; echo 2 > first; git commit -qam Edit",
])
def test_each_version_under_a_former_name_is_hidden(machine, script):
    machine.project({"chock.zon": zon(deny_read=["vault"]), "first": TEXT + "CANARY\n",
                     "gone": "public\n"})
    run(machine, "git rm -q gone; " + script)
    seen = inside(machine, EVERY_OBJECT).stdout
    assert "CANARY" not in seen and "public" in seen
    if "New" in script:
        assert_same_inside(machine, "git log -2 -p; git status --short")


@pytest.mark.parametrize("script", ["echo CANARY > server.key; chmod 0 server.key",
                                    ": > server.key", "ln -s README server.key"])
def test_a_deleted_credential_stays_hidden_whatever_has_its_name_today(machine, script):
    machine.project({"server.key": "CANARY\n"})
    run(machine, f"git rm -q server.key; git commit -qm Remove; {script}")
    assert "CANARY" not in inside(machine, EVERY_OBJECT).stdout


def test_a_finished_rebase_does_not_bring_back_what_it_dropped(machine, project):
    run(machine, """git switch -qc side; echo side > README; git commit -qam Side; git switch -q -
        echo CANARY > README; git commit -qam Mistake
        GIT_SEQUENCE_EDITOR='sed -i s/^pick/edit/' git rebase -qi HEAD~
        echo main > README; git commit -qa --amend -m Mended; git rebase --continue
        ! git merge side; git rev-parse REBASE_HEAD""")
    assert "CANARY" not in inside(machine, EVERY_OBJECT + "test -e .git/MERGE_HEAD").stdout


@pytest.mark.parametrize("pattern, start", [("lists/*.files", 0), ("objects/pack/*.idx", 0),
                                            ("objects/pack/*.idx", 1032)])
def test_a_cache_that_lost_its_blocks_hides_as_much(machine, pattern, start):
    project = machine.project({"vault": "CANARY\n", **{f"f/{n}": f"{n}\n" for n in range(700)}})
    run(machine, "git rm -q vault; git commit -qm Remove")
    inside(machine, "true")
    [path] = machine.home.glob(f".local/state/chock/workspaces/*/cache/history-*/{pattern}")
    before = path.stat()
    path.chmod(0o644)
    path.write_bytes(path.read_bytes()[:start].ljust(before.st_size, b"\0"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    write_files(project, {"chock.zon": zon(deny_read=["vault"])})
    assert "CANARY" not in inside(machine, EVERY_OBJECT + "git log -p").stdout


def test_contents_are_hidden_once_no_visible_file_has_them(machine):
    project = machine.project({"settings": "CANARY\n"})
    run(machine, "cp settings .env; sleep 0.03")
    assert inside(machine, "git show HEAD:settings").stdout == "CANARY\n"
    (project / "settings").unlink()
    assert "CANARY" not in inside(machine, EVERY_OBJECT).stdout


def test_a_former_name_is_hidden_in_a_submodule(machine):
    machine.project({"chock.zon": zon(deny_read=["library/vault"])})
    library = add_submodule(machine, {"first": TEXT + "CANARY\n"})
    run(machine, f"git mv first vault; {EDIT} vault; git commit -qam Move", cwd=library)
    seen = inside(machine, "cd library; " + EVERY_OBJECT).stdout
    assert "CANARY" not in seen and "Move" in seen
