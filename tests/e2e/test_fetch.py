"""The fetch_url tool, and the built-in agent's use of the relay."""

import pytest

from support.model import call
from support.private_network import allow

pytestmark = pytest.mark.usefixtures("project")
DOCS = ["--policy-rule", "net.fetch.test.example.docs=allow"]


def fetch(machine, model, *urls):
    model.script([call("fetch_url", url=url) for url in urls], "Done.")
    machine.run("chock", "run", *DOCS, "Read")
    return model.results


def test_every_redirect_is_decided_anew(machine, world, laptop_model):
    onward = {"/old": "new?x=1", "/away": "https://other.example.test/", "/loop": "/loop",
              "/file": "file:///etc/hostname"}
    server = world.serve(443, lambda request: (
        (302, {"Location": onward[request.path]}, "") if request.path in onward else "the page"))
    moved, away, loop, file = fetch(
        machine, laptop_model, *(f"https://docs.example.test{path}" for path in onward))
    assert moved.text.endswith("/new?x=1]\nthe page") and not moved.is_error
    assert away.is_error and "net.fetch.test.example.other" in away.text
    assert "more than 5 redirects" in loop.text and "only http and https" in file.text
    assert set(world.lookups) == {"docs.example.test"}
    assert {request.command for request in server.requests} == {"GET"}
    assert len(server.requests) == len(machine.events("connection")) == 10


def test_the_answer_is_bounded(machine, world, laptop_model):
    world.serve(80, lambda asked: (404, {}, "gone") if "gone" in asked.path else "x" * (9 << 20))
    large, gone = fetch(machine, laptop_model, "http://docs.example.test/",
                        "http://docs.example.test/gone")
    assert "first 2 MiB" in large.text and len(large.text) < 200000
    assert gone.is_error and "status 404" in gone.text


def test_odd_urls_send_nothing(machine, world, laptop_model):
    results = fetch(machine, laptop_model, "https://docs.example.test@other.example.test/",
                    "https://docs.example.test.other.test/", "ftp://docs.example.test/", "docs",
                    "https://other.example.test#.docs.example.test/", "http://localhost/")
    assert [result.is_error for result in results] == [True] * 6
    assert world.packets() == []


def test_a_promise_closes_open_connections_and_refuses_new_ones(machine, world, laptop_model):
    world.serve(80)
    hold = ("import socket; s = socket.create_connection(('web.example.test', 80))\n"
            "s.sendall(b'GET / HTTP/1.1\\r\\n\\r\\n'); open('/tmp/up', 'wb').write(s.recv(9))\n"
            "try: s.makefile().read()\nfinally: print('closed')")
    laptop_model.script(
        call("run_command", argv=["python3", "-c", hold], background=True),
        call("run_command", argv=["sh", "-c", "until [ -s /tmp/up ]; do sleep 0.02; done"]),
        call("restrict_self", action="net.*", decision="deny"),
        call("read_output", id=1, wait_ms=20000),
        call("run_command", argv=["curl", "-s", "http://web.example.test/"]), "Done.")
    machine.run("chock", "run", *allow("web.example.test"), "Go")
    assert "closed" in laptop_model.results[3].text and laptop_model.results[4].is_error
    assert "narrowed" in machine.events("connection")[0]["refusal"]
