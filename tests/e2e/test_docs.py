"""The README, the pages under docs/ and the manual pages agree with the program and each other."""

import json
import os
import re
import shlex
import shutil

import pytest
from collecting import AS_NOBODY, SUDO
from harness import ROOT, Result, run, total

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    text = re.sub(r"`[^`\n]*`", "", FENCED.sub("", page.read_text()))
    for target in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", text):
        name, _, anchor = target.partition("#")
        yield target, (page.parent / name).resolve() if name else page, anchor


def test_the_readmes_commands_run(platio, disk, scratch):
    """In order, on a scratch disk, as an ordinary user but for those that begin with sudo."""
    ext4 = disk("ext4")
    shutil.copy(platio.path, scratch)
    env = {"PATH": f"{scratch}:{os.environ['PATH']}"}
    lines = [line for kind, block in FENCED.findall((ROOT / "README.md").read_text())
             if kind == "console" for line in re.findall(r"^\$ ((?:.*\\\n)*.*)", block, re.M)]
    for line in lines:
        before = set(ext4.mount.iterdir())
        user = {"env": env | SUDO} if line.startswith("sudo ") else {"env": env, **AS_NOBODY}
        ran = run("bash", "-o", "pipefail", "-c", line.removeprefix("sudo "), cwd=ext4.mount,
                  **user)
        assert ran.stdout or set(ext4.mount.iterdir()) - before, f"nothing came of: {line}"
    rows = Result(ext4 / "r000diskio").report("code", "--device", ext4.name)
    assert total([row for row in rows if row["file"] and row["stack_complete"]]) > 0


def test_links_resolve():
    found = [(page, *link) for page in PAGES for link in links(page)]
    assert len(found) > 50
    broken = [f"{page.name}: {target}" for page, target, path, anchor in found
              if not path.exists() or anchor and anchor not in anchors(path)]
    assert not broken, "\n".join(broken)


def test_pages_that_code_and_man_pages_name_exist():
    files = [path for folder in ("src", "man", "scripts", "tests", "bench", "examples", ".ci")
             for path in (ROOT / folder).rglob("*")
             if path.is_file() and not {"node_modules", "__pycache__"} & set(path.parts)]
    named = [(path, ROOT / page, anchor) for path in files for page, anchor in
             re.findall(r"(?<![\w/])(docs/[\w-]+\.md)(?:#([\w-]+))?",
                        path.read_text(errors="replace"))]
    assert len(named) > 10
    broken = [f"{path.relative_to(ROOT)}: {page.name} {anchor}" for path, page, anchor in named
              if not page.exists() or anchor and anchor not in anchors(page)]
    assert not broken, "\n".join(broken)


def test_every_page_is_linked_from_the_readme():
    linked = {path for _, path, _ in links(ROOT / "README.md")}
    alone = [page.name for page in ROOT.glob("docs/*.md") if page not in linked]
    assert not alone, " ".join(alone)


def test_each_command_has_a_manual_page_with_every_option(platio):
    missing = []
    for command in platio.candidates(""):
        path = ROOT / "man" / f"platio-{command}.1"
        if not path.exists():
            missing.append(path.name)
            continue
        text = path.read_text().replace("\\-", "-")
        # A page may leave the options that it shares to the page that it refers to.
        for other in {"report", "collect"} & set(re.findall(r"platio-(\w+)", text)) - {command}:
            if command not in ("report", "collect", "import"):
                text += (ROOT / "man" / f"platio-{other}.1").read_text().replace("\\-", "-")
        missing += [f"{path.name}: {option}" for option in platio.candidates(command, "--")
                    if option not in text and option != "--help"]
    assert not missing, "\n".join(missing)


def test_the_manual_groups_the_views_as_the_list_does(platio):
    """A view that lacks its `rank` is listed under a question that the manual does not have."""
    listed = json.loads(platio.run("report", "--list", "--format", "json").stdout)
    rows = re.findall(r"^\| (.*\?) \| (.*?) \|", (ROOT / "docs" / "reports.md").read_text(), re.M)
    assert [(row["question"], row["view"]) for row in listed] == [
        (question, view) for question, views in rows for view in re.findall(r"`(.*?)`", views)]


@pytest.mark.parametrize("page", ["getting-started", "migrating"])
def test_the_guides_commands_are_well_formed(platio, page):
    """In an empty folder a reading command fails, but not with the status of wrong usage."""
    text = (ROOT / "docs" / f"{page}.md").read_text()
    lines = re.findall(r"(?:^|`)platio ((?:-?report|export|html|diff|import) [^`\n]*)", text, re.M)
    assert len(lines) > 5
    for line in set(lines):
        platio.run(*shlex.split(line, comments=True), status=1)
