"""A scripted agent for chock acp. Each prompt is Python, which it runs with the names below."""

import json
import os
import signal
import sys
import time

heard = []


def send(**fields):
    print(json.dumps({"jsonrpc": "2.0", **fields}), flush=True)


def receive():
    heard.append(json.loads(sys.stdin.readline() or sys.exit()))
    return heard[-1]


def ask(method, id=1, **parameters):
    send(id=id, method=method, params={"sessionId": "own", **parameters})
    return receive()


def update(kind, session="own", **fields):
    send(method="session/update",
         params={"sessionId": session, "update": {"sessionUpdate": kind, **fields}})


def say(text):
    update("agent_message_chunk", content={"type": "text", "text": text})


def report(value):
    say(json.dumps(value))


def hang():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    say("hanging")
    while True:
        time.sleep(60)


def answer(method, parameters):
    if method == "initialize":
        return {"protocolVersion": 1, "agentCapabilities": {"loadSession": True},
                "authMethods": [{"type": "terminal", "id": "a", "name": "a", "args": ["x"]}]}
    if method == "session/load":
        update("user_message_chunk", content={"type": "text", "text": "replayed"})
    if method == "session/prompt":
        exec(parameters["prompt"][0]["text"], globals())
    return {"sessionId": "own", "stopReason": "end_turn", "_meta": {"pid": os.getpid()}}


while True:
    request = receive()
    if "id" in request and "method" in request:
        send(id=request["id"], result=answer(request["method"], request["params"]))
