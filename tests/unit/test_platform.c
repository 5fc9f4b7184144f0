#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* base/error.h has its own */

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "platform/cpus.h"
#include "platform/disks.h"
#include "platform/file_worker.h"
#include "platform/process_memory.h"
#include "platform/processes.h"
#include "result/directory.h"

static char root[] = "/tmp/platio-test-XXXXXX";

#define PCI "devices/pci0000:80/0000:80:01.0"
#define VIRTUAL "devices/virtual/block"

/* Paths, each with its text, or with "->" and a link's target from the root. */
static const char *const tree[][2] = {
    {"devices/system/cpu/online", "0,2-3"},
    {"devices/system/cpu/cpu3/topology/physical_package_id", "1"},
    {"devices/system/node/online", "0,2"},
    {"devices/system/node/node0/cpulist", "0"},
    {"devices/system/node/node2/cpulist", "2-3"},
    {PCI "/numa_node", "2"},
    {PCI "/block/sda/dev", "8:0"},
    {PCI "/block/sda/mq/0", ""},
    {PCI "/block/sda/queue/physical_block_size", "4096"},
    {PCI "/block/sda/sda2/partition", "2"},
    {PCI "/block/sda/sda10/partition", "10"},
    {PCI "/nvme1c0n1/mq/0", ""},
    {PCI "/nvme1c12n1/mq/0", ""},
    {PCI "/nvme1c0n11/mq/0", ""},
    {PCI "/nvme11c0n1/mq/0", ""},
    {VIRTUAL "/nvme1n1/dev", "259:1"},
    {VIRTUAL "/md0/slaves/sda2", ""},
    {VIRTUAL "/md0/slaves/sda10", ""},
    {VIRTUAL "/md0/slaves/nvme1n1", ""},
    {VIRTUAL "/dm-0/dm/name", "vg-data"},
    {VIRTUAL "/dm-0/slaves/md0", ""},
    {"block/sda", "->" PCI "/block/sda"},
    {"block/nvme1c0n1", "->" PCI "/nvme1c0n1"},
    {"block/nvme1c12n1", "->" PCI "/nvme1c12n1"},
    {"block/nvme1c0n11", "->" PCI "/nvme1c0n11"},
    {"block/nvme11c0n1", "->" PCI "/nvme11c0n1"},
    {"block/nvme1n1", "->" VIRTUAL "/nvme1n1"},
    {"block/md0", "->" VIRTUAL "/md0"},
    {"block/dm-0", "->" VIRTUAL "/dm-0"},
    {"class/block/sda", "->block/sda"},
    {"class/block/sda2", "->block/sda/sda2"},
    {"class/block/sda10", "->block/sda/sda10"},
    {"class/block/nvme1n1", "->block/nvme1n1"},
    {"class/block/md0", "->block/md0"},
    {"class/block/dm-0", "->block/dm-0"},
};

static int make_entry(const char *name, const char *text)
{
    char path[PATH_MAX];

    for (const char *slash = name; (slash = strchr(slash, '/')); slash++) {
        snprintf(path, sizeof(path), "%.*s", (int)(slash - name), name);
        mkdir(path, 0700);
    }
    if (!strncmp(text, "->", 2)) {
        snprintf(path, sizeof(path), "%s/%s", root, text + 2);
        return symlink(path, name);
    }
    FILE *file = fopen(name, "w");

    if (!file)
        return -1;
    fprintf(file, "%s\n", text);
    return fclose(file);
}

static int make_tree(UNUSED void **state)
{
    int err = !mkdtemp(root) || chdir(root);

    for (size_t i = 0; i < ARRAY_SIZE(tree) && !err; i++)
        err = make_entry(tree[i][0], tree[i][1]);
    return err;
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int kind,
                        UNUSED struct FTW *place)
{
    return remove(path);
}

static int remove_tree(UNUSED void **state)
{
    return nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static void cpus_after_a_hole_are_found(UNUSED void **state)
{
    struct cpu_list cpus;

    assert_int_equal(cpus__online(root, &cpus), 0);
    assert_int_equal(cpus.count, 3);
    assert_memory_equal(cpus.items, ((int[]){0, 2, 3}), 3 * sizeof(int));
    assert_int_equal(cpus__node(root, 3), 2);
    assert_int_equal(cpus__node(root, 1), -1);
    assert_int_equal(cpus__package(root, 3), 1);
    vec_free(&cpus);
}

static void bad_cpu_lists_are_refused(UNUSED void **state)
{
    static const char *const bad[] = {"x",   "3-1",           "1-", "-1", "0,,2",
                                      "2,1", "0-99999999999", "1 2"};
    struct cpu_list cpus;

    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        assert_int_equal(cpus__parse(bad[i], &cpus), -EINVAL);
    assert_int_equal(cpus__parse("", &cpus), 0);
    assert_int_equal(cpus.count, 0);
}

static void assert_resolves(const char *what, const char *expected)
{
    struct disk_list disks = {0};
    char names[256] = "";

    assert_int_equal(disks__resolve(root, what, &disks), 0);
    vec_each(disk, &disks)
        snprintf(names + strlen(names), sizeof(names) - strlen(names), " %s", disk->text);
    assert_string_equal(names + 1, expected);
    vec_free(&disks);
}

static void a_device_brings_what_lies_beneath_it(UNUSED void **state)
{
    struct disk_list disks = {0};

    assert_resolves("sda2", "sda");
    assert_resolves("nvme1n1", "nvme1n1 nvme1c0n1 nvme1c12n1");
    assert_resolves("vg-data", "dm-0 md0 nvme1n1 sda nvme1c0n1 nvme1c12n1");
    assert_int_equal(disks__resolve(root, "sdz", &disks), -ENODEV);
    assert_int_equal(disks__resolve(root, "", &disks), -ENODEV);
    assert_int_equal(disks.count, 0);
}

static void disks_are_described(UNUSED void **state)
{
    struct disk_info info;

    assert_int_equal(disks__describe(root, "sda", &info), 0);
    assert_int_equal(info.device, 8 << 20);
    assert_string_equal(info.aliases, "sda2\nsda10");
    assert_true(info.node == 2 && info.block_size == 4096 && !info.bio_based && !info.stacked);
    disk_info__free(&info);

    assert_int_equal(disks__describe(root, "dm-0", &info), 0);
    assert_string_equal(info.aliases, "vg-data");
    assert_string_equal(info.lower, "md0");
    assert_true(info.node == -1 && info.bio_based && info.stacked);
    disk_info__free(&info);

    assert_int_equal(disks__describe(root, "sdz", &info), -ENODEV);
    disk_info__free(&info);
}

static void a_process_is_read_whatever_its_name(UNUSED void **state)
{
    struct process process;

    prctl(PR_SET_NAME, "a) Z 1 (b");
    assert_int_equal(processes__read(getpid(), &process), 0);
    assert_string_equal(process.name, "a) Z 1 (b");
    assert_int_equal(process.parent, getppid());
    assert_true(processes__is_named(&process, "test_platform"));
    assert_false(processes__is_named(&process, "test_plat"));
    assert_true(processes__is_alive(&process));
    process.birth++;
    assert_false(processes__is_alive(&process));
}

static void a_zombie_is_not_alive(UNUSED void **state)
{
    struct process process;
    siginfo_t end;
    pid_t child = fork();

    if (!child)
        _exit(0);
    assert_int_equal(waitid(P_PID, child, &end, WEXITED | WNOWAIT), 0);
    assert_int_equal(processes__read(child, &process), -ESRCH);
    waitpid(child, NULL, 0);
}

static void assert_creates(const char *pattern, const char *expected)
{
    struct result_dir dir;

    assert_int_equal(result_dir__create(pattern, "hs", getuid(), getgid(), &dir), 0);
    assert_string_equal(dir.path, expected);
    result_dir__close(&dir);
}

static void results_are_numbered_past_the_highest(UNUSED void **state)
{
    char path[PATH_MAX];

    assert_int_equal(result_dir__latest(path), -ENOENT);
    assert_creates(NULL, "r000hs");
    assert_creates("r999diskio//", "r999diskio");
    assert_int_equal(make_entry("r5000.txt", "a file, not a result"), 0);
    assert_creates(NULL, "r1000hs");
    assert_int_equal(result_dir__latest(path), 0);
    assert_string_equal(path, "r1000hs");
    assert_creates("class/100%%h-@@@", "class/100%h-000");
}

static void only_an_empty_result_is_discarded(UNUSED void **state)
{
    struct result_dir dir;

    assert_int_equal(result_dir__create("kept", "", getuid(), getgid(), &dir), 0);
    assert_int_equal(make_entry("kept/data", ""), 0);
    result_dir__discard(&dir);
    assert_int_equal(result_dir__create("kept", "", getuid(), getgid(), &dir), -EEXIST);
    assert_int_equal(result_dir__create("gone", "", getuid(), getgid(), &dir), 0);
    result_dir__discard(&dir);
    assert_int_equal(access("gone", F_OK), -1);
    assert_int_equal(symlink("circle", "circle"), 0);
    assert_int_equal(result_dir__create("circle/x", "", getuid(), getgid(), &dir), -ELOOP);
}

/* Says how much CPU time the worker has had in all. */
static int spin(UNUSED int fd, void *data)
{
    s64 *used_ns = data, until_ns = clock__read(CLOCK_PROCESS_CPUTIME_ID) + 20 * NS_PER_MS;

    while ((*used_ns = clock__read(CLOCK_PROCESS_CPUTIME_ID)) < until_ns)
        ;
    return 0;
}

static void a_workers_cpu_time_is_counted_once(UNUSED void **state)
{
    s64 used_ns = 0;

    for (int job = 0; job < 4; job++)
        assert_int_equal(file_worker__run(UNKNOWN_MOUNT, spin, -1, &used_ns, sizeof(used_ns)), 0);
    /* Another process sees the time of one that is still running only as of its last tick. */
    assert_in_range(file_worker__cpu_ns(), used_ns - 20 * NS_PER_MS, 2 * used_ns);
}

static void memory_is_read_up_to_a_hole(UNUSED void **state)
{
    size_t page = getpagesize();
    u8 *pages = mmap(NULL, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    u8 *copy = calloc(3, page);

    assert_true(pages != MAP_FAILED && copy);
    memset(pages, 7, 2 * page);
    assert_int_equal(mprotect(pages + 2 * page, page, PROT_NONE), 0);
    assert_int_equal(process_memory__read_some(getpid(), (uintptr_t)pages + 8, copy, 3 * page - 8),
                     2 * page - 8);
    assert_memory_equal(copy, pages + 8, 2 * page - 8);
    munmap(pages, 3 * page);
    free(copy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cpus_after_a_hole_are_found),
        cmocka_unit_test(bad_cpu_lists_are_refused),
        cmocka_unit_test(a_device_brings_what_lies_beneath_it),
        cmocka_unit_test(disks_are_described),
        cmocka_unit_test(a_process_is_read_whatever_its_name),
        cmocka_unit_test(a_zombie_is_not_alive),
        cmocka_unit_test(a_workers_cpu_time_is_counted_once),
        cmocka_unit_test(memory_is_read_up_to_a_hole),
        cmocka_unit_test(results_are_numbered_past_the_highest),
        cmocka_unit_test(only_an_empty_result_is_discarded),
    };

    return cmocka_run_group_tests(tests, make_tree, remove_tree);
}
