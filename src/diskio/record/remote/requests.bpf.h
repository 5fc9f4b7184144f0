/*
 * How a protocol's hooks begin and end a request to a remote mount:
 *
 *     scratch = remote_prepare(hook, kind, super, op, command);   NULL: the mount is not recorded
 *     scratch->io.part.bytes = ..., .offset = ...;                the offset plus 1
 *     found = classify_remote_...(hook, ...);                     see origins.bpf.h
 *     remote_begin(ctx, hook, scratch, key, found, awaited);
 *     ...
 *     request = remote_find(key);                                 to add to request->io
 *     remote_issued(request, now_ns);                             it leaves the client's queue
 *     remote_end(request, key, error, now_ns);
 *
 * `hook` is the program's own in enum hook, and `key` the address of a kernel object that lasts as
 * long as the request. In between, it lies in the block hooks' table of I/O in flight.
 */
#pragma once

#include "diskio/record/remote/origins.bpf.h"
#include "diskio/record/requests.bpf.h"

#define EINTR 4
#define EIO 5
#define LAST_ERRNO 255
#define FIRST_RESTART_ERROR 512 /* the kernel's own, for a call that a signal interrupted */
#define LAST_RESTART_ERROR 516

/* A mount that is new has not been listed yet, which matters only with --device. */
INLINE bool mount_is_recorded(struct super_block *super, enum device_kind kind)
{
    if (!super || KREAD(super, s_bdev))
        return false;
    return (kind != DEVICE_CALLS && !config.filtered) || mount_kind(super) == kind;
}

INLINE struct hook_scratch *remote_prepare(u32 hook, enum device_kind kind,
                                           struct super_block *super, enum op op, u16 command)
{
    struct hook_scratch *scratch = scratch_of(hook);

    if (!scratch || !mount_is_recorded(super, kind))
        return NULL;
    const volatile struct call_rule *rule = rule_of(current_syscall());
    struct io *io = &scratch->io;

    __builtin_memset(io, 0, sizeof(*io));
    io->queued_ns = io->issued_ns = bpf_ktime_get_ns();
    io->device =
        KREAD(super, s_dev) | REMOTE_DEVICE | (current_serves_loop() ? UNDER_LOOP_DEVICE : 0);
    io->flags = REQUEST_REMOTE | REQUEST_ISSUE_UNSEEN;
    io->cpu = bpf_get_smp_processor_id();
    io->op = op;
    io->state = IO_IS_REQUEST;
    io->command = command;
    io->kind = kind;
    io->syscall = rule ? rule->syscall : SYSCALL_unknown;
    scratch->bio = NULL;
    scratch->own_task = 0;
    origin_begin(scratch);
    return scratch;
}

INLINE struct inflight_io *remote_find(u64 key)
{
    struct inflight_io *request = inflight_find(key);

    return request && request->io.flags & REQUEST_REMOTE ? request : NULL;
}

/* Without this, its time in the queue and its time at the server are not told apart. */
INLINE void remote_issued(struct inflight_io *request, u64 now_ns)
{
    request->io.issued_ns = now_ns;
    request->io.flags &= ~REQUEST_ISSUE_UNSEEN;
}

/* `error` is 0 or a negative errno. */
INLINE void remote_end_by(struct inflight_io *request, u64 key, s32 error, u64 now_ns, u32 server)
{
    bool restarts = -error >= FIRST_RESTART_ERROR && -error <= LAST_RESTART_ERROR;

    request->io.status = restarts ? -EINTR : error > 0 || -error > LAST_ERRNO ? -EIO : error;
    if (request->io.client)
        probe_set_awaits_server(request->io.client, false);
    request->io.server = server;
    finish_io(key, now_ns);
}

INLINE void remote_end(struct inflight_io *request, u64 key, s32 error, u64 now_ns)
{
    remote_end_by(request, key, error, now_ns, 0);
}

/* For one that is found to be over, though no hook saw it end. Its time is unknown. */
GLOBAL int remote_end_unseen(u64 key, s32 error)
{
    struct inflight_io *request = remote_find(key);

    if (request) {
        request->io.flags |= REQUEST_BAD_TIME;
        remote_end(request, key, error, bpf_ktime_get_ns());
    }
    return 0;
}

/* A read that only checks its file's attributes is served by the cache. */
INLINE bool revalidates(const struct io *io)
{
    const volatile struct call_rule *rule =
        io->op == OP_METADATA ? rule_of(current_syscall()) : NULL;

    return rule && (rule->call == CALL_READ || rule->action == ACTION_COPY);
}

/*
 * With `awaited`, the current thread does nothing but wait for it, so its sleeps until the end are
 * waits for storage. Returns the request, or NULL if there is no room, which has been counted.
 */
INLINE struct inflight_io *remote_begin(u64 *ctx, u32 hook, struct hook_scratch *scratch, u64 key,
                                        int found, bool awaited)
{
    struct origin_record *origin = &scratch->new_origin.record;
    struct thread_note *note = thread_note();

    if (found == CLASS_NEEDS_OWNER || found == CLASS_INFERS_OWNER)
        find_owner(hook);
    if (found == CLASS_INFERS_OWNER)
        origin->basis = BASIS_INFERRED;
    if (found != CLASS_DONE) {
        origin->kernel_stack = scratch->target ? stack_kernel(ctx, hook) : 0;
        scratch->io.part.origin = origin_id(hook, origin->cause);
    }
    scratch->io.submitter = scratch->own_task ?: probe_task_id();
    if (note && !revalidates(&scratch->io))
        note->bios++;
    struct inflight_io *request = inflight_find(key);

    if (request && request->io.flags & REQUEST_REMOTE) {
        remote_end_unseen(key, 0);
        request = NULL;
    }
    request = request ?: inflight_add(key);
    if (!request) {
        count_unrecorded(scratch->io.device, scratch->io.op, scratch->io.part.bytes, false);
        return NULL;
    }
    if (awaited) {
        scratch->io.client = kernel_tid();
        probe_set_awaits_server(scratch->io.client, true);
    }
    request->io = scratch->io;
    return request;
}
