#include "pcie/record/plan.h"

#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/units.h"

static int encode(const struct uncore_plan *plan, const struct pmu *pmu,
                  const struct uncore_event *event, const char *terms, u64 *config)
{
    int err = event->name ? pmu__encode_named(plan->sysfs, pmu, event->name, config) : -ENOENT;

    if (err == -ENOENT && event->terms)
        err = pmu__encode(plan->sysfs, pmu, event->terms, config);
    return !err && terms ? pmu__encode(plan->sysfs, pmu, terms, config) : err;
}

static int add_group(struct uncore_plan *plan, struct event_group group, int number,
                     const char *terms)
{
    const struct platform *platform = plan->platform;

    for (size_t i = 0; i < platform->event_count && group.count < MAX_GROUP_EVENTS; i++) {
        const struct uncore_event *event = &platform->events[i];

        if (event->group != number)
            continue;
        int err = encode(plan, group.pmu, event, terms, group.events[group.count].config);

        if (err)
            return err;
        group.events[group.count++].metric = event->metric;
    }
    return vec_push(&plan->groups, group);
}

static int group_count(const struct platform *platform)
{
    return platform->events[platform->event_count - 1].group + 1;
}

static struct meter new_meter(const struct uncore_plan *plan, struct meter meter, const char *pmu,
                              int cpu)
{
    snprintf(meter.pmu, sizeof(meter.pmu), "%s", pmu);
    meter.socket = cpus__package(plan->sysfs, cpu);
    return meter;
}

int uncore_plan__add_meter(struct uncore_plan *plan, struct meter meter, const struct pmu *pmu,
                           int cpu, const char *terms)
{
    struct event_group group = {plan->meters.count, pmu, cpu};
    int err = vec_push(&plan->meters, new_meter(plan, meter, pmu->name, cpu));

    for (int number = 0; !err && number < group_count(plan->platform); number++)
        err = add_group(plan, group, number, terms);
    return err;
}

/* The index of the meter for this CPU's socket and this part, which is added if it is new. */
static long socket_meter(struct uncore_plan *plan, enum meter_kind kind, int cpu, int part)
{
    struct meter wanted = {kind, .node = cpus__node(plan->sysfs, cpu), .part = part};

    wanted = new_meter(plan, wanted, plan->platform->pmu, cpu);
    vec_each(meter, &plan->meters)
        if (meter->socket == wanted.socket && meter->part == part)
            return meter - plan->meters.items;
    return vec_push(&plan->meters, wanted) ? -ENOMEM : (long)plan->meters.count - 1;
}

static int add_to_socket(struct uncore_plan *plan, const struct pmu *pmu, int cpu)
{
    const struct platform *platform = plan->platform;
    bool units = platform->scope == SCOPE_IO_UNIT;
    enum meter_kind kind = platform->resource == RESOURCE_MEMORY ? METER_MEMORY : METER_SOCKET;
    long meter = 0;
    int err = 0;

    for (int number = 0; !err && number < group_count(platform); number++) {
        if (units)
            meter = socket_meter(plan, METER_IO_UNIT, cpu, number);
        else if (!number)
            meter = socket_meter(plan, kind, cpu, -1);
        err = meter < 0 ? -ENOMEM
                        : add_group(plan, (struct event_group){meter, pmu, cpu}, number, NULL);
    }
    return err;
}

/* A DesignWare PMU's number is its port's address: domain << 16 | bus << 8 | slot << 3 | fn. */
static int add_root_port(struct uncore_plan *plan, const struct pmu *pmu, int cpu)
{
    int at = pmu->number;
    struct meter meter = {METER_WIRE, MAPPING_SYSFS,
                          pci_address__make(at >> 16, at >> 8 & 0xff, at >> 3 & 0x1f, at & 7),
                          .part = -1};
    bool occupied = false;

    vec_each(device, plan->topology) {
        if (strcmp(device->top.text, meter.address.text) != 0)
            continue;
        occupied = true;
        device->meter = plan->meters.count + 1;
        meter.node = device->identity.node;
        meter.link = device->port_link;
    }
    return occupied ? uncore_plan__add_meter(plan, meter, pmu, cpu, NULL) : 0;
}

static int add_events(struct uncore_plan *plan)
{
    if (plan->platform->scope == SCOPE_IIO)
        return uncore_plan__add_iio(plan);
    vec_each(pmu, &plan->pmus) {
        vec_each(cpu, &pmu->cpus) {
            int err = plan->platform->scope == SCOPE_ROOT_PORT ? add_root_port(plan, pmu, *cpu)
                                                               : add_to_socket(plan, pmu, *cpu);

            if (err)
                return err;
        }
    }
    return 0;
}

static void forget_events(struct uncore_plan *plan)
{
    pmus__free(&plan->pmus);
    vec_free(&plan->meters);
    vec_free(&plan->groups);
}

/* A CPU's modalias lists its features by number, and 0x9f is "hypervisor". */
static bool is_virtual(const char *sysfs)
{
    char text[4096];

    return !file__read_text(text, sizeof(text), "%s/devices/system/cpu/modalias", sysfs) &&
           strstr(text, "x86,") && strstr(text, ",009F");
}

static int explain_absence(const struct uncore_plan *plan, enum resource resource,
                           struct cpu_id cpu)
{
    const struct platform *expected = platform__next(NULL, resource, cpu);

    if (is_virtual(plan->sysfs))
        return fail(-ENODEV, "this is a virtual machine, and its host does not expose them");
    if (expected && expected->vendor != VENDOR_OTHER)
        return fail(-ENODEV, "the kernel offers no usable %s PMU (is its module %s loaded?)",
                    expected->pmu, cpu.vendor == VENDOR_AMD ? "amd_uncore" : "intel_uncore");
    if (cpu.vendor == VENDOR_OTHER)
        return fail(-ENODEV, "this machine has no uncore PMU that platio knows");
    return fail(-ENODEV, "platio knows none for this CPU (family 0x%x, model 0x%x)", cpu.family,
                cpu.model);
}

static int choose_platform(struct uncore_plan *plan, enum resource resource)
{
    struct cpu_id cpu = cpu_id__read(plan->sysfs);

    while ((plan->platform = platform__next(plan->platform, resource, cpu))) {
        int base = plan->platform->scope == SCOPE_ROOT_PORT ? 16 : 10;
        int err = pmus__list(plan->sysfs, plan->platform->pmu, base, &plan->pmus);

        if (err)
            return -EIO;
        if (plan->pmus.count)
            err = add_events(plan);
        if (err != -ENOENT && (err || plan->groups.count))
            return err;
        forget_events(plan);
    }
    return explain_absence(plan, resource, cpu);
}

int uncore_plan__make(struct uncore_plan *plan, enum resource resource)
{
    int err = choose_platform(plan, resource);

    if (plan->overrides.count && (!plan->platform || plan->platform->scope != SCOPE_IIO))
        return fail(-EINVAL, "--pcie-map needs the uncore_iio PMUs of an Intel server");
    return err;
}

int uncore_plan__add_override(struct uncore_plan *plan, const char *text)
{
    struct port_override override = {0};
    int *const numbers[] = {&override.socket, &override.pmu, &override.part};
    char copy[128], *rest = copy;

    snprintf(copy, sizeof(copy), "%s", text);
    bool valid =
        pci_address__parse(strsep(&rest, "="), &override.address) && override.address.slot >= 0;

    for (size_t i = 0; valid && i < ARRAY_SIZE(numbers); i++) {
        s64 number = 0;

        valid = rest && !units__parse_integer(strsep(&rest, ":"), 0, 255, &number);
        *numbers[i] = (int)number;
    }
    if (!valid || rest)
        return fail(-EINVAL,
                    "--pcie-map '%s' is not ADDRESS=SOCKET:PMU:PART, such as 0000:18:00.0=0:2:0",
                    text);
    return vec_push(&plan->overrides, override);
}

void uncore_plan__free(struct uncore_plan *plan)
{
    forget_events(plan);
    vec_free(&plan->overrides);
}
