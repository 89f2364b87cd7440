"""Every form of every CLI that the scenarios run in."""

from drivers.acp import Copilot, OpenCodeAcp, Qwen
from drivers.claude import Claude, ClaudeClassic
from drivers.codex import Codex, Codex116, CodexAlone
from drivers.gemini import Gemini
from drivers.opencode import OpenCode
from drivers.pi import Pi

FORMS = [Gemini(), Claude(), ClaudeClassic(), Codex(), CodexAlone(), Codex116(), OpenCode(), Pi()]
FORMS += [Copilot(), Qwen(), OpenCodeAcp()]
