"""Git comes back as git: merges, rebases, branches, tags, worktrees and submodules."""

import re

import pytest

from support.machine import write_files
from support.project import (ALLOW, add_submodule, applied, commit, inside, kept, last_id,
                             untouched)
from support.terminal import Terminal

LINES = "".join(f"line {number}\n" for number in range(24))
REWRITE = ("--policy-rule", "workspace.rewrite=allow")
COLLEAGUE = {"GIT_AUTHOR_NAME": "Colleague", "GIT_AUTHOR_DATE": "1600000000 +0200"}
ONE = "echo 1 > one; git add one; git commit -qm One"


def edit(machine, name, number, text, message=None, **options):
    path = machine.cwd / name
    path.write_text(path.read_text().replace(f"line {number}\n", f"{text}\n"))
    if message:
        commit(machine, message, **options)


@pytest.fixture
def parted(machine):
    """The developer is on `topic`, and a colleague has since committed to main."""
    project = machine.project({"a": LINES, "b": LINES})
    machine.git("switch", "-qc", "topic")
    edit(machine, "a", 5, "mine", "Mine", env={"GIT_AUTHOR_DATE": "1500000000 -0500"})
    machine.git("switch", "-q", "main")
    edit(machine, "a", 7, "theirs", "Theirs", env=COLLEAGUE)
    machine.git("switch", "-q", "topic")
    return project


def ids(machine, *revisions, **options):
    return machine.git("rev-parse", *revisions, **options).split()


def log(machine, form, *revisions, **options):
    return machine.git("log", f"--format={form}", *revisions, **options).splitlines()


def refs(machine):
    return machine.git("for-each-ref")


def undo(machine, result):
    machine.run("sh", "-ec", re.search("to undo it: (.*)", result.stderr).group(1))


def assert_clean(machine, **options):
    assert machine.git("status", "--porcelain", **options) == ""
    assert machine.git("fsck", "--strict", "--no-dangling", **options) == ""


def make_conflict(machine):
    machine.git("switch", "-q", "main")
    edit(machine, "a", 5, "clash", "Clash", env=COLLEAGUE)
    machine.git("switch", "-q", "topic")


RESOLVE = "git checkout -q --ours a; echo resolved >> a; git add a"


@pytest.mark.root_too
@pytest.mark.parametrize("end", ["git commit -qm Merge", "true"])
def test_a_merge_keeps_both_parents(machine, parted, end):
    make_conflict(machine)
    parents = ids(machine, "topic", "main")
    applied(machine, f"! git merge -q main; {RESOLVE}; {end}")
    assert log(machine, "%P", "-1") == [" ".join(parents)]
    assert (parted / "a").read_text().endswith("resolved\n")
    assert machine.git("merge", "main") == "Already up to date."
    assert_clean(machine)


def test_a_rebase_gives_each_commit_once_with_its_author(machine, parted):
    before = refs(machine)
    old, main = ids(machine, "topic", "main")
    result = applied(machine, f"git rebase -q main; {ONE}", *REWRITE)
    assert log(machine, "%s %an %ad", "--date=raw", "-2", "HEAD~") == [
        "Mine Developer 1500000000 -0500", "Theirs Colleague 1600000000 +0200"]
    assert ids(machine, "HEAD~2") == [main] and log(machine, "%an", "-1") == ["Chock agent"]
    saved = re.search(r"reset --keep (\S+)", result.stderr)[1]
    assert ids(machine, saved) == [old]
    [move] = machine.events("apply")[0]["refs"]
    assert move == {"repository": "", "name": "refs/heads/topic", "old": old, "rewrites": True,
                    "new": ids(machine, "HEAD")[0]}
    assert_clean(machine)
    undo(machine, result)
    assert refs(machine) == before


def test_a_rewrite_is_its_own_decision(machine, parted):
    old = ids(machine, "topic")
    result = applied(machine, "git rebase -q main")
    assert "workspace.rewrite" in result.stderr and ids(machine, "topic") == old
    assert machine.events("apply.end")[0]["result"] == "ref"
    worker = last_id(machine)
    machine.run("chock", "apply", worker, "--yes", "--policy-rule", "workspace.rewrite=deny")
    assert ids(machine, "topic") == old
    terminal = Terminal(machine, "chock", "apply", worker)
    terminal.expect("topic: REWRITTEN")
    terminal.answer("y")
    terminal.expect("rewriting topic")
    terminal.answer("y")
    terminal.wait()
    assert ids(machine, "topic~") == ids(machine, "main")


@pytest.mark.parametrize("change", ["echo evil >> a", "sed -i 's/^mine/ mine/' a",
                                    "sed -i 's/^mine/line 5/; s/^line 15/mine/' a"])
def test_an_author_is_kept_only_for_the_same_change(machine, parted, change):
    result = applied(machine, f"{change}; git commit -qa --amend --no-edit", *REWRITE)
    assert "the agent becomes the author of 1 commit" in result.stderr
    assert log(machine, "%s %an", "-1") == ["Mine Chock agent"]


@pytest.mark.parametrize("switch, branch, base", [("topic", "topic", "topic"),
                                                  ("-c feat/x", "feat/x", "main")])
@pytest.mark.parametrize("end", ["echo 2 > two", "echo 2 > two; git add two; git commit -qm Two; "
                                                 "git switch -q main"])
def test_work_lands_on_the_branch_where_it_was_done(machine, parted, switch, branch, base, end):
    machine.git("switch", "-q", "main")
    before = refs(machine)
    main, start = ids(machine, "main", base)
    result = applied(machine, f"git switch -q {switch}; {ONE}; {end}")
    assert ids(machine, "main", f"{branch}~2") == [main, start]
    assert machine.git("diff", "--name-only", start, branch).split() == ["one", "two"]
    assert machine.git("symbolic-ref", "HEAD") == "refs/heads/main" and kept(machine) == []
    assert_clean(machine)
    undo(machine, result)
    assert refs(machine) == before


def test_only_looking_at_another_branch_is_no_work(machine, parted):
    assert inside(machine, "git switch -q main", *ALLOW).stderr == "" and kept(machine) == []


def test_an_included_file_does_not_bring_another_branchs_files(machine, parted):
    write_files(parted, {".git/info/exclude": "plan\n"})
    inside(machine, "git switch -q main; echo plan > plan")
    machine.run("chock", "apply", "last", "--yes", "--include", "plan")
    assert (parted / "plan").exists()
    assert_clean(machine)


@pytest.mark.parametrize("script, history", [
    ("git commit -q --amend -m Reworded", ["Reworded Developer"]),
    (f"{ONE}; git reset -q --soft HEAD~2; git commit -qm Both", ["Both Chock agent"]),
    ("git commit -q --allow-empty -m Empty", ["Empty Chock agent", "Mine Developer"]),
    ("git cherry-pick main", ["Theirs Colleague", "Mine Developer"]),
    ("git reset -q --hard HEAD~", []),
])
def test_history_is_edited_as_it_was_inside(machine, parted, script, history):
    applied(machine, script, *REWRITE)
    assert log(machine, "%s %an") == [*history, "Start Developer"]
    assert_clean(machine)


def test_tags(machine, parted):
    machine.git("tag", "old")
    before = refs(machine)
    result = applied(machine, f"git tag plain main; {ONE}; git tag -am 'Release 1' v1; "
                              "git tag -f old", *REWRITE)
    assert ids(machine, "plain", "v1^{commit}", "old") == ids(machine, "main", "HEAD", "HEAD")
    assert machine.git("tag", "-l", "--format=%(taggername) %(subject)", "v1") == (
        "Chock agent Release 1")
    assert "workspace.rewrite" in [event["action"] for event in machine.events("decision")]
    assert_clean(machine)
    undo(machine, result)
    assert refs(machine) == before


@pytest.mark.parametrize("detached", [False, True])
def test_a_detached_head(machine, parted, detached):
    start = ids(machine, "HEAD")
    if detached:
        machine.git("switch", "-q", "--detach")
    applied(machine, f"git switch -q --detach; {ONE}")
    ref = f"refs/chock/{last_id(machine)}"
    assert ids(machine, "topic", f"{ref}~") == start * 2
    assert ids(machine, "HEAD") == (ids(machine, ref) if detached else start)
    assert_clean(machine)


@pytest.mark.parametrize("ignored", ["", ".claude/\n"])
def test_a_worktree_made_inside(machine, ignored):
    project = machine.project({".gitignore": ignored, "a": "a\n", "b": "b\n"})
    write_files(project, {"a": "mine\n"})
    applied(machine, "git worktree add -q -b worktree-fix .claude/worktrees/fix; "
                     f"cd .claude/worktrees/fix; {ONE}; echo agent > a; rm b; echo 2 > two")
    assert log(machine, "%an", "main..worktree-fix") == ["Chock agent"] * 2
    assert machine.git("diff", "--name-status", "main", "worktree-fix").split() == (
        "M a D b A one A two".split())
    assert machine.git("status", "--short") == "M a" and kept(machine) == []


@pytest.mark.root_too
@pytest.mark.parametrize("detached", [False, True])
def test_work_in_a_submodule(machine, detached):
    machine.project()
    library = add_submodule(machine, {"code": "1\n"}, "vendor/library")
    if detached:
        machine.git("switch", "-q", "--detach", cwd=library)
    before = refs(machine), ids(machine, "HEAD", cwd=library)
    result = applied(machine, f"(cd vendor/library; {ONE}); git commit -qam Bump; "
                              "echo 2 > vendor/library/code")
    assert ids(machine, "HEAD:vendor/library", "HEAD~:vendor/library") == ids(
        machine, "HEAD", "HEAD~", cwd=library)
    assert (library / "code").read_text() == "2\n" and kept(machine) == []
    assert log(machine, "%s", "-1", "HEAD~", cwd=library) == ["One"]
    assert_clean(machine)
    assert_clean(machine, cwd=library)
    undo(machine, result)
    assert (refs(machine), ids(machine, "HEAD", cwd=library)) == before


def test_work_in_a_nested_repository(machine):
    project = machine.project()
    nested = machine.project({"code": "1\n"}, name="project/nested")
    machine.cwd = project
    inside(machine, f"cd nested; {ONE}; echo 2 > code")
    assert "+++ b/nested/code" in machine.run("chock", "diff", "last").stdout
    machine.run("chock", "apply", "last", "--yes")
    assert len(log(machine, "%s", cwd=nested)) == 3 and log(machine, "%s") == ["Start"]
    assert_clean(machine, cwd=nested)
    inside(machine, "echo 3 > nested/code")
    machine.run("chock", "apply", "last", "--yes", "--worktree")
    assert machine.git("status", "--short", cwd=nested) == "M code"


@pytest.mark.parametrize("begin, end", [("merge", "git commit -qm Merge"),
                                        ("rebase", "GIT_EDITOR=true git rebase --continue")])
def test_the_developers_merge_or_rebase_is_finished(machine, parted, begin, end):
    edit(machine, "b", 1, "second", "Second")
    make_conflict(machine)
    topic, main = ids(machine, "topic", "main")
    machine.run("git", begin, "main", status=1)
    write_files(parted, {"draft": "mine\n"})
    applied(machine, f"{RESOLVE}; {end}", *REWRITE)
    assert machine.git("status", "--short", "--branch") == "## topic\n?? draft"
    assert not (parted / ".git/MERGE_HEAD").exists() and not (parted / ".git/rebase-merge").exists()
    assert (parted / "a").read_text().endswith("resolved\n")
    assert "second" in (parted / "b").read_text()
    if begin == "merge":
        assert ids(machine, "HEAD^1", "HEAD^2") == [topic, main]
    else:
        assert ids(machine, "HEAD~2") == [main] and log(machine, "%an", "-1") == ["Developer"]


def test_conflicts_that_are_only_resolved_leave_the_merge_to_the_developer(machine, parted):
    make_conflict(machine)
    machine.run("git", "merge", "main", status=1)
    before = refs(machine)
    applied(machine, "echo resolved > a")
    assert (parted / "a").read_text() == "resolved\n" and refs(machine) == before
    assert (parted / ".git/MERGE_HEAD").exists()


def test_commit_my_changes(machine, parted):
    edit(machine, "a", 1, "first")
    edit(machine, "a", 20, "second")
    write_files(parted, {"new": "new\n", "draft": "draft\n"})
    machine.git("rm", "-q", "b")
    mine = (parted / "a").read_text()
    result = applied(machine, r"printf 'y\nn\n' | git add -p a; git add new; git commit -qm First; "
                              "git commit -qam Second; echo agent >> a")
    assert log(machine, "%an", "-3") == ["Chock agent", "Developer", "Developer"]
    assert machine.git("diff", "--numstat", "HEAD~2", "HEAD~").split() == ["1", "1", "a"]
    assert machine.git("status", "--short") == "?? draft" and kept(machine) == []
    assert (parted / "a").read_text() == mine + "agent\n"
    undo(machine, result)
    assert log(machine, "%s", "-1") == ["Mine"] and (parted / "a").read_text().startswith(mine)


@pytest.mark.parametrize("script, words", [
    ("echo x >> a; git stash -q", "stash"),
    ("git branch -qD main", "the deletion of the branch main"),
    ("git notes add -m Note", "git notes"),
    ("GIT_SEQUENCE_EDITOR='sed -i s/^pick/edit/' git rebase -qi main 2>&1", "unfinished rebase"),
    ("git update-ref refs/pull/1 HEAD", "neither a branch nor a tag"),
])
def test_what_does_not_come_back_is_named_and_kept(machine, parted, script, words):
    assert words in inside(machine, script, *ALLOW, *REWRITE).stderr
    assert words in machine.run("chock", "diff", "last", "--stat").stdout


@pytest.mark.parametrize("ref", [
    "tags/main", "tags/MAIN", "heads/origin/main", "heads/origin/next", "heads/origin",
    "heads/HEAD", "tags/FETCH_HEAD", "heads/refs/heads/x", "heads/tags/v1", "heads/v1",
    "heads/-f", "heads/a\\$b", "heads/a\u202eb", "tags/$(git rev-parse --short main)",
    "heads/chock/x",
])
def test_a_name_cannot_shadow_another(machine, parted, ref):
    machine.git("tag", "v1")
    machine.git("remote", "add", "origin", "../nowhere")
    machine.git("update-ref", "refs/remotes/origin/main", "main")
    assert "whose name" in inside(machine, f'git update-ref "refs/{ref}" HEAD', *ALLOW).stderr


def test_fetched_commits_keep_their_ids_once_the_developer_has_them(machine, parted):
    machine.git("clone", "-q", "-b", "main", ".", "../upstream")
    upstream = machine.home / "upstream"
    write_files(upstream, {"new": "new\n"})
    commit(machine, "Upstream", cwd=upstream, env=COLLEAGUE)
    machine.git("tag", "-am", "Theirs", "v2", cwd=upstream)
    machine.git("bundle", "create", "-q", parted / "up.bundle", "main", "v2", cwd=upstream)
    inside(machine, "git fetch -q up.bundle main:refs/remotes/up/main; git merge -qm Merge up/main")
    assert "fetching them first" in machine.run("chock", "diff", "last", "--stat").stdout
    machine.git("fetch", "-q", "up.bundle", "main:refs/remotes/up/main")
    machine.run("chock", "apply", "last", "--yes")
    assert ids(machine, "HEAD^2") == ids(machine, "HEAD", cwd=upstream) and kept(machine) == []


@pytest.mark.parametrize("script", [f"{ONE}; echo agent >> a",
                                    f"git merge -qm Merge main; {ONE}; echo agent >> a"])
def test_work_is_replayed_on_a_branch_that_has_moved(machine, parted, script):
    inside(machine, script)
    edit(machine, "a", 1, "later", "Later")
    later = ids(machine, "HEAD")
    untouched(machine, "chock", "diff", "last", "--stat")
    machine.run("chock", "apply", "last", "--yes")
    assert log(machine, "%H", "--first-parent")[-3:-2] == later
    text = (parted / "a").read_text()
    assert "later" in text and text.endswith("agent\n")
    assert ("theirs" in text) == ("merge" in script)
    assert machine.events("decision")[0]["binds"]["trees"][-1:] == ids(machine, "HEAD^{tree}")
    assert_clean(machine)


EDITS = "sed -i 's/^line 1$/first/' a; git commit -qam Edit; "


@pytest.mark.parametrize("script, meanwhile", [
    (EDITS + "echo second >> a", "git mv a c; sed -i 's/^line 9$/later/' c"),
    (EDITS + "git mv a c; git commit -qm Move; echo second >> c", "sed -i 's/^line 9$/later/' a"),
    (EDITS + "echo second >> a; mv a c", "sed -i 's/^line 9$/later/' a"),
    (EDITS + "echo second >> a; mv a c", "git mv a c; sed -i 's/^line 9$/later/' c"),
])
def test_a_replay_follows_a_rename_on_either_side(machine, parted, script, meanwhile):
    inside(machine, script)
    machine.run("sh", "-ec", meanwhile)
    commit(machine, "Later")
    summary = untouched(machine, "chock", "diff", "last", "--stat").stdout
    assert ("new name:\n  a => c" in summary) == ("mv" in meanwhile)
    machine.run("chock", "apply", "last", "--yes")
    assert (parted / "c").read_text() == LINES.replace("line 1\n", "first\n").replace(
        "line 5", "mine").replace("line 9", "later") + "second\n"
    assert machine.git("ls-files").split() == ["README", "b", "c"] and kept(machine) == []
    assert_clean(machine)


def test_a_replay_makes_the_trees_that_git_would(machine, parted):
    deep = "d/" * 40
    write_files(parted, {name: "old\n" for name in (
        "x/1", "x.y", "x0", "file", "only/one", "new\nline/1", "new\nline/2", deep + "1")})
    commit(machine)
    script = (f"rm -r x file only; echo 1 > x; mkdir file x-z; echo 2 > file/in; echo 3 > x-z/in; "
              f"echo 4 > 'new\nline/1'; echo 5 > {deep}2; chmod +x x0; ln -s x link; "
              "git add -A; git commit -qm Shapes")
    inside(machine, script)
    edit(machine, "b", 1, "later", "Later")
    machine.run("sh", "-ec", f"git switch -qc expected; {script}; git switch -q topic")
    machine.run("chock", "apply", "last", "--yes")
    assert ids(machine, "HEAD^{tree}") == ids(machine, "expected^{tree}")
    assert_clean(machine)


def test_a_commit_that_the_developer_dropped_stays_dropped(machine, parted):
    inside(machine, ONE)
    machine.git("reset", "-q", "--hard", "HEAD~")
    machine.run("chock", "apply", "last", "--yes")
    assert log(machine, "%s") == ["One", "Start"] and "mine" not in (parted / "a").read_text()


@pytest.mark.parametrize("script, meanwhile", [
    ("echo agent > a", "echo mine > a"),
    ("echo agent >> a", "git mv a Makefile"),
    ("echo agent >> a", "mkdir inner; git mv a inner/chock.zon"),
    ("echo agent >> a; echo agent > c", "git mv a c"),
    ("git mv a c", "git mv a d"),
    ("git rm -q a", "git mv a d"),
    ("git mv a c", "git rm -q a"),
    ("mkdir new; echo agent > new/file", "echo mine > new"),
    ("git commit -q --amend -m Reworded", "echo mine > new"),
])
def test_work_that_does_not_replay_stays_at_the_ref(machine, parted, script, meanwhile):
    inside(machine, script)
    machine.run("sh", "-ec", meanwhile)
    commit(machine)
    head = ids(machine, "HEAD")
    assert "has moved" in machine.run("chock", "apply", "last", "--yes").stderr
    assert ids(machine, "HEAD") == head and len(kept(machine)) == 1


def test_a_branch_that_moves_during_the_question_is_asked_about_again(machine, parted):
    terminal = Terminal(machine, "chock", "exec", "--", "sh", "-ec", ONE)
    terminal.expect("workspace.apply")
    edit(machine, "b", 1, "later", "Later")
    terminal.answer("y")
    terminal.expect("on top of what you have committed since")
    terminal.answer("y")
    terminal.wait()
    assert log(machine, "%s", "-2") == ["One", "Later"]


@pytest.mark.parametrize("moved", [False, True])
def test_a_second_apply_holds_only_what_is_new(machine, parted, moved):
    inside(machine, f"{ONE}; echo 1 > gone; echo 1 > stays; echo agent >> a; "
                    "git notes add -m 'Keeps the copy'")
    worker = last_id(machine)
    if moved:
        edit(machine, "a", 1, "later", "Later")
    machine.run("chock", "apply", worker, "--yes")
    first, = ids(machine, "HEAD")
    machine.run("chock", "apply", worker, "--yes")
    assert ids(machine, "HEAD") == [first] and machine.run("chock", "diff", worker).stdout == ""

    # The session goes on: it commits one file that has landed, with more, and removes another.
    copy, = machine.home.glob(".local/state/chock/workspaces/*/work/*/tree")
    machine.run("sh", "-ec", "echo more >> a; git commit -qm More a; rm gone", cwd=copy,
                env={"GIT_ALTERNATE_OBJECT_DIRECTORIES": str(copy.parent / "objects/0")})
    machine.run("chock", "apply", worker, "--yes")
    assert ids(machine, "HEAD~2") == [first]
    assert machine.git("log", "--format=", "--numstat", f"{first}..").split() == (
        "0 1 gone 1 0 a".split())
    assert ("later" in (parted / "a").read_text()) == moved
    assert_clean(machine)


def test_a_repository_with_sha256(machine):
    machine.env["GIT_DEFAULT_HASH"] = "sha256"
    machine.project()
    library = add_submodule(machine, {"code": "1\n"})
    applied(machine, f"git switch -q --orphan fresh; {ONE}; git switch -q main; "
                     "git merge -q --allow-unrelated-histories -m Merge fresh; "
                     "git tag -am Tag v1; echo 2 > library/code")
    assert ids(machine, "HEAD:library") == ids(machine, "HEAD", cwd=library)
    assert ids(machine, "v1^2") == ids(machine, "fresh") and len(ids(machine, "v1")[0]) == 64
    assert_clean(machine)


def test_squash_mode_keeps_merges_and_other_authors(machine, parted):
    write_files(parted, {"chock.zon": ".{ .apply = .{ .mode = .squash } }"})
    commit(machine, "Policy")
    applied(machine, f"{ONE}; echo 2 >> one; git commit -qam Two; git merge -qm Merge main; "
                     "echo 3 >> one; git commit -qam Three; echo 4 >> one")
    assert log(machine, "%s", "--first-parent", "-4") == ["Three", "Merge", "One", "Policy"]
    assert ids(machine, "HEAD~^2") == ids(machine, "main")
    assert (parted / "one").read_text() == "1\n2\n3\n4\n"


def test_more_commits_than_the_limit_come_back_as_one(machine, parted):
    stream = r"commit refs/heads/topic\ncommitter A <a@example.com> 1 +0000\ndata 1\nx\n"
    result = applied(machine, f"""
        {{ printf 'reset refs/heads/topic\\nfrom %s\\n' $(git rev-parse HEAD)
          for n in $(seq 1001); do printf '{stream}M 644 inline n\\ndata 4\\n%04d\\n' $n; done
        }} | git fast-import --quiet; git reset -q --hard""")
    assert log(machine, "%s", "-1", "HEAD~") == ["Mine"] and (parted / "n").read_text() == "1001"
    assert "more than 1000 commits" in result.stderr


def test_the_approval_shows_all_that_lands(machine, parted):
    inside(machine, "git switch -qc side; echo secret-$((6 * 7)) > passing; git add passing; "
                    "git commit -qm Add; git rm -q passing; echo x > Makefile; git add Makefile; "
                    "git commit -qm Remove; git switch -q topic; git merge -q -s ours -m Drop main")
    summary = machine.run("chock", "diff", "last", "--stat").stdout
    for words in ("side: new", "topic: 1 commit of the session's, 1 commit that you already have",
                  "[merge] Drop", 'What the merge "Drop" changes beyond its parents:\n  a |',
                  "Files on side", "! Makefile runs", "on the way:\n  passing"):
        assert words in summary
    diff = machine.run("chock", "diff", "last", "--commits").stdout
    assert "+secret-42" in diff and "-theirs" in diff
    assert "--commits" in machine.run("chock", "diff", "last").stderr


def test_the_approval_shows_whole_messages(machine, parted):
    inside(machine, "git commit -q --allow-empty -m Subject -m 'In the body'; "
                    "git tag -a -m Subject -m 'In the tag' v1")
    diff = machine.run("chock", "diff", "last", "--commits").stdout
    assert "In the body" in diff and "In the tag" in diff


def test_the_working_files_do_not_stand_in_for_a_commit_that_differs(machine, parted):
    machine.git("switch", "-q", "--detach")
    edit(machine, "b", 1, "draft")
    inside(machine, "echo unseen >> b; git commit -qam Add; sed -i s/unseen/harmless/ b; "
                    "git rev-parse main main > .git/MERGE_HEAD")
    assert "+unseen" in machine.run("chock", "diff", "last", "--commits").stdout


def test_the_approval_shows_what_replaces_a_file_that_the_copy_lacks(machine):
    machine.project({"a": "old\n"})
    write_files(machine.cwd, {"a": "new\n"})
    commit(machine)
    machine.git("config", "uploadpack.allowFilter", "true")
    machine.git("clone", "-q", "--filter=blob:none", f"file://{machine.cwd}", "../clone")
    machine.cwd = machine.home / "clone"
    inside(machine, """tree=$({ git ls-tree HEAD~ README
        printf '100644 blob %s\\ta\\n' $(echo unseen | git hash-object -w --stdin); } | git mktree)
        git branch side $(git commit-tree -m X -p HEAD~ $tree)""")
    assert "+unseen" in machine.run("chock", "diff", "last", "--commits").stdout


def test_a_picked_commit_does_not_take_the_developers_lines(machine, parted):
    edit(machine, "a", 20, "draft")
    applied(machine, "echo 1 > one; git add -A; git commit -qm One; git cherry-pick main")
    assert log(machine, "%s %an", "-2") == ["Theirs Colleague", "One Chock agent"]
    assert "draft" not in machine.git("show", "HEAD:a") and "draft" in (parted / "a").read_text()
