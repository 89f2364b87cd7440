"""OpenCode, with the scripted model as a custom OpenAI-compatible provider."""

from __future__ import annotations

import json
import uuid

from rig.box import Box
from rig.driver import Driver
from rig.model import Call, Json, Say, Shell, Subagent

# In dollars for a million tokens, so that each reply costs 10 cents.
PRICE = {"input": 0, "output": 10_000}


class OpenCode(Driver):
    name = host = "opencode"
    program = ".bin/opencode"
    ready = "Ask anything"
    busy = "esc (again to )?interrupt"
    queued = "cancelled after"  # A command does not wait for the turn, so its answer shows at once.
    interrupt_keys = ("Escape", "Escape")
    clear_command = "/new"
    quit_command = "/exit"

    def prepare(self, box: Box, url: str) -> None:
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{url}/v1", "apiKey": "test"},
            "models": {"scripted": {"limit": {"context": 200_000, "output": 8_000}, "cost": PRICE}},
        }
        config = {
            "provider": {"local": provider},
            "enabled_providers": ["local"],
            "model": "local/scripted",
            "permission": "allow",
        }
        box.env |= {
            "OPENCODE_CONFIG_CONTENT": json.dumps(config),
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "npm_config_offline": "true",  # Plugins load only after an npm install has succeeded or failed.
        }

    def launch(self) -> list[str]:
        return ["opencode"]

    def parse(self, path: str, body: Json) -> Call | None:
        if not path.endswith("/chat/completions") or not body.get("tools"):
            return None  # Titles and compaction summaries are asked for without tools.
        return Call([(message["role"], _text(message.get("content"))) for message in body["messages"]])

    def render(self, path: str, body: Json, reply: Say | Shell | Subagent | None) -> tuple[str, str]:
        if isinstance(reply, (Shell, Subagent)):
            if isinstance(reply, Shell):
                name, given = "bash", {"command": reply.command}
            else:
                name, given = "task", {"prompt": reply.prompt, "subagent_type": "general"}
            arguments = json.dumps(given | {"description": "Scripted"})
            call = {
                "index": 0,
                "id": f"call_{uuid.uuid4().hex}",
                "type": "function",
                "function": {"name": name, "arguments": arguments},
            }
            delta, finish = {"tool_calls": [call]}, "tool_calls"
        else:
            delta, finish = {"content": reply.text if reply else "Scripted"}, "stop"
        usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
        chunks = [
            {"choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]},
            {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage},
        ]
        lines = [*map(json.dumps, chunks), "[DONE]"]
        return "text/event-stream", "".join(f"data: {line}\n\n" for line in lines)


def _text(content: str | list[Json] | None) -> str:
    return "\n".join(part.get("text", "") for part in content) if isinstance(content, list) else content or ""
