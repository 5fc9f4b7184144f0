/*
 * Asynchronous operations, from submission to completion. Their requests carry a stack and an
 * offset already, so summary mode keeps a record of one only if it is slow.
 */
#pragma once

#include "calls/record/threads.bpf.h"

/* The overflow evicts, as some operations are never seen to end. User space sets its size. */
DEFINE_SLOT_TABLE(operation, struct operation, OPERATION_SLOTS, slot_by_address, LRU_HASH, 1, 0)

/* Another CPU may take its place at once. */
INLINE void drop_operation(struct hook_state *state, struct operation *operation)
{
    state->operations_ended++;
    operation_remove(operation->slot.key);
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
    struct operation *operation = operation_find(key);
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
    struct operation *operation = operation_add(key);

    if (operation) {
        operation->event = state->event;
        operation->fixed_file = operation->only_failure = operation->appends = false;
    }
    return operation;
}
