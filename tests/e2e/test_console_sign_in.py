"""The console's files, and signing in to it."""

import contextlib

from support.console import HEADER, alter, new_link, new_token, sign_in, signed_in
from support.fleet import Fleet, Server
from support.machine import SOURCE

BOTH_STORES = True
WEB = SOURCE / "policyd/console/web"


def secret_of(link):
    return link.split("#link=")[1]


def viewer(server, headers):
    return server.request("GET", "/v1/console/viewer", None, headers)


def test_every_file_is_in_the_binary_and_nothing_else_is(machine):
    with contextlib.closing(Server(machine).connect()) as connection:
        def get(path):
            connection.request("GET", path)
            response = connection.getresponse()
            return response, response.read()

        files = [path for path in WEB.rglob("*.*") if path.name != "meson.build"]
        assert len(files) > 20
        for path in files:
            response, content = get(f"/console/{path.relative_to(WEB)}")
            assert content == path.read_bytes(), f"{path.name} is not in web/meson.build"
            policy = response.getheader("Content-Security-Policy")
            assert "default-src 'none'" in policy and "unsafe" not in policy
        assert get("/console/sessions/x?a=1&a=2")[1] == (WEB / "index.html").read_bytes()
        assert get("/")[0].getheader("Location") == "/console/"
        for path in "/console/../tls.pem", "/console/meson.build", "/console/main.js%00":
            assert get(path)[0].status == 404


def test_a_cookie_reads_with_its_tokens_role_and_changes_nothing(fleet):
    server = fleet.server
    token = new_token(fleet, "auditor")
    attributes = sign_in(server, token=token)[1].split("; ")
    assert attributes[0].startswith("__Host-") and token not in attributes[0]
    assert {"Secure", "HttpOnly", "SameSite=Strict", "Path=/"} < set(attributes)

    reviewer = signed_in(server, token=token)
    admin = signed_in(server, link=secret_of(new_link(fleet)))
    assert viewer(server, reviewer) == (
        200, {"org": "example", "name": "auditor", "role": "reviewer"})
    assert server.request("GET", "/v1/tokens", None, reviewer)[0] == 403
    assert server.request("GET", "/v1/tokens", None, admin)[0] == 200
    changes = [route["path"] for route in fleet.admin.json("chock-policyd", "routes", "--json")
               if route["method"] != "GET" and route["caller"] not in ("anyone", "device")]
    assert "/v1/console/links" in changes
    for path in changes:
        assert server.request("POST", path, {}, admin) == (
            403, {"error": "the console only reads: use chockctl for this"})

    # Each secret is good for its own purpose alone.
    secret = admin["Cookie"].split("=")[-1]
    link = secret_of(new_link(fleet))
    assert viewer(server, {"Authorization": f"Bearer {secret}"})[0] == 401
    assert viewer(server, {**HEADER, "Cookie": f"__Host-chock={link}"})[0] == 401
    assert [sign_in(server, **proof)[0] for proof in (
        {"link": secret}, {"token": secret}, {"token": link}, {}, {"token": 1},
        {"token": token, "link": link})] == [401, 401, 401, 400, 400, 400]
    stored = (server.snapshot() / "policyd.db").read_bytes() + server.log.read_bytes()
    assert not [each for each in (secret, link, token) if each.encode() in stored]


def test_what_another_site_could_send_does_nothing(fleet):
    server = fleet.server
    token = new_token(fleet, "auditor")
    headers = signed_in(server, token=token)
    forged = {"Cookie": headers["Cookie"]}
    assert viewer(server, forged)[0] == 401
    assert sign_in(server, forged, token=token)[0] == 403
    assert server.request("POST", "/v1/console/sign-out", None, forged)[0] == 403
    assert server.request("OPTIONS", "/v1/console/viewer")[0] == 405
    assert viewer(server, headers)[0] == 200


def test_a_sign_in_ends_with_its_time_or_its_token(fleet):
    server = fleet.server
    for name, end, words in [
        ("revoked", lambda: fleet.ctl("tokens", "revoke", "revoked"), "has been revoked"),
        ("old", lambda: alter(server, "UPDATE tokens SET expires_ms = 1 WHERE name = 'old'"),
         "has expired"),
        ("late", lambda: alter(server, "UPDATE passes SET expires_ms = expires_ms - 43200000"),
         "has e"),
    ]:
        token = fleet.admin.home / name
        token.touch(0o600)
        token.write_text(new_token(fleet, name))
        headers = signed_in(server, link=secret_of(new_link(fleet, "--token-file", token)))
        link = secret_of(new_link(fleet, "--token-file", token))
        assert viewer(server, headers)[1]["name"] == name
        end()
        status, answer = viewer(server, headers)
        assert status == 401 and words in answer["error"]
        status, reason = sign_in(server, link=link)
        assert status == 401 and words in reason


def test_replicas_share_links_and_cookies(new_machine, postgres):
    fleet = Fleet(new_machine, postgres=postgres)
    first, second = fleet.server, fleet.replica()
    link = secret_of(new_link(fleet))
    headers = signed_in(second, link=link)
    assert "has been used" in sign_in(first, link=link)[1]
    assert viewer(first, headers)[0] == 200
    assert first.request("POST", "/v1/console/sign-out", None, headers)[0] == 204
    assert viewer(second, headers)[0] == 401
