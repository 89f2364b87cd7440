"""Makes Python import ralph's copy of a project, where an editable install names the project itself."""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec, spec_from_file_location

HERE = os.path.dirname(os.path.abspath(__file__))
COPY = os.path.realpath(os.environ.get("RALPH_COPY", HERE))
# One work tree may be inside another, so the longest path goes first.
ORIGINALS = sorted(map(os.path.realpath, os.environ.get("RALPH_COPY_OF", COPY).split(os.pathsep)), key=len)[::-1]


def is_inside(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


def relocate(path: str) -> str:
    """The same place in the copy, for a path in the project."""
    real = os.path.realpath(path)
    original = next((folder for folder in ORIGINALS if is_inside(real, folder)), None)
    if original is None or is_inside(real, COPY):
        return path
    moved = COPY + real[len(original) :]
    # A virtual environment in the project serves a copy that has none.
    prefixes = map(os.path.realpath, [sys.prefix, sys.base_prefix])
    is_environment = any(is_inside(prefix, original) and is_inside(real, prefix) for prefix in prefixes)
    return path if is_environment and not os.path.exists(moved) else moved


class Relocating:
    """Wraps the import hook of an editable install."""

    def __init__(self, finder: object) -> None:
        self.finder = finder

    def __getattr__(self, name: str) -> object:
        return getattr(self.finder, name)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        spec = self.finder.find_spec(name, path, target)
        if spec is None or not spec.has_location or relocate(spec.origin) == spec.origin:
            return spec
        origin = relocate(spec.origin)
        return spec_from_file_location(name, origin) if os.path.exists(origin) else None


def is_editable_hook(finder: object) -> bool:
    return "editable" in getattr(finder, "__module__", "") and hasattr(finder, "find_spec")


sys.path[:] = [relocate(path) if os.path.isabs(path) else path for path in sys.path if path != HERE]
sys.meta_path[:] = [Relocating(finder) if is_editable_hook(finder) else finder for finder in sys.meta_path]

# This module hides any other of its name, which still has to run.
hidden = PathFinder.find_spec("sitecustomize")
if hidden is not None and hidden.loader is not None:
    hidden.loader.exec_module(module_from_spec(hidden))
