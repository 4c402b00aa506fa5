"""Long histories, and looking at the objects of a copy."""

from support.project import inside

# Each pack is unpacked anew from its bytes, so neither an index nor a replacement conceals a thing.
EVERY_OBJECT = """
git init -q --object-format=$(git rev-parse --show-object-format) /tmp/unpacked
find /run/chock-history .git -name '*.pack' | while read -r pack; do
    git -C /tmp/unpacked unpack-objects -q < "$pack"
done
git -C /tmp/unpacked cat-file --batch-all-objects --batch
git --no-replace-objects cat-file --batch-all-objects --batch
grep -Rsah CANARY . /run/chock-history || true
"""


def run(machine, script, **options):
    """Runs a script as the developer."""
    return machine.run("sh", "-ec", script, **options).stdout


def assert_same_inside(machine, script, *flags, **options):
    assert inside(machine, script, *flags, **options).stdout == run(machine, script)


def assert_exactly_what_is_reached(machine):
    """A clean checkout's copy has each object that the developer's refs reach, and no other."""
    reached = machine.git("rev-list", "--objects", "--no-object-names", "--branches", "--tags",
                          "--remotes", "HEAD")
    given = inside(machine, "git cat-file --batch-all-objects --batch-check='%(objectname)'")
    assert given.stdout.split() == sorted(reached.split())


def import_history(machine, count, branches=()):
    """Makes a repository whose main has `count` commits of one file each, and moves into it.
    `branches` are the numbers of the commits at which a branch "from-NUMBER" of three begins."""
    lines = []

    def commit(branch, mark, second, parent):
        lines.append(f"commit refs/heads/{branch}\nmark :{mark}\n"
                     f"committer Developer <developer@example.com> {1500000000 + second} +0000\n"
                     f"data <<.\nChange {mark}\n.\n" + (f"from :{parent}\n" if parent else "") +
                     f"M 644 inline part{mark % 20}/file{mark % 200}\ndata <<.\n{mark}\n.\n")
    for number in range(1, count + 1):
        commit("main", number, 10 * number, number - 1)
    mark = count
    for start in branches:
        for step in range(1, 4):
            mark += 1
            commit(f"from-{start}", mark, 10 * start + step, start if step == 1 else mark - 1)
    project = machine.home / f"history-{count}"
    machine.git("init", "-q", project)
    machine.cwd = project
    machine.git("fast-import", "--quiet", input="".join(lines), timeout=600)
    machine.git("reset", "-q", "--hard")
    return project
