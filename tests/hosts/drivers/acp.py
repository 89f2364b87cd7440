"""The agents that `ralph run` drives over the Agent Client Protocol. No loop runs in their terminal UIs."""

from __future__ import annotations

from drivers.openai_chat import OpenAiChat
from drivers.opencode import OpenCode
from rig.box import Box
from rig.model import Json, Shell, Subagent


class Copilot(OpenAiChat):
    name = host = "copilot"
    program = ".bin/copilot"
    full_suite = has_hooks = False

    def prepare(self, box: Box, url: str) -> None:
        box.env |= {"COPILOT_PROVIDER_BASE_URL": f"{url}/v1", "COPILOT_MODEL": "scripted", "COPILOT_OFFLINE": "true"}

    def launch(self) -> list[str]:
        return ["copilot"]

    def tool_call(self, reply: Shell | Subagent) -> tuple[str, Json]:
        if isinstance(reply, Subagent):
            given = {"prompt": reply.prompt, "agent_type": "general-purpose", "name": "helper", "mode": "sync"}
            return "task", given | {"description": "Scripted"}
        return super().tool_call(reply)


class Qwen(OpenAiChat):
    name = host = "qwen"
    program = ".bin/qwen"
    shell_tool = "run_shell_command"
    full_suite = has_hooks = False

    def prepare(self, box: Box, url: str) -> None:
        box.env |= {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": "test", "OPENAI_MODEL": "scripted"}
        settings = {
            "security": {"auth": {"selectedType": "openai"}},
            # Its own waits on a rate limit start at a minute.
            "model": {"generationConfig": {"maxRetries": 0}},
            # These are side calls that look like the conversation's.
            "memory": {"enableManagedAutoMemory": False},
            "ui": {"enableFollowupSuggestions": False},
        }
        box.write(box.home / ".qwen/settings.json", settings)

    def launch(self) -> list[str]:
        return ["qwen"]

    def tool_call(self, reply: Shell | Subagent) -> tuple[str, Json]:
        if isinstance(reply, Subagent):
            given = {"prompt": reply.prompt, "subagent_type": "general-purpose", "run_in_background": False}
            return "agent", given | {"description": "Scripted"}
        return super().tool_call(reply)


class OpenCodeAcp(OpenCode):
    name = "opencode-acp"
    full_suite = False

    def agent_options(self) -> list[str]:
        return ["--agent-acp", "opencode acp"]
