"""ralph keeps to its own conversation, and never breaks the CLI."""

from rig.scenario import PROMISE, Scenario


class Guest(Scenario):
    def test_a_second_conversation_is_left_alone_and_can_loop_too(self):
        first, second = "Paint the fence", "Mow the lawn"
        other = self.open_terminal()
        self.start(first).say("One board is painted.")
        held = self.iteration(first)

        self.assertNotIn(first, self.chat(other, answer=PROMISE).text)
        self.start(second, ui=other).say("One strip is mown.")
        call = self.iteration(second)
        self.assertNotIn(first, call.text)
        self.assertEqual(self.finish(call, second)["iteration"], 2)
        other.quit()

        self.assertEqual([self.loop(first)[key] for key in ("state", "iteration")], ["running", 2])
        held.say("Two boards are painted.")
        self.assertEqual(self.finish(self.iteration(first), first)["iteration"], 3)

    def test_a_damaged_state_file(self):
        call = self.start("Oil the hinges")
        damaged = list(self.box.state.rglob("state.json"))
        self.assertTrue(damaged)
        for file in damaged:
            file.write_text('{"version": ')
        call.say("One is oiled.")
        self.ui.expect("damaged")
        self.assert_no_loop_goes_on()
        task = "Sweep the yard"
        self.finish(self.start(task), task)

    def test_a_deleted_binary(self):
        call = self.start("Clean the gutters")
        self.box.binary.unlink()
        call.say("One is clean.")
        self.assert_no_loop_goes_on()
