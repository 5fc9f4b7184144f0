/* Reports each process that a target starts. One ring for all CPUs keeps parents before children.
 */
#include "probe/probe.bpf.h"

#include "collect/job/forks.h"

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 18);
} forks SEC(".maps");

u64 lost_forks;

SEC("raw_tp/sched_process_fork")
int on_target_fork(u64 *ctx)
{
    struct task_struct *parent = ARGUMENT(ctx, 0, void *), *child = ARGUMENT(ctx, 1, void *);

    if (KREAD(child, pid) != KREAD(child, tgid) || !task_is_target(parent))
        return 0;
    struct fork_event event = {(s64)bpf_ktime_get_ns(), task_pid(parent), task_pid(child)};

    if (bpf_ringbuf_output(&forks, &event, sizeof(event), BPF_RB_NO_WAKEUP))
        __sync_fetch_and_add(&lost_forks, 1);
    return 0;
}
