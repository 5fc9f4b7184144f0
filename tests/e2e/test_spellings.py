"""VTune's and uProf's options, against what platio's own give."""

import contextlib
import shutil

import pytest
from harness import Platio, Result, need_root


@pytest.fixture(scope="module")
def profile(session_directory, workload):
    need_root()
    folder = session_directory / "spelled"
    folder.mkdir()
    # Without its time in the kernel, every sample could fall within the program's own module.
    with contextlib.ExitStack() as cleanup:
        ran = Platio(folder, cleanup).run("collect", "--config", "tbp", "-g", "-o", "session",
                                          workload("burner"), "ratio", 200, "nest", 100,
                                          "kernel", 300)
    return Result(folder / "session", ran)


def test_a_time_based_profile_samples_by_the_clock(profile):
    assert {row["event"] for row in profile.report("hotspots")} == {"cpu-clock"}
    assert "requests" not in profile.quality()


@pytest.mark.parametrize("theirs, ours", [
    ("hotspots -group-by source-line", "hotspots --group-by line"),
    ("hw-events -group-by source-line", "hotspots --group-by event,line"),
    ("hotspots -loop-mode=loop-only", "hotspots --group-by loop"),
    ("hotspots -loop-mode function-only", "hotspots"),
    ("hotspots -filter process=burner", "hotspots --process burner"),
    ("hotspots -source-object function=main", "annotate --function main"),
    ("hw-events -source-object function=main -group-by source-line", "annotate --function main"),
    ("hotspots -source-object source-file=burner.c -sort-desc samples -limit 1",
     "annotate --sort samples --limit 1"),
])
def test_a_report_is_one_of_platios(profile, theirs, ours):
    assert profile.report(*theirs.split()) == profile.report(*ours.split()) != []
    assert not profile.run("report", *theirs.split()).stderr


def test_filters_choose_rows(profile):
    rows = profile.report("hotspots")
    own = [row for row in rows if (row["module"] or "").endswith("/burner")]
    first, second = (f"function={row['function']}" for row in own[:2])

    def filtered(*terms):
        return profile.report("hotspots", *(f"-filter={term}" for term in terms))

    assert filtered("module=burner") == own != rows
    assert filtered("module!=burner") == [row for row in rows if row not in own]
    assert filtered(first, second, "module=burner") == own[:2]
    assert filtered(first, "module=other") == filtered("process=other") == []
    assert {row["process"] for row in filtered("process=other", "process=burner")} == {"burner"}
    assert profile.report("summary", "-filter", "process=other")["hotspots"] == []


@pytest.mark.parametrize("options, name", [
    ("hotspots -search-dir /a -search-dir /b -source-search-dir /c", "-search-dir"),
    ("summary -finalization-mode full -finalization-mode fast", "-finalization-mode"),
    ("summary -filter module=a -filter thread!=b", "-filter"),
    ("summary -source-object function=main", "-source-object"),
    ("summary -loop-mode loop-only", "-loop-mode"),
    ("hotspots -source-object function=main -group-by address", "-group-by"),
])
def test_what_has_no_meaning_in_a_report_gets_one_warning(profile, options, name):
    ran = profile.run("report", *options.split())
    [warning] = ran.stderr.splitlines()
    assert ran.stdout and "warning" in warning and name in warning


def test_what_has_no_meaning_in_a_collection_gets_one_warning(platio):
    ran = platio.run("-collect", "hotspots", "-finalization-mode=none", "-finalization-mode",
                     "deferred", "-loop-mode=loop-only", "-search-dir", "missing", "-q",
                     "--", "true")
    assert [ran.stderr.count(name) for name in ("-finalization-mode", "-loop-mode", "-search-dir")
            ] == [1, 1, 1]


def test_a_script_may_finalize_its_result(platio, profile):
    ran = platio.run("-finalize", "-r", profile.path, "-search-dir", "/a")
    [warning] = ran.stderr.splitlines()
    assert "warning: -finalize is ignored" in warning


def test_a_working_directory_without_a_command_gets_one_warning(platio, spawn):
    ran = platio.run("-collect", "hotspots", "-app-working-dir", ".", "-q", "-duration", 0.1,
                     "-target-pid", spawn("sleep", 1000).pid)
    assert ran.stderr.count("warning: --app-working-dir is ignored") == 1


@pytest.mark.parametrize("command, status, cause", [
    ("report hotspots -filter module", 2, "neither COLUMN=VALUE"),
    ("report hotspots -filter colour=red", 2, "no column 'colour'"),
    ("report summary -filter colour=red", 2, "name a view"),
    ("report hotspots -source-object module=a", 2, "neither function=NAME"),
    ("report hotspots -loop-mode all", 2, "loop-and-function"),
    ("collect hotspots -finalization-mode slow -- true", 125, "deferred"),
    ("collect hotspots -app-working-dir missing -- true", 125, "missing: No such file"),
    ("collect --config ibs -- true", 125, "only tbp and hotspots"),
])
def test_wrong_values_are_refused(platio, command, status, cause):
    assert cause in platio.run(*command.split(), status=status).stderr


def test_the_command_runs_in_its_working_directory(platio, scratch):
    (scratch / "data").mkdir()
    for folder, name in (scratch, "here"), (scratch / "data", "there"):
        (folder / name).symlink_to(shutil.which("pwd"))
        ran = platio.run("-collect", "hotspots", "-app-working-dir", "data", "-r", f"{name}.result",
                         "-q", "--", f"./{name}")
        assert ran.stdout == f"{scratch / 'data'}\n" and (scratch / f"{name}.result").is_dir()
