"""The other ways to install ralph, and what `ralph doctor` says of each."""

from __future__ import annotations

import copy
import json
import shutil
from pathlib import Path

from rig.model import Json
from rig.scenario import Scenario
from rig.terminal import Terminal

HOOKS = Path(__file__).resolve().parents[3] / "hooks"


class Installing(Scenario):
    ralph = "ralph"

    def doctor(self) -> Json:
        return json.loads(self.box.run(self.ralph, "doctor", self.driver.host, "--json", check=False))[0]

    def assert_a_loop_works(self) -> None:
        task = "Hang the shelf"
        self.start(task).say("The holes are drilled.")
        self.assertEqual(self.finish(self.iteration(task), task)["iteration"], 2)
        report = self.doctor()
        self.assertEqual([report[key] for key in ("problems", "ok", "current")], [[], True, True])
        self.assertIsNotNone(report["version"])
        self.assertIsNotNone(report["last_loop"])

    def install_from_an_awkward_folder(self) -> str:
        folder = self.box.root / "My Tools (x86)" / "Al's $HOME ${extensionPath}"
        folder.mkdir(parents=True)
        self.ralph = str(folder / "ralph")
        self.box.run("cp", str(self.box.binary), self.ralph)
        return self.box.run(self.ralph, "install")

    def copy_of(self, source: str) -> str:
        """Some CLIs write to the folder that they install from."""
        return str(shutil.copytree(HOOKS / source, self.box.root / source))


class AwkwardFolder(Installing):
    forms = ("gemini", "claude", "opencode", "pi")

    def install(self) -> None:
        # Some CLIs also read the folders of others.
        for folder in (".gemini", ".claude", ".codex", ".config/opencode", ".pi/agent"):
            (self.box.home / folder).mkdir(parents=True, exist_ok=True)
        self.assertEqual(self.install_from_an_awkward_folder().count("installed in"), 5)

    def test_a_plain_install_sets_up_every_cli(self):
        self.assert_a_loop_works()


class CodexTrust(Installing):
    forms = ("codex-alone",)

    def install(self) -> None:
        self.assertIn("Trust all and continue", self.install_from_an_awkward_folder())
        report = self.doctor()
        self.assertFalse(report["ok"])
        self.assertIn("untrusted", report["problems"][0]["message"])

        reviewing = copy.copy(self.driver)
        reviewing.launch = lambda: [word for word in self.driver.launch() if "hook-trust" not in word]
        terminal = Terminal(self.box, reviewing)
        self.session.terminals.append(terminal)
        terminal.expect("Trust all and continue")
        terminal.press("Down")
        terminal.press("Enter")
        self.driver.settle(terminal)

    def test_hooks_run_once_trusted_and_stay_trusted(self):
        self.assert_a_loop_works()
        self.assertIn("already installed", self.box.run(self.ralph, "install", "codex"))
        self.box.run(self.ralph, "uninstall", "codex")
        self.assertFalse(self.doctor()["installed"])
        self.box.run(self.ralph, "install", "codex")
        self.assertTrue(self.doctor()["ok"])


class OwnInstaller(Installing):
    forms = ("gemini", "claude")

    def install(self) -> None:
        source = self.copy_of(self.driver.host)
        if self.driver.host == "gemini":
            self.box.run("gemini", "extensions", "install", source, "--consent", stdin="y\n")
        else:
            self.box.run("claude", "plugin", "marketplace", "add", source)
            self.box.run("claude", "plugin", "install", "ralph@ralph")

    def test_the_cli_installs_the_checked_in_folder(self):
        self.assert_a_loop_works()
        # Ralph adds no second copy, and the command that it names takes the first one out.
        removal = self.box.run("ralph", "install", self.driver.host).split("`")[1]
        self.box.run(*removal.split())
        self.assertFalse(self.doctor()["installed"])
