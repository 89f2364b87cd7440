"""A CLI's terminal UI, under the box's own tmux server."""

from __future__ import annotations

import re
import shlex
import time

from rig.box import Box
from rig.driver import Driver
from rig.waiting import wait_for


def squeeze(text: str) -> str:
    """Text without its white space and box drawing, so that it matches however a UI wraps or frames it."""
    return re.sub(r"[\s\u2500-\u259f]+", "", text)


class Terminal:
    def __init__(self, box: Box, driver: Driver) -> None:
        self.box, self.driver = box, driver
        size = ("-x", "160", "-y", "100")
        launch = f"exec {shlex.join(driver.launch())}"
        self.pane = box.tmux("new-session", "-d", "-P", "-F", "#{pane_id}", *size, launch).strip()

    def screen(self, history: int = 2000) -> str:
        return self.box.tmux("capture-pane", "-p", "-t", self.pane, "-S", str(-history), check=False)

    def count(self, text: str) -> int:
        return squeeze(self.screen()).count(squeeze(text))

    def expect(self, text: str) -> None:
        wait_for(f"{text!r} on the screen", lambda: self.count(text))

    def expect_queued(self) -> None:
        """Waits until the CLI has taken what was sent during a turn."""
        self.expect(self.driver.queued)

    def is_open(self) -> bool:
        return self.pane in self.box.tmux("list-panes", "-a", "-F", "#{pane_id}", check=False).split()

    def is_busy(self) -> bool:
        return bool(re.search(self.driver.busy, self.screen(history=0)))

    def wait_until_idle(self) -> None:
        """A UI can drop its busy mark for a moment between two steps of a turn, so it must stay away."""

        def stays_idle() -> bool:
            for _ in range(3):
                if self.is_busy():
                    return False
                time.sleep(0.1)
            return True

        wait_for("the turn to end", stays_idle)

    def send(self, text: str) -> None:
        """Sends a message or command once the running turn is over."""
        self.wait_until_idle()
        if self.driver.hands_back_refused_input:
            self.press("C-u")
        self.send_now(text)

    def send_now(self, text: str, key: str = "Enter") -> None:
        # The space closes the list of completions, which would take the Enter.
        self._enter(f"{text} ", key)

    def _enter(self, text: str, key: str = "Enter") -> None:
        # Pasted, since a typed `!` switches some CLIs to shell mode.
        tail = text[-20:]
        before = self.count(tail)
        self.box.tmux("load-buffer", "-", stdin=text)
        self.box.tmux("paste-buffer", "-dpr", "-t", self.pane)
        wait_for("the input to show", lambda: self.count(tail) > before or "[Pasted" in self.screen(history=0))
        # The CLIs take an Enter that comes right after a paste for a part of it.
        time.sleep(0.4)
        self.press(key)
        if self.driver.empty_input:
            wait_for("the input to be taken", lambda: self._is_taken() or self.press(key))

    def _is_taken(self) -> bool:
        for _ in range(20):
            if self.driver.empty_input in self.screen(history=0) or not self.is_open():
                return True
            time.sleep(0.1)
        return False

    def press(self, key: str) -> None:
        self.box.tmux("send-keys", "-t", self.pane, key)

    def interrupt(self) -> None:
        wait_for("the turn to show", self.is_busy)
        for key in self.driver.interrupt_keys:
            self.press(key)
            # Or the next key would be read as a part of an escape sequence.
            time.sleep(0.4)
        self.wait_until_idle()

    def quit(self) -> None:
        self.wait_until_idle()
        self._enter(self.driver.quit_command)
        wait_for("the CLI to quit", lambda: not self.is_open())

    def hang_up(self) -> None:
        """Closes the window, as a user does."""
        self.box.tmux("kill-pane", "-t", self.pane)
