#include "diskio/record/hooks.h"

#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "diskio/record/events.h"
#include "diskio/record/fs_hooks.h"
#include "diskio/record/fuller_hooks.h"
#include "probe/probe.h"

#include "diskio/record/diskio.skel.h"

/* Room for half of memory to be dirty in single pages, within 2 to 32 MiB. */
#define PAGES_PER_DIRTY_SET (2 * DIRTY_WAYS)
#define MIN_DIRTY_SETS (1 << 16)
#define MAX_DIRTY_SETS (1 << 20)
#define MAX_CHOSEN_DIRTY_SETS (1 << 25)
/* Never more than the sets, or large folios would crowd into a few of them. */
#define MOST_NEIGHBOUR_BITS 16

static int arguments(const char *tracepoint)
{
    return probe__tracepoint_arguments(tracepoint);
}

static u32 dirty_sets(u64 bytes)
{
    u64 wanted = bytes / (DIRTY_WAYS * sizeof(u64));
    u32 sets = 1;

    if (!bytes) {
        wanted = sysconf(_SC_PHYS_PAGES) / PAGES_PER_DIRTY_SET;
        wanted = MIN(MAX(wanted, MIN_DIRTY_SETS), MAX_DIRTY_SETS);
    }
    while (2ULL * sets <= MIN(wanted, MAX_CHOSEN_DIRTY_SETS))
        sets *= 2;
    return sets;
}

/* Older kernels put the queue before the bio or the request. */
static struct diskio_config fit_config(bool filtered, u64 folio_table_bytes)
{
    struct timespec jiffy = {0};
    u32 sets = dirty_sets(folio_table_bytes);
    u32 traced_bit = probe__enumerator("vmlinux", "BIO_TRACE_COMPLETION");

    clock_getres(CLOCK_MONOTONIC_COARSE, &jiffy);
    return (struct diskio_config){
        .bio_argument = arguments("block_bio_queue") - 1,
        .request_argument = arguments("block_rq_issue") - 1,
        .pause_argument = arguments("balance_dirty_pages") - 2,
        .dirty_sets = sets,
        .neighbour_bits = MIN(__builtin_ctz(sets), MOST_NEIGHBOUR_BITS),
        .btrfs_delalloc = probe__enumerator("btrfs", "EXTENT_DELALLOC"),
        .bio_is_traced = traced_bit ? 1U << traced_bit : 0,
        .jiffy_ns = jiffy.tv_nsec,
        .filtered = filtered,
        .sees_requested_ranges =
            arguments("page_cache_sync_ra") == 4 && arguments("mm_filemap_fault") > 0,
    };
}

static void choose_programs(struct diskio_bpf *bpf)
{
    u32 pause = bpf->rodata->config.pause_argument;

    bpf_program__set_autoload(bpf->progs.on_pause,
                              pause == PAUSE_ARGUMENT || pause == OLDER_PAUSE_ARGUMENT);
    bpf_program__set_autoload(bpf->progs.on_miss, arguments("page_cache_sync_ra") == 4);
    bpf_program__set_autoload(bpf->progs.on_dirty_folio, arguments("writeback_dirty_folio") > 0);
    bpf_program__set_autoload(bpf->progs.on_dirty_page, arguments("writeback_dirty_page") > 0);
    bpf_program__set_autoload(bpf->progs.on_uring_submit, arguments("io_uring_submit_req") > 0);
    /* With two arguments its first is the request; older forms do not give it there. */
    bpf_program__set_autoload(bpf->progs.on_uring_submit_sqe,
                              arguments("io_uring_submit_sqe") == 2);
    bpf_program__set_autoload(bpf->progs.on_direct, arguments("iomap_dio_rw_begin") > 0);
}

int hooks__open(bool filtered, u64 folio_table_bytes, struct diskio_bpf **result)
{
    int err = probe__check_tracepoints();

    if (err)
        return err;
    struct diskio_bpf *bpf = diskio_bpf__open_fitted();

    if (!bpf)
        return fail_errno("cannot open the BPF object that traces block requests");
    bpf->rodata->config = fit_config(filtered, folio_table_bytes);
    bpf_map__set_max_entries(bpf->maps.dirty_table, bpf->rodata->config.dirty_sets * DIRTY_WAYS);
    choose_programs(bpf);
    fs_hooks__choose(bpf);
    fuller_hooks__set_aside(bpf);
    *result = bpf;
    return 0;
}

int hooks__attach(struct probe *probe, struct diskio_bpf *bpf)
{
    struct bpf_program *writepage = bpf->progs.on_btrfs_writepage;
    int err = probe__attach_tracepoint(probe, bpf->obj, writepage, "extent_writepage");

    err = err ?: probe__attach_tracepoint(probe, bpf->obj, writepage, "__extent_writepage");
    err = err ?: probe__attach(probe, bpf->obj, HOOKS_NAME);
    err = err ?: fs_hooks__attach(probe, bpf, HOOKS_NAME);
    return MIN(err, 0);
}
