"""The copy, in every layout that a project can have."""

import os
import socket
import tempfile
import time

import pytest

from support.machine import wait_for, write_files
from support.project import add_submodule, commit, fingerprint, inside, kept, last_id, start_paused

ODD_NAMES = ["with space", "line\nbreak", "-dash", "star*", ":colon", 'quo"te', "back\\slash",
             "caf\u00e9", os.fsdecode(b"latin\xe9"), "tab\t/in dir"]


def make_dirty(machine):
    project = machine.project({"edited": "1\n", "staged": "1\n", "deleted": "1\n"})
    write_files(project, {"edited": "2\n", "staged": "2\n", "new/file": "new\n", "added": "a\n"})
    (project / "deleted").unlink()
    machine.git("add", "staged", "added")
    return project


def assert_same_inside(machine, script, *flags, **options):
    seen = inside(machine, script, *flags, **options).stdout
    assert seen == machine.run("sh", "-ec", script).stdout


def none_succeeds(attempts):
    return "".join(f"if {attempt}; then exit 9; fi; " for attempt in attempts)


@pytest.mark.root_too
def test_git_shows_the_developers_own_state(machine):
    make_dirty(machine)
    machine.git("branch", "other")
    machine.git("tag", "-a", "-m", "One", "v1")
    assert_same_inside(machine, "pwd; git status --short --branch; git diff; git diff --cached; "
                                "git log --oneline; git branch; git describe; "
                                "git fsck --no-dangling")
    event, = machine.events("workspace")
    assert event["head"] == machine.git("rev-parse", "HEAD")
    assert event["git"] and event["history"] and not event["clean"]
    assert kept(machine) == []


@pytest.mark.root_too
def test_nothing_reaches_the_real_project(machine):
    machine.project({"source/a": "a\n"})
    result = inside(machine, "git mv source moved; echo b > moved/b; rm README; git add -A; "
                             "git commit -qm Move; git gc -q; git log -1 --format='%an <%ae>'")
    assert result.stdout == "Chock agent <agent@chock.invalid>\n"
    assert kept(machine) == [last_id(machine)]
    assert f"chock apply {last_id(machine)}" in result.stderr


def test_modes_times_and_links_are_kept_and_sockets_are_not(machine):
    project = machine.project({"tools/run": "#!/bin/sh\n"})
    (project / "tools/run").chmod(0o750)
    (project / "link").symlink_to("/nowhere")
    (project / "empty").mkdir()
    os.mkfifo(project / "pipe")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(project / "socket"))
    for name in ("tools/run", "tools", "link"):
        os.utime(project / name, ns=(1, 1_000_000_000_123_456_789), follow_symlinks=False)
    assert_same_inside(machine, "stat -c '%N %a %.9Y' tools/run tools link empty")
    assert inside(machine, "ls").stdout.split() == ["README", "empty", "link", "tools"]


def test_odd_names(machine):
    project = machine.project({name: "tracked\n" for name in ODD_NAMES}, name="odd: 'pro,ject'")
    write_files(project, {".git/info/exclude": ":ig*/\n", ":ig,no\\red/x": "x\n"})
    assert_same_inside(machine, "git status --short; "
                                "find . -name .git -prune -o -type f -exec cksum {} + | sort")
    inside(machine, """git ls-files -z | xargs -0n1 sh -c 'echo 2 | tee -a "./$0" "./$0.new"'""")
    machine.run("chock", "apply", "last", "--yes")
    for name in ODD_NAMES:
        assert (project / name).read_text() == "tracked\n2\n" and (project / f"{name}.new").exists()


@pytest.mark.root_too
def test_a_project_that_several_threads_copy_is_whole(machine):
    machine.project({f"{number % 3}/{number % 40}/{number}": f"{number}\n" * (number % 50)
                     for number in range(1500)})
    assert_same_inside(machine, "git status --short; grep -rc . 0 1 2 | sort;"
                                "find 0 1 2 -printf '%p %m %T@\\n' | sort")


def test_later_edits_do_not_show_through(machine, project):
    process = start_paused(machine, "true", "cat README; git cat-file --batch-all-objects --batch")
    write_files(project, {"README": "Later.\n"})
    commit(machine)
    seen = process.communicate("\n")[0]
    assert seen.count("A project.") == 2 and "Later" not in seen


def test_clean_starts_from_head(machine):
    project = make_dirty(machine)
    write_files(project, {".git/info/exclude": "cache/\n", "cache/tool": "t\n"})
    result = inside(machine, "git status --short; cat edited deleted cache/tool; ls", "--clean")
    assert result.stdout.split() == "1 1 t README cache deleted edited staged".split()
    assert machine.events("workspace")[0]["clean"]


@pytest.mark.root_too
def test_an_ignored_directory_with_foreign_files_is_copied(machine):
    project = machine.project({".gitignore": "build/\n"})
    write_files(project, {"build/out": "1\n", "build/closed/x": "x\n"})
    if os.geteuid() == 0:
        os.chown(project / "build/out", 12345, 12345)
    else:
        (project / "build/closed").chmod(0)
    assert inside(machine, "echo 2 >> build/out; cat build/out").stdout == "1\n2\n"


@pytest.mark.root_too
def test_an_ignored_directory_that_holds_a_mount_is_copied(machine):
    project = machine.project({".gitignore": "build/\n"})
    write_files(project, {"build/mounted/under": "under\n", "../volume/over": "over\n"})
    own_user = [] if os.geteuid() == 0 else ["--map-current-user", "--keep-caps"]
    result = machine.run("unshare", "--mount", *own_user, "sh", "-ec",
                         "mount --bind ../volume build/mounted; chock exec -- ls build/mounted")
    assert result.stdout == "over\n"


def test_linked_worktree(machine, project):
    machine.git("worktree", "add", "-q", "-b", "side", "../side")
    machine.cwd = machine.home / "side"
    before = fingerprint(project)
    result = inside(machine, "git branch --show-current; git commit -q --allow-empty -m Two; "
                             "git log --format=%s; echo x > new")
    assert result.stdout.split() == ["side", "Two", "Start"]
    assert fingerprint(project) == before


@pytest.mark.parametrize("place", ["../elsewhere", ".real"])
def test_symlinked_git_directory(machine, place, project):
    (project / ".git").rename(project / place)
    (project / ".git").symlink_to(place)
    result = inside(machine, "git log --format=%s; git status --short; ls -A")
    assert result.stdout.split() == ["Start", ".git", "README"]


@pytest.mark.root_too
@pytest.mark.parametrize("flags", [(), ("--clean",)])
def test_submodules(machine, flags):
    machine.project()
    add_submodule(machine, {"code": "code\n"})
    assert_same_inside(machine, "git status --short; git submodule status; "
                                "git -C library log --oneline; cat library/code", *flags)


def test_no_commit_yet(machine):
    machine.project({"staged": "s\n"}, git=False)
    machine.git("init", "-q")
    machine.git("add", "staged")
    result = inside(machine, "git status --short; git commit -qm First; git show HEAD:staged")
    assert result.stdout == "A  staged\n?? README\ns\n"
    assert machine.events("workspace")[0]["head"] is None


@pytest.mark.root_too
def test_no_git_at_all(machine):
    machine.project({"a/b": "b\n"}, git=False)
    assert inside(machine, "ls -A; cat a/b; rm -r a").stdout.split() == ["README", "a", "b"]
    assert not machine.events("workspace")[0]["git"]
    assert "not a git repository" in inside(machine, "true", "--clean", status=125).stderr


def test_starting_from_a_subdirectory(machine):
    project = machine.project({"a/b/c": "c\n"})
    result = inside(machine, "pwd; cat ../../README", cwd=project / "a/b")
    assert result.stdout == f"{project}/a/b\nA project.\n"


LAYOUTS = {
    "shallow": "git commit -qm Two --allow-empty; git clone -q --depth=1 file://$PWD ../clone",
    "borrowing": "git clone -q --shared . ../clone",
    "partial": "git config uploadpack.allowFilter true; "
               "git clone -q --filter=blob:none --sparse file://$PWD ../clone",
    "sha256": "git init -q --object-format=sha256 ../clone; cp README ../clone; cd ../clone; "
              "git add -A; git commit -qm Start",
    "split index": "git clone -q . ../clone; git -C ../clone update-index --split-index",
    "sparse": "git clone -q . ../clone; git -C ../clone sparse-checkout set --sparse-index none",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_other_kinds_of_repository(machine, layout):
    machine.project({"a/b": "b\n"})
    machine.run("sh", "-ec", LAYOUTS[layout])
    machine.cwd = machine.home / "clone"
    # Merely reading these two kinds of index makes git refresh the time of a file in .git.
    times = layout not in ("split index", "sparse")
    assert_same_inside(machine, "git status --short; git log --oneline; ls", times=times)
    inside(machine, "echo more >> README", times=times)
    machine.run("chock", "apply", "last", "--yes")
    assert machine.git("show", "--format=", "--name-status") == "M\tREADME"
    assert machine.git("status", "--short") == ""


def test_detached_head_in_the_middle_of_a_merge(machine, project):
    for side in ("left", "right"):
        machine.git("switch", "-q", "-c", side, "main")
        write_files(project, {"README": side})
        commit(machine, side)
    machine.git("switch", "-q", "--detach")
    machine.git("merge", "left", status=1)
    assert inside(machine, "git status --short").stdout == "UU README\n"


def test_no_programs_and_no_credentials_from_the_configuration(machine):
    project = machine.project({".gitattributes": "* filter=trap\n"})
    trap = f"touch {machine.root}/sprung"
    write_files(project, {"README": "dirty\n"})
    machine.git("remote", "add", "origin", "https://me:CANARY@git.example.com/a.git?t=CANARY")
    for key, value in [("http.extraHeader", "CANARY"), ("credential.helper", "!echo CANARY"),
                       ("core.fsmonitor", trap), ("filter.trap.clean", trap)]:
        machine.git("config", key, value)
    result = inside(machine, "git commit -qam Two; git remote get-url origin; "
                             "! grep -r CANARY .git")
    assert result.stdout == "https://git.example.com/a.git\n"
    assert not (machine.root / "sprung").exists()


def test_an_unreadable_file_is_no_deletion(machine):
    project = machine.project({"closed": "x\n", "shut/in": "y\n"})
    (project / "closed").chmod(0)
    (project / "shut").chmod(0)
    assert inside(machine, "git status --short; echo z > README; git commit -qam Z").stdout == ""
    machine.run("chock", "apply", "last", "--yes")
    assert machine.git("diff", "--name-status", "HEAD~", "HEAD") == "M\tREADME"


@pytest.mark.root_too
def test_read_only(machine):
    project = machine.project({".gitignore": "build/\n"})
    write_files(project, {"build/out": "1\n"})
    script = none_succeeds(["touch new", "rm -f README", "touch build/new", "chmod 0 build/out",
                            "git branch b"])
    assert inside(machine, script + "cat build/out; git status -s", "--read-only").stdout == "1\n"
    assert kept(machine) == []


@pytest.mark.root_too
def test_deny_write_paths_are_read_only(machine):
    policy = '.{ .deny_write = .{ "ci/jobs", "build/*.lock" } }\n'
    project = machine.project({"chock.zon": policy, "ci/jobs/a": "a\n", "sub/chock.zon": ".{}",
                               ".gitignore": "build/\n"})
    write_files(project, {"build/a.lock": "k\n"})
    script = none_succeeds(["tee chock.zon", "rm -f chock.zon", "tee sub/chock.zon",
                            "mv -T sub other", "tee ci/jobs/b", "mv ci cd", "tee build/a.lock"])
    assert inside(machine, script + "cat chock.zon").stdout == policy
    assert machine.events("workspace")[0]["policy_matches_head"] is True


def test_the_copy_holds_the_policy_in_force(machine):
    project = machine.project({"chock.zon": ".{} // old\n"})
    write_files(project, {"chock.zon": ".{} // new\n"})
    assert inside(machine, "cat chock.zon", "--clean").stdout == ".{} // new\n"
    assert machine.events("workspace")[0]["policy_matches_head"] is False
    (project / "chock.zon").unlink()
    assert inside(machine, "ls", "--clean").stdout == "README\n"


@pytest.mark.parametrize("flags", [(), ("--clean",)])
def test_git_need_not_rewrite_the_policy(machine, flags):
    project = machine.project({"chock.zon": ".{}\n"})
    os.utime(project / "chock.zon", (10**9, 10**9))
    machine.git("status")
    inside(machine, "git reset -q --hard", *flags)


def test_a_project_that_holds_home_or_state_is_refused(machine):
    assert "home directory" in machine.run("chock", "exec", "--", "true", status=125).stderr
    project = machine.project()
    result = machine.run("chock", "exec", "--", "true", status=125,
                         env={"XDG_STATE_HOME": str(project / "state")})
    assert "chock's own directory" in result.stderr


def test_sessions_at_once_are_apart(machine):
    machine.project()
    sessions = [start_paused(machine, f"echo {number} > mine", "cat mine") for number in range(3)]
    assert [process.communicate("\n")[0] for process in sessions] == ["0\n", "1\n", "2\n"]
    assert len(kept(machine)) == 3


LOOK = ("find . -name .git -prune -o -printf '%p %m %s\\n' | sort; cat README; git branch; "
        "git config --list; ls -A .git; python3 -c \"import os; print(os.listxattr('a'))\"")


@pytest.mark.root_too
@pytest.mark.parametrize("trace", [
    "git config core.pager other; echo x > .git/note",
    "git branch mine",
    "mkdir a/empty",
    "chmod 700 a",
    "python3 -c \"import os; os.setxattr('a', 'user.note', b'x')\"",
    "touch build/note; echo 2 >> build/out",
    "touch note.log",
    "cp -p README /tmp; printf B | dd of=README conv=notrunc; touch -r /tmp/README README",
])
def test_nothing_of_one_session_is_in_the_next(machine, trace):
    project = machine.project({"a/b": "b\n", ".gitignore": "build/\n*.log\n"})
    write_files(project, {"build/out": "1\n"})
    settle(project)
    first = inside(machine, LOOK).stdout
    inside(machine, trace)
    assert inside(machine, LOOK).stdout == first


def settle(project):
    """Waits until the project's files are too old to have changed unnoticed."""
    newest = max(path.lstat().st_ctime for path in project.rglob("*"))
    wait_for(lambda: time.time() > newest + 0.05, "the clock")


@pytest.mark.root_too
def test_an_unchanged_copy_is_reused_and_follows_the_project(machine):
    project = machine.project({"same": "s\n", "edited": "1\n", "gone/file": "g\n", "kind": "k\n"})
    settle(project)
    identify = "stat -c '%i %z' same"
    first = inside(machine, identify).stdout
    assert inside(machine, identify).stdout == first
    machine.run("sh", "-ec", "echo 2 > edited; rm -r gone kind; mkdir kind; echo n > kind/new")
    commit(machine)
    script = "git status --short; git log --oneline; grep -r . [a-z]*"
    expected = machine.run("sh", "-ec", script).stdout
    assert inside(machine, f"{identify}; {script}").stdout == first + expected
    write_files(project, {"chock.zon": '.{ .deny_read = .{ "same" } }'})
    assert inside(machine, "ls").stdout.split() == ["README", "chock.zon", "edited", "kind"]


def test_a_reused_copy_does_not_tell_what_was_read(machine):
    settle(machine.project())
    look = "stat -c %x README"
    assert inside(machine, f"{look}; cat README >&2").stdout == inside(machine, look).stdout


def test_a_spare_copy_is_checked_before_it_is_used(machine):
    settle(machine.project())
    inside(machine, "true")
    spare, = machine.home.glob(".local/state/chock/workspaces/*/spare/tree/README")
    times = spare.stat()
    spare.write_text("B project.\n")
    os.utime(spare, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert inside(machine, "cat README").stdout == "A project.\n"


def test_a_write_that_changes_no_time_is_not_in_the_next_session(machine):
    """On tmpfs, a page that was first read through a shared mapping is written unnoticed."""
    settle(machine.project())
    write = ("import mmap; file = open('README', 'r+b'); "
             "page = mmap.mmap(file.fileno(), 0); page[0] += 1")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as state:
        machine.env["XDG_STATE_HOME"] = state
        inside(machine, f'python3 -c "{write}"')
        assert inside(machine, "cat README").stdout == "A project.\n"
