"""The threat model names only tests and probes that exist."""

import re

from support.machine import SOURCE


def test_every_row_names_tests_or_probes_that_exist(machine):
    known = set(machine.run("chock", "redteam", "--list").stdout.split())
    for path in (SOURCE / "tests").glob("*/test_*.py"):
        known |= {f"{path.name}::{name}"
                  for name in re.findall(r"^def (test_\w+)", path.read_text(), re.M)}
    lines = (SOURCE / "docs/threat-model.md").read_text().splitlines()
    cells = [line.split("|")[-2].strip() for line in lines if line.startswith("| ")]
    named = {name.strip("`") for cell in cells if cell != "Shown by" for name in cell.split(", ")}
    assert named and not named - known
