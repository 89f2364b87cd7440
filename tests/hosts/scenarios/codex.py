"""What only Codex has."""

import json
import os
import signal

from drivers.codex import CodexAlone
from rig.scenario import PROMISE, Scenario
from rig.terminal import Terminal
from rig.waiting import wait_for


class Server(Scenario):
    """Reverting a turn gives the next a fresh context, and must never cost the user a message."""

    forms = ("codex",)

    def interject(self, call, message):
        """Sends a message during a turn, and gives the call that carries it."""
        self.ui.send_now(message)
        self.ui.expect_queued()
        call.shell("sleep 1")
        call = self.model.next_call()
        while message not in call.text:
            call.shell("sleep 1")
            call = self.model.next_call()
        return call

    def test_a_message_sent_during_a_turn_reaches_every_later_iteration(self):
        task, short, long = "Move to the new API", "Use version two", "Mind this list: " + "item, " * 700 + "the end."
        call = self.start(task)
        self.ui.expect("goes on if this terminal closes")
        call = self.interject(call, self.driver.command("status"))
        self.ui.expect("is running")
        self.interject(call, short).say("residue-1")

        call = self.iteration(task)
        self.assertIn(short, call.news)
        self.assertNotIn("residue-1", call.history)
        self.interject(call, long).say("residue-2")

        call = self.iteration(task)
        self.ui.expect("stays in the context")
        call.say("residue-3")
        call = self.iteration(task)
        self.assertIn(short, call.news)
        self.assertIn(long, call.text)
        self.assertNotIn("residue-3", call.history)
        self.assertEqual(self.finish(call, task)["iteration"], 4)

    def test_a_queued_message_is_answered_and_stays_in_the_history(self):
        task, question = "Split the parser", "What does the lexer do?"
        call = self.start(task)
        self.ui.send_now(question, key="Tab")
        self.ui.expect("Queued")
        call.say("It is half split.")
        # On a busy machine the next iteration can get ahead of it; it then joins that turn.
        while question not in (call := self.model.next_call()).text:
            call.shell("sleep 1")
        call.say(f"It makes tokens.\n\n{PROMISE}")
        self.reaches(task, "cancelled", "done")
        self.assertIn(question, self.chat().text)

    def test_a_failed_turn_is_tried_again_until_ralph_says_why_it_gave_up(self):
        task = "Warm the cache"
        self.start(task).fail(400, "first failure")
        self.iteration(task).say("It is half warm.")
        for _ in range(3):
            self.iteration(task).fail(400, "scripted failure")
        self.ui.expect("3 turns in a row failed")
        self.assertEqual([self.loop(task)[key] for key in ("state", "iteration")], ["failed", 2])

    def test_a_rate_limit_is_waited_out_and_a_cancel_ends_the_wait(self):
        task = "Fill the index"
        self.start(task).fail(429, "slow down")
        self.assertEqual(self.reaches(task, "waiting")["iteration"], 1)
        self.ui.send(self.driver.command("cancel"))
        self.reaches(task, "cancelled")

    def test_a_watcher_that_dies_between_two_turns_leaves_no_running_loop(self):
        task = "Sort the archive"
        call = self.start(task)
        path = next(self.box.home.glob(f".local/state/ralph/projects/*/{self.loop(task)['id']}/state.json"))
        watcher = json.loads(path.read_text())["attachment"]["memory"]["watcher"]["pid"]
        os.kill(watcher, signal.SIGSTOP)
        call.say("It is half sorted.")
        self.ui.expect("It is half sorted.")
        wait_for("the hand-over", lambda: json.loads(path.read_text())["attachment"]["memory"]["is_handed_over"])
        os.kill(watcher, signal.SIGKILL)
        self.reaches(task, "interrupted")
        self.ui.wait_until_idle()
        self.ui.send(self.driver.command("resume"))
        self.assertEqual(self.finish(self.iteration(task), task)["iteration"], 2)

    def test_the_loop_goes_on_without_a_terminal(self):
        task = "Index the archive"
        call = self.start(task)
        self.ui.hang_up()
        for number in (1, 2):
            call.say(f"shelf-{number}")
            call = self.iteration(task)
            self.assertNotIn(f"shelf-{number}", call.history)
        self.assertEqual(self.finish(call, task)["iteration"], 3)


class CustomPrompt(Scenario):
    forms = ("codex-0.116",)

    def test_the_custom_prompt_runs_a_loop(self):
        task = "Port the parser"
        call = self.start(task, "--max-iterations 5")
        self.assertIn("only while a ralph loop runs", call.text)
        call.say("Half of it is ported.")
        loop = self.finish(self.iteration(task), task)
        self.assertEqual([loop["iteration"], loop["max_iterations"]], [2, 5])

    def test_esc_ends_the_loop_though_no_hook_reports_it(self):
        task = "Port the lexer"
        self.start(task).say("Half of it is ported.")
        self.iteration(task)
        self.ui.interrupt()
        self.reaches(task, "interrupted")
        self.assert_no_loop_goes_on()
        self.ui.send(self.driver.command("resume"))
        self.assertEqual(self.finish(self.iteration(task), task)["iteration"], 2)


class OldCommand(Scenario):
    """Today's Codex refuses `/prompts:ralph` as a command, but lets the text through in two places."""

    forms = ("codex-alone",)

    def loops_twice(self, task):
        self.iteration(task).say("Half of it is done.")
        self.assertEqual(self.finish(self.iteration(task), task)["iteration"], 2)

    def test_after_a_space(self):
        self.ui.send(' /prompts:ralph "Port the printer"')
        self.loops_twice("Port the printer")

    def test_as_the_prompt_argument(self):
        self.session.terminals.append(Terminal(self.box, CodexAlone('/prompts:ralph "Port the linker"')))
        self.loops_twice("Port the linker")
