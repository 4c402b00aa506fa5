"""chock init."""

import re

import pytest

from support.project import explain

LOCK = """{"packages": {"a": {
  "resolved": "https://npm.example.com:444/@a/b/-/b-1.tgz",
  "funding": {"url": "https://donate.example.com/a"}
}}}
"""
POM = """<project>
<url>https://home.example.com</url>
<repositories><repository>
  <url>https://maven.example.com/releases</url>
</repository></repositories>
</project>
"""


@pytest.mark.parametrize("name, content, host", [
    ("package-lock.json", LOCK, "npm.example.com:444"),
    (".npmrc", "# registry=https://old.example.com\n"
               "@a:registry=https://me:CANARY@NPM.example.com:8443/\n//x/:_authToken=CANARY\n",
     "npm.example.com:8443"),
    (".npmrc", "registry=https://me:12/CANARY@npm.example.com/\n", "npm.example.com:443"),
    ("requirements.txt", "--index-url http://pip.example.com/simple\r\na==1\r\n".encode("utf-16"),
     "pip.example.com:80"),
    ("Cargo.lock", 'source = "sparse+https://crates.example.com/"\n', "crates.example.com:443"),
    ("pom.xml", POM, "maven.example.com:443"),
    ("Gemfile.lock", "remote: https://bad\\host/\nremote: https://gems.example.com/\n",
     "gems.example.com:443"),
])
def test_hosts_are_offered_and_not_granted(machine, name, content, host):
    project = machine.project({name: content, "sub/file": ""})
    machine.run("chock", "init", cwd=project / "sub")
    text = (project / "chock.zon").read_text()
    assert re.findall(r'\.host = "([^"]*)"', text) == [host] and "canary" not in text.lower()
    assert explain(machine, host)["decision"] != "allow"
    (project / "chock.zon").write_text(re.sub(r"// (\.[{d])", r"\1", text))
    machine.run("chock", "policy", "check")
    assert explain(machine, host)["decision"] == "allow"


def test_an_existing_file_is_never_replaced(machine):
    project = machine.project(git=False)
    printed = machine.run("chock", "init", "--print").stdout
    machine.run("chock", "init")
    assert (project / "chock.zon").read_text() == printed
    assert "warning" not in machine.run("chock", "policy", "check").stderr
    (project / "chock.zon").write_text(".{}")
    assert "already exists" in machine.run("chock", "init", status=1).stderr
    assert (project / "chock.zon").read_text() == ".{}"


def test_no_policy_is_written_where_no_session_could_start(machine):
    assert "home directory" in machine.run("chock", "init", status=1).stderr
    assert not (machine.home / "chock.zon").exists()
