"""What only Codex has."""

from rig.scenario import Scenario


class CustomPrompt(Scenario):
    forms = ("codex-0.116",)

    def test_the_custom_prompt_runs_a_loop(self):
        task = "Port the parser"
        self.start(task).say("Half of it is ported.")
        self.assertEqual(self.finish(self.iteration(task), task)["iteration"], 2)
