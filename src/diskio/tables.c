#include "diskio/tables.h"

#include <bpf/bpf.h>
#include <time.h>
#include <unistd.h>

#include "probe/probe.h"

#include "diskio/diskio.skel.h"

/* Room for half of memory to be dirty in single pages, within 2 to 32 MiB. */
#define PAGES_PER_FOLIO_SET (2 * FOLIO_WAYS)
#define MIN_FOLIO_SETS (1 << 16)
#define MAX_FOLIO_SETS (1 << 20)
#define MAX_CHOSEN_FOLIO_SETS (1 << 25)

static int arguments(const char *tracepoint)
{
    return probe__tracepoint_arguments(NULL, tracepoint);
}

int tables__check_tracepoints(void)
{
    static const char *const needed[] = {"block_bio_queue", "block_rq_issue", "block_rq_complete"};

    for (size_t i = 0; i < ARRAY_SIZE(needed); i++) {
        if (arguments(needed[i]) < 0)
            return fail(-ENOTSUP,
                        "this kernel lacks the tracepoint %s: use one built with CONFIG_BLOCK and "
                        "CONFIG_EVENT_TRACING, as every distribution's is",
                        needed[i]);
    }
    return 0;
}

static u32 folio_sets(u64 bytes)
{
    u64 wanted = bytes / sizeof(struct folio_set);
    u32 sets = 1;

    if (!bytes) {
        wanted = sysconf(_SC_PHYS_PAGES) / PAGES_PER_FOLIO_SET;
        wanted = MIN(MAX(wanted, MIN_FOLIO_SETS), MAX_FOLIO_SETS);
    }
    while (2ULL * sets <= MIN(wanted, MAX_CHOSEN_FOLIO_SETS))
        sets *= 2;
    return sets;
}

/* Older kernels put the queue before the bio or the request. */
static struct diskio_config fit_config(bool filtered, u64 folio_table_bytes)
{
    struct timespec jiffy = {0};

    clock_getres(CLOCK_MONOTONIC_COARSE, &jiffy);
    return (struct diskio_config){
        .bio_argument = arguments("block_bio_queue") - 1,
        .request_argument = arguments("block_rq_issue") - 1,
        .pause_argument = arguments("balance_dirty_pages") - 2,
        .folio_sets = folio_sets(folio_table_bytes),
        .jiffy_ns = jiffy.tv_nsec,
        .filtered = filtered,
        .has_demand_hooks =
            arguments("page_cache_sync_ra") == 4 && arguments("mm_filemap_fault") > 0,
    };
}

static void choose_programs(struct diskio_bpf *bpf)
{
    u32 pause = bpf->rodata->config.pause_argument;

    bpf_program__set_autoload(bpf->progs.on_pause, pause == 6 || pause == 10);
    bpf_program__set_autoload(bpf->progs.on_miss, arguments("page_cache_sync_ra") == 4);
    bpf_program__set_autoload(bpf->progs.on_dirty_folio, arguments("writeback_dirty_folio") > 0);
    bpf_program__set_autoload(bpf->progs.on_dirty_page, arguments("writeback_dirty_page") > 0);
    bpf_program__set_autoload(bpf->progs.on_uring_submit, arguments("io_uring_submit_req") > 0);
    /* With two arguments its first is the request; older forms do not give it there. */
    bpf_program__set_autoload(bpf->progs.on_uring_submit_sqe,
                              arguments("io_uring_submit_sqe") == 2);
    bpf_program__set_autoload(bpf->progs.on_direct, arguments("iomap_dio_rw_begin") > 0);
}

int tables__open(bool filtered, u64 folio_table_bytes, struct diskio_bpf **result)
{
    int err = tables__check_tracepoints();

    if (err)
        return err;
    struct diskio_bpf *bpf = diskio_bpf__open();

    if (!bpf)
        return fail_errno("cannot open the BPF object that traces block requests");
    bpf->rodata->config = fit_config(filtered, folio_table_bytes);
    bpf_map__set_max_entries(bpf->maps.dirty_folios, bpf->rodata->config.folio_sets);
    choose_programs(bpf);
    *result = bpf;
    return 0;
}

/* Has the kernel record a request that is over, though its completion went unseen. */
static bool reap(const struct diskio_bpf *bpf, u64 key)
{
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &key, .ctx_size_in = sizeof(key));

    return !bpf_prog_test_run_opts(bpf_program__fd(bpf->progs.reap), &run) && run.retval;
}

static int add_flight(const struct diskio_bpf *bpf, io_list *flights, u64 key, const struct io *io,
                      u64 before_ns)
{
    u64 begin_ns = io->queued_ns ? io->queued_ns : io->issued_ns;

    if (io->state & (IO_IS_ROOT | IO_IS_FRONT) || begin_ns >= before_ns)
        return 0;
    if (io->state & IO_IS_REQUEST && !bpf->bss->frozen && reap(bpf, key))
        return 0;
    return vec_push(flights, *io);
}

int tables__list_flights(const struct diskio_bpf *bpf, u64 before_ns, io_list *flights)
{
    const struct flight *slots = probe__map_array(bpf->maps.flights);
    int fd = bpf_map__fd(bpf->maps.spilled_flights), err = slots ? 0 : -ENOMEM;
    size_t tries = bpf_map__max_entries(bpf->maps.spilled_flights);
    struct flight spilled;
    u64 key;

    for (size_t i = 0; !err && i < FLIGHT_SLOTS; i++)
        err = slots[i].key ? add_flight(bpf, flights, slots[i].key, &slots[i].io, before_ns) : 0;
    probe__unmap_array(bpf->maps.flights, slots);
    /* The walk starts over whenever its key is removed under it, so it needs a bound. */
    for (u64 *after = NULL; !err && tries-- && !bpf_map_get_next_key(fd, after, &key); after = &key)
        err = bpf_map_lookup_elem(fd, &key, &spilled)
                  ? 0
                  : add_flight(bpf, flights, key, &spilled.io, before_ns);
    return err;
}

int tables__sum_dirty(const struct diskio_bpf *bpf, struct idmap *bytes)
{
    const u64 *words = probe__map_array(bpf->maps.dirty_folios), page = getpagesize();
    size_t count = (size_t)bpf->rodata->config.folio_sets * FOLIO_WAYS;
    int err = words ? 0 : -ENOMEM;

    for (size_t i = 0; !err && i < count; i++) {
        u64 word = words[i], *sum;

        if ((word & (FOLIO_OF_TARGET | FOLIO_WRITTEN)) != FOLIO_OF_TARGET)
            continue;
        if ((sum = idmap__put(bytes, word >> FOLIO_ORIGIN_SHIFT)))
            *sum += page << (word & FOLIO_ORDER_MASK);
        else
            err = -ENOMEM;
    }
    probe__unmap_array(bpf->maps.dirty_folios, words);
    return err;
}
