/* Two collectors on the same counters: PCIe traffic with its topology, and DRAM traffic. */
#include <pthread.h>
#include <stdio.h>

#include "base/log.h"
#include "pcie/record/crosscheck.h"
#include "pcie/record/peak.h"
#include "probe/collector.h"
#include "result/records/core.h"

static const struct {
    const char *name, *platform_fact, *missing_fact, *fix;
} resources[] = {
    [RESOURCE_PCIE] = {"PCIe counters", FACT_PCIE_PLATFORM, FACT_PCIE_MISSING,
                       "run on a bare-metal server; until then, disk traffic is derived from block "
                       "requests"},
    [RESOURCE_MEMORY] = {"DRAM counters", FACT_MEMORY_PLATFORM, FACT_MEMORY_MISSING,
                         "run on a bare-metal Intel or AMD machine"},
};

struct bandwidth {
    struct writer *writer;
    struct topology topology;
    struct uncore_plan plan;
    struct counters *counters; /* NULL where there are none */
    struct crosscheck *crosscheck;
    pthread_t topology_thread;
    bool has_topology_thread;
};

static void await_topology(struct bandwidth *self)
{
    if (self->has_topology_thread)
        pthread_join(self->topology_thread, NULL);
    self->has_topology_thread = false;
}

static void bandwidth__close(void *context)
{
    struct bandwidth *self = context;

    if (!self)
        return;
    await_topology(self);
    crosscheck__free(self->crosscheck);
    counters__close(self->counters);
    uncore_plan__free(&self->plan);
    topology__free(&self->topology);
    free(self);
}

static struct bandwidth *bandwidth__new(const char *sysfs, struct writer *writer)
{
    struct bandwidth *self = calloc(1, sizeof(*self));

    if (self) {
        self->writer = writer;
        self->plan = (struct uncore_plan){.sysfs = sysfs, .topology = &self->topology};
    }
    return self;
}

/* -EINVAL only for wrong options. */
static int open_counters(struct bandwidth *self, enum resource resource)
{
    struct bus bus = {0};
    int err = 0;

    if (resource == RESOURCE_PCIE)
        err = bus__open(&bus, self->plan.sysfs) ?: topology__read(&bus, &self->topology);
    self->plan.bus = &bus;
    if (!err)
        err = uncore_plan__make(&self->plan, resource);
    self->plan.bus = NULL;
    bus__close(&bus);
    if (!err && counters__open(&self->plan, self->writer, &self->counters))
        err = -ENODEV;
    return err;
}

/* The lack of counters is worth a note only to someone who asked for them. */
static int open_or_explain(struct bandwidth *self, enum resource resource, bool asked)
{
    int err = open_counters(self, resource);
    char reason[512];

    if (err == -EINVAL)
        return err;
    if (!err) {
        record__text_fact(self->writer, resources[resource].platform_fact,
                          self->plan.platform->name);
        return 0;
    }
    snprintf(reason, sizeof(reason), "%s", error__text());
    record__text_fact(self->writer, resources[resource].missing_fact, reason);
    if (asked)
        record__note(self->writer, NOTE_UNAVAILABLE, resources[resource].name, "%s", reason);
    return 0;
}

static int hand_over(struct bandwidth *self, int err, void **result)
{
    if (err)
        bandwidth__close(self);
    else
        *result = self;
    return err;
}

static void bandwidth__set_recording(void *context, bool on)
{
    struct bandwidth *self = context;

    counters__set_recording(self->counters, on);
    crosscheck__set_recording(self->crosscheck, on);
}

static void bandwidth__tick(void *context, s64 now_ns)
{
    counters__tick(((struct bandwidth *)context)->counters, now_ns);
}

static void bandwidth__stop(void *context)
{
    struct bandwidth *self = context;

    bandwidth__set_recording(self, false);
    if (self->crosscheck)
        crosscheck__warn(self->crosscheck, self->counters, self->writer);
    await_topology(self);
}

static void check(struct checklist *list, enum resource resource)
{
    struct bandwidth *self = bandwidth__new("/sys", NULL);
    int err = self ? open_counters(self, resource) : fail_memory();

    list->add(list, resources[resource].name, !err, err ? error__text() : self->plan.platform->name,
              err ? resources[resource].fix : NULL);
    bandwidth__close(self);
}

static bool pcie__wanted(const struct collect_options *options)
{
    return options->pcie_bandwidth == KNOB_DEFAULT
               ? options->analysis == ANALYSIS_DISK_IO || options->analysis == ANALYSIS_IO
               : options->pcie_bandwidth == KNOB_ON;
}

static void *record_topology(void *context)
{
    struct bandwidth *self = context;
    const u64 *meter_ids = self->counters ? counters__meter_ids(self->counters) : NULL;

    topology__record(&self->topology, meter_ids, self->writer);
    return NULL;
}

/* Names take a while to load, so a thread does that while the BPF programs load. */
static void start_topology_thread(struct bandwidth *self)
{
    self->has_topology_thread =
        pthread_create(&self->topology_thread, NULL, record_topology, self) == 0;
    if (!self->has_topology_thread)
        record_topology(self);
}

static int pcie__open(struct collector_env *env, void **result)
{
    const struct collect_options *options = env->options;
    struct bandwidth *self = bandwidth__new(options->sysfs_root, env->writer);
    int err = 0;

    if (!self)
        return fail_memory();
    vec_each(text, &options->pcie_map)
        err = err ?: uncore_plan__add_override(&self->plan, *text);
    if (!err)
        err =
            open_or_explain(self, RESOURCE_PCIE,
                            options->analysis == ANALYSIS_IO || options->pcie_bandwidth == KNOB_ON);
    if (!err && self->counters && !(self->crosscheck = crosscheck__new(&self->plan)))
        err = fail_memory();
    if (!err)
        start_topology_thread(self);
    return hand_over(self, err, result);
}

static int pcie__start(void *context)
{
    struct bandwidth *self = context;

    topology__warn(&self->topology, self->writer);
    return 0;
}

static void pcie__check(struct checklist *list)
{
    check(list, RESOURCE_PCIE);
}

const struct collector pcie_collector = {
    .name = "PCIe bandwidth",
    .wanted = pcie__wanted,
    .open = pcie__open,
    .start = pcie__start,
    .set_recording = bandwidth__set_recording,
    .tick = bandwidth__tick,
    .stop = bandwidth__stop,
    .close = bandwidth__close,
    .check = pcie__check,
};

static bool counts_memory(const struct collect_options *options)
{
    return options->memory_bandwidth == KNOB_DEFAULT
               ? options->analysis == ANALYSIS_IO || options->dram_limits
               : options->memory_bandwidth == KNOB_ON;
}

static bool memory__wanted(const struct collect_options *options)
{
    return counts_memory(options) || options->dram_limits;
}

static int memory__open(struct collector_env *env, void **result)
{
    const struct collect_options *options = env->options;
    struct bandwidth *self = bandwidth__new(options->sysfs_root, env->writer);

    if (!self)
        return fail_memory();
    if (options->dram_limits) {
        log__info("measuring the peak DRAM bandwidth");
        if (peak__measure(options->sysfs_root, env->writer)) {
            log__warn("DRAM peak: not available: %s", error__text());
            record__note(env->writer, NOTE_UNAVAILABLE, "DRAM peak", "%s", error__text());
        }
    }
    int err = counts_memory(options) ? open_or_explain(self, RESOURCE_MEMORY, true) : 0;

    return hand_over(self, err, result);
}

static void memory__check(struct checklist *list)
{
    check(list, RESOURCE_MEMORY);
}

const struct collector memory_collector = {
    .name = "memory bandwidth",
    .wanted = memory__wanted,
    .open = memory__open,
    .set_recording = bandwidth__set_recording,
    .tick = bandwidth__tick,
    .stop = bandwidth__stop,
    .close = bandwidth__close,
    .check = memory__check,
};
