"""Gemini CLI, talking to a scripted generateContent API."""

from __future__ import annotations

import json

from rig.box import Box
from rig.driver import Driver
from rig.model import Call, Json, Say, Shell

SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    # A fixed model spares every prompt a call to the router.
    "model": {"name": "gemini-2.5-pro"},
}

# One answer for the side calls that want JSON: router, next speaker, loop check.
SIDE_JSON = {
    "reasoning": "scripted",
    "model_choice": "pro",
    "complexity_reasoning": "scripted",
    "complexity_score": 90,
    "next_speaker": "user",
    "unproductive_state_analysis": "scripted",
    "unproductive_state_confidence": 0,
}


class Blocked:
    """The API withholds the reply, for safety."""


class Gemini(Driver):
    name = host = "gemini"
    program = ".bin/gemini"
    ready = "Authenticated with"  # the input box is drawn earlier, before the commands are loaded
    busy = "esc to cancel|Executing Hook"
    empty_input = "Type your message"
    cancel_needs_esc = True
    fixed_activity = "Executing Hook: ralph (checks, review or CI)"
    folds_prompts = True

    def prepare(self, box: Box, url: str) -> None:
        box.write(box.home / ".gemini/settings.json", SETTINGS)
        box.write(box.home / ".gemini/trustedFolders.json", {str(box.repo): "TRUST_FOLDER"})
        box.env |= {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "dummy"}

    def launch(self) -> list[str]:
        return ["gemini", "--approval-mode=yolo"]

    def parse(self, path: str, body: Json) -> Call | None:
        if ":streamGenerateContent" not in path:
            return None
        messages = [("system", part["text"]) for part in body.get("systemInstruction", {}).get("parts", [])]
        for content in body["contents"]:
            role = "assistant" if content.get("role") == "model" else "user"
            for part in content["parts"]:
                if "functionResponse" in part:
                    messages.append(("tool", "\n".join(map(str, part["functionResponse"]["response"].values()))))
                elif "functionCall" in part:
                    messages.append((role, json.dumps(part["functionCall"])))
                elif "text" in part:
                    messages.append((role, part["text"]))
        return Call(messages)

    def render(self, path: str, body: Json, reply: Say | Shell | Blocked | None) -> tuple[str, str]:
        if ":countTokens" in path:
            return "application/json", '{"totalTokens": 100}'
        if isinstance(reply, Blocked):
            blocked = {"candidates": [{"finishReason": "SAFETY", "index": 0}]}
            return "text/event-stream", f"data: {json.dumps(blocked)}\n\n"
        if isinstance(reply, Shell):
            part: Json = {"functionCall": {"name": "run_shell_command", "args": {"command": reply.command}}}
        elif reply:
            part = {"text": reply.text}
        elif body.get("generationConfig", {}).get("responseMimeType") == "application/json":
            part = {"text": json.dumps(SIDE_JSON)}
        else:
            part = {"text": "Summary"}
        answer = json.dumps(
            {
                "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP", "index": 0}],
                "usageMetadata": {"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110},
            }
        )
        if reply:
            return "text/event-stream", f"data: {answer}\n\n"
        return "application/json", answer
