#include "diskio/report/cells.h"

void origin__fill(const struct origin *origin, const struct rows *rows, size_t first,
                  struct cell *cells)
{
    const struct task_record *task = origin->task;
    const struct frame_record *site = NULL;
    struct cell *own = cells + first;

    for (size_t column = ORIGIN_FUNCTION; !site && column <= ORIGIN_LINE; column++)
        site = rows__wants(rows, first + column) ? stack__site(origin->stack) : NULL;
    own[ORIGIN_PID] = cell__pid(task);
    own[ORIGIN_TID] = cell__tid(task);
    own[ORIGIN_PROCESS] = cell__process(task);
    own[ORIGIN_THREAD] = cell__text(task ? task->thread : NULL);
    own[ORIGIN_CGROUP] = cell__text(task ? task->cgroup : NULL);
    own[ORIGIN_CAUSE] = cell__text(cause_names[origin->cause]);
    own[ORIGIN_BASIS] = cell__text(basis_names[origin->basis]);
    own[ORIGIN_FILE] = cell__file(origin->file);
    own[ORIGIN_FUNCTION] = cell__text(site ? frame__name(site) : NULL);
    own[ORIGIN_SOURCE] = cell__text(site ? site->source : NULL);
    own[ORIGIN_LINE] = site && site->line ? cell__number(site->line) : (struct cell){0};
    own[ORIGIN_STACK] = cell__stack(origin->stack);
    own[ORIGIN_STACK_COMPLETE] =
        origin->stack ? cell__number(origin->stack->end == STACK_COMPLETE) : (struct cell){0};
    own[ORIGIN_STACK_NOTE] = cell__text(origin__why_no_stack(origin));
    own[ORIGIN_KERNEL_STACK] = cell__stack(origin->kernel_stack);
}

u32 origin__choose_keys(struct rows *rows, size_t first)
{
    u32 keys = COST_PROCESS | COST_CGROUP | COST_STACK | COST_FILE | COST_CAUSE;

    rows__hide(rows, first + ORIGIN_TID);
    rows__hide(rows, first + ORIGIN_THREAD);
    rows__hide(rows, first + ORIGIN_KERNEL_STACK);
    if (rows__wants(rows, first + ORIGIN_TID) || rows__wants(rows, first + ORIGIN_THREAD))
        keys |= COST_THREAD;
    return keys | (rows__wants(rows, first + ORIGIN_KERNEL_STACK) ? COST_KERNEL_STACK : 0);
}

static struct cell over_time(double amount, const struct disk_totals *disk)
{
    return disk->recorded_ns > 0 ? cell__real(amount / (double)disk->recorded_ns)
                                 : (struct cell){0};
}

struct cell cell__iops(const struct op_counts *counts, const struct disk_totals *disk)
{
    return over_time((double)(counts->requests - counts->late_requests) * NS_PER_S, disk);
}

struct cell cell__bandwidth(const struct disk_totals *disk, enum op op)
{
    const struct op_counts *counts = &disk->ops[op].counts;

    return over_time((double)(counts->bytes - counts->late_bytes) * NS_PER_S, disk);
}

struct cell cell__depth(const struct disk_totals *disk)
{
    return disk_totals__has_depth(disk) ? over_time((double)disk->in_flight_ns, disk)
                                        : (struct cell){0};
}

/* Requests that were in flight into a pause can make it longer than the recorded time. */
struct cell cell__busy(const struct disk_totals *disk)
{
    return disk_totals__has_depth(disk)
               ? over_time(100 * (double)MIN(disk->busy_ns, (u64)disk->recorded_ns), disk)
               : (struct cell){0};
}

bool block__adds_devices(const struct query *query, const struct rows *rows, size_t device_column)
{
    return query->group_by && *query->group_by && !rows__wants(rows, device_column);
}

void block__remark_if_untraced(const struct query *query, struct rows *rows)
{
    const char *reason = session__unavailable(query->session, "block requests");

    if (!session__has_block_tracing(query->session) && !session__disk_count(query->session))
        rows__remark(rows, "block requests: not available: %s",
                     reason ? reason : "they were not traced; 'platio collect disk-io' does that");
}
