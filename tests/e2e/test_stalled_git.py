"""What an agent leaves in its copy cannot make the git that reads it wait, or fill the memory."""

import pytest

from support.builtin_agent import shell
from support.project import applied

pytestmark = pytest.mark.root_too


@pytest.mark.parametrize("trap", [
    "rm .git/index; mkfifo .git/index",
    "mkdir -p .git/refs/tags; ln -s /dev/ptmx .git/refs/tags/silent",
    "mkdir -p .git/refs/tags; ln -s /dev/zero .git/refs/tags/endless",
], ids=["pipe", "terminal", "endless"])
def test_the_working_files_still_come_back(machine, trap):
    applied(machine, f"echo work >new.txt; {trap}", timeout=90)
    assert (machine.cwd / "new.txt").read_text() == "work\n"


def test_a_pipe_among_the_working_files_is_explained_and_the_work_is_kept(machine, agent):
    machine.project()
    agent.model.script(shell("echo work >new.txt; mkfifo .gitignore"), "Done.")
    result = machine.run("chock", "run", "Work", status=2, timeout=90)
    assert result.stderr.count("such as a named pipe") == 2  # The checkpoint, and the export.
    [pipe] = machine.home.glob(".local/state/chock/workspaces/*/work/*/tree/.gitignore")
    pipe.unlink()
    assert "+work" in machine.run("chock", "diff", "last").stdout
