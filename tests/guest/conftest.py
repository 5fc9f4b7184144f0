"""Tests that ask for `guest` run once for each chosen kernel. See docs/testing.md."""

from pathlib import Path

import pytest
from harness.fixtures import *  # noqa: F401,F403
from harness.guest import Guest
from harness.kernels import chosen_kernels


@pytest.fixture(scope="module", params=chosen_kernels())
def guest(request: pytest.FixtureRequest, session_directory: Path) -> Guest:
    """Boot it from a fixture of module scope, so that one boot serves all of a file's tests."""
    return Guest(request.param, session_directory)
