"""What only OpenCode has.

The plugin rests on two things that OpenCode does not promise. `Looping` proves both: its 25 iterations need the
experimental hook that hides earlier messages, and its task with !`touch c` needs the `$999999` template.
"""

import subprocess

from rig.scenario import Scenario
from rig.waiting import LIMIT


class Plugin(Scenario):
    forms = ("opencode",)

    def test_commands_and_messages_during_a_turn(self):
        task, message = "Move to the new API", "Use version two"
        self.chat()  # On a busy machine, a loop begun on the start screen may show no toasts.
        self.start(task).say("residue-1")
        call = self.iteration(task)
        self.ui.send_now(self.driver.command("status"))
        self.ui.expect("is running")
        self.ui.send_now(message)
        self.ui.expect("QUEUED")
        call.say("residue-2")
        call = self.model.next_call()
        self.assertEqual(call.news.strip(), message)
        call.say("residue-3")

        call = self.iteration(task)
        self.assertIn(message, call.news)
        self.assertNotIn("residue-", call.history)
        self.assertEqual(self.finish(call, task)["iteration"], 3)
        self.ui.expect("done after 3 iterations")
        self.assertNotIn("done after", self.chat().text)

    def test_a_cost_limit_counts_every_call(self):
        task = "Spend a little"
        self.start(task, "--max-cost 0.25").shell("true")
        self.model.next_call().say("Two calls so far.")
        self.iteration(task).say("Three calls so far.")
        self.assertIn("spent $0.30", self.reaches(task, "limit")["reason"])
        self.assertIn("300 tokens in, 30 out", self.box.run("ralph", "status", self.loop(task)["id"]))

    def test_every_iteration_keeps_the_chosen_agent(self):
        task = "Plan the move"
        self.ui.press("Tab")
        self.ui.expect("Plan ·")
        self.start(task).say("Half of it is planned.")
        call = self.iteration(task)
        self.assertIn("plan mode", call.news.lower())
        self.finish(call, task)

    def test_opencode_run_points_to_ralph_run(self):
        argv = ["opencode", "run", "--command", "ralph", "fix it"]
        options = {"cwd": self.box.repo, "env": self.box.env, "input": "", "timeout": LIMIT}
        ran = subprocess.run(argv, text=True, capture_output=True, check=False, **options)
        self.assertIn("use `ralph run`", ran.stderr)
        self.assertNotIn("fix it", [loop["task"] for loop in self.box.loops()])
