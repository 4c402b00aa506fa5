"""Go's sumdb packages check the log's notes and proofs. The toolchain carries a copy."""

import json
import os
import shutil

from support.fleet import CEILING
from support.machine import SOURCE, write_files
from support.merkle_log import get, logged_session, next_statements

GO = os.environ["CHOCK_TEST_TOOLS"] + "/conda/bin/go"


def build_checker(machine):
    goroot = machine.run(GO, "env", "GOROOT").stdout.strip()
    shutil.copytree(f"{goroot}/src/cmd/vendor/golang.org/x/mod/sumdb", machine.home / "mod/sumdb")
    shutil.copy(SOURCE / "tests/interop/sumdb.go", machine.home)
    write_files(machine.home, {
        "mod/go.mod": "module golang.org/x/mod\ngo 1.23\n",
        "go.mod": "module checker\ngo 1.23\nrequire golang.org/x/mod v0.0.0\n"
                  "replace golang.org/x/mod => ./mod\n"})
    machine.run(GO, "build", "-o", "checker", "sumdb.go", timeout=900,
                env={"CGO_ENABLED": "0", "GOPROXY": "off", "GOTOOLCHAIN": "local"})


def test_go_verifies_checkpoints_receipts_and_growth(fleet, machine):
    build_checker(machine)
    device = fleet.device_under(CEILING)
    bundle = fleet.bundle(logged_session(device))
    receipts = [bundle["receipt"]]
    receipts += [device.ship(statement)[0]["receipt"] for statement in next_statements(bundle, 17)]
    notes = {receipt["index"] + 1: receipt["checkpoint"] for receipt in receipts}
    growth = [{"older": notes[old], "newer": notes[new],
               "consistency": get(fleet, f"/v1/log?since={old}&until={new}")["consistency"]}
              for old in notes for new in notes if old <= new]
    receipts += [get(fleet, f"/v1/log/receipt?index={index}")["receipt"] for index in range(21)]
    log = {"verifier": fleet.admin.json("chockctl", "log", "--json")["verifier"],
           "entries": [item["entry"] for item in get(fleet, "/v1/log/entries")["items"]],
           "receipts": receipts, "growth": growth}

    def check(status, **changes):
        return machine.run("./checker", input=json.dumps({**log, **changes}), status=status)

    assert check(0).stdout == "39 receipts, 171 consistency proofs\n"
    first = receipts[0]
    resized = first["checkpoint"].replace("\n4\n", "\n5\n")
    assert "invalid signature" in check(1, receipts=[{**first, "checkpoint": resized}]).stderr
    assert "invalid transparency proof" in check(1, receipts=[{**first, "index": 2}]).stderr
    unrelated = {**growth[3], "older": notes[5]}
    assert "invalid transparency proof" in check(1, growth=[unrelated]).stderr
    assert "not that of the entries" in check(1, entries=log["entries"][::-1]).stderr
