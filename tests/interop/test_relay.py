"""Real package managers and runtimes through the relay, with no proxy settings."""

import base64
import hashlib
import json
import os

import pytest

from support.private_network import allow
from support.registries import archive, zipped

REGISTRY = "https://registry.example.test"
TOKEN = "canary-4f9c1e7a"


def serve(world, pages, token=None):
    def answer(request):
        if token and request.headers["Authorization"] != f"Bearer {token}":
            return 401, {}, "{}"
        kind = {"Content-Type": "text/html" if request.path.endswith("/") else "application/json"}
        return (200, kind, pages[request.path]) if request.path in pages else (404, {}, "")
    return world.serve(443, answer)


def shell(machine, script, *options, **more):
    return machine.run("chock", "exec", *allow("registry.example.test"), *options, "sh", "-c",
                       script, timeout=300, **more).stdout


@pytest.mark.parametrize("secret", [
    '.to = "net.connect.test.example.registry", .bind = "header"',
    '.to = "exec.path.sh", .as = "TOKEN"'], ids=["header", "env"])
@pytest.mark.parametrize("wrapped", [[], ["--provider", "test"]], ids=["plain", "wrapped"])
def test_npm_installs_from_a_registry_that_wants_a_token(machine, world, laptop_model, secret,
                                                         wrapped):
    manifest = {"name": "sum", "version": "1.0.0"}
    package = archive({"package/package.json": json.dumps(manifest),
                       "package/index.js": "module.exports = 2 + 3"})
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(package).digest()).decode()
    version = {**manifest, "dist": {"tarball": f"{REGISTRY}/sum.tgz", "integrity": integrity}}
    serve(world, {"/sum.tgz": package, "/sum": json.dumps(
        {"name": "sum", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}})}, TOKEN)
    login = "//registry.example.test/:_authToken=${TOKEN}\n" if "TOKEN" in secret else ""
    machine.project({"package.json": '{"dependencies": {"sum": "1"}}',
                     ".npmrc": f"registry={REGISTRY}\naudit=false\n{login}",
                     "chock.zon": f'.{{ .secrets = .{{ .{{ .name = "npm", {secret} }} }} }}'})
    machine.run("chock", "login", "--tool-secret", "npm", input=TOKEN)
    script = "npm install && rm -r node_modules ~/.npm && npm ci && node -p 'require(\"sum\")'"
    shell(machine, script, *wrapped, status=1)
    assert shell(machine, script, *wrapped, "--policy-rule", "secret.use.npm=allow").endswith("5\n")


def test_pip(machine, world):
    wheel = zipped({"sum.py": "print(2 + 3)", "sum-1.dist-info/RECORD": "",
                    "sum-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: sum\nVersion: 1\n",
                    "sum-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n"})
    name = "sum-1-py3-none-any.whl"
    serve(world, {"/sum/": f'<!DOCTYPE html><a href="/{name}">x</a>', f"/{name}": wheel})
    machine.project()
    assert shell(machine, f"python3 -m pip install -q -i {REGISTRY} --target /tmp/lib sum &&"
                          "python3 /tmp/lib/sum.py") == "5\n"


def test_cargo(machine, world):
    crate = archive({"sum-1.0.0/Cargo.toml": '[package]\nname = "sum"\nversion = "1.0.0"\n',
                     "sum-1.0.0/src/lib.rs": "pub const SUM: i32 = 2 + 3;"})
    entry = {"name": "sum", "vers": "1.0.0", "deps": [], "features": {}, "yanked": False,
             "cksum": hashlib.sha256(crate).hexdigest()}
    serve(world, {"/config.json": json.dumps({"dl": REGISTRY}), "/3/s/sum": json.dumps(entry),
                  "/sum/1.0.0/download": crate})
    machine.env["PATH"] += f":{os.environ['CHOCK_TEST_TOOLS']}/conda/bin"
    machine.project({
        ".cargo/config.toml": f'[registries.own]\nindex = "sparse+{REGISTRY}/"\n',
        "Cargo.toml": '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n'
                      '[dependencies]\nsum = { version = "1", registry = "own" }\n',
        "src/main.rs": 'fn main() { println!("{}", sum::SUM) }'})
    assert shell(machine, "cargo run --quiet") == "5\n"


def test_node_fetch_and_java(machine, world):
    serve(world, {"/page": "hello\n"})
    machine.project({"Get.java": f"""class Get {{
        public static void main(String[] words) throws Exception {{
            new java.net.URL("{REGISTRY}/page").openStream().transferTo(System.out);
        }} }}"""})
    # Java reads only its own store of authorities, so the test's goes in by hand.
    script = f"""node -e 'fetch("{REGISTRY}/page").then(r => r.text()).then(console.log)' &&
        keytool -importcert -noprompt -keystore /tmp/store -storepass secret -file authority.pem &&
        java -Djavax.net.ssl.trustStore=/tmp/store \
            -Djavax.net.ssl.trustStorePassword=secret Get.java"""
    (machine.cwd / "authority.pem").write_bytes((world.directory / "authority.pem").read_bytes())
    assert shell(machine, script).split() == ["hello", "hello"]
