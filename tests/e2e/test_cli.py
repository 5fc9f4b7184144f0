"""Help, mistakes and completion. None of it needs a result, or root."""

import json
import os
import re

import pytest
from harness import ROOT, need_tool, run


def test_every_command_has_help_with_examples(platio):
    commands = platio.candidates("")
    assert {"collect", "report", "export", "import"} <= set(commands)
    for command in commands:
        assert f"\n  {command} " in platio.run("--help").stdout
        text = platio.run(command, "--help").stdout
        assert text.startswith(f"Usage: platio {command}") and "\nExamples:\n" in text
        assert platio.run("help", command).stdout == text


def test_version(platio):
    assert re.fullmatch(r"platio \d+\.\d+\.\d+\n", platio.run("--version").stdout)


@pytest.mark.parametrize("line, message", [
    ("", "no command given"),
    ("reprot", "did you mean 'report'?"),
    ("-r x report", "a command must come before '-r'"),
    ("report imoprted", "did you mean 'imported'?"),
    ("report imported --sort vlaue", "did you mean 'value'?"),
    ("report --fromat csv", "did you mean '--format'?"),
    ("report -result-dri x", "did you mean '--result-dir'?"),
    ("report --format", "--format needs a value"),
    ("report --stacks=yes", "--stacks takes no value"),
    ("-report summary -format xml", "platio export xml"),
    ("-R=imported --device sda", "cannot be filtered by --device"),
    ("report --op read,wirte", "'wirte' is not one of read, write"),
    ("report --slower-than 5", "give a number with ns"),
    ("report --from 3s --to 2s", "must be later than --from"),
    ("report --file a --file b", "only once"),
    ("report --sort bytes", "need a view"),
    ("report imported faults", "unexpected argument 'faults'"),
    ("export", "name a format"),
    ("import", "name the files"),
])
def test_wrong_usage_names_its_cause(platio, line, message):
    done = platio.run(*line.split(), status=2)
    assert message in done.stderr and not done.stdout


def test_a_missing_result_is_a_failure(platio, scratch):
    assert "no result" in platio.run("report", "-o", "out", status=1).stderr
    assert "/nowhere" in platio.run("report", "-qr/nowhere", status=1).stderr
    assert not list(scratch.iterdir())


def test_every_view_lists_its_columns_and_has_sound_defaults(platio):
    views = json.loads(platio.run("report", "--list", "--format", "json").stdout)
    assert views[0]["view"] == "summary" and all(view["description"] for view in views)
    for view in views[1:]:
        listed = platio.run("report", view["view"], "--list", "--format", "json").stdout
        names = [row["column"] for row in json.loads(listed)]
        assert len(names) == len(set(names)) > 0
        # The columns pass their check; only the result is missing.
        platio.run("report", view["view"], "--columns", ",".join(names), status=1)


def test_the_list_of_views_is_grouped_and_a_pipe_has_a_line_for_each(platio, terminal):
    views = platio.run("report", "--list", "--format", "json").stdout
    names = [row["view"] for row in json.loads(views)]
    assert names[:4] == ["summary", "advice", "slow", "code"]
    piped = platio.run("report", "--list").stdout.splitlines()
    assert [line.split()[0] for line in piped] == ["VIEW", *names]
    assert platio.run("report", "--list", "--format", "csv").stdout.startswith("view,description,")

    # tmux drops what it has not yet read of a command that has ended.
    screen = terminal("sh", "-c", '"$0" report --list; read _', platio.path, columns=80,
                      rows=150).wait_for(names[-1])
    assert re.findall(r"^  (\S+)", screen, re.M) == names
    assert re.search(r"\AWhat matters most\?\n  summary ", screen)
    assert re.search(r"\n\nWhere did the CPU time go\?\n  hotspots ", screen)


COMPLETIONS = [
    ("rep", "report"),
    ("report --limit 3 impo", "imported"),
    ("report --form", "--format"),
    ("report --format=j", "json"),
    ("report --op read,w", "read,write"),
    ("report imported --columns name,dur", "name,duration_ns"),
    ("collect hot", "hotspots"),
]


@pytest.mark.parametrize("typed, expected", COMPLETIONS)
def test_bash_completion(platio, typed, expected):
    script = ('. "$0"; COMP_LINE="platio $2"; COMP_POINT=${#COMP_LINE}; _platio "$1"; '
              'echo "${COMPREPLY[*]}"')
    done = run("bash", "-c", script, ROOT / "completion" / "platio.bash", platio.path, typed)
    assert done.stdout == expected + "\n"


def test_zsh_completion(platio, terminal, scratch):
    need_tool("zsh")
    (scratch / "r007diskio").mkdir()
    (scratch / ".zshrc").write_text(f"fpath=({ROOT / 'completion'} $fpath); PS1='ready '\n"
                                    "autoload compinit; compinit -u -D; bindkey -e\n")
    shell = terminal("zsh", "-d", cwd=scratch, env={
        "ZDOTDIR": str(scratch), "PATH": f"{platio.path.parent}:{os.environ['PATH']}"})
    shell.wait_for("ready")
    for typed, expected in [*COMPLETIONS, ("report -r r0", "r007diskio")]:
        shell.press("C-u")
        shell.type(f"platio {typed}\t")
        shell.wait_for(re.compile(rf"platio (.*[ =])?{expected}"))
