"""Runs each scenario in each form of each CLI that it applies to. Start it with `run`, which cuts the network."""

from __future__ import annotations

import os
import socket
import sys
import time
import unittest
from concurrent.futures import ThreadPoolExecutor

from drivers import FORMS
from rig.scenario import Scenario
from scenarios import SCENARIOS
from scenarios.recording import Recording


def sessions(scenarios: list[type[Scenario]], filters: list[str]) -> list[list[Scenario]]:
    """The chosen tests, grouped by the CLI session that they share."""
    groups = [scenario.tests_for(driver) for scenario in scenarios for driver in FORMS]
    chosen = [[test for test in group if all(word in test.id() for word in filters)] for group in groups]
    return [group for group in chosen if group]


def run_session(tests: list[Scenario]) -> list[bool]:
    """Runs tests one after another in one session. A failure spoils it, so the next test gets a new one."""
    outcomes = []
    session = None
    try:
        for test in tests:
            started, result = time.monotonic(), unittest.TestResult()
            test.session = session
            test.run(result)
            session = test.session
            passed = result.wasSuccessful()
            report = f"{'ok  ' if passed else 'FAIL'} {test.id()} ({time.monotonic() - started:.0f} s)\n"
            report += "".join(trace for _, trace in result.errors + result.failures)
            if session and not passed:
                report += session.describe()
                session.close()
                session = None
            print(report, end="", flush=True)
            outcomes.append(passed)
    finally:
        if session:
            session.close()
    return outcomes


def main() -> int:
    if socket.if_nameindex() != [(1, "lo")] and has_routes():
        sys.exit("the network is not cut; start these tests with tests/hosts/run")
    filters = [word for word in sys.argv[1:] if word != "--record"]
    groups = sessions([Recording] if "--record" in sys.argv else SCENARIOS, filters)
    if not groups:
        sys.exit(f"no test has {' and '.join(filters)} in its name")
    pool = ThreadPoolExecutor(int(os.environ.get("RALPH_TEST_JOBS", "3")))
    try:
        outcomes = [passed for group in pool.map(run_session, groups) for passed in group]
    finally:
        pool.shutdown(cancel_futures=True)
    print(f"{outcomes.count(True)} passed, {outcomes.count(False)} failed")
    return 0 if all(outcomes) else 1


def has_routes() -> bool:
    """Some kernels put idle tunnel devices in every network namespace, so the interfaces alone do not tell."""
    with open("/proc/net/route") as table:
        return len(table.readlines()) > 1


if __name__ == "__main__":
    sys.exit(main())
