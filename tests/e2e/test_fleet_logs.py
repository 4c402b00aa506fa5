"""Whole logs on the server: upload, checking, reading and retention."""

import json
import random
import time
from pathlib import Path

from support.fleet import CEILING, Fleet, b64, sha256
from support.machine import wait_for
from support.merkle_log import restate
from support.running_session import RunningSession, payload
from support.shipping import PIECE, chain, pack, piece

BOTH_STORES = True

LOGS = ".{ .ship = .logs }"
ROUTE = "/v1/sessions/log"


def state(fleet, session):
    return {row["id"]: row["log"] for row in fleet.list("sessions")}.get(session)


def arrived(fleet, session):
    wait_for(lambda: state(fleet, session) == "complete", "the log")
    return fleet.ctl("sessions", "show", "--jsonl", session).stdout.encode()


def queue(device):
    [entry] = [entry for entry in device.status()["leaves"] if entry["what"] == "logs"]
    return entry


def noise(seed, size):
    return random.Random(seed).randbytes(size // 2).hex()


def sealer(fleet):
    """A device, and a function with which it seals any log and gets the session and the seal."""
    device = fleet.device_under(CEILING)
    bundle = fleet.bundle(device.session())

    def seal(log):
        session = "t" + sha256(log)[:13]
        statement = restate(bundle, session=session, events=log.count(b"\n"))
        statement["subject"][0]["digest"] = {"sha256": sha256(log.splitlines()[-1])}
        return session, device.ship(statement)[0]["sha256"]
    return device, seal


def send(device, seal, log):
    """Sends pieces until one is refused, and returns the last answer."""
    for number in range(-(-len(log) // PIECE)):
        status, answer = device.post(ROUTE, piece(seal, log, number))
        if status != 200:
            break
    return status, answer


def test_only_logs_sealed_under_ship_logs_arrive_and_read_as_on_the_device(fleet, device):
    private = device.session()
    assert [entry["what"] for entry in device.status()["leaves"]] == ["reports", "heads", "seals"]
    assert "Logs are kept on this machine" in device.machine.run("chock", "status").stdout
    fleet.publish(LOGS)
    device.wait_for_release(2)
    device.exec("echo", "\x1b[31mred")
    entry = device.machine.sessions()[-1]
    assert arrived(fleet, entry["id"]) == Path(entry["log"]).read_bytes()
    shown = fleet.ctl("sessions", "show", entry["id"]).stdout
    local = device.machine.run("chock", "sessions", "show", entry["id"]).stdout
    assert shown.split("\n\n")[1] == local.split("\n\n")[1] and "\x1b" not in shown
    wait_for(lambda: queue(device)["waiting"] == 0, "an empty queue")
    assert "logs        to the server, 0 waiting" in device.machine.run("chock", "status").stdout

    assert fleet.admin.json("chockctl", "sessions", "show", "--json", private)["log"] is None
    assert "not been shipped" in fleet.ctl("sessions", "show", private).stdout
    assert not fleet.ctl("sessions", "show", "--jsonl", private, status=1).stdout


def test_an_upload_outlives_a_crash_and_an_outage_and_goes_on_where_it_stopped(fleet):
    device = fleet.device_under(LOGS)
    fleet.server.stop()
    running = RunningSession(device.machine)
    device.process.kill()
    running.finish()
    path = Path(running.entry["log"])
    path.write_bytes(chain([noise(0, 3 * PIECE), *["line"] * 900, noise(1, PIECE)],
                           path.read_bytes()))
    device.start()
    assert "cannot reach" in wait_for(lambda: queue(device)["error"], "the outage")
    device.stop()
    assert queue(device)["waiting"] == 1

    fleet.server.start()
    log, seal = path.read_bytes(), sha256(payload(running.entry))
    device.post("/v1/seals", {"seals": [Path(running.entry["seal"]).read_text()]})
    for number, expected in [(0, 1), (2, 1), (1, 2), (1, 2)]:
        assert device.post(ROUTE, piece(seal, log, number))[1]["pieces"] == expected
    assert "on its way" in fleet.ctl("sessions", "show", running.id).stdout
    device.start()
    assert arrived(fleet, running.id) == log
    requests = fleet.server.metrics(fleet.bearer)
    assert requests[f'chock_requests_total{{method="POST",route="{ROUTE}",status="200"}}'] == 4 + 4

    lines = log.splitlines()
    expected = [json.loads(line)["type"] if len(line) < PIECE else "line.too_long"
                for line in lines]
    events, after = [], 0
    while after is not None:
        page = fleet.server.request("GET", f"/v1/sessions/events?session={running.id}"
                                    f"&after={after}&limit=97", None, fleet.bearer)[1]
        events, after = events + page["items"], page["next"]
    assert [(event["seq"], event["type"]) for event in events] == list(enumerate(expected))


def test_the_server_keeps_nothing_but_the_sealed_log(fleet):
    device, sealed = sealer(fleet)
    texts = ["first", noise(0, PIECE), "third", "last"]
    log = chain(texts)
    session, seal = sealed(log)
    for wrong in [log.replace(b"first", b"forst"), log.replace(b"last", b"lost"), log[:-1],
                  log + b"x", chain(texts[:-1]), chain([*texts, "more"]), chain(texts[::-1]),
                  b"x" * 17 * PIECE]:
        status, answer = send(device, seal, wrong)
        assert status == 409 and "not the log that was sealed" in answer["error"]
        assert device.post(ROUTE, {"seal": seal})[1] == {"log": None, "pieces": 0}
    assert send(fleet.enrol(), seal, log)[0] == 404

    first = piece(seal, log, 0)
    for change, status in [({"data": pack(bytes(2 * PIECE))}, 400), ({"data": "!"}, 400),
                           ({"data": pack(log[:100])}, 400), ({"data": b64(log[:100])}, 400),
                           ({"piece": 2}, 400), ({"piece": -1}, 400), ({"size": 1 << 40}, 409)]:
        assert device.post(ROUTE, {**first, **change})[0] == status, change
    assert send(device, seal, log)[1]["log"] == "complete"
    assert send(device, seal, log.replace(b"first", b"forst"))[1]["log"] == "complete"
    assert arrived(fleet, session) == log


def test_a_piece_is_not_unpacked_past_its_size(fleet):
    device, sealed = sealer(fleet)
    log = chain([noise(0, PIECE)])
    bomb = {**piece(sealed(log)[1], log, 0), "data": pack(bytes(256 * PIECE))}
    assert device.post(ROUTE, bomb)[0] == 400
    peak = Path(f"/proc/{fleet.server.process.pid}/status").read_text().split("VmHWM:")[1]
    assert int(peak.split()[0]) < 200_000


def test_chockctl_prints_nothing_of_a_log_that_the_server_changed(fleet):
    device, sealed = sealer(fleet)
    log = chain(["first", "last"])
    session, seal = sealed(log)
    send(device, seal, log)
    for forged, cause in [(chain(["forst", "last"]), "does not match its seal"),
                          (bytes(64 * PIECE), "does not unpack")]:
        with fleet.server.stolen() as database:
            database.execute("UPDATE shipped_pieces SET content = ?", [pack(forged)])
        for flags in [], ["--json"], ["--jsonl"]:
            result = fleet.ctl("sessions", "show", *flags, session, status=1)
            assert cause in result.stderr and not result.stdout


def test_retention_deletes_logs_and_keeps_seals(fleet):
    device, sealed = sealer(fleet)
    log = chain(["x" * PIECE] * 34)
    session, seal = sealed(log)
    send(device, seal, log)
    assert fleet.admin.json("chockctl", "retention", "--json") == {"keep": "forever", "logs": 1}
    assert "such as 90d" in fleet.ctl("retention", "soon", status=1).stderr
    assert "kept for 90d" in fleet.ctl("retention", "90d").stdout
    time.sleep(1.1)
    assert "--yes" in fleet.ctl("retention", "1s", status=1).stderr
    assert state(fleet, session) == "complete"
    fleet.ctl("retention", "1s", "--yes")
    wait_for(lambda: fleet.admin.json("chockctl", "retention", "--json")["logs"] == 0, "the sweep")
    assert "retention ended" in fleet.ctl("sessions", "show", session).stdout
    assert device.post(ROUTE, piece(seal, log, 0))[1] == {"log": "expired", "pieces": 0}
    with fleet.server.stolen() as database:
        assert database.execute("SELECT COUNT(*) FROM shipped_pieces").fetchone() == (0,)


def test_any_replica_takes_the_next_piece(new_machine, postgres):
    shared = Fleet(new_machine, postgres=postgres)
    other = shared.replica()
    device, sealed = sealer(shared)
    log = chain([noise(0, 2 * PIECE), "last"])
    session, seal = sealed(log)
    for number, device.server in enumerate([other, shared.server, other]):
        assert device.post(ROUTE, piece(seal, log, number))[1]["pieces"] == number + 1
    assert arrived(shared, session) == log
