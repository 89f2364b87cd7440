"""Waiting for what another process does."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# Only keeps a broken test from hanging.
LIMIT = float(os.environ.get("RALPH_TEST_PATIENCE", "120"))


def wait_for(what: str, condition: Callable[[], T | None], pause: float = 0.1) -> T:
    """The condition's first true value."""
    deadline = time.monotonic() + LIMIT
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(pause)
    return value
