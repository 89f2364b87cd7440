"""Claude Code, talking to a scripted Messages API."""

from __future__ import annotations

import json
import uuid
from dataclasses import dataclass

from rig.box import Box
from rig.driver import Driver
from rig.model import Call, Json, Say, Shell, Subagent, event_stream

KEY = "dummy-key"


@dataclass
class BackgroundShell(Shell):
    """The model starts a command and does not wait for it."""


class Claude(Driver):
    name = host = "claude"
    program = ".bin/claude"
    ready = "accept edits on"
    busy = "esc to interrupt"
    hands_back_refused_input = True
    queued = "queued message"
    quit_command = "/exit"
    folds_prompts = True

    def prepare(self, box: Box, url: str) -> None:
        box.env |= {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",  # or an API error takes three minutes
            "CLAUDE_CODE_TMPDIR": str(box.tmp),
        }
        first_run = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [KEY], "rejected": []},
            "projects": {str(box.repo): {"hasTrustDialogAccepted": True}},
        }
        permissions = {
            "defaultMode": "acceptEdits",  # the CLI refuses bypassPermissions to root
            "disableAutoMode": "disable",  # or a dialog offers it, seconds after the prompt appears
            "allow": ["Bash", "Agent"],
        }
        box.write(box.home / ".claude.json", first_run)
        box.write(box.home / ".claude/settings.json", {"permissions": permissions})

    def launch(self) -> list[str]:
        return ["claude"]

    def parse(self, path: str, body: Json) -> Call | None:
        if not path.partition("?")[0].endswith("/messages") or not body.get("tools"):
            return None
        messages = [("system", _text(body.get("system", "")))]
        for message in body["messages"]:
            content = message["content"]
            for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
                role, text = "tool" if block["type"] == "tool_result" else message["role"], _text([block])
                if role == "system" and messages[-1][0] == "tool":  # a note on the result, such as a new directory
                    role, text = "tool", f"{messages.pop()[1]}\n{text}"
                messages.append((role, text))
        return Call(messages)

    def render(self, path: str, body: Json, reply: Say | Shell | Subagent | None) -> tuple[str, str]:
        if "count_tokens" in path:
            return "application/json", '{"input_tokens": 100}'
        if isinstance(reply, Shell):
            arguments = {"command": reply.command, "run_in_background": isinstance(reply, BackgroundShell)}
            return respond(body, tool_use("Bash", arguments))
        if isinstance(reply, Subagent):
            return respond(body, tool_use("Agent", {"description": "Help", "prompt": reply.prompt}))
        if reply is None and "stop-condition hook" in _text(body.get("system", "")):
            reply = Say(json.dumps({"ok": False, "reason": "The goal is not met."}))
        return respond(body, {"type": "text", "text": reply.text if reply else "ok"})


class ClaudeClassic(Claude):
    """Hooks in settings.json and plain command files: no plugin, so no mod."""

    name = "claude-classic"
    install_options = ("--classic",)
    fresh_context = False
    fixed_activity = "ralph: checks, review or CI"
    folds_prompts = False
    cancel_needs_esc = True


def tool_use(name: str, arguments: Json) -> Json:
    return {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": name, "input": arguments}


def respond(body: Json, block: Json) -> tuple[str, str]:
    """One assistant message that holds this content block, streamed if the request asks for it."""
    calls = block["type"] == "tool_use"
    end = {"stop_reason": "tool_use" if calls else "end_turn", "stop_sequence": None}
    usage = {"input_tokens": 100, "output_tokens": 10}
    message: Json = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant"}
    message |= {"model": body.get("model"), "usage": usage}
    if not body.get("stream"):
        return "application/json", json.dumps(message | end | {"content": [block]})
    if calls:
        empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    else:
        empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
    events = [
        {"type": "message_start", "message": message | {"content": [], "stop_reason": None}},
        {"type": "content_block_start", "index": 0, "content_block": block | empty},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": end, "usage": usage},
        {"type": "message_stop"},
    ]
    return event_stream(events)


def _text(content: str | list[Json]) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(
        json.dumps(block["input"]) if "input" in block else block.get("text") or _text(block.get("content", ""))
        for block in content
    )
