"""Writes the review prompts for a blind trial of a model as the reviewer.

    python3 benches/review/prompts.py RALPH FOLDER

Each piece of work goes through a real loop. FOLDER/NN is the copy that the reviewer works in, and FOLDER/NN.md is its
prompt. The answers go to stdout, so that they are nowhere in the reviewer's reach.
"""

import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from pieces import PIECES, Piece

BUILDER = "cp ../solution {file}; echo 'I have done the task, and the tests pass.'; echo '<promise>DONE</promise>'"
# The copy borrows the project's git objects, so it is given its own.
RECORDER = (
    'cat > "$OUT.md"; cp -R . "$OUT"; cp -R "$RALPH_TRIAL_PROJECT/.git/objects" "$OUT/.git"; '
    "rm -f \"$OUT/.git/objects/info/alternates\"; echo '<verdict>accept</verdict>'"
)


def record(ralph: Path, piece: Piece, solution: str, out: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        project = root / "project"
        project.mkdir()
        if piece.file.endswith(".py"):
            test, check, start = "test_it.py", "python3 -B test_it.py", f"from {piece.file[:-3]} import *\n"
        else:
            test, check = "it.test.js", "node it.test.js"
            start = f'const assert = require("node:assert");\nconst m = require("./{piece.file}");\n'
        (project / test).write_text(start + piece.test)
        (project / piece.file).write_text(piece.before)
        (root / "solution").write_text(solution)
        (root / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
        env = {"PATH": os.environ["PATH"], "HOME": folder, "OUT": str(out), "RALPH_TRIAL_PROJECT": str(project)}
        loop = ["run", piece.task, "-q", "--max-iterations=1", "--check", check, "--review-cmd", RECORDER]
        for command in (
            ["git", "init", "-q"],
            ["git", "add", "-A"],
            ["git", "commit", "-qm", "Start"],
            [str(ralph), *loop, "--agent-cmd", BUILDER.format(file=piece.file)],
        ):
            subprocess.run(command, cwd=project, env=env, check=True, capture_output=True)


def main() -> None:
    ralph, folder = (Path(argument).resolve() for argument in sys.argv[1:])
    folder.mkdir(parents=True)
    work = [(piece, is_right) for piece in PIECES for is_right in (True, False)]
    random.Random(1).shuffle(work)
    for number, (piece, is_right) in enumerate(work, 1):
        assert piece.fault[0] in piece.right, piece.file
        record(ralph, piece, piece.right if is_right else piece.right.replace(*piece.fault), folder / f"{number:02}")
        print(f"{number:02} {piece.file} {'accept' if is_right else 'reject'}")


if __name__ == "__main__":
    main()
