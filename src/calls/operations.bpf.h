/*
 * Asynchronous operations, from submission to completion. Their requests carry a stack and an
 * offset already, so summary mode keeps a record of one only if it is slow.
 */
#pragma once

#include "calls/threads.bpf.h"

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1); /* set by user space */
    __uint(key_size, sizeof(u64));
    __uint(value_size, sizeof(struct operation));
} operations SEC(".maps");

PROBE_MAP(blank_operation, ARRAY, struct operation, 1, 0);

INLINE struct operation *find_operation(u64 key)
{
    return bpf_map_lookup_elem(&operations, &key);
}

/* Ends a pending operation. With a time of 0, its end was not seen. */
GLOBAL int end_operation(u32 hook, u64 key, s64 now_ns, s64 result)
{
    struct operation *operation = find_operation(key);
    struct hook_state *state = hook_state(hook);

    if (!operation || !operation->pending || !state)
        return 0;
    struct call_record *call = &state->event.call;

    state->event = operation->event;
    operation->pending = false;
    state->operations_ended++;
    if (now_ns) {
        call->duration_ns = now_ns - call->time_ns;
        call->result = result;
    } else {
        call_event__end_unseen(&state->event);
    }
    call_event__settle(&state->event);
    finish_call(state, hook);
    return 0;
}

/* Ends the operation that last had this key, if its end went unseen, and clears the hook's event.
 */
INLINE void prepare_operation(struct hook_state *state, u32 hook, u64 key,
                              const volatile struct call_rule *rule)
{
    struct operation *earlier = find_operation(key);

    if (earlier && earlier->pending)
        end_operation(hook, key, 0, 0);
    state->event.call = (struct call_record){.call = rule->call, .syscall = rule->syscall};
}

/* Begins the operation in the hook's event, which has its file, offset and size. NULL if lost. */
INLINE struct operation *begin_operation(struct hook_state *state, u32 hook, u64 key, u64 fd,
                                         u64 identity)
{
    struct operation *operation = find_operation(key);
    struct call_record *call = &state->event.call;
    struct thread *thread = need_thread();

    if (!thread)
        return NULL;
    state->operations_begun++; /* from here on, user space can tell if it is lost */
    if (!operation && (operation = map_at(&blank_operation, 0))) {
        bpf_map_update_elem(&operations, &key, operation, BPF_NOEXIST);
        operation = find_operation(key);
    }
    if (!operation)
        return NULL;
    if (call->offset == -1ULL || (!call__moves_data(call->call) && !call->size))
        call->flags &= ~CALL_HAS_OFFSET;
    if (call__moves_data(call->call) && call->flags & CALL_HAS_OFFSET && call->size)
        call->flags |= thread_pattern(thread, fd, identity, call->offset, call->size);
    call->flags |= CALL_ASYNC;
    call->task = thread_task(thread, hook);
    if (call_config.trace || call_dirties_device(call))
        call->stack = stack_user(hook);
    call->time_ns = bpf_ktime_get_ns();
    operation->event = state->event;
    operation->pending = true;
    return operation;
}
