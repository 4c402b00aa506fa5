"""Untracked credentials are hidden with no rule, and ordinary work goes on."""

import base64
import json

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519

from support.machine import wait_for, write_files
from support.private_network import certificate
from support.project import applied, inside

NAMES = """.env .env.local .env-prod prod.env .envrc .dev.vars .netrc .git-credentials .pgpass
    .pypirc terraform.tfstate terraform.tfstate.backup prod.tfvars server.pem server.key id_rsa
    id_ed25519 store.p12 release.jks config/master.key credentials.json secrets.yaml kubeconfig
    gcp-service-account.json client_secret_1.json auth.json .aws/config .docker/config.json
    .ssh/deploy Secrets.TOML node_modules/.env pub-sub.env .env~ #.env# prod.env.old .prod.env.swp
    secrets.yaml.bak prod.tfvars.orig .netrc.backup server.key.save""".split() + [".env copy"]

KEY = ec.generate_private_key(ec.SECP256R1())
CERTIFICATE = certificate("server", KEY, "server", KEY)


def private(key, encoding="PEM", form="PKCS8", password=None):
    return key.private_bytes(
        serialization.Encoding[encoding], serialization.PrivateFormat[form],
        serialization.BestAvailableEncryption(password) if password
        else serialization.NoEncryption())


KEYS = {
    "deploy": private(ed25519.Ed25519PrivateKey.generate(), form="OpenSSH"),
    "notes.txt": b"For the server:\r\n" + private(KEY).replace(b"\n", b"\r\n"),
    "locked": private(KEY, form="TraditionalOpenSSL", password=b"word"),
    "bundle.crt": CERTIFICATE + private(KEY),
    "long-chain.pem": CERTIFICATE * 400 + private(KEY),
    "project-1234.json": json.dumps({"private_key": private(KEY).decode()}).encode(),
    "cluster.yaml": b"client-key-data: " + base64.b64encode(private(KEY)),
    "key.der": private(KEY, "DER"),
    "old.der": private(KEY, "DER", "TraditionalOpenSSL"),
    "age.txt": b"AGE-SECRET-KEY-1" + b"Q" * 58,
    "signing.json": b'{"kty": "EC", "crv": "P-256", "x": "AA", "y": "AA", "d": "AA"}',
    "key.example": private(KEY),
}

ORDINARY = {
    ".env.example": "NAME=\n", "sample.env": "NAME=\n", "secrets.yaml.template": "name:\n",
    "ca.pem": CERTIFICATE, "id_rsa.pub": "ssh-rsa AAAA\n",
    "verify.key": KEY.public_key().public_bytes(
        serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo),
    "parse.py": 'HEADER = "-----BEGIN PRIVATE KEY-----"\nFOOTER = "-----END PRIVATE KEY-----"\n',
    "src/secrets/store.c": "int main;\n", "credentials.py": "pass\n",
    "locales/en/auth.json": '{"password": "Password"}',
    ".npmrc": "# Ours.\nalways-auth=true\n//npm.example.com/:_authToken=${NPM_TOKEN}\n",
    ".env.example.bak": "NAME=\n", ".ssh/deploy.pub": "ssh-rsa AAAA\n", "~": "", "#": "",
    "node_modules/tls/test/server.key": private(KEY), "node_modules/dotenv/tests/.env": "A=1\n",
    "venv/lib/python3/site-packages/certifi/cacert.pem": CERTIFICATE,
    "venv/lib/python3/site-packages/tornado/test/test.key": private(KEY),
}


def shown(machine, *flags):
    listed = inside(machine, "find . -name .git -prune -o -type f -print", *flags).stdout
    return {line[2:] for line in listed.splitlines()} - {"README", ".gitignore", "chock.zon"}


def under(directory, files):
    return {directory + name: content for name, content in files.items()}


@pytest.mark.root_too
@pytest.mark.parametrize("ignored, git", [("", True), ("*\n", True), ("local/\n", True),
                                          ("", False)])
def test_credentials_are_hidden_and_the_rest_is_shown(machine, ignored, git):
    project = machine.project(git=git)
    write_files(project, {".gitignore": ignored})
    for directory in ("", "local/deep/"):
        write_files(project, under(directory, {**dict.fromkeys(NAMES, "canary\n"), **KEYS,
                                               **ORDINARY}))
    assert shown(machine) == {*ORDINARY, *under("local/deep/", ORDINARY)}
    assert machine.events("workspace")[0]["hidden_count"] == 2 * (len(NAMES) + len(KEYS))


def test_tracked_files_are_the_projects_own(machine):
    machine.project({"test/server.key": private(KEY), ".env": "PORT=1\n"})
    assert shown(machine) == {"test/server.key", ".env"}


def test_an_ignored_directory_called_secrets(machine):
    project = machine.project({".gitignore": "/secrets/\nbuild/\n"})
    write_files(project, {"secrets/database": "canary", "build/secrets/rules.mk": "all:\n"})
    assert shown(machine) == {"build/secrets/rules.mk"}


@pytest.mark.parametrize("git", [True, False])
def test_an_edit_to_a_template_lands(machine, git):
    project = machine.project(git=git)
    write_files(project, {".env.example": "A=\n", ".env": "canary\n"})
    inside(machine, "echo B= >> .env.example")
    machine.run("chock", "apply", "last", "--yes", *(["--worktree"] if git else []))
    assert (project / ".env.example").read_text() == "A=\nB=\n"
    assert (project / ".env").read_text() == "canary\n"


SETTINGS = {
    ".npmrc": ("registry=https://me:canary@npm.example.com/\r\n; old token: canary\r\n"
               "@auth0:registry=https://npm.example.com/a/\r\n//npm.example.com/:_authToken=canary"
               "\r\n_password = canary\r\nsave-exact=true\r\n",
               "registry=https://npm.example.com/\n@auth0:registry=https://npm.example.com/a/\n"
               "save-exact=true\n"),
    ".npmrc.bak": ("registry=https://me:it's-canary@npm.example.com/\n",
                   "registry=https://npm.example.com/\n"),
    ".yarnrc": ('prefix "a #b" # old token: canary\n', 'prefix "a #b"\n'),
    ".condarc": ("channels:\n  - https://conda.example.com/t/me-0a1b2c3d-canary-4e5f/acme\n",
                 "channels:\n  - https://conda.example.com/acme\n"),
    "gradle.properties": ("kotlin.useRuntime=true\nnexusPass = #canary\n",
                          "kotlin.useRuntime=true\n"),
    "venv/pip.conf": ("[global]\nindex-url = https://canary@pypi.example.com/simple\n"
                      "extra-index-url =\n  https://pypi.example.com/Canary0123456789ab/simple\n",
                      "[global]\nindex-url = https://pypi.example.com/simple\n"
                      "extra-index-url =\n  https://pypi.example.com/simple\n"),
    ".yarnrc.yml": ("npmScopes:\n  acme:\n    npmAuthToken: >-\n      canary\n"
                    "    npmAlwaysAuth: true\n"
                    "    npmRegistryServer: https://npm.example.com\n",
                    "npmScopes:\n  acme:\n    npmRegistryServer: https://npm.example.com\n"),
    "bunfig.toml": ('[install]\nregistry = { url = "https://npm.example.com", token = "canary" }\n',
                    '[install]\nregistry = { url = "https://npm.example.com", token = "" }\n'),
    ".bundle/config": ('---\nBUNDLE_PATH: "vendor"\nBUNDLE_GEMS__EXAMPLE__COM: "me:canary"\n',
                       '---\nBUNDLE_PATH: "vendor"\n'),
    "NuGet.Config": ("<configuration><packageSources/><packageSourceCredentials>\n"
                     '<a><add key="ClearTextPassword" value="canary"/></a>\n'
                     "</packageSourceCredentials></configuration>\n",
                     "<configuration><packageSources/></configuration>\n"),
}


@pytest.mark.root_too
@pytest.mark.parametrize("directory", ["", "build/"])
def test_settings_are_shown_without_their_credentials(machine, directory):
    project = machine.project({".gitignore": "build/\n"})
    write_files(project, {directory + name: given for name, (given, _) in SETTINGS.items()})
    for _ in range(2):
        seen = inside(machine, f"cd ./{directory}; cat {' '.join(SETTINGS)}").stdout
        assert seen == "".join(expected for _, expected in SETTINGS.values())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_settings_as_windows_saves_them(machine, encoding):
    given, expected = SETTINGS[".npmrc"]
    write_files(machine.project(), {".npmrc": given.encode(encoding)})
    assert inside(machine, "cat .npmrc").stdout == expected


def test_a_stand_in_never_replaces_the_settings(machine, project):
    write_files(project, {".npmrc": SETTINGS[".npmrc"][0]})
    before = (project / ".npmrc").read_bytes()
    result = applied(machine, "echo more >> .npmrc || rm .npmrc || echo new > new; git add -A; "
                              "git commit -qm All; git cat-file --batch-all-objects --batch")
    assert "canary" not in result.stdout
    assert machine.git("show", "--format=", "--name-only") == "new"
    assert (project / ".npmrc").read_bytes() == before


def test_settings_behind_a_link(machine, project):
    write_files(project, {"local/npm": SETTINGS[".npmrc"][0]})
    (project / ".npmrc").symlink_to("local/npm")
    assert inside(machine, "cat .npmrc; ls local").stdout == SETTINGS[".npmrc"][1]


def test_the_home_directorys_settings_show_only_their_registries(machine):
    machine.project()
    write_files(machine.home, {
        ".npmrc": SETTINGS[".npmrc"][0] + "init-author-email=canary\n",
        ".config/go/env": "GOPROXY=https://me:canary@a.example.com,https://b.example.com\nX=canary",
        ".cargo/config.toml": '[registries.acme] # Ours\n'
                              'index = "sparse+https://crates.example.com/"\n'
                              'token = "canary"\n[env]\nLICENCE = "canary"\n'})
    assert inside(machine, "cd; cat .npmrc .config/go/env .cargo/config.toml").stdout == (
        "registry=https://npm.example.com/\n@auth0:registry=https://npm.example.com/a/\n"
        "GOPROXY=https://a.example.com,https://b.example.com\n"
        '[registries.acme]\nindex = "sparse+https://crates.example.com/"\n[env]\n')


def test_a_file_that_was_once_clean_is_read_again_when_it_changes(machine):
    project = machine.project({".gitignore": "data/\n"})
    write_files(project, {f"data/{number}": "x" * len(private(KEY)) for number in range(300)})
    wait_for(lambda: inside(machine, "true") and any(machine.home.rglob("no-keys-*")),
             "the list of files that hold no key")
    status = (project / "data/7").stat()
    (project / "data/7").write_bytes(private(KEY))
    machine.run("touch", "-d", f"@{status.st_mtime_ns / 1e9:.9f}", "data/7")
    assert shown(machine) == {f"data/{number}" for number in range(300) if number != 7}


def test_the_start_and_denials_name_what_is_hidden(machine):
    project = machine.project({"chock.zon": '.{ .deny_read = .{"plans/"} }'})
    write_files(project, {"id_rsa": "canary", ".npmrc": "_auth=canary\n", "plans/a": "",
                          "a\x1b[2J.env": "canary", "ceiling.zon": '.{ .deny_read = .{"*.db"} }',
                          "users.db": ""})
    said = inside(machine, "true", "--ceiling", "ceiling.zon").stderr
    assert "hidden from this session: the credentials in .npmrc, a" in said
    assert "id_rsa, plans, users.db." in said and "\x1b" not in said and "refused" not in said
    listed = machine.json("chock", "denials", "--json", "--ceiling", "ceiling.zon")
    denials = {item["name"]: item for item in listed if item["channel"] == "file"}
    assert '.allow_read = .{ "id_rsa" }' in denials["id_rsa"]["advice"]
    assert "shown without its credentials" in denials[".npmrc"]["advice"]
    assert '"plans/" (chock.zon:1)' in denials["plans"]["advice"]
    assert [name for name, item in denials.items() if item["capped"]] == ["users.db"]
