"""OpenCode, with the scripted model as a custom OpenAI-compatible provider."""

from __future__ import annotations

import json

from drivers.openai_chat import OpenAiChat
from rig.box import Box
from rig.model import Json, Shell, Subagent

# In dollars for a million tokens, so that each reply costs 10 cents.
PRICE = {"input": 0, "output": 10_000}


class OpenCode(OpenAiChat):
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

    def tool_call(self, reply: Shell | Subagent) -> tuple[str, Json]:
        if isinstance(reply, Subagent):
            return "task", {"prompt": reply.prompt, "subagent_type": "general", "description": "Scripted"}
        return super().tool_call(reply)
