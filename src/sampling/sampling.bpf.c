/* Runs at each overflow of a sampled event, in place of the kernel's own output. */
#include "probe/probe.bpf.h"

#include "sampling/shared.h"
#include "stacks/user.bpf.h"

#define HOOK_SAMPLE 0

/* It begins with the registers that the sample blames. */
struct bpf_perf_event_data {
    u64 sample_period;
} CORE;

#if UNWIND_ARM64
#define PC_OFFSET 256
#define USER_PC(regs) KREAD(regs, pc)
#else
#define PC_OFFSET 128
#define USER_PC(regs) KREAD(regs, ip)
#endif

/* Linux 5.15 and later can tell a program which event it runs for. */
const volatile bool has_cookies;

/* Not on the stack, which the unwinder needs. The kernel never nests two perf_event programs. */
PROBE_MAP(drafts, PERCPU_ARRAY, struct sample_event, 1, 0);

/* Of the whole system, kernel threads are wanted too; only idle CPUs and platio are not. */
INLINE bool current_is_sampled(void)
{
    struct probe_state *state = map_at(&shared_state, 0);
    enum role role = task_role(current_task());

    return role == ROLE_TARGET ||
           (role == ROLE_NONE && state && state->everything && task_pid(current_task()));
}

INLINE bool send_sample(struct bpf_perf_event_data *ctx, struct sample_event *sample)
{
    u64 address = *(u64 *)((u8 *)ctx + PC_OFFSET);

    sample->kind = EVENT_SAMPLE;
    sample->event = has_cookies ? bpf_get_attach_cookie(ctx) : 0;
    sample->time_ns = bpf_ktime_get_ns();
    sample->weight = ctx->sample_period;
    sample->cpu = bpf_get_smp_processor_id();
    sample->pid = task_pid(current_task());
    sample->task = probe_task_id(HOOK_SAMPLE);
    sample->stack = stack_user(HOOK_SAMPLE);
    sample->precise_address =
        (s64)address > 0 && address != USER_PC(probe_user_regs()) ? address : 0;
    u64 bytes =
        (s64)address < 0 ? bpf_get_stack(ctx, sample->kernel, sizeof(sample->kernel), 0) : 0;

    barrier_var(bytes);
    if (bytes > sizeof(sample->kernel))
        bytes = 0;
    return probe_send(sample, __builtin_offsetof(struct sample_event, kernel) + bytes);
}

SEC("perf_event")
int on_sample(struct bpf_perf_event_data *ctx)
{
    if (!probe_recording() || !current_is_sampled())
        return 0;
    struct sample_event *draft = map_at(&drafts, 0);

    if (!draft || !send_sample(ctx, draft))
        probe_count(COUNTER_LOST_SAMPLES, 1);
    return 0;
}
