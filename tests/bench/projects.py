"""Repositories of a given size, the same on every run."""

import os
import random
import time

FILES_PER_DIRECTORY = 20


def make_repository(machine, count):
    """Commits `count` files of text, of 2 KB on average, packs them as a clone would, and moves
    the machine into the repository."""
    chance = random.Random(count)
    words = [chance.randbytes(4).hex() for _ in range(2000)]
    lines = [" ".join(chance.choices(words, k=5)) + "\n" for _ in range(20000)]
    project = machine.project(name=f"files-{count}", git=False)
    for number in range(count - 1):
        leaf = number // FILES_PER_DIRECTORY
        directory = project / f"part{leaf // 50}/module{leaf % 50}"
        if number % FILES_PER_DIRECTORY == 0:
            directory.mkdir(parents=True)
        text = "".join(chance.choices(lines, k=chance.randint(1, 90)))
        (directory / f"file{number}.c").write_text(text)
    machine.git("init", "-q")
    # With a threshold of one byte, files go straight into a pack.
    machine.git("-c", "core.bigFileThreshold=1", "add", "-A", timeout=600)
    machine.git("-c", "gc.auto=0", "commit", "-q", "-m", "Start", timeout=600)
    machine.git("repack", "-q", "-a", "-d", "--window=0", timeout=600)
    time.sleep(1)  # Git rereads each file until it has written its index in a later second.
    machine.git("status", "--short")
    os.sync()
    return project


def add_dependencies(project, count):
    """Adds an ignored node_modules with `count` files of 4.5 KB on average."""
    chance = random.Random(count)
    text = chance.randbytes(4500).hex()
    with open(project / ".git/info/exclude", "a") as rules:
        rules.write("node_modules/\n")
    for number in range(count):
        leaf = number // FILES_PER_DIRECTORY
        directory = project / f"node_modules/package{leaf // 5}/part{leaf % 5}"
        if number % FILES_PER_DIRECTORY == 0:
            directory.mkdir(parents=True)
        (directory / f"file{number}.js").write_text(text[:chance.randrange(len(text))])
    os.sync()
