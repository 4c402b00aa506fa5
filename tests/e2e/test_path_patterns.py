"""How the paths of deny_read, allow_read and deny_write are written, and which list wins."""

import itertools
import random

import pytest

from support.machine import write_files
from support.project import applied, inside, zon

FILES = ["a.pem", "b.key", "sub/a.pem", "sub/b.key", "sub/c.txt", "secrets/x", "sub/secrets/y",
         "lib/secrets"]


def hidden(machine, files, *flags):
    listed = inside(machine, "find . -name .git -prune -o -type f -print", *flags).stdout
    return set(files) - {line[2:] for line in listed.splitlines()}


@pytest.mark.parametrize("pattern, expected", [
    ("*.pem", "a.pem sub/a.pem"),
    ("/*.pem", "a.pem"),
    ("./*.pem", "a.pem"),
    ("**/*.{pem,key}", "a.pem b.key sub/a.pem sub/b.key"),
    ("/*.{key,p12}", "b.key"),
    ("sub/{a.pem,{b,c}.{key,txt}}", "sub/a.pem sub/b.key sub/c.txt"),
    ("secrets/", "secrets/x sub/secrets/y"),
    ("/secrets/", "secrets/x"),
    ("secrets", "secrets/x"),
    ("a.pem", "a.pem"),
])
def test_what_a_pattern_hides(machine, pattern, expected):
    machine.project({"chock.zon": zon(deny_read=[pattern]), **dict.fromkeys(FILES, "")})
    assert hidden(machine, FILES) == set(expected.split())


def test_patterns_agree_with_gitignore(machine):
    chance = random.Random(1)
    files = ["/".join((*directories, name)) for depth in range(3) for name in ("a.x", "b", "ab")
             for directories in itertools.product(("a", "c.x"), repeat=depth)]
    project = machine.project(dict.fromkeys(files, ""))
    for _ in range(30):
        names = chance.choices(["a", "b", "*", "*.x", "a*", "?", "[bc]*"], k=chance.randint(1, 2))
        names.insert(chance.randrange(len(names)), "**") if chance.random() < 0.3 else None
        pattern = chance.choice(["", "", "/"]) + "/".join(names) + chance.choice(["", "", "/"])
        pattern += "/" if pattern in ("a", "b") else ""
        write_files(project, {"chock.zon": zon(deny_read=[pattern]), ".git/rules": pattern})
        by_git = machine.git("ls-files", "-ci", "--exclude-from=.git/rules").split()
        assert hidden(machine, files) == set(by_git) - {"README"}, pattern


def test_a_linked_directory_counts_as_a_directory(machine):
    project = machine.project({"chock.zon": zon(deny_read=["secrets/"]), "sub/vault/x": ""})
    (project / "sub/secrets").symlink_to("vault")
    assert hidden(machine, ["sub/vault/x"]) == {"sub/vault/x"}


def test_deny_write_is_written_the_same_way(machine):
    machine.project({"chock.zon": zon(deny_write=["*.{lock,sum}", "ci/"]), "sub/a.lock": "",
                     "sub/ci/run": "", "tools/ci": ""})
    applied(machine, "! echo >> sub/a.lock; ! touch sub/ci/new; echo >> tools/ci")
    assert machine.git("show", "--format=", "--name-only") == "tools/ci"
    inside(machine, "touch sub/go.sum")
    refusal = machine.run("chock", "apply", "last", "--yes", status=3).stderr
    assert '.deny_write "*.{lock,sum}" (chock.zon:1)' in refusal


def test_an_exception_inside_a_hidden_directory_can_be_read_and_changed(machine):
    project = machine.project({"chock.zon": zon(deny_read=["vault/"], allow_read=["vault/*.md"]),
                               "vault/notes.md": "a\n", "vault/deep/x": "", "vault/y": ""})
    assert applied(machine, "ls vault; echo b >> vault/notes.md").stdout == "notes.md\n"
    assert (project / "vault/notes.md").read_text() == "a\nb\n"
    assert machine.git("ls-files", "vault").split() == ["vault/deep/x", "vault/notes.md", "vault/y"]


@pytest.mark.parametrize("project, ceiling, expected", [
    ({}, {}, ".env"),
    ({"allow_read": [".env"]}, {}, ""),
    ({}, {"deny_read": ["other"], "allow_read": [".env"]}, ".env"),
    ({"allow_read": [".env", "*.db"]}, {"deny_read": [".env", "*.db"]}, ".env a.db b.db"),
    ({}, {"deny_read": ["*.db"], "allow_read": ["a.db"]}, ".env b.db"),
    ({"deny_read": ["*.db"]}, {"deny_read": ["*.db"], "allow_read": ["a.db"]}, ".env a.db b.db"),
    ({"deny_read": ["*.db"], "allow_read": ["b.db"]}, {}, ".env a.db"),
])
def test_an_exception_counts_only_in_its_own_file(machine, project, ceiling, expected):
    files = dict.fromkeys([".env", "a.db", "b.db"], "data")
    write_files(machine.project({"chock.zon": zon(**project)}), files)
    write_files(machine.home, {"ceiling.zon": zon(**ceiling)})
    assert hidden(machine, files, "--ceiling", "../ceiling.zon") == set(expected.split())


def test_the_start_says_what_a_project_lets_be_read(machine):
    machine.project({"chock.zon": zon(allow_read=[".env"])})
    assert "chock.zon grants reading .env" in inside(machine, "true").stderr


@pytest.mark.parametrize("pattern, cause", [
    ("/home/me/.ssh", "relative to the project"),
    ("{a,b}" * 9, "more than 256 choices"),
    ("{a,..}/b", "cannot use '..'"),
    ("!public.pem", ".allow_read"),
    ("config\\\\key", "backslash"),
    ("*.{pem, key}", "space"),
    ("*.{pem,key", "brace"),
])
def test_a_path_that_cannot_mean_what_it_seems_to_stops_the_session(machine, pattern, cause):
    machine.project({"chock.zon": zon(deny_read=[pattern])})
    said = inside(machine, "true", status=125).stderr
    assert "chock.zon:1" in said and cause in said


def test_deny_write_is_followed_through_a_link_in_an_ignored_directory(machine):
    project = machine.project({"chock.zon": zon(deny_write=["build/*/*.conf"]),
                               ".gitignore": "build/\n", "site/a.conf": ""})
    (project / "build").mkdir()
    (project / "build/current").symlink_to("../site")
    inside(machine, "! echo >> site/a.conf; touch site/b.conf")
    assert "deny_write" in machine.run("chock", "apply", "last", "--yes", status=3).stderr
