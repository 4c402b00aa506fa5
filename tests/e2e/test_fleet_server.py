"""The server's HTTP interface: authentication, limits, malformed requests and long polls."""

import contextlib
import ipaddress
import json
import socket
import sqlite3
import ssl
import time

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from support.fleet import Server, drop_releases_after, read_ticket, sha256, statement_of
from support.private_network import certificate

BOTH_STORES = True
POLL = {"release": 0, "root": 1, "wait": 0}
TOKEN_ROUTES = [("GET", "/v1/repository"), ("GET", "/v1/devices"), ("GET", "/v1/sessions"),
                ("GET", "/v1/attestation"), ("POST", "/v1/releases"), ("POST", "/v1/invites")]
DEVICE_ROUTES = [("POST", "/v1/sync"), ("POST", "/v1/seals")]


def dump(server):
    with contextlib.closing(sqlite3.connect(server.snapshot() / "policyd.db")) as database:
        return list(database.iterdump())


def test_routes_need_the_right_credentials(fleet):
    device = fleet.enrol()
    request = fleet.server.request
    assert request("GET", "/v1/health") == (200, {"status": "ok"})
    for method, path in TOKEN_ROUTES + DEVICE_ROUTES:
        body = b"{}" if method == "POST" else None
        assert request(method, path, body)[0] == 401
        assert request(method, path, body, {"Authorization": "Bearer wrong"})[0] == 401
    for method, path in DEVICE_ROUTES:
        assert request(method, path, b"{}", fleet.bearer)[0] == 401
    assert device.post("/v1/releases", {})[0] == 401
    assert request("POST", "/v1/seals", b" " * 500_000)[0] == 401


def test_a_token_is_held_to_its_role(fleet):
    for role, expected in [("reviewer", [200, 403, 403]), ("publisher", [200, 400, 403])]:
        token = fleet.ctl("tokens", "create", role, "--role", role).stdout.strip()
        headers = {"Authorization": f"Bearer {token}"}
        assert [fleet.server.request("GET", "/v1/devices", None, headers)[0],
                fleet.server.request("POST", "/v1/releases", {}, headers)[0],
                fleet.server.request("POST", "/v1/invites", {}, headers)[0]] == expected


def test_a_signature_covers_the_whole_request(fleet):
    device, other = fleet.enrol(), fleet.enrol()
    body = json.dumps(POLL).encode()
    good = device.signed_headers("/v1/sync", body)
    assert fleet.server.request("POST", "/v1/sync", body, good)[0] == 200
    borrowed = good["Signature-Input"].replace(device.id, other.id)
    for target, content, headers, words in [
        ("/v1/seals", body, good, "does not verify"),
        ("/v1/sync?a=1", body, good, "does not verify"),
        ("/v1/sync", body + b" ", good, "Content-Digest"),
        ("/v1/sync", body, {**good, "Host": "other.example.com"}, "does not verify"),
        ("/v1/sync", body, {**good, "Signature-Input": borrowed}, "does not verify"),
        ("/v1/sync", body, {**good, "Signature-Input": "chock=();created=1"}, "Signature-Input"),
        ("/v1/sync", body, {**good, "Signature": "chock=:!:"}, "Signature header"),
        ("/v1/sync", body, device.signed_headers("/v1/sync", body, int(time.time()) - 900),
         "check both clocks"),
    ]:
        status, answer = fleet.server.request("POST", target, content, headers)
        assert status == 401 and words in answer["error"], (target, headers, answer)


def test_a_malformed_request_is_explained_and_changes_nothing(fleet):
    fleet.publish()
    device = fleet.enrol()
    before = dump(fleet.server)
    for method, target, body, expected, words in [
        ("GET", "/nowhere", None, 404, "/nowhere"),
        ("GET", "/v1/health%00x", None, 404, "%00"),
        ("GET", "/v1%2Fdevices", None, 404, "%2F"),
        ("DELETE", "/v1/devices", None, 405, "GET"),
        ("GET", "/v1/devices", b"x", 413, "at most 0 bytes"),
        ("GET", "/v1/devices?limit=0", None, 400, "'limit'"),
        ("GET", "/v1/devices?after=1&after=2", None, 400, "'after'"),
        ("GET", "/v1/devices?colour=red", None, 400, "'colour'"),
        ("GET", "/v1/attestation?session=%ff", None, 400, "UTF-8"),
        ("GET", "/v1/attestation?commit=%25", None, 400, "commit"),
        ("GET", "/v1/attestation?session='%20OR%20''='", None, 404, "no seal"),
        ("POST", "/v1/enrol", b"", 400, "line 1"),
        ("POST", "/v1/enrol", b'{\n"invite": }', 400, "line 2, column 11"),
        ("POST", "/v1/enrol", b'{"a": 1, "a": 2}', 400, "column"),
        ("POST", "/v1/enrol", b"[" * 5000, 400, "column"),
        ("POST", "/v1/enrol", b"[]", 400, "object"),
        ("POST", "/v1/enrol", b"{}", 400, "invite"),
        ("POST", "/v1/enrol", b" " * 20000, 413, "16384"),
        ("POST", "/v1/claim", {"secret": 1}, 400, '"secret"'),
        ("POST", "/v1/invites", {"invite": {"signed": {}, "signatures": []}}, 400, '"_type"'),
        ("POST", "/v1/releases", {"base": 1, "release": 2, "files": {}}, 400, "2.targets.json"),
    ]:
        status, answer = fleet.server.request(method, target, body, fleet.bearer)
        assert status == expected and words in answer["error"], (target, answer)
    for target, body, expected, words in [
        ("/v1/sync", {**POLL, "wait": -1}, 400, '"wait"'),
        ("/v1/sync", {**POLL, "release": "1"}, 400, '"release"'),
        ("/v1/sync", {**POLL, "problem": "x" * 5000}, 400, '"problem"'),
        ("/v1/seals", {"seals": [1]}, 400, '"seals"'),
        ("/v1/seals", {"seals": [""] * 65}, 413, "64"),
    ]:
        status, answer = device.post(target, body)
        assert status == expected and words in answer["error"], (body, answer)
    assert "malformed" in device.post("/v1/seals", {"seals": ["{"]})[1]["results"][0]["error"]
    for headers, expected in [({"Transfer-Encoding": "chunked"}, 411),
                              ({"Content-Length": "9" * 12}, 413)]:
        assert fleet.server.request("POST", "/v1/enrol", None, headers)[0] == expected
    assert dump(fleet.server) == before


def test_a_release_must_follow_the_one_that_its_publisher_saw(fleet):
    fleet.publish()
    fleet.publish(".{}")
    files = fleet.server.request("GET", "/v1/repository", None, fleet.bearer)[1]["files"]
    with fleet.server.stolen() as database:
        drop_releases_after(database, 1)
    statuses = [fleet.server.request("POST", "/v1/releases",
                                     {"base": base, "release": 2, "files": files}, fleet.bearer)[0]
                for base in [0, 1, 1]]
    assert statuses == [409, 200, 200]


def hold_polls(device, count):
    cursor = device.post("/v1/sync", POLL)[1]["cursor"]
    connections = [device.server.connect() for _ in range(count)]
    for number, connection in enumerate(connections):
        body = json.dumps({**POLL, "cursor": cursor, "wait": 50, "release": number}).encode()
        connection.request("POST", "/v1/sync", body, device.signed_headers("/v1/sync", body))
    assert device.post("/v1/sync", {**POLL, "cursor": cursor, "wait": 1}) == (204, None)
    return connections


def test_a_release_wakes_every_held_poll(fleet):
    connections = hold_polls(fleet.enrol(), 200)
    fleet.publish()
    assert {json.loads(each.getresponse().read())["release"] for each in connections} == {1}


def test_the_server_stops_cleanly_with_polls_held(fleet):
    connections = hold_polls(fleet.enrol(), 20)
    for connection in connections[:10]:
        connection.close()
    fleet.server.stop()


def test_a_poll_carries_only_what_the_device_lacks(fleet):
    fleet.publish({"org.zon": ".{}", "groups/other.zon": ".{ }"})
    device = fleet.enrol()
    files = device.post("/v1/sync", POLL)[1]["files"]
    assert len(files) == 4
    have = {path: sha256(text) for path, text in files.items()}
    assert list(device.post("/v1/sync", {**POLL, "have": have})[1]["files"]) == [
        "metadata/timestamp.json"]


def test_long_lists_come_in_pages_and_as_plain_text(fleet, device):
    statement = statement_of(fleet.bundle(device.session())["envelope"])
    for batch in range(9):
        device.ship(*({**statement, "predicate": {**statement["predicate"],
                                                  "project": f"\x1b[2J{batch}.{number}"}}
                      for number in range(64)))
    page = fleet.server.request("GET", "/v1/sessions?after=2&limit=3", None, fleet.bearer)[1]
    assert (len(page["items"]), page["next"]) == (3, 5)
    assert len({row["seal"] for row in fleet.list("sessions")}) == 1 + 9 * 64
    assert "\x1b" not in fleet.ctl("sessions").stdout


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_tls_before_1_2_is_refused(machine):
    server = Server(machine)

    def shake_hands(version):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        context.set_ciphers("ALL:@SECLEVEL=0")
        context.minimum_version = context.maximum_version = version
        with socket.create_connection(("127.0.0.1", server.port)) as plain:
            context.wrap_socket(plain).close()

    shake_hands(ssl.TLSVersion.TLSv1_2)
    with pytest.raises(OSError) as refusal:
        shake_hands(ssl.TLSVersion.TLSv1_1)
    assert "NO_PROTOCOLS" not in str(refusal.value), "the client never offered it"


def test_a_given_certificate_is_checked_against_authorities(machine):
    key = ec.generate_private_key(ec.SECP256R1())
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    (machine.home / "cert.pem").write_bytes(certificate("server", key, "server", key, address))
    (machine.home / "key.pem").write_bytes(key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8,
        serialization.NoEncryption()))
    claim = Server(machine, "--tls-cert", "cert.pem", "--tls-key", "key.pem").claim()
    assert read_ticket(claim)["pins"] == []
    init = ["chockctl", "init", "--org", "example"]
    assert "certificate" in machine.run(*init, input=claim, status=1).stderr
    machine.run(*init, input=claim, env={"SSL_CERT_FILE": "cert.pem"})


@pytest.mark.parametrize("change, advice", [
    ("INSERT INTO migrations VALUES (99)", "upgrade chock-policyd"),
    ("DELETE FROM migrations WHERE version > 4", "from before 0.2.0")])
def test_a_database_of_an_unknown_version_is_left_alone(machine, change, advice):
    server = Server(machine)
    server.claim()
    server.stop()
    with contextlib.closing(sqlite3.connect(server.state / "policyd.db")) as database, database:
        database.execute(change)
    before = (server.state / "policyd.db").read_bytes()
    assert advice in machine.run(
        "chock-policyd", "serve", "--state", server.state, "--listen", "127.0.0.1:0",
        status=1).stderr
    assert (server.state / "policyd.db").read_bytes() == before
