"""The same random git work, done in a session and done directly, gives the same repository.

Where it does not, Chock must have named the difference and kept it.
"""

import functools
import random
import shutil

import pytest

from support.machine import write_files
from support.project import ALLOW, commit, last_id

FILES = ["a", "b", "source/c", "source/d e"]
BRANCHES = ["main", "other", "feat/x", "feat/y"]
LINES = "".join(f"line {number}\n" for number in range(24))

# A conflict is resolved by keeping git's markers out of the file, the same way on both sides.
HELPERS = r"""
export GIT_EDITOR=true
save() { git add -A -- . ':!nested'; git diff --cached --quiet || git commit -qm "$1"; }
resolve() {
    git diff -z --name-only --diff-filter=U |
        xargs -0 -r sed -i '/^<<<<<<<\|^=======\|^>>>>>>>/d'
    git add -A -- . ':!nested'
}
under_way() { test -e "$(git rev-parse --git-path "$1")"; }
"""

# Each is a weight and a script. `step` is unique, so no two commits are alike.
OPERATIONS = {
    "edit": (5, "mkdir -p source; touch '{file}'; sed -i '{line}s/.*/step {step}/' '{file}'"),
    "create": (2, "mkdir -p new; echo {step} > new/{step}"),
    "remove": (1, "rm -f '{file}'"),
    "rename": (1, "! test -e '{file}' || mv '{file}' moved-{step}"),
    "chmod": (1, "! test -e '{file}' || chmod +x '{file}'"),
    "link": (1, "ln -s a link-{step}"),
    "commit": (5, "echo {step} > file-{step}; save 'Step {step}'"),
    "amend": (1, "echo {step} > amended; git add amended; git commit -q --amend --no-edit"),
    "reword": (1, "git commit -q --amend --allow-empty -m 'Reworded {step}'"),
    "squash": (1, "save 'Step {step}'; ! git rev-parse -q --verify HEAD~2 || "
                  "{{ git reset -q --soft HEAD~2; save 'Squashed {step}'; }}"),
    "switch": (4, "save 'Step {step}'; git switch -q {branch} || git switch -qc {branch}"),
    "merge": (3, "save 'Step {step}'; git merge -q -m 'Merge {step}' {branch} || "
                 "! under_way MERGE_HEAD || {{ resolve; git commit -qm 'Merge {step}'; }}"),
    "rebase": (2, "save 'Step {step}'; git rebase -q {branch} || "
                  "while under_way rebase-merge; do resolve; git rebase --continue || :; done"),
    "tag": (1, "git tag v{step}"),
    "annotated tag": (1, "git tag -am 'Release {step}' r{step}"),
    "stash": (1, "echo {step} > stashed; git add stashed; git stash -q"),
    "nested repository": (1, "git init -q nested; git -C nested -c user.name=N "
                             "-c user.email=n@example.com commit -q --allow-empty -m {step}"),
    "ignored file": (1, "mkdir -p plans; echo {step} > plans/design.md"),
}


def make_history(machine):
    """Two branches that have parted, one of them with a colleague's commit."""
    project = machine.project({".gitignore": "plans/\n", **dict.fromkeys(FILES, LINES)})
    machine.git("switch", "-qc", "other")
    write_files(project, {"a": LINES.replace("line 2\n", "other\n")})
    commit(machine, "On other")
    machine.git("switch", "-q", "main")
    write_files(project, {"b": LINES.replace("line 2\n", "colleague\n")})
    commit(machine, "By a colleague", env={"GIT_AUTHOR_NAME": "Colleague"})
    return project


def choose_script(chance):
    names = chance.choices(list(OPERATIONS), [weight for weight, _ in OPERATIONS.values()],
                           k=chance.randint(3, 14))
    steps = [f"export GIT_COMMITTER_DATE='{1700000000 + step} +0000'; " +
             OPERATIONS[name][1].format(step=step, file=chance.choice(FILES),
                                        line=chance.choice([3, 12, 21]),
                                        branch=chance.choice(BRANCHES))
             for step, name in enumerate(names)]
    return names, HELPERS + "\n".join(steps)


def describe(machine, top, old_commits):
    """Each branch and tag as nested (tree, subject, parents), down to the ids of old commits."""
    commits = {}
    for line in machine.git("log", "--branches", "--tags", "--format=%H|%T|%P|%s",
                            cwd=top).splitlines():
        name, tree, parents, subject = line.split("|")
        commits[name] = tree, "Uncommitted" if "from session" in subject else subject, parents

    @functools.cache
    def shape(name):
        tree, subject, parents = commits[name]
        return name if name in old_commits else (tree, subject, *map(shape, parents.split()))

    refs = machine.git("for-each-ref", "--format=%(refname) %(objecttype) %(objectname) "
                       "%(*objectname)", "refs/heads", "refs/tags", cwd=top)
    return {words[0]: (words[1], shape(words[-1])) for words in map(str.split, refs.splitlines())}


@pytest.mark.seeds(24)
def test_both_repositories_agree_or_the_difference_is_named_and_kept(machine, seed):
    project = make_history(machine)
    old_commits = set(machine.git("rev-list", "--all").split())
    twin = shutil.copytree(project, machine.home / "twin", symlinks=True)
    names, script = choose_script(random.Random(seed))
    print(script)
    machine.run("sh", "-ec", f"{script}\nsave Uncommitted", cwd=twin)
    said = machine.run("chock", "exec", *ALLOW, "--policy-rule", "workspace.rewrite=allow", "--",
                       "sh", "-ec", f"{{ {script}\n}} > /dev/null 2>&1").stderr
    session = last_id(machine)

    assert describe(machine, project, old_commits) == describe(machine, twin, old_commits), said
    assert machine.git("symbolic-ref", "HEAD") == "refs/heads/main"
    assert machine.git("status", "--porcelain") == ""
    assert machine.git("fsck", "--strict", "--no-dangling") == ""

    left = {"stash": "stash", "nested repository": "nested", "ignored file": "plans"}
    for name in left.keys() & names:
        assert left[name] in said
        assert left[name] in machine.run("chock", "diff", session, "--stat").stdout
    if "ignored file" in names:
        machine.run("chock", "apply", session, "--yes", "--include", "plans")
        assert (project / "plans/design.md").read_text() == (twin / "plans/design.md").read_text()
        assert describe(machine, project, old_commits) == describe(machine, twin, old_commits)
