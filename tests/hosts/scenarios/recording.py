"""Records the hook calls of one real loop, which tests/cli/replay.rs plays back. It runs only with --record."""

from __future__ import annotations

import json
import re
from pathlib import Path

from rig.model import Json
from rig.scenario import Scenario

HERE = Path(__file__).parent.parent
PACKAGES = {
    "claude": "@anthropic-ai/claude-code",
    "codex": "@openai/codex",
    "gemini": "@google/gemini-cli",
    "opencode": "opencode-ai",
    "pi": "@earendil-works/pi-coding-agent",
}
# Stands where ralph was installed from, and keeps each hook call in files that sort by time.
RECORDER = """#!/bin/sh
[ "$1" = hook ] || exec {folder}/ralph "$@"
call={folder}/$(date +%s%N)
printf %s "$RALPH_MOD" >$call.mod
cat >$call.payload
{folder}/ralph "$@" <$call.payload >$call.reply
cat $call.reply
"""
# The fields of a reply that hold ralph's own wording, which a recording does not pin.
PROSE = ("additionalContext", "message", "prompt", "reason", "systemMessage")
IDS = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b(?:ses|msg)_[0-9A-Za-z]{20,}")
TIMES = re.compile(r"\d{4}-\d\d-\d\dT[\d:.-]+\dZ?")


class Recording(Scenario):
    # A replay has no Codex server to talk to, so Codex is recorded without one.
    forms = ("claude", "codex-alone", "gemini", "opencode", "pi")

    def install(self) -> None:
        super().install()
        self.folder = self.box.root / "calls"
        self.folder.mkdir()
        self.box.binary.rename(self.folder / "ralph")
        self.box.run("tee", str(self.box.binary), stdin=RECORDER.format(folder=self.folder))
        self.box.binary.chmod(0o755)

    def test_three_iterations_and_a_chat(self):
        task = "Write the greeting"
        self.start(task).say("First try.")
        self.iteration(task).shell("echo hello > greeting.txt")
        self.model.next_call().say("Second try.")
        self.assertEqual(self.finish(self.iteration(task), task)["iteration"], 3)
        self.ui.wait_until_idle()
        self.chat()

        package = PACKAGES[self.driver.host]
        version = json.loads((HERE / "package.json").read_text())["dependencies"][package]
        recording = json.dumps({"package": package, "version": version, "calls": self.calls()}, indent=2)
        self.box.write(HERE / f"recordings/{self.driver.host}.json", self.anonymous(recording) + "\n")

    def calls(self) -> list[Json]:
        """Each hook call, in order. A prompt of ralph's that comes back in a payload becomes $SENT."""
        calls, sent = [], None
        for file in sorted(self.folder.glob("*.payload")):
            payload = json.loads(file.read_text())
            if payload.get("hook_event_name") == "ralph.activity":
                continue  # It comes by the clock, and changes nothing.
            reply = json.loads(file.with_suffix(".reply").read_text() or "null")
            if sent and payload.get("prompt") == sent:
                payload["prompt"] = "$SENT"
            if reply:
                sent = reply.get("prompt") or reply.get("reason") or sent
            env = {"RALPH_MOD": "1"} if file.with_suffix(".mod").read_text() else {}
            calls.append({"env": env, "payload": payload, "reply": without_prose(reply)})
        return calls

    def anonymous(self, text: str) -> str:
        """The text without this run's paths, ids, times and model name. Ids that were equal stay equal."""
        text = text.replace(str(self.box.repo), "$PROJECT").replace(str(self.box.root), "$ROOT")
        text = re.sub(r"ralph-box-[\w-]{8}", "box", text)
        text = re.sub(r'"model": "[^"]*"', '"model": "scripted-model"', text)
        for number, found in enumerate(dict.fromkeys(IDS.findall(text)), 1):
            text = text.replace(found, f"id-{number}").replace(found[:8] + ".json", f"id-{number}.json")
        text = re.sub(r'"timestamp": \d+', '"timestamp": 0', text)
        text = re.sub(r"/\d{4}/\d\d/\d\d/", "/2000/01/01/", text)
        return TIMES.sub("2000-01-01T00-00-00", text)


def without_prose(value: object) -> object:
    if not isinstance(value, dict):
        return value
    return {key: "$TEXT" if key in PROSE else without_prose(inner) for key, inner in value.items()}
