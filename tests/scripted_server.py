"""OpenAI-compatible HTTP server on the loopback interface, with scripted replies.

Example:
    with ScriptedServer(lambda body: "Paris") as server:
        load_model("openai/any", base_url=server.url)
"""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

_tool_call_ids = count()


@dataclass
class Response:
    """A scripted response that is more than plain text. `Response()` has null content."""

    content: object = None
    status: int = 200
    headers: dict = field(default_factory=dict)
    body: object = None
    """Raw body that replaces the completion. Text and bytes are sent unchanged, other values as JSON."""
    delay: float = 0.0
    """Seconds to wait before responding. Closing the server interrupts the wait."""
    finish_reason: str = "stop"
    refusal: str | None = None
    drop: bool = False
    """Close the connection without sending a response."""
    message_fields: dict = field(default_factory=dict)
    """Additional fields of the completion's message."""
    completion_fields: dict = field(default_factory=dict)
    """Fields to add to the completion, or to override in it."""
    token_logprobs: list | None = None
    """Top log-probabilities at each position. The first entry of each is the generated token."""


def make_error_response(status, message, *, code=None, param=None, headers=None):
    """Return an error response in OpenAI's format."""
    body = {"error": {"message": message, "code": code, "param": param}}
    return Response(status=status, body=body, headers=headers or {})


def make_tool_call(name, arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": f"call_{next(_tool_call_ids)}", "type": "function", "function": function}
    return Response(message_fields={"tool_calls": [call]}, finish_reason="tool_calls")


class ScriptedServer:
    """Server that answers each request with `script(body)`.

    The script returns a `Response`, the text of a chat reply, or a list of vectors for `/embeddings`.
    """

    def __init__(self, script):
        self.script = script
        self.requests = []
        self.headers = []
        self.paths = []
        self.closing = threading.Event()
        self.lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.scripted = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        # Tests kill clients or let them time out, which resets the connection.
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        scripted = self.server.scripted
        length = int(self.headers["Content-Length"])
        raw_body = self.rfile.read(length)
        if len(raw_body) < length or scripted.closing.is_set():
            self.close_connection = True
            return
        request = json.loads(raw_body)
        route = self.path.partition("?")[0]
        if not route.endswith(("/chat/completions", "/embeddings", "/responses")):
            self._send_response(make_error_response(404, f"There is no route {route}"), request)
            return
        if route.endswith("/responses"):
            instructions = [{"role": "system", "content": request.get("instructions")}]
            request["messages"] = [
                *(instructions if request.get("instructions") else ()),
                *map(_to_chat_message, request["input"]),
            ]
        with scripted.lock:
            scripted.requests.append(request)
            scripted.headers.append(self.headers)
            scripted.paths.append(self.path)
        response = scripted.script(request)
        if isinstance(response, list):
            response = Response(body={"data": [{"index": i, "embedding": v} for i, v in enumerate(response)]})
        elif not isinstance(response, Response):
            response = Response(response)
        if scripted.closing.wait(response.delay) or response.drop:
            self.close_connection = True
        else:
            self._send_response(response, request)

    def _send_response(self, response, request):
        build_body = _build_responses_body if self.path.endswith("/responses") else _build_completion_body
        body = build_body(response, request) if response.body is None else response.body
        if not isinstance(body, str | bytes):
            body = json.dumps(body)
        data = body.encode() if isinstance(body, str) else body
        self.send_response(response.status)
        headers = {"Content-Type": "application/json", "Content-Length": len(data), **response.headers}
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def _to_chat_message(item):
    """Convert a Responses API item to a chat message, so that one script serves both APIs."""
    role = item.get("role", "tool" if "output" in item else "assistant")
    return {"role": role, "content": item.get("content", item.get("output"))}


def _build_responses_body(response, request):
    text = {"type": "output_text", "text": response.content, "annotations": []}
    message = {
        "type": "message",
        "id": "msg_0",
        "role": "assistant",
        "status": "completed",
        "content": [text],
    }
    calls = [
        {"type": "function_call", "id": f"fc_{call['id']}", "call_id": call["id"], **call["function"]}
        for call in response.message_fields.get("tool_calls", ())
    ]
    fields = {"id": "resp_0", "object": "response", "created_at": 0, "status": "completed"}
    return fields | {"model": request["model"], "output": calls or [message]}


def _build_completion_body(response, request):
    prompt_tokens = len(json.dumps(request.get("messages"))) // 4
    completion_tokens = len(str(response.content or "")) // 4
    message = {"role": "assistant", "content": response.content, "refusal": response.refusal}
    choice = {
        "index": 0,
        "message": message | response.message_fields,
        "finish_reason": response.finish_reason,
    }
    if response.token_logprobs and request.get("logprobs"):
        top_logprobs = [
            [{"token": text, "logprob": logprob} for text, logprob in logprobs.items()]
            for logprobs in response.token_logprobs
        ]
        choice["logprobs"] = {
            "content": [{**candidates[0], "top_logprobs": candidates} for candidates in top_logprobs]
        }
    return {
        "id": "chatcmpl-scripted",
        "object": "chat.completion",
        "created": 0,
        "model": request.get("model"),
        "choices": [choice],
        "usage": {
            "prompt_tokens": prompt_tokens,
            "completion_tokens": completion_tokens,
            "total_tokens": prompt_tokens + completion_tokens,
        },
        **response.completion_fields,
    }
