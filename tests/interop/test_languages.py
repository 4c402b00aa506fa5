"""A small project in each language builds and passes its tests inside, with no configuration."""

import os
import shutil
from pathlib import Path

import pytest

from support.machine import SOURCE

TOOLS = Path(os.environ["CHOCK_TEST_TOOLS"])

C_SOURCE = '#include <stdio.h>\nint main(void) { return puts("sum 5") < 0; }\n'

POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>example</groupId><artifactId>sum</artifactId><version>1</version>
<properties><maven.compiler.source>11</maven.compiler.source>
<maven.compiler.target>11</maven.compiler.target></properties>
<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId>
<version>4.x</version></dependency></dependencies>
<build><plugins>{}</plugins></build></project>"""

PROJECTS = {
    "make": ({"sum.c": C_SOURCE, "Makefile": "test: sum\n\t./sum\n"},
             "make -j2 CFLAGS=-fsanitize=address test", "sum 5"),
    "meson": ({"sum.c": C_SOURCE,
               "meson.build": "project('s', 'c')\ntest('t', executable('sum', 'sum.c'))\n"},
              "meson setup out && meson test -C out", "1/1 t OK"),
    "git": ({}, "git switch -qc topic && echo x > x && git add x && git commit -qm Added && "
                "git clone -q . /tmp/clone && git -C /tmp/clone log --format=%s", "Added\nStart"),
    "python": ({"test_sum.py": "import unittest\nclass T(unittest.TestCase):\n"
                               "    def test(self): self.assertEqual(2 + 3, 5)\n"},
               "python3 -m venv --without-pip /tmp/v && /tmp/v/bin/python -m unittest 2>&1", "OK"),
    "node": ({"package.json": '{"scripts": {"test": "node --test"},'
                              ' "dependencies": {"sum": "file:sum"}}',
              "sum/package.json": '{"name": "sum", "version": "1.0.0"}',
              "sum/index.js": "module.exports = (a, b) => a + b;",
              "sum.test.js": """require('node:test')('serves', async () => {
                  const server = require('http').createServer((_, out) =>
                      out.end(String(require('sum')(2, 3)))).listen(0);
                  const answer = await fetch(`http://localhost:${server.address().port}`);
                  require('assert').equal(await answer.text(), '5');
                  server.close(); server.closeAllConnections();
              });"""},
             "npm install --offline --no-audit && npm test", "pass 1"),
    "cargo": ({"Cargo.toml": '[package]\nname = "sum"\nversion = "0.1.0"\nedition = "2021"\n',
               "src/lib.rs": "#[test] fn sum() { assert_eq!(2 + 3, 5); }"},
              "cargo test --offline", "1 passed"),
    "go": ({"go.mod": "module example.com/sum\n",
            "sum_test.go": 'package sum\nimport "testing"\n'
                           'func TestSum(t *testing.T) { if 2+3 != 5 { t.Fail() } }\n'},
           "CGO_ENABLED=0 go test -v", "--- PASS"),
}


def build(machine, files, script):
    machine.project(files)
    output = machine.run("chock", "exec", "--", "sh", "-c", script, timeout=900).stdout
    assert machine.git("status", "--porcelain", "--ignored") == ""
    return output


@pytest.mark.parametrize("name", PROJECTS)
def test_project(machine, name):
    files, script, expected = PROJECTS[name]
    machine.env["PATH"] += f":{TOOLS}/conda/bin"
    assert expected in build(machine, files, script)


def test_maven_from_a_cache_in_the_home_directory(machine):
    cache = Path("/usr/share/maven-repo")
    (machine.home / ".m2").mkdir()
    machine.run("cp", "--recursive", "--symbolic-link", cache, machine.home / ".m2/repository")
    jars = [next(cache.glob(f"org/apache/maven/plugins/maven-{name}-plugin/[0-9]*/*.jar"))
            for name in ("compiler", "resources", "surefire")]
    plugins = "".join(f"<plugin><artifactId>{jar.parts[-3]}</artifactId>"
                      f"<version>{jar.parts[-2]}</version></plugin>" for jar in jars)
    test = ("public class SumTest { @org.junit.Test public void sum() {"
            " org.junit.Assert.assertEquals(5, 2 + 3); } }")
    output = build(machine, {"pom.xml": POM.format(plugins), "src/test/java/SumTest.java": test},
                   "mvn --offline --batch-mode test")
    assert "Tests run: 1, Failures: 0" in output


def test_chock_builds_inside_its_own_sandbox(machine):
    machine.cwd = machine.home / "chock"
    shutil.copytree(SOURCE, machine.cwd, ignore=shutil.ignore_patterns(".git", "build", "build-*"))
    script = "meson setup build -Dbuildtype=plain && ninja -C build && build/agentd/chock --version"
    output = machine.run("chock", "exec", "--", "sh", "-c", script, timeout=900).stdout
    assert output.endswith(machine.run("chock", "--version").stdout)
    assert not (machine.cwd / "build").exists()
