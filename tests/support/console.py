"""A visitor to the console's routes, and a device with a past."""

import contextlib
import copy
import datetime
import json
import os
import sqlite3
from urllib.parse import urlencode

from support.fleet import sha256

HEADER = {"X-Chock-Console": "1"}
DAY = datetime.timedelta(days=1)


def sign_in(server, headers=HEADER, **proof):
    """The status, and then Set-Cookie or else the reason for the refusal."""
    with contextlib.closing(server.connect()) as connection:
        connection.request("POST", "/v1/console/sign-in", json.dumps(proof), headers)
        response = connection.getresponse()
        return response.status, response.getheader("Set-Cookie") or json.load(response)["error"]


def signed_in(server, **proof):
    """The headers that the console would send from then on."""
    status, cookie = sign_in(server, **proof)
    assert status == 204, cookie
    return {**HEADER, "Cookie": "other=1; " + cookie.split(";")[0]}


def new_token(fleet, name, role="reviewer", *flags):
    return fleet.ctl("tokens", "create", name, "--role", role, *flags).stdout.strip()


def new_link(fleet, *flags):
    return fleet.ctl("console", *flags).stdout.strip()


def alter(server, statement):
    """Changes the database of a running server, to stand in for the passing of time."""
    if server.postgres:
        server.postgres.run("psql", server.database, "-c", statement)
        return
    with contextlib.closing(sqlite3.connect(server.state / "policyd.db", timeout=20)) as database:
        with database:
            database.execute(statement)


def days_ago(days):
    return datetime.datetime.now(datetime.timezone.utc) - days * DAY


class Past:
    """Seals for a device with no running agent: a real session's, on other days."""

    def __init__(self, device, statement):
        self.device, self.statement = device, statement
        self.owner = device.status()["owner"]
        self.sequence, self.previous = 0, None

    def seal(self, started, refused=(), seconds=90, **fields):
        """The next in the device's sequence."""
        statement = copy.deepcopy(self.statement)
        session = "s" + os.urandom(7).hex()[:13]
        statement["subject"] = [{"name": session, "digest": {"sha256": sha256(session)}}]
        self.sequence += 1
        times = [time.strftime("%Y-%m-%dT%H:%M:%S.000Z")
                 for time in (started, started + datetime.timedelta(seconds=seconds))]
        statement["predicate"].update({
            "session": session, "device": self.device.id, "owner": self.owner, "commits": [],
            "applies": [], "approvals": [], "sequence": self.sequence, "previous": self.previous,
            "started": times[0], "ended": times[1],
            "decisions": [{"action": action, "decision": "deny", "permitted": False, "count": 2}
                          for action in refused],
            **fields})
        self.previous = {"session": session, "sha256": sha256(json.dumps(statement))}
        return statement

    def ship(self, statements):
        for start in range(0, len(statements), 64):
            results = self.device.ship(*statements[start:start + 64])
            assert all(result["stored"] for result in results), results


def ask(fleet, route, status=200, headers=None, **query):
    target = f"/v1/console/{route}?{urlencode(query)}"
    found, answer = fleet.server.request("GET", target, None, headers or fleet.bearer)
    assert found == status, answer
    return answer
