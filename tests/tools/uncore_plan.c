/*
 * Prints the uncore events that platio would open on a sysfs tree, one on each line, so that tests
 * can check encodings for hardware that is not there.
 * Usage: uncore_plan SYSFS pcie|memory
 */
#include <stdio.h>
#include <string.h>

#include "pcie/record/plan.h"

static void print_group(const struct uncore_plan *plan, const struct event_group *group)
{
    const struct meter *meter = &plan->meters.items[group->meter];

    for (size_t i = 0; i < group->count; i++)
        printf("%td %s %d %s %llu %llu %u %s %d\n", group - plan->groups.items, group->pmu->name,
               group->cpu, metric_names[group->events[i].metric], group->events[i].config[0],
               group->events[i].config[1], plan->platform->bytes_per_count,
               *meter->address.text ? meter->address.text : "-", meter->part);
}

int main(int argc, char **argv)
{
    struct topology topology = {0};
    struct bus bus;

    if (argc != 3)
        return 2;
    struct uncore_plan plan = {argv[1], &bus, &topology};
    int err = bus__open(&bus, argv[1]) ?: topology__read(&bus, &topology);

    if (!err)
        err = uncore_plan__make(&plan, strcmp(argv[2], "pcie") ? RESOURCE_MEMORY : RESOURCE_PCIE);
    if (err)
        fprintf(stderr, "%s\n", error__text());
    vec_each(group, &plan.groups)
        print_group(&plan, group);
    uncore_plan__free(&plan);
    topology__free(&topology);
    bus__close(&bus);
    return err != 0;
}
