/* Plans the meters of Skylake-SP and later: one for each occupied root port. */
#include <stdio.h>
#include <string.h>

#include "pcie/record/iostacks.h"

/* Where a device's traffic is counted. `stack.pmu` is NULL, or `part` -1, where that is unknown. */
struct place {
    struct io_stack stack;
    int part;
    bool chipset;
};

static bool is_about(const struct port_override *override, const struct pci_device *device)
{
    return strcmp(override->address.text, device->address.text) == 0 ||
           strcmp(override->address.text, device->top.text) == 0;
}

static int check_override(const struct uncore_plan *plan, const struct port_override *override)
{
    const char *address = override->address.text;
    struct io_stack stack;

    if (!io_stack__locate(plan, override->socket, override->pmu, &stack))
        return fail(-EINVAL, "--pcie-map %s: socket %d has no uncore_iio_%d", address,
                    override->socket, override->pmu);
    if (override->part >= plan->platform->iio->parts)
        return fail(-EINVAL, "--pcie-map %s: the parts of %s are 0 to %d", address,
                    plan->platform->name, plan->platform->iio->parts - 1);
    vec_each(device, plan->topology)
        if (is_about(override, device))
            return 0;
    return fail(-EINVAL, "--pcie-map %s: there is no such device or occupied root port", address);
}

static struct place find_place(const struct uncore_plan *plan, const struct io_stacks *stacks,
                               const struct pci_device *device)
{
    const struct iio_layout *layout = plan->platform->iio;
    struct place place = {.part = -1};
    int port = device->top.slot - layout->first_slot;

    vec_each(override, &plan->overrides) {
        if (!is_about(override, device))
            continue;
        io_stack__locate(plan, override->socket, override->pmu, &place.stack);
        place.stack.mapping = MAPPING_OVERRIDE;
        place.part = override->part;
    }
    if (place.stack.pmu)
        return place;
    vec_each(stack, stacks)
        if (strcmp(stack->root_bus.text, device->root_bus.text) == 0)
            place.stack = *stack;
    if (device->behind_port && port >= 0 && port < layout->port_count) {
        place.part = port;
    } else if (!device->top.domain && !device->top.bus && layout->chipset_part >= 0) {
        place.part = layout->chipset_part;
        place.chipset = true;
    }
    return place;
}

static int add_meter(struct uncore_plan *plan, struct meter meter, const struct io_stack *stack,
                     u32 parts)
{
    char terms[32];

    snprintf(terms, sizeof(terms), "ch_mask=%#x", parts);
    meter.mapping = stack->mapping;
    return uncore_plan__add_meter(plan, meter, stack->pmu, stack->cpu, terms);
}

static bool is_on(const struct place *place, const struct io_stack *stack, int part)
{
    return place->stack.pmu == stack->pmu && place->stack.cpu == stack->cpu && place->part == part;
}

/* Gives the next meter to the devices on one part. Returns the first of them, or -1. */
static long claim_devices(struct uncore_plan *plan, const struct place *places,
                          const struct io_stack *stack, int part)
{
    long first = -1;

    for (size_t i = plan->topology->count; i--;) {
        if (is_on(&places[i], stack, part)) {
            plan->topology->items[i].meter = plan->meters.count + 1;
            first = (long)i;
        }
    }
    return first;
}

/*
 * The four metrics of one part fill the PMU, so only occupied parts get a meter. The other parts
 * share one if a device may be on them, or if the stack seems empty: then traffic still shows
 * where a mapping is missing or wrong.
 */
static int add_stack(struct uncore_plan *plan, const struct place *places,
                     const struct io_stack *stack)
{
    u32 all = (1U << plan->platform->iio->parts) - 1, rest = all;

    for (int part = 0; part < plan->platform->iio->parts; part++) {
        long first = claim_devices(plan, places, stack, part);

        if (first < 0)
            continue;
        const struct pci_device *device = &plan->topology->items[first];
        struct meter meter = {METER_ROOT_PORT, .address = device->top, .link = device->port_link};

        if (places[first].chipset)
            meter = (struct meter){METER_CHIPSET, .address = device->root_bus};
        meter.node = device->identity.node;
        meter.part = part;
        rest &= ~(1U << part);
        int err = add_meter(plan, meter, &places[first].stack, 1U << part);

        if (err)
            return err;
    }
    if (!rest || (claim_devices(plan, places, stack, -1) < 0 && rest != all))
        return 0;
    struct meter meter = {METER_STACK, .address = stack->root_bus,
                          .node = cpus__node(plan->sysfs, stack->cpu), .part = -1};

    return add_meter(plan, meter, stack, rest);
}

static int add_stacks(struct uncore_plan *plan, const struct io_stacks *known,
                      const struct place *places)
{
    vec_each(pmu, &plan->pmus) {
        vec_each(cpu, &pmu->cpus) {
            struct io_stack stack = {.pmu = pmu, .cpu = *cpu};

            vec_each(other, known)
                if (other->pmu == pmu && other->cpu == *cpu)
                    stack = *other;
            int err = add_stack(plan, places, &stack);

            if (err)
                return err;
        }
    }
    return 0;
}

int uncore_plan__add_iio(struct uncore_plan *plan)
{
    struct io_stacks stacks = {0};
    struct place *places = calloc(plan->topology->count + 1, sizeof(*places));
    int err = places ? io_stacks__find(plan, &stacks) : fail_memory();

    vec_each(override, &plan->overrides)
        if (!err)
            err = check_override(plan, override);
    for (size_t i = 0; !err && i < plan->topology->count; i++)
        places[i] = find_place(plan, &stacks, &plan->topology->items[i]);
    if (!err)
        err = add_stacks(plan, &stacks, places);
    vec_free(&stacks);
    free(places);
    return err;
}
