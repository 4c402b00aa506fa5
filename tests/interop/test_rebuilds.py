"""Real build tools clean, install, build and test inside, over what the developer built outside."""

import os
from pathlib import Path

import pytest

from support import registries
from support.machine import write_files
from support.project import fingerprint

TOOLS = Path(os.environ["CHOCK_TEST_TOOLS"])

# The files, the ignored directory that is built, and the commands that clean, build and test.
# Each test prints the word in the file `word`, as the build saw it.
PROJECTS = {
    "c": ({"main.c": '#include <stdio.h>\nint main(void) { return puts(\n#include "word"\n) < 0; }',
           "Makefile": "out/main: main.c word\n\tmkdir -p out && $(CC) -o $@ $<\n"
                       "clean:\n\trm -r out\n"},
          "out", "make -s clean", "make -s", "out/main"),
    "rust": ({"Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"\n',
              "src/lib.rs": '#[test] fn word() { println!("{}", include!("../word")); }'},
             "target", "cargo clean", "cargo test --offline --no-run",
             "cargo test --offline -- --nocapture"),
    "python": ({"build.sh": "test -d .venv || uv venv -q --python python3\n"
                            "uv pip install -q --offline lib-1.0-py3-none-any.whl\n"
                            "cp -u word .venv/word",
                "lib-1.0-py3-none-any.whl":
                    registries.packages("unused")["/files/lib-1.0-py3-none-any.whl"]},
               ".venv", "rm -r .venv", "sh -e build.sh",
               ".venv/bin/python -c 'import lib; print(open(\".venv/word\").read())'"),
    "node": ({"package.json": '{"dependencies": {"lib": "file:lib-1.0.0.tgz"}}',
              "lib-1.0.0.tgz": registries.packages("unused")["/npm/lib/-/lib-1.0.0.tgz"],
              "index.html": '<script type="module" src="/main.js"></script>',
              "main.js": 'import "lib"; import word from "./word?raw"; console.log(word);',
              "vite.config.mjs": "export default {build: {outDir: 'node_modules/.out', "
                                 "modulePreload: false}}"},
             "node_modules", "rm -r node_modules",
             "npm install --offline --no-audit && vite optimize --force && vite build",
             "node node_modules/.out/assets/*.js"),
}


def built_outside(machine, name):
    files, output, clean, build, test = PROJECTS[name]
    machine.env["PATH"] += f":{TOOLS}/conda/bin:{TOOLS}/node_modules/.bin"
    write_files(machine.home, {".config/chock/config.zon": f'.{{ .read_paths = .{{"{TOOLS}"}} }}'})
    project = machine.project({**files, "word": '"outside"\n',
                               ".gitignore": f"/{output}\n*lock*\n"})
    assert "outside" in machine.run("sh", "-ec", f"{build}; {test}").stdout
    return project, clean, f"{build}; {test}"


@pytest.mark.parametrize("name", PROJECTS)
def test_clean_build_and_test_twice_and_then_in_a_new_session(machine, name):
    project, clean, build_and_test = built_outside(machine, name)
    before = fingerprint(project)
    for word in "first", "second":
        script = f"{clean}; echo '\"{word}\"' > word; {build_and_test}"
        assert word in machine.exec("sh", "-ec", script).stdout
    assert "outside" in machine.exec("sh", "-ec", build_and_test).stdout
    assert fingerprint(project) == before


@pytest.mark.parametrize("name", PROJECTS)
def test_a_named_workspace_rebuilds_what_the_developer_changed(machine, name):
    project, clean, build_and_test = built_outside(machine, name)

    def run(script):
        return machine.run("chock", "exec", "--workspace", "day", "--", "sh", "-ec", script).stdout

    run(f"{clean}; {build_and_test}")
    write_files(project, {"word": '"edited"\n'})
    os.utime(project / "word", (1, 1))
    assert "edited" in run(build_and_test)
