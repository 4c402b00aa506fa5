"""Looking at what sessions keep, from inside a sandbox and from outside."""

from support.builtin_agent import shell

# Everything that a session can tell about its files and its repository.
LOOK = ("find . -name .git -prune -o -type d -printf '%p/\\n' -o -printf '%p %y %m %l\\n' | sort;"
        " find . -name .git -prune -o -type f -exec cksum {} + | sort;"
        " git for-each-ref 2>/dev/null; git symbolic-ref -q HEAD 2>/dev/null;"
        " git ls-files --stage 2>/dev/null; git status --short 2>/dev/null; true")


def copy_of(machine, session):
    """The directory of a session's copy, or None."""
    return next(machine.home.glob(f".local/state/chock/workspaces/*/work/{session}"), None)


def files_in(machine, session):
    """The files that a kept copy holds, outside git's directories."""
    tree = copy_of(machine, session) / "tree"
    return {str(path.relative_to(tree)) for path in tree.rglob("*")
            if ".git" not in path.parts and not path.is_dir()}


def thin_it(machine):
    """The next session takes the whole copy."""
    machine.exec("true")


def leave_work(agent, script):
    """Runs a script for the agent. Returns its session, and what it then saw."""
    said = agent.texts(shell(f"set -e; {script}"), shell(LOOK))
    assert said[0].endswith("[exit status 0]"), said[0]
    return agent.machine.sessions()[-1]["id"], said[1]


def resume(agent, session, script=LOOK, *options):
    return agent.texts(shell(script), options=["--session", session, *options])[0]
