#include "diskio/report/cells.h"

#include "query/container_columns.h"

u32 origin__choose_keys(struct rows *rows, size_t first)
{
    u32 keys = BY_PROCESS | BY_CGROUP | BY_STACK | BY_FILE_NAME | BY_CAUSE | rows__finer_keys(rows);

    rows__hide(rows, first + ORIGIN_TID);
    rows__hide(rows, first + ORIGIN_THREAD);
    rows__hide(rows, first + ORIGIN_KERNEL_STACK);
    if (rows__wants(rows, first + ORIGIN_TID) || rows__wants(rows, first + ORIGIN_THREAD))
        keys |= BY_THREAD;
    if (rows__wants_code(rows))
        keys |= ESTIMATED | (rows__wants(rows, first + ORIGIN_FILE) ? 0 : ACROSS_FILES);
    return keys | (rows__wants(rows, first + ORIGIN_KERNEL_STACK) ? BY_KERNEL_STACK : 0);
}

u32 costs__container_keys(const cost_list *costs)
{
    u32 keys = 0;

    vec_each(cost, costs)
        keys |= task__container_keys(cost->origin->task);
    return keys;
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
