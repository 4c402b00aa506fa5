"""An MCP server that tests copy into a project. Its argument says how it behaves.

modern: revision 2026-07-28. slow: the same, but misses the first request. earlier: the handshake.
deaf: ignores unknown methods. fragile: dies of them. future: an unknown revision. endless: pages.
"""

import json
import os
import signal
import subprocess
import sys

MODE = sys.argv[1]
PAGES = {
    None: {"tools": [{"name": "echo", "inputSchema": {"type": "object"}}], "nextCursor": ""},
    "": {"tools": [{"name": name} for name in ("a.b", "a_b", "x" * 128, "act", "echo", "")]},
}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(words, **more):
    return {"content": [{"type": "text", "text": words}], **more}


def act(how, path=None):
    if how == "die":
        sys.exit("Out of cheese")
    if how == "hang":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        signal.pause()
    if how == "ask":
        send(id="p", method="ping")
        send(id="s", method="sampling/createMessage")
        return text(sys.stdin.readline() + sys.stdin.readline())
    if how == "look":
        return text(f"{os.path.exists(path)} {os.readlink('/proc/self/ns/net')}")
    if how == "run":
        return text(subprocess.getoutput(path))
    if how == "noise":
        print("Not JSON\n[1]\n" + "log\n" * 50000, flush=True)
        print("log\n" * 50000, file=sys.stderr)
        send(id=9999, result=text("stray"))
        return text("a\0b")
    return {
        "fail": text("No.", isError=True),
        "long": text("é" * 500000),
        "flood": text("x" * (17 << 20)),
        "mixed": {"content": [{"type": "image", "mimeType": "image/png", "data": "AAAA"}],
                  "structuredContent": {"n": 1}},
        "input": {"resultType": "input_required"},
    }[how]


def answer(method, parameters):
    if MODE in ("modern", "slow"):
        if "io.modelcontextprotocol/protocolVersion" not in parameters.get("_meta", {}):
            return None
        if method == "server/discover":
            return {"supportedVersions": ["2026-07-28"]}
    elif method == "initialize":
        return {"protocolVersion": "2099-01-01" if MODE == "future" else "2024-11-05"}
    elif not initialised:
        return None
    if method == "tools/list":
        return PAGES[None if MODE == "endless" else parameters.get("cursor")]
    if parameters["name"] == "act":
        return act(**parameters["arguments"])
    return text(f"{parameters['name']} got {json.dumps(parameters['arguments'])}")


initialised = False
if MODE == "slow":
    sys.stdin.readline()
while line := sys.stdin.readline():
    request = json.loads(line)
    initialised |= request["method"] == "notifications/initialized"
    if "id" not in request:
        continue
    if (result := answer(request["method"], request.get("params", {}))) is not None:
        send(id=request["id"], result=result)
    elif MODE == "fragile":
        sys.exit("Unknown method")
    elif MODE != "deaf":
        send(id=request["id"], error={"code": -32601, "message": "Method not found"})
