"""What a user does with ralph in a CLI. The longest scenarios come first, so that the jobs end together."""

from scenarios.codex import CustomPrompt
from scenarios.guest import Guest
from scenarios.install import AwkwardFolder, CodexTrust, OwnInstaller
from scenarios.looping import Looping
from scenarios.stopping import Stopping

SCENARIOS = [Looping, Stopping, Guest, OwnInstaller, AwkwardFolder, CodexTrust, CustomPrompt]
