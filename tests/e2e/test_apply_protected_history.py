"""The developer's own change to a protected path may come in. The agent's never does."""

import pytest

from support.machine import write_files
from support.project import ALLOW, add_submodule, applied, commit, inside, kept

POLICY = '.{ .deny_write = .{ "ci" }, .deny_read = .{ "key" } }\n'
REWRITE = ("--policy-rule", "workspace.rewrite=allow")

# The files are read-only or hidden, so these work on commits alone.
HELPERS = """
land() { git update-ref HEAD "$(git commit-tree -m X "$@")"; }
with() {
    GIT_INDEX_FILE=/tmp/index git read-tree "$1"
    GIT_INDEX_FILE=/tmp/index git update-index --add --cacheinfo "100644,$3,$2"
    GIT_INDEX_FILE=/tmp/index git write-tree --missing-ok
}
"""


@pytest.fixture(params=["ci/job", "key"])
def path(request, machine):
    """The path had three versions: `old`, the one on topic, and a later one on main."""
    project = machine.project({"chock.zon": POLICY, "ci/job": "old\n", "key": "old secret\n"})
    machine.git("tag", "old")
    write_files(project, {request.param: "middle secret\n"})
    commit(machine, "Tighten")
    machine.git("branch", "topic")
    write_files(project, {request.param: "late secret\n", "other": "1\n"})
    commit(machine, "Later")
    machine.git("switch", "-q", "topic")
    write_files(project, {"mine": "1\n"})
    commit(machine, "Mine")
    return request.param


@pytest.mark.parametrize("script", [
    "land -p HEAD -p main $(with main mine $(git rev-parse HEAD:mine)); git checkout -q HEAD other",
    "land -p main $(with main mine $(git rev-parse HEAD:mine)); git checkout -q HEAD other",
])
def test_the_developers_change_comes_in(machine, path, script):
    inside(machine, HELPERS + script)
    shown = machine.run("chock", "diff", "last", "--commits").stdout
    assert ("late secret" in shown) == (path != "key")
    machine.run("chock", "apply", "last", "--yes")
    assert (machine.cwd / path).read_text() == "late secret\n" and kept(machine) == []
    assert machine.git("status", "--short") == "" and machine.git("rev-list", "HEAD..main") == ""


@pytest.mark.parametrize("script", [
    pytest.param("land -p HEAD -p main HEAD^{tree}", id="a merge that drops it"),
    pytest.param("land -p HEAD -p main $(with main $P $(echo evil | git hash-object -w --stdin))",
                 id="a resolution"),
    pytest.param("land -p old -p HEAD $(with HEAD $P $(git rev-parse old:$P))", id="a parent"),
    pytest.param("git update-ref HEAD old", id="a reset"),
    pytest.param("land -p old $(with old mine $(git rev-parse HEAD:mine))", id="an old base"),
    pytest.param("git update-ref refs/heads/main HEAD", id="another branch"),
    pytest.param("git tag -f old HEAD~; git update-ref refs/heads/main main~", id="a tag too"),
])
def test_the_agent_cannot_change_or_revert_it(machine, path, script):
    result = inside(machine, f"{HELPERS} P={path}; {script}", *ALLOW, *REWRITE)
    assert f"it changes {path}" in result.stderr
    assert machine.events("apply")[0]["result"] == "refused"


def test_an_old_change_cannot_be_picked_again(machine):
    project = machine.project({"chock.zon": POLICY, "ci/job": "strict\n"})
    write_files(project, {"ci/job": "loose\n"})
    commit(machine, "Loosen")
    machine.git("revert", "--no-edit", "HEAD")
    pick = ("export GIT_AUTHOR_NAME=Developer GIT_AUTHOR_EMAIL=$(git log -1 --format=%ae HEAD~) "
            "GIT_AUTHOR_DATE=$(git log -1 --format=%aI HEAD~); ")
    for script in ("land -p HEAD HEAD~^{tree}",
                   "land -p HEAD -p $(git commit-tree -m X -p HEAD~2 HEAD~^{tree}) HEAD~^{tree}"):
        assert "deny_write" in inside(machine, HELPERS + pick + script, *ALLOW).stderr


@pytest.mark.parametrize("command", ["merge -m Merge", "rebase"])
def test_git_itself_brings_in_a_new_protected_file(machine, command):
    project = machine.project({"chock.zon": POLICY})
    machine.git("branch", "topic")
    write_files(project, {"ci/job": "new\n"})
    commit(machine, "Later")
    machine.git("switch", "-q", "topic")
    write_files(project, {"mine": "1\n"})
    commit(machine, "Mine")
    applied(machine, f"git {command} main; echo 1 > one", *REWRITE)
    assert (project / "ci/job").read_text() == "new\n"
    assert machine.git("diff", "--name-only", "main").split() == ["mine", "one"]


def test_a_merge_cannot_put_hidden_contents_back_at_an_open_path(machine):
    project = machine.project({"chock.zon": POLICY, "key": "secret\n"})
    write_files(project, {"open": "secret\n"})
    commit(machine, "Slip")
    machine.git("revert", "--no-edit", "HEAD")
    script = "land -p HEAD -p HEAD~ $(with HEAD open $(git rev-parse HEAD:key))"
    assert "it would replace open" in inside(machine, HELPERS + script, *ALLOW).stderr


POINT = "point() { git update-index --add --cacheinfo 160000,$1,library; git commit -qm Point; }; "


@pytest.fixture
def library(machine):
    """It is at the second of three versions of a protected file."""
    machine.project({"chock.zon": '.{ .deny_write = .{ "library/ci" } }\n'})
    library = add_submodule(machine, {"ci": "loose\n"})
    for name, files in {"strict": {"ci": "strict\n"}, "same": {"code": "1\n"},
                        "later": {"ci": "later\n"}}.items():
        write_files(library, files)
        commit(machine, name, cwd=library)
        machine.git("tag", name, cwd=library)
    machine.git("reset", "-q", "--hard", "same", cwd=library)
    commit(machine, "Tighten")
    return library


@pytest.mark.parametrize("script", [
    "point $(git -C library rev-parse strict~)",
    "git -C library branch side $(git -C library commit-tree -m X -p strict~ strict~^{tree}); "
    "point $(git -C library rev-parse side)",
    "git rm -q --cached library; git commit -qm Gone",
], ids=["an old commit", "a commit on an old one", "a removal"])
def test_a_submodules_pointer_cannot_revert_it(machine, library, script):
    assert "it changes library/ci" in inside(machine, POINT + script, *ALLOW).stderr


@pytest.mark.parametrize("name", ["strict", "later"])
def test_a_submodules_pointer_goes_forward_or_leaves_it_alone(machine, library, name):
    applied(machine, f"{POINT} point $(git -C library rev-parse {name})")
    assert machine.git("rev-parse", "HEAD:library") == machine.git("rev-parse", name, cwd=library)


@pytest.mark.parametrize("name", ["choc\u212a.zon", "cho\u200cck.zon", "pa\u00df", "pa\u017fs",
                                  "\ufb01le", "\u00fcber"])
def test_a_name_that_folds_to_a_protected_one_is_protected(machine, name):
    machine.project({"chock.zon": '.{ .deny_write = .{ "pass", "file", "\u00dcber" } }\n'})
    assert "deny_write" in inside(machine, f"echo x > {name}", *ALLOW).stderr
