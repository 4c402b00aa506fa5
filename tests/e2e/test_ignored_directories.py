"""Ignored directories are ordinary directories of the copy, unless they are too large."""

import os
import socket
import subprocess

import pytest

from support.builtin_agent import shell
from support.machine import write_files
from support.project import inside, kept, last_id, start_paused

SECRET = "canary-text"
MAKEFILE = """\
test: build/check
\tbuild/check && echo PASS
build/check: check.c
\tmkdir -p build && cc -o $@ $<
clean:
\trm -r build
"""


def fill(path, size):
    """Takes up room without the time that writing would take."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "wb") as file:
        os.posix_fallocate(file.fileno(), 0, size)


@pytest.fixture
def too_large(machine):
    """Makes a directory pass the limit, on a file system without reflinks."""
    made = []

    def make(directory):
        made.append(directory / "bulk")
        fill(made[-1], (4 << 30) + (1 << 20))
    yield make
    for path in made:
        path.unlink(missing_ok=True)


def run(machine, script, *flags):
    return machine.run("chock", "exec", *flags, "--", "sh", "-ec", script)


@pytest.mark.root_too
def test_they_can_be_removed_and_renamed(machine):
    project = machine.project({".gitignore": "node_modules/\nbuild/\n*.log\n"})
    write_files(project, {"node_modules/a/index.js": "a\n", "build/out": "1\n", "logs/a.log": ""})
    rename = "python3 -c 'import os, sys; os.rename(*sys.argv[1:])'"
    result = inside(machine, f"{rename} node_modules/a node_modules/b; {rename} build/out out.log; "
                             "cat node_modules/b/index.js; rm -r node_modules build out.log; ls")
    assert result.stdout.split() == ["a", "README", "logs"]
    assert machine.events("workspace")[0]["overlays"] == 0
    result = inside(machine, "cat node_modules/*/* build/out; echo n > logs/notes")
    assert result.stdout == "a\n1\n"
    assert "logs/notes" in machine.run("chock", "diff", "last").stdout


def test_a_build_outside_does_not_make_broken_code_pass(machine):
    machine.project({".gitignore": "build/\n", "Makefile": MAKEFILE,
                     "check.c": "int main(void) { return 0; }\n"})
    machine.run("make")
    process = start_paused(machine, "sed -i s/0/1/ check.c",
                           "make -s test || echo FAIL; make -s clean; ls")
    machine.run("make", "clean", "test")
    assert process.communicate("\n")[0].split() == ["FAIL", "Makefile", "README", "check.c"]
    assert inside(machine, "make -s test").stdout == "PASS\n"


def test_a_credential_dropped_later_does_not_show(machine):
    project = machine.project({".gitignore": "local/\n"})
    write_files(project, {"local/old": "old\n"})
    process = start_paused(machine, "true", "grep -r . local")
    write_files(project, {"local/.env": SECRET, "local/old": SECRET})
    assert process.communicate("\n")[0] == "local/old:old\n"


@pytest.mark.root_too
def test_links_and_holes_stay_cheap(machine):
    project = machine.project({".gitignore": "node_modules/\n"})
    fill(project / "node_modules/0", 64 << 20)
    for number in range(1, 70):
        os.link(project / "node_modules/0", project / f"node_modules/{number}")
    with open(project / "node_modules/sparse", "wb") as file:
        file.seek(1 << 30)
        file.write(b"middle")
        file.truncate(8 << 30)
    look = ("cd node_modules; stat -c '%h %s' 0 69 sparse; tail -c +1073741825 sparse | head -c 6; "
            "test $(du -sm . | cut -f1) -lt 70")
    expected = machine.run("sh", "-ec", look).stdout
    assert run(machine, f"{look}; rm 5; echo >> 69").stdout == expected
    assert run(machine, look).stdout == expected
    assert machine.events("workspace")[0]["overlays"] == 0


def test_a_write_does_not_reach_a_package_store_through_a_link(machine):
    project = machine.project({".gitignore": "node_modules/\n"})
    write_files(project, {"../store/file": "1\n", "node_modules/other": ""})
    os.link(machine.home / "store/file", project / "node_modules/file")
    inside(machine, "echo 2 >> node_modules/file")
    assert (machine.home / "store/file").read_text() == "1\n"


@pytest.mark.root_too
@pytest.mark.parametrize("name, mark", [("target", "x"), ("odd", "CACHEDIR.TAG")])
def test_large_output_starts_empty(machine, too_large, name, mark):
    project = machine.project({".gitignore": f"{name}/\nsmall/\n"})
    write_files(project, {f"{name}/{mark}": "", "small/file": "1\n"})
    too_large(project / name)
    result = run(machine, f"ls -A {name}; cat small/file; rmdir {name}")
    assert result.stdout == "1\n" and f"starts with this empty: {name}/" in result.stderr


@pytest.mark.root_too
def test_large_data_is_overlaid_and_changes_to_it_are_kept(machine, too_large):
    project = machine.project({".gitignore": "data/\n", "web/app": ""})
    data = project / "web/data"
    write_files(data, {"a/old": "old\n", "gone": "", "a/.env": SECRET, "clone/.git/config": SECRET,
                       ".npmrc": f"fund=false\n_authToken={SECRET}\n"})
    too_large(data)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(data / "socket"))
        listener.listen()
        connect = "import socket; socket.socket(socket.AF_UNIX).connect('web/data/socket')"
        look = "grep -r --exclude=bulk . web/data | sort; ls web/data"
        first = run(machine, f'{look}; if python3 -c "{connect}" || mv web site; then exit 9; fi')
        assert "old:old" in first.stdout and "fund" in first.stdout and SECRET not in first.stdout
        assert "later changes to this: web/data/" in first.stderr and kept(machine) == []
        assert machine.events("workspace")[0]["overlays"] == 1
        run(machine, "cd web/data; echo new >> a/old; echo result > a/result; rm gone")
        assert kept(machine) == [last_id(machine)]
        work = machine.home.glob(".local/state/chock/workspaces/*/work/*/tree/web/data/a/*")
        assert sorted(path.read_text() for path in work) == ["old\nnew\n", "result\n"]
        assert run(machine, look).stdout == first.stdout
    assert (data / "a/old").read_text() == "old\n" and (data / "gone").exists()
    run(machine, "if touch web/data/new; then exit 9; fi", "--read-only")


@pytest.mark.root_too
def test_large_data_that_holds_a_mount_is_read_only(machine, too_large):
    project = machine.project({".gitignore": "data/\n"})
    write_files(project, {"data/mounted/under": "", "../volume/over": "", "../volume/.env": SECRET})
    too_large(project / "data")
    own_user = [] if os.geteuid() == 0 else ["--map-current-user", "--keep-caps"]
    script = "ls data/mounted; cat data/mounted/.env; touch data/new || echo refused"
    result = machine.run("unshare", "--mount", *own_user, "sh", "-ec",
                         f"mount --bind ../volume data/mounted; chock exec -- sh -c '{script}'")
    assert result.stdout == "over\nrefused\n"


def test_a_placeholder_does_not_make_a_large_directory_source(machine, too_large):
    project = machine.project({".gitignore": "data/*\nbuild/*\n!.gitkeep\n", "data/.gitkeep": "",
                               "build/.gitkeep": ""})
    write_files(project, {"data/.env": SECRET, "data/clone/.git/config": SECRET})
    too_large(project / "data")
    too_large(project / "build")
    result = run(machine, "git status --short; find build data -type f | sort; "
                          "echo kept > data/.gitkeep; echo result > data/result")
    assert result.stdout.split() == ["build/.gitkeep", "data/.gitkeep", "data/bulk"]
    assert "empty: build/" in result.stderr and "changes to this: data/" in result.stderr
    session = last_id(machine)
    assert run(machine, "ls data; cat data/.gitkeep").stdout.split() == ["bulk", "clone"]
    machine.run("chock", "apply", session, "--yes", "--include", "data/result")
    assert machine.git("show", "HEAD:data/.gitkeep") == "kept"
    assert (project / "data/result").read_text() == "result\n"


def test_a_resumed_overlay_has_its_changes_and_hides_what_is_new(machine, agent, too_large):
    project = machine.project({".gitignore": "data/\n"})
    write_files(machine.home, {"project/data/old": "old\n", "outside/key": SECRET})
    too_large(project / "data")
    agent.run(shell("echo 1 > a; mv data/old data/new"), "Done.")
    write_files(project, {"data/.env": SECRET})
    [text] = agent.texts(shell("ls -A data; cat data/new"), options=["--continue"])
    assert text.split()[:3] == ["bulk", "new", "old"]
    (project / "data/bulk").unlink()
    (project / "data").rename(machine.home / "moved")
    (project / "data").symlink_to("../outside")
    assert "overlays data" in agent.run(options=["--continue"], status=1)["error"]


def test_half_of_a_small_disk_stays_free(machine):
    project = machine.project({".gitignore": "build/\ndist/\n"})
    fill(project / "build/out", 40 << 20)
    fill(project / "dist/out", 24 << 20)
    (machine.root / "state").mkdir()
    result = machine.run("unshare", "--mount", "--map-current-user", "--keep-caps", "sh", "-ec",
                         'mount -t tmpfs -o size=100m none "$XDG_STATE_HOME"; '
                         "chock exec -- find build dist -type f",
                         env={"XDG_STATE_HOME": str(machine.root / "state")})
    assert result.stdout == "dist/out\n" and "empty: build/" in result.stderr


def test_a_large_untracked_file_is_not_given_to_git(machine):
    project = machine.project()
    name = "dump [1]*.sql"
    with open(project / name, "wb") as file:
        file.truncate(300 << 20)
    result = run(machine, "stat -c %s dump*; echo new > 'dump 1.sql'; git add -A; git commit -qm A")
    assert result.stdout == f"{300 << 20}\n" and f"ignores this: {name}" in result.stderr
    state = machine.home / ".local/state/chock/workspaces"
    assert int(subprocess.check_output(["du", "-sk", state]).split()[0]) < 1000
    machine.run("chock", "apply", "last", "--yes")
    assert machine.git("show", "--format=", "--name-only") == "dump 1.sql"
