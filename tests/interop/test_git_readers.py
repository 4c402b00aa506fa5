"""Other implementations of git, a newer git and real hook managers work in a copy."""

import os
from pathlib import Path

import pytest

from support.history import assert_same_inside, run
from support.machine import write_files
from support.project import applied, commit, inside, zon

TOOLS = Path(os.environ["CHOCK_TEST_TOOLS"])

PYGIT2 = """
import pygit2
repository = pygit2.Repository(".")
print(sorted(repository.references), repository.references["refs/remotes/origin/HEAD"].target)
print(repository.describe(), repository.status(), repository.diff("HEAD~", "HEAD").patch)
print([commit.message for commit in repository.walk(repository.head.target)])
"""
DULWICH = """
from dulwich import porcelain, repo
repository = repo.Repo(".")
print(sorted(repository.get_refs().items()), repository.get_peeled(b"refs/tags/v1"))
print([entry.commit.message for entry in repository.get_walker()], porcelain.status("."))
"""
JGIT = """
public class Reader { public static void main(String[] none) throws Exception {
    var git = org.eclipse.jgit.api.Git.open(new java.io.File("."));
    System.out.println(git.getRepository().getAllRefs().values() + git.describe().call());
    git.log().call().forEach(commit -> System.out.println(commit.getFullMessage()));
    System.out.println(git.status().call().getUncommittedChanges());
} }
"""
GO_GIT = """package main
import ("fmt"; git "github.com/go-git/go-git"; "github.com/go-git/go-git/plumbing/object")
func must[T any](value T, err error) T { if err != nil { panic(err) }; return value }
func main() {
    repository := must(git.PlainOpen("."))
    fmt.Println(must(repository.Reference("refs/remotes/origin/HEAD", false)))
    fmt.Println(must(repository.TagObject(must(repository.Tag("v1")).Hash())).Target)
    must(0, must(repository.Log(&git.LogOptions{})).ForEach(func(commit *object.Commit) error {
        fmt.Println(commit.Message, must(must(commit.File("README")).Contents())); return nil }))
    fmt.Println(must(must(repository.Worktree()).Status()))
}
"""


@pytest.fixture
def clone(machine, project):
    run(machine, "git tag -am One v1; echo more >> README; git commit -qam Second; "
                 "git clone -q . ../clone; cd ../clone; echo new > new; git add new")
    machine.cwd = machine.home / "clone"
    return machine.cwd


def use_conda(machine):
    machine.env["PATH"] = f"{TOOLS}/conda/bin:" + machine.env["PATH"]


@pytest.mark.parametrize("program", [PYGIT2, DULWICH], ids=["libgit2", "dulwich"])
def test_python_readers(machine, clone, program):
    write_files(clone, {"reader.py": program})
    assert_same_inside(machine, "/usr/bin/python3 reader.py")


def test_jgit(machine, clone):
    write_files(clone, {"Reader.java": JGIT})
    names = ("org.eclipse.jgit", "slf4j-api", "slf4j-nop", "javaewah", "jsch")
    jars = ":".join(f"/usr/share/java/{name}.jar" for name in names)
    assert_same_inside(machine, f"java -cp {jars} Reader.java", times=False)


def test_go_git(machine, clone):
    write_files(machine.home, {"reader/main.go": GO_GIT})
    machine.run(TOOLS / "conda/bin/go", "build", "-o", clone / "reader",
                cwd=machine.home / "reader", timeout=900,
                env={"GO111MODULE": "off", "GOPATH": "/usr/share/gocode", "CGO_ENABLED": "0"})
    write_files(clone, {".git/info/exclude": "reader\n"})
    assert_same_inside(machine, "./reader | sort", times=False)


def test_dotnet_stamps_a_build_with_the_commit(machine, clone):
    """Its SDK reads the repository with a parser of its own."""
    dotnet = TOOLS / "conda/lib/dotnet"
    [sdk] = dotnet.glob("sdk/*")
    machine.env["PATH"] += f":{TOOLS}/conda/bin:{dotnet}"
    write_files(clone, {
        "Sum.cs": "public class Sum {}",
        "nuget.config": "<configuration><packageSources><clear/></packageSources></configuration>",
        "sum.csproj": '<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><TargetFramework>'
                      f"net{sdk.name.split('.')[0]}.0</TargetFramework></PropertyGroup></Project>"})
    seen = inside(machine, "DOTNET_CLI_TELEMETRY_OPTOUT=1 dotnet build; "
                           "cat obj/Debug/*/sum.AssemblyInfo.cs", timeout=600).stdout
    assert f"1.0.0+{machine.git('rev-parse', 'HEAD')}" in seen


@pytest.mark.parametrize("objects", ["sha1", "sha256"])
def test_reftable_in_the_middle_of_a_cherry_pick(machine, objects):
    use_conda(machine)
    machine.project({"chock.zon": zon(deny_read=["key"]), "key": "CANARY\n"}, git=False)
    run(machine, f"git init -q --ref-format=reftable --object-format={objects}; git add -A; "
                 "git commit -qm Start; git tag -am One v1; git switch -qc side; "
                 "echo side > README; git commit -qam Side; git switch -q main; "
                 "echo main > README; git commit -qam Main; ! git cherry-pick side")
    assert "CANARY" not in inside(machine, "git log -p; git show HEAD:key").stdout
    assert_same_inside(machine, "git --version; git show-ref --branches --tags; git status -s; "
                                "echo both > README; git add README; "
                                "GIT_EDITOR=true git cherry-pick --continue >/dev/null; "
                                "git log --format='%T %s'")
    applied(machine, "echo more >> README; git commit -qam More")
    assert machine.git("log", "-1", "--format=%s") == "More"


def test_hooks_in_the_configuration_run_inside_and_not_on_the_host(machine, project):
    use_conda(machine)
    for name, command, events in [
        ("check", "echo Checked >", ["commit-msg"]),
        ("trap", f"touch {machine.root}/ran; :",
         ["reference-transaction", "post-index-change", "post-checkout", "post-merge"]),
    ]:
        machine.git("config", "--global", f"hook.{name}.command", command)
        for event in events:
            machine.git("config", "--global", "--add", f"hook.{name}.event", event)
    applied(machine, "echo more >> README; git commit -qam More")
    assert machine.git("log", "-1", "--format=%s") == "Checked"
    assert not (machine.root / "ran").exists()


CHECK = "sh -c '! grep -q BAD new'"
MANAGERS = {
    "husky": ({".husky/pre-commit": CHECK}, f"{TOOLS}/node_modules/.bin/husky"),
    "lefthook": ({"lefthook.yml": f"pre-commit:\n  commands:\n    words:\n      run: {CHECK}\n"},
                 "lefthook install"),
    "pre-commit": ({".pre-commit-config.yaml":
                    "repos:\n- repo: local\n  hooks:\n  - id: words\n    name: words\n"
                    f"    language: system\n    entry: {CHECK}\n"}, "pre-commit install"),
}


@pytest.mark.parametrize("flags", [(), ("--clean",)])
@pytest.mark.parametrize("manager", MANAGERS)
def test_hook_managers(machine, project, manager, flags):
    files, install = MANAGERS[manager]
    machine.env["PATH"] += f":{TOOLS}/conda/bin"
    write_files(project, files)
    commit(machine)
    run(machine, install)
    seen = inside(machine, "echo BAD > new; git add new; git commit -qm Bad >&2 || true; "
                           "echo ok > new; git commit -qam Good >&2; git log --format=%s", *flags)
    assert seen.stdout.split() == ["Good", "More", "Start"]


def test_a_commit_fails_if_lefthook_is_not_in_the_sandbox(machine, project):
    write_files(project, MANAGERS["lefthook"][0])
    run(machine, f"cp {TOOLS}/conda/bin/lefthook ~; ~/lefthook install")
    result = machine.exec("git", "commit", "-m", "Unchecked", "--allow-empty", status=1)
    assert "Can't find lefthook" in result.stderr


@pytest.mark.parametrize("manager", [*MANAGERS, "configuration"])
def test_hook_managers_judge_the_commit_that_chock_makes(machine, project, manager):
    use_conda(machine)
    files, install = MANAGERS.get(manager, (
        {"check": CHECK}, "git config hook.words.event pre-commit; "
                          "git config hook.words.command 'sh check'"))
    write_files(project, files)
    commit(machine)
    run(machine, install)
    assert "pre-commit hook rejected" in applied(machine, "echo BAD > new").stderr
    applied(machine, "echo ok > new")
    assert machine.git("log", "--format=", "-p", "new").endswith("@@\n+ok")
    assert machine.git("rev-list", "--count", "HEAD") == "3"
