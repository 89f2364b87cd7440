"""The review, which the CLI's own program holds headless while the conversation waits."""

from rig.scenario import PROMISE, Scenario


class Reviewing(Scenario):
    def build(self, call, command):
        call.shell(command)
        self.model.next_call().say(f"I ran {command}.\n\n{PROMISE}")

    def review(self, command):
        """Has the reviewer run a command. Gives its first call, and the one that holds the command's output."""
        first = self.model.next_call()
        self.assertIn("You are the reviewer", first.text)
        self.assertNotIn("How to end your turn", first.text)
        first.shell(command)
        return first, self.model.next_call()

    def test_a_rejection_then_a_repair_then_an_acceptance(self):
        task = "Label the jars"
        self.build(self.start(task, "--review"), "echo plum > jar-one.txt")

        first, call = self.review("tr a-z A-Z < jar-one.txt; echo smudge > jar-one.txt")
        self.assertIn(task, first.text)
        self.assertIn("PLUM", call.news)
        call.say("The second jar has no label.\n\n<verdict>reject</verdict>")

        call = self.iteration(task)
        self.assertIn("The second jar has no label.", call.news)
        self.build(call, "echo pear > jar-two.txt")

        first, call = self.review("tr a-z A-Z < jar-two.txt")
        self.assertIn("The second jar has no label.", first.text)
        self.assertIn("PEAR", call.news)
        call.say("Both jars have labels.\n\n<verdict>accept</verdict>")

        loop = self.reaches(task, "done")
        self.assertEqual(loop["iteration"], 2)
        self.assertIn({"step": "review", "result": "passed", "detail": ""}, loop["proof"])
        self.assertEqual((self.box.repo / "jar-one.txt").read_text(), "plum\n")
        self.assert_no_loop_goes_on()
