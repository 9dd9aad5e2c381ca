"""A fake model on loopback, in OpenAI's, Anthropic's and Google's formats, that logs requests.

with FakeModel() as model:
    model.on("outliers", Call("bash", {"command": "rm a.csv"}), Say("Removed."))
    ...
    assert "marker" not in model.request_for("outliers").text
"""

import json
import threading
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Say:
    text: str
    hang: bool = False
    """Keep the stream open after the text, until `release()`."""


@dataclass(frozen=True)
class Call:
    name: str
    arguments: dict
    text: str = ""
    hang = False


@dataclass(frozen=True)
class Fail:
    status: int = 400


@dataclass(frozen=True)
class Request:
    path: str
    body: dict

    @property
    def messages(self):
        return self.body.get("messages") or self.body.get("input") or self.body.get("contents", [])

    @property
    def text(self):
        """The whole conversation, without the system prompt's field and the tools."""
        return json.dumps(self.messages, ensure_ascii=False)

    @property
    def message_texts(self):
        """The text of each message of the user or the agent."""
        messages = [item for item in self.messages if item.get("role") in ("user", "assistant")]
        return [_get_text(item["content"] or "") for item in messages]

    @property
    def prompt(self):
        """The user's last message, with the context that the client added to it."""
        texts = []
        for message in reversed(self.messages):
            content = message.get("content") or message.get("parts", "")
            if message.get("role") == "user" and (text := _get_text(content)):
                texts.insert(0, text)
            elif texts and message.get("role") in ("assistant", "model"):
                break
        return "\n".join(texts)

    @property
    def has_tools(self):
        return any(tool.get("functionDeclarations", True) for tool in self.body.get("tools") or ())


class FakeModel:
    """Answers "Noted." unless a script says otherwise."""

    def __init__(self):
        self.requests = []
        self._scripts = []
        self._released = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.release()
        self._server.shutdown()
        self._server.server_close()

    def on(self, word, *replies, tools=True):
        """Queue `replies`, one for each request whose prompt contains `word`.

        `tools` selects requests with tools (an agent's own), without (for a title), or None: both.
        """
        self._scripts.insert(0, (word, tools, list(replies)))

    def request_for(self, word):
        """Return the last request with tools whose prompt contains `word`."""
        return [item for item in self.requests if item.has_tools and word in item.prompt][-1]

    def release(self):
        released, self._released = self._released, threading.Event()
        released.set()

    def _reply_to(self, request):
        self.requests.append(request)
        for word, tools, replies in self._scripts:
            if replies and word in request.prompt and tools in (None, request.has_tools):
                return replies.pop(0)
        return Say("Noted.")


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        path = self.path.partition("?")[0]
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        formats = {
            "completions": _iter_chat_events,
            "responses": _iter_responses_events,
            "messages": _iter_anthropic_events,
        }
        events = (
            _iter_gemini_events
            if "streamGenerate" in path
            else formats.get(path.rpartition("/")[2])
        )
        if events is None:
            return self._send_json(404, {})
        model = self.server.model
        released = model._released
        reply = model._reply_to(Request(path, body))
        if isinstance(reply, Fail):
            error = {"type": "invalid_request_error", "message": "The fake model refuses."}
            return self._send_json(reply.status, {"type": "error", "error": error})
        if events is _iter_chat_events and not body.get("stream"):
            if reply.hang:
                released.wait()
            message = {}
            for event in _iter_chat_events(reply, "fake", uuid.uuid4().hex):
                message |= {} if event is _PAUSE else event["choices"][0]["delta"]
            return self._send_json(
                200, {"choices": [{"message": message, "finish_reason": "stop"}]}
            )
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        try:
            for event in events(reply, body.get("model", "fake"), uuid.uuid4().hex):
                if event is _PAUSE:
                    if reply.hang:
                        released.wait()
                    continue
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
            if events is _iter_chat_events:
                self.wfile.write(b"data: [DONE]\n\n")
        except ConnectionError:
            pass  # The agent was stopped.
        return None

    def do_GET(self):
        self._send_json(404, {})

    def _send_json(self, status, body):
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *args):
        pass


_PAUSE = object()


def _get_text(content):
    if isinstance(content, str):
        return content
    return "\n".join(block["text"] for block in content if "text" in block)


def _iter_chat_events(reply, model, reply_id):
    def create_chunk(delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        head = {"id": f"chatcmpl-{reply_id}", "object": "chat.completion.chunk", "created": 1}
        return {**head, "model": model, "choices": [choice]}

    yield create_chunk({"role": "assistant", "content": reply.text})
    yield _PAUSE
    if isinstance(reply, Call):
        function = {"name": reply.name, "arguments": json.dumps(reply.arguments)}
        call = {"index": 0, "id": f"call_{reply_id}", "type": "function", "function": function}
        yield create_chunk({"tool_calls": [call]})
    yield create_chunk({}, "tool_calls" if isinstance(reply, Call) else "stop")


def _iter_responses_events(reply, model, reply_id):
    response = {"id": f"resp_{reply_id}", "object": "response", "model": model}
    yield {"type": "response.created", "response": response}
    if reply.text:
        item = {"type": "message", "id": f"msg_{reply_id}", "role": "assistant", "content": []}
        indexes = {"output_index": 0, "content_index": 0, "item_id": item["id"]}
        yield {"type": "response.output_item.added", "output_index": 0, "item": item}
        yield {"type": "response.output_text.delta", **indexes, "delta": reply.text}
        yield _PAUSE
        done = {**item, "content": [{"type": "output_text", "text": reply.text}]}
        yield {"type": "response.output_item.done", "output_index": 0, "item": done}
    if isinstance(reply, Call):
        call = {"type": "function_call", "id": f"fc_{reply_id}", "call_id": f"call_{reply_id}"}
        call |= {"name": reply.name, "arguments": json.dumps(reply.arguments)}
        yield {"type": "response.output_item.done", "output_index": 1, "item": call}
    usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    yield {"type": "response.completed", "response": {**response, "usage": usage}}


def _iter_gemini_events(reply, model, reply_id):
    def create_chunk(part, **rest):
        return {"candidates": [{"content": {"role": "model", "parts": [part]}, **rest}]}

    if reply.text:
        yield create_chunk({"text": reply.text})
    yield _PAUSE
    if isinstance(reply, Call):
        yield create_chunk({"functionCall": {"name": reply.name, "args": reply.arguments}})
    yield create_chunk({"text": ""}, finishReason="STOP")


def _iter_anthropic_events(reply, model, reply_id):
    usage = {"input_tokens": 10, "output_tokens": 5}
    message = {"id": f"msg_{reply_id}", "type": "message", "role": "assistant", "model": model}
    yield {"type": "message_start", "message": {**message, "content": [], "usage": usage}}
    blocks = []
    if reply.text:
        blocks.append(({"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text}))
    if isinstance(reply, Call):
        call = {"type": "tool_use", "id": f"toolu_{reply_id}", "name": reply.name, "input": {}}
        input_delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
        blocks.append((call, input_delta))
    for index, (block, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield _PAUSE
        yield {"type": "content_block_stop", "index": index}
    reason = "tool_use" if isinstance(reply, Call) else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}
