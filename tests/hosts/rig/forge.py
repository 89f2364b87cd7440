"""As much of GitHub's API as one pull request needs, on loopback. The fuller fakes are in tests/cli/ci/fake."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from rig.model import Json


class Forge:
    def __init__(self, tip: Callable[[str], str]) -> None:
        """`tip` gives the commit that a branch has on the remote."""
        self.pull: Json = {}
        self.comments: list[Json] = []
        self._tip = tip
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def comment(self, author: str, body: str) -> Json:
        self.comments.append({"id": len(self.comments) + 1, "user": {"id": 1, "login": author}, "body": body})
        return self.comments[-1]

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, method: str, path: str, body: Json) -> Json | list[Json] | None:
        match method, path.removeprefix("/repos/acme/app/").split("/"):
            case "GET", ["pulls"]:
                return [self.pull] if self.pull else []
            case "POST", ["pulls"]:
                branches = {"head": {"ref": body["head"]}, "base": {"ref": body["base"]}}
                self.pull = body | branches | {"number": 1, "node_id": "PR_1", "state": "open", "html_url": self.url}
                return self.pull
            case "GET" | "PATCH", ["pulls", "1"]:
                self.pull |= body
                self.pull["head"]["sha"] = self._tip(self.pull["head"]["ref"])
                return self.pull
            case "POST", ["", "graphql"] if "markPullRequestReadyForReview" in body["query"]:
                self.pull["draft"] = False
                return {"data": {"markPullRequestReadyForReview": {}}}
            case "GET", ["issues", "12"]:
                return {"title": "Add the feature", "body": "", "state": "open", "html_url": self.url}
            case "GET", ["pulls", "1", "reviews" | "comments"] | ["issues", "12", "comments"]:
                return []
            case "GET", ["issues", "1", "comments"]:
                return self.comments
            case "POST", ["issues", "1", "comments"]:
                return self.comment("owner", body["body"])
            case "GET", ["collaborators", _, "permission"]:
                return {"permission": "write"}
        return None

    def _handler(self) -> type[BaseHTTPRequestHandler]:
        answer = self._answer

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                sent = self.rfile.read(int(self.headers.get("content-length", 0)))
                found = answer(self.command, self.path.partition("?")[0], json.loads(sent or "{}"))
                reply = json.dumps(found).encode()
                self.send_response(404 if found is None else 200)
                self.send_header("content-length", str(len(reply)))
                self.end_headers()
                self.wfile.write(reply)

            do_POST = do_PATCH = do_GET

            def log_message(self, *_: object) -> None:
                pass

        return Handler
