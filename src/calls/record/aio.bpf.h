/* Linux AIO has no tracepoints: an operation lasts from io_submit until io_getevents returns it. */
#pragma once

#include <linux/aio_abi.h>

#include "calls/record/operations.bpf.h"
#include "calls/record/syscalls.bpf.h"

#define MAX_AIO_BATCH (GROUP * GROUP)

enum aio_step {
    AIO_BEGIN, /* before the call, since another thread may reap before io_submit returns */
    AIO_REFUSE,
    AIO_DROP_OFFSET,
    AIO_REAP,
};

/* A step to take for each entry of an array in the program's memory. */
struct aio_batch {
    enum aio_step step;
    u64 address;
    s64 count;
};

/* The completion event repeats both words. A key is never 0, and lacks io_uring's top bit. */
INLINE u64 aio_key(u64 iocb, u64 data)
{
    return hash_add(hash_add(CURRENT(tgid), iocb), data) >> 1 | 1;
}

/* The stack has no room for one. */
PROBE_MAP(iocbs, PERCPU_ARRAY, struct iocb, 1, 0);

/*
 * Fits the transfer in the hook's event to its file, and returns whether it appends. No append of
 * a batch has run yet, so each is taken to follow the one before; aio_check_appends sees to that.
 */
GLOBAL int aio_fit_to_file(void)
{
    struct hook_state *state = hook_state(HOOK_ENTER);
    struct thread *thread = find_thread();
    struct iocb *iocb = map_at(&iocbs, 0);

    if (!state || !thread || !iocb)
        return false;
    struct file *file = probe_fd_file(iocb->aio_fildes);
    struct inode *inode = KREAD(file, f_inode);
    struct call_record *call = &state->event.call;
    u32 flags = (KREAD(inode, i_mode) & MODE_TYPE) == MODE_REGULAR ? FILE_IS_REGULAR : 0;
    s64 size = KREAD(inode, i_size);

    call->result = call__moves_data(call->call) ? call->size : 0;
    if (call->call == CALL_READ && flags && call->flags & CALL_ON_DEVICE)
        call->result = MIN(call->result, MAX(size - (s64)call->offset, 0));
    if (call->call != CALL_WRITE || !write_appends(flags | open_flags(file), iocb->aio_rw_flags))
        return false;
    if (!thread->appends.inode)
        thread->appends = (struct aio_appends){inode, size};
    call->offset = thread->appends.inode == inode ? thread->appends.end : NO_OFFSET;
    thread->appends.end += thread->appends.inode == inode ? call->size : 0;
    return true;
}

GLOBAL int aio_begin_one(u64 slot)
{
    struct hook_state *state = hook_state(HOOK_ENTER);
    struct thread *thread = find_thread();
    u64 address = user_word(slot);
    struct iocb *iocb = map_at(&iocbs, 0);

    if (!state || !thread || !iocb || bpf_probe_read_user(iocb, sizeof(*iocb), (void *)address)) {
        probe_count(COUNTER_LOST_CALLS, 1);
        return 0;
    }
    const volatile struct call_rule *rule =
        &call_config.aio[iocb->aio_lio_opcode & (AIO_RULES - 1)];
    struct call_record *call = &state->event.call;
    u64 key = aio_key(address, iocb->aio_data);

    if (iocb->aio_lio_opcode >= AIO_RULES || !rule->action)
        return 0;
    if (operation_find(key)) /* the last one with this key, whose end went unseen */
        end_operation(HOOK_ENTER, key, 0, 0);
    clear_operation(state, rule);
    u64 identity = describe_file(HOOK_ENTER, (u64)probe_fd_file(iocb->aio_fildes));

    if (!identity)
        return 0;
    call->offset = iocb->aio_offset;
    call->size =
        rule->is_vectored ? iovec_bytes(iocb->aio_buf, iocb->aio_nbytes) : iocb->aio_nbytes;
    call->flags |= iocb->aio_rw_flags & (RWF_DSYNC | RWF_SYNC) ? CALL_SYNCED : 0;
    add_caller(call, thread, HOOK_ENTER);
    bool appends = aio_fit_to_file();
    struct operation *operation = begin_operation(state, thread, key, iocb->aio_fildes, identity);

    if (operation)
        operation->appends = appends;
    return 0;
}

GLOBAL int aio_drop_offset(u64 slot)
{
    u64 address = user_word(slot);
    struct operation *operation = operation_find(aio_key(address, user_word(address)));

    if (operation && operation->appends)
        operation->event.call.flags &= ~(CALL_HAS_OFFSET | CALL_PATTERNS);
    return 0;
}

GLOBAL int aio_refuse_one(u64 slot, s64 now_ns, s64 error)
{
    struct hook_state *state = hook_state(HOOK_EXIT);
    u64 address = user_word(slot), key = aio_key(address, user_word(address));
    struct operation *operation = operation_find(key);

    if (error < 0)
        return end_operation(HOOK_EXIT, key, now_ns, error);
    if (state && operation)
        drop_operation(state, operation);
    return 0;
}

/* An error is that of the first operation. Those after the last accepted one never began. */
INLINE struct aio_batch aio_refused(u64 list, s64 count, s64 now_ns, s64 result)
{
    s64 accepted = MAX(result, 0);

    if (accepted > MAX_AIO_BATCH)
        probe_count(COUNTER_LOST_CALLS, accepted - MAX_AIO_BATCH);
    if (result < 0 && count > 0)
        aio_refuse_one(list, now_ns, result);
    return (struct aio_batch){AIO_REFUSE, list + accepted * sizeof(u64),
                              MIN(count, MAX_AIO_BATCH) - accepted};
}

GLOBAL int aio_reap_one(u64 address, s64 now_ns)
{
    struct io_event event;

    if (bpf_probe_read_user(&event, sizeof(event), (void *)address))
        return 0;
    return end_operation(HOOK_EXIT, aio_key(event.obj, event.data), now_ns, event.res);
}

GLOBAL int aio_take_group(u32 step, u64 address, s64 first, s64 count, s64 now_ns)
{
    for (s64 i = 0; i < GROUP && first + i < count; i++) {
        if (step == AIO_BEGIN)
            aio_begin_one(address + (first + i) * sizeof(u64));
        else if (step == AIO_DROP_OFFSET)
            aio_drop_offset(address + (first + i) * sizeof(u64));
        else if (step == AIO_REFUSE)
            aio_refuse_one(address + (first + i) * sizeof(u64), now_ns, 0);
        else
            aio_reap_one(address + (first + i) * sizeof(struct io_event), now_ns);
    }
    return 0;
}

INLINE void aio_take(struct aio_batch batch, s64 now_ns)
{
    for (s64 first = 0; first < MAX_AIO_BATCH && first < batch.count; first += GROUP)
        aio_take_group(batch.step, batch.address, first, batch.count, now_ns);
}

/* The offsets of a batch's appends hold only if they left the file at the size that they foretold.
 */
INLINE void aio_check_appends(u64 list, s64 accepted)
{
    const struct thread *thread = find_thread();

    if (thread && thread->appends.inode &&
        (u64)KREAD(thread->appends.inode, i_size) != thread->appends.end)
        aio_take((struct aio_batch){AIO_DROP_OFFSET, list, accepted}, 0);
}
