"""`chock login`."""

import json
import signal
import subprocess

import pytest

from support.model import KEY
from support.terminal import Terminal


def store(machine):
    return machine.home / ".local/state/chock/logins.json"


def stored(machine):
    return json.loads(store(machine).read_text())


def login(machine, *options, provider="anthropic", input=KEY, **more):
    return machine.run("chock", "login", "--provider", provider, *options, input=input, **more)


def test_a_first_run_needs_no_written_file(machine, each_model):
    machine.project({"chock.zon": ".{ .budget = .{ .max_cost = 5 } }"})
    assert "chock login" in machine.run("chock", "run", "Greet", status=1).stderr
    result = login(machine, "--kind", each_model.kind, "--base-url", each_model.url, "--model", "m",
                   provider="work")
    assert KEY not in result.stdout + result.stderr
    assert store(machine).stat().st_mode & 0o777 == 0o600
    assert "--input-price" in machine.run("chock", "run", "Greet", status=1).stderr

    login(machine, "--keep-key", "--model", "m", "--input-price", "1000", "--output-price", "0",
          "--max-output-tokens", "2000", "--max-tokens-field", "max_tokens", "--thinking", "1024",
          provider="work", input="")
    (machine.cwd / "chock.zon").unlink()
    each_model.script("Hello.")
    machine.run("chock", "run", "Greet")
    request = each_model.requests[0]
    assert (request.key, request.model, request.body["max_tokens"]) == (KEY, "m", 2000)
    assert ("thinking" in request.body) == (each_model.protocol == "messages")
    assert machine.events("turn")[0]["cost"] == pytest.approx(0.1)


def test_no_sandbox_sees_the_store(machine):
    machine.project()
    login(machine)
    config = machine.home / ".config/chock/config.zon"
    config.parent.mkdir(parents=True)
    for text in ".{}", '.{ .read_paths = .{"~/.local"} }':
        config.write_text(text)
        result = machine.run("chock", "exec", "--", "cat", store(machine), status=None)
        assert result.returncode != 0 and KEY not in result.stdout


def test_the_prompt_hides_the_key_and_restores_the_terminal(machine):
    for keys, status in (KEY + "\n", 0), ("half\x03", -signal.SIGINT):
        terminal = Terminal(machine, "chock", "login", "--provider", "anthropic")
        terminal.expect("(not shown): ")
        terminal.type(keys)
        assert keys[:4] not in terminal.wait(status)
        assert terminal.modes() == terminal.modes_before
        assert stored(machine)["providers"]["anthropic"]["key"] == KEY


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_key_reads_the_same_however_it_was_saved(machine, encoding):
    path = machine.home / "key"
    path.write_bytes(f"\r\n {KEY}\r\n\r\n".encode(encoding))
    with path.open() as saved:
        login(machine, input=None, stdin=saved)
    assert stored(machine)["providers"]["anthropic"]["key"] == KEY


@pytest.mark.parametrize("options, text, words", [
    ([], "", "no key was given"),
    ([], "two\nlines", "one line"),
    ([], "k" * 9000, "at most 8192"),
    (["--kind", "other"], "new", "--kind must be"),
    (["--base-url", "https://me:pw@example.com"], "new", "cannot hold a user"),
    (["--model", "m", "--input-price", "1"], "new", "needs all of"),
    (["--model", "m", "--input-price", "nan", "--output-price", "1"], "new", "must be a number"),
    (["--thinking", "2000", "--max-output-tokens", "2000"], "new", "must be less than"),
])
def test_bad_input_changes_nothing(machine, options, text, words):
    login(machine)
    before = stored(machine)
    result = login(machine, *options, input=text, status=None)
    assert result.returncode != 0 and words in result.stderr
    assert stored(machine) == before


def test_a_store_that_is_exposed_damaged_or_newer_is_left_alone(machine):
    login(machine)
    store(machine).chmod(0o644)
    assert "chmod 600" in login(machine, status=1).stderr
    store(machine).chmod(0o600)
    for text in '{"version": 2, "providers": {}}', '{"version": 1, "provi':
        store(machine).write_text(text)
        assert "logins.json" in login(machine, status=1).stderr
        assert store(machine).read_text() == text


def test_logins_at_once_are_all_kept_and_each_can_be_removed(machine):
    names = [f"p{number}" for number in range(6)]
    for process in [machine.start("chock", "login", "--provider", name, "--no-key",
                                  stderr=subprocess.DEVNULL) for name in names]:
        assert process.wait() == 0
    latest = stored(machine)["latest"]
    login(machine, "--remove", provider=latest)
    assert set(stored(machine)["providers"]) == set(names) - {latest}
    assert stored(machine)["latest"] in stored(machine)["providers"]
    assert "nothing is stored" in login(machine, "--remove", provider=latest, status=1).stderr


def test_a_login_says_how_to_start_and_when_it_changes_the_default(machine):
    assert "--provider anthropic" in machine.run("chock", "login", status=2).stderr
    said = [machine.run("chock", "login", "--provider", name, "--no-key", "--model", "m").stderr
            for name in ("anthropic", "aiand")]
    assert said[0] == "" and "aiand is now the default" in said[1]
