"""Seals that are verified, logged, made durable and answered with a receipt."""

import re

from bench.measure import Result, row
from bench.servers import LoadedFleet

ROUNDS = 3
BATCH = 64
BATCHES = 100
SINGLES = 600


def verifications(machine):
    report = machine.run("openssl", "speed", "-seconds", "1", "-elapsed", "-mr", "ed25519").stdout
    return float(re.search(r"^\+F\d+:.*:([\d.]+)$", report, re.M)[1])


@row("seals", order=101)
def seals(bench):
    """seals taken in each second, in batches and one at a time"""
    fleet = LoadedFleet(bench, 2 * ROUNDS * (BATCHES + SINGLES))
    used = 0

    def send(devices, each):
        nonlocal used
        used += devices
        return fleet.seals_a_second(used - devices, devices, each)

    for where, target in ("on SQLite", 0.5), ("on PostgreSQL with two replicas", None):
        batches = BATCHES if target else BATCHES // 2
        batched, single, baseline = bench.interleave(
            ROUNDS, lambda: send(batches, BATCH), lambda: send(SINGLES, 1),
            lambda: verifications(fleet.admin))
        yield Result(f"Seals in batches of {BATCH}, {where}", batched, "a second",
                     "One core's Ed25519 verifications", baseline, at_least=target)
        yield Result("The same, one to a request", single, "a second")
        assert fleet.server.request("GET", "/v1/alerts", None, fleet.bearer)[1]["items"] == []
        if target:
            fleet.replicate()
