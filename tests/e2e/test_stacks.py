"""Stacks of real requests, from programs whose call paths are known."""

import json
import os
import platform
import re
import shutil
import signal
import time
from pathlib import Path

import pytest
from collecting import OBEDIENT, await_frame
from harness import line_of, need_tool, run, total
from harness.platio import Result, functions
from harness.processes import threads_of
from harness.workloads import source_of
from stack_shapes import (PROGRAM, check_children, check_paths, check_shapes, own_frames,
                          own_functions, reads)

IN_NAMESPACES = ("unshare", "--mount", "--pid", "--fork", "--mount-proc")


@pytest.fixture
def ext4(disk):
    return disk("ext4")


@pytest.fixture
def data(ext4):
    return ext4.create("data", 4 << 20)


@pytest.fixture
def collect(platio, ext4):
    return lambda *command, **options: platio.collect("--device", ext4.name, "--", *command,
                                                      **options)


@pytest.mark.parametrize("flags", [(), ("-static",), ("-no-pie", "-fno-omit-frame-pointer"),
                                   ("-fno-asynchronous-unwind-tables",)], ids=" ".join)
def test_every_shape_of_frame_is_unwound(collect, data, workload, flags):
    result = collect(workload(PROGRAM, *flags), data, "all", 4)
    rows = reads(result)
    check_shapes(rows, 4)
    assert [frame["line"] for frame in own_frames(rows[31])[1:4]] == [
        line_of(PROGRAM, f"the {which} call") for which in ("inner", "outer", "first")]


def test_twenty_thousand_paths_from_one_pc_and_sp_stay_apart(collect, ext4, workload):
    result = collect(workload(PROGRAM), ext4.create("data", 80 << 20), "paths", 20000)
    lines = result.text("requests", "--op", "read", "--format", "csv", "--columns", "offset,stack")
    rows = {}
    for offset, stack in (line.split(",") for line in lines.splitlines()[1:]):
        names = [name for name in stack.split(";") if name.startswith(("go_", "read_", "main"))]
        rows[int(offset) // 4096] = {
            "stack": [{"function": name, "source": f"/{PROGRAM}.c"} for name in names]}
    check_paths(rows, 20000)
    assert result.quality().get("copied_stacks", 0) < 20000, "nothing was unwound in the kernel"


def test_children_that_live_a_millisecond(collect, data, workload):
    check_children(reads(collect(workload(PROGRAM), data, "children", 200)), 200)


def test_processes_that_are_no_targets_do_not_wake_platio_one_by_one(platio, root):
    """Each start makes some eight records. Other tests' processes count too."""
    def count(name, path):
        return int(re.search(rf"^{name}:?\s+(\d+)", Path(path).read_text(), re.M)[1])

    def readings():
        return (count("voluntary_ctxt_switches", tracker / "status"),
                count("processes", "/proc/stat"), time.monotonic())

    collection = platio.start("--", *OBEDIENT)
    collection.wait_for_output("ready")
    tracker = threads_of(collection.pid)["platio-unwind"]
    before = readings()
    run("sh", "-c", "for i in $(seq 300); do /bin/true; done")
    wake_ups, starts, seconds = (new - old for new, old in zip(readings(), before))
    collection.finish()
    assert wake_ups < starts + 50 * seconds


def test_overload_sheds_stacks_and_keeps_requests(platio, ext4, workload):
    """While platio is stopped no process gets its tables, so copies of stacks fill their ring."""
    script = 'echo ready; read _; "$@"; echo done; read _ || true'
    collection = platio.start("--device", ext4.name, "--", "sh", "-c", script, "sh",
                              workload(PROGRAM), ext4.create("data", 16 << 20), "paths", 4000)
    collection.wait_for_output("ready")
    collection.signal(signal.SIGSTOP)
    collection.send()
    collection.wait_for_output("done")
    collection.signal(signal.SIGCONT)
    result = collection.finish()
    rows = result.report("code", "--op", "read", "--cause", "direct")
    shed = [row for row in rows if not row["stack_complete"]]
    assert total(rows, "requests", process=PROGRAM) == 4000
    assert 0 < total(shed, "requests") <= result.quality()["shed_stacks"]
    assert not any(row["stack"] for row in shed)


def test_a_library_that_takes_anothers_address(collect, data, workload):
    names = ["in_one", "in_two"]
    libraries = [workload("stack_library", "-shared", "-fPIC", f"-DNAME={n}") for n in names]
    result = collect(workload(PROGRAM), data, "libraries", 20, *libraries)
    assert len({line for line in result.stdout.split() if line.startswith("0x")}) == 1
    rows = reads(result)
    assert len(rows) == 80
    for block, row in rows.items():
        stack = functions(row)
        assert stack[stack.index("read_block"):][:4] == [
            "read_block", names[block // 4 % 2], "enter", "swap_libraries"], block


def test_generated_code_is_named_by_its_perf_map(collect, data, workload, cleanup):
    result = collect(workload(PROGRAM), data, "generated")
    cleanup.callback(os.unlink, result.stdout.split()[0])
    rows = reads(result)
    assert len(rows) == 4
    for block, row in rows.items():
        [frame] = [frame for frame in row["stack"] if frame["module"] == "[jit]"]
        assert (frame["function"] == "Script::generated method") == (block % 2 == 0)
        assert own_functions(row) == ["read_block", "run_generated", "main"]


def test_an_earlier_processs_perf_map_gives_no_names(collect, data, workload, cleanup):
    result = collect(workload(PROGRAM), data, "generated", 1)
    path = result.stdout.split()[0]
    cleanup.callback(os.unlink, path)
    assert "Script::generated method" not in functions(reads(result)[2])
    assert f"{path} is older than its process" in result.text("quality")


def test_a_coroutines_stack_says_why_it_ends(collect, data, workload):
    row = reads(collect(workload(PROGRAM), data, "coroutine"))[0]
    assert own_functions(row) == ["read_block", "in_coroutine"]
    assert not row["stack_complete"] and row["stack_note"]


def test_a_fault_in_the_vdso(collect, data, workload):
    row = reads(collect(workload(PROGRAM), data, "vdso"))[0]
    assert row["stack"][0]["module"] == "[vdso]"
    assert (own_functions(row), row["stack_complete"]) == (["fault_in_vdso", "main"], True)


def test_kernel_stacks_follow_the_path_taken(collect, ext4, data):
    other = ext4.create("other", 1 << 20)
    script = ("import os, mmap, sys\n"
              "fd, out = (os.open(path, os.O_RDWR | os.O_DIRECT) for path in sys.argv[1:])\n"
              "block = mmap.mmap(-1, 4096)\n"
              "for i in range(200):\n"
              "    os.lseek(fd, i * 4096, 0)\n"
              "    os.readv(fd, [block]) if i % 3 else os.preadv(fd, [block], i * 4096)\n"
              "    os.pwrite(out, block, 0)\n")
    result = collect("/usr/bin/python3", "-c", script, data, other)
    rows = reads(result)
    assert len(rows) == 200
    for block, row in rows.items():
        stack = functions(row, "kernel_stack")
        assert "submit_bio" in stack[0] and "ext4_file_read_iter" in stack
        assert any("sys_preadv" in name for name in stack) == (block % 3 == 0), (block, stack)
    for row in result.report("requests", "--op", "write", "--file", other):
        assert "ext4_file_write_iter" in functions(row, "kernel_stack")


@pytest.mark.alone  # under -a, a busy machine's first stacks can crowd these two out
def test_attaching_to_a_process_whose_binary_was_replaced(platio, ext4, data, workload, spawn,
                                                          scratch):
    program = shutil.copy(workload(PROGRAM), scratch)
    target = spawn(program, data, "on-input")
    target.wait_for_output("ready")
    os.unlink(program)
    shutil.copy(workload(PROGRAM, "-DREADER=impostor"), program)
    with platio.recording("-a", "--device", ext4.name) as result:
        target.send("xx")
        target.wait()
    os.unlink(program)
    assert [own_functions(row)[0] for row in reads(result).values()] == ["read_block"] * 2


def test_binaries_that_take_turns_at_one_path(platio, ext4, data, workload, scratch):
    """The program is overwritten in place, then replaced, then deleted, between runs."""
    builds = [workload(PROGRAM, f"-DREADER=reader_{i}") for i in range(3)]
    script = ('cp "$1" p; ./p "$0" all 2; sleep 0.5; cp "$2" p; ./p "$0" on-input 100 <x; '
              'rm p; cp "$3" p; ./p "$0" on-input 200')
    (scratch / "x").write_text("x")
    collection = platio.start("--device", ext4.name, "--", "sh", "-ec", script, data, *builds)
    collection.wait_for_output("ready\n" * 2)
    (scratch / "p").unlink()
    collection.send("x")
    await_frame(platio, collection, "reader_2")
    result = collection.finish()
    rows = reads(result)
    assert own_functions(rows[200])[0] == "reader_2"
    for block, name in ((0, "reader_0"), (100, "reader_1")):
        named = own_functions(rows[block])[:1]
        assert named == [name] or (not named and "have no names" in result.text())


def test_a_path_that_means_another_file_in_a_container(platio, ext4, data, workload, scratch):
    """The container lasts until platio has looked into it."""
    outside = shutil.copy(workload(PROGRAM, "-DREADER=impostor"), scratch)
    script = 'mount --bind "$0" "$1"; "$1" "$2" children 20; read _ || true'
    collection = platio.start("--device", ext4.name, "--", *IN_NAMESPACES, "sh", "-ec", script,
                              workload(PROGRAM), outside, data)
    await_frame(platio, collection, "run_children")
    check_children(reads(collection.finish()), 20)


def test_a_program_on_overlayfs_in_a_chroot(platio, ext4, data, workload, scratch):
    if "overlay" not in Path("/proc/filesystems").read_text():
        pytest.skip("needs overlayfs")
    script = ('mount -t tmpfs none layers; cd layers; mkdir lower upper work root; '
              'cp "$0" lower/p; touch lower/data; '
              'mount -t overlay none -o lowerdir=lower,upperdir=upper,workdir=work root; '
              'mount --bind "$1" root/data; chroot root /p /data all 2 linger')
    (scratch / "layers").mkdir()
    collection = platio.start("--device", ext4.name, "--", *IN_NAMESPACES, "sh", "-ec", script,
                              workload(PROGRAM, "-static"), data)
    await_frame(platio, collection, "all_shapes")
    check_shapes(reads(collection.finish()), 2)


def test_platio_inside_a_pid_namespace(platio, ext4, data, workload, scratch):
    run(*IN_NAMESPACES, platio.path, "collect", "disk-io", "-r", scratch / "inner", "--device",
        ext4.name, "--", *IN_NAMESPACES, workload(PROGRAM), data, "children", 20)
    check_children(reads(Result(scratch / "inner")), 20)


def test_a_32_bit_target_keeps_its_requests(collect, data, workload):
    if platform.machine() != "x86_64":
        pytest.skip("needs x86-64")
    program = workload("stack_32_bit", "-m32", "-nostdlib", "-static", "-fno-stack-protector")
    if run("sh", "-c", '"$0" <"$0"', program, status=None).returncode != 0:
        pytest.skip("needs a kernel that runs 32-bit programs")
    result = collect("sh", "-c", 'exec "$0" <"$1"', program, data)
    row = reads(result)[0]
    assert (row["process"], row["stack_complete"], functions(row)) == ("stack_32_bit", False, [])
    assert "32-bit" in result.text()


def complete_share(result, file=None):
    rows = result.report("code", "--op", "read", *(("--file", file) if file else ()))
    return sum(r["requests"] for r in rows if r["stack_complete"]), sum(r["requests"] for r in rows)


@pytest.mark.parametrize("engine", ["psync", "io_uring"])
def test_debians_fio_from_its_first_request(collect, data, engine):
    need_tool("fio")
    result = collect("fio", "--name=job", f"--filename={data}", "--direct=1", "--rw=randread",
                     f"--ioengine={engine}", "--numjobs=2", "--output-format=json",
                     "--output=fio.json")
    jobs = json.loads((result.path.parent / "fio.json").read_text())["jobs"]
    assert complete_share(result, data) == (sum(job["read"]["total_ios"] for job in jobs),) * 2


def test_debians_db_bench(collect, ext4):
    need_tool("db_bench")
    common = (f"--db={ext4 / 'db'}", "--num=20000", "--compression_type=none")
    run("db_bench", *common, "--benchmarks=fillseq,flush")
    result = collect("db_bench", *common, "--benchmarks=readrandom", "--use_existing_db",
                     "--use_direct_reads", "--cache_size=0", "--reads=3000")
    complete, requests = complete_share(result)
    assert requests >= 3000 and complete >= 0.99 * requests
    assert "rocksdb::DBImpl::GetImpl" in functions(result.report("code", "--op", "read")[0])


def find_frame(row, function):
    assert function in functions(row)
    return row["stack"][functions(row).index(function)]


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cpp_names(collect, data, workload, compiler):
    row = reads(collect(workload("stack_names.cc", compiler=compiler), data))[0]
    assert find_frame(row, "store::Table::fetch")["line"] == line_of("stack_names.cc", "the read")
    assert "store::Table::find<int>" in functions(row) and row["stack_complete"]


@pytest.mark.parametrize("mangling", [(), ("-Csymbol-mangling-version=v0",)], ids=["legacy", "v0"])
def test_rust(collect, data, scratch, mangling):
    need_tool("rustc")
    run("rustc", "-O", "-g", *mangling, source_of("stack_names.rs"), "-o", scratch / "program")
    row = reads(collect(scratch / "program", data))[0]
    [frame] = [frame for frame in row["stack"] if frame["function"] in
               ("stack_names::Table::fetch", "<stack_names::Table>::fetch")]
    assert frame["line"] == line_of("stack_names.rs", "the read")
    assert "stack_names::main" in functions(row) and row["stack_complete"]


@pytest.mark.parametrize("linking", ["", "-s -w"], ids=["debug", "stripped"])
def test_go(collect, data, scratch, linking):
    need_tool("go")
    run("go", "build", f"-ldflags={linking}", "-o", scratch / "program",
        source_of("stack_names.go"), env={"GOCACHE": str(scratch / "cache"), "CGO_ENABLED": "0"})
    rows = reads(collect(scratch / "program", data))
    for row in rows[256], rows[768]:
        fetch = find_frame(row, "main.(*table).fetch")
        assert fetch["line"] == line_of("stack_names.go", "the read")
        assert "main.work" in functions(row) and row["stack_complete"]
        assert functions(row)[-1] == "runtime.goexit"
    for function, marker in (("main.(*table).inlined", "the inlined call"),
                             ("main.work", "the second call")):
        assert find_frame(rows[768], function)["line"] == line_of("stack_names.go", marker)
