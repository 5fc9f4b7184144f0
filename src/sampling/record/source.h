/* The two ways to get samples with stacks: unwound by BPF, or from copies of the stack. */
#pragma once

#include "probe/collector.h"
#include "sampling/record/perf_fds.h"
#include "stacks/stacks.h"

/* Takes a sample of the event at that place in the selection, and fills in its id. */
typedef void (*sample_sink)(void *context, u32 event, struct sample_record *sample);

struct sample_source {
    const char *name;
    /* Opens the perf events, and connects them. */
    int (*open_events)(struct sample_source *source, struct perf_fds *fds,
                       struct event_selection *selection, struct perf_plan plan);
    /* Hands over what has arrived; with `all`, however long that takes. May be NULL. */
    void (*deliver)(struct sample_source *source, bool all);
    /* Before the perf events are closed. */
    void (*close)(struct sample_source *source);

    /* For the caller to set. */
    sample_sink sink;
    void *context;
    bool recording; /* else the sink drops them, so none counts as lost */
};

int bpf_source__open(const struct collector_env *env, size_t events, struct sample_source **source);
int stack_copy_source__open(const struct collector_env *env, struct sample_source **source);

/* A stack of just this user address, for sample_record.place; 0 for an address of 0. */
static inline u64 sample_place(struct stacks *stacks, pid_t pid, s64 time_ns, u64 address)
{
    u64 registers[64];

    if (!address)
        return 0;
    /* With no stack memory only the program counter matters, wherever it stands among these. */
    for (size_t i = 0; i < ARRAY_SIZE(registers); i++)
        registers[i] = address;
    return stacks__add_sample(
        stacks, &(struct stacks_sample){pid, time_ns, PERF_SAMPLE_REGS_ABI_64, registers});
}
