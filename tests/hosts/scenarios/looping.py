"""A loop from its start to its natural end."""

import uuid

from rig.scenario import PROMISE, Scenario
from rig.waiting import wait_for


class Looping(Scenario):
    def test_help_and_mistakes_call_no_model(self):
        start = self.driver.start_command
        for typed, answer in [
            (self.driver.command("help"), "--prompt-file"),
            (f"{start} fix it --max-iteration 3", "similar argument"),
            (f"{start} fix it --max-iterations 0", "use --unlimited"),
        ]:
            self.ui.send(typed)
            self.ui.expect(answer)
        self.assertNotIn("fix it", self.chat().text)
        self.assertEqual(self.box.loops(), [])

    def test_25_iterations_end_on_the_promise(self):
        task = "Build what we just discussed"
        plan = f"The plan is called {uuid.uuid4().hex}."
        self.chat(answer=plan)
        call = self.start(task)
        self.assertIn(plan, call.text)
        if not self.driver.fresh_context:
            self.ui.expect("context is kept")
        for number in range(1, 25):
            if number % 4 == 0:
                call.shell(f"echo residue-{number} >> work.txt")
                call = self.model.next_call()
            call.say(f"residue-{number} {uuid.uuid4()}" + f"\nI will print {PROMISE} later." * (number == 2))
            call = self.iteration(task)
        self.assertEqual("residue-" not in call.history, self.driver.fresh_context)
        self.assertEqual("residue-23" not in call.text, self.driver.fresh_context)
        self.assertEqual(self.finish(call, task)["iteration"], 25)
        self.assertEqual(len((self.box.repo / "work.txt").read_text().splitlines()), 6)
        self.ui.expect("25 iterations")
        self.assert_no_loop_goes_on()

    def test_a_cap_of_3_gives_3_turns(self):
        task = "Never finish"
        self.start(task, "--max-iterations=3").say("First try.")
        self.iteration(task).say("Second try.")
        self.iteration(task).say("Third try.")
        self.assertEqual(self.reaches(task, "limit")["iteration"], 3)
        self.assert_no_loop_goes_on()
        self.ui.send(self.driver.command("status"))
        self.ui.expect("3 of 3")

    def test_a_slow_on_event_command_outlives_the_hooks(self):
        task = "Tell me about it"
        go, said = self.box.repo / "go", self.box.repo / "said"
        self.box.repo.joinpath("listen").write_text(
            "while [ ! -e go ] && [ -e listen ]; do sleep 0.1; done; cat >> said"
        )
        self.finish(self.start(task, "--on-event='sh listen'"), task)
        self.assertFalse(said.exists())
        go.touch()
        wait_for("the command to hear the end", lambda: said.exists() and "Ralph is done." in said.read_text())

    def test_the_task_arrives_unchanged_and_meets_no_shell(self):
        task = 'fix Al\'s "x"; keep $HOME, $(touch a), `touch b`,  *.rs\n!`touch c` !{touch d} {{args}} & so on'
        self.ui.send(f"{self.driver.start_command} --completion-promise SHIPPED {task}")
        self.iteration(task).say(PROMISE)
        call = self.model.next_call()
        self.assertIn(task, call.news.replace("&amp;", "&") if self.driver.escapes_prompts else call.news)
        call.say("<promise>SHIPPED</promise>")
        self.assertEqual(self.reaches(task, "done")["iteration"], 2)
        self.assertEqual(list(self.box.repo.glob("[abcd]")), [])
