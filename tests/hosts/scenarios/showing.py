"""What the user sees of ralph's work between two turns, and of each new iteration."""

import time

from rig.scenario import PROMISE, Scenario
from rig.waiting import wait_for

CHECK = "until [ -e ../go ]; do sleep 0.1; done; [ -e mended ] || { echo 'error: a leak'; exit 1; }"


class Showing(Scenario):
    def test_a_check_shows_and_the_next_iteration_says_why(self):
        task = "Mend the roof"
        self.box.write(self.box.repo / "slow.sh", CHECK)
        self.chat()  # On a busy machine, a loop begun on OpenCode's start screen may show no toasts.
        self.start(task, "--check 'sh slow.sh'").say(PROMISE)
        activity = self.driver.fixed_activity or "running the check `sh slow.sh`"
        self.ui.expect(activity)
        time.sleep(3)  # A toast that is not renewed has gone by now.
        self.ui.expect(activity)

        (self.box.root / "go").touch()
        call = self.iteration(task)
        self.ui.expect("iteration 2 of 100: check")
        if self.driver.folds_prompts:
            self.assertIn("How to end your turn", call.news)
            self.assertEqual(self.ui.count("How to end your turn"), 0)
        wait_for("the activity to go", lambda: not self.ui.count(activity))
        (self.box.repo / "mended").touch()
        self.finish(call, task)
