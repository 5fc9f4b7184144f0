/* The `numa` view. */
#include <stdio.h>

#include "cpustate/report/cpu_states.h"
#include "diskio/report/requests.h"
#include "query/view.h"
#include "result/records/cpu.h"

struct traffic {
    u64 requests, bytes;
    u64 placed, remote, remote_bytes; /* `placed` requests came from a CPU whose node is known */
};

struct traffic_scan {
    const struct query *query;
    struct cpu_states states;
    struct traffic *disks; /* by number */
};

static int count_request(void *context, const struct request *request)
{
    struct traffic_scan *scan = context;

    if (!request->disk)
        return 0;
    const struct cpu_total *cpu =
        cpu_states__find(&scan->states, request->host, request->record->cpu);
    struct traffic *traffic = &scan->disks[request->disk_slot - 1];

    traffic->requests++;
    traffic->bytes += request->bytes;
    if (!cpu || cpu->node < 0)
        return 0;
    traffic->placed++;
    if (cpu->node != request->disk->node) {
        traffic->remote++;
        traffic->remote_bytes += request->bytes;
    }
    return 0;
}

static bool is_on(const struct cpu_states *states, u32 host, u32 cpu, s32 node)
{
    const struct cpu_total *total = cpu_states__find(states, host, cpu);

    return total && total->node == node;
}

/* "0-3,8-11", from malloc; NULL when out of memory. */
static char *list_cpus(const struct cpu_states *states, u32 host, s32 node)
{
    const char *separator = "";
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);

    if (!stream)
        return NULL;
    vec_each(cpu, &states->cpus) {
        if (node < 0 || cpu->host != host || cpu->node != node)
            continue;
        if (!is_on(states, host, cpu->cpu - 1, node))
            fprintf(stream, "%s%u", separator, cpu->cpu);
        else if (!is_on(states, host, cpu->cpu + 1, node))
            fprintf(stream, "-%u", cpu->cpu);
        separator = ",";
    }
    fclose(stream);
    return text;
}

enum {
    NODE,
    CPUS,
    DEVICE,
    REQUESTS,
    BYTES,
    REMOTE,
    REMOTE_BYTES,
    REMOTE_SHARE,
    COLUMNS
};

static const struct column columns[COLUMNS] = {
    [NODE] = {"node", COLUMN_NUMBER, FOLD_DROP, "a NUMA node; unknown for a device that has none"},
    [CPUS] = {"cpus", COLUMN_TEXT, FOLD_DROP, "the node's CPUs"},
    [DEVICE] = {"device", COLUMN_TEXT, FOLD_DROP, "a device on the node, if any was used"},
    [REQUESTS] = {"requests", COLUMN_COUNT, FOLD_SUM, "its requests"},
    [BYTES] = {"bytes", COLUMN_BYTES, FOLD_SUM, "their bytes"},
    [REMOTE] = {"remote_requests", COLUMN_COUNT, FOLD_SUM, "requests submitted on another node"},
    [REMOTE_BYTES] = {"remote_bytes", COLUMN_BYTES, FOLD_SUM, "their bytes"},
    [REMOTE_SHARE] = {"remote_pct", COLUMN_PERCENT, FOLD_DROP, "their share of the requests"},
};

static int add_row(const struct traffic_scan *scan, struct rows *rows, u32 host, s32 node,
                   struct cell *cells)
{
    char *cpus = list_cpus(&scan->states, host, node);

    cells[NODE] = cell__node(node);
    cells[CPUS] = cell__text(cpus);
    int err = cpus ? rows__add(rows, host, cells) : fail_memory();

    free(cpus);
    return err;
}

static int add_disk(const struct traffic_scan *scan, struct rows *rows, size_t number)
{
    const struct disk_record *disk = session__disk_at(scan->query->session, number);
    const struct traffic *traffic = &scan->disks[number];
    struct cell cells[COLUMNS] = {
        [DEVICE] = cell__text(disk->name),
        [REQUESTS] = cell__number(traffic->requests),
        [BYTES] = cell__number(traffic->bytes),
    };

    if (disk->node >= 0 && traffic->placed) {
        cells[REMOTE] = cell__number(traffic->remote);
        cells[REMOTE_BYTES] = cell__number(traffic->remote_bytes);
        cells[REMOTE_SHARE] = cell__percent(traffic->remote, traffic->placed);
    }
    return traffic->requests ? add_row(scan, rows, id__host(disk->id), disk->node, cells) : 0;
}

/* Whether this is the first CPU of a node that has no row for a device. */
static bool heads_bare_node(const struct traffic_scan *scan, const struct cpu_total *cpu)
{
    for (const struct cpu_total *other = scan->states.cpus.items; other < cpu; other++) {
        if (other->host == cpu->host && other->node == cpu->node)
            return false;
    }
    for (size_t i = 0; i < session__disk_count(scan->query->session); i++) {
        const struct disk_record *disk = session__disk_at(scan->query->session, i);

        if (scan->disks[i].requests && id__host(disk->id) == cpu->host && disk->node == cpu->node)
            return false;
    }
    return cpu->node >= 0;
}

static int fill(const struct query *query, struct rows *rows)
{
    const struct filter *filter = &query->filter;
    size_t disks = session__disk_count(query->session);
    struct traffic_scan scan = {query, .disks = calloc(disks + 1, sizeof(struct traffic))};
    int err = scan.disks ? cpu_states__sum(&scan.states, query->session, filter) : fail_memory();

    remark_unavailable(query, rows, CPU_TOPIC);
    if (!err)
        err = requests__scan(query->session, filter, REQUESTS_BEGUN, count_request, &scan,
                             sizeof(scan), 1);
    for (size_t i = 0; !err && i < disks; i++)
        err = add_disk(&scan, rows, i);
    vec_each(cpu, &scan.states.cpus) {
        if (!err && heads_bare_node(&scan, cpu))
            err = add_row(&scan, rows, cpu->host, cpu->node, (struct cell[COLUMNS]){0});
    }
    cpu_states__free(&scan.states);
    free(scan.disks);
    return err;
}

const struct view numa_view = {
    .name = "numa",
    .rank = VIEWS_PLATFORM + 2,
    .help = "the nodes of CPUs and devices, and I/O submitted from another node",
    .columns = columns,
    .column_count = COLUMNS,
    .sort = "node,device",
    .filters = FILTER_ANY,
    .fill = fill,
};
