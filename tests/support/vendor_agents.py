"""The real Claude Code or Codex, with aimock as its model, on the laptop of a test's own World."""

import http.client
import json
import os
import platform
from pathlib import Path

from support.machine import wait_for, write_files

PACKAGES = Path(os.environ["CHOCK_TEST_TOOLS"]) / "node_modules"
KEY = "sk-real-7c1d09e4b6a2f358"
MODEL = ("127.0.0.1", 4010)

# Packages are installed without their scripts, and Claude Code's would only place this program.
ARCHITECTURE = {"x86_64": "x64", "aarch64": "arm64"}[platform.machine()]
PROGRAMS = {"claude": PACKAGES / f"@anthropic-ai/claude-code-linux-{ARCHITECTURE}/claude",
            "codex": PACKAGES / "@openai/codex/bin/codex.js"}
HEADLESS = {"claude": ["claude", "--dangerously-skip-permissions", "-p"],
            "codex": ["codex", "exec"]}
SHELL_TOOLS = {"claude": ("Bash", "command"), "codex": ("exec_command", "cmd")}


class Bench:
    def __init__(self, world, agent):
        machine = world.machine
        self.world, self.machine, self.agent = world, machine, agent
        machine.project()
        (machine.home / "bin").mkdir()
        (machine.home / "bin" / agent).symlink_to(PROGRAMS[agent])
        machine.env["PATH"] = f"{machine.home}/bin:{machine.env['PATH']}"

    def serve(self, *fixtures):
        machine = self.machine
        write_files(machine.root, {"fixtures/all.json": json.dumps({"fixtures": fixtures})})
        machine.start(*self.world.on_laptop, PACKAGES / ".bin/llmock", "-p", MODEL[1],
                      "-f", machine.root / "fixtures")
        self.url = f"http://127.0.0.1:{MODEL[1]}"
        wait_for(lambda: self.world.socket("laptop").connect_ex(MODEL) == 0, "aimock")
        kind = "anthropic" if self.agent == "claude" else "openai-compat"
        write_files(machine.home, {".config/chock/config.zon": (
            f'.{{ .providers = .{{ .{{ .name = "mock", .kind = "{kind}", .token = "{KEY}", '
            f'.base_url = "{self.url}/v1" }} }},\n'
            '.prices = .{ .{ .model = "mock-model", .input = 1, .output = 5 } } }')})
        (machine.home / ".config/chock/config.zon").chmod(0o600)

    def serve_task(self, command):
        tool, field = SHELL_TOOLS[self.agent]
        call = {"name": tool, "arguments": json.dumps({field: command})}
        self.serve({"match": {"hasToolResult": True}, "response": {"content": "Finished-at-last"}},
                   {"match": {"toolName": tool}, "response": {"toolCalls": [call]}},
                   {"match": {}, "response": {"content": "A title"}})

    def requests(self):
        link = http.client.HTTPConnection(*MODEL)
        with self.world.socket("laptop") as link.sock:
            link.sock.connect(MODEL)
            link.request("GET", "/__aimock/journal")
            return [json.dumps(entry["body"]) for entry in json.load(link.getresponse())]

    def command(self, *options):
        return ["chock", "exec", "--provider", "mock", "--model", "mock-model", *options, "--"]

    def run(self, prompt, *options, **more):
        return self.machine.run(*self.command(*options), *HEADLESS[self.agent], prompt, **more)
