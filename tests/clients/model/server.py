"""A stand-in for the model APIs, so that real agent clients run offline."""

import contextlib
import json
import re
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from tests.clients.model.dialects import DIALECTS, TOKENS_IN
from tests.clients.model.script import Conversation, Json, Rules, decide


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.rules: Rules = []
        self.talks: list[Conversation] = []
        self.bodies: list[str] = []  # of every request, whole

    def when(self, pattern: str, *directives: str) -> None:
        self.rules.append((re.compile(pattern), list(directives)))

    def results(self) -> list[str]:
        """What the tools have answered in the latest conversation."""
        events = self.talks[-1].events if self.talks else []
        return [text for kind, text in events if kind == "result"]


class Handler(BaseHTTPRequestHandler):
    server: ScriptedModel

    def log_message(self, format: str, *args: Any) -> None:
        """Keep the access log out of test output."""

    def send(self, status: int, payload: Json | str) -> None:
        stream = isinstance(payload, str)
        data = (payload if isinstance(payload, str) else json.dumps(payload)).encode()
        with contextlib.suppress(ConnectionError):  # a client may cancel during SLOW
            self.send_response(status)
            self.send_header("Content-Type", "text/event-stream" if stream else "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    def fail(self, status: int, message: str) -> None:
        error = {"type": "api_error", "code": status, "message": message}
        self.send(status, {"type": "error", "error": error})

    def do_GET(self) -> None:
        self.fail(404, f"nothing at {self.path}")

    def do_POST(self) -> None:
        try:
            self.answer(json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0)))))
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            self.fail(400, f"malformed request: {error!r}")

    def answer(self, body: Json) -> None:
        model, _, action = self.path.partition("?")[0].rpartition("/")[2].rpartition(":")
        if action in ("count_tokens", "countTokens"):
            return self.send(200, {"totalTokens" if model else "input_tokens": TOKENS_IN})
        if action not in DIALECTS:
            return self.fail(404, f"nothing at {self.path}")
        read, write = DIALECTS[action]
        talk = read(body)
        self.server.bodies.append(json.dumps(body))
        reply = decide(talk, self.server.rules)
        if talk.tools:
            self.server.talks.append(talk)
        time.sleep(reply.delay)
        if reply.status != 200:
            return self.fail(reply.status, reply.text)
        whole, events = write(reply, body.get("model", model))
        if not body.get("stream") and action != "streamGenerateContent":
            return self.send(200, whole)
        stream = ""
        for event in events:
            stream += f"event: {event['type']}\n" if "type" in event else ""
            stream += f"data: {json.dumps(event)}\n\n"
        return self.send(200, stream + ("data: [DONE]\n\n" if action == "completions" else ""))
