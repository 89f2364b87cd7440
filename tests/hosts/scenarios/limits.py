"""Ralph's limits beside a CLI's own loop, and each CLI's limits, background work and subagents under `ralph run`."""

import json
import time

from drivers.claude import BackgroundShell
from drivers.gemini import Blocked
from rig.model import Fail, Subagent
from rig.scenario import PROMISE, Scenario
from rig.waiting import wait_for
from scenarios.run import Headless


class Goal(Scenario):
    forms = ("claude", "claude-classic", "codex", "codex-alone")

    def test_an_active_goal_refuses_the_start_until_it_is_cleared(self):
        task = "Tune the planner"
        self.ui.send("/goal every planner is tuned")
        self.model.next_call().say("The goal is under way.")
        call = self.model.next_call()
        start = f'{self.driver.start_command} "{task}" --max-iterations 3'
        if self.driver.host == "claude":
            self.ui.interrupt()
            self.ui.send(start)
        else:
            # Esc would pause Codex's goal, so the command joins one of its turns.
            self.ui.send_now(start)
            self.ui.expect_queued()
            while not self.ui.count("a /goal is active"):
                call.shell("sleep 1")
                call = self.model.next_call()
        self.ui.expect("a /goal is active")
        self.assertEqual(self.box.loops(), [])

        send = self.ui.send if self.driver.host == "claude" else self.ui.send_now
        send("/goal clear")
        self.ui.expect("Goal cleared")
        if self.driver.host == "codex":
            call.say("That was the goal's last turn.")
            self.ui.expect("last turn")
        call = self.start(task, "--max-iterations 3")
        for _ in range(2):
            call.say("Not yet.")
            call = self.iteration(task)
        call.say("Not yet.")
        self.assertEqual(self.reaches(task, "limit")["iteration"], 3)
        self.assert_no_loop_goes_on()


class UnderRun(Headless):
    def waits_for(self, run, task, what):
        wait_for("the loop to wait", lambda: run.poll() is not None or self.is_waiting(task))
        self.assertIn(what, self.loop(task).get("phase", ""), self.loop(task))
        self.box.run("ralph", "cancel")
        return self.ends(run, 130)

    def is_waiting(self, task):
        return any(loop["task"] == task and loop["state"] == "waiting" for loop in self.box.loops())

    def spent(self):
        (usage,) = (entry["usage"] for entry in self.events("spent"))
        return usage


class ClaudeLimits(UnderRun):
    forms = ("claude",)

    def test_a_long_suite_in_the_background_finishes(self):
        run = self.ralph_run("Run the suite", "--max-iterations", "1")
        self.model.next_call().reply.set_result(BackgroundShell("sleep 80; touch passed"))
        self.model.next_call().say("I am waiting for the suite.")
        time.sleep(80)
        self.model.next_call().say(f"It passed.\n\n{PROMISE}")
        self.ends(run, 0)
        self.assertTrue((self.box.repo / "passed").exists())

    def test_a_subagents_tokens_are_counted(self):
        earlier = len(self.model.calls)
        run = self.ralph_run("Survey the code")
        self.model.next_call().reply.set_result(Subagent("Count the files"))

        def has_ended():
            if self.model.unseen:
                self.model.next_call().say(PROMISE)
            return run.poll() is not None

        wait_for("the run to end", has_ended)
        self.ends(run, 0)
        calls = self.model.calls[earlier:]
        self.assertTrue(any("Survey the code" not in call.text for call in calls), "no subagent called the model")
        self.assertEqual(self.spent()["input_tokens"], 100 * len(calls))

    def test_a_start_that_needs_the_organization_is_tried_again(self):
        """The proxy is the scripted model, which refuses every tunnel."""
        login = {"accessToken": "dummy", "expiresAt": 4e12, "scopes": ["user:inference", "user:profile"]}
        credentials = self.box.home / ".claude/.credentials.json"
        self.box.write(credentials, {"claudeAiOauth": login})
        self.addCleanup(credentials.unlink)
        self.addCleanup(setattr, self.box, "env", self.box.env)
        kept = {name: value for name, value in self.box.env.items() if not name.startswith("ANTHROPIC_")}
        self.box.env = kept | {"HTTPS_PROXY": self.model.url}
        pin = json.dumps({"forceLoginOrgUUID": "11111111-1111-1111-1111-111111111111"})
        run = self.ralph_run("Sign the release", agent_args=["--managed-settings", pin])
        wait_for("the turn to fail", lambda: self.is_waiting("Sign the release"))
        self.assertIn("Claude Code: Unable to verify organization", self.waits_for(run, "Sign the release", ""))


class OpenCodeLimits(UnderRun):
    forms = ("opencode",)

    def test_a_usage_limit_that_it_sleeps_on_is_a_limit(self):
        run = self.ralph_run("Fill the index")
        limit = Fail(429, "The weekly usage limit is reached", headers={"retry-after": "7200"})
        self.model.next_call().reply.set_result(limit)
        self.assertIn("weekly usage limit", self.waits_for(run, "Fill the index", "the usage limit to reset"))

    def test_a_subagents_cost_is_counted(self):
        run = self.ralph_run("Survey the code", "--max-cost", "0.25")
        self.model.next_call().reply.set_result(Subagent("Count the files"))
        self.iteration("Count the files").say("Seven files.")
        self.iteration("Seven files.").say("Not yet.")
        self.assertIn("stopped after 1 iteration", self.ends(run, 1))
        self.assertAlmostEqual(self.spent()["cost"], 0.3)
        self.assertEqual(self.spent()["input_tokens"], 300)


class CodexLimits(UnderRun):
    forms = ("codex",)

    def test_no_credits_and_a_spend_cap_are_limits(self):
        for kind, said in [
            ("workspace_owner_credits_depleted", "out of credits"),
            ("workspace_member_usage_limit_reached", "spend cap"),
        ]:
            run = self.ralph_run(kind)
            headers = {"x-codex-rate-limit-reached-type": kind}
            details = {"type": "usage_limit_reached", "code": None}
            self.model.next_call().reply.set_result(Fail(429, "scripted", details, headers))
            self.assertIn(said, self.waits_for(run, kind, "the usage limit to reset"))


class GeminiLimits(UnderRun):
    forms = ("gemini",)

    def test_no_quota_and_a_blocked_reply_are_final(self):
        for reply, said in [
            (Fail(429, "Quota exceeded for metric: requests, limit: 0. Please retry in 3s."), "limit: 0"),
            (Blocked(), "blocked due to safety settings"),
        ]:
            run = self.ralph_run(said)

            def has_ended(run=run, reply=reply):
                if self.model.unseen:
                    self.model.next_call().reply.set_result(reply)
                return run.poll() is not None

            wait_for("the run to end", has_ended)
            self.ends(run, 1)
            self.assertIn(said, self.loop(said)["reason"])
            self.assertEqual(len(self.events("turn_failed")), 1)
