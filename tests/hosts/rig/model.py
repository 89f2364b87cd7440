"""A model's API on loopback. Each call of a conversation waits until the test answers it."""

from __future__ import annotations

import contextlib
import json
import threading
from collections import deque
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import TYPE_CHECKING, Any

from rig.waiting import wait_for

if TYPE_CHECKING:
    from rig.driver import Driver

Json = dict[str, Any]


@dataclass
class Say:
    """The model ends its turn with this text."""

    text: str


@dataclass
class Shell:
    """The model calls the CLI's shell tool."""

    command: str


@dataclass
class Subagent:
    """The model starts a subagent."""

    prompt: str


@dataclass
class Fail:
    """The API answers with this HTTP error."""

    status: int
    message: str
    details: Json = field(default_factory=dict)  # more fields of the error
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Call:
    """One request of a conversation, as (role, text) pairs. The roles are system, user, assistant and tool."""

    messages: list[tuple[str, str]]
    reply: Future[Say | Shell | Fail] = field(default_factory=Future, repr=False)

    @property
    def text(self) -> str:
        return "\n".join(text for _, text in self.messages)

    @property
    def history(self) -> str:
        """What the model and its tools have said. A prompt may quote the last reply, but a fresh context has none."""
        return "\n".join(text for role, text in self.messages if role in ("assistant", "tool"))

    @property
    def news(self) -> str:
        """What has been added since the model last spoke."""
        spoke = max((at for at, (role, _) in enumerate(self.messages) if role == "assistant"), default=-1)
        return "\n".join(text for _, text in self.messages[spoke + 1 :])

    def say(self, text: str) -> None:
        self.reply.set_result(Say(text))

    def shell(self, command: str) -> None:
        self.reply.set_result(Shell(command))

    def fail(self, status: int, message: str) -> None:
        self.reply.set_result(Fail(status, message))


class Model:
    def __init__(self, driver: Driver) -> None:
        self.calls: list[Call] = []
        self.side_calls: list[Json] = []  # such as for a title or a summary
        self.unseen: deque[Call] = deque()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler(driver))
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def next_call(self) -> Call:
        wait_for("a call to the model", lambda: self.unseen, pause=0.02)
        return self.unseen.popleft()

    def close(self) -> None:
        for call in self.calls:
            call.reply.cancel()
        self._server.shutdown()
        self._server.server_close()

    def _handler(self, driver: Driver) -> type[BaseHTTPRequestHandler]:
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                # A CLI hangs up when it is interrupted, and a test leaves such a call unanswered.
                with contextlib.suppress(ConnectionError, CancelledError):
                    body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or b"{}")
                    reply = None
                    if call := driver.parse(self.path, body):
                        model.calls.append(call)
                        model.unseen.append(call)
                        reply = call.reply.result()
                    else:
                        model.side_calls.append(body)
                    if isinstance(reply, Fail):
                        error = {"error": {"code": reply.status, "message": reply.message, **reply.details}}
                        # Without a short wait, OpenCode retries for over a minute.
                        headers = reply.headers or ({"retry-after-ms": "1"} if reply.status == 429 else {})
                        self.answer(reply.status, "application/json", json.dumps(error), headers)
                    else:
                        self.answer(200, *driver.render(self.path, body, reply))

            def do_GET(self) -> None:
                self.send_error(404)

            def answer(self, status: int, kind: str, text: str, headers: dict[str, str] | None = None) -> None:
                payload = text.encode()
                self.send_response(status)
                self.send_header("content-type", kind)
                self.send_header("content-length", str(len(payload)))
                for name, value in (headers or {}).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(payload)

            def log_message(self, *_: object) -> None:
                pass

        return Handler


def event_stream(events: list[Json]) -> tuple[str, str]:
    """Server-sent events, each named by its `type`."""
    return "text/event-stream", "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
