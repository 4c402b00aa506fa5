"""Whatever a release stored opens whole. tests/stored/write.py wrote each archive."""

import json
import os
import subprocess

import pytest

from support.builtin_agent import rules, shell
from support.fleet import read_ticket, write_ticket
from support.machine import SOURCE, wait_for, write_files
from support.model import KEY
from support.stored_site import Site

pytestmark = pytest.mark.root_too

RELEASES = ["0.2.0"]
SECRET = '.secrets = .{ .{ .name = "registry", .to = "exec.path.sh", .as = "TOKEN" } }'
ADDRESS_FILES = {"server": ["admin/home/.config/chock/admin/profile.json", "*/home/agent/*.json"],
                 "model": ["ada/home/.local/state/chock/logins.json"]}


def unpack(machine, name):
    site = Site(machine)
    archive = SOURCE / f"tests/stored/{name}-{'user' if os.geteuid() else 'root'}.tar.zst"
    subprocess.run(["tar", "--extract", "--zstd", "--preserve-permissions", "--xattrs", "--file",
                    archive, "--warning=no-timestamp", "--directory", site.directory], check=True)
    site.facts = json.loads((site.directory / "facts.json").read_text())
    for account in site.ada, site.bob, site.solo:
        account.cwd = account.home / "project"
    return site


@pytest.fixture(params=RELEASES)
def site(machine, request):
    return unpack(machine, request.param)


def change_port(site, of, port):
    """The one change that a test makes to what was stored, since the old port may be taken."""
    for pattern in ADDRESS_FILES[of]:
        for path in site.directory.glob(pattern):
            path.write_text(path.read_text().replace(
                f"127.0.0.1:{site.facts['ports'][of]}", f"127.0.0.1:{port}"))


def serve(site, *options):
    port = site.serve(*options)[1]
    change_port(site, "server", port)
    return port


def holds(now, then):
    """Whether nothing is lost or changed. A later version may add fields."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def verify(site, bundle, *flags):
    return site.admin.json("chockctl", "verify", "-", "--root", "first-root.json", "--json", *flags,
                           input=bundle)


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_the_server_serves_what_it_held_and_the_spool_ships(site, request, store):
    facts, options = site.facts, []
    if store == "postgres":
        postgres = request.getfixturevalue("postgres")
        options = ["--db", postgres.create()]
        (site.directory / "server/policyd.db").unlink()
        site.host.run(postgres.programs / "psql", options[1], "--set=ON_ERROR_STOP=1",
                      "--file", site.directory / "postgres.sql")
    serve(site, *options)
    for what, then in facts["lists"].items():
        if what == "keys":  # The server stamps the release anew at each start.
            then = [{**key, "expires": None} for key in then]
            assert holds([{**key, "expires": None} for key in site.list(what)], then)
        else:
            assert holds(site.list(what), then), what
    stored = (site.admin.home / "applied.json").read_text()
    assert json.loads(site.ctl("attestation", facts["applied"]))["envelope"] == json.loads(
        stored)["envelope"]

    for account in site.ada, site.bob:
        account.start_agent()
    site.ada.run("chock", "exec", "true")
    wait_for(lambda: len(site.list("sessions")) == len(facts["lists"]["sessions"]) + 3
             and not any(each.get("waiting") for each in site.ada.status()["leaves"]),
             "the spooled, the crashed and the new session")
    for name in "applied", "kept", "conversation", "spooled", "crashed":
        shown = site.admin.json("chockctl", "sessions", "show", "--json", facts[name],
                                "--token-file", "reviewer-token")
        assert shown["log"] == "complete", name
    assert site.ada.status()["log_error"] is None
    site.ctl("log", "verify", "--checkpoint", "applied.json")

    wait_for(lambda: not site.bob.status()["blocked"], "groups/default.zon")
    site.bob.run("chock", "exec", "whoami", status=126)


def test_the_administrators_keys_proposal_and_invite_work(site):
    latest = site.facts["lists"]["releases"][-1]["release"]
    port = serve(site)
    site.ada.start_agent()
    site.ctl("submit", "proposal.json")
    site.ctl("keys", "threshold", "targets", "2", "--key", "second.pem",
             "--passphrase-file", "passphrase")
    site.ctl("rollback", latest, "--yes", "--key", "second.pem", "--passphrase-file", "passphrase")
    site.ctl("move", site.facts["ada"], "--from", "web", "--to", "default", "--yes")
    latest = site.list("releases")[-1]["release"]
    wait_for(lambda: holds(site.ada.status(), {"release": latest, "groups": ["default"]}),
             "the new release and the move")
    site.ada.run("chock", "exec", "whoami", status=126)
    ticket = read_ticket((site.admin.home / "invite").read_text())
    ticket["server"] = f"https://127.0.0.1:{port}"
    site.solo.run("chock-agentd", "enroll", "--state", "/srv/solo/home/agent",
                  input=write_ticket("invite", ticket))


def test_bundles_and_logs_verify_with_no_server(site):
    log = f"/srv/ada/home/agent/sessions/{site.facts['applied']}/log.jsonl"
    applied = verify(site, (site.admin.home / "applied.json").read_text(), "--log", log)
    assert holds(applied, {"verified": True, "log_checked": True, "warnings": [],
                           "owner": "ada@example.com"})
    ungrouped = verify(site, (site.admin.home / "ungrouped.json").read_text())
    assert ungrouped["verified"] and "groups/default.zon" in ungrouped["warnings"][0]
    site.ada.start_agent()
    for name in "applied", "kept", "conversation", "spooled":
        site.ada.run("chock", "sessions", "verify", site.facts[name])
    site.ada.run("chock", "attest", "HEAD~..HEAD")
    assert site.facts["applied"] in site.ada.run(
        "chockctl", "audit", "HEAD~..HEAD", "--root", "/srv/admin/home/first-root.json").stdout
    site.solo.run("chock", "sessions", "verify", site.facts["solo"])
    assert holds(site.ada.json("chock", "usage", "--json"), site.facts["usage"])


@pytest.mark.parametrize("thinned", [False, True])
def test_kept_work_lands_and_the_ceiling_binds_with_no_server(site, thinned):
    ada = site.ada
    ada.start_agent()
    assert ada.status()["spooled"] >= 1
    for program in "id", "uname":
        ada.run("chock", "exec", program, status=126)
    for account in [ada, site.solo] * thinned:
        account.run("chock", "sessions", "prune", "--caches")
    assert "+committed" in ada.run("chock", "diff", site.facts["kept"]).stdout
    ada.run("chock", "apply", site.facts["kept"], "--yes")
    assert "Kept" in ada.git("log", "--format=%s") and not (ada.cwd / "old.txt").exists()
    ada.run("chock", "apply", site.facts["crashed"], "--yes", "--worktree")
    for name, text in {"committed.txt": "committed\n", "loose.txt": "loose\n",
                       "crashed.txt": "saved\n", "built/cache": "cache\n"}.items():
        assert (ada.cwd / name).read_text() == text
    site.solo.run("chock", "apply", site.facts["solo"], "--yes")
    assert (site.solo.cwd / "alone.txt").read_text() == "alone\n"


@pytest.mark.parametrize("options, notes", [([], "one\ntwo\n"), (["--from-turn", "1"], "one\n")])
def test_a_conversation_goes_on_with_the_stored_login(site, model, options, notes):
    change_port(site, "model", model.port)
    site.ada.start_agent()
    model.script(shell("echo three >> notes.txt"), "Done.")
    result = site.ada.json("chock", "run", "--continue", *options, "--output", "json",
                           "--policy-rule", "workspace.apply=allow", "Go on")
    first = model.requests[0]
    assert first.key == KEY and first.prompts[0] == "Take notes"
    assert len(first.results) == len(notes.split())
    assert result["cost"] > 0 and (site.ada.cwd / "notes.txt").read_text() == notes + "three\n"


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("thinned", [False, True])
def test_what_a_session_wrote_in_ignored_directories_is_still_there(machine, model, release,
                                                                    thinned):
    site = unpack(machine, f"{release}-ignored")
    solo = site.solo
    if thinned:
        assert solo.run("chock", "exec", "cat", "node_modules/a/changed").stdout == "old\n"
    assert "+more" in solo.run("chock", "diff", site.facts["conversation"]).stdout
    model.configure(solo)
    model.script(shell("grep -rs . node_modules plans | sort"), "Done.")
    solo.run("chock", "run", "--session", site.facts["conversation"], "Go on")
    assert model.requests[-1].results[-1].text.splitlines()[:-1] == [
        "node_modules/a/changed:new", "node_modules/a/same:old", "node_modules/remade/new:new",
        "plans/design:plan", "plans/mine:mine"]
    solo.run("chock", "apply", "last", "--yes", "--include", "plans")
    assert [(solo.cwd / name).read_text() for name in (
        "README", "plans/design", "plans/mine", "node_modules/a/removed")
    ] == ["A project.\nmore\n", "plan\n", "mine\n", "old\n"]


@pytest.mark.parametrize("thinned", [False, True])
@pytest.mark.parametrize("moved", [False, True])
def test_work_on_the_one_commit_that_stood_for_the_history_lands(machine, thinned, moved):
    site = unpack(machine, "0.2.0-hidden")
    solo = site.solo
    if thinned:
        solo.run("chock", "sessions", "prune", "--caches")
    if moved:
        solo.git("commit", "-q", "--allow-empty", "-m", "Later")
    head = solo.git("rev-parse", "HEAD")
    assert "CANARY" not in solo.run("chock", "diff", site.facts["kept"], "--commits").stdout
    solo.run("chock", "apply", site.facts["kept"], "--yes")
    assert solo.git("rev-parse", "HEAD~2") == head
    assert solo.git("diff", "--name-status", head, "HEAD").split() == "M code A loose".split()
    assert solo.git("status", "--short") == "?? draft"


def test_a_stored_tool_secret_reaches_its_command(site):
    write_files(site.ada.cwd, {"chock.zon": rules(("secret.use.registry", "allow"), more=SECRET)})
    site.ada.start_agent()
    said = site.ada.run("chock", "exec", "--", "sh", "-c", 'echo "$TOKEN" | rev').stdout
    assert said == "a-tool-secret"[::-1] + "\n"
