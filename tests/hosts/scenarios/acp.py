"""What is particular to the agents that `ralph run` drives over the Agent Client Protocol."""

from pathlib import Path

from rig.model import Subagent
from rig.scenario import PROMISE
from rig.waiting import wait_for
from scenarios.run import Headless

# Each lets the agent edit files and no more.
ONLY_EDITS = {"copilot": ["--allow-tool", "write"], "qwen": ["--approval-mode", "auto-edit"]}


class Acp(Headless):
    forms = ("copilot", "qwen")

    def test_the_users_own_permission_holds_and_tokens_end_the_loop(self):
        run = self.ralph_run("Tidy up", "--max-tokens", "300", agent_args=ONLY_EDITS[self.driver.name])
        self.model.next_call().shell("touch made")
        self.model.next_call().say("I may not.")
        self.model.next_call().say("There is more to do.")
        output = self.ends(run, 1)
        self.assertIn("was denied `execute: touch made`", output)
        self.assertIn("used 330 tokens of a limit of 300", output)
        self.assertFalse((self.box.repo / "made").exists())

    def test_a_subagents_tokens_count_and_its_promise_does_not(self):
        run = self.ralph_run("Delegate", "--max-iterations", "1")
        self.model.next_call().reply.set_result(Subagent("Look around"))
        self.iteration("Look around").say(f"I have looked.\n\n{PROMISE}\n\n")
        self.model.next_call().say("There is more to do.")
        output = self.ends(run, 1)
        self.assertIn("reached the cap", output)
        self.assertIn("300 tokens in, 30 out", output)

    def test_a_cancel_ends_the_command_that_is_running(self):
        run = self.ralph_run("Wait for ever")
        self.model.next_call().shell("mkfifo ../never; echo $$ > ../pid; cat ../never")
        pid = self.box.root / "pid"
        wait_for("the command to start", lambda: pid.exists() and pid.read_text())
        self.box.run("ralph", "cancel")
        self.assertIn("cancelled in its first iteration", self.ends(run, 130))
        status = Path("/proc", pid.read_text().strip(), "status")
        self.assertTrue(not status.exists() or "zombie" in status.read_text())

    def test_with_no_account_the_way_to_sign_in_is_named(self):
        self.box.env = {name: it for name, it in self.box.env.items() if not name.startswith(("COPILOT", "OPENAI"))}
        (self.box.home / ".qwen/settings.json").unlink(missing_ok=True)
        output = self.ends(self.ralph_run("Sign in"), 1)
        self.assertIn({"copilot": "COPILOT_GITHUB_TOKEN", "qwen": "OPENAI_API_KEY"}[self.driver.name], output)
        self.assertEqual(len(self.events("turn_failed")), 1)
