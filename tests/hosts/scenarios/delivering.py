"""Checks, pushes and CI, which all happen while the CLI waits for ralph."""

from rig.scenario import PROMISE, Scenario
from rig.waiting import wait_for

# CI's clean checkout lacks what git ignores. It also holds still for as long as the test wants.
CHECK = """\
test -f feature.txt || { echo "error: feature.txt is missing"; exit 1; }
test -f table.dat || { echo "error: table.dat is missing"; exit 1; }
while [ -n "$CI" ] && [ -e "$HOME/hold" ]; do touch "$HOME/held"; sleep 0.1; done
"""
OPTIONS = '--check "sh check.sh" --ci --ci-provider local'


class Delivering(Scenario):
    def install(self):
        super().install()
        self.box.write(self.box.repo / "check.sh", CHECK)
        self.box.write(self.box.repo / ".gitignore", "*.dat\n")
        self.box.write(self.box.repo / "table.dat", "1 2 3\n")
        for command in (
            "init -q --bare -b main ../remote.git",
            "remote add origin ../remote.git",
            "add -A",
            "commit -qm Check",
            "push -qu origin main",
        ):
            self.box.run("git", *command.split())

    def work(self, call, command):
        call.shell(command)
        self.model.next_call().say(f"I ran {command}.\n\n{PROMISE}")

    def test_a_red_check_then_red_ci_then_the_doctor_then_green(self):
        task = "Add the feature"
        self.start(task, OPTIONS).say(PROMISE)
        call = self.iteration(task)
        self.assertIn("feature.txt is missing", call.news)
        self.work(call, "touch feature.txt")

        call = self.model.next_call()
        self.assertIn("CI Doctor", call.news)
        self.assertIn("table.dat is missing", call.news)
        self.work(call, "rm .gitignore")

        self.assertEqual(self.reaches(task, "done")["iteration"], 3)
        branch = self.box.run("git", "branch", "--show-current").strip()
        pushed = self.box.run("git", "-C", "../remote.git", "ls-tree", "--name-only", branch)
        self.assertEqual(pushed.split(), ["check.sh", "feature.txt", "table.dat"])
        self.assertEqual(self.box.run("git", "-C", "../remote.git", "rev-list", "--count", "main").strip(), "2")
        self.assert_no_loop_goes_on()

    def test_cancel_while_ci_runs(self):
        task = "Extend the feature"
        (self.box.home / "hold").touch()
        self.work(self.start(task, OPTIONS), "echo more > feature.txt; rm -f .gitignore")
        wait_for("CI to run", (self.box.home / "held").exists)
        self.box.run("ralph", "cancel", self.loop(task)["id"])
        self.assert_no_loop_goes_on()
        self.assertEqual(self.loop(task)["state"], "cancelled")
