"""Tools under the home directory run, with their caches and without their tokens."""

import os

import pytest

from support.machine import write_files, write_scripts
from support.project import sh

pytestmark = pytest.mark.root_too

TOKENS = [".npmrc", ".cargo/credentials.toml", ".m2/settings.xml", ".aws/credentials", "other/.env",
          ".nvm/versions/node/v1/etc/npmrc", ".local/share/keyrings/login", ".config/gh/hosts.yml"]


@pytest.fixture(autouse=True)
def project(machine):
    write_files(machine.home, {name: "canary" for name in TOKENS})
    return machine.project()


def configure(machine, text):
    write_files(machine.home, {".config/chock/config.zon": f".{{ {text} }}"})


def assert_no_tokens(machine):
    assert sh(machine, "grep -rs canary ~ /tmp; true").stdout == ""


@pytest.mark.parametrize("on_path, data", [
    (".nvm/versions/node/v1/bin", ".nvm/versions/node/v1/lib/data"),
    (".pyenv/shims", ".pyenv/versions/3/lib/data"),
    (".cargo/bin", ".rustup/toolchains/stable/data"),
    (".local/share/mise/shims", ".local/share/mise/installs/go/1/data"),
    (".local/bin", ".local/lib/python3/data"),
    ("other/bin", "other/lib/data"),
])
def test_an_installed_tool_finds_its_files(machine, on_path, data):
    write_files(machine.home, {data: "works"})
    write_scripts(machine.home, {f"{on_path}/tool": f"cat ~/{data}; ! touch ~/{data} 2>/dev/null"})
    machine.env["PATH"] += f":{machine.home / on_path}"
    assert machine.run("chock", "exec", "tool").stdout == "works"
    assert_no_tokens(machine)


def test_a_linked_launcher_is_followed(machine):
    write_scripts(machine.home, {
        ".local/share/pipx/venvs/tool/bin/tool": "cat ~/.local/share/*/*/*/lib/data"})
    write_files(machine.home, {".local/share/pipx/venvs/tool/lib/data": "works"})
    (machine.home / ".local/bin").mkdir()
    (machine.home / "current").symlink_to(".local/share/pipx/venvs/tool")
    (machine.home / ".local/bin/tool").symlink_to("../../current/bin/tool")
    machine.env["PATH"] += f":{machine.home}/.local/bin"
    assert machine.run("chock", "exec", "tool").stdout == "works"
    assert_no_tokens(machine)


def test_path_cannot_open_the_home_directory(machine):
    (machine.cwd / "bin").symlink_to(machine.home / "other")
    places = [machine.home / name for name in (".", ".aws", ".config", "project/bin", "/")]
    machine.env["PATH"] += "".join(f":{place}" for place in places)
    assert_no_tokens(machine)


def test_mise_keeps_its_tools_and_loses_its_variables(machine):
    write_files(machine.home, {".config/mise/config.toml":
                               '[tools]\ngo = "1"\n[env]\nTOKEN = "canary"\n'})
    assert sh(machine, "cat ~/.config/mise/*").stdout == '[tools]\ngo = "1"\n'


@pytest.mark.parametrize("cache, variable", [
    (".npm/_cacache", None), (".m2/repository", None), ("go/pkg/mod", None),
    (".cargo/registry", None), ("../cargo/registry", "CARGO_HOME")])
def test_a_cache_is_usable_and_never_changes(machine, cache, variable):
    path = (machine.home / cache).resolve()
    write_files(path, {"package": "cached\n"})
    if variable:
        machine.env[variable] = str(path.parent)
        write_files(path.parent, {"credentials.toml": "canary"})
    script = f"cd {path} && echo more >> package && cat package && ls && touch new ../lock"
    for _ in range(2):
        assert sh(machine, script).stdout == "cached\nmore\npackage\n"
    assert [(entry.name, entry.read_text()) for entry in path.iterdir()] == [
        ("package", "cached\n")]
    assert_no_tokens(machine)


def test_read_paths_and_pass_env_add_more_unless_the_policy_refuses(machine):
    write_files(machine.home, {"sdk/data": "data"})
    configure(machine, '.read_paths = .{ "~/sdk", "~/.cargo" }, .pass_env = .{ "FLAVOUR" }')
    machine.env["FLAVOUR"] = "mint"
    script = "cat ~/sdk/data; echo $FLAVOUR; ! touch ~/sdk/data"
    assert sh(machine, script).stdout == "datamint\n"
    assert_no_tokens(machine)
    result = sh(machine, script, "--policy-rule", "sandbox.*=deny")
    assert result.stdout == "\n" and ".read_paths in config.zon is ignored" in result.stderr


@pytest.mark.parametrize("path", [
    "~", "/", "~/..", "~/.aws", "~/.aws/credentials", "~/.config", "~/alias", "~/.local/state",
    "~/.config/chock", "/proc/self/root", "~/absent"])
def test_read_paths_cannot_add_the_home_directory_or_credentials(machine, path):
    (machine.home / "alias").symlink_to(".aws")
    configure(machine, f'.read_paths = .{{ "{path}" }}')
    result = sh(machine, "echo ran", status=125)
    assert result.stdout == "" and "read_paths" in result.stderr


def test_toolchains_can_share_a_directory_outside_home(machine):
    rust = machine.root / "rust"
    write_files(rust, {"toolchains/data": "1", "bin/data": "2", "jdk/data": "3",
                       "credentials.toml": "canary"})
    machine.env.update(RUSTUP_HOME=str(rust), CARGO_HOME=str(rust), JAVA_HOME=str(rust / "jdk"),
                       GOPATH=str(rust))
    assert sh(machine, f"cat {rust}/*/data").stdout == "231"
    assert_no_tokens(machine)


@pytest.mark.parametrize("variable, token", [
    ("CARGO_HOME", "credentials.toml"), ("GRADLE_USER_HOME", "gradle.properties"),
    ("XDG_CONFIG_HOME", "go/env"), ("XDG_CACHE_HOME", "huggingface/token")])
def test_a_token_stays_hidden_where_a_variable_moves_it(machine, variable, token):
    moved = machine.root / "moved"
    shown = (moved / token).parent
    write_files(moved, {token: "canary", shown / "data": "data"})
    machine.env[variable] = str(moved)
    machine.env["PATH"] += f":{shown}"
    assert sh(machine, f"cat {shown}/*; true").stdout.strip() == "data"


def test_mavens_own_settings_stay_xml_and_keep_their_mirrors(machine):
    path = ".sdkman/candidates/maven/3.9/conf/settings.xml"
    mirrors = "<mirrors><mirror><url>https://{}maven.example.com/</url></mirror></mirrors>"
    write_files(machine.home, {path: f"""<?xml version="1.0"?><!-- <mirrors>canary</mirrors> -->
        <settings><servers>canary</servers>{mirrors.format("me:canary@")}</settings>"""})
    shown = sh(machine, f"cat ~/{path}").stdout
    assert shown.strip() == f"<settings>{mirrors.format('')}</settings>"


def test_mise_behind_a_linked_directory_with_indented_tables(machine):
    write_files(machine.home, {
        "dotfiles/mise/config.toml": '  [tools]\r\n  go = "1"\r\n  [env]\r\n  TOKEN = "canary"\r\n',
        "dotfiles/nvm/alias/default": "20"})
    (machine.home / ".config").rename(machine.home / "other/config")
    (machine.home / ".config").symlink_to("dotfiles")
    machine.env["NVM_DIR"] = str(machine.home / ".config/nvm")
    assert sh(machine, "cat ~/.config/mise/* $NVM_DIR/alias/*").stdout == '[tools]\ngo = "1"\n20'


def test_what_leads_to_a_tool_or_the_project_cannot_be_swapped(machine):
    machine.project(name="work/app")
    write_scripts(machine.home, {"sdk/v1/bin/tool": "echo genuine"})
    machine.env["PATH"] += f":{machine.home}/sdk/v1/bin"
    script = "cd; mv sdk/v1 a; mv sdk b; mv work c; echo x > lock; mv lock sdk/v1 && tool; ls"
    assert sh(machine, script).stdout == "genuine\nsdk\nwork\n"
    assert "busy" in sh(machine, f"mv {machine.root} /tmp/moved", status=1).stderr


def test_a_denied_program_is_masked_however_deep_it_lies_on_the_path(machine):
    write_scripts(machine.home, {"sdk/a/b/c/bin/tool": "echo ran"})
    configure(machine, '.read_paths = .{"~/sdk"}')
    machine.env["PATH"] += f":{machine.home}/sdk:{machine.home}/sdk/a/b/c/bin"
    assert sh(machine, "tool").stdout == "ran\n"
    assert sh(machine, "tool", "--policy-rule=exec.path.tool=deny", status=None).stdout == ""


@pytest.mark.parametrize("place", ["home/go/src/example.com/app", "elsewhere/app"])
def test_a_linked_home_and_a_strict_umask(machine, place):
    write_files(machine.home, {"go/pkg/mod/data": "cached\n"})
    write_scripts(machine.home, {".cargo/bin/tool": "cat ~/go/pkg/mod/data README"})
    (machine.root / "link").symlink_to("home")
    machine.project(name=machine.root / place)
    many = [machine.root / f"link/tools/{number}" for number in range(300)]
    for directory in many:
        directory.mkdir(parents=True)
    machine.env["HOME"] = str(machine.root / "link")
    machine.env["PATH"] += "".join(f":{path}" for path in (*many, machine.root / "link/.cargo/bin"))
    result = sh(machine, "tool && git log --format=%s && touch new ~/go/pkg/mod/new", umask=0o77)
    assert result.stdout == "cached\nA project.\nStart\n"


def test_git_finds_the_repository_from_an_ignored_directory(machine):
    write_files(machine.cwd, {".gitignore": "build/\n", "build/out": ""})
    assert sh(machine, "git -C build log --format=%s").stdout == "Start\n"


def test_the_account_s_tokens_stay_hidden_when_home_is_another_directory(machine):
    write_scripts(machine.home, {
        ".local/bin/tool": f"grep -rs canar[y] {machine.home}; echo ran"})
    write_files(machine.root, {"passwd": f"me:x:{os.getuid()}:0::{machine.home}:/bin/sh\n",
                               "elsewhere/.profile": ""})
    machine.env["PATH"] += f":{machine.home}/.local/bin"
    user = ["--map-current-user", "--keep-caps"] if os.getuid() else []
    result = machine.run("unshare", *user, "--mount", "sh", "-ec",
                         'mount --bind "$0" /etc/passwd; exec chock exec tool',
                         machine.root / "passwd", env={"HOME": str(machine.root / "elsewhere")})
    assert result.stdout == "ran\n"


@pytest.mark.parametrize("cache, package, record", [
    (".npm/_cacache", "content-v2/sha512/a", "index-v5/a/b/c"),
    (".cache/pip", "wheels/a/b/c/d/lib.whl", "wheels/a/b/c/d/origin.json"),
    (".cargo/git", "db/lib-1/HEAD", "db/lib-1/FETCH_HEAD"),
    ("go/pkg/mod", "cache/download/lib.zip", "cache/vcs/a/config"),
    (".m2/repository", "a/b/c/1/_remote.repositories", "a/b/c/1/c-1.pom.lastUpdated"),
    (".gradle/caches/modules-2", "files-2.1/lib.jar", "metadata-2.106/resource-at-url.bin"),
    (".cache/yarn", "v6/npm-@a-b/node_modules/@a/b/index.js",
     "v6/npm-@a-b/node_modules/@a/b/.yarn-metadata.json")])
def test_a_cache_loses_its_records_of_addresses_and_can_make_new_ones(machine, cache, package,
                                                                      record):
    write_files(machine.home / cache, {
        package: "cached\n", record: '"resolved": "https://me:canary@registry.example.com/lib"'})
    assert_no_tokens(machine)
    script = f"cd ~/{cache}; mkdir -p $(dirname {record}); echo new > {record}"
    assert sh(machine, f"{script}; cat {package} {record}").stdout == "cached\nnew\n"


def test_a_conda_environment_is_shown_without_its_channels(machine):
    write_scripts(machine.home,
                  {"conda/bin/tool": "cat ~/conda/conda-meta/history ~/conda/lib/data"})
    write_files(machine.home / "conda", {"conda-meta/history": "canary", "lib/data": "works",
                                         "conda-meta/tool-1.json": "canary"})
    machine.env["PATH"] += f":{machine.home}/conda/bin"
    assert machine.run("chock", "exec", "tool").stdout == "works"
    assert_no_tokens(machine)


def test_credentials_beside_a_script_on_the_path_are_hidden(machine):
    write_scripts(machine.home, {"bin/tool": "cat ~/bin/tool.conf"})
    write_files(machine.home / "bin", {"tool.conf": "works", ".env": "canary", "a.pem": "canary"})
    machine.env["PATH"] += f":{machine.home}/bin"
    assert machine.run("chock", "exec", "tool").stdout == "works"
    assert_no_tokens(machine)
