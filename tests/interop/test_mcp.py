"""The reference MCP servers, in the sandbox."""

import os
from pathlib import Path

from support.model import call

MODULES = Path(os.environ["CHOCK_TEST_TOOLS"]) / "node_modules"
PROJECT = f""".{{
    .mcp_servers = .{{
        .{{ .name = "all", .command = .{{ "{MODULES}/.bin/mcp-server-everything" }} }},
        .{{ .name = "files", .command = .{{ "{MODULES}/.bin/mcp-server-filesystem", "/" }} }},
    }},
    .policy = .{{ .rules = .{{
        .{{ .action = "mcp.all.tool.*", .decision = .allow }},
        .{{ .action = "mcp.files.tool.*", .decision = .allow }},
        .{{ .action = "mcp.files.tool.move_file", .decision = .deny }},
    }} }},
}}"""


def test_their_tools_work_on_the_copy_and_under_policy(machine, each_model):
    project = machine.project({"chock.zon": PROJECT})
    canary = machine.home / "canary"
    canary.write_text("outside")
    each_model.configure(machine, more=f'.read_paths = .{{"{MODULES}"}},').script([
        call("mcp__all__echo", message="héllo"),
        call("mcp__all__get-tiny-image"),
        call("mcp__all__get-env"),
        call("mcp__files__write_file", path=f"{project}/made", content="by a server"),
        call("read_file", path="made"),
        call("mcp__files__read_text_file", path=str(canary)),
        call("mcp__files__move_file", source=f"{project}/made", destination=f"{project}/moved"),
    ], "Done.")
    assert "left out" not in machine.run("chock", "run", "Use the servers").stderr

    echo, image, environment, _, made, outside, move = (each.text for each in each_model.results)
    assert "héllo" in echo
    assert "image/png is not shown" in image
    assert "PATH" in environment and each_model.key not in environment
    assert "by a server" in made and not (project / "made").exists()
    assert "ENOENT" in outside
    assert "is denied" in move
    machine.run("chock", "sessions", "verify", "last")
