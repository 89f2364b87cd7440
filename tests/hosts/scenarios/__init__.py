"""What a user does with ralph in a CLI. The longest scenarios come first, so that the jobs end together."""

from scenarios.acp import Acp
from scenarios.claude import ClaudeBackground, ClaudeCap, ClaudeMod
from scenarios.codex import CustomPrompt, OldCommand, Server
from scenarios.delivering import Delivering
from scenarios.gemini import GeminiQuirks
from scenarios.guest import Guest
from scenarios.install import AwkwardFolder, CodexTrust, OwnInstaller
from scenarios.limits import ClaudeLimits, CodexLimits, GeminiLimits, Goal, OpenCodeLimits
from scenarios.looping import Looping
from scenarios.merging import Merging
from scenarios.opencode import Plugin
from scenarios.pi import Compaction, Extension, Neighbour
from scenarios.reviewing import Reviewing
from scenarios.run import Headless
from scenarios.showing import Showing
from scenarios.stopping import Stopping
from scenarios.waiting import LostCall, Waiting

SCENARIOS = [
    Looping,
    Stopping,
    Guest,
    Delivering,
    Merging,
    Reviewing,
    Headless,
    Acp,
    ClaudeLimits,
    GeminiQuirks,
    ClaudeMod,
    ClaudeBackground,
    ClaudeCap,
    Server,
    Plugin,
    Extension,
    Compaction,
    Waiting,
    Showing,
    LostCall,
    Neighbour,
    Goal,
    OpenCodeLimits,
    GeminiLimits,
    CodexLimits,
    OwnInstaller,
    AwkwardFolder,
    CodexTrust,
    CustomPrompt,
    OldCommand,
]
