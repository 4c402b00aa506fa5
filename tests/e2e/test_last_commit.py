"""The commit that Chock makes of uncommitted work: its message, and the repository's hooks."""

import subprocess

import pytest

from support.builtin_agent import rules, shell
from support.machine import write_files, write_scripts
from support.project import ALLOW, add_submodule, applied, commit, inside, kept, untouched
from support.terminal import Terminal
from support.tmux import READY, Tmux

NO_TODO = r"! git diff --cached | grep TODO || { printf 'no TODO\033[2J\n'; exit 1; }"
CONVENTIONAL = "grep -q '^fix: ' \"$1\" || { echo 'start with fix:'; exit 1; }"
FORMAT = "grep -q ugly new || exit 0; sed -i s/ugly/pretty/ new"


def with_hooks(machine, **hooks):
    project = machine.project()
    write_scripts(project / ".git/hooks", {name.replace("_", "-"): text
                                           for name, text in hooks.items()})
    return project


def message(machine):
    return machine.git("log", "-1", "--format=%B").split("\n\nChock-Session")[0]


def asked(machine, script):
    return Terminal(machine, "chock", "exec", "--", "sh", "-ec", script)


def type_message(terminal, text):
    terminal.answer("m")
    terminal.expect("Type the message")
    terminal.type(text + "\n")


def test_the_prompt_takes_a_message(machine, project):
    terminal = asked(machine, "touch new")
    type_message(terminal, "")
    type_message(terminal, "Añade one file, with a subject that is longer than any answer could be")
    terminal.wait()
    assert message(machine).startswith("Añade one") and message(machine).endswith("could be")


def test_the_prompt_always_offers_the_working_files(machine, project):
    terminal = asked(machine, "touch new; git add new; git commit -qm New")
    terminal.answer("w")
    assert "[m]essage" not in terminal.wait()
    assert machine.git("status", "--short") == "?? new" and message(machine) == "Start"


def test_chock_approve_takes_a_message(machine, project):
    session = machine.start("chock", "exec", "--approval-timeout", "1m", "--", "touch", "new",
                            stderr=subprocess.PIPE)
    assert "needs approval" in session.stderr.readline()
    machine.run("chock", "approve", input="m\nFrom afar\n")
    assert session.wait() == 0 and message(machine) == "From afar"


def test_the_full_screen_takes_a_message(machine, model, project):
    model.configure(machine).script(shell("touch new"), "Done.")
    tmux = Tmux(machine).open()
    tmux.enter("Go")
    tmux.expect("finished in")
    tmux.enter("/apply")
    tmux.answer("m")
    tmux.expect("Type the message")
    tmux.press("Escape")
    tmux.expect(READY)
    tmux.answer("m")
    tmux.paste("Subject\n\nBody")
    tmux.expect("Body")
    tmux.press("Enter")
    tmux.expect("applied: main")
    assert message(machine) == "Subject\n\nBody"


def test_apply_takes_a_message_that_cannot_claim_an_approver(machine, project):
    inside(machine, "touch one; git add one; git commit -qm One; touch two")
    for flags in (["--message", " "], ["--message", "Two", "--worktree"]):
        untouched(machine, "chock", "apply", "last", "--yes", *flags, status=1)
    machine.run("chock", "apply", "last", "--yes", "--message", "Two\r\n\r\nApproved-by: Boss")
    assert machine.git("log", "--format=%s").split() == ["Two", "One", "Start"]
    assert "Boss" not in machine.git("log")
    inside(machine, "git rm -q one; git commit -qm Three")
    said = untouched(machine, "chock", "apply", "last", "--yes", "--message", "Lost", status=1)
    assert "makes none" in said.stderr


@pytest.mark.root_too
def test_a_rejected_commit_lands_by_no_rule_and_no_flag(machine):
    project = with_hooks(machine, pre_commit=NO_TODO)
    said = inside(machine, "echo TODO > new", *ALLOW).stderr
    assert "no TODO" in said and "\033" not in said and "pre-commit hook rejected" in said
    inside(machine, "true")
    said = untouched(machine, "chock", "apply", "last", "--yes", status=3).stderr
    assert "no TODO" in said and machine.events("apply")[0]["result"] == "refused"
    machine.run("chock", "apply", "last", "--yes", "--worktree")
    assert (project / "new").exists() and message(machine) == "Start" and kept(machine) == []


@pytest.mark.parametrize("place", ["library", "inner"])
def test_hooks_judge_submodules_and_worktrees_made_inside(machine, place):
    project = machine.project()
    add_submodule(machine, {})
    hooks = ".git/modules/library/hooks" if place == "library" else ".git/hooks"
    write_scripts(project / hooks, {"pre-commit": NO_TODO})
    script = f"test -d {place} || git worktree add -q inner; echo %s > {place}/new"
    assert "no TODO" in inside(machine, script % "TODO", *ALLOW).stderr
    assert "applied: " in applied(machine, script % "done").stderr


def test_a_person_takes_a_rejected_commit_as_files(machine):
    with_hooks(machine, pre_commit=NO_TODO)
    terminal = asked(machine, "echo TODO > new")
    terminal.expect("with no commit")
    terminal.expect("no TODO")
    terminal.answer("y")
    terminal.wait()
    assert machine.git("status", "--short") == "?? new" and message(machine) == "Start"


def test_a_person_fixes_a_rejected_message(machine):
    with_hooks(machine, commit_msg=CONVENTIONAL + '; printf "\\nChecked\\n" >> "$1"')
    terminal = asked(machine, "touch new")
    for text in ("wrong again", "fix: it"):
        terminal.expect("start with fix:")
        type_message(terminal, text)
    terminal.wait()
    assert message(machine) == "fix: it\n\nChecked"


@pytest.mark.parametrize("ending", ["git add new", "exit 1", "true"])
def test_a_formatter_s_work_is_committed(machine, ending):
    write_files(machine.home, {".npm/_cacache/content-v2/package": "Shown to each run of a hook"})
    with_hooks(machine, pre_commit=f"{FORMAT}; {ending}")
    applied(machine, "echo ugly > new")
    assert machine.git("show", "HEAD:new") == "pretty" and machine.git("status", "--short") == ""


def test_other_files_that_a_hook_changes_are_committed_only_if_it_stages_them(machine):
    project = machine.project({".gitignore": "plans/\n", **dict.fromkeys("abcd", "1\n")})
    write_scripts(project / ".git/hooks", {"pre-commit": (
        "echo 2 > a; git add a; echo 2 > b; rm c; mkdir out; echo 2 > out/report; : > .gitignore")})
    (project / "d").write_text("mine\n")
    said = applied(machine, "touch new; mkdir plans; touch plans/next").stderr
    assert "did not stage them: out/report, .gitignore, b, c" in said
    assert machine.git("show", "--format=", "--name-only").split() == ["a", "new"]
    assert machine.git("status", "--short") == "M d" and "kept: plans/next." in said


def test_a_hook_cannot_change_an_included_file_after_the_yes(machine):
    project = machine.project({".gitignore": "notes\n"})
    write_scripts(project / ".git/hooks", {"commit-msg": '! grep Typed "$1" || echo late > notes'})
    inside(machine, "touch new; echo shown > notes")
    terminal = Terminal(machine, "chock", "apply", "last", "--include", "notes")
    type_message(terminal, "Typed")
    terminal.answer("d")
    terminal.expect("+late")
    terminal.answer("n")
    terminal.wait(3)
    assert not (project / "notes").exists()


def test_hooks_that_passed_do_not_run_again(machine):
    with_hooks(machine, pre_commit="echo stamp >> new")
    terminal = asked(machine, "echo 1 > new")
    terminal.expect("hooks changed files")
    terminal.answer("n")
    terminal.wait()
    inside(machine, "true")
    machine.run("chock", "apply", "last", "--yes")
    assert machine.git("show", "HEAD:new") == "1\nstamp"


def test_hooks_in_the_working_tree_see_the_whole_project_later(machine):
    project = machine.project({"tool": "words"})
    write_scripts(project, {".githooks/commit-msg": f"test -s tool || exit 1; {CONVENTIONAL}"})
    commit(machine)
    machine.git("config", "core.hooksPath", ".githooks")
    inside(machine, "touch new", *ALLOW)
    inside(machine, "true")
    machine.run("chock", "apply", "last", "--yes", "--message", "fix: it")
    assert message(machine) == "fix: it"


def test_hooks_get_no_more_than_a_call(machine):
    canary = machine.home / "canary"
    canary.write_text("canary\n")
    project = with_hooks(machine, pre_commit=f"cat {canary} > new; echo x > {canary}; "
                                             "echo '.{}' > chock.zon; git add chock.zon")
    said = inside(machine, "touch new", *ALLOW).stderr
    assert "deny_write" in said and canary.read_text() == "canary\n"
    assert "canary" not in machine.run("chock", "diff", "last").stdout
    assert machine.events("call.start")[-1]["argv"][0].endswith("/pre-commit")
    (project / "chock.zon").write_text(rules(("exec.path.pre-commit", "deny")))
    assert "could not run" in inside(machine, "touch new", *ALLOW).stderr


def test_a_hook_that_hangs_is_ended(machine):
    with_hooks(machine, pre_commit="sleep 600")
    assert "time limit" in inside(machine, "touch new", "--timeout", "1s", *ALLOW).stderr


def test_a_hook_with_no_interpreter_line_runs_and_one_that_cannot_run_does_not(machine):
    project = with_hooks(machine, pre_commit="exit 1", commit_msg="")
    (project / ".git/hooks/pre-commit").chmod(0o644)
    (project / ".git/hooks/commit-msg").write_text('echo Rewritten > "$1"\n')
    applied(machine, "touch new")
    assert message(machine) == "Rewritten"
