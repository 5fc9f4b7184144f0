/* What becomes of a finished call: a total, a record of its own, or both. */
#pragma once

#include "probe/probe.bpf.h"

#include "calls/record/shared.h"
#include "stacks/stacks.bpf.h"

const volatile struct call_config call_config;
volatile u32 filling_half;

/* User space sets the sizes of these two. */
PROBE_MAP(hook_states, ARRAY, struct hook_state, 1, BPF_F_MMAPABLE);
PROBE_MAP(totals, ARRAY, struct call_counts, 1, BPF_F_MMAPABLE);

INLINE struct hook_state *hook_state(u32 hook)
{
    return map_at(&hook_states, bpf_get_smp_processor_id() * CALL_HOOKS + hook);
}

INLINE bool total_is(const struct call_counts *total, const struct call_record *call, u32 kind)
{
    return !((total->key.task ^ call->task) | (total->key.stack ^ call->stack) |
             (total->key.file ^ call->file) | (total->key.kind ^ kind));
}

/*
 * A total has two possible places. Returns NULL if others hold both. The marks tell that without
 * a look at those others, which would miss the CPU's caches.
 */
INLINE struct call_counts *find_total(struct hook_state *state, u32 hook,
                                      const struct call_record *call, u32 kind)
{
    u32 half = filling_half & 1;
    u32 first = table_number(bpf_get_smp_processor_id(), hook, half) * call_config.slots;
    u64 hash = hash_add(hash_add(call->task + kind, call->file << 20), call->stack);
    u8 mark = hash >> 56 | 1;

#pragma unroll
    for (u32 place = 0; place < 2; place++) {
        u64 slot = (hash >> 32 ^ place) & (call_config.slots - 1) & (MAX_TOTAL_SLOTS - 1);
        u8 *found = &state->marks[half][slot];

        if (*found && *found != mark)
            continue;
        struct call_counts *total = map_at(&totals, first + slot);

        if (!total)
            return NULL;
        if (!*found) {
            *found = mark;
            total->key = (struct call_key){call->task, call->stack, call->file, kind, 0};
            return total;
        }
        if (total_is(total, call, kind))
            return total;
    }
    return NULL;
}

/* Adds an event to its total. Returns false if there is no room for one. */
INLINE bool count_event(struct hook_state *state, u32 hook, const struct call_event *event)
{
    const struct call_record *call = &event->call;

    *(volatile u64 *)&state->counting = true;
    struct call_counts *total =
        find_total(state, hook, call, call__kind(call, event->region_shift));

    if (total)
        call_counts__add(total, call);
    barrier();
    *(volatile u64 *)&state->counting = false;
    return total;
}

/* The same for the hook's own event, off the hot paths, so that it is verified once for them. */
GLOBAL int count_call(u32 hook)
{
    struct hook_state *state = hook_state(hook);

    return state && count_event(state, hook, &state->event);
}

/* Whether a call deserves a record of its own. */
INLINE bool call_is_kept(const struct call_record *call)
{
    return call_config.trace || call->flags & CALL_REACHED_DEVICE ||
           call->duration_ns >= (call->flags & CALL_ASYNC ? SLOW_ASYNC_NS : SLOW_CALL_NS);
}

/* Hands a call to user space if it deserves a record, or is in no total yet. */
INLINE void send_call(struct call_event *event, bool counted)
{
    u32 use = (counted ? 0 : USE_COUNT) | (call_is_kept(&event->call) ? USE_KEEP : 0);

    if (!use)
        return;
    event->kind = EVENT_CALL;
    event->use = use;
    if (!probe_send(event, sizeof(*event)))
        probe_count(use & USE_COUNT ? COUNTER_LOST_CALLS : COUNTER_LOST_SINGLE_CALLS, 1);
}
