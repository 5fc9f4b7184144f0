/* System calls that do their work before they return. */
#pragma once

#include "calls/record/mappings.bpf.h"
#include "calls/record/threads.bpf.h"

#define MAP_ANONYMOUS 0x20
#define PROT_EXEC 4
#define MMAP_PROTECTION 3 /* the number of that argument */
#define ENOENT 2
#define EINTR 4
#define EFAULT 14
#define F_GETLK 5
#define F_SETLKW 7
#define F_OFD_GETLK 36
#define F_OFD_SETLKW 38
#define LOCK_NB 4
#define LOCK_UN 8
#define FIRST_RESTART_ERROR 512 /* the kernel's own, for a call that a signal interrupted */
#define MAX_ERRNO 4095
#define MAX_DESCRIPTOR_DIGITS 7

struct file___counted {
    struct {
        long counter;
    } f_count;
    struct {
        long counter; /* one less than the count; from Linux 6.13 */
    } f_ref;
} CORE;

struct files_struct___calls {
    struct {
        int counter;
    } count;
} CORE;

INLINE bool is_lock_command(u32 command)
{
    return (command >= F_GETLK && command <= F_SETLKW) ||
           (command >= F_OFD_GETLK && command <= F_OFD_SETLKW);
}

INLINE bool lock_may_queue(const struct thread *thread)
{
    u32 command = thread_argument(thread, 2);

    if (thread->rule.syscall == SYSCALL_flock)
        return !(command & (LOCK_NB | LOCK_UN));
    return command == F_SETLKW || command == F_OFD_SETLKW;
}

INLINE bool appends(const struct thread *thread)
{
    return thread->rule.call == CALL_WRITE &&
           write_appends(thread->file.flags, thread_argument(thread, thread->rule.flags));
}

INLINE bool uses_position(const struct thread *thread)
{
    return !thread->rule.offset || thread_argument(thread, thread->rule.offset) == NO_OFFSET;
}

/* Notes the file before the call, which may close it. Returns false if it is yet to be learnt. */
INLINE bool note_open_file(struct thread *thread, const bool may_learn)
{
    struct hook_state *state = hook_state(HOOK_ENTER);
    bool anonymous = thread->rule.call == CALL_MMAP &&
                     thread_argument(thread, thread->rule.flags) & MAP_ANONYMOUS;

    thread->open_file = anonymous ? NULL : probe_fd_file(thread_argument(thread, thread->rule.fd));
    if (state)
        thread->file = examine_file(state, HOOK_ENTER, thread->open_file, may_learn);
    if (!thread->file.identity && !thread->file.unknown) {
        thread->rule.action = ACTION_NONE;
        probe_call_ended();
    } else if (appends(thread)) {
        thread->size_before = file_size(thread->open_file);
    } else if (call__moves_data(thread->rule.call) && uses_position(thread)) {
        thread->position_before = KREAD(thread->open_file, f_pos);
    }
    return !thread->file.unknown;
}

/* Last of all, so that the hook's own work is no part of the call's duration. */
INLINE void start_clock(struct thread *thread)
{
    if (!thread->rule.action)
        return;
    thread->bios = probe_thread_bios();
    thread->cache_fills = probe_thread_cache_fills();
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
    if (thread->rule.waits_if &&
        !(thread_argument(thread, thread->rule.flags) & thread->rule.waits_if))
        event->call.call = CALL_WRITEBACK;
}

INLINE void note_device_use(struct call_event *event, const struct thread *thread)
{
    event->call.flags |= probe_thread_bios() != thread->bios ? CALL_REACHED_DEVICE : 0;
    event->call.filled_bytes = (probe_thread_cache_fills() - thread->cache_fills)
                               << probe_config.page_shift;
}

/* Disposes of the exit hook's event. */
GLOBAL int finish_syscall(void)
{
    struct hook_state *state = hook_state(HOOK_EXIT);
    struct thread *thread = find_thread();

    if (!state || !thread)
        return 0;
    struct call_record *call = &state->event.call;

    call_event__settle(&state->event);
    /* Totals have no use for the size asked, so it is summed only for a record. */
    if (thread->rule.vector && call_is_kept(call))
        call->size = iovec_bytes(thread_argument(thread, thread->rule.vector), call->size);
    add_caller(call, thread, HOOK_EXIT);
    send_call(&state->event, count_call(HOOK_EXIT));
    return 0;
}

/* Whether no other thread or process can reach this open file, and so move its position. */
GLOBAL int is_sole_user(u64 file)
{
    u64 table = (u64)CURRENT(files);

    if (kernel_load(table + KOFFSET(struct files_struct___calls, count), sizeof(int)) != 1)
        return false;
    if (KHAS(struct file___counted, f_ref))
        return !kernel_load(file + KOFFSET(struct file___counted, f_ref), sizeof(long));
    return KHAS(struct file___counted, f_count) &&
           kernel_load(file + KOFFSET(struct file___counted, f_count), sizeof(long)) == 1;
}

/*
 * A position, or for an append a size, that moved by more than the call's bytes means that someone
 * else got in between, before or after. An append still leaves its own end in the position.
 */
INLINE void place_transfer(struct call_record *call, struct thread *thread)
{
    u64 bytes = call__bytes(call), flags = thread_argument(thread, thread->rule.flags);
    struct file *file = thread->open_file;

    if (uses_position(thread)) {
        call->offset = KREAD(file, f_pos) - bytes;
        if (appends(thread)
                ? call->offset != thread->size_before && !(bytes && is_sole_user((u64)file))
                : call->offset != thread->position_before)
            call->offset = NO_OFFSET;
    } else if (appends(thread)) {
        call->offset =
            file_size(file) - bytes == thread->size_before ? thread->size_before : NO_OFFSET;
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
        if (call->call == CALL_LOCK && !lock_may_queue(thread))
            call->flags |= CALL_NEVER_QUEUES;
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
        call->file = typed_path_id(fd, thread_argument(thread, rule->path), false);
        if (rule->second_path)
            call->new_file =
                typed_path_id(rule->second_fd ? thread_argument(thread, rule->second_fd) : AT_FDCWD,
                              thread_argument(thread, rule->second_path), false);
        if (call->call == CALL_RENAME && !call->result)
            probe_paths_changed();
        /* An empty path, or none, means the descriptor: as in the C library's fstat and futimens.
         */
        if (call->file || action == ACTION_OPEN || fd == AT_FDCWD || call->result == -ENOENT ||
            call->result == -EFAULT)
            return true;
    }
    if (!describe_file(HOOK_EXIT, (u64)probe_fd_file(fd)))
        return call->result < 0;
    call->flags &= ~CALL_HAS_OFFSET;
    return true;
}

/* Ends a call on the file that is mapped at an address. Returns false if it does not count. */
GLOBAL int end_mapped(void)
{
    struct hook_state *state = hook_state(HOOK_EXIT);
    struct thread *thread = find_thread();

    if (!state || !thread)
        return false;
    u64 address = thread_argument(thread, thread->rule.address), area = find_mapping(address);
    struct call_record *call = &state->event.call;

    call->size = thread_argument(thread, thread->rule.size);
    if (!area)
        return true;
    call->offset = (AREA_FIELD(area, vm_pgoff) << probe_config.page_shift) + address -
                   AREA_FIELD(area, vm_start);
    return describe_file(HOOK_EXIT, AREA_FIELD(area, vm_file)) != 0;
}

/* The descriptor that a path such as /proc/self/fd/5 ends in; `fd` if it is empty; else -1. */
GLOBAL int descriptor_in_path(u64 path, int fd)
{
    char text[32];
    s64 length = bpf_probe_read_user_str(text, sizeof(text), (void *)path) - 1;
    u32 number = 0, weight = 1;

    for (s64 back = 1; back <= MAX_DESCRIPTOR_DIGITS && back <= length; back++, weight *= 10) {
        bpf_probe_read_user(text, 1, (void *)(path + length - back));
        if (text[0] < '0' || text[0] > '9')
            break;
        number += (text[0] - '0') * weight;
    }
    return !length ? fd : weight > 1 ? (int)number : -1;
}

/* Defines a file that was open with no name, though the process may make no more calls on it. */
GLOBAL int define_linked_file(void)
{
    struct thread *thread = find_thread();

    if (thread)
        describe_file(HOOK_EXIT, (u64)probe_fd_file(
                                     descriptor_in_path(thread_argument(thread, thread->rule.path),
                                                        thread_argument(thread, thread->rule.fd))));
    return 0;
}
