"""Tests that ask for `guest` run once for each chosen kernel. See docs/testing.md."""

from pathlib import Path

import pytest
from harness.fixtures import *  # noqa: F401,F403
from harness.guest import Guest
from harness.kernels import chosen_kernels, kernels_are_named

# Each collection takes the newest kernel's verifier half a minute. So by default it runs only the
# file that tries most for each one.
ON_NEWEST_TOO = ("test_block_layer.py",)
# These take too long for every run.
ONLY_IF_NAMED = ("test_console.py", "test_cpython.py", "test_jvm.py", "test_machine_changes.py",
                 "test_network_mounts.py", "test_pmu.py", "test_stalled_layers.py",
                 "test_threads.py", "test_two_nodes.py", "test_unit.py")


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    if not kernels_are_named():
        items[:] = [item for item in items if item.path.name in ON_NEWEST_TOO
                    or not hasattr(item, "callspec")
                    or item.callspec.params.get("guest") != "newest"]
        for item in items:
            if item.path.name in ONLY_IF_NAMED:
                item.add_marker(pytest.mark.skip("needs PLATIO_KERNELS: it is slow"))


@pytest.fixture(scope="module", params=chosen_kernels())
def guest(request: pytest.FixtureRequest, session_directory: Path) -> Guest:
    """Boot it from a fixture of module scope, so that one boot serves all of a file's tests."""
    return Guest(request.param, session_directory)
