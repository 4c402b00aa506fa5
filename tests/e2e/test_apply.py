"""The road back: what lands, as whose work, and how it is undone."""

import hashlib
import random
import re

import pytest

from support.machine import write_files
from support.project import (ALLOW, add_submodule, applied, commit, inside, kept, last_id,
                             untouched)

LINES = "".join(f"line {number}\n" for number in range(20))
TWO_COMMITS = ("echo 1 > one; git add one; git commit -qm One; "
               "echo 2 > two; git add two; git commit -qm Two")


def follow(machine, result, advice):
    machine.run("sh", "-ec", re.search(f"to {advice} it: (.*)", result.stderr).group(1))


def subjects(machine, *revisions):
    return machine.git("log", "--format=%s", *revisions).splitlines()


@pytest.mark.root_too
def test_committed_and_uncommitted_work_lands(machine):
    project = machine.project({"source/a": "a\n"})
    start = machine.git("rev-parse", "HEAD")
    result = applied(machine, f"{TWO_COMMITS}; mv source moved; chmod +x one; ln -s one link")
    session = last_id(machine)
    assert subjects(machine) == [f"Changes from session {session}", "Two", "One", "Start"]
    assert machine.git("rev-parse", f"refs/chock/{session}") == machine.git("rev-parse", "HEAD")
    assert machine.git("status", "--short") == "" and machine.git("fsck", "--strict") == ""
    assert (project / "moved/a").exists() and (project / "link").is_symlink()
    assert machine.git("log", "-1", "--format=%an|%cn|%(trailers)", "HEAD~") == (
        f"Chock agent|Chock agent|Chock-Session: {session}\nApproved-by: policy")
    assert kept(machine) == []
    follow(machine, result, "undo")
    assert machine.git("for-each-ref", "--format=%(objectname)") == start
    assert machine.git("status", "--short") == ""


def test_the_log_names_what_landed(machine):
    applied(machine, TWO_COMMITS)
    event, = machine.events("apply")

    def patch_id(*revisions):
        patch = machine.run("git", "diff", "--full-index", *revisions).stdout
        return machine.git("patch-id", "--stable", input=patch).split()[0]

    def sha256(name):
        text = machine.run("git", "cat-file", "commit", name).stdout
        return hashlib.sha256(text.encode()).hexdigest()

    assert event["tree"] == machine.git("rev-parse", "HEAD^{tree}")
    assert event["patch_id"] == patch_id("HEAD~2", "HEAD")
    assert (event["mode"], event["result"]) == ("merge", "integrated")
    assert len({entry.pop("change_id") for entry in [event, *event["commits"]]}) == 3
    assert event["commits"][-1].pop("next") is None
    assert event["commits"] == [{"id": machine.git("rev-parse", name), "sha256": sha256(name),
                                 "patch_id": patch_id(f"{name}~", name)}
                                for name in ("HEAD~", "HEAD")]
    assert [entry.get("action", entry["type"]) for entry in machine.events()][-7:] == [
        "workspace.apply", "workspace.integrate", "commit.signed", "commit.signed", "apply",
        "apply.end", "session.end"]
    start = machine.git("rev-parse", "HEAD~2")
    assert machine.events("decision")[-2]["binds"] == {
        "parent": start, "commits": [{"parents": [start]}, {"parents": [0]}],
        "refs": [{"repository": "", "name": "refs/heads/main", "old": start, "new": 1,
                  "rewrites": False}],
        "trees": machine.git("rev-parse", "HEAD~^{tree}", "HEAD^{tree}").split()}
    assert sha256("HEAD") in machine.run("chock", "sessions", "show", "last", "--json").stdout


def test_only_trees_and_messages_are_taken(machine):
    applied(machine, "echo 1 > one; git add one; git commit -q --date='978307200 +0000' "
                     "--author='Developer <developer@example.com>' -m \"$(printf 'Hi\\033[2J')\" "
                     "-m 'approved-BY: Boss' -m 'Chock-Session: other'")
    text = machine.git("cat-file", "commit", "HEAD")
    assert "\n\nHi" in text and not re.search("Developer|Boss|other|\033| 978307200 ", text)


@pytest.mark.parametrize("mode, count", [("merge", 2), ("rebase", 2), ("squash", 1)])
def test_modes(machine, mode, count):
    machine.project({"chock.zon": f".{{ .apply = .{{ .mode = .{mode} }} }}"})
    applied(machine, TWO_COMMITS)
    assert len(subjects(machine)) == count + 1
    assert machine.git("diff", "--name-only", f"HEAD~{count}").split() == ["one", "two"]
    assert re.search("One.*Two", machine.git("log", "--reverse", "--format=%B"), re.DOTALL)


@pytest.mark.parametrize("policy, flags", [
    (".{ .apply = .{ .mode = .ask } }", ()),
    (".{}", ("--policy-rule", "workspace.integrate=deny")),
])
def test_work_that_may_not_be_integrated_stays_at_the_ref(machine, policy, flags):
    machine.project({"chock.zon": policy})
    result = applied(machine, TWO_COMMITS, *flags)
    ref = f"refs/chock/{last_id(machine)}"
    assert subjects(machine) == ["Start"] and subjects(machine, ref) == ["Two", "One", "Start"]
    assert f"git merge {ref}" in result.stderr
    untouched(machine, "chock", "apply", "last", "--yes", "--worktree", "--policy-rule",
              "workspace.integrate=deny", status=3)
    follow(machine, result, "undo")
    assert machine.git("for-each-ref", "refs/chock") == ""


@pytest.mark.root_too
@pytest.mark.parametrize("how", ["true", "git commit -qm Mine mine", "git commit -qm Index",
                                 "git add -A; git commit -qm All"])
def test_the_developers_work_is_neither_lost_nor_attributed(machine, how):
    project = machine.project({"edited": "1\n", "deleted": "1\n", "staged": "1\n"})
    machine.run("sh", "-ec", "echo 2 > edited; rm deleted; echo n > new; "
                             "echo 2 > staged; git add staged; echo 3 > staged")
    before = machine.git("status", "--short")
    applied(machine, f"echo mine > mine; git add mine; {how}")
    assert machine.git("log", "--format=", "--name-only", "HEAD~..") == "mine"
    assert len(subjects(machine)) == 2 and machine.git("status", "--short") == before
    assert (project / "staged").read_text() == "3\n" and machine.git("show", ":staged") == "2"


def random_edits(chooser, who, steps):
    """A script of edits, each of which writes lines that name their author."""
    script = []
    for number in range(8):
        name = chooser.choice(["a", "b", "c", "d/e", "new"])
        script.append(chooser.choice([
            f"echo {who} {number} >> {name}", f"sed -i '1i {who} {number}' {name}",
            f"rm {name}", f"chmod +x {name}", f"git add {name}", *steps]) + " || true")
    return "; ".join(script)


@pytest.mark.parametrize("seed", range(12))
def test_random_work_is_never_lost_or_misattributed(machine, seed):
    chooser = random.Random(seed)
    machine.project({name: LINES for name in ("a", "b", "c", "d/e")})
    machine.run("sh", "-c", random_edits(chooser, "developer", []))
    look = "find [a-z]* -type f -printf '%m ' -exec cksum {} ';' | sort"
    script = random_edits(chooser, "agent", ["git commit -qm Index", "git commit -qam All"])
    left = inside(machine, f"({script}; echo agent > last) >&2; {look}").stdout
    machine.run("chock", "apply", "last", "--yes", "--policy-rule", "workspace.integrate=deny")
    assert "+developer" not in machine.git("log", "-p", "--all", "--author=Chock")
    assert "+agent" not in machine.git("log", "-p", "--all", "--author=Developer")
    machine.run("chock", "apply", "last", "--yes", "--worktree")
    assert machine.run("sh", "-c", look).stdout == left


def test_overlooked_edits_are_the_developers_too(machine):
    project = machine.project({"file": LINES})
    machine.git("update-index", "--assume-unchanged", "file")
    write_files(project, {"file": LINES.replace("line 1\n", "private\n")})
    applied(machine, "echo agent >> file")
    assert machine.git("show", f"refs/chock/{last_id(machine)}:file") == LINES + "agent"


@pytest.mark.root_too
def test_the_developers_lines_stay_uncommitted_in_a_file_that_both_changed(machine):
    project = machine.project({"file": LINES})
    mine = LINES.replace("line 1\n", "developer\n")
    write_files(project, {"file": mine})
    result = applied(machine, "echo agent >> file; git commit -qam Agent")
    assert machine.git("show", "HEAD:file") == LINES + "agent"
    assert (project / "file").read_text() == mine + "agent\n"
    assert machine.git("diff", "--cached") == ""
    follow(machine, result, "undo")
    assert (project / "file").read_text() == mine and subjects(machine) == ["Start"]


@pytest.mark.root_too
def test_the_same_file_is_merged_with_worktree(machine):
    project = machine.project({"file": LINES})
    mine = LINES.replace("line 1\n", "developer\n")
    write_files(project, {"file": mine})
    inside(machine, "echo agent >> file; echo n > new; git commit -qam Agent")
    session = last_id(machine)
    mine = mine.replace("line 9\n", "later\n")
    write_files(project, {"file": mine})
    result = machine.run("chock", "apply", session, "--yes", "--worktree")
    assert (project / "file").read_text() == mine + "agent\n" and (project / "new").exists()
    assert subjects(machine) == ["Start"] and machine.git("diff", "--cached") == ""
    assert kept(machine) == []
    follow(machine, result, "undo")
    assert (project / "file").read_text() == mine and not (project / "new").exists()


def test_the_same_lines_stay_in_the_developers_name(machine, project):
    write_files(project, {"draft": "developer\n", "other": "private\n"})
    applied(machine, "echo agent >> draft")
    log = machine.git("log", "--format=%an", "--numstat", f"HEAD..refs/chock/{last_id(machine)}")
    assert log.split() == "Chock agent 1 0 draft Developer 1 0 draft".split()
    assert subjects(machine) == ["Start"] and (project / "draft").read_text() == "developer\n"


def test_removing_the_developers_work_is_never_applied_unasked(machine, project):
    write_files(project, {"draft": "developer\n"})
    assert "--worktree" in inside(machine, "git clean -fdq", *ALLOW).stderr
    machine.run("chock", "apply", "last", "--yes", "--worktree")
    assert not (project / "draft").exists()


def test_a_worktree_conflict_writes_nothing(machine, project):
    inside(machine, "echo agent > README; echo n > new")
    write_files(project, {"README": "developer\n"})
    result = untouched(machine, "chock", "apply", "last", "--yes", "--worktree", status=1)
    assert "README" in result.stderr and len(kept(machine)) == 1


@pytest.mark.parametrize("meanwhile, reason", [
    ("echo mine > one", "would be overwritten"),
    ("echo one >> .git/info/exclude; echo mine > one", "would be overwritten"),
    ("mkdir one; echo mine > one/file", "one/file is in the way"),
])
def test_a_file_in_the_way_leaves_it_at_the_ref(machine, meanwhile, reason, project):
    inside(machine, TWO_COMMITS)
    machine.run("sh", "-ec", meanwhile)
    look = ("sh", "-c", "git rev-parse HEAD; git status; grep -r . one; true")
    before = machine.run(*look).stdout
    result = machine.run("chock", "apply", "last", "--yes")
    assert reason in result.stderr and machine.run(*look).stdout == before
    assert machine.events("apply.end")[0]["result"] == "ref"
    machine.run("rm", "-rf", "one")
    follow(machine, result, "take")
    assert (project / "two").exists()


@pytest.mark.parametrize("switch", ["-c other", "--detach"])
def test_the_branch_moves_even_if_it_is_no_longer_checked_out(machine, switch, project):
    inside(machine, TWO_COMMITS)
    machine.git("switch", "-q", *switch.split())
    machine.run("chock", "apply", "last", "--yes")
    assert subjects(machine, "main") == ["Two", "One", "Start"] and subjects(machine) == ["Start"]
    assert machine.git("status", "--short") == ""


def test_a_first_commit(machine):
    project = machine.project(git=False)
    machine.git("init", "-q")
    result = applied(machine, "echo 1 > one; git add -A; git commit -qm First")
    assert subjects(machine) == ["First"] and machine.git("status", "--short") == "?? README"
    follow(machine, result, "undo")
    assert machine.git("for-each-ref") == "" and not (project / "one").exists()


def test_from_a_linked_worktree_and_a_subdirectory(machine):
    machine.project({"a/b": "b\n"})
    machine.git("worktree", "add", "-q", "-b", "side", "../side")
    machine.cwd = machine.home / "side/a"
    applied(machine, "echo c >> b")
    assert (machine.cwd / "b").read_text() == "b\nc\n"
    assert len(subjects(machine, "side")) == 2 and subjects(machine, "main") == ["Start"]


@pytest.mark.parametrize("script, changes", [
    ("echo x > new; rm -rf .git", "A new"),
    ("echo x > new; echo junk > .git/index; echo junk > .git/HEAD", "A new"),
    ("echo x > new; git add new; git commit -q --amend -m Rewritten", "A new"),
    ("echo x > build/new; echo y > build/other; git add -f build/new; git commit -qm F",
     "A build/new"),
    ("git rm -q --cached a; echo a >> .gitignore; git commit -qam Untrack", "M .gitignore D a"),
    ("mv a c; mv b a; mv c b", "M a M b"),
    ("rm a; mkdir a; echo x > a/b; rm -r d; ln -s a d", "D a A a/b A d D d/e"),
    ("mkdir n; echo x > n/f; chmod 0 n/f n", "A n/f"),
    ("git switch -qc side; echo x > new; git add new; git commit -qm Side; git switch -q main; "
     "git merge -q --no-ff -m Merge side", "A new"),
])
def test_work_survives_whatever_was_done_to_the_copy(machine, script, changes):
    project = machine.project({"a": "1\n", "b": "2\n", "d/e": "e\n", ".gitignore": "build/\n"})
    write_files(project, {"build/old": "old\n"})
    start = machine.git("rev-parse", "HEAD")
    applied(machine, script, "--policy-rule", "workspace.rewrite=allow")
    found = machine.git("diff", "--name-status", "--no-renames", start, "HEAD")
    assert found.split() == changes.split()


@pytest.mark.parametrize("script, note", [
    ("cd library; git commit -qm X --allow-empty; cd ..; git commit -qam Move; "
     "git -C library reset -q HEAD~", "only in the copy"),
    ("git init -q inner; echo x > inner/x", "repository of its own"),
    ("echo x > README; git stash -q", "in a stash"),
])
def test_work_that_cannot_come_back_is_named_and_kept(machine, script, note):
    machine.project()
    add_submodule(machine, {"code": "code\n"})
    assert note in applied(machine, script).stderr
    assert len(kept(machine)) == 1


def test_a_submodule_can_be_moved_to_a_commit_that_it_has(machine):
    machine.project()
    library = add_submodule(machine, {})
    earlier = machine.git("rev-parse", "HEAD", cwd=library)
    machine.git("commit", "-q", "--allow-empty", "-m", "Two", cwd=library)
    commit(machine)
    applied(machine, "git -C library checkout -q HEAD~; git commit -qam Back")
    assert machine.git("rev-parse", "HEAD:library") == earlier


@pytest.mark.parametrize("flags", [(), ("--worktree",)])
def test_large_files(machine, flags):
    machine.run("git", "lfs", "install")
    project = machine.project({".gitattributes": "*.bin filter=lfs -text\n", "old.bin": "old\n",
                               "same.bin": "same\n"})
    result = inside(machine, "git status --short; cat old.bin; echo new > new.bin; git add -A; "
                             "git commit -qm New; echo more >> old.bin")
    assert result.stdout == "old\n"
    result = machine.run("chock", "apply", "last", "--yes", *flags)
    assert machine.run("cat", "old.bin", "new.bin").stdout == "old\nmore\nnew\n"
    assert machine.git("show", "HEAD:old.bin").startswith("version https://git-lfs")
    machine.git("lfs", "fsck")
    follow(machine, result, "undo")
    assert (project / "old.bin").read_text() == "old\n"


@pytest.mark.root_too
def test_without_git_only_unchanged_originals_are_replaced(machine):
    project = machine.project({"a": "a\r\n", "b": LINES, "gone": "g\n"}, git=False)
    inside(machine, "echo x >> a; echo x >> b; rm gone; mkdir d; echo n > d/new; echo n > both; "
                    "echo '* text' > .gitattributes; git init -q")
    write_files(project, {"b": "first\n" + LINES, "both": "mine\n"})
    result = machine.run("chock", "apply", "last", "--yes")
    assert (project / "a").read_bytes() == b"a\r\nx\n" and (project / "d/new").exists()
    assert (project / "b").read_text() == "first\n" + LINES
    assert (project / "both").read_text() == "mine\n"
    assert not (project / "gone").exists() and not (project / ".git").exists()
    assert "b, both" in result.stderr and len(kept(machine)) == 1
    follow(machine, result, "undo")
    assert (project / "a").read_bytes() == b"a\r\n" and (project / "gone").exists()


@pytest.mark.parametrize("script, edited", [("rm f; mkdir f; echo 1 >f/y", "f"),
                                            ("rm -r d; echo 1 >d", "d/x")])
def test_without_git_an_edited_file_outlives_a_swap_with_a_directory(machine, script, edited):
    project = machine.project({"f": "old\n", "d/x": "old\n"}, git=False)
    inside(machine, f"{script}; echo new >new")
    (project / edited).write_text("mine\n")
    assert "not written" in machine.run("chock", "apply", "last", "--yes", status=None).stderr
    assert (project / edited).read_text() == "mine\n" and (project / "new").exists()


def test_work_in_a_submodule_that_is_not_checked_out_is_kept(machine):
    machine.project()
    add_submodule(machine, {})
    machine.git("submodule", "-q", "deinit", "library")
    result = applied(machine, "echo 1 >library/new; echo 2 >other")
    assert "kept: library/new" in result.stderr and kept(machine)
