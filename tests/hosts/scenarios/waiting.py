"""Between two turns ralph may wait for hours, and the user must be able to stop it."""

from pathlib import Path

from rig.scenario import PROMISE, Scenario
from rig.waiting import wait_for


class Waiting(Scenario):
    forms = ("codex", "codex-alone", "opencode", "pi")

    def stop_during_a_check(self, task, stop, outcome):
        pid_file = self.box.root / "check.pid"
        pid_file.write_text("")
        self.start(task, f"--check 'echo $$ > {pid_file}; exec sleep 600'").say(PROMISE)
        pid = wait_for("the check to start", lambda: pid_file.read_text().strip())
        stop()
        self.reaches(task, outcome)
        # A zombie has no working folder.
        wait_for("the check to end", lambda: not Path("/proc", pid, "cwd").exists())
        self.assert_no_loop_goes_on()

    def test_stop_in_the_cli(self):
        if self.driver.host == "codex":
            self.stop_during_a_check("Fix the build", self.ui.interrupt, "interrupted")
        else:
            self.stop_during_a_check("Fix the build", lambda: self.ui.send(self.driver.command("cancel")), "cancelled")

    def test_cancel_from_a_terminal(self):
        self.stop_during_a_check("Fix the tests", lambda: self.box.run("ralph", "cancel"), "cancelled")


# Stands where ralph was installed from, and fails at the end of a turn.
CRASHING = """#!/bin/sh
[ "$1" = hook ] || exec "$0.real" "$@"
event=$(cat)
case $event in *'"event":"settled"'* | *'"event":"idle"'*) exit 7 ;; esac
printf %s "$event" | exec "$0.real" "$@"
"""


class LostCall(Scenario):
    forms = ("opencode", "pi")

    def test_a_hook_that_crashes_ends_the_loop(self):
        call = self.start("Wind the clock")
        self.box.binary.rename(f"{self.box.binary}.real")
        self.box.run("tee", str(self.box.binary), stdin=CRASHING)
        self.box.binary.chmod(0o755)
        call.say("It is half wound.")
        self.assertIn("code 7", self.reaches("Wind the clock", "interrupted")["reason"])
