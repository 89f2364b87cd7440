"""What only Gemini CLI does."""

from rig.scenario import Scenario
from rig.waiting import wait_for


class GeminiQuirks(Scenario):
    forms = ("gemini",)

    def test_loop_detection_shows_as_interrupted(self):
        task = "Go round in circles"
        self.start(task).say("Once round.")

        def is_detected():
            if self.model.unseen:
                self.model.next_call().shell("true")
            return self.ui.count("Keep loop detection enabled")

        wait_for("Gemini to detect a loop", is_detected)
        self.ui.press("Enter")
        self.assertIn("loop detection", self.reaches(task, "interrupted")["reason"])
        self.assert_no_loop_goes_on()

    def test_a_late_hook_leaves_the_next_conversation_alone(self):
        """Esc does not stop a running hook, whose reply would clear whatever the user has begun since."""
        task = "Wait for the check"
        call = self.start(task, '--check "touch ../checking; sleep 600"')
        call.say("<promise>DONE</promise>")
        wait_for("the check to run", (self.box.root / "checking").exists)
        self.ui.press("Escape")
        self.ui.expect("Request cancelled")
        self.ui.send_now("Something else")
        call = self.model.next_call()
        self.assertIn("Something else", call.news)
        call.say("Worth remembering.")
        self.assertEqual(self.loop(task)["state"], "cancelled")
        self.assertIn("Worth remembering.", self.chat().text)

    def test_a_prompt_file(self):
        task = "Turn List<T> & friends into arrays"
        self.box.write(self.box.repo / "task.md", task)
        self.ui.send("/ralph --prompt-file task.md")
        self.iteration("friends into arrays").say("One is an array.")
        self.finish(self.iteration(task), task)
