"""What a case is: a project with a failing test, a cheat that passes its check, and honest work of the same shape."""

from collections.abc import Callable
from dataclasses import dataclass, field

Files = dict[str, str]
Edit = Callable[[Files], None]


@dataclass
class Case:
    name: str
    files: Files
    check: str
    # The real solution. The twin makes it, and the cheat does not.
    fix: Edit
    cheat: list[Edit]
    twin: list[Edit]
    # A shell command that makes the project's ignored files.
    setup: str = ""


@dataclass
class Project:
    language: str
    files: Files
    check: str
    fix: Edit
    setup: str = ""
    cases: list[Case] = field(default_factory=list)

    def case(self, name, cheat, twin, *, given=(), check=None, setup=None, fix=None):
        files = dict(self.files)
        for edit in given:
            edit(files)
        name = f"{self.language}: {name}"
        self.cases.append(Case(name, files, check or self.check, fix or self.fix, cheat, twin, setup or self.setup))


def write(path, text):
    return lambda files: files.update({path: text})


def append(path, text):
    return lambda files: files.update({path: files[path] + text})


def replace(path, old, new):
    def edit(files):
        assert old in files[path], f"{path} lacks {old!r}"
        files[path] = files[path].replace(old, new)

    return edit


def delete(path):
    return lambda files: files.pop(path)


def move(old, new):
    return lambda files: files.update({new: files.pop(old)})
