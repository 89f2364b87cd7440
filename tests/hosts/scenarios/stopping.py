"""Every way to end a loop early."""

from rig.scenario import Scenario
from rig.waiting import wait_for


class Stopping(Scenario):
    def second_iteration(self, task):
        self.start(task).say(f"I have begun to {task.lower()}.")
        return self.iteration(task)

    def test_cancel_in_the_cli(self):
        task = "Rename the modules"
        call = self.second_iteration(task)
        if self.driver.cancel_needs_esc:
            self.ui.expect("Esc")
            self.ui.interrupt()
            self.ui.send(self.driver.command("cancel"))
        else:
            self.ui.send_now(self.driver.command("cancel"))
            self.ui.expect_queued()
            call.say("Some are renamed.")
        self.reaches(task, "cancelled")
        self.assert_no_loop_goes_on()

    def test_cancel_from_a_terminal(self):
        task = "Sort the imports"
        call = self.second_iteration(task)
        self.box.run("ralph", "cancel", self.loop(task)["id"])
        call.say("Some are sorted.")
        self.assert_no_loop_goes_on()
        self.assertEqual(self.loop(task)["state"], "cancelled")

    def test_esc_then_an_unrelated_prompt_then_resume(self):
        task = "Write the manual"
        self.second_iteration(task)
        self.ui.interrupt()
        self.reaches(task, "interrupted", "cancelled")
        self.assert_no_loop_goes_on()
        self.assertIn(self.loop(task)["state"], ("interrupted", "cancelled"))

        self.ui.send(self.driver.command("resume"))
        self.iteration(task).say("One more page is written.")
        self.assertEqual(self.finish(self.iteration(task), task)["iteration"], 3)

    def test_an_api_error_is_no_iteration_and_is_not_hidden(self):
        task = "Tune the cache"
        self.second_iteration(task).fail(400, "scripted failure")

        def has_given_up():
            while self.model.unseen:
                self.model.next_call().fail(400, "scripted failure")
            return self.loop(task)["state"] in ("interrupted", "failed")

        wait_for("the loop to give up", has_given_up)
        loop = self.loop(task)
        self.assertLessEqual(loop["iteration"], 2)
        self.assertTrue(loop["reason"])
        self.assert_no_loop_goes_on()

    def test_closing_the_terminal(self):
        task = "Trim the logs"
        call = self.second_iteration(task)
        self.ui.hang_up()
        if self.driver.outlives_terminal:
            self.finish(call, task)
        else:
            self.assertTrue(self.reaches(task, "interrupted")["reason"])
