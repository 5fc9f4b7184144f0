/*
 * Counts come from the kernel's own counters in each thread, the ones that getrusage adds up, so
 * counting costs a fault nothing. Software perf events, which every architecture has, give places.
 */
#include "probe/task_iter.bpf.h"

#include "cpustate/record/fault_events.h"
#include "stacks/stacks.bpf.h"

enum {
    HOOK_FAULT,
};

INLINE bool hook_is_atomic(u32 hook)
{
    return false;
}

#define MAX_TREE_DEPTH 40

struct bpf_perf_event_data {
    u64 sample_period, addr;
} CORE;

struct task_struct___faults {
    unsigned long min_flt, maj_flt;
} CORE;

struct rb_node___faults {
    struct rb_node___faults *rb_right, *rb_left;
} CORE;

struct rb_root___faults {
    struct rb_node___faults *rb_node;
} CORE;

struct mm_struct___faults {
    struct rb_root___faults mm_rb;
} CORE;

struct vm_area_struct___faults {
    unsigned long vm_start, vm_end;
    struct rb_node___faults vm_rb;
    struct file *vm_file;
} CORE;

INLINE void read_counters(struct fault_event *event, struct task_struct *task)
{
    event->kind = EVENT_FAULT;
    event->time_ns = bpf_ktime_get_ns();
    event->born_ns = KREAD(task, start_time);
    event->thread = hash_add(hash_add(0, (u64)task), event->born_ns);
    event->process = KREAD(KREAD(task, group_leader), start_time) + KREAD(task, tgid);
    event->task = probe_task_id_of((u64)task);
    event->minor = KREAD((struct task_struct___faults *)task, min_flt);
    event->major = KREAD((struct task_struct___faults *)task, maj_flt);
}

INLINE void send(struct fault_event *event)
{
    if (!probe_send(event, sizeof(*event)))
        probe_count(COUNTER_LOST_FAULTS, 1);
}

struct mapping {
    u64 found, file;
};

INLINE void send_fault(struct bpf_perf_event_data *ctx, const struct mapping *mapping)
{
    struct fault_event event = {};

    read_counters(&event, current_task());
    event.cause = ctx->sample_period == MINOR_FAULT_PERIOD ? FAULT_MINOR : FAULT_MAJOR;
    event.anonymous = mapping->found && !mapping->file;
    event.file = probe_file_id((void *)mapping->file);
    event.stack = stack_user(HOOK_FAULT);
    send(&event);
}

static long take_mapping(void *task, void *typed_area, struct mapping *mapping)
{
    mapping->found = true;
    mapping->file = (u64)KREAD((struct vm_area_struct___faults *)as_number(typed_area), vm_file);
    return 0;
}

SEC("perf_event")
int on_fault(struct bpf_perf_event_data *ctx)
{
    METERED;
    struct mapping mapping = {};

    if (!probe_in_run() || !current_is_target())
        return 0;
    bpf_find_vma(bpf_get_current_task_btf(), ctx->addr, take_mapping, &mapping, 0);
    send_fault(ctx, &mapping);
    return 0;
}

/* The area that holds the address, with bit 0 set; or else the node to look at next. */
GLOBAL u64 search_step(u64 node_address, u64 address)
{
    struct rb_node___faults *node = (void *)node_address;
    struct vm_area_struct___faults *area = KCONTAINER(node, struct vm_area_struct___faults, vm_rb);

    if (address < KREAD(area, vm_start))
        return (u64)KREAD(node, rb_left);
    return address < KREAD(area, vm_end) ? (u64)area | 1 : (u64)KREAD(node, rb_right);
}

/* Kernels without bpf_find_vma keep their mappings in a red-black tree. */
SEC("perf_event")
int on_fault_by_tree(struct bpf_perf_event_data *ctx)
{
    METERED;
    struct mapping mapping = {};

    if (!probe_in_run() || !current_is_target())
        return 0;
    u64 at = (u64)KREAD((struct mm_struct___faults *)CURRENT(mm), mm_rb.rb_node);

    for (int depth = 0; depth < MAX_TREE_DEPTH && at && !(at & 1); depth++)
        at = search_step(at, ctx->addr);
    mapping.found = at & 1;
    if (mapping.found)
        mapping.file = (u64)KREAD((struct vm_area_struct___faults *)(at - 1), vm_file);
    send_fault(ctx, &mapping);
    return 0;
}

SEC("raw_tp/sched_process_exit")
int on_thread_exit(u64 *ctx)
{
    METERED;
    struct fault_event event = {};

    if (probe_in_run() && current_is_target()) {
        read_counters(&event, current_task());
        send(&event);
    }
    return 0;
}

SEC("iter/task")
int iter_faults(struct bpf_iter__task *ctx)
{
    struct task_struct *task = task_iter_target(ctx);
    struct fault_event event = {};

    if (task) {
        read_counters(&event, task);
        bpf_seq_write(ctx->meta->seq, &event, sizeof(event));
    }
    return 0;
}
