"""Run with PLATIO_BUILD naming a build with sanitizers, as .ci/run does."""

from harness.fixtures import *  # noqa: F401,F403
