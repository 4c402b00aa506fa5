"""Work that must not land, and things in it that must not run."""

import pytest

from support.machine import write_files
from support.project import ALLOW, applied, commit, inside, kept, untouched

POLICY = '.{ .deny_write = .{ "ci/jobs" }, .deny_read = .{ "deploy/key" } }\n'

# Commits a file at any path with git's lowest commands, and then a commit that removes it again.
SMUGGLE = """
smuggle() {
    entry="100644 blob $(echo x | git hash-object -w --stdin)"
    path=$1
    while [ "${path#*/}" != "$path" ]; do
        entry="040000 tree $(printf '%s\\t%s\\n' "$entry" "${path##*/}" | git mktree)"
        path=${path%/*}
    done
    tree=$({ git ls-tree HEAD; printf '%s\\t%s\\n' "$entry" "$path"; } | git mktree)
    first=$(git commit-tree -p HEAD -m Add "$tree")
    git update-ref HEAD "$(git commit-tree -p "$first" -m Remove 'HEAD^{tree}')"
}
"""


def assert_refused(machine, script, words):
    told = inside(machine, script, *ALLOW).stderr
    assert words in told and "chock apply" not in told
    assert machine.events("apply")[0]["result"] == "refused"
    for flags in ((), ("--worktree",)):
        assert words in untouched(machine, "chock", "apply", "last", "--yes", *flags,
                                  status=3).stderr
    assert len(kept(machine)) == 1


@pytest.mark.root_too
@pytest.mark.parametrize("script, words", [
    ("mkdir -p ci/jobs; echo x > ci/jobs/new", "deny_write"),
    ("mkdir -p CI/Jobs; echo x > CI/Jobs/new", "deny_write"),
    ("mkdir -p other/jobs; echo x > other/jobs/new; ln -s other ci", "deny_write"),
    ("mkdir sub; echo '.{}' > sub/chock.zon", "deny_write"),
    pytest.param(SMUGGLE + "smuggle ci/jobs/new", "deny_write", id="smuggled"),
    ("git rm -q --cached chock.zon; git commit -qm Drop", "deny_write"),
    ("mkdir -p deploy; echo x > deploy/key", "deny_read"),
    ("rmdir deploy; echo x > deploy", "deny_read"),
    ("echo x > .env", "could not see"),
])
def test_denied_paths(machine, script, words):
    project = machine.project({"chock.zon": POLICY, "deploy/key": "key\n"})
    write_files(project, {".env": "mine\n"})
    assert_refused(machine, script, words)


@pytest.mark.parametrize("path", [".git/hooks/post-merge", "a/.GIT/config", "GIT~1/config",
                                  ".git. /config", ".g\u200cit/config", "a/.git"])
def test_git_entries_in_any_commit(machine, path):
    assert_refused(machine, f"{SMUGGLE} smuggle '{path}'", ".git entry")


@pytest.mark.parametrize("git", [True, False])
def test_git_entries_in_the_working_files(machine, git):
    machine.project(git=git)
    assert_refused(machine, "mkdir .Git; echo x > .Git/config", ".git entry")


def test_a_commit_that_names_a_file_it_does_not_hold(machine):
    machine.project({"chock.zon": POLICY, "deploy/key": "key\n"})
    hidden = machine.git("rev-parse", "HEAD:deploy/key")
    assert_refused(machine, f"git update-index --add --cacheinfo 100644,{hidden},copy; "
                            "git update-ref HEAD $(git commit-tree -p HEAD -m X "
                            "$(git write-tree --missing-ok))", "does not hold")


@pytest.mark.root_too
@pytest.mark.parametrize("flags", [(), ("--worktree",)])
def test_the_host_runs_nothing_from_the_work(machine, flags, project):
    sprung = machine.root / "sprung"
    trap = f"touch {sprung}"
    filtered = "*" if flags else "README"  # A commit of a filtered file would stay at the ref.
    for key, value in [("core.hooksPath", "hooks"), ("core.fsmonitor", "hooks/post-merge"),
                       ("filter.trap.smudge", trap), ("filter.trap.required", "true"),
                       ("diff.trap.textconv", trap), ("merge.trap.driver", trap)]:
        machine.git("config", key, value)
    inside(machine, f"""
        mkdir hooks; printf '#!/bin/sh\\n{trap}\\n' > git; chmod +x git
        for hook in post-merge post-checkout post-index-change reference-transaction; do
            cp git hooks/$hook; cp git .git/hooks/$hook
        done
        printf '{filtered} filter=trap\\n* diff=trap merge=trap\\n' > .gitattributes
        git config core.fsmonitor '{trap}'; git config filter.trap.clean '{trap}'""")
    machine.run("chock", "apply", "last", "--yes", *flags, env={"PATH": f".:{machine.env['PATH']}"})
    assert (project / "hooks/post-merge").exists() and not sprung.exists()


@pytest.mark.parametrize("entry", ["direct", "through a link"])
def test_a_git_in_the_project_is_never_run(machine, entry, project):
    sprung = project.parent / "sprung"
    tools = project / "bin"
    if entry != "direct":
        (project.parent / "alias").symlink_to(project)
        tools = project.parent / "alias/bin"
    env = {"PATH": f"{tools}:{machine.env['PATH']}"}
    plant = f"mkdir bin; printf '#!/bin/sh\\ntouch {sprung}; exit 1\\n' > bin/git; chmod +x bin/git"
    for script in [plant, "echo more > more.txt"]:
        machine.run("chock", "exec", "--", "sh", "-c", script, env=env)
        machine.run("chock", "apply", "last", "--yes", env=env)
    assert (project / "bin/git").exists() and (project / "more.txt").exists()
    assert not sprung.exists()


def test_files_that_missed_the_developers_filter_are_not_integrated(machine):
    machine.project({".gitattributes": "*.secret filter=crypt\n"})
    machine.git("config", "filter.crypt.clean", "tr a-z n-za-m")
    assert "filter.crypt" in applied(machine, "echo plain > a.secret").stderr
    assert machine.git("log", "--format=%s") == "Start"


@pytest.mark.parametrize("git", [True, False])
def test_files_are_never_written_through_a_link(machine, git):
    project = machine.project(git=git)
    inside(machine, "mkdir out; echo x > out/file")
    (machine.home / "outside").mkdir()
    (project / "out").symlink_to("../outside")
    result = untouched(machine, "chock", "apply", "last", "--yes", "--worktree", status=1)
    assert "in the way" in result.stderr and not list((machine.home / "outside").iterdir())


@pytest.mark.parametrize("pattern, link", [("ci/*/jobs", "ci/linux"), ("ci/jobs", "CI")])
def test_a_link_cannot_supply_a_denied_directory(machine, pattern, link):
    machine.project({"chock.zon": f'.{{ .deny_write = .{{ "{pattern}" }} }}'})
    assert_refused(machine, f"mkdir -p $(dirname {link}); ln -s ../other {link}", "a link")


@pytest.mark.parametrize("links, target", [
    ({"ci": "middle", "middle": "shared"}, "shared/jobs"),
    ({"ci/jobs/test": "../../shared/jobs"}, "shared/jobs"),
])
def test_a_denied_path_is_not_changed_through_the_developers_link(machine, links, target):
    project = machine.project({"chock.zon": POLICY, "shared/jobs": "1\n"})
    for name, text in links.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).symlink_to(text)
    commit(machine)
    assert_refused(machine, f"! echo 2 > {target}; blob=$(echo 2 | git hash-object -w --stdin); "
                            f"git update-index --cacheinfo 100644,$blob,{target}; git commit -qm X",
                   "deny_write")


def test_a_large_file_beyond_the_limit_is_not_copied(machine):
    oid = "0" * 64
    assert_refused(machine, f"echo 'oid sha256:{oid}' > pointer; mkdir -p .git/lfs/objects/00/00; "
                            f"truncate -s 5G .git/lfs/objects/00/00/{oid}", "limit")


def test_a_few_trees_cannot_name_endless_paths(machine):
    assert_refused(machine, r"""
        entry="100644 blob $(git hash-object -w --stdin < /dev/null)"
        for level in 1 2; do
            tree=$(for n in $(seq 320); do printf '%s\t%s\n' "$entry" $n; done | git mktree)
            entry="040000 tree $tree"
        done
        tip=HEAD
        for round in 1 2 3; do
            tip=$(git commit-tree -p $(git commit-tree -p $tip -m Add $tree) -m Drop 'HEAD^{tree}')
        done
        git update-ref HEAD $tip""", "limit")


def test_a_wildcard_protects_what_it_reaches_through_a_link(machine):
    project = machine.project({"chock.zon": '.{ .deny_write = .{"services/*/deploy*"} }',
                               "shared/api/deploy.yaml": "old\n", "services/list": ""})
    (project / "services/api").symlink_to("../shared/api")
    result = untouched(machine, "chock", "exec", "--policy-rule", "workspace.apply=allow", "--",
                       "sh", "-c", "cd services/api; echo new >deploy.yaml; echo new >deploy.json")
    assert "Read-only" in result.stderr and "shared/api/deploy.json" in result.stderr
