"""What only Claude Code does."""

import json

from drivers.claude import BackgroundShell
from rig.model import Subagent
from rig.scenario import PROMISE, Scenario
from rig.waiting import wait_for


class ClaudeBackground(Scenario):
    forms = ("claude", "claude-classic")

    def test_a_subagent_neither_spends_an_iteration_nor_finishes_the_loop(self):
        task = "Survey the code"
        self.start(task).reply.set_result(Subagent("Count the files"))
        parent, child = sorted((self.model.next_call() for _ in range(2)), key=lambda call: task not in call.text)
        parent.say("I am waiting for the count.")
        self.ui.expect("I am waiting for the count.")
        self.ui.wait_until_idle()
        child.say(f"Seven files.\n\n{PROMISE}")
        call = self.model.next_call()
        self.assertIn("Seven files.", call.news)
        self.assertEqual([self.loop(task)[key] for key in ("state", "iteration")], ["running", 1])
        call.say("There are seven.")
        self.assertEqual(self.finish(self.iteration(task), task)["iteration"], 2)

    def test_a_shell_that_ends_during_a_turn_leaves_the_loop_running(self):
        task = "Warm the cache"
        self.start(task).reply.set_result(BackgroundShell("until [ -e ../go ]; do sleep 0.1; done"))
        self.model.next_call().shell("touch ../go")

        def is_reported():
            call = self.model.next_call()
            return call if "task-notification" in call.news else call.shell("sleep 0.5")

        wait_for("the shell's end to be reported", is_reported).say("It is warm.")
        self.assertEqual(self.finish(self.iteration(task), task)["iteration"], 2)


class ClaudeMod(Scenario):
    forms = ("claude",)

    def test_a_loop_that_opens_the_conversation_has_a_fresh_context_too(self):
        """There is nothing to rewind to, so each reset gives the conversation a new id."""
        task = "/tmp/x is gone"
        self.start(task).say("residue one")
        self.iteration(task).say("residue two")
        call = self.iteration(task)
        self.assertNotIn("residue", call.history)
        self.assertEqual(self.finish(call, task)["iteration"], 3)

    def test_a_task_that_looks_like_a_shell_line_is_not_run(self):
        task = "!touch made"
        self.start(task).say("Not yet.")
        self.finish(self.iteration(task), task)
        self.assertFalse((self.box.repo / "made").exists())

    def test_a_message_during_a_turn_outlives_the_reset(self):
        task = "Write the client"
        call = self.start(task)
        self.ui.send_now("use v2 of the API")
        self.ui.expect_queued()
        call.shell("true")
        self.model.next_call().say("residue")
        call = self.iteration(task)
        self.assertIn("use v2 of the API", call.news)
        self.assertNotIn("residue", call.history)
        self.finish(call, task)

    def test_the_answer_to_a_command_during_a_turn_outlives_the_reset(self):
        task = "Count the rivets"
        call = self.start(task)
        self.ui.send_now("/ralph:status")
        self.ui.expect_queued()
        call.say("Some are counted.")
        call = self.iteration(task)
        self.assertRegex(self.ui.screen(), f"Task +{task}")
        self.finish(call, task)

    def test_task_and_count_survive_compaction(self):
        task = "Shrink the bundle"
        call = self.start(task)
        self.ui.send_now("/compact")
        self.ui.expect_queued()
        call.say("It is smaller.")
        call = self.model.next_call()
        self.assertIn("summary", call.news)
        call.say("<summary>The bundle is smaller.</summary>")
        self.assertEqual(self.finish(self.iteration(task), task)["iteration"], 2)

    def test_a_usage_limit_is_waited_out_and_can_be_cancelled(self):
        task = "Index the archive"
        self.start(task).fail(429, "scripted limit")
        self.assertIn("usage limit", self.reaches(task, "waiting")["phase"])
        self.ui.send("/ralph:cancel")
        self.assertEqual(self.reaches(task, "cancelled")["iteration"], 1)
        self.assert_no_loop_goes_on()

    def test_clear_during_a_turn_ends_the_loop(self):
        task = "Polish the icons"
        call = self.start(task)
        self.ui.send_now("/clear")
        self.ui.expect_queued()
        call.say("One shines.")
        self.assertIn("cleared", self.reaches(task, "interrupted")["reason"])
        self.assert_no_loop_goes_on()


class ClaudeCap(Scenario):
    forms = ("claude-classic",)

    def install(self):
        super().install()
        # The installer has lifted the cap, and Claude Code reports that it is idle only after a minute.
        changes = {".claude/settings.json": {"env": {}}, ".claude.json": {"messageIdleNotifThresholdMs": 3000}}
        for name, change in changes.items():
            path = self.box.home / name
            self.box.write(path, json.loads(path.read_text()) | change)

    def test_the_cap_on_continuations_is_announced_and_shows_as_interrupted(self):
        task = "Only talk"
        call = self.start(task)
        self.ui.expect("CLAUDE_CODE_STOP_HOOK_BLOCK_CAP=0")
        call.say("Talk.")

        def has_ended():
            if self.model.unseen:
                self.model.next_call().say("More talk.")
            return self.loop(task)["state"] != "running"

        wait_for("the loop to end", has_ended)
        self.assertIn("cap on continuations", self.reaches(task, "interrupted")["reason"])
        self.assert_no_loop_goes_on()
