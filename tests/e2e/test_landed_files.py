"""What an apply leaves in the developer's files is what was approved, as git would place it."""

import hashlib

import pytest

from support.history import run
from support.machine import write_files
from support.project import applied, commit, inside, kept, last_id, zon


def mode(path):
    return path.stat().st_mode & 0o777


@pytest.mark.parametrize("cone", ["set in", "set --sparse-index in", "set --no-cone /in/"])
@pytest.mark.parametrize("where", ["here", "in another worktree"])
def test_a_new_file_outside_a_sparse_checkout_stays_outside(machine, cone, where):
    top = machine.project({"in/a": "1\n", "out/b": "1\n"})
    machine.git("switch", "-qc", "other")
    write_files(top, {"in/new": "2\n", "out/new": "2\n", "far/new": "2\n"})
    commit(machine)
    machine.git("switch", "-q", "main")
    script = "git merge -q --no-ff -m Merge other"
    if where != "here":
        machine.git("worktree", "add", "-q", "-b", "side", "../side")
        top, script = machine.home / "side", f"git switch -q side; {script}"
    machine.git("sparse-checkout", *cone.split(), cwd=top)
    applied(machine, script)
    assert sorted(str(path.relative_to(top)) for path in top.glob("[a-z]*/*")) == ["in/a", "in/new"]
    assert machine.git("status", "--short", cwd=top) == ""
    assert machine.git("ls-files", "-t", "*/new", cwd=top).splitlines() == [
        "S far/new", "H in/new", "S out/new"]


@pytest.mark.parametrize("flags", [(), ("--worktree",)])
def test_what_the_session_wrote_outside_a_sparse_checkout_is_not_lost(machine, flags):
    project = machine.project({"in/a": "1\n", "out/b": "1\n"})
    machine.git("sparse-checkout", "set", "in")
    inside(machine, "mkdir out; echo 2 > out/new; echo 2 > out/b")
    machine.run("chock", "apply", "last", "--yes", *flags)
    if flags:
        assert machine.run("cat", "out/new", "out/b").stdout == "2\n2\n"
    else:
        assert machine.git("show", "HEAD:out/new", "HEAD:out/b") == "2\n2"
        assert machine.git("status", "--short") == "" and not (project / "out").exists()


@pytest.mark.parametrize("old, new", [("README", "Readme"), ("docs/a", "Docs/a")])
def test_a_rename_in_case_alone_comes_back_where_git_ignores_case(machine, old, new):
    machine.project({"docs/a": "1\n"})
    machine.git("config", "core.ignoreCase", "true")
    applied(machine, f"mv {old.split('/')[0]} {new.split('/')[0]}")
    assert machine.git("show", "--format=", "--name-status") == f"R100\t{old}\t{new}"
    assert (machine.cwd / new).exists()


def test_an_included_file_opens_to_nobody_new(machine):
    project = machine.project({".gitignore": "*.local\n", "a.local": "1\n", "b.local": "1\n"})
    (project / "a.local").chmod(0o600)
    inside(machine, "for f in a b c; do echo 2 > $f.local; done; chmod 777 [ac].local; "
                    "chmod 600 b.local")
    machine.run("chock", "apply", "last", "--yes", "--include", ".")
    assert [mode(project / f"{name}.local") for name in "abc"] == [0o700, 0o600, 0o755]


def test_an_included_file_that_is_not_shown_is_named(machine):
    machine.project({".gitignore": "*.local\n"})
    inside(machine, "seq 100000 > long.local; echo 1 > short.local")
    shown = machine.run("chock", "diff", "last", "--include", ".").stdout
    assert "Not shown, for their size: long.local\n" in shown


def test_the_work_cannot_name_the_directory_in_which_files_wait(machine):
    project = machine.project(git=False)
    applied(machine, 'd=.chock-apply-$CHOCK_SESSION; mkdir $d; echo 1 > $d/file')
    assert (project / f".chock-apply-{last_id(machine)}/file").read_text() == "1\n"


@pytest.mark.parametrize("storage", ["large", "$HOME/large"])
def test_git_lfs_files_go_where_the_developer_stores_them(machine, storage):
    machine.run("git", "lfs", "install")
    run(machine, f"git config --global lfs.storage {storage}")
    project = machine.project({".gitattributes": "*.bin filter=lfs -text\n"})
    applied(machine, "echo first > new.bin; git add .; git commit -qm New; echo contents > new.bin")
    assert (project / "new.bin").read_text() == "contents\n"
    assert machine.git("cat-file", "--filters", "HEAD~:new.bin") == "first"


@pytest.mark.parametrize("flags", [(), ("--worktree",)])
def test_no_pointer_brings_out_a_hidden_git_lfs_file(machine, flags):
    machine.run("git", "lfs", "install")
    machine.project({".gitattributes": "*.bin filter=lfs -text\n", "private.bin": "CANARY\n",
                     "chock.zon": zon(deny_read=["private.bin"])})
    digest = hashlib.sha256(b"CANARY\n").hexdigest()
    inside(machine, f"printf 'version https://git-lfs.github.com/spec/v1\\noid sha256:{digest}\\n"
                    "size 7\\n\\n' > open.bin")
    said = machine.run("chock", "apply", "last", "--yes", *flags, status=None).stderr
    assert "hidden file" in said and machine.git("status", "--short") == ""
    assert machine.git("rev-list", "--count", "--all") == "1"
    applied(machine, "echo fine > other.bin")
    assert (machine.cwd / "other.bin").read_text() == "fine\n"


def test_a_file_stays_executable_where_git_does_not_look_at_modes(machine, project):
    machine.git("config", "core.fileMode", "false")
    (project / "README").chmod(0o750)
    applied(machine, "echo more >> README")
    assert mode(project / "README") == 0o750 and "more" in (project / "README").read_text()


def test_a_filter_that_the_work_itself_names_keeps_it_at_the_ref(machine):
    machine.project()
    machine.git("config", "filter.crypt.clean", "tr a-z n-za-m")
    said = applied(machine, "echo '*.txt filter=crypt' > .gitattributes; echo plain > a.txt").stderr
    assert "a.txt has not been through your filter.crypt" in said
    assert machine.git("ls-files") == "README" and kept(machine)
