"""tuf-js reads the mirror, cosign the bundle's envelope, and an RFC 9421 library signs requests."""

import base64
import contextlib
import functools
import hashlib
import http.server
import json
import os

import pytest

from support.fleet import CEILING, b64, statement_of
from support.machine import serving, wait_for

TOOLS = os.environ["CHOCK_TEST_TOOLS"]

DOWNLOAD = """
const {Updater} = require('tuf-js');
const [url, ...names] = process.argv.slice(1);
const updater = new Updater({
    metadataDir: 'cache', targetDir: 'cache', config: {fetchRetry: 0},
    metadataBaseUrl: `${url}/metadata`, targetBaseUrl: `${url}/targets`});
(async () => {
    await updater.refresh();
    for (const name of names) {
        const path = await updater.downloadTarget(await updater.getTargetInfo(name));
        process.stdout.write(require('fs').readFileSync(path));
    }
})();
"""

SIGN = """
const {httpbis, createSigner} = require('http-message-signatures');
const [keyFile, device, request] = process.argv.slice(1);
httpbis.signMessage({
    key: createSigner(require('fs').readFileSync(keyFile), 'ed25519', device),
    name: 'chock', params: ['created', 'keyid'],
    fields: ['@method', '@authority', '@path', '@query', 'content-digest'],
}, JSON.parse(request)).then(signed => console.log(JSON.stringify(signed.headers)));
"""

VERIFY = """
const {httpbis, createVerifier} = require('http-message-signatures');
const [keyFile, request] = process.argv.slice(1);
const key = require('crypto').createPublicKey(require('fs').readFileSync(keyFile));
httpbis.verifyMessage({keyLookup: async () => ({verify: createVerifier(key, 'ed25519')})},
                      JSON.parse(request)).then(console.log);
"""


def node(machine, script, *argv, status=0):
    return machine.run("node", "-e", script, *argv, status=status,
                       env={"NODE_PATH": f"{TOOLS}/node_modules"})


@pytest.fixture
def serve():
    """Runs loopback HTTP servers until the test ends."""
    with contextlib.ExitStack() as servers:
        yield lambda *arguments: servers.enter_context(serving(*arguments)).server_port


def test_tuf_js_follows_the_mirror_and_refuses_a_changed_one(fleet, serve):
    mirror, cache = fleet.admin.home / "mirror", fleet.admin.home / "cache"
    cache.mkdir()
    (cache / "root.json").write_text(fleet.root.read_text())
    port = serve(functools.partial(http.server.SimpleHTTPRequestHandler, directory=mirror))
    url = f"http://127.0.0.1:{port}"
    for group in [".{}\n", '.{ .subject = "équipe" }\n']:
        fleet.publish({"org.zon": CEILING, "groups/web.zon": group})
        fleet.ctl("mirror", mirror)
        downloaded = node(fleet.admin, DOWNLOAD, url, "org.zon", "groups/web.zon")
        assert downloaded.stdout == CEILING + group

    for roles in [["root"], ["targets"], ["snapshot", "timestamp"]]:
        fleet.ctl("keys", "rotate", *roles, "--yes")
    fleet.ctl("mirror", mirror)
    assert node(fleet.admin, DOWNLOAD, url, "org.zon").stdout == CEILING
    assert json.loads((cache / "root.json").read_text())["signed"]["version"] == 4

    [target] = mirror.glob("targets/*.org.zon")
    target.write_text(CEILING.replace("deny", "ask "))
    assert "hash" in node(fleet.admin, DOWNLOAD, url, "org.zon", status=1).stderr


def test_cosign_verifies_the_envelope_of_a_bundle(fleet):
    bundle = fleet.bundle(fleet.device_under(CEILING).session())
    statement = statement_of(bundle["envelope"])
    (fleet.admin.home / "key.pem").write_text(bundle["device_key"])

    def cosign(envelope, status):
        (fleet.admin.home / "envelope.json").write_text(json.dumps(envelope))
        return fleet.admin.run(
            f"{TOOLS}/conda/bin/cosign", "verify-blob-attestation", "--key", "key.pem",
            "--signature", "envelope.json", "--type", statement["predicateType"],
            "--insecure-ignore-tlog", "--digestAlg", "sha256",
            "--digest", statement["subject"][0]["digest"]["sha256"], status=status).stderr

    assert "Verified OK" in cosign(bundle["envelope"], 0)
    changed = base64.b64decode(bundle["envelope"]["payload"]).replace(b'"user"', b'"agent"')
    assert "signature" in cosign({**bundle["envelope"], "payload": b64(changed)}, 1)


def test_the_server_accepts_a_request_that_the_library_signed(fleet):
    device = fleet.enrol()
    body = b'{"release": 0, "root": 1, "wait": 0}'
    # The second passes authentication, and is then refused for its parameter.
    for target, status in [("/v1/sync", 200), ("/v1/sync?a=b%20c", 400)]:
        request = {"method": "POST", "url": f"https://{fleet.server.authority}{target}",
                   "headers": {"Content-Digest": f"sha-256=:{b64(hashlib.sha256(body).digest())}:"}}
        signed = node(device.machine, SIGN, device.state / "device.pem", device.id,
                      json.dumps(request))
        assert fleet.server.request("POST", target, body, json.loads(signed.stdout))[0] == status


def test_the_library_verifies_a_request_that_the_agent_signed(fleet, serve):
    device = fleet.enrol()
    fleet.server.stop()
    requests = []

    class Recorder(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append({"method": "POST", "headers": dict(self.headers),
                             "url": f"https://{self.headers['Host']}{self.path}"})
            self.send_error(503)

    serve(Recorder, fleet.server.port, fleet.server.state / "tls.pem")
    device.start()
    request = wait_for(lambda: requests, "the agent's poll")[0]
    for url, verdict in [(request["url"], "true\n"), (request["url"] + "x", "false\n")]:
        assert node(device.machine, VERIFY, device.state / "device.pem",
                    json.dumps({**request, "url": url})).stdout == verdict
