"""Servers under load, for the rows about the fleet."""

import json
import shutil

from support.fleet import Fleet, Server, sha256, statement_of
from support.postgres import Postgres

ACTIONS = ["provider.work", "provider.work.model", "model.endpoint.com.example.api.443",
           "call.read_file", "call.edit_file", "exec.path.make", "git.status", "workspace.apply"]


class DurablePostgres(Postgres):
    """With the settings that PostgreSQL ships, and so with fsync."""

    def start(self):
        self.run("pg_ctl", "start", "-D", "data", "-l", "log",
                 "-o", f"-k {self.root} -c listen_addresses=")


class LoadedFleet(Fleet):
    """A fleet with a release, and simulated devices that are numbered from 0."""

    def __init__(self, bench, devices):
        super().__init__(bench.new_machine)
        self.bench = bench
        self.publish()
        self.statement = self.admin.home / "statement.json"
        self.statement.write_text(json.dumps(self.typical_statement()))
        invite = self.invite("--uses", devices)
        self.server.stop()
        self.admin.run("bench-fill", f"sqlite:{self.server.state}/policyd.db", devices,
                       input=invite)
        self.server.start()
        self.servers = [self.server]

    def typical_statement(self):
        """A real session's, with the decisions, model and commit of a short task added."""
        device = self.device()
        statement = statement_of(self.bundle(device.session())["envelope"])
        device.stop()
        predicate, digest = statement["predicate"], sha256("")
        statement["subject"].append({"name": "", "digest": {"sha256": digest}})
        predicate["decisions"] += [{**predicate["decisions"][0], "action": action}
                                   for action in ACTIONS]
        predicate.update(
            cost=0.42, currency="USD",
            commits=[{"id": "", "sha256": digest, "patch_id": digest[:40]}],
            models=[{"provider": "work", "model": "model", "turns": 20, "input_tokens": 90000,
                     "output_tokens": 4000, "cache_read_tokens": 0, "cache_write_tokens": 0}])
        return statement

    def load(self, command, first, count, *more):
        ports = ",".join(str(server.port) for server in self.servers)
        return ["bench-load", command, ports, first, count, *more]

    def seals_a_second(self, first, devices, each):
        seconds = self.admin.run(*self.load("seals", first, devices, each, self.statement)).stdout
        return devices * each / float(seconds)

    def replicate(self):
        """Moves to PostgreSQL, and adds a second replica."""
        postgres = DurablePostgres(self.bench.new_machine().home)
        self.bench.callback(postgres.stop)
        self.server.stop()
        self.server.migrate(postgres)
        self.server.start()
        machine = self.bench.new_machine()
        shutil.copytree(self.server.state, machine.home / "server",
                        ignore=shutil.ignore_patterns("policyd.db*"))
        self.servers.append(Server(machine, "--db", self.server.database))
