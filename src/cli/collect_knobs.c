/* --knob NAME=VALUE, under VTune's names. */
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/suggest.h"
#include "base/units.h"
#include "cli/collect_options.h"

static int parse_switch(const char *value, enum knob *knob)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};

    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        if (!strcasecmp(value, words[i])) {
            *knob = i % 2 ? KNOB_ON : KNOB_OFF;
            return 0;
        }
    }
    return fail(-EINVAL, "'%s' is neither true nor false", value);
}

static int parse_flag(const char *value, bool *flag)
{
    enum knob knob = KNOB_DEFAULT;
    int err = parse_switch(value, &knob);

    *flag = knob == KNOB_ON;
    return err;
}

static int set_dpdk(struct collect_settings *settings, const char *value)
{
    return parse_flag(value, &settings->options.dpdk);
}

static int set_kernel_stack(struct collect_settings *settings, const char *value)
{
    return parse_switch(value, &settings->kernel_stack);
}

static int set_remote_mounts(struct collect_settings *settings, const char *value)
{
    return parse_switch(value, &settings->options.remote_mounts);
}

static int set_pcie(struct collect_settings *settings, const char *value)
{
    return parse_switch(value, &settings->options.pcie_bandwidth);
}

static int set_memory(struct collect_settings *settings, const char *value)
{
    return parse_switch(value, &settings->options.memory_bandwidth);
}

static int set_dram_limits(struct collect_settings *settings, const char *value)
{
    return parse_flag(value, &settings->options.dram_limits);
}

static int set_sampling_mode(struct collect_settings *settings, const char *value)
{
    static const char *const modes[] = {"hw", "sw"};
    int mode = suggest__choice(value, modes, ARRAY_SIZE(modes));

    settings->options.software_sampling = mode == 1;
    return MIN(mode, 0);
}

static int set_sampling_interval(struct collect_settings *settings, const char *value)
{
    s64 interval;
    int err = units__parse_duration(value, NS_PER_MS, &interval);

    if (!err && (interval < 10 * NS_PER_US || interval > NS_PER_S))
        err = fail(-EINVAL, "it must be from 0.01 to 1000 ms");
    if (!err)
        settings->options.frequency = (NS_PER_S + interval / 2) / interval;
    return err;
}

static const struct knob_row {
    const char *name;
    int (*set)(struct collect_settings *settings, const char *value);
    const char *why_ignored; /* in place of `set` */
} knobs[] = {
    {"dpdk", set_dpdk},
    {"kernel-stack", set_kernel_stack},
    {"remote-mounts", set_remote_mounts},
    {"collect-pcie-bandwidth", set_pcie},
    {"collect-memory-bandwidth", set_memory},
    {"dram-bandwidth-limits", set_dram_limits},
    {"sampling-mode", set_sampling_mode},
    {"sampling-interval", set_sampling_interval},
    {"mmio", NULL, "platio does not locate MMIO accesses"},
    {"iommu", NULL, "platio does not record the IOMMU"},
    {"spdk", NULL, "platio does not see user-space storage drivers"},
    {"enable-stack-collection", NULL, "stacks are always taken"},
    {"stack-size", NULL, "stacks are unwound whole"},
    {"enable-characterization-insights", NULL, "`platio report advice` is always available"},
};

_Static_assert(ARRAY_SIZE(knobs) <= 32, "warned_knobs has a bit for each");

static int apply(struct collect_settings *settings, const struct knob_row *knob, const char *value)
{
    u32 bit = 1U << (knob - knobs);

    if (knob->set)
        return knob->set(settings, value) ? fail_within(-EINVAL, "%s", knob->name) : 0;
    if (!(settings->warned_knobs & bit))
        log__warn("the knob %s is ignored: %s", knob->name, knob->why_ignored);
    settings->warned_knobs |= bit;
    return 0;
}

int collect_settings__set_knob(void *settings, const char *text)
{
    char name[64];
    struct suggestion near = {.typed = name};
    const char *equals = strchr(text, '=');

    snprintf(name, sizeof(name), "%.*s", (int)strcspn(text, "="), text);
    for (const struct knob_row *knob = knobs; knob < knobs + ARRAY_SIZE(knobs); knob++) {
        if (!strcmp(knob->name, name))
            return equals ? apply(settings, knob, equals + 1)
                          : fail(-EINVAL, "%s needs a value: %s=VALUE", name, name);
        suggestion__offer(&near, knob->name);
    }
    return fail(-EINVAL, "unknown knob '%s'%s", name, suggestion__text(&near));
}
