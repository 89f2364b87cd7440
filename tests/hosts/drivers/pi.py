"""Pi, with the scripted model as a custom OpenAI-compatible provider."""

from __future__ import annotations

from drivers.openai_chat import OpenAiChat
from drivers.opencode import PRICE
from rig.box import Box


class Pi(OpenAiChat):
    name = host = "pi"
    program = ".bin/pi"
    ready = "scripted"
    busy = "Working|Retrying"
    queued = "cancelled after"  # A command does not wait for the turn, so its answer shows at once.
    clear_command = "/new"
    folds_prompts = True

    def prepare(self, box: Box, url: str) -> None:
        model = {"id": "scripted", "contextWindow": 200_000, "cost": PRICE | {"cacheRead": 0, "cacheWrite": 0}}
        provider = {"baseUrl": f"{url}/v1", "api": "openai-completions", "apiKey": "test", "models": [model]}
        settings = {"defaultProvider": "local", "defaultModel": "scripted", "retry": {"baseDelayMs": 10}}
        box.write(box.home / ".pi/agent/models.json", {"providers": {"local": provider}})
        box.write(box.home / ".pi/agent/settings.json", settings)
        box.env["PI_OFFLINE"] = "1"

    def launch(self) -> list[str]:
        return ["pi"]
