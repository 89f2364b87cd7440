"""What the rig has to know about one form of one CLI."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rig.box import Box
    from rig.model import Call, Json, Say, Shell
    from rig.terminal import Terminal


class Driver(ABC):
    name: str  # of this form, in the names of tests
    host: str  # ralph's name for the CLI, and the CLI's own program name
    program: str  # its path under node_modules
    install_options: tuple[str, ...] = ()
    has_hooks = True  # else only `ralph run` drives it

    # The terminal UI.
    ready: str  # on screen once it takes input
    busy: str  # a pattern that is on screen while a turn runs
    hands_back_refused_input = False  # a line that a hook has blocked returns to the input box
    queued = ""  # on screen while input waits for the running turn
    empty_input = ""  # on screen while nothing is typed; for a UI that misses an Enter on a busy machine
    interrupt_keys: tuple[str, ...] = ("Escape",)
    start_command = "/ralph"
    verb_separator = ":"
    clear_command = "/clear"
    quit_command = "/quit"

    # How a loop differs here.
    fresh_context = True  # else the user must be told that the context is kept
    escapes_prompts = False  # from the second iteration on, the model gets the prompt XML-escaped
    cancel_needs_esc = False  # a command typed during a loop does not run, and the user must be told so
    outlives_terminal = False  # a server runs the conversation
    fixed_activity = ""  # where the CLI cannot show ralph's current step, the line that stands for all of them
    folds_prompts = False  # ralph's prompt stays off the screen
    full_suite = True  # else only the scenarios that name this form run in it

    def command(self, verb: str) -> str:
        return f"{self.start_command}{self.verb_separator}{verb}"

    def agent_options(self) -> list[str]:
        """How `ralph run` is told to start it."""
        return ["--agent", self.host]

    @abstractmethod
    def prepare(self, box: Box, url: str) -> None:
        """Gets the CLI past its first-run questions, and points it at the model."""

    @abstractmethod
    def launch(self) -> list[str]:
        """The command line of the terminal UI."""

    def settle(self, terminal: Terminal) -> None:
        """Waits until a terminal UI that has just been launched takes input."""
        terminal.expect(self.ready)

    @abstractmethod
    def parse(self, path: str, body: Json) -> Call | None:
        """A request of the conversation. None for a side call, such as for a title or a token count."""

    @abstractmethod
    def render(self, path: str, body: Json, reply: Say | Shell | None) -> tuple[str, str]:
        """The content type and body of the API's answer. A side call has no `reply`."""
