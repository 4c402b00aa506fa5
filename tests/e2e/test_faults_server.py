"""The server fails at one kind of request, for as long as the test likes."""

import contextlib
import sqlite3

from support.faults import PATIENCE
from support.fleet import Fleet
from support.machine import wait_for


def change(fleet, script):
    with contextlib.closing(sqlite3.connect(fleet.server.state / "policyd.db")) as database:
        database.executescript(script)


def test_heads_that_fail_hold_no_seal_up(new_trial, new_machine, faults):
    fleet = Fleet(new_machine)
    trial = new_trial(fleet=fleet)
    change(fleet, "CREATE TRIGGER fault BEFORE INSERT ON heads"
                  " BEGIN SELECT RAISE(ABORT, 'a fault'); END")
    faults.count("server: fails at heads")
    trial.check()
    trial.device.wait_for_problem("ship_error")
    assert list((trial.device.state / "heads").iterdir())
    change(fleet, "DROP TRIGGER fault")
    wait_for(lambda: not trial.device.status()["ship_error"], "the heads", PATIENCE)
    assert not list((trial.device.state / "heads").iterdir())
    assert fleet.list("alerts") == []


def test_a_bundle_that_fails_holds_no_other_seal_up(new_trial, new_machine, faults):
    fleet = Fleet(new_machine)
    trial = new_trial(fleet=fleet)
    device = trial.device
    change(fleet, "CREATE TRIGGER fault AFTER INSERT ON heads"
                  " BEGIN UPDATE heads SET envelope = '!' || envelope"
                  " WHERE number = NEW.number; END")
    faults.count("server: fails at a bundle")
    assert trial.finish(trial.start())
    device.wait_for_problem("ship_error")
    change(fleet, "DROP TRIGGER fault")
    assert trial.finish(trial.start())
    first, second = [device.state / "sessions" / entry["id"] / "bundle.json"
                     for entry in trial.machine.sessions()]
    wait_for(second.exists, "the second bundle", PATIENCE)
    assert not first.exists()
    change(fleet, "UPDATE heads SET envelope = ltrim(envelope, '!')")
    trial.check()
    assert first.exists()
