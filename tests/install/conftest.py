"""The fixtures are defined and described in harness/fixtures.py."""

from harness.fixtures import *  # noqa: F401,F403
