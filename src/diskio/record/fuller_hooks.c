#include "diskio/record/fuller_hooks.h"

#include <bpf/bpf.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "diskio/record/hooks.h"
#include "probe/collector.h"
#include "probe/probe.h"
#include "result/records/core.h"

#include "diskio/record/diskio.skel.h"

/* The hooks outlast the last limit by this long, and it is not searched for meanwhile. */
#define LIMIT_HOLD_NS (2 * NS_PER_S)
/* Searching takes longer with more disks and cgroups, so it is done less often. */
#define PAUSE_PER_SEARCH 500
#define LONGEST_PAUSE_NS (100 * NS_PER_MS)

void fuller_hooks__set_aside(struct diskio_bpf *bpf)
{
    struct bpf_program *programs[] = {bpf->progs.paired_complete_again, bpf->progs.on_issue,
                                      bpf->progs.on_direct, bpf->progs.on_sleep,
                                      bpf->progs.on_cache};

    for (size_t i = 0; i < ARRAY_SIZE(programs); i++)
        bpf_program__set_autoattach(programs[i], false);
    bpf->bss->on_short_path = true;
}

static bool wants_limit_hooks(struct fuller_hooks *fuller, s64 now_ns)
{
    LIBBPF_OPTS(bpf_test_run_opts, run);

    if (now_ns < fuller->next_search_ns)
        return fuller->limits_found != NO_LIMIT;
    s64 began_ns = clock__now();
    int err = bpf_prog_test_run_opts(bpf_program__fd(fuller->bpf->progs.find_limits), &run);
    s64 pause_ns = MIN((clock__now() - began_ns) * PAUSE_PER_SEARCH, LONGEST_PAUSE_NS);

    fuller->limits_found = err ? LIMITS_UNKNOWN : run.retval;
    fuller->next_search_ns = now_ns + (fuller->limits_found == NO_LIMIT ? pause_ns : LIMIT_HOLD_NS);
    return fuller->bpf->bss->limits_exist = fuller->limits_found != NO_LIMIT;
}

static int add(struct fuller_hooks *fuller, struct hook_switch *hooks, struct bpf_program *program)
{
    return hook_switch__add(hooks, fuller->env->probe, fuller->bpf->obj, program, HOOKS_NAME);
}

static int read_choice(struct fuller_hooks *fuller)
{
    const char *choice = getenv("PLATIO_SHORT_PATH") ?: "";
    bool never = !strcmp(choice, "never"), always = !strcmp(choice, "always");

    if (*choice && !never && !always)
        return fail(-EINVAL, "PLATIO_SHORT_PATH is '%s': it can be always or never", choice);
    fuller->path.barred = never || !fuller->bpf->rodata->config.bio_is_traced;
    fuller->always_short = always && !fuller->path.barred;
    return 0;
}

int fuller_hooks__start(struct fuller_hooks *fuller, struct collector_env *env,
                        struct diskio_bpf *bpf)
{
    *fuller = (struct fuller_hooks){env, bpf};
    short_path__init(&fuller->path, clock__now());
    int err = read_choice(fuller);

    err = err ?: add(fuller, &fuller->issues, bpf->progs.paired_complete_again);
    err = err ?: add(fuller, &fuller->issues, bpf->progs.on_issue);
    err = err ?: add(fuller, &fuller->limits, bpf->progs.on_direct);
    err = err ?: add(fuller, &fuller->limits, bpf->progs.on_sleep);
    err = err ?: add(fuller, &fuller->limits, bpf->progs.on_cache);
    if (!err && wants_limit_hooks(fuller, clock__now()))
        err = hook_switch__attach(&fuller->limits);
    if (!err && !fuller->always_short)
        err = hook_switch__attach(&fuller->issues);
    bpf->bss->on_short_path = !hook_switch__is_on(&fuller->issues);
    return err;
}

static void follow(struct fuller_hooks *fuller, struct hook_switch *hooks, bool wanted)
{
    if (!hook_switch__follow(hooks, wanted) || fuller->noted_failure)
        return;
    record__note(fuller->env->writer, NOTE_UNAVAILABLE, "some block hooks", "%s", error__text());
    fuller->noted_failure = true;
}

static void follow_limits(struct fuller_hooks *fuller, s64 now_ns)
{
    bool was_hooked = fuller->limits_found != NO_LIMIT;

    follow(fuller, &fuller->limits, wants_limit_hooks(fuller, now_ns));
    if (was_hooked || fuller->limits_found != SOME_LIMIT || fuller->noted_late_limit)
        return;
    record__note(fuller->env->writer, NOTE_INFO, "throttled origins",
                 "an I/O limit was set during collection; requests that it "
                 "held in its first moments may lack their process, stack and throttle_ns");
    fuller->noted_late_limit = true;
}

/* Where one completion has interrupted another, more will. */
static bool needs_twin(const struct diskio_bpf *bpf)
{
    struct bpf_prog_info info = {0};

    return bpf_obj_get_info_by_fd(bpf_program__fd(bpf->progs.paired_complete), &info,
                                  &(u32){sizeof(info)}) ||
           info.recursion_misses;
}

static void follow_requests(struct fuller_hooks *fuller, s64 now_ns)
{
    struct diskio_bpf *bpf = fuller->bpf;
    bool is_short = short_path__judge(&fuller->path, now_ns);

    if (is_short && (bpf->bss->clones_exist || needs_twin(bpf))) {
        fuller->path.barred = true;
        is_short = false;
    }
    /* Bios are marked from a tick before the hook goes, until it is back. */
    follow(fuller, &fuller->issues, !is_short || !bpf->bss->on_short_path);
    bool marks = is_short || !hook_switch__is_on(&fuller->issues);

    if (bpf->bss->on_short_path != marks)
        bpf->bss->on_short_path = marks;
}

void fuller_hooks__tick(struct fuller_hooks *fuller, s64 now_ns)
{
    follow_limits(fuller, now_ns);
    if (!fuller->always_short)
        follow_requests(fuller, now_ns);
}

void fuller_hooks__write_tally(struct fuller_hooks *fuller)
{
    if (fuller->env)
        record__tally(fuller->env->writer, "short_path_requests", fuller->path.unhooked);
    fuller->path.unhooked = 0;
}

void fuller_hooks__detach(struct fuller_hooks *fuller)
{
    hook_switch__close(&fuller->issues);
    hook_switch__close(&fuller->limits);
}
