"""The base of all scenarios. The tests of one scenario share a running CLI, and each leaves it idle."""

from __future__ import annotations

import unittest
import uuid

from rig.box import Box
from rig.driver import Driver
from rig.model import Call, Json, Model
from rig.terminal import Terminal
from rig.waiting import wait_for

PROMISE = "<promise>DONE</promise>"


class Session:
    """A box, its model and the terminals that are open in it."""

    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        self.box = Box(driver)
        self.model = Model(driver)
        self.terminals: list[Terminal] = []
        driver.prepare(self.box, self.model.url)

    def open_terminal(self) -> Terminal:
        terminal = Terminal(self.box, self.driver)
        self.terminals.append(terminal)
        self.driver.settle(terminal)
        return terminal

    def describe(self) -> str:
        """What helps to understand a failure."""
        screens = [terminal.screen(history=30).splitlines() for terminal in self.terminals]
        parts = ["\n".join([line[:160] for line in lines if line.strip()][-60:]) for lines in screens]
        parts += [f"The last call to the model ends:\n{call.news[-600:]}" for call in self.model.calls[-1:]]
        if self.box.binary.exists():
            parts.append(self.box.run("ralph", "log", check=False)[-1500:])
        return "".join(f"{'-' * 80}\n{part}\n" for part in parts)

    def close(self) -> None:
        self.box.close()
        self.model.close()


class Scenario(unittest.TestCase):
    driver: Driver
    session: Session | None
    forms: tuple[str, ...] = ()  # the only forms to run in; by default, all

    @classmethod
    def tests_for(cls, driver: Driver) -> list[Scenario]:
        """The tests in the order in which they are written."""
        applies = driver.name in cls.forms if cls.forms else driver.full_suite
        tests = [cls(name) for name in vars(cls) if name.startswith("test_") and applies]
        for test in tests:
            test.driver = driver
        return tests

    def id(self) -> str:
        return f"{self.driver.name}/{type(self).__name__}/{self._testMethodName.removeprefix('test_')}"

    def setUp(self) -> None:
        is_new = self.session is None
        self.session = self.session or Session(self.driver)
        self.box, self.model, self.open_terminal = self.session.box, self.session.model, self.session.open_terminal
        if is_new:
            self.install()
        self.ui = next((it for it in self.session.terminals if it.is_open()), None) or self.open_terminal()

    def tearDown(self) -> None:
        self.assertFalse([call.news[-300:] for call in self.model.unseen], "the model was called once too often")

    def install(self) -> None:
        self.box.run("ralph", "install", self.driver.host, *self.driver.install_options)

    def start(self, task: str, options: str = "", ui: Terminal | None = None) -> Call:
        """Starts a loop, and gives its first call to the model."""
        (ui or self.ui).send(f'{self.driver.start_command} "{task}" {options}'.strip())
        return self.iteration(task)

    def iteration(self, task: str) -> Call:
        """The next call to the model, which must carry the task."""
        call = self.model.next_call()
        self.assertIn(task, call.news)
        return call

    def finish(self, call: Call, task: str) -> Json:
        call.say(f"All of it works.\n\n{PROMISE}")
        return self.reaches(task, "done")

    def loop(self, task: str) -> Json:
        """What `ralph status` says of the loop on this task."""
        return next(loop for loop in self.box.loops() if loop["task"] == task)

    def reaches(self, task: str, *states: str) -> Json:
        wait_for(f"the loop to be {' or '.join(states)}", lambda: self.loop(task)["state"] in states)
        return self.loop(task)

    def chat(self, ui: Terminal | None = None, answer: str = "") -> Call:
        """Has an ordinary exchange. Since it is the model's next call, no loop has had a turn before it."""
        ui, key = ui or self.ui, uuid.uuid4().hex[:8]
        ui.send(f"An unrelated question, number {key}")
        call = self.model.next_call()
        self.assertIn(key, call.news)
        call.say(f"Answer {key}. {answer}".strip())
        ui.expect(f"Answer {key}")
        ui.wait_until_idle()
        return call

    def assert_no_loop_goes_on(self, ui: Terminal | None = None) -> None:
        """Two exchanges: a loop that the first one woke would take the place of the second."""
        self.chat(ui)
        self.assertNotIn("promise", self.chat(ui).news)
