/* sendfile, splice and copy_file_range: a read of one file and a write to another, in one call. */
#pragma once

#include "calls/record/syscalls.bpf.h"

#define MODE_PIPE 0010000

struct file_ra_state___calls {
    s64 prev_pos;
} CORE;

struct file___copies {
    struct file_ra_state___calls f_ra;
} CORE;

struct address_space___calls {
    unsigned long nrpages;
} CORE;

INLINE u64 copy_fd(const struct thread *thread, u32 end)
{
    return thread_argument(thread, end == COPY_SOURCE ? thread->rule.fd : thread->rule.second_fd);
}

/* Where an end has got to: by the caller's own variable, or else by the descriptor. */
GLOBAL u64 copy_position(u32 end)
{
    struct thread *thread = find_thread();

    if (!thread)
        return 0;
    u64 variable = thread_argument(thread, end == COPY_SOURCE ? thread->rule.offset
                                                              : thread->rule.second_offset);

    return variable ? user_word(variable) : KREAD(probe_fd_file(copy_fd(thread, end)), f_pos);
}

INLINE u64 cached_pages(struct file *file)
{
    return KREAD((struct address_space___calls *)KREAD(file, f_mapping), nrpages);
}

/* The end of the last read through the page cache. */
INLINE u64 last_cached_read(struct file *file)
{
    return KREAD((struct file___copies *)file, f_ra.prev_pos);
}

INLINE u64 pages_to_copy(struct file *source, u64 begin, u64 size)
{
    u64 left = file_size(source) - begin;

    if ((s64)left <= 0 || !size || KREAD(source, f_flags) & OPEN_DIRECT)
        return 0;
    return ((begin + MIN(size, left) - 1) >> probe_config.page_shift) -
           (begin >> probe_config.page_shift) + 1;
}

GLOBAL int begin_copy_end(u32 end)
{
    struct copy_waits *waits = copy_slot(current_task());
    struct thread *thread = find_thread();

    if (!thread || !waits)
        return 0;
    struct file *file = probe_fd_file(copy_fd(thread, end));
    struct copy_side *side = &thread->copy.sides[end & 1];

    side->position = copy_position(end);
    side->file_flags = flags_of_file((u64)file) | open_flags(file);
    if ((KREAD(KREAD(file, f_inode), i_mode) & MODE_TYPE) == MODE_PIPE) {
        waits->pipe = (u64)KREAD((struct file___calls *)file, private_data);
        waits->pipe_end = end;
    }
    return 0;
}

GLOBAL int begin_copy(void)
{
    struct copy_waits *waits = copy_slot(current_task());
    struct thread *thread = find_thread();

    if (!thread || !waits)
        return 0;
    probe_copy_begins(waits);
    begin_copy_end(COPY_SOURCE);
    begin_copy_end(COPY_DESTINATION);
    struct copy *copy = &thread->copy;

    copy->source = (void *)real_file((u64)probe_fd_file(copy_fd(thread, COPY_SOURCE)));
    copy->cached_pages = cached_pages(copy->source);
    copy->last_cached_read = last_cached_read(copy->source);
    waits->source_pages = pages_to_copy(copy->source, copy->sides[COPY_SOURCE].position,
                                        thread_argument(thread, thread->rule.size));
    return 0;
}

/* The source's part of the time on the CPU. From the page cache, it is the write that copies. */
INLINE u64 source_cpu_ns(const struct copy *copy, u64 cpu_ns)
{
    u32 source = copy->sides[COPY_SOURCE].file_flags;

    if (!(source & FILE_COUNTS))
        return 0;
    if (!(copy->sides[COPY_DESTINATION].file_flags & FILE_HAS_OFFSETS))
        return cpu_ns;
    bool cached = source & FILE_HAS_OFFSETS && !(source & CALL_DIRECT) && !copy->filled_bytes;

    return cached ? 0 : cpu_ns / 2;
}

/* Divides the call's time, and its block I/O, between the two ends. */
GLOBAL int divide_copy(s64 now_ns)
{
    struct copy_waits *waits = probe_copy_of(current_task());
    struct thread *thread = find_thread();

    if (!thread)
        return 0;
    struct copy *copy = &thread->copy;
    struct copy_side *source = &copy->sides[COPY_SOURCE], *to = &copy->sides[COPY_DESTINATION];
    s64 pages = cached_pages(copy->source) - copy->cached_pages;
    s64 whole_ns = now_ns - thread->begin_ns, cpu_ns = whole_ns;

    copy->filled_bytes = MAX(pages, 0) << probe_config.page_shift;
    source->duration_ns = 0;
    source->flags = to->flags = CALL_TIME_DIVIDED;
    if (waits) {
        source->duration_ns = waits->off_cpu_ns[COPY_SOURCE];
        cpu_ns -= source->duration_ns + waits->off_cpu_ns[COPY_DESTINATION];
        waits->task = 0;
    }
    source->duration_ns += source_cpu_ns(copy, MAX(cpu_ns, 0));
    /* The file system shared the data's blocks, or had its server copy them. */
    if (thread->rule.syscall == SYSCALL_copy_file_range && !(source->file_flags & CALL_DIRECT) &&
        pages <= 0 && last_cached_read(copy->source) == copy->last_cached_read) {
        source->flags |= CALL_UNCACHED;
        source->duration_ns = 0;
    }
    source->duration_ns = MIN(source->duration_ns, (u64)whole_ns);
    to->duration_ns = whole_ns - source->duration_ns;
    if (probe_thread_bios() == thread->bios)
        return 0;
    bool fetched = pages > 0 || source->file_flags & CALL_DIRECT;

    if (fetched || !(to->file_flags & CALL_ON_DEVICE))
        source->flags |= CALL_REACHED_DEVICE;
    if (!fetched || to->file_flags & (CALL_DIRECT | CALL_SYNCED))
        to->flags |= to->file_flags & CALL_ON_DEVICE ? CALL_REACHED_DEVICE : 0;
    return 0;
}

/* Makes the exit hook's event the read or the write of a copy. False if that end does not count. */
GLOBAL int end_copy_side(u32 end, s64 now_ns, s64 result)
{
    struct hook_state *state = hook_state(HOOK_EXIT);
    struct thread *thread = find_thread();

    if (!state || !thread)
        return false;
    const struct copy_side *side = &thread->copy.sides[end & 1];
    struct call_record *call = &state->event.call;

    start_event(&state->event, thread, now_ns, result);
    u64 identity = describe_file(HOOK_EXIT, (u64)probe_fd_file(copy_fd(thread, end)));

    if (!identity)
        return false;
    if (end == COPY_SOURCE) {
        call->filled_bytes = thread->copy.filled_bytes;
    } else {
        call->call = CALL_WRITE;
        call->flags |=
            thread->copy.sides[COPY_SOURCE].file_flags & FILE_COUNTS ? CALL_ALSO_READ : 0;
    }
    call->flags |= side->flags;
    call->other_end_ns = call->duration_ns - side->duration_ns;
    call->duration_ns = side->duration_ns;
    call->size = thread_argument(thread, thread->rule.size);
    call->offset = side->position;
    /* Someone else has used the descriptor meanwhile, before or after. */
    if (copy_position(end) - call__bytes(call) != call->offset || (s64)call->offset < 0)
        call->flags &= ~CALL_HAS_OFFSET;
    if (call__bytes(call) && call->flags & CALL_HAS_OFFSET)
        call->flags |=
            thread_pattern(thread, copy_fd(thread, end), identity, call->offset, call__bytes(call));
    return true;
}
