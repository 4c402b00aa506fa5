"""The history in a copy: every kind of clone, work that is under way, and the cache behind it."""

import random

import pytest

from support.history import (EVERY_OBJECT, assert_exactly_what_is_reached, assert_same_inside,
                             import_history, run)
from support.machine import write_scripts
from support.project import applied, inside, zon

ORIGIN = """
git config uploadpack.allowFilter true
for n in 1 2 3; do echo $n > a/b; echo $n > top; git add -A; git commit -qm $n; done
git tag -am One v1 HEAD~; git tag -am Outer outer v1 2>/dev/null
git tag light; git branch side HEAD~2
"""
HERE = "git clone -q . ../clone; cd ../clone; "
CLONES = {
    "plain": HERE,
    "shallow": "git clone -q --depth=2 file://$PWD ../clone",
    "blobless": "git clone -q --filter=blob:none file://$PWD ../clone",
    "treeless": "git clone -q --filter=tree:0 file://$PWD ../clone",
    "one level of trees": "git clone -q --filter=tree:1 file://$PWD ../clone",
    "sparse and blobless": "git clone -q --filter=blob:none --sparse file://$PWD ../clone",
    "sparse index": HERE + "git sparse-checkout set --sparse-index none",
    "shared": "git clone -q --shared . ../clone",
    "reference": "git clone -q --reference . file://$PWD ../clone",
    "separate git directory": "git clone -q --separate-git-dir=../elsewhere . ../clone",
    "worktree of a bare one": "git clone -q --bare . ../bare; "
                              "git -C ../bare worktree add -q ../clone main",
    "detached": HERE + "git switch -q --detach; git commit -qm Loose --allow-empty",
    "orphan": HERE + "git checkout -q --orphan new",
    "sha256": "git init -q --object-format=sha256 ../clone; git fast-export main | "
              "git -C ../clone fast-import --quiet; git -C ../clone reset -q --hard",
    "replaced": HERE + "git replace --graft HEAD~ HEAD~3",
    "grafted": HERE + "echo $(git rev-parse HEAD~2) $(git commit-tree -m Older HEAD^{tree}) "
                      "> .git/info/grafts",
    "cut by a graft": HERE + "git rev-parse HEAD~ > .git/info/grafts",
    "broken refs": HERE + "printf '%040d\\n' 1 > .git/refs/heads/gone; "
                          "echo junk > .git/refs/tags/junk; : > .git/refs/heads/empty; "
                          "git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/none",
    "a lost blob": HERE + "rm -f .git/objects/$(git rev-parse HEAD~:top | sed 's|..|&/|')",
}


@pytest.mark.parametrize("kind", CLONES)
def test_every_kind_of_clone_works(machine, kind):
    machine.project({"a/b": "0\n", "a/c/d": "d\n"})
    run(machine, ORIGIN + CLONES[kind])
    machine.cwd = machine.home / "clone"
    assert_same_inside(machine, """
        git status --short --branch; ls -R; export GIT_REF_PARANOIA=0
        git for-each-ref --format='%(refname) %(objectname) %(*objectname) %(symref)' 2>/dev/null
        git describe --tags --always 2>/dev/null || true
        echo more >> top; git stash -q 2>/dev/null && git stash pop -q
        git commit -qam More; git log --format=%s; git rev-parse HEAD^{tree}; git status --short
    """, times=kind != "sparse index")  # Git touches the trees of a sparse index as it reads it.


def test_a_partial_clone_gives_what_it_fetched_later(machine):
    machine.project({"a/b": "0\n"})
    run(machine, ORIGIN + CLONES["treeless"])
    machine.cwd = machine.home / "clone"
    inside(machine, "true")
    machine.git("switch", "-q", "side")
    assert inside(machine, "echo x > top; git checkout -q top; git show HEAD:a/b").stdout == "1\n"


DIVERGE = """
git switch -qc side
for n in 1 2; do echo side > file$n; echo side > own$n; git add -A; git commit -qm Side$n; done
git switch -q main; echo main | tee file1 > file2; git add -A; git commit -qm Main
"""
OPERATIONS = {
    "merge": ("git merge side", "merge"),
    "merge of a dropped branch": ("id=$(git rev-parse side); git branch -D side; git merge $id",
                                  "merge"),
    "rebase": ("git rebase main side", "rebase"),
    "rebase by patches": ("git rebase --apply main side", "rebase"),
    "rebase with merges": ("git switch -qc both side~; git merge --no-ff -m Both side; "
                           "git rebase -r main", "rebase"),
    "cherry-pick": ("git cherry-pick main..side", "cherry-pick"),
    "cherry-pick of a dropped branch": ("id=$(git rev-parse side); git branch -D side; "
                                        "git cherry-pick main..$id", "cherry-pick"),
    "revert": ("git revert --no-edit side~ side", "revert"),
    "am": ("git format-patch --stdout main..side | git am -3", "am"),
}


@pytest.mark.parametrize("ending", ["--continue", "--abort"])
@pytest.mark.parametrize("operation", OPERATIONS)
def test_an_operation_under_way_can_be_finished(machine, project, operation, ending):
    begin, command = OPERATIONS[operation]
    run(machine, DIVERGE)
    inside(machine, "true")
    assert machine.run("sh", "-c", begin, status=None).returncode != 0
    assert_same_inside(machine, f"""
        git status; git diff; git show :3:file1 || git show :1:file1
        export GIT_EDITOR=true
        for try in 1 2 3; do
            for f in $(git diff --name-only --diff-filter=U); do echo $try > $f; git add $f; done
            git {command} {ending} >/dev/null 2>&1 && break
        done
        git status; git log --topo-order --format='%T %s'
    """)


def test_clean_starts_with_no_operation(machine, project):
    run(machine, DIVERGE + "git merge side || true")
    assert "working tree clean" in inside(machine, "git status; ! ls .git/MERGE_HEAD",
                                          "--clean").stdout


STEPS = [
    "echo $N > file$((N % 3)); git add -A; git commit -qm $N",
    "echo same > file0; git add -A; git commit -qm $N --allow-empty",
    "echo $N > amended; git add -A; git commit -q --amend -m $N",
    "git switch -qc b$N $COMMIT; echo $N > own$N; git add -A; git commit -qm $N",
    "git switch -q --detach $COMMIT",
    "git switch -q $BRANCH",
    "git reset -q --hard $COMMIT",
    "git reset -q --hard HEAD~",
    "git branch -qD $BRANCH",
    "git branch -qD $BRANCH",
    "git merge -q --no-ff -X ours -m $N $BRANCH || git merge --abort",
    "git tag -fam $N t$((N % 2)) $COMMIT",
    "git tag -d t0",
    "git reflog expire --expire=now --all; git gc -q --prune=now",
]


@pytest.mark.parametrize("seed", range(3))
def test_a_copy_has_exactly_what_its_refs_reach(machine, seed):
    chance = random.Random(seed)
    import_history(machine, 120, branches=(5, 60, 118))
    for number in range(25):
        assert_exactly_what_is_reached(machine)
        for step in chance.choices(STEPS, k=2):
            commits = machine.git("rev-list", "--all", "--reflog").split()
            branches = machine.git("for-each-ref", "--format=%(refname:short)", "refs/heads")
            machine.run("sh", "-c", step, status=None, env={
                "N": str(number), "COMMIT": chance.choice(commits),
                "BRANCH": chance.choice(branches.split() or ["none"])})


def packs(machine):
    state = machine.home / ".local/state/chock/workspaces"
    return {path.name: path.stat() for path in state.glob("*/cache/history-*/objects/pack/*.pack")}


@pytest.mark.parametrize("drop", ["git reset -q --hard HEAD~", "git branch -qD from-100",
                                  "git rm -q secret; git commit -q --amend --allow-empty -m Not"])
def test_dropping_commits_repacks_little_and_leaves_nothing(machine, drop):
    import_history(machine, 2000, branches=(100, 1990))
    if "branch" in drop:
        machine.git("switch", "-q", "from-100")
    run(machine, "echo CANARY > secret; git add secret; git commit -qm Oops; git switch -q main")
    assert "CANARY" in inside(machine, "git log -p --branches -G CANARY").stdout
    before = packs(machine)
    run(machine, drop)
    assert_exactly_what_is_reached(machine)
    repacked = sum(pack.st_size for name, pack in packs(machine).items() if name not in before)
    assert repacked < sum(pack.st_size for pack in before.values()) / 20


def test_many_starts_leave_few_packs(machine, project):
    for number in range(45):
        run(machine, f"echo {number} > file; git add file; git commit -qm {number}")
        machine.exec("true")
    assert len(packs(machine)) < 40
    assert_exactly_what_is_reached(machine)


def test_worktrees_share_a_cache_but_not_their_own_commits(machine):
    main = import_history(machine, 100)
    inside(machine, "true")
    before = packs(machine)
    run(machine, "git worktree add -q --detach ../linked; cd ../linked; echo CANARY > own; "
                 "git add own; git commit -qm Own")
    machine.cwd = machine.home / "linked"
    assert_exactly_what_is_reached(machine)
    assert len(list(machine.home.glob(".local/state/chock/workspaces/*/cache/history-*"))) == 1
    assert all(packs(machine)[name].st_ino == pack.st_ino for name, pack in before.items())
    machine.cwd = main
    assert "CANARY" not in inside(machine, EVERY_OBJECT).stdout


def test_a_step_of_a_rebase_runs_only_inside(machine, project):
    write_scripts(machine.root, {"step": f"touch {machine.root}/ran"})
    run(machine, DIVERGE + f"git rebase -x {machine.root}/step main side || true")
    inside(machine, "grep -q step .git/rebase-merge/git-rebase-todo; git rebase --skip || true")
    assert not (machine.root / "ran").exists()


@pytest.mark.root_too
@pytest.mark.parametrize("script", ["git merge -q main", "git rebase -q main",
                                    "git switch -q main; git switch -q -"])
def test_git_passes_over_read_only_files_that_another_branch_changed(machine, script):
    machine.project({"chock.zon": zon(deny_write=["ci"]), "ci/job": "1\n", "ci/old": "old\n"})
    run(machine, "git branch topic; echo >> chock.zon; echo 2 | tee ci/job > ci/new; rm ci/old; "
                 "git add -A; git commit -qm Main; git switch -q topic; "
                 "echo more >> README; git commit -qam Topic")
    look = "; git status --short; git log --topo-order --format='%T %s'"
    assert inside(machine, script + look + "; cat ci/*").stdout == (
        run(machine, script + look) + "1\nold\n")


def test_read_only_files_look_ordinary_while_the_branches_agree(machine):
    machine.project({"chock.zon": ".{}"})
    run(machine, "git branch other; git commit -qm More --allow-empty; echo >> chock.zon")
    assert_same_inside(machine, "git status")


@pytest.mark.parametrize("operation", ["merge", "rebase", "cherry-pick"])
def test_a_finished_operation_lands(machine, project, operation):
    run(machine, DIVERGE + f"! {OPERATIONS[operation][0]}")
    applied(machine, f"""for n in 1 2; do
        for f in $(git diff --name-only --diff-filter=U); do echo both > $f; git add $f; done
        GIT_EDITOR=true git {operation} --continue && break
    done""", "--policy-rule", "workspace.rewrite=allow")
    assert run(machine, "git show HEAD:file1 HEAD:file2 HEAD:own2") == "both\nboth\nside\n"
    assert machine.git("status").splitlines()[1:] == ["nothing to commit, working tree clean"]
