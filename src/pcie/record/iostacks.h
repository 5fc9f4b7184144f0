/* Which of Intel's I/O stacks, and so which uncore_iio PMU and die, owns each root bus. */
#pragma once

#include "pcie/record/plan.h"

struct io_stack {
    struct pci_address root_bus;
    const struct pmu *pmu;
    int cpu; /* the one in the PMU's cpumask that reads this die */
    enum mapping mapping;
};

struct io_stacks {
    struct io_stack *items;
    size_t count, capacity;
};

/* Root buses whose stack cannot be told are left out. Free with vec_free. */
int io_stacks__find(const struct uncore_plan *plan, struct io_stacks *stacks);
/* Fills in `pmu` and `cpu`; false if that socket has no such PMU. */
bool io_stack__locate(const struct uncore_plan *plan, int socket, int pmu_number,
                      struct io_stack *stack);
