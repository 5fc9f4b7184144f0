#include "probe/hook_switch.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <unistd.h>

#include "base/thread.h"
#include "probe/probe.h"

int hook_switch__add(struct hook_switch *hooks, struct probe *probe, struct bpf_object *object,
                     struct bpf_program *program, const char *name)
{
    if (!bpf_program__autoload(program))
        return 0;
    if (hooks->count == MOST_SWITCHED_HOOKS)
        return fail(-ENOSPC, "too many hooks for one switch");
    hooks->hooks[hooks->count].tracepoint = strchr(bpf_program__section_name(program), '/') + 1;
    hooks->hooks[hooks->count].program_fd = bpf_program__fd(program);
    hooks->hooks[hooks->count++].link_fd = -1;
    return probe__tally_skips(probe, object, program, name);
}

static void *switch_all(void *context)
{
    struct hook_switch *hooks = context;

    hooks->err = 0;
    for (size_t i = 0; i < hooks->count; i++) {
        int *link_fd = &hooks->hooks[i].link_fd;

        if (hooks->attaching && *link_fd < 0) {
            *link_fd =
                bpf_raw_tracepoint_open(hooks->hooks[i].tracepoint, hooks->hooks[i].program_fd);
            hooks->err = *link_fd < 0 ? *link_fd : hooks->err;
        } else if (!hooks->attaching && *link_fd >= 0) {
            close(*link_fd);
            *link_fd = -1;
        }
    }
    __atomic_store_n(&hooks->done, true, __ATOMIC_RELEASE);
    return NULL;
}

static int conclude(struct hook_switch *hooks)
{
    if (hooks->busy)
        pthread_join(hooks->thread, NULL);
    hooks->busy = false;
    if (hooks->err)
        return fail(-ENOTSUP, "cannot attach to %s or a hook beside it: %s",
                    hooks->hooks[0].tracepoint, strerror(-hooks->err));
    return 0;
}

static int switch_at_once(struct hook_switch *hooks, bool attaching)
{
    if (hooks->busy)
        conclude(hooks);
    hooks->attaching = attaching;
    switch_all(hooks);
    return conclude(hooks);
}

bool hook_switch__is_on(const struct hook_switch *hooks)
{
    return !hooks->busy && hooks->attaching && !hooks->err;
}

int hook_switch__attach(struct hook_switch *hooks)
{
    return switch_at_once(hooks, true);
}

int hook_switch__follow(struct hook_switch *hooks, bool wanted)
{
    if (hooks->busy)
        return __atomic_load_n(&hooks->done, __ATOMIC_ACQUIRE) ? conclude(hooks) : 0;
    if (wanted == hook_switch__is_on(hooks))
        return 0;
    hooks->attaching = wanted;
    hooks->done = false;
    hooks->busy = !thread__start(&hooks->thread, "platio-hooks", switch_all, hooks);
    return hooks->busy ? 0 : switch_at_once(hooks, wanted);
}

void hook_switch__close(struct hook_switch *hooks)
{
    switch_at_once(hooks, false);
}
