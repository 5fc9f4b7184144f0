"""An overlay's copy-up has the file's name, and a path on an overlay names its disks."""

import pytest
from harness import run, total
from harness.disks import unmount

MIB = 1 << 20


@pytest.fixture
def overlay(scratch, cleanup):
    """overlay(folder, *lower) mounts one. With `cwd`, its layers go by relative paths."""
    def mount(top, *lower, cwd=None):
        merged = scratch / "merged"
        for folder in (merged, top / "upper", top / "work"):
            folder.mkdir()
        prefix = "" if cwd else f"{top}/"
        run("mount", "-t", "overlay", "none", merged, "-o",
            f"lowerdir={':'.join(map(str, lower))},upperdir={prefix}upper,"
            f"workdir={prefix}work", cwd=cwd)
        cleanup.callback(unmount, merged)
        return merged
    return mount


@pytest.mark.parametrize("fs", ["ext4", "xfs", "btrfs"])
def test_a_copy_up_has_the_name_of_its_file(platio, disk, overlay, fs):
    lower, upper = disk("ext4"), disk(fs)
    (lower / "a b:c").mkdir()
    for name in ("opened", "chmodded"):
        lower.create(f"a b:c/{name}", MIB)
    merged = overlay(upper.mount, lower / r"a b\:c")
    result = platio.collect("--device", merged, "--", "sh", "-ec",
                            ': >>"$0/opened"; chmod 600 "$0/chmodded"; sync -f "$0"', merged)
    for device, causes, layer in ((lower, "cache-miss,readahead", lower / "a b:c"),
                                  (upper, "writeback", upper / "upper")):
        rows = result.report("code", "--device", device.name, "--cause", causes)
        assert total(rows) == 2 * MIB
        assert total(rows, process="sh", file=str(merged / "opened")) == MIB
        assert total(rows, process="chmod", file=str(layer / "chmodded")) == MIB


def test_a_top_layer_that_is_out_of_reach_is_found_by_its_figures(platio, disk, overlay):
    """As in a container. The twin has the same size."""
    ext4, twin = disk("ext4"), disk("ext4")
    (ext4 / "lower").mkdir()
    data = {each.name: each.create("data", MIB) for each in (ext4, twin)}
    merged = overlay(ext4.mount, "lower", cwd=ext4.mount)
    result = platio.collect("--device", merged, "--", "cksum", *data.values())
    assert {row["device"] for row in result.report("requests")} == {ext4.name}


def test_an_overlay_on_no_disk_is_refused(root, platio, scratch, cleanup, overlay):
    memory = scratch / "memory"
    memory.mkdir()
    run("mount", "-t", "tmpfs", "none", memory)
    cleanup.callback(unmount, memory)
    (memory / "lower").mkdir()
    merged = overlay(memory, memory / "lower")
    refusal = platio.run("collect", "disk-io", "--device", merged, "--", "true", status=None)
    assert refusal.returncode and "an overlay whose layers are on no disk" in refusal.stderr
