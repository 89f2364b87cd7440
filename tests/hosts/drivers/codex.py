"""Codex, talking to a scripted Responses API."""

from __future__ import annotations

import json
import shlex
import uuid

from rig.box import Box
from rig.driver import Driver
from rig.model import Call, Json, Say, Shell, event_stream

MODEL = "scripted-model"
SOCKET = "~/.codex/app-server-control/app-server-control.sock"

# Without the last flag, the terminal UI asks to review freshly installed hooks.
UI = ["codex", "--no-alt-screen", "--sandbox", "danger-full-access", "--dangerously-bypass-hook-trust"]


class Codex(Driver):
    """The terminal UI attached to a background server, as it is for most users."""

    name = host = "codex"
    program = "@openai/codex/bin/codex.js"
    ready = MODEL
    busy = "• esc to interrupt"
    queued = "Messages to be submitted"
    fixed_activity = "ralph: checks, review or CI"
    start_command = "$ralph"
    verb_separator = " "
    outlives_terminal = True

    def prepare(self, box: Box, url: str) -> None:
        """Turns `codex` into a wrapper that passes every setting with -c, which leaves config.toml alone."""
        settings = [
            f'model="{MODEL}"',
            'model_provider="scripted"',
            f'model_providers.scripted={{name="scripted", base_url="{url}/v1", wire_api="responses"}}',
            f'projects={{{json.dumps(str(box.repo))}={{trust_level="trusted"}}}}',
            'approval_policy="never"',
            "check_for_update_on_startup=false",
            "analytics.enabled=false",
        ]
        launcher = box.bin / "codex"
        argv = [str(launcher.readlink()), *(word for setting in settings for word in ("-c", setting))]
        launcher.unlink()
        launcher.write_text(f'#!/bin/sh\nexec {shlex.join(argv)} "$@"\n')
        launcher.chmod(0o755)
        (box.home / ".codex").mkdir(exist_ok=True)
        # The shell tool starts a login shell, and /etc/profile may replace PATH.
        (box.home / ".bash_profile").write_text(f"export PATH={shlex.quote(box.env['PATH'])}\n")

    def launch(self) -> list[str]:
        """Any -c flag keeps Codex from starting its own server, so the first terminal starts one."""
        server = f"[ -S {SOCKET} ] || setsid codex app-server --listen unix:// >/dev/null 2>&1 &"
        ready = f"until [ -S {SOCKET} ]; do sleep 0.1; done"
        return ["sh", "-c", f"{server} {ready}; exec {shlex.join(UI)} --remote unix://"]

    def parse(self, path: str, body: Json) -> Call | None:
        turn = json.loads(body.get("client_metadata", {}).get("x-codex-turn-metadata", "{}"))
        if not path.endswith("/responses") or turn.get("thread_source") == "thread_title":
            return None
        if turn.get("request_kind", "turn") != "turn":
            return None
        messages = [("system", body["instructions"])] if body.get("instructions") else []
        for item in body["input"]:
            if item["type"] == "message":
                messages.append(("system" if item["role"] == "developer" else item["role"], _text(item["content"])))
            elif item["type"].endswith("_call_output"):
                messages.append(("tool", _text(item["output"])))
        return Call(messages)

    def render(self, path: str, body: Json, reply: Say | Shell | None) -> tuple[str, str]:
        key = uuid.uuid4().hex
        item: dict[str, object]
        if isinstance(reply, Shell):
            arguments = json.dumps({"cmd": reply.command, "yield_time_ms": 30_000})
            item = {"type": "function_call", "call_id": f"call_{key}", "name": "exec_command", "arguments": arguments}
        else:
            content = [{"type": "output_text", "text": reply.text if reply else '{"title": "Scripted"}'}]
            item = {"type": "message", "id": f"msg_{key}", "role": "assistant", "content": content}
        usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
        events = [
            {"type": "response.created", "response": {"id": f"resp_{key}"}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": f"resp_{key}", "usage": usage}},
        ]
        return event_stream(events)


class CodexAlone(Codex):
    """The terminal UI with no server."""

    name = "codex-alone"
    fresh_context = False
    escapes_prompts = True
    outlives_terminal = False

    def __init__(self, *arguments: str) -> None:
        self.arguments = arguments

    def launch(self) -> list[str]:
        return [*UI, "--no-daemon", *self.arguments]


class Codex116(CodexAlone):
    """The last version that has custom prompts."""

    name = "codex-0.116"
    program = "codex-0.116/bin/codex.js"
    start_command = "/prompts:ralph"
    full_suite = False

    def launch(self) -> list[str]:
        return UI[:-1]


def _text(content: str | list[Json]) -> str:
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)
