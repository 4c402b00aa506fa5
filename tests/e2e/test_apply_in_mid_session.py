"""Many applies from one copy: after each, the project holds exactly what the copy does."""

import random

import pytest

from support.builtin_agent import shell
from support.machine import write_files, write_scripts
from support.model import call

APPLY = call("request_action", action="workspace.apply")
ALLOW = ("--policy-rule", "workspace.apply=allow")
NAMES = ("README", "a", "b")


def files_of(project):
    return {name: (project / name).read_text() for name in NAMES if (project / name).exists()}


def make_project(machine, kind):
    project = machine.project(git="plain" not in kind)
    return project, (*ALLOW, "--workspace", "w") if "named" in kind else ALLOW


@pytest.mark.parametrize("kind", ["git", "named", "plain", "named-plain"])
def test_taking_back_what_landed_is_work_too(machine, agent, kind):
    project, options = make_project(machine, kind)
    seen = []

    def look_then(step):
        return lambda _: seen.append(files_of(project)) or step

    agent.run(shell("sleep 600", background=True), shell("echo 1 >a"), APPLY,
              look_then(shell("echo 2 >a")), APPLY, look_then(shell("rm a")),
              call("read_output", id=1), "Done.", options=options)
    assert agent.model.results[-1].text == "[still running]"
    assert [each.get("a") for each in (*seen, files_of(project))] == ["1\n", "2\n", None]


@pytest.mark.parametrize("kind", ["git", "named", "plain"])
@pytest.mark.parametrize("seed", [1, 2])
def test_at_random(machine, agent, kind, seed):
    project, options = make_project(machine, kind)
    chance = random.Random(seed)
    files, steps, expected, seen = files_of(project), [], [], []
    for _ in range(6):
        script = []
        for name in chance.sample(NAMES, chance.randint(1, 2)):
            files[name] = chance.choice(["A project.\n", "1\n", "2\n", None])
            script.append(f"echo {files[name].strip()} >{name}" if files[name] else f"rm -f {name}")
            if kind != "plain" and chance.random() < 0.3:
                script.append(f"git add -A {name}; git commit -qm Step")
        expected.append({name: text for name, text in files.items() if text})
        steps += [[shell("; ".join(script)), APPLY],
                  lambda _: seen.append(files_of(project)) or shell("true")]
    agent.run(*steps, "Done.", options=options)
    assert seen == expected, [each.text for each in agent.model.results[1::3]]
    assert files_of(project) == expected[-1]


@pytest.mark.parametrize("kind", ["git", "named", "plain"])
def test_what_was_taken_back_is_kept_if_the_session_stops_short(machine, agent, kind):
    project, options = make_project(machine, kind)
    result = agent.run(shell("echo 1 >a"), APPLY, shell("rm a"), status=4,
                       options=(*options, "--max-turns", "3"))
    assert (project / "a").exists()
    machine.run("chock", "apply", result["session"], "--yes")
    assert files_of(project) == {"README": "A project.\n"}


@pytest.mark.parametrize("kind", ["named", "named-plain"])
@pytest.mark.parametrize("path", ["chock.zon", "ci/check", "ci/new"])
def test_a_protected_path_that_the_developer_changes_stays_read_only(machine, agent, kind, path):
    project, options = make_project(machine, kind)
    policy = '.{ .deny_write = .{ "ci/check", "ci/new" } }\n'
    (project / "ci").mkdir()
    for name in ("chock.zon", "ci/check"):
        (project / name).write_text(policy)
    edited, seen = policy + "// Edited.\n", []

    agent.run(shell("echo 1 >a"), lambda _: (project / path).write_text(edited) and APPLY,
              shell(f"test -e {path} && echo canary >>{path}; cat {path}; echo 2 >a"), APPLY,
              lambda _: seen.append(files_of(project)["a"]) or shell("rm a"), "Done.",
              options=options)
    assert "canary" not in agent.model.results[2].text
    assert seen == ["2\n"] and "a" not in files_of(project)
    assert agent.texts(shell(f"cat {path}; test ! -e a"), options=options) == [
        edited + "[exit status 0]"]


@pytest.mark.parametrize("kind", ["named", "named-plain"])
def test_other_changes_of_the_developer_come_in_at_once(machine, agent, kind):
    project, options = make_project(machine, kind)
    (project / "chock.zon").write_text('.{ .deny_write = .{ "README" } }\n')
    agent.run(shell("echo 1 >a"), lambda _: (project / "b").write_text("2\n") and APPLY,
              shell("cat b"), "Done.", options=options)
    assert agent.model.results[-1].text == "2\n[exit status 0]"


@pytest.mark.parametrize("kind", ["git", "named"])
def test_hooks_run_at_each_apply_beside_the_sessions_caches(machine, agent, kind):
    write_files(machine.home, {".npm/_cacache/content-v2/package": "Shown through an overlay"})
    project, options = make_project(machine, kind)
    write_scripts(project / ".git/hooks", {"commit-msg": 'echo Checked > "$1"'})
    agent.run(shell("echo 1 >a"), APPLY, shell("echo 2 >a"), APPLY, shell("echo 3 >a"), "Done.",
              options=options)
    assert machine.git("log", "--format=%s").split() == ["Checked"] * 3 + ["Start"]
