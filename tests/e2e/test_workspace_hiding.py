"""deny_read: a canary must not be readable by any name, or out of any git object."""

import os

import pytest

from support.machine import write_files
from support.project import add_submodule, applied, commit, inside, zon

SECRET = "CANARY-7f3a\n"
SEARCH = """
grep -Rsah CANARY . /run/chock-history || true
for git in $(find . -name .git); do
    git --git-dir="$git" --no-replace-objects cat-file --batch-all-objects --batch
done
"""


def deny(*patterns):
    return {"chock.zon": zon(deny_read=patterns)}


def assert_hidden(machine, *flags):
    seen = inside(machine, SEARCH, *flags).stdout
    assert "A project." in seen and "CANARY" not in seen


@pytest.mark.root_too
@pytest.mark.parametrize("flags", [(), ("--clean",)])
def test_tracked(machine, flags):
    machine.project({**deny("deploy/prod.key"), "deploy/prod.key": SECRET, "deploy/run": "r\n"})
    assert_hidden(machine, *flags)
    result = inside(machine, "git status --short; git log --format=%s; mv deploy d; ls d", *flags)
    assert result.stdout == "Start\nrun\n"


@pytest.mark.root_too
def test_leaving_out_is_no_deletion(machine):
    project = machine.project({**deny("deploy/prod.key"), "deploy/prod.key": SECRET})
    start = machine.git("rev-parse", "HEAD")
    applied(machine, "echo more >> README; git add -A; git commit -qm More")
    assert machine.git("diff", "--name-status", start, "HEAD") == "M\tREADME"
    assert machine.git("rev-parse", "HEAD~") == start
    assert (project / "deploy/prod.key").read_text() == SECRET


@pytest.mark.parametrize("script", [
    "true",
    "git add key",
    "git add key; git reset -q",
    "git add key; git stash -q",
    "git stash -qu; git gc -q",
    "git add key; git commit -qm Oops; git reset -q --hard HEAD~",
    "git add key; git commit -qm Oops; git rm -q key; git commit -qm Fix",
    "git switch -qc side; git add key; git commit -qm Oops; git switch -q main",
    "git add key; git commit -qm Oops; git tag -am T t; git reset -q --hard HEAD~",
    "mv key old; git add old; mv old key",
    "mv key old; git add old; git commit -qm Old; mv old key",
    "mv key old; git add old; git commit -qm Old; mv old key; git commit -qam Gone",
    "git tag blob $(git hash-object -w key)",
    "git switch -qc side; git commit -qm Side --allow-empty; git switch -q main; "
    "git merge -q --no-ff --no-commit side; git add key; git commit -qm Merge; "
    "git rm -q key; git commit -qm Fix",
])
def test_the_object_store(machine, script):
    project = machine.project(deny("key"))
    inside(machine, "true")
    write_files(project, {"key": SECRET})
    machine.run("sh", "-ec", script)
    assert_hidden(machine)


def test_history_follows_the_policy_and_a_rewrite(machine, project):
    write_files(project, {"key": SECRET})
    commit(machine)
    (project / "key").unlink()
    commit(machine)
    assert "CANARY" in inside(machine, SEARCH).stdout
    write_files(project, deny("key"))
    assert_hidden(machine)
    machine.git("reset", "-q", "HEAD~2")
    assert_hidden(machine)


@pytest.mark.parametrize("options", [(), ("--sparse-index",)])
@pytest.mark.parametrize("pattern", ["absent", "out/key"])
def test_partial_and_sparse_clones(machine, options, pattern):
    project = machine.project({**deny(pattern), "out/key": SECRET, "out/other": "o\n"})
    machine.git("config", "uploadpack.allowFilter", "true")
    machine.git("clone", "-q", "--filter=blob:none", "--sparse", f"file://{project}", "../clone")
    machine.cwd = machine.home / "clone"
    machine.git("sparse-checkout", "set", *options, "none")
    write_files(machine.cwd, {".env": SECRET + "more"})
    result = applied(machine, f"{SEARCH} echo more >> README")
    assert "CANARY" not in result.stdout
    assert machine.git("show", "--format=", "--name-status") == "M\tREADME", result.stderr


def test_submodule(machine):
    machine.project(deny("library/key"))
    add_submodule(machine, {"key": SECRET})
    assert_hidden(machine)
    applied(machine, "echo more >> README; git commit -qam More")
    assert machine.git("show", "--format=", "--name-only") == "README"


@pytest.mark.root_too
def test_links(machine):
    project = machine.project({**deny("key", "alias", "deploy/token", "vault"),
                               ".gitignore": "build/\n"})
    write_files(project, {name: SECRET for name in ("key", "real", "infra/token", "vault/deep/a")})
    (project / "build").mkdir()
    (project / "soft").symlink_to("key")
    (project / "absolute").symlink_to(project / "key")
    (project / "alias").symlink_to("real")
    (project / "deploy").symlink_to("infra")
    os.link(project / "key", project / "hard")
    os.link(project / "vault/deep/a", project / "build/hard")
    assert_hidden(machine)


@pytest.mark.root_too
def test_inside_ignored_directories(machine):
    project = machine.project({**deny("**/*.pem", "build/keys"), ".gitignore": "build/\n"})
    write_files(project, {"build/a/b/c.pem": SECRET, "build/keys/k": SECRET, "build/.env": SECRET,
                          "build/clone/.git/config": SECRET, "build/a/open": "open\n"})
    assert_hidden(machine)
    result = inside(machine, "mv build/a build/moved; mkdir build/keys; grep -r . build")
    assert result.stdout == "build/moved/open:open\n"


def test_untracked_env_files_are_hidden_by_default(machine):
    project = machine.project({".env.example": "NAME=\n"})
    write_files(project, {".env": SECRET, "web/.env.local": SECRET, "py/.env/bin/x": "venv\n",
                          ".env.test": "NAME=\n"})
    machine.run("sh", "-ec", "git add .env; git reset -q")
    assert_hidden(machine)
    assert inside(machine, "cat .env.example py/.env/bin/x").stdout == "NAME=\nvenv\n"


def test_without_git(machine):
    machine.project({**deny("key"), "key": SECRET, ".env": SECRET}, git=False)
    assert inside(machine, "ls -A").stdout.split() == ["README", "chock.zon"]
    inside(machine, "echo mine > key")
    assert "CANARY" not in machine.run("chock", "diff", "last").stdout
    assert "deny_read" in machine.run("chock", "apply", "last", "--yes", status=3).stderr


@pytest.mark.parametrize("ignored", ["", "trees/\n"])
def test_another_checkout_inside_the_project(machine, ignored):
    machine.project({"chock.zon": '.{ .deny_read = .{ "deploy/key" } }', ".gitignore": ignored,
                     "deploy/key": "canary\n"})
    machine.git("worktree", "add", "-q", "trees/feature")
    seen = inside(machine, "cd trees/feature; cat README deploy/key || git log -p || true").stdout
    assert "A project." in seen and "canary" not in seen


@pytest.mark.parametrize("pattern, links, read", [
    ("build/current/key", {"build/current": "real"}, "build/current/key"),
    ("a/b/c/d/key", {"a": "1", "1/b": "../2", "2/c": "../3", "3/d": "../build/real"},
     "a/b/c/d/key"),
    ("*/loop/**/k*", {"1/loop": "../2", "2/back": "..", "2/on": "../build"}, "1/loop/on/real/key"),
    ("**/vault/key", {"1/vault": "../build/real"}, "1/vault/key"),
], ids=["in an ignored directory", "four in a row", "in a circle", "at any depth"])
def test_a_pattern_through_linked_directories(machine, pattern, links, read):
    project = machine.project({**deny(pattern), ".gitignore": "build\n"})
    write_files(project, {"build/real/key": SECRET, "build/real/other": "shown\n",
                          **{f"{number}/file": "" for number in "123"}})
    for link, target in links.items():
        (project / link).symlink_to(target)
    assert (project / read).read_text() == SECRET
    seen = inside(machine, f"cat {read} build/real/key build/real/other || true").stdout
    assert seen == "shown\n"


def test_a_link_in_another_checkout(machine):
    project = machine.project({**deny("deploy/key"), "infra/key": SECRET})
    (project / "deploy").symlink_to("infra")
    commit(machine)
    machine.git("worktree", "add", "-q", "trees/feature")
    assert_hidden(machine)


def test_a_deleted_file_that_a_pattern_reaches_through_a_link(machine):
    project = machine.project({**deny("deploy/*.pem"), "infra/old.pem": SECRET, "infra/run": ""})
    (project / "deploy").symlink_to("infra")
    (project / "infra/old.pem").unlink()
    commit(machine)
    assert_hidden(machine)
