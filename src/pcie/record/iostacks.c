#include "pcie/record/iostacks.h"

#include "base/file.h"

#define INTEL 0x8086

/* Ice Lake: each stack has one of these on its root bus. */
#define MESH_TO_IIO 0x09a2
#define SAD_CONTROL 0x3f4 /* the socket in bits 3:0, the stack in bits 6:4 */

/* Sapphire Rapids and later: each socket has one of these, which lists its root buses. */
#define BUS_LIST 0x09a6
#define VALID_STACKS 0x1a0
#define LOW_BUSES 0x190  /* a byte for each of stacks 0 to 15 */
#define HIGH_BUSES 0x1c0 /* and 16 to 31 */

#define POWER_CONTROL 0x325b
#define DIE_KIND 0x94 /* in bits 7:6 */
#define MEDIUM_DIE 1
#define EXTREME_DIE 3

/* The only one of the PMU's CPUs on that socket, or -1. */
static int cpu_on_socket(const struct uncore_plan *plan, const struct pmu *pmu, int socket)
{
    int found = -1;

    vec_each(cpu, &pmu->cpus) {
        if (cpus__package(plan->sysfs, *cpu) != socket)
            continue;
        if (found >= 0)
            return -1;
        found = *cpu;
    }
    return found;
}

bool io_stack__locate(const struct uncore_plan *plan, int socket, int pmu_number,
                      struct io_stack *stack)
{
    vec_each(pmu, &plan->pmus) {
        if (pmu->number != pmu_number)
            continue;
        stack->pmu = pmu;
        stack->cpu = cpu_on_socket(plan, pmu, socket);
        return stack->cpu >= 0;
    }
    return false;
}

/* The socket that a root bus's devices are local to; -1 without NUMA, where all CPUs are. */
static int local_socket(const struct uncore_plan *plan, const struct pci_address *root_bus)
{
    vec_each(device, plan->topology) {
        struct cpu_list cpus = {0};
        int socket = -1;

        if (device->top.domain != root_bus->domain || device->top.bus != root_bus->bus)
            continue;
        if (!cpus__read(&cpus, "%s/bus/pci/devices/%s/local_cpulist", plan->sysfs,
                        device->top.text) &&
            cpus.count) {
            socket = cpus__package(plan->sysfs, cpus.items[0]);
            if (socket != cpus__package(plan->sysfs, cpus.items[cpus.count - 1]))
                socket = -1;
        }
        vec_free(&cpus);
        return socket;
    }
    return -1;
}

static int from_sysfs(const struct uncore_plan *plan, struct io_stacks *stacks)
{
    char text[32];

    vec_each(pmu, &plan->pmus) {
        for (size_t die = 0; die < pmu->cpus.count; die++) {
            struct io_stack stack = {.pmu = pmu, .mapping = MAPPING_SYSFS};

            if (file__read_text(text, sizeof(text), PMU_DIR "/die%zu", plan->sysfs, pmu->name,
                                die) ||
                !pci_address__parse(text, &stack.root_bus))
                continue;
            /* The cpumask is in the order of the dies only until a CPU is taken offline. */
            int socket = local_socket(plan, &stack.root_bus);

            if (socket < 0 || (stack.cpu = cpu_on_socket(plan, pmu, socket)) < 0)
                stack.cpu = pmu->cpus.items[die];
            if (vec_push(stacks, stack))
                return -ENOMEM;
        }
    }
    return 0;
}

static bool is_intel(const struct pci_function *function, u16 device)
{
    struct pci_identity identity;

    return !pci_function__identify(function, &identity) && identity.vendor == INTEL &&
           identity.device == device;
}

/* NULL where the die is of an unknown kind. */
static const struct stack_pmu *choose_table(const struct uncore_plan *plan)
{
    const struct iio_layout *layout = plan->platform->iio;

    if (!layout->medium_die_stacks)
        return layout->stacks;
    vec_each(function, &plan->bus->functions) {
        if (function->address.slot != 0x1e || !is_intel(function, POWER_CONTROL))
            continue;
        u32 value = pci_function__read(function, DIE_KIND), kind = value >> 6 & 3;

        if (value != CONFIG_UNREADABLE && (kind == MEDIUM_DIE || kind == EXTREME_DIE))
            return kind == MEDIUM_DIE ? layout->medium_die_stacks : layout->stacks;
    }
    return NULL;
}

static int add_by_table(const struct uncore_plan *plan, const struct stack_pmu *table, int socket,
                        int id, struct pci_address root_bus, struct io_stacks *stacks)
{
    struct io_stack stack = {root_bus, .mapping = MAPPING_TABLE};

    for (; table->stack >= 0; table++)
        if (table->stack == id && io_stack__locate(plan, socket, table->pmu, &stack))
            return vec_push(stacks, stack);
    return 0;
}

static int from_mesh_to_iio(const struct uncore_plan *plan, const struct stack_pmu *table,
                            const struct pci_function *function, struct io_stacks *stacks)
{
    const struct pci_address *at = &function->address;
    u32 control = pci_function__read(function, SAD_CONTROL);

    if (control == CONFIG_UNREADABLE)
        return 0;
    return add_by_table(plan, table, (int)(control & 0xf), (int)(control >> 4 & 7),
                        pci_address__make(at->domain, at->bus, -1, 0), stacks);
}

static int from_bus_list(const struct uncore_plan *plan, const struct stack_pmu *table,
                         const struct pci_function *function, struct io_stacks *stacks)
{
    u32 valid = pci_function__read(function, VALID_STACKS), control = CONFIG_UNREADABLE;
    int domain = function->address.domain, err = 0;

    for (int id = 0; !err && valid != CONFIG_UNREADABLE && id < 32; id++) {
        if (!(valid >> id & 1))
            continue;
        int offset = id < 16 ? LOW_BUSES + id : HIGH_BUSES + id - 16;
        int bus = (int)(pci_function__read(function, offset & ~3) >> (offset % 4 * 8) & 0xff);

        if (control == CONFIG_UNREADABLE) {
            struct pci_address first = pci_address__make(domain, bus, 0, 0);
            const struct pci_function *holder = bus__find(plan->bus, &first);

            if (!holder || (control = pci_function__read(holder, SAD_CONTROL)) == CONFIG_UNREADABLE)
                return 0;
        }
        err = add_by_table(plan, table, (int)(control & 0xf), id,
                           pci_address__make(domain, bus, -1, 0), stacks);
    }
    return err;
}

int io_stacks__find(const struct uncore_plan *plan, struct io_stacks *stacks)
{
    enum stack_registers registers = plan->platform->iio->registers;
    int err = from_sysfs(plan, stacks);
    const struct stack_pmu *table = err || stacks->count ? NULL : choose_table(plan);

    vec_each(function, &plan->bus->functions) {
        if (err || !table)
            break;
        if (registers == STACKS_ICE_LAKE && is_intel(function, MESH_TO_IIO))
            err = from_mesh_to_iio(plan, table, function, stacks);
        else if (registers == STACKS_SAPPHIRE_RAPIDS && is_intel(function, BUS_LIST))
            err = from_bus_list(plan, table, function, stacks);
    }
    return err;
}
