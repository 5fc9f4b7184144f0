/*
 * Asynchronous operations, from submission to completion. Their requests carry a stack and an
 * offset already, so summary mode keeps a record of one only if it is slow.
 */
#pragma once

#include "calls/record/threads.bpf.h"

/* An operation waits at the home that its key names, or in the hash map if that one is taken. */
PROBE_MAP(operation_homes, ARRAY, struct operation, OPERATION_HOMES, BPF_F_MMAPABLE);

/* An entry outlives its operation, since its key is soon used again. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1); /* set by user space */
    __uint(key_size, sizeof(u64));
    __uint(value_size, sizeof(struct operation));
} displaced_operations SEC(".maps");

PROBE_MAP(blank_operation, ARRAY, struct operation, 1, 0);

INLINE struct operation *operation_home(u64 key)
{
    return map_at(&operation_homes, hash_add(0, key) >> 40 & (OPERATION_HOMES - 1));
}

/* NULL unless it is pending. */
INLINE struct operation *find_operation(u64 key)
{
    struct operation *operation = operation_home(key);

    if (operation && operation->key != key && operation->displaced)
        operation = bpf_map_lookup_elem(&displaced_operations, &key);
    return operation && operation->key == key ? operation : NULL;
}

INLINE struct operation *place_operation(u64 key)
{
    struct operation *operation = operation_home(key), *blank = map_at(&blank_operation, 0);

    if (!operation || !blank || claim_take(&operation->claims))
        return operation;
    operation->displaced = true;
    operation = bpf_map_lookup_elem(&displaced_operations, &key);
    if (operation)
        return operation;
    bpf_map_update_elem(&displaced_operations, &key, blank, BPF_NOEXIST);
    return bpf_map_lookup_elem(&displaced_operations, &key);
}

/* Another CPU may take its place at once. */
INLINE void drop_operation(struct hook_state *state, struct operation *operation)
{
    state->operations_ended++;
    barrier();
    operation->key = 0;
    barrier();
    claim_drop(&operation->claims);
}

/* With a time of 0, its end was not seen. */
INLINE void time_operation(struct call_event *event, s64 now_ns, s64 result)
{
    if (now_ns) {
        event->call.duration_ns = now_ns - event->call.time_ns;
        event->call.result = result;
    } else {
        call_event__end_unseen(event);
    }
    call_event__settle(event);
}

/* Ends the operation, if it is pending. It overwrites the hook's event. */
GLOBAL int end_operation(u32 hook, u64 key, s64 now_ns, s64 result)
{
    struct operation *operation = find_operation(key);
    struct hook_state *state = hook_state(hook);

    if (!operation || !state)
        return 0;
    if (!now_ns && operation->fixed_file) { /* it may be a socket */
        state->operations_unnamed++;
        drop_operation(state, operation);
        return 0;
    }
    state->event = operation->event;
    drop_operation(state, operation);
    time_operation(&state->event, now_ns, result);
    send_call(&state->event, hook < COUNTING_HOOKS && count_call(hook));
    return 0;
}

/* Readies the hook's event for an operation. */
INLINE void clear_operation(struct hook_state *state, const volatile struct call_rule *rule)
{
    state->event.call = (struct call_record){.call = rule->call, .syscall = rule->syscall};
}

/* Begins the operation in the hook's event, which has all but its time. NULL if it is lost. */
INLINE struct operation *begin_operation(struct hook_state *state, struct thread *thread, u64 key,
                                         u64 fd, u64 identity)
{
    struct call_record *call = &state->event.call;

    state->operations_begun++; /* from here on, user space can tell if it is lost */
    if (call->offset == NO_OFFSET || (!call__moves_data(call->call) && !call->size))
        call->flags &= ~CALL_HAS_OFFSET;
    if (call__moves_data(call->call) && call->flags & CALL_HAS_OFFSET && call->size)
        call->flags |= thread_pattern(thread, fd, identity, call->offset, call->size);
    call->flags |= CALL_ASYNC;
    call->time_ns = bpf_ktime_get_ns();
    struct operation *operation = place_operation(key);

    if (operation) {
        operation->event = state->event;
        operation->fixed_file = operation->only_failure = operation->appends = false;
        operation->key = key;
    }
    return operation;
}
