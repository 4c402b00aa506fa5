"""The server fails at one kind of request, for as long as the test likes."""

from support.console import alter
from support.faults import PATIENCE
from support.machine import wait_for


def test_heads_that_fail_hold_no_seal_up(fleet_trial, fleet, faults):
    trial = fleet_trial
    alter(fleet.server, "CREATE TRIGGER fault BEFORE INSERT ON heads"
                        " BEGIN SELECT RAISE(ABORT, 'a fault'); END")
    faults.count("server: fails at heads")
    trial.check()
    trial.device.wait_for_problem("ship_error")
    assert list((trial.device.state / "heads").iterdir())
    alter(fleet.server, "DROP TRIGGER fault")
    wait_for(lambda: not trial.device.status()["ship_error"], "the heads", PATIENCE)
    assert not list((trial.device.state / "heads").iterdir())
    assert fleet.list("alerts") == []


def test_a_bundle_that_fails_holds_no_other_seal_up(fleet_trial, fleet, faults):
    trial = fleet_trial
    device = trial.device
    alter(fleet.server, "CREATE TRIGGER fault AFTER INSERT ON heads"
                        " BEGIN UPDATE heads SET envelope = '!' || envelope"
                        " WHERE number = NEW.number; END")
    faults.count("server: fails at a bundle")
    assert trial.finish(trial.start())
    device.wait_for_problem("ship_error")
    alter(fleet.server, "DROP TRIGGER fault")
    assert trial.finish(trial.start())
    first, second = [device.state / "sessions" / entry["id"] / "bundle.json"
                     for entry in trial.machine.sessions()]
    wait_for(second.exists, "the second bundle", PATIENCE)
    assert not first.exists()
    alter(fleet.server, "UPDATE heads SET envelope = ltrim(envelope, '!')")
    trial.check()
    assert first.exists()
