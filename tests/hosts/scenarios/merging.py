"""From an issue to a merged pull request, all of it inside one conversation."""

from rig.forge import Forge
from rig.scenario import PROMISE, Scenario
from rig.waiting import wait_for

ADDRESS = "git@127.0.0.1:acme/app.git"
SETTINGS = '[ci]\nprovider = "local"\npoll = "100ms"\ncommands = ["! test -e bug"]\n'


class Merging(Scenario):
    forms = ("claude",)

    def install(self):
        super().install()
        self.box.write(self.box.repo / "ralph.toml", SETTINGS)
        self.box.write(self.box.repo / "feature", "old\n")
        for command in (
            "init -q --bare -b main ../remote.git",
            f"remote add origin {ADDRESS}",
            f"config url.{self.box.root}/remote.git.insteadOf {ADDRESS}",
            "add -A",
            "commit -qm Settings",
            "push -qu origin main",
        ):
            self.box.run("git", *command.split())
        self.forge = Forge(lambda branch: self.remote("rev-parse", branch))
        self.addCleanup(self.forge.close)
        self.box.env |= {"GITHUB_API_URL": self.forge.url, "GITHUB_TOKEN": "forge-token-Pd47km"}

    def remote(self, *args):
        return self.box.run("git", "-C", "../remote.git", *args).strip()

    def teammate(self, branch, command):
        clone = f"cd $(mktemp -d) && git clone -qb {branch} {self.box.root}/remote.git ."
        self.box.run("sh", "-c", f"{clone} && {command} && git add -A && git commit -qm Theirs && git push -q")

    def work(self, call, command, words=""):
        call.shell(command)
        self.model.next_call().say(f"{words}\n\n{PROMISE}")

    def test_an_issue_work_red_ready_a_comment_a_conflict_a_push_and_the_merge(self):
        self.ui.send(f"{self.driver.start_command} --issue 12 --until merged --trust")
        self.work(self.iteration("Add the feature"), "echo ours > feature; touch bug")
        task = self.box.loops()[0]["task"]
        call = self.model.next_call()
        self.assertIn("CI Doctor", call.news)
        self.assertTrue(self.forge.pull["draft"])
        self.work(call, "rm bug")
        wait_for("the request to be ready", lambda: not self.forge.pull["draft"])
        branch = self.forge.pull["head"]["ref"]
        self.assertIn("Closes #12", self.forge.pull["body"])

        self.forge.comment("reviewer", "Please add notes")
        call = self.model.next_call()
        self.assertIn("Please add notes", call.news)
        self.work(call, "echo notes > notes", "<answer-1>Added them.</answer-1>")
        wait_for("the answer", lambda: len(self.forge.comments) == 2)
        self.assertIn("Added them.", self.forge.comments[1]["body"])

        self.teammate("main", "echo theirs > feature")
        call = self.model.next_call()
        self.assertIn("in conflict: feature", call.news)
        self.work(call, "echo both > feature")
        wait_for("the resolution to be pushed", lambda: self.remote("show", f"{branch}:feature") == "both")

        self.teammate(branch, "touch extra")
        tip = self.remote("rev-parse", branch)
        wait_for("the teammate's commit to be proved", lambda: f"CI is green on {tip}" in self.forge.pull["body"])
        self.forge.pull |= {"state": "closed", "merged": True}
        self.assertEqual(self.reaches(task, "done")["iteration"], 4)
        self.assertEqual(len(self.forge.comments), 2)
        self.assert_no_loop_goes_on()
