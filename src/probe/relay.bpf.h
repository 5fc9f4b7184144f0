/*
 * The verifier checks all the code that a program reaches, anew for each program, and the unwinder
 * alone takes it 20 ms. So hooks that need such code leave an errand and jump to one program that
 * serves them all:
 *
 *     SEC("raw_tp") int serve(u64 *ctx) { switch (relay_take(ctx, &errand)) ... }
 *     DEFINE_RELAY(serve)
 *     SEC("raw_tp/x") int on_x(u64 *ctx) { return RELAY(ctx, HOOK_X, ctx[0]); }
 */
#pragma once

#include "probe/probe.bpf.h"

struct errand {
    u64 words[3];
};

/* Hooks interrupt each other, so the server knows its own by the address of their context. */
struct errands {
    u64 contexts[PROBE_HOOKS];
    struct errand of[PROBE_HOOKS];
};

PROBE_MAP(errands, PERCPU_ARRAY, struct errands, 1, 0);

#define DEFINE_RELAY(server)                                                                       \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_PROG_ARRAY);                                                     \
        __uint(max_entries, 1);                                                                    \
        __uint(key_size, sizeof(u32));                                                             \
        __array(values, int(u64 *));                                                               \
    } relay SEC(".maps") = {.values = {(void *)(server)}};

INLINE int relay_to(u64 *ctx, void *server, const u32 hook, struct errand errand)
{
    struct errands *all = map_at(&errands, 0);

    if (all) {
        all->of[hook] = errand;
        all->contexts[hook] = as_number(ctx);
        bpf_tail_call(ctx, server, 0);
        all->contexts[hook] = 0;
    }
    return 0;
}

/* `hook` is a constant. Up to three numbers follow it. */
#define RELAY(ctx, hook, ...) relay_to(ctx, &relay, hook, (struct errand){{__VA_ARGS__}})

/* Low numbers are found first. */
HOT u32 relay_hook(u64 context)
{
    struct errands *all = map_at(&errands, 0);

    for (u32 hook = 0; all && hook < PROBE_HOOKS; hook++) {
        if (all->contexts[hook] == context) {
            all->contexts[hook] = 0;
            return hook;
        }
    }
    return PROBE_HOOKS;
}

/*
 * Since Linux 6.13 a program may be given one stack for each CPU, as it cannot interrupt itself.
 * A server can, by way of two hooks, and would overwrite its own saved pointers. A program with a
 * tail call keeps the task's stack, even if the call is never made.
 */
PROBE_MAP(no_programs, PROG_ARRAY, u32, 1, 0);

INLINE void refuse_private_stack(u64 *ctx)
{
    if (!probe_config.cpus)
        bpf_tail_call(ctx, &no_programs, 0);
}

/* The hook that jumped here, or PROBE_HOOKS. */
INLINE u32 relay_take(u64 *ctx, const struct errand **errand)
{
    refuse_private_stack(ctx);
    u64 hook = relay_hook(as_number(ctx));
    struct errands *all = map_at(&errands, 0);

    barrier_var(hook);
    if (!all || hook >= PROBE_HOOKS)
        return PROBE_HOOKS;
    *errand = &all->of[hook];
    return hook;
}
