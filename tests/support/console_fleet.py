"""A fleet with something on every page of the console, some of it hostile."""

import json
import sys
from unittest import mock

from support.builtin_agent import Agent, shell
from support.console import Past, alter, days_ago
from support.fleet import Device, Fleet, sha256, statement_of
from support.machine import wait_for
from support.model import Reply, call
from support.terminal import Terminal

MARKUP = "<img src=x onerror=alert(1)>'\"&amp;"
DISGUISE = "\u202egnp.exe"
RENAMED = ["unshare", "--map-current-user", "--keep-caps", "--uts", sys.executable, "-Sc",
           "import os, socket, sys; socket.sethostname(sys.argv[1]);"
           "os.execvp(sys.argv[2], sys.argv[2:])"]
ORG = """.{
    .rules = .{
        .{ .action = "net.connect.*", .decision = .deny, .reason = "Use the company registry." },
        .{ .action = "net.connect.com.example.registry", .decision = .allow },
        .{ .action = "exec.path.id", .decision = .deny, .reason = "<b>Not</b> from agents." },
        .{ .action = "git.push", .decision = .%s },
        .{ .action = "workspace.apply", .decision = .ask },
        .{ .action = "model.endpoint.localhost", .decision = .allow },
    },
    .defaults = .{ .rules = .{
        .{ .action = "net.connect.com.example.registry.443", .decision = .allow },
    } },
    .budget = .{ .max_cost = %s },
    .prices = .{.{ .model = "test-model", .input = 3, .output = 15 }},
    .deny_write = .{".github/workflows"},
    .max_offline = "7d",
}
"""
PAYMENTS = """.{
    .rules = .{.{ .action = "exec.path.psql", .tool = "run_command", .decision = .deny }},
    .limits = .{ .memory = "8GiB" },
    .ship = .logs,
}
"""


def ceilings(push, budget):
    return {"org.zon": ORG % (push, budget), "groups/payments.zon": PAYMENTS}


class Office:
    def __init__(self, new_machine, model):
        self.model = model
        self.fleet = Fleet(new_machine)
        self.fleet.publish(ceilings("ask", 5))
        self.fleet.publish(ceilings("deny", 10), "--yes", "--expires", "20d")
        self.do_honest_work()
        self.do_hostile_work()
        self.make_a_past()
        self.spoil_the_evidence()

    def enrol(self, hostname, *flags):
        """Enrols in a namespace that has this host name."""
        machine = self.fleet.new_machine()
        run = machine.run
        with mock.patch.object(machine, "run", lambda *argv, **options: run(
                *RENAMED, hostname, *argv, **options)):
            return Device(machine, self.fleet.server, self.fleet.invite(*flags))

    def device(self, hostname, *flags):
        device = self.enrol(hostname, *flags)
        device.start()
        device.wait_for_release(2)
        return device

    def await_log(self, session):
        wait_for(lambda: any(row["id"] == session and row["log"] == "complete"
                             for row in self.fleet.list("sessions")), "the log", timeout=60)

    def do_honest_work(self):
        """The built-in agent is refused once, and a person approves its commit."""
        self.laptop = self.device("payments-laptop", "--owner", "ada@example.com",
                                  "--group", "payments")
        machine = self.laptop.machine
        machine.project({"rate.txt": "rate = 1\n"}, name="billing")
        self.model.configure(machine).script(
            Reply("I will read the rate first.", call("read_file", path="rate.txt"),
                  usage=(20000, 900)),
            call("run_command", argv=["id"]),
            shell("echo 'rate = 2' > rate.txt; git commit -qam 'Double the rate'; seq 40"),
            "The rate is now 2.")
        terminal = Terminal(machine, "chock", "run", "Double the rate")
        terminal.answer("y")
        terminal.wait()
        self.session, self.commit = machine.sessions()[-1]["id"], machine.git("rev-parse", "HEAD")
        self.await_log(self.session)

    def do_hostile_work(self):
        """Markup in the owner, host, project, task and output, and a log of several pages."""
        self.hostile = self.device("<script>alert(2)</script>" + "W" * 39, "--owner", MARKUP,
                                   "--group", "payments")
        machine = self.hostile.machine
        machine.project(name=MARKUP + DISGUISE)
        Agent(machine, self.model).run(
            shell(r"printf '</pre><script>alert(3)</script>\033[2J'; printf 'x%.0s' $(seq 3000)"),
            call("fetch_url", url="https://refused.example/"),
            [call("read_file", path="README")] * 50, call("run_command", argv=["id", MARKUP]),
            f"[link](javascript:alert(4)) {MARKUP}{DISGUISE}", task=MARKUP)
        self.hostile_session = machine.sessions()[-1]["id"]
        self.await_log(self.hostile_session)
        self.hostile.stop()
        self.hostile.post("/v1/sync", {"release": 1, "root": 1, "wait": 0, "problem": MARKUP})

    def make_a_past(self):
        """A device outside the group, silent for 8 days, with 60 sessions in the 20 before."""
        device = self.device("design-laptop", "--owner", "grace@example.com")
        self.plain_session = device.session()
        self.past = Past(self.enrol("build-runner", "--owner", "ci@example.com"),
                         statement_of(self.fleet.bundle(self.plain_session)["envelope"]))
        self.abandon_a_session(device)
        self.past.ship([
            self.past.seal(days_ago(28 - number // 3), ["git.push"] * (number % 4 == 0),
                           project=f"/srv/job-{number}", cost=0.5, currency="USD",
                           outcome="failed" if number % 10 == 0 else "finished")
            for number in range(60)])
        alter(self.fleet.server, f"UPDATE devices SET last_seen_ms = {days_ago(8).timestamp():.0f}"
                                 f"000 WHERE id = '{self.past.device.id}'")

    def abandon_a_session(self, device):
        """The agent dies in mid-session, an hour ago."""
        device.machine.start("chock", "exec", "--", "sleep", "600")

        def running():
            return self.fleet.server.request("GET", "/v1/alerts", None, self.fleet.bearer)[1]
        wait_for(lambda: running()["running"] == 1, "the session's first head")
        device.process.kill()
        device.process.wait()
        alter(self.fleet.server, "UPDATE alerts SET time_ms = time_ms - 3600000")

    def spoil_the_evidence(self):
        """Long ago: a seal that never came, one with a false rival, and one in the wrong shape."""
        past, started = self.past, days_ago(200)
        past.seal(started)
        honest = past.seal(started)
        rival = past.seal(started, custody="agent")
        rival["subject"][0]["name"] = self.forged = honest["predicate"]["session"]
        rival["predicate"]["session"] = self.forged
        past.previous = {"session": self.forged, "sha256": sha256(json.dumps(rival))}
        odd = {"toString": 1}
        misshapen = past.seal(
            started, kind="constructor", policy=[odd], sandbox=7, models=[odd, None], omitted=odd,
            approvals=[{"action": odd, "count": odd}], decisions=odd, currency=odd, cost=1,
            subagents=[{"session": "../../v1/tokens"}])
        self.misshapen = misshapen["predicate"]["session"]
        past.ship([honest, rival, misshapen])
