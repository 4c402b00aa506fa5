#!/usr/bin/python3
"""usage: tests/stored/write.py PROGRAMS ARCHIVE

Uses a release's programs as a small organisation would, and packs all that they stored, for
tests/e2e/test_stored_release.py. Run it twice for a release: as an ordinary user for
VERSION-user.tar.zst, and as root, whose kept work has other owners, for VERSION-root.tar.zst. The
keys in an archive guard nothing. An archive named VERSION-ignored-*.tar.zst gets only a
conversation that wrote in ignored directories, and VERSION-hidden-*.tar.zst only work in a
repository whose history has a hidden file.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

if len(sys.argv) != 3:
    sys.exit(__doc__)
os.environ["CHOCK_TEST_BIN"] = str(Path(sys.argv[1]).resolve())
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.builtin_agent import shell  # noqa: E402
from support.fleet import stop_process  # noqa: E402
from support.machine import Machine, wait_for, write_files  # noqa: E402
from support.model import KEY, Model, Reply  # noqa: E402
from support.postgres import Postgres  # noqa: E402
from support.stored_site import PASSPHRASE, Site  # noqa: E402

LASTING = ("--expires", "36500d")
LISTS = "releases", "devices", "sessions", "invites", "tokens", "acts", "keys"


def denying(*actions, more=""):
    rules = "".join(f'.{{ .action = "{action}", .decision = .deny }}, ' for action in actions)
    return f".{{ .rules = .{{ {rules}}}, {more} }}\n"


def found_organisation(site):
    claim = site.directory / "server/claim"
    wait_for(claim.exists, "the claim")
    site.ctl("init", "--org", "example", input=claim.read_text())
    write_files(site.admin.home, {
        "first-root.json": site.ctl("root"),
        "passphrase": PASSPHRASE,
        "reviewer-token": site.ctl("tokens", "create", "ci", "--role", "reviewer"),
        # The misspelt action is one that later versions refuse to publish.
        "ceilings/org.zon": denying("exec.path.id", "workspace.aply", more=".ship = .logs"),
        "ceilings/groups/default.zon": denying("exec.path.whoami"),
        "ceilings/groups/web.zon": denying("exec.path.uname")})
    site.ctl("publish", "ceilings", *LASTING)


def enrol(site, account, *flags):
    account.run("chock-agentd", "enroll", "--state", "agent", input=site.ctl("invite", *flags))
    agent = account.start_agent()
    wait_for(lambda: account.status()["release"], "a release")
    account.project({".gitignore": "built/\n", "old.txt": "old\n", "built/cache": "cache\n"})
    return agent


def session(account, script, *options):
    account.run("chock", "exec", *options, "--", "sh", "-ec", script)
    return account.sessions()[-1]["id"]


def converse(account, model):
    account.run("chock", "login", "--provider", "test", "--kind", "anthropic", "--base-url",
                model.url, "--model", "test-model", "--input-price", "1", "--output-price", "5",
                input=KEY)
    account.run("chock", "login", "--tool-secret", "registry", input="a-tool-secret")
    model.script(Reply(shell("echo one > notes.txt"), thinking="Begin."),
                 shell("echo two >> notes.txt"), "The notes are begun.")
    return account.json("chock", "run", "--output", "json", "Take notes")["session"]


def crash(account, agent):
    client = account.start("chock", "exec", "--", "sh", "-c",
                           "echo saved > crashed.txt; echo ready; cat",
                           stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                           stderr=subprocess.DEVNULL)
    assert client.stdout.readline() == "ready\n"
    os.killpg(agent.pid, signal.SIGKILL)
    client.wait()
    wait_for(lambda: account.sessions()[-1]["status"] == "crashed", "the crash")
    return account.sessions()[-1]["id"]


def wait_until_shipped(account):
    wait_for(lambda: not any(each.get("waiting") for each in account.status()["leaves"])
             and account.status()["spooled"] == 0, "the seals and logs to ship")


def change_keys_and_members(site, facts):
    write_files(site.admin.home, {"second.pub": site.ctl(
        "keys", "new", "second.pem", "--passphrase-file", "passphrase")})
    site.ctl("keys", "rotate", "targets", "--yes")
    site.ctl("keys", "add", "targets", "second.pub", *LASTING)
    site.ctl("move", facts["ada"], "--from", "default", "--to", "web", "--yes")
    site.admin.run("chock-agentd", "enroll", "--state", "lost", input=site.ctl("invite"))
    site.ctl("revoke", site.list("devices")[-1]["id"], "--reason", "lost")
    site.ctl("renew", *LASTING)
    write_files(site.admin.home, {"invite": site.ctl("invite", *LASTING),
                                  "next/org.zon": denying("exec.path.id", more=".ship = .logs")})
    site.ctl("publish", "next/org.zon", "--yes", "--out", "proposal.json", *LASTING)


def work_online(site, model, facts):
    ada, bob = site.ada, site.bob
    facts["applied"] = session(ada, "echo landed > landed.txt; git add -A; git commit -qm Land",
                               "--policy-rule", "workspace.apply=allow")
    facts["ungrouped"] = session(bob, "whoami")
    for account, name in (ada, "applied"), (bob, "ungrouped"):
        wait_until_shipped(account)
        write_files(site.admin.home, {f"{name}.json": site.ctl("attestation", facts[name])})
    change_keys_and_members(site, facts)
    latest = site.list("releases")[-1]["release"]
    wait_for(lambda: ada.status()["release"] == latest and ada.status()["groups"] == ["web"],
             "the latest release")
    facts["kept"] = session(ada, "echo committed > committed.txt; git add -A; git commit -qm Kept;"
                            "git rm -q old.txt; echo loose > loose.txt; echo more >> built/cache")
    facts["conversation"] = converse(ada, model)
    wait_until_shipped(ada)


def dump_postgres(site, directory):
    postgres = Postgres(directory)
    try:
        url = postgres.create()
        site.admin.run("chock-policyd", "migrate", "--state", "/srv/server", "--to", url)
        (site.directory / "server/moved").unlink()  # The SQLite file is to be served too.
        dump = postgres.run("pg_dump", "--no-owner", url)
    finally:
        postgres.stop()
    # Only the newest psql knows these commands.
    return re.sub(r"^\\(un)?restrict .*\n", "", dump, flags=re.M)


def use(site, model):
    """Returns what the test needs to know of the stored state."""
    server, port = site.serve()
    facts = {"ports": {"server": port, "model": model.port}}
    found_organisation(site)
    agents = [enrol(site, site.ada, "--owner", "ada@example.com", "--group", "default"),
              enrol(site, site.bob)]
    facts["ada"] = site.ada.status()["device"]
    work_online(site, model, facts)
    stop_process(agents[1])
    facts["lists"] = {what: site.list(what) for what in LISTS}
    stop_process(server)
    facts["spooled"] = session(site.ada, "true")
    facts["usage"] = site.ada.json("chock", "usage", "--json")
    facts["crashed"] = crash(site.ada, agents[0])
    site.solo.project(git=False)
    facts["solo"] = session(site.solo, "echo alone > alone.txt")
    return facts


def use_ignored(site, model):
    solo = site.solo
    project = solo.project({".gitignore": "node_modules/\nplans/\n"})
    write_files(project, {f"node_modules/{name}": "old\n" for name in (
        "a/changed", "a/same", "a/removed", "a/.env", "remade/old")} | {"plans/mine": "mine\n"})
    model.configure(solo)
    model.script(shell("echo more >> README; echo plan > plans/design; cd node_modules;"
                       " echo new > a/changed; rm -r a/removed remade; mkdir remade;"
                       " echo new > remade/new"), "Done.")
    return {"conversation": solo.json("chock", "run", "--output", "json", "Plan")["session"]}


def use_hidden(site, _model):
    solo = site.solo
    project = solo.project({"key": "CANARY\n", "code": "1\n",
                            "chock.zon": '.{ .deny_read = .{ "key" } }\n'})
    solo.git("commit", "-q", "--allow-empty", "-m", "Second")
    write_files(project, {"draft": "mine\n"})
    return {"kept": session(solo, "test $(git rev-list --count HEAD) = 1; echo 2 > code;"
                            "git commit -qm Kept code; echo loose > loose")}


def main():
    with tempfile.TemporaryDirectory() as top, tempfile.TemporaryDirectory() as database:
        host, model = Machine(Path(top)), Model("messages")
        try:
            site = Site(host)
            kind = Path(sys.argv[2]).name.split("-")[1]
            writer = {"ignored": use_ignored, "hidden": use_hidden}.get(kind, use)
            is_small = writer is not use
            facts = writer(site, model)
            write_files(site.directory, {"facts.json": json.dumps(facts, indent=1)})
            if not is_small:
                write_files(site.directory, {"postgres.sql": dump_postgres(site, Path(database))})
                shutil.rmtree(site.admin.home / "lost")
        finally:
            host.stop()
            model.stop()
        shutil.rmtree(site.directory / "bin")
        # An overlay leaves a directory of mode 000, which only root can read.
        as_root = ["unshare", "--map-root-user"] * (os.geteuid() != 0)
        subprocess.run([*as_root, "tar", "--create", "--sort=name", "--numeric-owner", "--xattrs",
                        "--use-compress-program=zstd -19", "--exclude=*.sock", "--exclude=*.sample",
                        "--file", sys.argv[2], "--directory", site.directory, "."], check=True)


main()
