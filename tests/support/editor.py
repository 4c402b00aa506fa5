"""An editor that drives chock acp, and keeps every message that it gets."""

import json
import queue
import subprocess
import threading

PERMISSION = "session/request_permission"


class Editor:
    def __init__(self, machine, *arguments, version=1):
        """Chock starts outside the project, as editors start it. A `version` of 0 says nothing."""
        machine.need_project()
        self.machine, self.version, self.last_id = machine, version, 0
        self.process = machine.start("chock", "acp", *arguments, cwd=machine.home,
                                     stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.arriving, self.messages = queue.Queue(), []
        self.choices = []  # The options to select, for the next questions.
        self.session = None
        threading.Thread(target=self._listen, daemon=True).start()
        if version:
            files = {"readTextFile": True, "writeTextFile": True}
            self.call("initialize", protocolVersion=version,
                      clientCapabilities={"fs": files, "terminal": True})

    def _listen(self):
        for line in self.process.stdout:
            self.arriving.put(json.loads(line))

    def write(self, text):
        self.process.stdin.write(text)
        self.process.stdin.flush()

    def send(self, **fields):
        self.write(json.dumps({"jsonrpc": "2.0", **fields}) + "\n")

    def select(self, question, option):
        self.send(id=question["id"],
                  result={"outcome": {"outcome": "selected", "optionId": option}})

    def until(self, condition):
        while True:
            message = self.arriving.get(timeout=40)
            self.messages.append(message)
            if condition(message):
                return message
            if message.get("method") == PERMISSION:
                assert self.choices, f"an unexpected question: {message}"
                self.select(message, self.choices.pop(0))

    def begin(self, method, **parameters):
        self.last_id += 1
        self.send(id=self.last_id, method=method, params=parameters)
        return self.last_id

    def response(self, id):
        return self.until(lambda message: "method" not in message and message["id"] == id)

    def call(self, method, **parameters):
        response = self.response(self.begin(method, **parameters))
        assert "result" in response, response
        return response["result"]

    def error(self, method, **parameters):
        return self.response(self.begin(method, **parameters))["error"]

    def open(self, **more):
        result = self.call("session/new", **{"cwd": str(self.machine.cwd), "mcpServers": [],
                                             **more})
        self.session = result["sessionId"]
        return self

    def load(self, session):
        self.session = session
        self.call("session/load", sessionId=session, cwd=str(self.machine.cwd), mcpServers=[])
        return self

    def begin_prompt(self, text, *blocks):
        return self.begin("session/prompt", sessionId=self.session,
                          prompt=[{"type": "text", "text": text}, *blocks])

    def prompt(self, text, *blocks, choose=()):
        """In version 1. Returns why the turn stopped, or else the error's message."""
        self.choices += choose
        response = self.response(self.begin_prompt(text, *blocks))
        assert not self.choices, self.messages
        return response["error"]["message"] if "error" in response \
            else response["result"]["stopReason"]

    def question(self):
        return self.until(lambda message: message.get("method") == PERMISSION)

    def cancel(self):
        self.send(method="session/cancel", params={"sessionId": self.session})

    def updates(self, kind=None):
        found = [message["params"]["update"] for message in self.messages
                 if message.get("method") == "session/update"]
        return [update for update in found if kind in (None, update["sessionUpdate"])]

    def questions(self):
        return [each["params"] for each in self.messages if each.get("method") == PERMISSION]

    def said(self, kind="agent_message_chunk"):
        return "".join(update["content"].get("text", "") for update in self.updates(kind))

    def notes(self):
        return json.dumps([update for update in self.updates("tool_call")
                           if update["title"].startswith("Chock: ")])

    def close(self):
        self.process.stdin.close()
        assert self.process.wait(timeout=30) == 0
