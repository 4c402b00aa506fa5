"""Sessions on a device that go on while a new ceiling is published."""

import json
import subprocess
from pathlib import Path

from support.builtin_agent import of_type, shell
from support.fleet import sha256
from support.gateway import CLIENT, ask
from support.machine import wait_for


def start(device, *argv):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return device.machine.start("chock", *argv, **pipes)


def events(session, kind):
    lines = Path(session["log"]).read_text().split("\n")[:-1]
    return of_type([json.loads(line) for line in lines], kind)


def tighten(fleet, session, ceiling):
    fleet.publish(ceiling, "--yes")
    wait_for(lambda: sha256(ceiling) in [event["sha256"] for event in events(session, "ceiling")],
             "the session to take the ceiling")


def start_agent(device, model, *steps, options=()):
    """Returns once the script's last step, a command, runs."""
    model.configure(device.machine)
    model.script(*steps)
    client = start(device, "run", *options, "Do the task")
    wait_for(lambda: not model.steps, "the last turn")
    return client, device.machine.sessions()[0]


WAIT_TO_GO_ON = shell("until rm go-on; do sleep 0.02; done 2> /dev/null")


def go_on(device):
    """Ends that command, by putting a file in the session's copy."""
    [tree] = device.machine.home.glob(".local/state/chock/workspaces/*/work/*/tree")
    (tree / "go-on").touch()


def start_wrapped(device):
    """Gives the session, and a function that sends a request and gives its status and text."""
    each_line = 'while read -r line; do echo "$line" | python3 -c "$0"; done'
    client = start(device, "exec", "--provider", "test", "--", "sh", "-c", each_line, CLIENT)

    def request():
        print(json.dumps([ask()]), file=client.stdin, flush=True)
        return json.loads(client.stdout.readline())[0]
    return client, request
