"""What does not land is named and kept, and --include takes it."""

import pytest

from support.machine import write_files
from support.project import applied, inside, kept, last_id, untouched, zon
from support.small_disk import SmallDisk
from support.terminal import Terminal

IGNORES = {".gitignore": "plans/\nbuild/\nnode_modules/\n*.log\n*.o\n"}
PLAN = "mkdir -p plans; echo design > plans/design.md"


def include(machine, *paths, **options):
    flags = [word for path in paths for word in ("--include", path)]
    return machine.run("chock", "apply", "last", "--yes", *flags, **options)


def unapplied(machine):
    """The lines of the summary that name leftovers."""
    summary = machine.run("chock", "diff", "last", "--stat").stdout
    return [line.strip() for line in summary.split("with --include:\n")[1].splitlines()]


@pytest.mark.root_too
@pytest.mark.parametrize("existing", [{}, {"plans/other.md": "other\n"}])
def test_an_ignored_file_is_named_kept_and_taken(machine, existing):
    project = machine.project({**IGNORES, **existing})
    said = inside(machine, PLAN).stderr
    session = last_id(machine)
    assert f"kept: plans/design.md. Take with: chock apply {session} --include plans/" in said
    inside(machine, "true")
    assert unapplied(machine) == ["plans/design.md"]
    assert "+design" in machine.run("chock", "diff", "last", "--include", "plans").stdout
    assert "plans/design.md" in untouched(machine, "chock", "apply", "last", "--yes").stderr
    untouched(machine, "chock", "apply", "last", "--include", "plans", status=3)
    include(machine, "plans/design.md")
    assert (project / "plans/design.md").read_text() == "design\n"
    assert machine.events("apply")[0]["included"] == {"count": 1, "paths": ["plans/design.md"]}
    assert machine.git("log", "--all", "--format=%s") == "Start" and kept(machine) == []


@pytest.mark.parametrize("together", [True, False])
def test_leftovers_land_with_the_rest_or_after_it(machine, together):
    project = machine.project({**IGNORES, "source/a": "a\n"})
    (inside if together else applied)(machine, f"{PLAN}; echo b > source/a; echo 1 > source/a.log")
    assert "plans/design.md" in include(machine, "./a.log", cwd=project / "source").stderr
    assert machine.git("show", "--format=", "--name-only") == "source/a"
    assert (project / "source/a.log").exists() and not (project / "plans").exists()
    assert unapplied(machine) == ["plans/design.md"]
    (machine.home / "link").symlink_to(project)
    include(machine, machine.home / "link/plans/")
    assert (project / "plans/design.md").exists() and kept(machine) == []


def test_build_output_gets_one_line_and_does_not_hide_other_work(machine):
    project = machine.project(IGNORES)
    inside(machine, "echo x > new")
    said = inside(machine, "mkdir -p build/a node_modules/b; touch a.o b.o build/a/1 build/2 "
                           "node_modules/b/3; printf 'exit 7' > build/app; chmod +x build/app")
    assert said.stderr == "chock: build output stays behind: *.o, build/, node_modules/\n"
    assert "+x" in machine.run("chock", "diff", "last").stdout
    include(machine, "build/app")
    machine.run("sh", "-c", "build/app", status=7)
    assert not (project / "build/2").exists()


@pytest.mark.parametrize("git", [True, False])
def test_empty_directories_and_special_files_are_changes(machine, git):
    project = machine.project(git=git)
    (project / "was").mkdir()
    said = applied(machine, "mkdir -p made/empty; mkfifo pipe; rmdir was; touch file").stderr
    assert "kept: made/empty/ (empty), pipe (named pipe), was (deleted)." in said
    assert "named pipe" in include(machine, "pipe", status=1).stderr
    include(machine, ".")
    assert sorted(path.name for path in project.glob("[a-z]*")) == ["file", "made"]
    assert (project / "made/empty").is_dir() and unapplied(machine) == ["pipe (named pipe)"]


def test_the_deletion_of_an_ignored_file_is_a_change(machine):
    project = machine.project({**IGNORES, "old.log": "1\n", "plans/a": "1\n", "plans/b": "1\n"})
    assert "old.log (deleted), plans/a (deleted)" in inside(machine, "rm old.log plans/a").stderr
    include(machine, "old.log", "plans")
    assert [*project.glob("*.log"), *project.glob("plans/*")] == [project / "plans/b"]


def test_many_leftovers_and_odd_names_are_told_briefly_and_safely(machine):
    machine.project(IGNORES)
    said = inside(machine, r"mkdir -p plans/x; cd plans/x; touch $(seq 500); cd ../..; "
                           r"touch $(printf 'a\033[2J\377.log')").stderr
    assert "plans/x/ (500 files)" in said and "\033" not in said and len(said) < 200
    include(machine, ".")
    assert len([*machine.cwd.glob("plans/x/*")]) == 500 and [*machine.cwd.glob("a*.log")]


@pytest.mark.parametrize("script, path", [("echo agent > plans/old", "plans/old"),
                                          ("rm plans/old", "plans/old"), (PLAN, "plans/design.md")])
def test_include_never_overwrites_what_the_developer_changed(machine, script, path):
    project = machine.project({**IGNORES, "plans/old": "old\n"})
    inside(machine, f"{script}; touch new")
    write_files(project, {path: "developer\n"})
    said = untouched(machine, "chock", "apply", "last", "--yes", "--include", "plans", status=1)
    assert f"you have since changed {path}" in said.stderr


@pytest.mark.parametrize("script, path, status, words", [
    ("mkdir -p plans/locked; touch plans/locked/x", "plans", 3, "deny_write"),
    ("mkdir plans; touch plans/chock.zon", "plans", 3, "deny_write"),
    ("mkdir plans; touch plans/secret", "plans", 3, "deny_read"),
    ("echo theirs > .env", ".env", 3, "could not see"),
    ("git init -q plans; touch plans/a", "plans/.git/HEAD", 3, ".git entry"),
    (PLAN, "plans/other", 1, "left nothing to take"),
    (PLAN, "../elsewhere", 1, "a path in the project"),
])
def test_include_is_checked_like_any_work(machine, script, path, status, words):
    machine.project({".gitignore": "plans/\n.env\n", ".env": "TOKEN=mine\n",
                     "chock.zon": zon(deny_write=["plans/locked"], deny_read=["plans/secret"])})
    inside(machine, script)
    assert words in untouched(machine, "chock", "apply", "last", "--yes", "--include", path,
                              status=status).stderr


def test_a_directory_comes_without_its_repositories_and_links_stay_links(machine):
    project = machine.project(IGNORES)
    write_files(machine.home, {"outside/canary": "canary\n"})
    inside(machine, f"git init -q plans/inner; touch plans/inner/a; ln -s {machine.home}/outside "
                    "plans/link")
    include(machine, "plans/link/canary", status=1)
    include(machine, "plans")
    assert [path.name for path in (project / "plans/inner").iterdir()] == ["a"]
    assert (project / "plans/link").is_symlink()


def test_a_person_reads_what_is_included(machine):
    project = machine.project(IGNORES)
    inside(machine, f"{PLAN}; touch plans/run.sh")
    terminal = Terminal(machine, "chock", "apply", "last", "--include", "plans")
    terminal.expect("plans/run.sh is a script")
    terminal.answer("d")
    terminal.expect("+design")
    terminal.answer("y")
    terminal.wait()
    assert (project / "plans/design.md").exists()


@pytest.mark.parametrize("git, name", [(True, "stray"), (True, "README"), (False, "stray")])
def test_a_huge_file_is_left_out_unread(machine, git, name):
    project = machine.project(git=git)
    assert f"{name} (5.0 GiB)" in inside(machine, f"echo x > new; truncate -s 5G {name}").stderr
    patch = machine.run("chock", "diff", "last", timeout=20)
    assert "+x" in patch.stdout and name not in patch.stdout and name in patch.stderr
    machine.run("chock", "apply", "last", "--yes", timeout=20)
    assert (project / "new").exists() and (project / "README").stat().st_size < 100
    include(machine, name)
    assert (project / name).stat().st_size == 5 << 30 and kept(machine) == []


@pytest.mark.parametrize("command", [("diff", "last"), ("apply", "last", "--yes")])
def test_on_a_full_disk_diff_works_and_apply_says_how_to_make_room(machine, faults, command):
    project = machine.project()
    disk = SmallDisk(machine)
    for pages in [0, *faults.choose(range(1, 60), short=2)]:
        machine.run("chock", "exec", "--", "sh", "-c", f"echo {pages} > new")
        session = last_id(machine)
        machine.exec("true")
        disk.leave(pages)
        result = machine.run("chock", *command, status=0 if command[0] == "diff" else None)
        if result.returncode != 0:
            assert "chock sessions prune --caches --all-projects" in result.stderr
            assert machine.git("--no-optional-locks", "status", "--short") == ""
            machine.run("chock", "sessions", "prune", "--caches", "--all-projects")
            disk.leave(1000)
            result = machine.run("chock", command[0], session, *command[2:])
        landed = disk.view(project / "new")
        assert f"+{pages}" in result.stdout or landed.read_text() == f"{pages}\n"
        disk.clear()
