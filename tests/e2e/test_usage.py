"""The cost of turns, and `chock usage`."""

from pathlib import Path

import pytest

from support.model import Reply, call


def test_a_turn_counts_cached_tokens_once(machine, each_model):
    machine.project()
    each_model.configure(machine, price=(4, 20)).script(Reply("Done.", usage=(1000, 100, 2000)))
    machine.run("chock", "run", "Do it")
    [turn] = machine.events("turn")
    kinds = "input", "output", "cache_read", "cache_write"
    assert [turn[f"{kind}_tokens"] for kind in kinds] == [1000, 100, 2000, 0]
    assert turn["cost"] == pytest.approx({"messages": 0.0068, "chat": 0.014}[each_model.protocol])


def test_a_server_that_counts_nothing_is_not_free(machine, each_model):
    machine.project()
    each_model.configure(machine, price=(4, 20)).script(Reply("Done.", usage=None))
    machine.run("chock", "run", "Do it")
    [turn] = machine.events("turn")
    assert turn["estimated"] and turn["input_tokens"] > 100 and turn["cost"] > 0


def test_totals_by_session_and_model_keep_unknown_apart_from_zero(machine, model):
    machine.project()
    assert machine.json("chock", "usage", "--json") == {"sessions": [], "models": [], "totals": []}
    model.configure(machine, price=(100, 500)).script(call("glob", pattern="*"), "A.", "B.", "C.")
    machine.run("chock", "run", "One")
    machine.run("chock", "run", "Two")
    machine.run("chock", "run", "--model", "unpriced", "Three")
    machine.run("chock", "exec", "--", "true")

    usage = machine.json("chock", "usage", "--json")
    ids = [session["id"] for session in machine.sessions()]
    assert [(row["session"], row["turns"]) for row in usage["sessions"]] == [*zip(ids, [2, 1, 1])]
    assert [(row["model"], row["input_tokens"], row["cost"]) for row in usage["models"]] == [
        ("test-model", 300, pytest.approx(0.06)), ("unpriced", 100, None)]
    [total] = usage["totals"]
    assert (total["cost"], total["known_cost"]) == (None, pytest.approx(0.06))
    assert machine.run("chock", "usage", "--since", "1h").stdout.endswith("0.0600 USD + unknown\n")
    assert "such as 7d" in machine.run("chock", "usage", "--since", "soon", status=2).stderr

    log = Path(machine.sessions()[0]["log"])
    log.write_bytes(log.read_bytes().replace(b'"input_tokens":100', b'"input_tokens":1', 1))
    assert f"session {ids[0]} is counted only up to" in machine.run("chock", "usage").stderr
