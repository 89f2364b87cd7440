"""A throwaway home and git repository with ralph and one CLI, and nothing of the user's environment."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from rig.driver import Driver
from rig.model import Json
from rig.waiting import LIMIT, wait_for


class Box:
    def __init__(self, driver: Driver) -> None:
        # Not under TMPDIR: sockets go in here, and their paths must be short.
        self.root = Path(tempfile.mkdtemp(prefix="ralph-box-", dir="/tmp")).resolve()
        self.home, self.repo, self.bin, self.tmp = (self.root / name for name in ("home", "repo", "bin", "tmp"))
        for folder in (self.home, self.repo, self.bin, self.tmp):
            folder.mkdir()
        self.binary = self.bin / "ralph"
        # A child copies it: a file that this process had open while another thread forked would be "busy".
        subprocess.run(["cp", os.environ["RALPH_TEST_BINARY"], self.binary], check=True)
        (self.bin / driver.host).symlink_to(Path(os.environ["RALPH_TEST_HOSTS"], "node_modules", driver.program))
        for tool in ("node", "git", "tmux"):
            (self.bin / tool).symlink_to(shutil.which(tool) or tool)
        self.state = self.home / ".local/state/ralph"
        self.env = {
            "HOME": str(self.home),
            "PATH": f"{self.bin}:/usr/bin:/bin",
            "TMPDIR": str(self.tmp),
            "TERM": "xterm-256color",
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self.write(self.home / ".gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
        self.run("git", "init", "-qb", "main")
        self.run("git", "commit", "-qm", "Start", "--allow-empty")

    @staticmethod
    def write(path: Path, content: str | Json) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content, indent=2))

    def run(self, *argv: str, stdin: str = "", check: bool = True) -> str:
        """Runs a command in the repository, and gives its standard output."""
        ran = subprocess.run(
            argv, cwd=self.repo, env=self.env, input=stdin, text=True, capture_output=True, timeout=LIMIT, check=False
        )
        if check and ran.returncode:
            raise AssertionError(f"{argv} exited with {ran.returncode}:\n{ran.stdout}{ran.stderr}")
        return ran.stdout

    def tmux(self, *args: str, stdin: str = "", check: bool = True) -> str:
        return self.run("tmux", "-f", "/dev/null", "-S", str(self.root / "tmux"), *args, stdin=stdin, check=check)

    def loops(self) -> list[Json]:
        return json.loads(self.run("ralph", "status", "--json"))

    def close(self) -> None:
        wait_for("the box's processes to end", lambda: not self._kill_processes())
        shutil.rmtree(self.root, ignore_errors=True)

    def _kill_processes(self) -> int:
        """Kills what was started in this box, daemons included: only those processes have its home."""
        mark = f"HOME={self.home}".encode()
        killed = 0
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError):
                if mark in Path("/proc", pid, "environ").read_bytes().split(b"\0"):
                    os.kill(int(pid), signal.SIGKILL)
                    killed += 1
        return killed
