"""What reviewers ask of a server, as its store grows tenfold."""

import contextlib
import datetime
import json
import os
import random
import shutil
import time

from bench.measure import Result, row
from bench.servers import LoadedFleet
from support.fleet import Server, sha256

DEVICES = 1000
SMALL, LARGE = 100_000, 1_000_000
ROUNDS = 101
SENDERS = 50
SIGNED_EVERY = 50  # As in fleet/fill.c.


def days_ago(days):
    moment = datetime.datetime.now(datetime.timezone.utc) - datetime.timedelta(days=days)
    return moment.strftime("%Y-%m-%dT00:00:00Z")


class Store:
    """A server with so many seals, and one connection to it."""

    def __init__(self, bench, fleet, seals):
        machine = bench.new_machine()
        shutil.copytree(fleet.server.state, machine.home / "server")
        self.file = machine.home / "server/policyd.db"
        self.filler = machine.start("bench-fill", f"sqlite:{self.file}", DEVICES, seals,
                                    fleet.statement)
        self.machine, self.bearer = machine, fleet.bearer
        self.seals, self.chance = seals, random.Random(seals)

    def serve(self, bench):
        assert self.filler.wait() == 0
        self.server = Server(self.machine, "--rate", "100000")  # One token asks every question.
        self.connection = bench.enter_context(contextlib.closing(self.server.connect()))
        latest = self.server.request("GET", PAGE, None, self.bearer)[1]["items"]
        self.devices = [item["device"] for item in latest]

    def noise(self):
        """What the commit and session ids of a random seal, with its own envelope, came from."""
        sequence = self.pick(self.seals // DEVICES) + 1
        device = self.pick(DEVICES // SIGNED_EVERY) * SIGNED_EVERY + -sequence % SIGNED_EVERY
        return sha256(f"{device} {sequence}")

    def pick(self, count):
        return self.chance.randrange(count)

    def get(self, target):
        """The seconds until the whole answer, which must have found something."""
        began = time.perf_counter()
        self.connection.request("GET", target, None, self.bearer)
        response = self.connection.getresponse()
        body = response.read()
        taken = time.perf_counter() - began
        assert response.status == 200 and json.loads(body).get("items") != [], (target, body)
        return taken


PAGE = "/v1/sessions?order=newest&limit=50"
QUESTIONS = {
    "A bundle by commit": lambda store: f"/v1/attestation?commit={store.noise()[:40]}",
    "A page of 50 sessions": lambda store: f"{PAGE}&after={100 + store.pick(store.seals - 100)}",
    "An inclusion proof": lambda store: f"/v1/log/receipt?index={store.pick(store.seals)}",
    "The overview": lambda store: "/v1/console/overview",
}
FILTERS = {
    "user": lambda store: f"{PAGE}&user=user{store.pick(DEVICES)}",
    "project": lambda store: f"{PAGE}&project=/src/project{store.pick(300)}",
    "rare outcome": lambda store: f"{PAGE}&outcome=crashed",
    "week": lambda store: f"{PAGE}&since={days_ago(57)}&until={days_ago(50)}",
    "refused action": lambda store: f"{PAGE}&denied=net.fetch.com.example.host{store.pick(50)}",
    "refused family": lambda store: f"{PAGE}&denied=net.*",
    "any refusal": lambda store: f"{PAGE}&denied=*",
    "commit": lambda store: f"{PAGE}&commit={store.noise()[:12]}",
    "device": lambda store: f"{PAGE}&device={store.chance.choice(store.devices)}",
    "user and outcome": lambda store: f"{PAGE}&user=user{store.pick(DEVICES)}&outcome=finished",
    "search for a host": lambda store: f"{PAGE}&search=laptop-{100 + store.pick(900)}",
    "search for a common word": lambda store: f"{PAGE}&search=project",
    "search for an id": lambda store: f"{PAGE}&search=s{store.noise()[40:48]}",
}


@row("million", order=102)
def million(bench):
    """lookups, pages, a proof and the overview at 1,000,000 seals, against 100,000"""
    fleet = LoadedFleet(bench, DEVICES + 3 * SENDERS)
    fleet.server.stop()
    large, small = Store(bench, fleet, LARGE), Store(bench, fleet, SMALL)
    large.serve(bench)
    small.serve(bench)

    def compare(work, target, rounds):
        """Every question is asked twice and the second time counts, so the disk is left out."""
        asked = {store: [target(store) for _ in range(rounds)] for store in (large, small)}
        for store, targets in asked.items():
            for each in targets:
                store.get(each)
        ours, theirs = bench.interleave(rounds, lambda: large.get(asked[large].pop(0)),
                                        lambda: small.get(asked[small].pop(0)))
        return Result(work, ours, "s", f"At {SMALL:,}", theirs, at_most=2)

    for work, target in QUESTIONS.items():
        yield compare(f"{work}, at {LARGE:,} seals", target, ROUNDS)
    filtered = [compare(f"The worst ratio of {len(FILTERS)} filtered pages: {name}", target,
                        ROUNDS // 4) for name, target in FILTERS.items()]
    yield max(filtered, key=lambda result: result.ratio)
    yield Result("The database, for each seal", large.file.stat().st_size / LARGE, "B")
    fleet.servers = [large.server]
    os.sync()  # Or the first commits would wait for the filling to reach the disk.
    rates = [fleet.seals_a_second(DEVICES + turn * SENDERS, SENDERS, 64) for turn in range(3)]
    yield Result("Seals in batches of 64, into that store", sorted(rates)[1], "a second")
