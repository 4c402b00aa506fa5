"""Verifying a long log."""

import hashlib
import itertools
import os
from pathlib import Path

from bench.measure import Result, row, seconds
from support.builtin_agent import Agent
from support.model import Model, call

SIZE = 1 << 30


def grow_log(machine, output_lines):
    """Runs a real session whose command prints so many lines, repeats that turn until the log has
    its size, and has it sealed. Returns the session and its number of lines."""
    model = Model("messages")
    Agent(machine, model).run(*[call("run_command", argv=["seq", str(output_lines)])] * 3, "Done.")
    model.stop()
    session = machine.sessions()[-1]
    lines = Path(session["log"]).read_bytes().splitlines()
    bodies = [line[line.index(b'"ts":'):] for line in lines]
    starts = [index for index, body in enumerate(bodies) if b'"type":"call.start"' in body]
    events = itertools.chain(bodies[:starts[-2]], itertools.cycle(bodies[starts[-2]:starts[-1]]))
    os.remove(session["seal"])
    previous, written = b"0" * 64, 0
    with open(session["log"], "wb") as log:
        for number, body in enumerate(events):
            line = b'{"seq":%d,"prev":"%s",%s' % (number, previous, body)
            previous = hashlib.sha256(line).hexdigest().encode()
            written += log.write(line + b"\n")
            if written >= SIZE:
                break
    machine.run("chock", "sessions", "seal", session["id"], timeout=600)
    return session, number + 1


@row("verify", order=60)
def verify(bench):
    """`chock sessions verify` of 1 GiB, with long and short lines, beside `openssl dgst`"""
    peak = 0
    for output_lines in 2000, 1:
        machine = bench.new_machine()
        machine.project()
        session, count = grow_log(machine, output_lines)
        command = ["chock", "sessions", "verify", session["id"]]
        ours, theirs = bench.interleave(
            5, lambda: seconds(machine, *command),
            lambda: seconds(machine, "openssl", "dgst", "-sha256", session["log"]))
        yield Result(f"`chock sessions verify`, 1 GiB in {count / 1e6:.1f} million lines", ours,
                     "s", "`openssl dgst -sha256`", theirs, at_most=1)
        kibibytes = machine.run("time", "-f", "%M", *command).stderr.split()[-1]
        peak = max(peak, int(kibibytes) * 1024)
        os.remove(session["log"])
    yield Result("Its peak memory", peak, "B", at_most=64e6)
