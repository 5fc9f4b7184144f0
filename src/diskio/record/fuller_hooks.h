/* Attaches the hooks that common I/O does without, while a disk needs them. */
#pragma once

#include "diskio/record/short_path.h"
#include "probe/hook_switch.h"

struct collector_env;
struct diskio_bpf;

struct fuller_hooks {
    struct collector_env *env;
    struct diskio_bpf *bpf;
    struct short_path path;
    struct hook_switch issues; /* off on the short path */
    struct hook_switch limits; /* for I/O that a cgroup holds back */
    enum limits limits_found;
    s64 next_search_ns;
    bool always_short;
    bool noted_late_limit, noted_failure;
};

/* Before the object is loaded. */
void fuller_hooks__set_aside(struct diskio_bpf *bpf);
/* Once the other hooks on requests' ends are attached. */
int fuller_hooks__start(struct fuller_hooks *fuller, struct collector_env *env,
                        struct diskio_bpf *bpf);
void fuller_hooks__tick(struct fuller_hooks *fuller, s64 now_ns);
void fuller_hooks__write_tally(struct fuller_hooks *fuller);
/* Accepts one that is all zeroes. */
void fuller_hooks__detach(struct fuller_hooks *fuller);
