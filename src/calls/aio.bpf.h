/* Linux AIO has no tracepoints: an operation lasts from io_submit until io_getevents returns it. */
#pragma once

#include <linux/aio_abi.h>

#include "calls/operations.bpf.h"
#include "calls/syscalls.bpf.h"

#define MAX_AIO_BATCH 1024

/* The completion event repeats both words. The top bit is never 0 in an io_uring key. */
INLINE u64 aio_key(u64 iocb, u64 data)
{
    return hash_add(hash_add(KREAD(current_task(), tgid), iocb), data) >> 1;
}

GLOBAL int aio_begin_one(u64 slot)
{
    struct hook_state *state = hook_state(HOOK_ENTER);
    u64 address = user_word(slot);
    struct iocb iocb;

    if (!state || bpf_probe_read_user(&iocb, sizeof(iocb), (void *)address)) {
        probe_count(COUNTER_LOST_CALLS, 1);
        return 0;
    }
    const volatile struct call_rule *rule = &call_config.aio[iocb.aio_lio_opcode & (AIO_RULES - 1)];
    struct call_record *call = &state->event.call;
    u64 key = aio_key(address, iocb.aio_data);

    if (iocb.aio_lio_opcode >= AIO_RULES || !rule->action)
        return 0;
    prepare_operation(state, HOOK_ENTER, key, rule);
    u64 identity = describe_file(HOOK_ENTER, (u64)probe_fd_file(iocb.aio_fildes));

    if (!identity)
        return 0;
    call->offset = iocb.aio_offset;
    call->size = rule->vector ? iovec_bytes(iocb.aio_buf, iocb.aio_nbytes) : iocb.aio_nbytes;
    call->flags |= iocb.aio_rw_flags & (RWF_DSYNC | RWF_SYNC) ? CALL_SYNCED : 0;
    begin_operation(state, HOOK_ENTER, key, iocb.aio_fildes, identity);
    return 0;
}

/* Before the call, since another thread may reap an operation before io_submit returns. */
GLOBAL int aio_begin(u64 list, s64 count)
{
    for (s64 i = 0; i < MAX_AIO_BATCH && i < count; i++)
        aio_begin_one(list + i * sizeof(u64));
    return 0;
}

GLOBAL int aio_refuse_one(u64 slot, s64 now_ns, s64 error)
{
    struct hook_state *state = hook_state(HOOK_EXIT);
    u64 address = user_word(slot), key = aio_key(address, user_word(address));
    struct operation *operation = find_operation(key);

    if (error < 0)
        return end_operation(HOOK_EXIT, key, now_ns, error);
    if (state && operation && operation->pending) {
        operation->pending = false;
        state->operations_ended++;
    }
    return 0;
}

/* An error is that of the first operation. Those after the last accepted one never began. */
GLOBAL int aio_submitted(u64 list, s64 count, s64 now_ns, s64 result)
{
    s64 accepted = MAX(result, 0);

    if (accepted > MAX_AIO_BATCH)
        probe_count(COUNTER_LOST_CALLS, accepted - MAX_AIO_BATCH);
    list += accepted * sizeof(u64);
    count = MIN(count, MAX_AIO_BATCH) - accepted;
    if (count > 0)
        aio_refuse_one(list, now_ns, result);
    for (s64 i = 1; i < MAX_AIO_BATCH && i < count; i++)
        aio_refuse_one(list + i * sizeof(u64), now_ns, 0);
    return 0;
}

GLOBAL int aio_reap_one(u64 address, s64 now_ns)
{
    struct io_event event;

    if (bpf_probe_read_user(&event, sizeof(event), (void *)address))
        return 0;
    return end_operation(HOOK_EXIT, aio_key(event.obj, event.data), now_ns, event.res);
}

GLOBAL int aio_reaped(u64 events, s64 count, s64 now_ns)
{
    for (s64 i = 0; i < MAX_AIO_BATCH && i < count; i++)
        aio_reap_one(events + i * sizeof(struct io_event), now_ns);
    return 0;
}
