/* Runs at each overflow of a sampled event, in place of the kernel's own output. */
#define STACK_IN_NMI

#include "probe/probe.bpf.h"

#include "sampling/record/shared.h"
#include "stacks/user.bpf.h"

#define HOOK_SAMPLE 0

/* It begins with the registers that the sample blames. */
struct bpf_perf_event_data {
    u64 sample_period;
} CORE;

#if UNWIND_ARM64
#define PC_OFFSET 256
#else
#define PC_OFFSET 128
#endif

/* Linux 5.15 and later can tell a program which event it runs for. */
const volatile bool has_cookies;

INLINE bool hook_is_atomic(u32 hook)
{
    return true;
}

/* Of the whole system, kernel threads are wanted too; only idle CPUs and platio are not. */
INLINE bool current_is_sampled(void)
{
    struct probe_state *state = map_at(&shared_state, 0);
    enum role role = current_role();

    return role == ROLE_TARGET ||
           (role == ROLE_NONE && state && state->everything && current_pid());
}

GLOBAL u64 define_kernel_stack(u32 level, u32 bytes)
{
    struct stack_work *work = map_at(&shared_stack_work, level);

    if (!work)
        return 0;
    work->frames = bytes / sizeof(u64);
    work->hash = EVENT_SAMPLE;
    for (u32 i = 0; i < STACK_KERNEL_FRAMES && i < work->frames; i++)
        work->hash = hash_add(work->hash, work->payload[i]);
    work->event.kind = STACK_EVENT_KERNEL;
    work->event.end = work->frames < STACK_KERNEL_FRAMES ? STACK_COMPLETE : STACK_TOO_DEEP;
    return stack_define(level);
}

/* Not stack_kernel(): an interrupt's walks cannot be remembered, and that code is slow to load. */
INLINE u64 interrupted_kernel_stack(void *ctx)
{
    u32 level = stack_claim();
    struct stack_work *work = map_at(&shared_stack_work, level);

    if (!work)
        return stack_shed();
    long bytes = bpf_get_stack(ctx, work->payload, STACK_KERNEL_FRAMES * sizeof(u64), 0);
    u64 id = bytes > 0 ? define_kernel_stack(level, bytes) : 0;

    claim_drop(&work->claims);
    return id ? id : stack_shed();
}

SEC("perf_event")
int on_sample(struct bpf_perf_event_data *ctx)
{
    METERED;
    if (!probe_in_run() || !current_is_sampled())
        return 0;
    u64 address = *(u64 *)((u8 *)ctx + PC_OFFSET);
    bool in_kernel = (s64)address < 0;
    u64 task = probe_task_id(), stack = stack_user(HOOK_SAMPLE);
    u64 kernel_stack = in_kernel ? interrupted_kernel_stack(ctx) : 0;
    struct sample_event *sample = probe_reserve(sizeof(*sample));

    if (!sample) {
        probe_count(COUNTER_LOST_SAMPLES, 1);
        return 0;
    }
    sample->kind = EVENT_SAMPLE;
    sample->event = has_cookies ? bpf_get_attach_cookie(ctx) : 0;
    sample->time_ns = bpf_ktime_get_ns();
    sample->task = task;
    sample->stack = stack;
    sample->kernel_stack = kernel_stack;
    sample->weight = ctx->sample_period;
    sample->cpu = bpf_get_smp_processor_id();
    sample->pid = current_pid();
    sample->precise_address = !in_kernel && address != regs_pc(probe_user_regs()) ? address : 0;
    probe_submit(sample);
    return 0;
}
