"""What only Pi has."""

import json
import subprocess

from rig.scenario import PROMISE, Scenario
from rig.waiting import LIMIT, wait_for


class Extension(Scenario):
    forms = ("pi",)

    def test_commands_and_messages_during_a_turn(self):
        task, message = "Move to the new API", "Use version two"
        self.start(task).say("residue-1")
        call = self.iteration(task)
        self.ui.send_now(self.driver.command("status"))
        self.ui.expect(f"Task {task}")
        self.ui.send_now(message)
        self.ui.expect(f"Steering: {message}")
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

    def test_a_loop_started_during_a_turn_is_not_finished_by_that_turn(self):
        call = self.start("Paint the shed")
        self.ui.send_now('/ralph "Tile the roof"')
        self.reaches("Paint the shed", "cancelled")
        call.say(PROMISE)
        self.iteration("Tile the roof").say("Half of it is tiled.")
        self.assertEqual(self.finish(self.iteration("Tile the roof"), "Tile the roof")["iteration"], 2)

    def answer_until(self, status, task, state):
        def is_over():
            while self.model.unseen:
                self.model.next_call().fail(status, "scripted refusal")
            return self.loop(task)["state"] == state

        wait_for(f"the loop to be {state}", is_over)

    def test_401_ends_the_loop_and_429_is_waited_out(self):
        self.start("Sign in").fail(401, "no such key")
        self.assertIn("no such key", self.reaches("Sign in", "failed")["reason"])
        self.start("Slow down").fail(429, "scripted refusal")
        self.answer_until(429, "Slow down", "waiting")
        self.ui.expect("waiting for the usage limit to reset")
        self.ui.send(self.driver.command("cancel"))
        self.reaches("Slow down", "cancelled")

    def test_a_new_session_and_a_reload_interrupt_the_loop(self):
        for command, reason in [("/new", "cleared its conversation"), ("/reload", "reloaded")]:
            task = f"Outlast {command}"
            self.start(task, "--check 'sleep 600'").say(PROMISE)
            self.ui.expect("running the check")
            self.ui.send(command)
            self.assertIn(reason, self.reaches(task, "interrupted")["reason"])
            self.assert_no_loop_goes_on()

    def test_pi_p_points_to_ralph_run(self):
        options = {"cwd": self.box.repo, "env": self.box.env, "input": "", "timeout": LIMIT}
        ran = subprocess.run(["pi", "-p", "/ralph fix it"], text=True, capture_output=True, check=False, **options)
        self.assertIn("use `ralph run`", ran.stderr)
        self.assertNotIn("fix it", [loop["task"] for loop in self.box.loops()])


class Compaction(Scenario):
    forms = ("pi",)

    def install(self):
        super().install()
        settings = self.box.home / ".pi/agent/settings.json"
        self.box.write(settings, json.loads(settings.read_text()) | {"compaction": {"keepRecentTokens": 1}})

    def test_a_summary_holds_only_the_running_iteration(self):
        task = "Shrink the bundle"
        self.start(task).shell("echo residue-1")
        self.model.next_call().say("Not yet.")
        self.iteration(task).shell("echo current-work")
        self.model.next_call().shell("true")
        self.model.next_call().fail(400, "Your input exceeds the context window of this model")
        call = self.model.next_call()
        summarised = json.dumps(self.model.side_calls)
        self.assertIn("current-work", summarised)
        self.assertNotIn("residue-1", summarised + call.text)
        self.assertEqual(self.finish(call, task)["iteration"], 2)


class Neighbour(Scenario):
    forms = ("pi",)

    def install(self):
        super().install()
        extension = "export default (pi) => pi.registerCommand('nudge', { handler: () => pi.sendUserMessage('Nudge') })"
        self.box.write(self.box.home / ".pi/agent/extensions/nudge.js", extension)

    def test_another_extensions_message_leaves_the_loop_running(self):
        task = "Rake the leaves"
        self.start(task, "--check 'until [ -e ../go ]; do sleep 0.1; done'").say(PROMISE)
        self.ui.expect("running the check")
        self.ui.send("/nudge")
        self.iteration("Nudge").say("Noted.")
        (self.box.root / "go").touch()
        self.assertEqual(self.reaches(task, "done")["iteration"], 1)
