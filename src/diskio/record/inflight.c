#include "diskio/record/inflight.h"

#include <bpf/bpf.h>

#include "base/idmap.h"
#include "diskio/record/saved_callers.h"
#include "result/held_ids.h"

#include "diskio/record/diskio.skel.h"

void inflight__init(struct inflight *inflight, const struct diskio_bpf *bpf)
{
    *inflight = (struct inflight){bpf, SLOT_TABLE_IN(bpf, inflight)};
}

void inflight__free(struct inflight *inflight)
{
    slot_table__close(&inflight->table);
}

typedef int (*io_visitor)(void *context, u64 key, const struct io *io);

struct io_walk {
    u64 before_ns;
    io_visitor visitor;
    void *context;
};

static int visit(void *context, const void *entry)
{
    const struct io_walk *walk = context;
    const struct inflight_io *inflight = entry;
    const struct io *io = &inflight->io;

    return io->state & (IO_IS_PARENT | IO_IS_FRONT) || io__begin_ns(io) >= walk->before_ns
               ? 0
               : walk->visitor(walk->context, inflight->slot.key, io);
}

static int visit_inflight(struct inflight *inflight, u64 before_ns, io_visitor visitor,
                          void *context)
{
    return slot_table__walk_if_used(&inflight->table, visit,
                                    &(struct io_walk){before_ns, visitor, context});
}

static bool seems_over(const struct diskio_bpf *bpf, u64 key, const struct io *io, bool at_end)
{
    u64 arguments[] = {key, at_end};
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof(arguments));

    return (io->state & IO_IS_REQUEST || io__stands_for_request(io)) &&
           !(io->flags & REQUEST_REMOTE) &&
           !bpf_prog_test_run_opts(bpf_program__fd(bpf->progs.reap), &run) && run.retval;
}

static int reap(void *bpf, u64 key, const struct io *io)
{
    seems_over(bpf, key, io, true);
    return 0;
}

void inflight__reap(struct inflight *inflight, u64 before_ns)
{
    visit_inflight(inflight, before_ns, reap, (void *)inflight->bpf);
}

static int add_io(void *ios, UNUSED u64 key, const struct io *io)
{
    return vec_push((io_list *)ios, *io);
}

int inflight__list(struct inflight *inflight, u64 before_ns, io_list *ios)
{
    return visit_inflight(inflight, before_ns, add_io, ios);
}

struct look {
    const struct diskio_bpf *bpf;
    u64 old_ns;
    struct idmap old; /* when each began, by key */
    io_list *ios;
};

/* To the kernel, a flush that waits to be issued again looks like a request that is over. */
static int read_first(void *context, u64 key, const struct io *entry)
{
    struct look *look = context;
    struct io io = *entry;

    if (io__begin_ns(&io) >= look->old_ns)
        return vec_push(look->ios, io);
    bool requeued_flush = io.state & IO_AWAITS_ISSUE && !io.part.bytes;

    if (!io__begin_ns(&io) || (!requeued_flush && seems_over(look->bpf, key, &io, false)))
        return 0;
    u64 *begin_ns = idmap__put(&look->old, key);

    if (begin_ns)
        *begin_ns = io__begin_ns(&io);
    return 0;
}

/* A slot that has just been taken still holds the times of its last use. */
static int read_again(void *context, u64 key, const struct io *entry)
{
    struct look *look = context;
    struct io io = *entry;
    const u64 *begin_ns = idmap__find(&look->old, key);

    if (!begin_ns || *begin_ns != io__begin_ns(&io))
        return 0;
    idmap__remove(&look->old, key);
    return vec_push(look->ios, io);
}

int inflight__look(struct inflight *inflight, u64 old_ns, io_list *ios)
{
    struct look look = {inflight->bpf, old_ns, IDMAP(u64), ios};
    int err = visit_inflight(inflight, ~0ULL, read_first, &look);

    if (!err && look.old.count)
        err = visit_inflight(inflight, old_ns, read_again, &look);
    idmap__free(&look.old);
    return err;
}

static int hold(void *held, const void *entry)
{
    const struct io *io = &((const struct inflight_io *)entry)->io;

    held_ids__add(held, io->part.origin);
    held_ids__add(held, io->submitter);
    held_ids__add(held, io->flags & REQUEST_REMOTE ? 0 : io->flush_origin);
    return 0;
}

/* Nothing tells which of them are still to be used. */
static void hold_saved_callers(const struct bpf_map *map, struct held_ids *held)
{
    const struct saved_caller *callers = probe__map_array(map);

    for (size_t i = 0; callers && i < SAVED_CALLER_SLOTS; i++) {
        if (!callers[i].key)
            continue;
        held_ids__add(held, callers[i].task);
        held_ids__add(held, stack_id__untagged(callers[i].stack));
    }
    probe__unmap_array(map, callers);
}

void inflight__hold(const struct inflight *inflight, struct held_ids *held)
{
    hold_saved_callers(inflight->bpf->maps.saved_callers, held);
    slot_table__walk(&inflight->table, hold, held);
}
