"""scripts/check-layout passes this tree, and finds each kind of departure from its layout."""

import shutil

import pytest
from harness import ROOT, run

CHECK = ROOT / "scripts" / "check-layout"


@pytest.fixture
def tree(scratch):
    shutil.copytree(ROOT / "src", scratch / "src", ignore=shutil.ignore_patterns("node_modules"))
    shutil.copy(ROOT / "Makefile.am", scratch)
    return scratch


def test_the_tree_follows_the_layout():
    assert run(CHECK).stdout == ""


@pytest.mark.parametrize("user, used, why", [
    ("base/new.c", "query/view.h", "query comes after base"),
    ("calls/report/new.c", "diskio/report/totals.h", "subjects are known only"),
    ("diskio/report/new.c", "diskio/record/events.h", "nothing that records"),
    ("query/new.c", "probe/probe.h", "nothing that records"),
    ("ui/html/new.c", "diskio/report/requests.h", "front ends read only views"),
])
def test_an_include_against_the_direction_is_found(tree, user, used, why):
    (tree / "src" / user).write_text(f'#include "{used}"\n')
    [line] = run(CHECK, tree, status=1).stdout.splitlines()
    assert line.startswith(f"src/{user}: may not include {used}") and why in line


def test_a_makefile_that_lists_another_folder_is_found(tree):
    with open(tree / "src/calls/Makemodule.am", "a") as makefile:
        makefile.write("libplatio_a_SOURCES += \\\n\tsrc/query/view.c\n")
    assert "lists src/query/view.c" in run(CHECK, tree, status=1).stdout
