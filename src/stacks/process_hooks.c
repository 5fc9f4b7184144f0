#include "stacks/process_hooks.h"

#include <bpf/bpf.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/device.h"
#include "probe/names.h"
#include "probe/probe.h"
#include "stacks/process_events.h"
#include "stacks/process_hooks.skel.h"

struct process_hooks {
    struct probe *probe;
    struct process_hooks_bpf *bpf;
    struct ring_buffer *ring;
    u64 lost;

    struct address_spaces *spaces; /* these two while events are applied */
    s64 until_ns;
};

static void apply_mapping(struct address_spaces *spaces, const struct process_event *event,
                          size_t size)
{
    char path[2 * PROBE_PATH_BYTES] = "[vdso]";

    if (event->kind == PROCESS_MAP)
        names__join(path, (const char *)(event + 1), size - sizeof(*event));
    address_spaces__map(
        spaces,
        &(struct mapping_event){event->pid, event->time_ns, event->start, event->end, event->offset,
                                makedev(device__major(event->device), device__minor(event->device)),
                                event->inode, event->generation, path});
}

static int on_event(void *context, void *data, size_t size)
{
    struct process_hooks *hooks = context;
    const struct process_event *event = data;
    struct followed_process *process;

    if (!event->pid) /* outside platio's PID namespace */
        return 0;
    if (event->kind == PROCESS_FORK)
        address_spaces__fork(hooks->spaces, event->parent, event->pid, event->time_ns);
    else if (event->kind == PROCESS_EXEC)
        address_spaces__exec(hooks->spaces, event->pid, event->time_ns);
    else if (event->kind == PROCESS_EXIT)
        address_spaces__exit(hooks->spaces, event->pid, event->time_ns);
    else if (event->kind != PROCESS_MAP_UNSEEN)
        apply_mapping(hooks->spaces, event, size);
    else if ((process = idmap__find(&hooks->spaces->by_pid, event->pid)))
        process->suspect = true;
    /* Events are in the order of their causes. A busy machine never lets the ring run empty. */
    return event->time_ns > hooks->until_ns ? -EAGAIN : 0;
}

static int load(struct process_hooks *hooks)
{
    struct process_hooks_bpf *bpf = hooks->bpf = process_hooks_bpf__open_fitted();
    bool has_helper = probe__has_helper(BPF_FUNC_find_vma);

    if (!bpf)
        return fail_errno("cannot open the BPF programs that watch processes");
    bpf_program__set_autoload(bpf->progs.exec_by_helper, has_helper);
    bpf_program__set_autoload(bpf->progs.map_by_helper, has_helper);
    bpf_program__set_autoload(bpf->progs.exec_by_tree, !has_helper);
    bpf_program__set_autoload(bpf->progs.map_by_tree, !has_helper);
    int err = probe__load(hooks->probe, bpf->obj);

    if (err)
        return err;
    hooks->ring = ring_buffer__new(process_hooks__fd(hooks), on_event, hooks, NULL);
    if (!hooks->ring)
        return fail_errno("cannot map the ring for process events");
    return probe__attach(hooks->probe, bpf->obj, "process");
}

int process_hooks__open(struct probe *probe, struct process_hooks **result)
{
    struct process_hooks *hooks = calloc(1, sizeof(*hooks));

    if (!hooks)
        return fail_memory();
    hooks->probe = probe;
    int err = load(hooks);

    if (err)
        process_hooks__close(hooks);
    else
        *result = hooks;
    return err;
}

void process_hooks__close(struct process_hooks *hooks)
{
    if (!hooks)
        return;
    if (hooks->bpf)
        probe__detach(hooks->probe, hooks->bpf->obj);
    ring_buffer__free(hooks->ring);
    process_hooks_bpf__destroy(hooks->bpf);
    free(hooks);
}

int process_hooks__fd(const struct process_hooks *hooks)
{
    return bpf_map__fd(hooks->bpf->maps.process_ring);
}

u64 process_hooks__apply(struct process_hooks *hooks, struct address_spaces *spaces, s64 now_ns)
{
    u64 before = hooks->lost;

    hooks->spaces = spaces;
    hooks->until_ns = now_ns;
    ring_buffer__consume(hooks->ring);
    hooks->lost = __atomic_load_n(&hooks->bpf->bss->lost_events, __ATOMIC_RELAXED);
    return hooks->lost - before;
}
