"""The repository's commit hooks run on a session's commits, in the sandbox and nowhere else."""

import os

import pytest

from support.history import run
from support.machine import write_files, write_scripts
from support.project import add_submodule, applied, commit, inside, zon

CHECK = 'if git diff --cached | grep -q BAD; then echo "rejected $WHY"; exit 1; fi'
TRY = "echo BAD > new; git add new; ! git commit -qm Bad 2>&1; echo ok > new; git commit -qam Good"
PLACES = {
    "the usual place": (".git/hooks", ""),
    "a tracked directory": ("hooks", "git config core.hooksPath hooks"),
    "an ignored directory": (".husky/_", "echo '*' > .husky/_/.gitignore; "
                                         "git config core.hooksPath .husky/_"),
    "an absolute path": ("hooks", "git config core.hooksPath $PWD/hooks"),
    "inside .git": (".git/mine", "git config core.hooksPath .git/mine"),
    "the home directory": ("../hooks", "git config --global core.hooksPath '~/hooks'"),
    "an included file": ("../hooks", "git config -f ../more core.hooksPath ../hooks; "
                                     "git config --global include.path more"),
    "a linked directory": ("hooks", "rm -r .git/hooks; ln -s ../hooks .git/hooks"),
    "a directory linked outside": ("../hooks", "rm -r .git/hooks; ln -s ../../hooks .git/hooks"),
    "a link into the project": ("hooks", "ln -s ../../hooks/pre-commit .git/hooks"),
    "a link to the outside": ("../hooks", "ln -s ~/hooks/pre-commit .git/hooks"),
    "a linked worktree": (".git/hooks", "git worktree add -q ../linked"),
}


@pytest.mark.root_too
@pytest.mark.parametrize("place", PLACES)
def test_a_hook_and_its_helpers_run_wherever_they_are(machine, project, place):
    directory, setup = PLACES[place]
    write_scripts(project / directory, {
        "pre-commit": 'here=$(dirname "$(readlink -f "$0")"); . "$here/settings.sh"\n'
                      'for check in "$here"/checks/*; do "$check" || exit; done',
        "settings.sh": "export WHY=here", "checks/words": CHECK})
    run(machine, setup)
    if "worktree" in setup:
        machine.cwd = machine.home / "linked"
    assert inside(machine, TRY).stdout == "rejected here\n"


def test_a_shared_hook_can_call_the_repositorys_own(machine, project):
    write_scripts(machine.home, {"hooks/pre-commit": "$(git rev-parse --git-dir)/hooks/pre-commit"})
    write_scripts(project / ".git/hooks",
                  {"pre-commit": 'exec "$0.d/one"', "check.sh": CHECK,
                   "pre-commit.d/one": '. "$(dirname "$0")/../check.sh"'})
    machine.git("config", "--global", "core.hooksPath", "~/hooks")
    assert inside(machine, TRY).stdout == "rejected \n"


def test_hooks_follow_the_developers_changes(machine, project):
    message = "git commit -qm Text --allow-empty; git log -1 --format=%s"
    for word in ("One", "Two"):
        inside(machine, "true")
        write_scripts(project / ".git/hooks", {"commit-msg": f'echo {word} > "$1"'})
        assert inside(machine, message).stdout == f"{word}\n"
    machine.git("config", "core.hooksPath", "/dev/null")
    assert inside(machine, message).stdout == "Text\n"


def test_a_submodule_has_its_own_hooks(machine, project):
    add_submodule(machine, {})
    write_scripts(project / ".git/modules/library/hooks", {"pre-commit": CHECK})
    assert inside(machine, f"cd library; {TRY}").stdout == "rejected \n"


def test_only_what_committing_needs_is_brought(machine):
    project = machine.project({"chock.zon": zon(deny_read=["private", ".git/hooks/denied"])})
    hooks = project / ".git/hooks"
    write_files(project, {"private": "CANARY\n"})
    write_files(machine.home, {"Documents/diary": "CANARY\n", ".ssh/config": "CANARY\n"})
    write_files(hooks, {name: "CANARY\n" for name in (".env", "denied", "unrelated", "pre-push")})
    write_scripts(machine.home, {"check": ": $HOME/Documents"})
    write_scripts(hooks,
                  {"pre-commit": ": ./.env ./denied ./soft ./hard ./ssh ./pre-push unrelated"})
    (hooks / "commit-msg").symlink_to(machine.home / "check")
    (hooks / "soft").symlink_to("../../private")
    (hooks / "ssh").symlink_to(machine.home / ".ssh/config")
    os.link(project / "private", hooks / "hard")
    inside(machine, "git commit -qm Fine --allow-empty; test -x .git/hooks/commit-msg; "
                    "test -z \"$(grep -Rs CANARY .git /run/chock-history)\"")


@pytest.mark.parametrize("setup, complaint", [
    ("echo 'no-such-linter' >> .git/hooks/pre-commit", "no-such-linter: not found"),
    ("echo '#!/opt/none/python' > .git/hooks/pre-commit", "pre-commit"),
    ("mv .git/hooks/pre-commit private; ln -s ../../private .git/hooks/pre-commit", "hidden file"),
    ("mv .git/hooks private; git config core.hooksPath private", "hidden file"),
    ("mkdir .git/hooks/pre-commit.d; truncate -s 129M .git/hooks/pre-commit.d/big", "128 MiB"),
])
def test_a_hook_that_cannot_run_stops_the_commit(machine, setup, complaint):
    project = machine.project({"chock.zon": zon(deny_read=["private"])})
    write_scripts(project / ".git/hooks", {"pre-commit": ""})
    run(machine, setup)
    assert complaint in machine.exec("git", "commit", "-m", "No", "--allow-empty", status=1).stderr


def test_no_hook_runs_on_the_host(machine, project):
    names = ["pre-commit", "commit-msg", "post-commit", "post-checkout", "post-merge",
             "post-index-change", "reference-transaction"]
    write_scripts(project / "hooks", {name: f"touch {machine.root}/ran || true" for name in names})
    commit(machine)
    machine.git("config", "core.hooksPath", "hooks")
    for flags in ((), ("--clean",)):
        applied(machine, "echo >> README; git commit -qam More; echo >> README", *flags)
    assert not (machine.root / "ran").exists()


def test_a_git_directory_gives_no_helpers(machine):
    project = machine.project({"chock.zon": zon(deny_read=["private"]), "private": "CANARY\n"})
    machine.git("config", "http.extraHeader", "CANARY")
    write_scripts(project / ".git", {"check": f": .git/config .git/objects\n{CHECK}"})
    (project / ".git/hooks/pre-commit").symlink_to("../check")
    blob = machine.git("rev-parse", "HEAD:private")[2:]
    seen = inside(machine, f"{TRY}; find /run/chock-history/*/hooks -name {blob}; "
                           "! grep -Rs CANARY /run/chock-history").stdout
    assert seen == "rejected \n"


@pytest.mark.parametrize("link", ["hooks/pre-commit.d", "hooks/pre-commit", "hooks"])
def test_no_link_leads_out_of_the_main_worktree(machine, project, link):
    """A session in the main worktree could have made the link."""
    write_scripts(project, {"hooks/pre-commit": 'exec "$(readlink -f "$0").d/pre-commit"'})
    write_scripts(machine.home, {"private/pre-commit": ": CANARY"})
    target = "~/private/pre-commit" if link == "hooks/pre-commit" else "~/private"
    run(machine, f"rm -rf {link}; ln -s {target} {link}; ln -s ../../hooks/pre-commit .git/hooks; "
                 "git worktree add -q ../linked")
    machine.cwd = machine.home / "linked"
    inside(machine, "! grep -Rs CANARY .git /run/chock-history && ! git commit --allow-empty -m No")
