"""One copy serves session after session, and each finds the project as it is and nothing else."""

import random
import time

import pytest

from support.machine import write_files
from support.project import commit, fingerprint, inside, kept

LOOK = r"""
import hashlib, os, stat
for top, directories, files in os.walk("."):
    directories[:] = sorted(name for name in directories if name != ".git")
    for path in [top, *sorted(os.path.join(top, name) for name in files + directories)]:
        status = os.lstat(path)
        regular = stat.S_ISREG(status.st_mode)
        print(path, oct(status.st_mode), status.st_mtime_ns, regular and status.st_nlink,
              os.listxattr(path, follow_symlinks=False), os.path.islink(path) and os.readlink(path),
              regular and hashlib.sha256(open(path, "rb").read()).hexdigest())
"""
GIT_LOOK = "git --no-optional-locks status --short; git for-each-ref; git stash list"
PATHS = ["a", "a/b", "a/b/c", "a.x", "d", "build", "build/o", "build/p", "build/p/q", "notes/n"]
EDITS = ["echo {n} >> {a}", "rm -rf {a}", "mkdir -p {a}", "mkdir -p {a} && echo {n} > {a}/f",
         "mv -T {a} {b}", "chmod 750 {a}", "touch -cd @{n} {a}", "ln -sT ../{b} {a}",
         "ln -PT build/o build/link{n}", "git commit -qam {n}"]
TRACES = ["chmod 0 {a}", "chmod 555 {a}", "chmod 2700 .", "mkfifo {a}.pipe", "ln -T {a} {b}.link",
          "python3 -c 'import os; os.setxattr(\"{a}\", \"user.x\", b\"{n}\")'", "git branch b{n}",
          "python3 -c 'import os; os.setxattr(\".\", \"user.x\", b\"{n}\")'", "git stash -q",
          "echo {n} > .git/note", "git init -q {a}", "cp -p {a} /tmp/x && cp -p /tmp/x {a}",
          "rm -rf .git"]


def script(chance, steps):
    return "; ".join("(%s) 2>/dev/null >&2 || true" % chance.choice(steps).format(
        a=chance.choice(PATHS), b=chance.choice(PATHS), n=chance.randrange(10**6))
        for _ in range(chance.randint(1, 5)))


def settled():
    time.sleep(0.03)  # The copy of a file that has only just changed is not reused.


@pytest.mark.root_too
@pytest.mark.parametrize("seed", range(4))
def test_whatever_either_side_did_the_next_session_sees_the_project(machine, seed):
    chance = random.Random(seed)
    project = machine.project({".gitignore": "/build\n/notes\n", "a/b/c": "c\n", "a.x": "x\n",
                               "look": LOOK, "steady/file": "1\n"})
    write_files(project, {"build/o": "o\n", "build/p/q": "q\n", "notes/n": "n\n"})
    look = f"python3 look; {GIT_LOOK}; ! test -e .git/note"
    identify = "echo $CHOCK_SESSION; stat -c %i.%w steady/file"
    inodes = set()
    for _ in range(8):
        if chance.random() < 0.6:
            # A link from source to an ignored file would not be one in the copy.
            machine.run("sh", "-c", script(chance, EDITS) + "; find . -name .git -prune -o -path "
                        "./build -prune -o -path ./notes -prune -o -type f -links +1 -print | "
                        "xargs -r rm")
        settled()
        machine.run("chock", "exec", "sh", "-c", script(chance, EDITS + TRACES))
        seen = machine.run("chock", "exec", "sh", "-c", f"{identify}; {look}").stdout
        session, inode, seen = seen.split("\n", 2)
        inodes.add(inode)
        assert seen == machine.run("sh", "-c", look).stdout
        assert session not in kept(machine)
    assert len(inodes) == 1


def test_a_directory_keeps_no_trace_of_what_it_held(machine):
    machine.project({"a/file": "1\n"})
    settled()
    look = "stat -c %s a; lsattr -d a"
    first = inside(machine, look).stdout
    inside(machine, "cd a; chattr +d .; seq 1000 3000 | xargs touch; rm [123]*")
    assert inside(machine, look).stdout == first


def test_an_edit_keeps_the_git_directory_and_no_earlier_version(machine):
    project = machine.project()
    look = "stat -c %i.%w .git/HEAD; git cat-file --batch-all-objects --batch | grep -a Version"
    seen = []
    for version in "12":
        write_files(project, {"README": f"Version {version}\n", f"new{version}": ""})
        settled()
        seen.append(inside(machine, look).stdout.split("\n", 1))
    assert seen[0][0] == seen[1][0] and seen[1][1] == "Version 2\n"
    snapshot = machine.events("workspace")[0]["snapshot"]
    commit(machine)
    assert snapshot == machine.git("rev-parse", "HEAD^{tree}")


def test_clean_and_ordinary_sessions_share_a_copy(machine):
    project = machine.project({"dist/file": "committed\n"})
    machine.git("rm", "-rq", "--cached", "dist")
    write_files(project, {".git/info/exclude": "dist/\ncache/\n", "dist/file": "rebuilt\n",
                          "cache/file": "", "README": "edited\n"})
    settled()
    look = "cat README dist/file; stat -c %i.%w cache/file"
    *ordinary, inode = inside(machine, look).stdout.splitlines()
    assert ordinary == ["edited", "rebuilt"]
    clean = inside(machine, look, "--clean").stdout.splitlines()
    assert clean == ["A project.", "committed", inode]
    assert inside(machine, look).stdout.splitlines() == ["edited", "rebuilt", inode]


def test_a_file_that_becomes_source_loses_its_other_names(machine):
    project = machine.project({".gitignore": "/one\n/two\n"})
    machine.run("sh", "-ec", "echo 1 > one; ln one two")
    settled()
    assert inside(machine, "stat -c %h one").stdout == "2\n"
    write_files(project, {".gitignore": "/two\n"})
    assert inside(machine, "stat -c %h one two").stdout == "1\n1\n"


@pytest.mark.root_too
@pytest.mark.parametrize("trick", [
    "rm -r a; ln -s {outside} a",
    "rm a/file; ln -s {outside}/file a/file",
    "rm -r .git; ln -s {outside} .git",
    "rm -r .git/hooks .git/info; ln -s {outside} .git/hooks; ln -s {outside} .git/info",
    "ln -s {outside}/file chock.zon",
    "mv a x; mv b a; mv x b",
    "mv a/file x; mv b/file a; mv x b/file",
    "python3 -c 'import mmap; f = open(\"a/file\", \"r+b\"); mmap.mmap(f.fileno(), 0)[0] = 88'; "
    "touch -r b/file a/file",
])
def test_a_repair_follows_no_link_and_trusts_no_time(machine, trick):
    machine.project({"a/file": "a\n", "b/file": "b\n"})
    outside = machine.home / "outside"
    write_files(outside, {"file": "outside\n"})
    machine.run("touch", "-r", "b/file", "a/file")
    before = fingerprint(outside)
    settled()
    for flags in ((), ("--clean",)):
        inside(machine, trick.format(outside=outside), status=None)
        assert inside(machine, "cat a/file b/file; git status -s", *flags).stdout == "a\nb\n"
    assert fingerprint(outside) == before
