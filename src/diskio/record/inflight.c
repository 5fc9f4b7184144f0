#include "diskio/record/inflight.h"

#include <bpf/bpf.h>

#include "probe/slot_table.h"

#include "diskio/record/diskio.skel.h"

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
    u64 begin_ns = io->queued_ns ? io->queued_ns : io->issued_ns;

    return io->state & (IO_IS_PARENT | IO_IS_FRONT) || begin_ns >= walk->before_ns
               ? 0
               : walk->visitor(walk->context, inflight->slot.key, io);
}

static int visit_inflight(const struct diskio_bpf *bpf, u64 before_ns, io_visitor visitor,
                          void *context)
{
    return slot_table__walk(bpf->maps.inflight_slots, bpf->maps.inflight_overflow, visit,
                            &(struct io_walk){before_ns, visitor, context});
}

static int reap(void *program, u64 key, const struct io *io)
{
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &key, .ctx_size_in = sizeof(key));

    if (io->state & IO_IS_REQUEST)
        bpf_prog_test_run_opts(bpf_program__fd(program), &run);
    return 0;
}

void inflight__reap(const struct diskio_bpf *bpf, u64 before_ns)
{
    visit_inflight(bpf, before_ns, reap, bpf->progs.reap);
}

static int add_io(void *ios, UNUSED u64 key, const struct io *io)
{
    return vec_push((io_list *)ios, *io);
}

int inflight__list(const struct diskio_bpf *bpf, u64 before_ns, io_list *ios)
{
    return visit_inflight(bpf, before_ns, add_io, ios);
}
