/* The `stuck` view: one row for each request or thread that was seen to be stuck. */
#include "base/idmap.h"
#include "query/origin_columns.h"
#include "result/records/stuck.h"
#include "result/records/waits.h"

enum {
    TIME,
    AGE,
    AT_LEAST,
    SEEN,
    KIND,
    COUNT,
    DEVICE,
    OP,
    SECTOR,
    BYTES,
    COMMAND,
    ORIGIN,
};

static const struct column columns[] = {
    [TIME] = {"time_ns", COLUMN_TIME, FOLD_MIN, "when it began to wait"},
    [AGE] = {"age_ns", COLUMN_DURATION, FOLD_MAX, "how long it had waited when it was last seen"},
    [AT_LEAST] = {"at_least", COLUMN_BOOL, FOLD_MAX, "it began unseen, so it has waited longer"},
    [SEEN] = {"seen_ns", COLUMN_TIME, FOLD_MAX, "when it was last seen waiting"},
    [KIND] = {"kind", COLUMN_TEXT, FOLD_DROP, "request or thread"},
    [COUNT] = {"count", COLUMN_COUNT, FOLD_SUM, "1, but for requests from before collection"},
    [DEVICE] = {"device", COLUMN_TEXT, FOLD_DROP, "a request's disk"},
    [OP] = {"op", COLUMN_TEXT, FOLD_DROP, "a request's operation, or a thread's kind of wait"},
    [SECTOR] = {"sector", COLUMN_NUMBER, FOLD_DROP, "a request's first sector"},
    [BYTES] = {"bytes", COLUMN_BYTES, FOLD_SUM, "its size"},
    [COMMAND] = {"command", COLUMN_TEXT, FOLD_DROP, "a remote protocol's name for it"},
    ORIGIN_COLUMNS,
};

struct sight {
    struct stuck_record stuck;
    u32 host;
};

struct stuck_scan {
    struct session *session;
    const struct filter *filter;
    struct idmap last_sights;
};

static struct origin origin_of(const struct session *session, const struct stuck_record *stuck)
{
    if (stuck->kind != STUCK_THREAD)
        return *session__origin(session, stuck->origin);
    return (struct origin){.task = session__task(session, stuck->task),
                           .stack = session__stack(session, stuck->stack),
                           .file = session__file(session, stuck->file)};
}

static s64 start_of(const struct stuck_record *stuck)
{
    return MIN(MAX(stuck->time_ns, -MAX_TIME_NS), MAX_TIME_NS) -
           (s64)MIN(stuck->age_ns, (u64)MAX_TIME_NS);
}

static int take_sight(void *context, const void *record, u32 host)
{
    struct stuck_scan *scan = context;
    const struct stuck_record *stuck = record;

    if (stuck->flags & STUCK_NOT_YET || !filter__time(scan->filter, stuck->time_ns))
        return 0;
    u64 key = hash_add(hash_add(hash_add(0, host), start_of(stuck)), stuck->task);
    struct sight *last =
        idmap__put(&scan->last_sights, hash_add(hash_add(key, stuck->disk), stuck->sector));

    if (last && stuck->age_ns >= last->stuck.age_ns)
        *last = (struct sight){*stuck, host};
    return last ? 0 : -ENOMEM;
}

static int add_row(const struct stuck_scan *scan, struct rows *rows, const struct sight *sight)
{
    const struct stuck_record *stuck = &sight->stuck;
    const struct disk_record *disk = session__disk(scan->session, stuck->disk);
    struct origin origin = origin_of(scan->session, stuck);
    bool thread = stuck->kind == STUCK_THREAD, detail = !(stuck->flags & STUCK_NO_DETAIL);
    const char *op = thread ? wait_kind__name(stuck->wait_kind)
                            : op_names[stuck->op < OP_COUNT ? stuck->op : OP_OTHER];
    bool remote = disk && disk->kind != DEVICE_DISK;
    char command[COMMAND_NAME_BYTES];
    struct cell cells[ARRAY_SIZE(columns)] = {
        [TIME] = cell__number(start_of(stuck)),
        [AGE] = cell__count(stuck->age_ns),
        [AT_LEAST] = cell__number(!!(stuck->flags & STUCK_AT_LEAST)),
        [SEEN] = cell__number(stuck->time_ns),
        [KIND] = cell__text(thread ? "thread" : "request"),
        [COUNT] = cell__count(stuck->count),
        [DEVICE] = cell__text(disk ? disk->name : NULL),
        [OP] = cell__text(detail ? op : NULL),
        [SECTOR] =
            cell__count_if(!thread && !remote && detail && stuck->op != OP_FLUSH, stuck->sector),
        [BYTES] = cell__count_if(!thread && detail, stuck->bytes),
        [COMMAND] = cell__text(disk__command(disk, stuck->command, command)),
    };

    if (!filter__origin(scan->filter, &origin) || !filter__disk(scan->filter, scan->session, disk))
        return 0;
    origin__fill(&origin, rows, ORIGIN, cells);
    if (thread)
        cells[ORIGIN + ORIGIN_CAUSE] = cells[ORIGIN + ORIGIN_BASIS] = (struct cell){0};
    return rows__add(rows, sight->host, cells);
}

static int fill(const struct query *query, struct rows *rows)
{
    struct stuck_scan scan = {query->session, &query->filter, IDMAP(struct sight)};
    const struct sight *sight;
    int status = session__scan_between(query->session, &stuck_type, query->filter.from_ns,
                                       query->filter.to_ns, take_sight, &scan);

    idmap_each(sight, &scan.last_sights)
        status = status ? status : add_row(&scan, rows, sight);
    idmap__free(&scan.last_sights);
    return status;
}

const struct view stuck_view = {
    .name = "stuck",
    .rank = VIEWS_DISKS + 3,
    .help = "requests and threads that were still waiting after half a second, ended or not",
    .columns = columns,
    .column_count = ARRAY_SIZE(columns),
    .text_columns = "time_ns,age_ns,at_least,kind,count,device,op,pid,process,file",
    .sort = "age_ns,time_ns,sector",
    .filters = FILTER_DEVICE | FILTER_TASK | FILTER_FILE | FILTER_FUNCTION | FILTER_TIME,
    .fill = fill,
};
