"""Includes point one way, up the list of directories in each meson.build, and names differ."""

import re
from collections import Counter

import pytest

from support.machine import SOURCE

MAY_INCLUDE = {
    "common": {"common"},
    "sandbox": {"sandbox", "common"},
    "agentd": {"agentd", "sandbox", "common"},
    "policyd": {"policyd", "common"},
}

# The user's processes hold neither root nor the key.
APART = [(f"agentd/{ours}/", f"agentd/{theirs}/") for ours in ("session", "ui", "cli", "redteam")
         for theirs in ("monitor", "host")]
APART += [(f"policyd/{ours}/", "policyd/store/") for ours in ("ctl", "audit")]


def includes(top):
    """Each of our own files that a file includes, as two paths from the top of the source."""
    found = [(str(path.relative_to(SOURCE)), name) for path in (SOURCE / top).rglob("*.[ch]")
             for name in re.findall(r'^\s*#\s*include\s*[<"](.+?)[>"]', path.read_text(), re.M)
             if (SOURCE / name).exists() or (path.parent / name).exists()]
    assert found
    return found


@pytest.mark.parametrize("top", MAY_INCLUDE)
def test_a_program_includes_only_its_libraries(top):
    assert not [(path, name) for path, name in includes(top)
                if name.split("/")[0] not in MAY_INCLUDE[top] or ".." in name or
                any(path.startswith(ours) and name.startswith(theirs) for ours, theirs in APART)]


@pytest.mark.parametrize("top", ["common", "agentd", "policyd"])
def test_a_directory_includes_only_those_above_it(top):
    names = re.findall(r"'([\w/]+)'", (SOURCE / top / "meson.build").read_text())
    order = [f"{top}/{name}" for name in names if (SOURCE / top / name / "meson.build").exists()]

    def rank(path):
        return [*order, top].index(path.rpartition("/")[0])

    assert not [(path, name) for path, name in includes(top)
                if name.startswith(f"{top}/") and rank(name) > rank(path)]


def test_no_two_headers_define_the_same_struct():
    names = Counter(name for top in MAY_INCLUDE for path in (SOURCE / top).rglob("*.h")
                    for name in re.findall(r"\bstruct\s+(\w+)\s*\{", path.read_text()))
    assert names
    assert not [name for name, count in names.items() if count > 1]
