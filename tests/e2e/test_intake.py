"""A named workspace takes in the developer's later commits and edits."""

import os

import pytest

from support.machine import write_files
from support.project import ALLOW, add_submodule, commit, fingerprint, last_id

LINES = "".join(f"line {number}\n" for number in range(1, 21))


def within(machine, script, *flags):
    return machine.run("chock", "exec", "--workspace", "w", *flags, "--", "sh", "-ec", script)


def seen(machine, script):
    """What a script prints in the workspace, which must have taken everything in."""
    result = within(machine, script)
    assert "goes on without" not in result.stderr
    return result.stdout


def edit(machine, name, line, text):
    machine.run("sed", "-i", f"{line}s/.*/{text}/", name)


def tree(machine):
    return next(machine.home.glob(".local/state/chock/workspaces/*/named/w/tree"))


@pytest.fixture
def lines(machine):
    project = machine.project({"a": LINES, "b": LINES, "source/c": LINES,
                               ".gitignore": "build/\nnode_modules/\n*.local\n*.o\n"})
    within(machine, "true")
    return project


@pytest.mark.root_too
def test_an_unused_workspace_becomes_what_a_new_copy_would_be(machine, lines):
    machine.git("switch", "-qc", "feat/x")
    machine.run("sh", "-ec", "git mv source/c moved; rmdir source; echo file > source; rm b; "
                "mkdir b empty; echo 1 > b/inner; ln -s a link; chmod +x a")
    commit(machine)
    machine.git("tag", "-am", "One", "v1")
    write_files(lines, {"staged": "1\n"})
    machine.git("add", "staged")
    write_files(lines, {"staged": "2\n", "untracked": "3\n"})
    look = ("git for-each-ref; git status -sb; git diff HEAD; git fsck --no-dangling; "
            "find . -name .git -prune -o -printf '%p %y %m\\n' | sort")
    result = within(machine, look)
    assert result.stdout == machine.exec("sh", "-ec", look).stdout
    assert "follows you to the branch feat/x" in result.stderr and "kept" not in result.stderr


@pytest.mark.root_too
def test_edits_on_both_sides_are_merged_and_only_the_workspaces_are_offered(machine, lines):
    within(machine, "sed -i 2s/.*/agent/ a; echo new > new; git add new")
    edit(machine, "a", 18, "developer")
    edit(machine, "b", 1, "developer")
    assert seen(machine, "grep -hv line a b; git status -s") == (
        "agent\ndeveloper\ndeveloper\n M a\n M b\nA  new\n")
    patch = machine.run("chock", "diff", "last").stdout
    assert "+agent" in patch and "+developer" not in patch


def test_git_sees_an_edit_with_the_size_and_time_of_the_developers_file(machine, lines):
    within(machine, "sed -i 2s/line/LINE/ a; touch -d @1500000000 a")
    os.utime(lines / "a", (1.5e9, 1.5e9))
    edit(machine, "b", 1, "developer")
    commit(machine)
    assert seen(machine, "git status -s") == " M a\n"


def test_an_edit_follows_the_developers_rename(machine, lines):
    within(machine, "sed -i 2s/.*/agent/ source/c")
    machine.git("mv", "source/c", "source/d")
    commit(machine)
    assert seen(machine, "ls source; grep -v line source/d") == "d\nagent\n"


def test_unapplied_commits_are_rebased(machine, lines):
    within(machine, "sed -i 2s/.*/one/ a; git commit -qam One; sed -i 2s/.*/two/ a; "
                    "git commit -qam Two; git branch side; echo loose >> b")
    edit(machine, "a", 18, "developer")
    commit(machine, "Developer")
    assert seen(machine, "git log --format=%s; git status -s; grep -v line a; "
                         "git fsck --no-dangling") == (
        "Two\nOne\nDeveloper\nStart\n M b\ntwo\ndeveloper\n")


def test_work_outlives_the_history_that_it_was_built_on(machine, lines):
    machine.git("switch", "-qc", "doomed")
    write_files(lines, {"doomed": "1\n"})
    commit(machine, "Doomed")
    machine.git("switch", "-q", "main")
    write_files(lines, {"dirty": "uncommitted\n"})
    within(machine, "git switch -qc mine doomed; git add dirty; git commit -qm Mine; "
                    "git switch -q main; echo stashed > a; git stash -q; git restore -s mine dirty")
    machine.git("branch", "-D", "doomed")
    (lines / "dirty").unlink()
    assert seen(machine, "git gc -q; git fsck --no-dangling; git branch --format='%(refname)'; "
                         "git show mine:doomed mine:dirty stash:a") == (
        "refs/heads/main\nrefs/heads/mine\n1\nuncommitted\nstashed\n")


@pytest.mark.parametrize("work", ["true", "git commit -qam Agent"])
def test_a_conflict_writes_nothing_and_the_session_goes_on(machine, lines, work):
    within(machine, f"sed -i 2s/.*/agent/ a; {work}")
    edit(machine, "a", 2, "developer")
    edit(machine, "b", 2, "developer")
    commit(machine)
    before = fingerprint(tree(machine))
    result = within(machine, "grep -hv line a b")
    assert result.stdout == "agent\n" and "unapplied work in: a" in result.stderr
    assert fingerprint(tree(machine)) == before
    within(machine, "git reset -q --hard $(git rev-list --max-parents=0 HEAD)")
    assert seen(machine, "grep -hv line a b") == "developer\ndeveloper\n"


@pytest.mark.parametrize("work", ["true", "git commit -qam Agent"])
def test_a_conflict_ends_once_the_developer_has_resolved_it(machine, lines, work):
    within(machine, f"sed -i 2s/.*/agent/ a; {work}")
    edit(machine, "a", 2, "developer")
    commit(machine)
    within(machine, "true")
    session = last_id(machine)
    machine.run("chock", "apply", session, "--yes")
    machine.run("git", "merge", f"refs/chock/{session}", status=1)
    write_files(lines, {"a": "resolved\n"})
    commit(machine, "Merge")
    assert seen(machine, "cat a; git status -s; git rev-parse HEAD") == (
        f"resolved\n{machine.git('rev-parse', 'HEAD')}\n")


@pytest.mark.parametrize("later", [False, True])
def test_landed_work_gives_way_to_what_the_developer_makes_of_it(machine, lines, later):
    within(machine, "sed -i 2s/.*/one/ a; git commit -qam One; sed -i 2s/.*/two/ a",
           *([] if later else ALLOW))
    if later:
        machine.run("chock", "apply", "last", "--yes")
    edit(machine, "a", 2, "three")
    machine.git("commit", "-qa", "--amend", "-m", "Amended")
    result = within(machine, "grep -v line a; git status -s; git rev-parse HEAD")
    assert result.stdout == f"three\n{machine.git('rev-parse', 'HEAD')}\n"
    assert "not applied" not in result.stderr


def test_commits_that_went_into_the_working_files_are_not_offered_again(machine, lines):
    within(machine, "sed -i 2s/.*/agent/ a; git commit -qam Agent")
    machine.run("chock", "apply", "last", "--yes", "--worktree")
    edit(machine, "a", 2, "developer")
    result = within(machine, "git log --format=%s; git status -s; grep -v line a")
    assert result.stdout == "Start\n M a\ndeveloper\n" and "not applied" not in result.stderr


def test_it_follows_a_switch_of_branch_once_its_own_work_has_landed(machine, lines):
    within(machine, "echo 1 > mine; git add mine; git commit -qm Mine")
    machine.git("switch", "-qc", "other")
    write_files(lines, {"theirs": "1\n"})
    commit(machine)
    look = "git branch --show-current; git status -s; ls mine theirs 2>/dev/null || :"
    result = within(machine, look)
    assert result.stdout == "main\nmine\n" and "stays on its own" in result.stderr
    said = machine.run("chock", "apply", "last", "--yes").stderr
    assert "follows you to the branch other" in said
    assert machine.git("log", "--format=%s", "main") == "Mine\nStart"
    assert seen(machine, look) == "other\ntheirs\n"


def test_a_branch_of_its_own_gets_none_of_mains_files(machine, lines):
    within(machine, "git switch -qc feat/x; echo 1 > mine; git add mine; git commit -qm Mine")
    edit(machine, "a", 2, "developer")
    commit(machine, "Developer")
    assert seen(machine, "git status -sb; grep -v line a || git log -1 --format=%s main") == (
        "## feat/x\nDeveloper\n")


def test_a_worktree_moves_with_its_branch(machine, lines):
    machine.git("branch", "other")
    within(machine, "git worktree add -q build/w other; sed -i 2s/.*/agent/ build/w/a")
    machine.git("switch", "-q", "other")
    edit(machine, "a", 18, "developer")
    commit(machine)
    machine.git("switch", "-q", "main")
    assert seen(machine, "cd build/w; git status -s; grep -v line a") == " M a\nagent\ndeveloper\n"


def test_submodules_are_merged_too(machine, lines):
    library = add_submodule(machine, {"code": LINES})
    within(machine, "cd library; sed -i 2s/.*/agent/ code; git commit -qam Agent")
    edit(machine, "library/code", 18, "developer")
    commit(machine, "Developer", cwd=library)
    commit(machine, "Move the library")
    machine.git("-c", "protocol.file.allow=always", "submodule", "-q", "add",
                machine.home / "origin", "another")
    assert seen(machine, "git -C another log --format=%s; cd library; git log --format=%s; "
                         "grep -v line code; git status -s") == (
        "Start\nAgent\nDeveloper\nStart\nagent\ndeveloper\n")


def test_a_merge_under_way_in_the_workspace_is_left_to_be_finished(machine, lines):
    within(machine, "git switch -qc side; echo 1 > a; git commit -qam Side; git switch -q main; "
                    "echo 2 > a; git commit -qam Main; ! git merge side")
    write_files(lines, {"new": "1\n"})
    assert "a merge is under way" in within(machine, "test ! -e new; git commit -qam Merge").stderr
    assert seen(machine, "cat new") == "1\n"


def test_without_git_the_side_that_changed_a_file_wins(machine):
    project = machine.project({"a": "1\n", "b": "1\n"}, git=False)
    within(machine, "echo agent > a")
    write_files(project, {"b": "developer\n"})
    assert seen(machine, "cat a b") == "agent\ndeveloper\n"
    write_files(project, {"a": "developer\n"})
    assert "unapplied work in: a" in within(machine, "true").stderr


@pytest.mark.parametrize("trap", ["rm -r source; ln -s {outside} source",
                                  "rm -r .git/objects/info; ln -s {outside} .git/objects/info",
                                  "rm -r .git; ln -s {outside} .git", "ln -s {outside} new"])
def test_no_link_in_the_workspace_is_followed(machine, lines, trap):
    outside = machine.home / "outside"
    write_files(outside, {"c": "canary\n"})
    before = fingerprint(outside)
    within(machine, trap.format(outside=outside))
    write_files(lines, {"source/added": "1\n", "new/added": "1\n"})
    commit(machine)
    within(machine, "true")
    assert fingerprint(outside) == before


def test_the_workspaces_git_settings_run_nothing_on_the_host(machine, lines):
    canary = machine.home / "canary"
    within(machine, f"echo '* filter=x merge=x' > .gitattributes; sed -i 2s/.*/agent/ a; "
                    f"git commit -qam Agent; for key in filter.x.clean filter.x.smudge "
                    f"merge.x.driver core.fsmonitor; do git config $key 'touch {canary}'; done")
    edit(machine, "a", 18, "developer")
    commit(machine)
    assert seen(machine, "grep -v line a") == "agent\ndeveloper\n"
    assert not canary.exists()


def test_a_file_that_comes_in_is_newer_than_what_was_built(machine, lines):
    write_files(lines, {"Makefile": "build/out: a\n\t@mkdir -p build; cp a $@; echo built\n"})
    assert seen(machine, "make -s") == "built\n"
    os.utime(lines / "a")
    assert seen(machine, "make -s") == ""
    write_files(lines, {"a": "older\n"})
    os.utime(lines / "a", (1e9, 1e9))
    assert seen(machine, "make -s; cat build/out") == "built\nolder\n"


def test_the_developers_newer_output_does_not_hide_the_workspaces_edit(machine, lines):
    write_files(lines, {"Makefile": "build/out: a\n\t@mkdir -p build; cp a $@\n"})
    within(machine, "echo agent > a")
    machine.run("make", "-s")
    assert seen(machine, "test -e build/out; make -s; cat build/out") == "agent\n"


def test_settings_come_in_and_dependencies_are_never_mixed(machine, lines):
    write_files(lines, {"node_modules/x/index.js": "1\n", "one.local": "1\n", "two.local": "1\n"})
    assert seen(machine, "cat node_modules/x/index.js; echo agent > two.local") == "1\n"
    write_files(lines, {"node_modules/x/index.js": "2\n"})
    assert seen(machine, "cat node_modules/x/index.js; mkdir node_modules/y; "
                         "touch node_modules/y/index.js source/c.o") == "2\n"
    write_files(lines, {"node_modules/x/index.js": "3\n", "node_modules/z/index.js": "3\n",
                        "one.local": "3\n", "two.local": "3\n", "source/d.o": "3\n"})
    result = within(machine, "ls node_modules source; cat node_modules/x/index.js *.local")
    assert result.stdout == "node_modules:\nx\ny\n\nsource:\nc\nc.o\n2\n3\nagent\n"
    assert "keeps its own version of node_modules, source/d.o, two.local" in result.stderr


def test_a_new_hidden_file_stays_out(machine):
    project = machine.project({"chock.zon": '.{ .deny_read = .{ "*.secret" } }', "a": LINES})
    within(machine, "sed -i 2s/.*/agent/ a; git commit -qam Agent")
    write_files(project, {"key.secret": "canary-committed\n", "b": "1\n"})
    commit(machine)
    write_files(project, {".env": "TOKEN=canary-loose\n"})
    shown = seen(machine, "cat b; git status -s; git log -p --all; grep -r canary- . || :; "
                          "git cat-file --batch --batch-all-objects")
    assert shown.startswith("1\ncommit") and "+agent" in shown and "canary-" not in shown
