/* System calls that do their work before they return. */
#pragma once

#include <linux/fs.h>

#include "calls/record/threads.bpf.h"

#define MAP_ANONYMOUS 0x20
#define EINTR 4
#define FIRST_RESTART_ERROR 512 /* the kernel's own, for a call that a signal interrupted */
#define MAX_ERRNO 4095

INLINE bool uses_position(const struct thread *thread)
{
    return !thread->rule.offset || thread_argument(thread, thread->rule.offset) == -1ULL;
}

/* Notes the file before the call, which may close it. Returns false if it is yet to be learnt. */
INLINE bool note_open_file(struct thread *thread, const bool may_learn)
{
    struct hook_state *state = hook_state(HOOK_ENTER);
    bool anonymous = thread->rule.call == CALL_MMAP && thread->arguments[4] & MAP_ANONYMOUS;

    thread->open_file = anonymous ? NULL : probe_fd_file(thread_argument(thread, thread->rule.fd));
    if (state)
        thread->file = examine_file(state, HOOK_ENTER, thread->open_file, may_learn);
    if (!thread->file.identity && !thread->file.unknown) {
        thread->rule.action = ACTION_NONE;
        probe_call_ended();
    } else if (call__moves_data(thread->rule.call) && uses_position(thread)) {
        thread->position = KREAD(thread->open_file, f_pos);
    }
    return !thread->file.unknown;
}

/* Last of all, so that the hook's own work is no part of the call's duration. */
INLINE void start_clock(struct thread *thread)
{
    if (!thread->rule.action)
        return;
    thread->bios = probe_thread_bios();
    thread->begin_ns = bpf_ktime_get_ns();
}

INLINE void start_event(struct call_event *event, struct thread *thread, s64 now_ns, s64 result)
{
    event->call = (struct call_record){
        .time_ns = thread->begin_ns,
        .duration_ns = now_ns - thread->begin_ns,
        .result = result <= -FIRST_RESTART_ERROR && result >= -MAX_ERRNO ? -EINTR : result,
        .call = thread->rule.call,
        .syscall = thread->rule.syscall,
    };
}

INLINE void settle_syscall(struct call_event *event, const struct thread *thread)
{
    event->call.flags |= probe_thread_bios() != thread->bios ? CALL_REACHED_DEVICE : 0;
    call_event__settle(event);
}

/* Disposes of the exit hook's event. */
GLOBAL int finish_syscall(void)
{
    struct hook_state *state = hook_state(HOOK_EXIT);
    struct thread *thread = find_thread();

    if (!state || !thread)
        return 0;
    struct call_record *call = &state->event.call;

    settle_syscall(&state->event, thread);
    /* Totals have no use for the size asked, so it is summed only for a record. */
    if (thread->rule.vector && call_is_kept(call))
        call->size = iovec_bytes(thread_argument(thread, thread->rule.vector), call->size);
    add_caller(call, thread, HOOK_EXIT);
    send_call(&state->event, count_call(HOOK_EXIT));
    return 0;
}

INLINE bool appends(const struct call_record *call, struct file *file, u64 write_flags)
{
    return call->call == CALL_WRITE &&
           (KREAD(file, f_flags) & OPEN_APPEND || write_flags & RWF_APPEND);
}

/*
 * The place of an append is known only after the call. For any other, a position that moved by
 * more than its bytes means that someone else used the descriptor meanwhile, before or after.
 */
INLINE void place_transfer(struct call_record *call, struct thread *thread)
{
    u64 bytes = call__bytes(call), flags = thread_argument(thread, thread->rule.write_flags);
    struct file *file = thread->open_file;

    if (uses_position(thread)) {
        call->offset = KREAD(file, f_pos) - bytes;
        if (call->offset != thread->position && !appends(call, file, flags))
            call->offset = -1ULL;
    } else if (appends(call, file, flags)) {
        call->offset = file_size(file) - bytes;
    }
    if (flags & (RWF_DSYNC | RWF_SYNC))
        call->flags |= CALL_SYNCED;
    /* Some files, in /proc and on FUSE, keep no position. */
    if ((s64)call->offset < 0)
        call->flags &= ~CALL_HAS_OFFSET;
    if (bytes && call->flags & CALL_HAS_OFFSET)
        call->flags |= thread_pattern(thread, thread_argument(thread, thread->rule.fd),
                                      thread->file.identity, call->offset, bytes);
}

INLINE void end_plain(struct call_event *event, struct thread *thread)
{
    const struct call_rule *rule = &thread->rule;
    struct call_record *call = &event->call;

    call->file = rule->fd ? thread->file.id : 0;
    call->flags = rule->fd ? thread->file.flags : CALL_ON_DEVICE;
    call->offset = thread_argument(thread, rule->offset);
    call->size = thread_argument(thread, rule->size);
    event->region_shift = thread->file.region_shift;
    if (call__moves_data(call->call)) {
        place_transfer(call, thread);
    } else if (call->call == CALL_SEEK && call->result >= 0) {
        call->offset = call->result;
    } else if (!rule->offset) {
        call->flags &= ~CALL_HAS_OFFSET;
    }
    if (call->call == CALL_MMAP && call->result > 0)
        call->result = 0; /* the address would give away the layout of the process */
}

/* Ends a call that names its file by a path. Returns false if it does not count. */
GLOBAL int end_named(u32 action)
{
    struct hook_state *state = hook_state(HOOK_EXIT);
    struct thread *thread = find_thread();

    if (!state || !thread)
        return false;
    const struct call_rule *rule = &thread->rule;
    struct call_record *call = &state->event.call;
    int fd = rule->fd ? thread_argument(thread, rule->fd) : AT_FDCWD;

    call->size = thread_argument(thread, rule->size);
    if (action == ACTION_OPEN && call->result >= 0) {
        fd = call->result;
        thread_stream(thread, fd)->identity = 0;
    } else {
        call->file = typed_path_id(HOOK_EXIT, fd, thread_argument(thread, rule->path), false);
        if (call->call == CALL_RENAME)
            call->new_file = typed_path_id(
                HOOK_EXIT, rule->second_fd ? thread_argument(thread, rule->second_fd) : AT_FDCWD,
                thread_argument(thread, rule->second), false);
        if (call->call == CALL_RENAME && !call->result)
            probe_paths_changed();
        /* An empty path means the descriptor itself: this is the C library's fstat. */
        if (call->file || call->call != CALL_STAT || call->result || fd == AT_FDCWD)
            return true;
    }
    if (!describe_file(HOOK_EXIT, (u64)probe_fd_file(fd)))
        return false;
    call->flags &= ~CALL_HAS_OFFSET;
    return true;
}

/* Ends the read or the write of a copy. Returns the flag for the write to carry. */
GLOBAL int end_copy_side(u32 side, s64 now_ns, s64 result, u32 flags)
{
    struct hook_state *state = hook_state(HOOK_EXIT);
    struct thread *thread = find_thread();

    if (!state || !thread)
        return 0;
    const struct call_rule *rule = &thread->rule;
    struct call_record *call = &state->event.call;
    u64 fd = thread_argument(thread, side == CALL_READ ? rule->fd : rule->second_fd);
    u64 place = thread_argument(thread, side == CALL_READ ? rule->offset : rule->second);
    struct file *file = probe_fd_file(fd);

    start_event(&state->event, thread, now_ns, result);
    u64 identity = describe_file(HOOK_EXIT, (u64)file), bytes = MAX(result, 0);

    if (!identity)
        return 0;
    call->call = side;
    call->flags |= flags;
    call->size = thread_argument(thread, rule->size);
    call->offset = (place ? user_word(place) : KREAD(file, f_pos)) - bytes;
    if (bytes && call->flags & CALL_HAS_OFFSET)
        call->flags |= thread_pattern(thread, fd, identity, call->offset, bytes);
    finish_syscall();
    return CALL_ALSO_READ;
}
