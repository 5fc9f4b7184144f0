#include "diskio/record/inflight.h"

#include <bpf/bpf.h>

#include "probe/probe.h"

#include "diskio/record/diskio.skel.h"

typedef int (*io_visitor)(void *context, u64 key, const struct io *io);

static int visit(u64 key, const struct io *io, u64 before_ns, io_visitor visitor, void *context)
{
    u64 begin_ns = io->queued_ns ? io->queued_ns : io->issued_ns;

    return io->state & (IO_IS_PARENT | IO_IS_FRONT) || begin_ns >= before_ns
               ? 0
               : visitor(context, key, io);
}

static int visit_inflight(const struct diskio_bpf *bpf, u64 before_ns, io_visitor visitor,
                          void *context)
{
    const struct inflight_io *slots = probe__map_array(bpf->maps.inflight_slots);
    int fd = bpf_map__fd(bpf->maps.inflight_overflow), err = slots ? 0 : -ENOMEM;
    size_t tries = bpf_map__max_entries(bpf->maps.inflight_overflow);
    struct inflight_io overflowed;
    u64 key;

    for (size_t i = 0; !err && i < INFLIGHT_SLOTS; i++)
        err = slots[i].key ? visit(slots[i].key, &slots[i].io, before_ns, visitor, context) : 0;
    probe__unmap_array(bpf->maps.inflight_slots, slots);
    /* The walk starts over whenever its key is removed under it, so it needs a bound. */
    for (u64 *after = NULL; !err && tries-- && !bpf_map_get_next_key(fd, after, &key); after = &key)
        err = bpf_map_lookup_elem(fd, &key, &overflowed)
                  ? 0
                  : visit(key, &overflowed.io, before_ns, visitor, context);
    return err;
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
