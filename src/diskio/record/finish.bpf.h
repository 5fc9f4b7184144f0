/* Sends the one event of a request, whether or not a hook saw its end. */
#pragma once

#include "diskio/record/inflight.bpf.h"

bool frozen = false; /* the hooks are being detached, so a missing completion is no loss */

/* A struct issue_clock, as a global function can take it. */
union issue_clock_word {
    struct issue_clock clock;
    u32 word;
};

INLINE_IF_RECENT int send_io(u64 key, u64 completed_ns, u32 clock_word)
{
    struct inflight_io *inflight = inflight_find(key);

    if (!inflight)
        return 0;
    if (probe_recording()) {
        struct request_event *event = probe_reserve(sizeof(*event));

        if (event) {
            event->kind = EVENT_REQUEST;
            event->clock = (union issue_clock_word){.word = clock_word}.clock;
            event->completed_ns = completed_ns;
            event->io = inflight->io;
            probe_submit(event);
        } else {
            count_unrecorded(inflight->io.device, inflight->io.op, inflight->io.part.bytes, false);
        }
    }
    inflight_retire(inflight, key);
    return 0;
}

/* Sends the I/O under `key`, and forgets it. */
GLOBAL_IF_RECENT int finish_io(u64 key, u64 completed_ns)
{
    return send_io(key, completed_ns, 0);
}

/* Some kernels do not run the hooks for every completion. All but its time is still known. */
GLOBAL int finish_unseen(u64 key)
{
    struct inflight_io *inflight = inflight_find(key);

    if (!inflight)
        return 0;
    if (io__is_empty_write(&inflight->io))
        count_unrecorded(inflight->io.device, OP_WRITE, 0, true);
    if (!inflight->io.state)
        inflight->io.flags |= REQUEST_ISSUE_UNSEEN;
    inflight->io.flags |= REQUEST_BAD_TIME;
    if (probe_recording())
        probe_count(COUNTER_LOST_COMPLETIONS, 1);
    return finish_io(key, bpf_ktime_get_ns());
}

/* As inflight_put. Whatever is still at a new bio's address has ended. */
INLINE struct inflight_io *inflight_put_bio(u64 bio)
{
    struct inflight_io *old = inflight_find(bio);

    if (old && (old->io.state & IO_IS_REQUEST || io__stands_for_request(&old->io))) {
        if (frozen)
            return NULL;
        finish_unseen(bio);
    } else if (old && io__is_empty_write(&old->io)) {
        count_unrecorded(old->io.device, OP_WRITE, 0, true);
    }
    return inflight_put(bio);
}
