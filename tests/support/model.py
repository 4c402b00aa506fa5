"""A scripted model, served on loopback over Messages and chat completions.

    def test_reading(machine, model):
        machine.project()
        model.configure(machine)
        model.script(call("read_file", path="README"), "It is a project.")
        machine.run("chock", "run", "Read it")
        assert "A project." in model.results[0].text

A step of a script is text, a call, a list of those, a Reply, a Failure, or a function from the
Request to one of them. `model` speaks Messages; `each_model` runs a test once for each protocol. A
request that the real service would refuse, or that the script has no step for, fails the test.
"""

import base64
import hashlib
import itertools
import json
import re
import threading
from collections import namedtuple
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

KEY = "sk-test-4f9c1e7a2b8d6035"
KINDS = {"messages": "anthropic", "chat": "openai-compat"}
ROUTES = {"/v1/messages": "messages", "/v1/chat/completions": "chat"}

Call = namedtuple("Call", "name arguments")  # Arguments that are a string are sent as they are.
Result = namedtuple("Result", "id text is_error")  # Chat has no is_error, so there it is None.


def call(tool, /, **arguments):
    return Call(tool, arguments)


class Reply:
    """Text and calls. `stop` is "length", "refusal" or, for Messages, any stop reason. `usage` is
    (input, output[, cache read[, cache write]]) or None. `broken` drops the connection in the
    middle of the last part, and `hang` goes silent there. `linger` sends every event and never
    ends the answer."""

    def __init__(self, *parts, thinking=None, stop=None, usage=(100, 20), broken=False, hang=False,
                 linger=False):
        self.text = "".join(part for part in parts if isinstance(part, str))
        self.calls = [part for part in parts if isinstance(part, Call)]
        self.thinking, self.stop, self.broken, self.hang = thinking, stop, broken, hang
        self.linger = linger
        self.usage = usage and (*usage, 0, 0)[:4]


@dataclass
class Failure:
    status: int
    message: str = "Scripted failure"
    headers: dict = field(default_factory=dict)


def overflow():
    return Failure(400, "prompt is too long: 250000 tokens > 200000 maximum")


class Refused(Exception):
    pass


def require(condition, complaint):
    if not condition:
        raise Refused(complaint)


def blocks_of(message):
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def text_of(message):
    return "".join(block.get("text", "") for block in blocks_of(message))


IMAGE_MARKS = {"image/png": b"\x89PNG", "image/jpeg": b"\xff\xd8", "image/gif": b"GIF8",
               "image/webp": b"RIFF"}


def images_in(message, protocol):
    """The bytes of each image, which must be in the protocol's form and of the type it claims."""
    for block in blocks_of(message):
        if block["type"] == "tool_result":
            yield from images_in({**block, "role": message["role"]}, protocol)
        if not block["type"].startswith("image"):
            continue
        require(message["role"] == "user", "images are only allowed in a user's message")
        if protocol == "messages":
            source = block["source"]
            if source["type"] == "url":
                continue
            require(block["type"] == "image" and source["type"] == "base64" and len(source) == 3,
                    "an image block is malformed")
            kind, data = source["media_type"], source["data"]
            require(len(data) <= 5 << 20, "image exceeds 5 MB maximum")
        else:
            kind, data = re.fullmatch("data:(.*?);base64,(.*)", block["image_url"]["url"]).groups()
        image = base64.b64decode(data, validate=True)
        require(image.startswith(IMAGE_MARKS[kind]), "image does not match its media type")
        yield image


class Request:
    """One request, and views of it that are the same for both protocols."""

    def __init__(self, protocol, headers, body):
        self.protocol, self.headers, self.body = protocol, headers, body
        self.model = body["model"]
        self.messages = [each for each in body["messages"] if each["role"] != "system"]
        self.system = text_of({"content": body.get("system")}) + "".join(
            text_of(each) for each in body["messages"] if each["role"] == "system")
        self.tools = {tool.get("function", tool)["name"]: tool.get("function", tool)
                      for tool in body.get("tools", [])}
        self.prompts = [text_of(each) for each in self.messages
                        if each["role"] == "user" and text_of(each)]
        self.results = [result for each in self.messages for result in self._results_in(each)]
        self.images = [image for each in self.messages for image in images_in(each, protocol)]
        self.key = headers.get("x-api-key") or headers.get("authorization", "")[7:] or None

    @staticmethod
    def _results_in(message):
        if message["role"] == "tool":
            return [Result(message["tool_call_id"], text_of(message), None)]
        return [Result(block["tool_use_id"], text_of(block), block.get("is_error", False))
                for block in blocks_of(message) if block["type"] == "tool_result"]

    def signature(self, thinking, length):
        """Binds thinking to the preamble and the first `length` messages."""
        bound = [self.model, self.system, self.body.get("tools"), self.messages[:length], thinking]
        return hashlib.sha256(json.dumps(bound).encode()).hexdigest()

    def check(self):
        require(self.body.get("stream") is True, "the request is not for a stream")
        require(not {"temperature", "top_p", "top_k"} & set(self.body), "sampling is set")
        require(self.messages and self.messages[0]["role"] == "user", "the user must speak first")
        require(len(self.tools) == len(self.body.get("tools", [])), "tool names must be unique")
        require(len(self.images) <= 100, "too many images")
        require(int(self.headers.get("content-length", 0)) <= 32_000_000, "request too large")
        for name, tool in self.tools.items():
            require(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name), f"bad tool name {name!r}")
            schema = tool["input_schema" if self.protocol == "messages" else "parameters"]
            require(schema.get("type") == "object", f"the schema of {name} is not of an object")
        self._check_messages() if self.protocol == "messages" else self._check_chat()

    def _check_messages(self):
        require("anthropic-version" in self.headers, "anthropic-version is required")
        require(self.body.get("max_tokens", 0) > 0, "max_tokens is required")
        waiting = []
        for position, message in enumerate(self.messages):
            blocks = blocks_of(message)
            require(blocks, "a message is empty")
            leading = [block.get("tool_use_id") for block in blocks[:len(waiting)]]
            require(len(self._results_in(message)) == len(waiting) and set(leading) == set(waiting),
                    f"the results of {waiting} must come next, and no others")
            waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
            for block in blocks:
                require(block["type"] != "text" or block["text"].strip(), "a text block is blank")
                require(block["type"] != "tool_use" or isinstance(block["input"], dict),
                        "a call's input is not an object")
                require(block["type"] != "thinking"
                        or block["signature"] == self.signature(block["thinking"], position),
                        "thinking is altered, or bound to a different conversation")
        require(not waiting, f"{waiting} have no results")

    def _check_chat(self):
        waiting = set()
        for message in self.messages:
            if message["role"] == "tool":
                require(message["tool_call_id"] in waiting, "a result answers no call")
                waiting.remove(message["tool_call_id"])
                continue
            require(not waiting, f"{waiting} have no results")
            require(message.get("content") or message.get("tool_calls"), "a message is empty")
            for made in message.get("tool_calls", []):
                require(isinstance(json.loads(made["function"]["arguments"]), dict),
                        "a call's arguments are not an object")
                waiting.add(made["id"])
        require(not waiting, f"{waiting} have no results")


def fragments(value):
    """Two or more pieces, so that a reader has to join them."""
    text = value if isinstance(value, str) else json.dumps(value)
    size = max(1, min(4096, (len(text) + 2) // 3))
    return [text[start:start + size] for start in range(0, len(text), size)]


def messages_events(reply, request, ids):
    """The events up to the last fragment, and those after it."""
    def event(name, **fields):
        return f"event: {name}\ndata: {json.dumps({'type': name, **fields})}\n\n"

    blocks = []
    if reply.thinking is not None:
        signature = request.signature(reply.thinking, len(request.messages))
        blocks.append(({"type": "thinking", "thinking": ""}, [
            *({"type": "thinking_delta", "thinking": piece} for piece in fragments(reply.thinking)),
            {"type": "signature_delta", "signature": signature}]))
    if reply.text:
        blocks.append(({"type": "text", "text": ""}, [
            {"type": "text_delta", "text": piece} for piece in fragments(reply.text)]))
    for made in reply.calls:
        blocks.append(({"type": "tool_use", "id": next(ids), "name": made.name, "input": {}}, [
            {"type": "input_json_delta", "partial_json": piece}
            for piece in fragments(made.arguments)]))
    first, last = {}, {}
    if reply.usage:
        first = {"input_tokens": reply.usage[0], "cache_read_input_tokens": reply.usage[2],
                 "cache_creation_input_tokens": reply.usage[3], "output_tokens": 1}
        last = {"output_tokens": reply.usage[1]}
    events = [event("message_start", message={"role": "assistant", "usage": first}), event("ping")]
    for index, (block, deltas) in enumerate(blocks):
        events += [event("content_block_start", index=index, content_block=block),
                   *(event("content_block_delta", index=index, delta=delta) for delta in deltas),
                   event("content_block_stop", index=index)]
    stop = {None: "tool_use" if reply.calls else "end_turn", "length": "max_tokens"}.get(
        reply.stop, reply.stop)
    return events[:-2], [*events[-2:], event("message_delta", delta={"stop_reason": stop},
                                             usage=last), event("message_stop")]


def chat_events(reply, request, ids):
    def chunk(finish=None, **delta):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return f"data: {json.dumps({'choices': [choice]})}\n\n"

    events = [chunk(role="assistant"),
              *(chunk(reasoning_content=piece) for piece in fragments(reply.thinking or "")),
              *(chunk(content=piece) for piece in fragments(reply.text))]
    for index, made in enumerate(reply.calls):
        events.append(chunk(tool_calls=[{"index": index, "id": next(ids), "type": "function",
                                         "function": {"name": made.name, "arguments": ""}}]))
        events += [chunk(tool_calls=[{"index": index, "function": {"arguments": piece}}])
                   for piece in fragments(made.arguments)]
    stop = {None: "tool_calls" if reply.calls else "stop", "refusal": "content_filter"}.get(
        reply.stop, reply.stop)
    ending = [events.pop(), chunk(stop)]
    if reply.usage and request.body.get("stream_options", {}).get("include_usage"):
        fresh, output, read, written = reply.usage
        usage = {"prompt_tokens": fresh + read + written, "completion_tokens": output,
                 "prompt_tokens_details": {"cached_tokens": read}}
        ending.append(f"data: {json.dumps({'choices': [], 'usage': usage})}\n\n")
    return events, [*ending, "data: [DONE]\n\n"]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        try:
            super().handle()
        except ConnectionError:
            pass  # The client was interrupted.

    def do_POST(self):
        model = self.server.model
        body = self.rfile.read(int(self.headers["content-length"]))
        if self.path not in ROUTES:
            return self.fail(Failure(404, "No such route"))
        try:
            headers = {name.lower(): value for name, value in self.headers.items()}
            request = Request(ROUTES[self.path], headers, json.loads(body))
            step = model.next_step(request)
        except Exception as complaint:
            model.complaints.append(repr(complaint))
            step = Failure(400, repr(complaint))
        return self.fail(step) if isinstance(step, Failure) else self.stream(step, request)

    def fail(self, failure):
        body = json.dumps({"type": "error", "error": {"message": failure.message}}).encode()
        self.send_response(failure.status)
        for name, value in {"content-length": len(body), **failure.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def stream(self, reply, request):
        model = self.server.model
        render = messages_events if request.protocol == "messages" else chat_events
        start, ending = render(reply, request, model.ids)
        self.close_connection = reply.broken or reply.hang or reply.linger
        if reply.linger:
            start += ending
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for event in start if self.close_connection else [*start, *ending, ""]:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(event.encode()), event.encode()))
        if reply.hang or reply.linger:
            model.hanging.set()
            model.stopping.wait()


class Model:
    def __init__(self, protocol, listener=None):
        self.protocol = protocol
        self.kind = KINDS[protocol]
        self.key = KEY
        self.steps, self.requests, self.complaints = [], [], []
        self.ids = (f"call_{number}" for number in itertools.count(1))
        self.hanging, self.stopping = threading.Event(), threading.Event()
        self.lock = threading.Lock()
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if listener:
            self.server.socket.close()
            self.server.socket = listener
        self.server.model = self
        self.port = self.server.socket.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/v1"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def configure(self, machine, price=None, context_tokens=None, more=""):
        """Writes a config.zon whose default is the provider "test" and the model "test-model".
        `price` is (input, output) per million tokens, and `more` is further fields."""
        if price:
            more += '.prices = .{ .{ .model = "test-model", .input = %s, .output = %s } },' % price
        path = machine.home / ".config/chock/config.zon"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
        path.write_text(
            f'.{{ .providers = .{{ .{{ .name = "test", .kind = "{self.kind}", '
            f'.base_url = "{self.url}", .token = "{self.key}", '
            f'.context_tokens = {context_tokens or "null"} }} }},\n'
            f'.defaults = .{{ .provider = "test", .model = "test-model" }},\n{more} }}\n')
        return self

    def script(self, *steps):
        """Adds the answers to the next requests, one step each."""
        self.steps += steps
        return self

    @property
    def results(self):
        """Every tool result that has been sent back, once each and in order."""
        return list({result.id: result for request in self.requests
                     for result in request.results}.values())

    def next_step(self, request):
        with self.lock:
            self.requests.append(request)
            request.check()
            require(self.steps, f"the script has no step for request {len(self.requests)}")
            step = self.steps.pop(0)
        step = step(request) if callable(step) else step
        if isinstance(step, (Reply, Failure)):
            return step
        return Reply(*step) if isinstance(step, list) else Reply(step)

    def stop(self):
        self.stopping.set()
        self.server.shutdown()
        self.server.server_close()


def serve(protocol, listener=None):
    served = Model(protocol, listener)
    yield served
    served.stop()
    assert not served.complaints


@pytest.fixture
def model():
    yield from serve("messages")


@pytest.fixture(params=KINDS)
def each_model(request):
    yield from serve(request.param)
