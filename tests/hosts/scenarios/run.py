"""`ralph run` starts the CLI, with no terminal UI."""

import json
import shlex
import subprocess

from rig.scenario import PROMISE, Scenario, Session
from rig.waiting import LIMIT, wait_for

TASKS = ["Write one.txt", "Write two.txt", "Write three.txt"]


class Headless(Scenario):
    forms = ("gemini", "claude", "codex", "opencode", "pi", "copilot", "qwen", "opencode-acp")

    def setUp(self):
        is_new = self.session is None
        self.session = self.session or Session(self.driver)
        self.box, self.model = self.session.box, self.session.model
        if is_new and self.driver.has_hooks:
            # The hooks are there to show that they stand down.
            self.install()
            self.adjust_settings()

    def adjust_settings(self):
        """Cuts the CLI's own retries short, and leaves it only the permission that ralph gives."""
        if self.driver.host == "claude":
            self.box.env["CLAUDE_CODE_MAX_RETRIES"] = "0"
            self.edit(".claude/settings.json", lambda settings: settings.pop("permissions"))
        elif self.driver.host == "gemini":
            self.edit(".gemini/settings.json", lambda settings: settings["general"].update(maxAttempts=1))
            (self.box.home / ".gemini/trustedFolders.json").unlink()
        elif self.driver.host == "opencode":
            config = json.loads(self.box.env["OPENCODE_CONFIG_CONTENT"])
            self.box.env["OPENCODE_CONFIG_CONTENT"] = json.dumps(config | {"permission": "ask"})

    def edit(self, name, change):
        settings = json.loads((self.box.home / name).read_text())
        change(settings)
        self.box.write(self.box.home / name, settings)

    def ralph_run(self, *args, agent_args=()):
        return self.ralph("run", "--no-prevent-sleep", *args, agent_args=agent_args)

    def ralph(self, *args, agent_args=()):
        argv = ["ralph", *args, *self.driver.agent_options()]
        if self.driver.host == "codex":
            agent_args = ["-c", "model_providers.scripted.stream_max_retries=0", *agent_args]
        if agent_args:
            argv += ["--", *agent_args]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        run = subprocess.Popen(argv, cwd=self.box.repo, env=self.box.env, text=True, **pipes)
        self.addCleanup(run.kill)
        return run

    def ends(self, run, code):
        output, _ = run.communicate(timeout=LIMIT)
        self.assertEqual(run.returncode, code, output)
        return output

    def fail_calls_until(self, status, message, condition):
        """Some CLIs try again by themselves, whatever their settings."""

        def is_over():
            while self.model.unseen:
                self.model.next_call().fail(status, message)
            return condition()

        wait_for("ralph to act on the failure", is_over)

    def words_of(self, status):
        """An error's message. It does not give the cause away, unless the CLI passes on nothing else."""
        if self.driver.name == "opencode-acp":
            return {401: "Incorrect API key provided", 429: "Rate limit reached for requests"}[status]
        return {401: "no such key", 429: "slow down"}[status]

    def events(self, name):
        log = map(json.loads, self.box.run("ralph", "log", "--json").splitlines())
        return [entry for entry in log if entry["event"] == name]

    def test_three_tasks_with_a_gate_and_local_ci(self):
        self.box.write(self.box.repo / "tasks.md", "".join(f"- [ ] {task}\n" for task in TASKS))
        self.box.run("git", "add", "-A")
        self.box.run("git", "commit", "-qm", "Plan")
        run = self.ralph_run("--tasks", "tasks.md", "--check", "! grep -r broken *.txt", "--ci-provider", "local")
        for task in TASKS:
            call = self.model.next_call()
            self.assertIn(task, call.news)
            self.assertNotIn("I wrote it", call.history)
            # The permission must be enough to write to the repository, too.
            call.shell(f"git tag {task.split()[1]} && echo sound > {task.split()[1]}")
            self.model.next_call().say(f"I wrote it.\n\n{PROMISE}")
        output = self.ends(run, 0)

        self.assertIn("3 of 3 tasks are done, the checks passed, CI is green", output)
        self.assertRegex(output, r"→ .*echo sound > three.txt")
        self.assertEqual(self.box.run("git", "show", "HEAD:tasks.md").count("[x]"), 3)
        self.assertEqual(self.box.run("git", "ls-files", "*.txt").split(), ["one.txt", "three.txt", "two.txt"])
        self.assertEqual(self.box.run("git", "status", "--porcelain"), "")
        usages = [entry["usage"] for entry in self.events("spent")]
        # Over the protocol, OpenCode counts only its last call to the model, so ralph takes no count.
        tokens = (0, 0) if self.driver.name == "opencode-acp" else (200, 20)
        self.assertEqual([(usage["input_tokens"], usage["output_tokens"]) for usage in usages], [tokens] * 3)
        self.assertEqual(self.box.loops()[0]["cost"] is not None, self.driver.host in ("claude", "opencode", "pi"))

    def test_a_plan_is_written_though_a_tool_is_denied(self):
        run = self.ralph("plan", "Add CSV export", "--output", "../plan.md")
        self.model.next_call().shell("touch made")
        self.model.next_call().say("<tasks>\n- [ ] Write the header\n</tasks>")
        output = self.ends(run, 0)
        self.assertEqual((self.box.root / "plan.md").read_text(), "- [ ] Write the header\n")
        self.assertIn(shlex.join(["--tasks", "../plan.md", *self.driver.agent_options()]), output)
        self.assertFalse((self.box.repo / "made").exists())

    def test_401_stops_at_once(self):
        run = self.ralph_run("Sort the imports")
        self.fail_calls_until(401, self.words_of(401), lambda: run.poll() is not None)
        # Copilot leaves the service's words out.
        self.assertIn("HTTP 401" if self.driver.name == "copilot" else self.words_of(401), self.ends(run, 1))
        self.assertEqual(self.loop("Sort the imports")["state"], "failed")
        self.assertEqual(len(self.events("turn_failed")), 1)

    def test_429_waits_for_the_reset(self):
        run = self.ralph_run("Rename the modules")
        self.model.next_call().fail(429, self.words_of(429))
        self.fail_calls_until(429, self.words_of(429), lambda: self.loop("Rename the modules")["state"] != "running")
        self.assertIn("the usage limit to reset", self.loop("Rename the modules").get("phase", ""))
        self.box.run("ralph", "cancel")
        self.assertIn("cancelled in its first iteration", self.ends(run, 130))
