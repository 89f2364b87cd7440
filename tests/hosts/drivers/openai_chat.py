"""OpenAI's chat format, which several CLIs speak to a provider of one's own."""

from __future__ import annotations

import json
import uuid

from rig.driver import Driver
from rig.model import Call, Json, Say, Shell, Subagent


class OpenAiChat(Driver):
    shell_tool = "bash"

    def tool_call(self, reply: Shell | Subagent) -> tuple[str, Json]:
        """The name and arguments of the tool that does this."""
        assert isinstance(reply, Shell), f"{self.name} is not scripted to start a subagent"
        return self.shell_tool, {"command": reply.command, "description": "Scripted"}

    def parse(self, path: str, body: Json) -> Call | None:
        if not path.endswith("/chat/completions") or not body.get("tools"):
            return None  # Titles and compaction summaries are asked for without tools.
        return Call([(message["role"], _text(message.get("content"))) for message in body["messages"]])

    def render(self, path: str, body: Json, reply: Say | Shell | Subagent | None) -> tuple[str, str]:
        if isinstance(reply, (Shell, Subagent)):
            name, arguments = self.tool_call(reply)
            call = {
                "index": 0,
                "id": f"call_{uuid.uuid4().hex}",
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(arguments)},
            }
            delta, finish = {"tool_calls": [call]}, "tool_calls"
        else:
            delta, finish = {"content": reply.text if reply else "Scripted"}, "stop"
        usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
        head = {"id": f"chat_{uuid.uuid4().hex}", "created": 1, "model": "scripted"}
        if not body.get("stream"):
            choice = {"index": 0, "message": {"role": "assistant", **delta}, "finish_reason": finish}
            return "application/json", json.dumps(head | {"choices": [choice], "usage": usage})
        chunks = [
            {"choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]},
            {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage},
        ]
        lines = [*(json.dumps(head | chunk) for chunk in chunks), "[DONE]"]
        return "text/event-stream", "".join(f"data: {line}\n\n" for line in lines)


def _text(content: str | list[Json] | None) -> str:
    return "\n".join(part.get("text", "") for part in content) if isinstance(content, list) else content or ""
