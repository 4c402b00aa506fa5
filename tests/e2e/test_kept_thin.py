"""Kept work is a difference: it diffs, applies and resumes as the whole copy would."""

import os
import random

import pytest

from support.builtin_agent import shell
from support.kept_work import LOOK, copy_of, files_in, leave_work, resume, thin_it
from support.machine import write_files
from support.project import ALLOW, add_submodule, applied, commit, inside, kept, last_id, zon

FILES = {".gitignore": "build/\nplans/\nnode_modules/\n", "src/a.c": "a\n", "src/deep/b.c": "b\n",
         "src/.gitattributes": "*.bat text eol=crlf\n", "docs/c.md": "c\n", "gone/d": "d\n",
         "turns": "into a directory\n"}
IGNORED = {"build/a.o": "old\n", "build/b.o": "old\n", "plans/mine.md": "mine\n"}
WORK = ("echo more >> src/a.c; rm -r gone turns; mkdir turns; echo x > turns/x;"
        " ln -s src/a.c link; chmod +x src/deep/b.c; printf 'x\\r\\n' > src/run.bat")


@pytest.fixture
def project(machine):
    path = machine.project(FILES)
    write_files(path, IGNORED)
    return path


@pytest.mark.root_too
@pytest.mark.parametrize("git", [True, False])
def test_a_thin_copy_diffs_and_applies_as_the_whole_one(machine, git):
    project = machine.project(FILES, git=git)
    inside(machine, WORK)
    session = last_id(machine)
    patch = machine.run("chock", "diff", session).stdout
    assert "docs/c.md" in files_in(machine, session)
    assert machine.exec("cat", "src/a.c", "gone/d", "turns").stdout == "a\nd\ninto a directory\n"
    assert files_in(machine, session) - {".gitignore", "src/.gitattributes"} == {
        "src/a.c", "src/deep/b.c", "turns/x", "link", "src/run.bat"}
    assert machine.run("chock", "diff", session).stdout == patch
    machine.run("chock", "apply", session, "--yes")
    assert (project / "link").read_text() == "a\nmore\n" and (project / "docs/c.md").exists()
    assert not (project / "gone/d").exists() and kept(machine) == []


@pytest.mark.parametrize("script", [
    "git add -f plans/mine.md", "git add -f plans/mine.md; git commit -qm Plan",
    "git rm -q --cached docs/c.md; git commit -qm Untrack",
    "git rm -q --cached docs/c.md; echo c.md >> .gitignore; git commit -qam Ignore"])
def test_a_file_that_only_git_changed_is_not_missing_from_a_thin_copy(machine, project, script):
    inside(machine, f"echo x > new; {script}")
    session = last_id(machine)
    patch = machine.run("chock", "diff", session).stdout
    thin_it(machine)
    assert machine.run("chock", "diff", session).stdout == patch


@pytest.mark.root_too
def test_a_resumed_session_finds_its_copy_whatever_the_developer_did(machine, agent, project):
    write_files(project, {"docs/c.md": "uncommitted\n", "untracked": "u\n"})
    session, left = leave_work(agent, (
        f"git switch -qc side; echo s > side; git add side; git commit -qm Side; {WORK};"
        " git add src/a.c; echo new > build/a.o; rm build/b.o; echo plan > plans/design.md;"
        " mkdir -p shut new/empty; echo x > shut/x; chmod 555 shut"))
    write_files(project, {"docs/c.md": "later\n", "docs/later.md": "later\n", "src/a.c": "mine\n"})
    machine.git("rm", "-q", "README")
    (project / "untracked").unlink()
    commit(machine)
    thin_it(machine)
    assert "docs/c.md" not in files_in(machine, session)
    patch = machine.run("chock", "diff", session).stdout
    assert resume(agent, session) == left
    assert machine.run("chock", "diff", "last").stdout == patch
    assert machine.exec("cat", "docs/c.md", "src/a.c", "build/a.o").stdout == "later\nmine\nold\n"


def test_a_submodule_is_resumed_as_it_was(machine, agent, project):
    library = add_submodule(machine, {"one": "1\n", "two": "2\n"})
    session, left = leave_work(agent, "echo more >> library/one")
    write_files(library, {"two": "later\n"})
    thin_it(machine)
    assert resume(agent, session) == left


@pytest.mark.parametrize("seed", range(3))
def test_random_work_survives_thinning_again_and_again(machine, agent, project, seed):
    chance = random.Random(seed)
    names = ["src", "src/a.c", "src/deep", "src/deep/b.c", "src.c", "docs", "docs/c.md", "gone",
             "new", "new/a", "build/a.o", "build/new", "plans", "plans/a", "turns"]
    actions = ["rm -rf {0}", "rm -rf {0}; mkdir -p {0}", "rm -rf {0}; echo {1} > {0}",
               "echo {1} >> {0}", "mv {0} {1}", "rm -rf {0}; ln -s /{1} {0}", "git add {0}"]

    def steps():
        return "".join(f"({chance.choice(actions).format(*chance.sample(names, 2))}) 2>/dev/null;"
                       for _ in range(6))
    session, left = leave_work(agent, f"echo x > work; set +e; {steps()} true")
    for number in range(2):
        write_files(project, {chance.choice(["README", "src/a.c", "new/b", "gone/e"]): f"{number}"})
        thin_it(machine)
        found, _, now = agent.texts(shell(LOOK), shell(steps()), shell(LOOK),
                                    options=["--session", session])
        assert found == left
        session, left = last_id(machine), now


def test_the_developers_newer_build_does_not_pass_for_the_sessions(machine, agent):
    project = machine.project({".gitignore": "build/\n", "source": "good\n",
                               "Makefile": "build/out: source\n\tmkdir -p build; cp source $@\n"})
    machine.run("make")
    session, _ = leave_work(agent, "echo broken > source")
    thin_it(machine)
    (project / "build/out").touch()
    assert resume(agent, session, "make -s; cat build/out").startswith("broken\n")


def test_todays_policy_binds_a_thin_copy(machine, agent, project):
    session, _ = leave_work(agent, "echo more >> src/a.c")
    thin_it(machine)
    write_files(project, {"chock.zon": zon(deny_read=["docs/c.md"])})
    assert "today's policy hides" in agent.run(options=["--session", session], status=1)["error"]
    assert "+more" in machine.run("chock", "diff", session).stdout


def test_a_link_that_a_thin_copy_lacks_still_protects_its_target(machine, project):
    (project / "alias").symlink_to("docs")
    commit(machine)
    inside(machine, "echo more >> docs/c.md")
    session = last_id(machine)
    thin_it(machine)
    write_files(project, {"chock.zon": zon(deny_write=["ali*/c.md"])})
    assert "docs/c.md" in machine.run("chock", "apply", session, "--yes", status=3).stderr


def test_ignored_files_outlast_an_apply_and_come_back_in_a_new_copy(machine, agent, project):
    agent.run(shell("echo more >> src/a.c; echo plan > plans/design.md; echo new > build/a.o"),
              "Done.", options=ALLOW)
    [entry] = machine.sessions()
    assert entry["unapplied"] and not (project / "plans/design.md").exists()
    assert files_in(machine, entry["id"]) >= {"plans/design.md", "build/a.o"}
    assert "src/a.c" not in files_in(machine, entry["id"])
    write_files(project, {"newer": "newer\n"})
    assert resume(agent, entry["id"], "cat src/a.c newer plans/* build/*; git status --short"
                  ).startswith("a\nmore\nnewer\nplan\nmine\nnew\nold\n?? newer\n[")
    assert "plans/design.md" in files_in(machine, last_id(machine))


def test_a_leftover_cannot_show_what_todays_policy_hides(machine, agent, project):
    agent.run(shell("echo more >> plans/mine.md"), "Done.", options=ALLOW)
    write_files(project, {"chock.zon": zon(deny_read=["plans/mine.md"])})
    assert "today's policy hides plans/mine.md" in agent.run(options=["--continue"],
                                                             status=1)["error"]


def test_build_output_alone_is_not_the_last_work(machine, project):
    inside(machine, "echo more >> src/a.c")
    applied(machine, "echo new > build/a.o")
    applied(machine, "mkdir node_modules; echo new > node_modules/index.js")
    assert [(each["unapplied"], each["bytes"] > 0) for each in machine.sessions()] == [
        (True, True), (False, True), (False, True)]
    machine.run("chock", "apply", "last", "--yes")
    assert (project / "src/a.c").read_text() == "a\nmore\n"


def test_no_file_is_shared_between_a_thin_copy_and_the_next_session(machine, project):
    write_files(project, {"node_modules/linked": "old\n"})
    os.link(project / "node_modules/linked", project / "build/linked")
    inside(machine, "echo x > new; cd node_modules; touch $(seq 300)")
    tree = copy_of(machine, last_id(machine)) / "tree"
    machine.exec("sh", "-c", "echo later >> build/linked")
    assert "later" not in "".join(path.read_text() for path in tree.glob("node_modules/*"))
    assert (tree / "node_modules/300").exists()


@pytest.mark.parametrize("script, whole", [
    ("for name in node_modules/*; do echo new > $name; done; rm node_modules/7", True),
    ("echo new > node_modules/1; rm node_modules/7", False),
])
def test_a_build_directory_moves_whole_if_most_of_it_changed(machine, agent, project, script,
                                                             whole):
    write_files(project, {f"node_modules/{number}": "old\n" for number in range(300)})
    session, left = leave_work(agent, f"echo more >> src/a.c; {script}")
    directory = copy_of(machine, session) / "tree/node_modules"
    inode = os.stat(directory).st_ino
    thin_it(machine)
    assert (os.stat(directory).st_ino == inode) == whole
    assert len(os.listdir(directory)) == (299 if whole else 1)
    assert resume(agent, session) == left


def test_an_included_file_lands_when_the_repository_has_the_rest(machine, project):
    """As after an apply that was killed once it had moved the branch."""
    inside(machine, "echo more >> src/a.c; echo plan > plans/design.md")
    write_files(project, {"src/a.c": "a\nmore\n"})
    commit(machine)
    machine.run("chock", "apply", "last", "--yes", "--include", "plans/design.md")
    assert (project / "plans/design.md").read_text() == "plan\n"
    assert machine.git("status", "--short") == "" and kept(machine) == []


@pytest.mark.parametrize("name, before, after", [
    ("notes", ".{}", zon(deny_read=["notes"])), (".env", zon(allow_read=[".env"]), ".{}")])
@pytest.mark.parametrize("options", [(), ALLOW])
def test_a_copy_of_what_is_hidden_now_is_not_resumed(machine, agent, name, before, after, options):
    project = machine.project({"chock.zon": before, ".gitignore": f"{name}\nplans/\n"})
    write_files(project, {name: "canary\n"})
    script = f"echo x > new; mkdir plans; tee plans/copy < {name}"
    assert agent.texts(shell(script), options=options)[0].startswith("canary")
    session = last_id(machine)
    thin_it(machine)
    write_files(project, {"chock.zon": after})
    assert f"today's policy hides {name}" in agent.run(options=["--session", session],
                                                       status=1)["error"]


def test_a_file_that_was_shown_for_one_session_is_hidden_again(machine, agent, project):
    strict = {"chock.zon": zon(deny_read=["plans/mine.md"])}
    write_files(project, strict)
    session, _ = leave_work(agent, "echo more >> src/a.c")
    thin_it(machine)
    write_files(project, {"chock.zon": ".{}"})
    assert resume(agent, session, "cat plans/mine.md").startswith("mine\n")
    write_files(project, strict)
    assert "today's policy hides" in agent.run(options=["--continue"], status=1)["error"]
