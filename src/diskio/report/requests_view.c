/* The `requests` view. */
#include "diskio/report/requests_view.h"

#include <string.h>

#include "result/records/calls.h"

static const struct column columns[REQUEST_COLUMN_COUNT] = {REQUEST_COLUMNS};
static const struct column private_columns[] = {PRIVATE_REQUEST_COLUMNS};

static const char *name_flags(char text[static 96], u16 flags)
{
    static const struct {
        enum request_flags flag;
        const char *name;
    } names[] = {
        {REQUEST_SYNC, "sync"},
        {REQUEST_META, "meta"},
        {REQUEST_FUA, "fua"},
        {REQUEST_PREFLUSH, "preflush"},
        {REQUEST_READAHEAD, "readahead"},
        {REQUEST_ZEROES, "zeroes"},
        {REQUEST_ZONE_APPEND, "append"},
        {REQUEST_NOT_ISSUED, "not-issued"},
        {REQUEST_CGROUP_THROTTLED, "cgroup-throttled"},
    };
    char *end = text;

    *end = '\0';
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (flags & names[i].flag)
            end = stpcpy(stpcpy(end, end == text ? "" : "+"), names[i].name);
    }
    return text;
}

static void fill_remote(const struct request *request, struct request_cells *row)
{
    const struct request_record *record = request->record;
    const struct disk_record *disk = request->disk;
    struct cell *cells = row->cells;

    cells[REQ_REQUEUES] = (struct cell){0};
    cells[REQ_COMMAND] = cell__text(disk__command(disk, record->command, row->command));
    cells[REQ_CALL] = cell__text(record->syscall ? syscall__name(record->syscall) : NULL);
    cells[REQ_SERVER] = cell__server(disk);
    cells[REQ_RETRANSMISSIONS] =
        cell__count_if(disk && disk->kind == DEVICE_NFS, record->retransmissions);
    cells[REQ_REPLY_NS] = cell__count_if(disk && disk->kind == DEVICE_NFS && record->received_bytes,
                                         record->reply_ns);
    cells[REQ_SENT_BYTES] = cell__count_if(record->sent_bytes, record->sent_bytes);
    cells[REQ_RECEIVED_BYTES] = cell__count_if(record->received_bytes, record->received_bytes);
}

void request__fill(const struct request *request, const struct session *session,
                   const struct rows *rows, struct request_cells *row)
{
    const struct request_record *record = request->record;
    const struct task_record *submitter = session__task(session, record->submitter);
    const struct request_part *part = request->parts;
    const struct cell cells[REQUEST_COLUMN_COUNT] = {
        [REQ_TIME] = cell__number(request->time_ns),
        [REQ_DEVICE] = cell__disk(request->disk),
        [REQ_OP] = cell__text(op_names[request->op]),
        [REQ_SECTOR] = cell__count_if(request->sector >= 0, request->sector),
        [REQ_BYTES] = cell__number(record->bytes),
        [REQ_THROTTLE_NS] = cell__count_if(request->throttle_ns, request->throttle_ns),
        [REQ_QUEUE_NS] = cell__count_if(request__has_queue_time(request), request->queue_ns),
        [REQ_DEVICE_NS] = cell__count_if(request__has_device_time(request), request->device_ns),
        [REQ_LATENCY_NS] = cell__count_if(request->timed, request->latency_ns),
        [REQ_STATUS] = cell__text(request__status(request)),
        [REQ_OFFSET] = cell__count_if(part->offset >= 0, part->offset),
        [REQ_ORIGINS] = cell__count(MAX(record->part_origins.count, request->part_count)),
        [REQ_SUBMITTER] = cell__text(submitter ? submitter->thread : NULL),
        [REQ_SUBMITTER_TID] = cell__tid(submitter),
        [REQ_CPU] = cell__number(record->cpu),
        [REQ_FLAGS] =
            cell__text(rows__wants(rows, REQ_FLAGS) ? name_flags(row->flags, record->flags) : NULL),
        [REQ_REQUEUES] = cell__number(record->requeues),
        [REQ_BIOS] = cell__count_if(record->bios, record->bios),
    };

    memcpy(row->cells, cells, sizeof(cells));
    if (record->flags & REQUEST_REMOTE)
        fill_remote(request, row);
    origin__fill(part->origin, rows, REQ_ORIGIN, row->cells);
    row->private_cells[REQ_ID] = cell__number((s64)request->id);
    row->private_cells[REQ_DISK_SLOT] = cell__count(request->disk_slot);
    row->private_cells[REQ_COUNTED] = cell__number(request->counted && !request->repeats_mount);
    row->private_cells[REQ_OP_NUMBER] = cell__number(request->op);
    row->private_cells[REQ_FLAG_BITS] = cell__number(record->flags);
    row->private_cells[REQ_ERRNO] = cell__number(record->error);
    row->private_cells[REQ_PARTS] = cell__object(request->parts);
    row->private_cells[REQ_PART_COUNT] = cell__count(request->part_count);
}

static void set_if_known(struct cell *cell, u64 value)
{
    *cell = cell__count_if(cell->kind != CELL_NULL, value);
}

int request__add_row(const struct request *request, struct rows *rows, struct request_cells *row,
                     struct cell *unsplit)
{
    struct cell *cells = row->cells;
    u64 total_ns = MAX(request->latency_ns, 1), before_ns = 0;
    int status = 0;

    if (!request->record->part_origins.count || !rows__takes_shares(rows))
        return rows__add_private(rows, request->host, cells, row->private_cells);
    for (size_t i = 0; !status && i < request->part_count; i++) {
        const struct request_part *part = &request->parts[i];
        u64 ns = request->latency_ns ? part->latency_ns : !i;
        u64 queue_ns = exact_share(request->queue_ns, before_ns, ns, total_ns);

        origin__fill(part->origin, rows, REQ_ORIGIN, cells);
        cells[REQ_OFFSET] = cell__count_if(part->offset >= 0, part->offset);
        cells[REQ_BYTES] = cell__count(part->bytes);
        set_if_known(&cells[REQ_THROTTLE_NS],
                     exact_share(request->throttle_ns, before_ns, ns, total_ns));
        set_if_known(&cells[REQ_QUEUE_NS], queue_ns);
        set_if_known(&cells[REQ_DEVICE_NS], part->latency_ns - queue_ns);
        set_if_known(&cells[REQ_LATENCY_NS], part->latency_ns);
        status = rows__add_share(rows, request->host, cells, row->private_cells, !i);
        before_ns += ns;
        for (size_t whole = REQ_RETRANSMISSIONS; whole <= REQ_RECEIVED_BYTES; whole++)
            set_if_known(&cells[whole], 0);
        if (unsplit)
            *unsplit = (struct cell){0};
    }
    return status;
}

struct request_rows {
    const struct session *session;
    struct rows *rows;
    bool one_layer;
};

static int add_request(void *context, const struct request *request)
{
    const struct request_rows *list = context;
    struct cell cells[REQUEST_COLUMN_COUNT], private_cells[PRIVATE_REQUEST_COLUMN_COUNT];
    struct request_cells row = {cells, private_cells};

    if (list->one_layer && (!request->counted || request->repeats_mount))
        return 0;
    request__fill(request, list->session, list->rows, &row);
    return request__add_row(request, list->rows, &row, NULL);
}

static bool has_mounts(const struct session *session)
{
    for (size_t i = 0; i < session__disk_count(session); i++) {
        if (session__disk_at(session, i)->kind != DEVICE_DISK)
            return true;
    }
    return false;
}

static int fill(const struct query *query, struct rows *rows)
{
    struct request_rows list = {query->session, rows, block__adds_devices(query, rows, REQ_DEVICE)};

    block__remark_if_untraced(query, rows);
    if (query->brief && !has_mounts(query->session))
        rows__hide(rows, REQ_COMMAND);
    if (query->any_order)
        return requests__scan(query->session, &query->filter, REQUESTS_BEGUN, add_request, &list,
                              sizeof(list), 1);
    return requests__by_time(query->session, &query->filter, add_request, &list);
}

const struct view requests_view = {
    .name = "requests",
    .rank = VIEWS_DISKS + 2,
    .help = "every request by time, with its origin",
    .columns = columns,
    .column_count = REQUEST_COLUMN_COUNT,
    .private_columns = private_columns,
    .private_count = ARRAY_SIZE(private_columns),
    .text_columns = "time_ns,device,op,command,bytes,latency_ns,status,process,cause,file,stack",
    .grid_columns = "time_ns," REQUEST_GRID_COLUMNS,
    .page_columns = REQUEST_PAGE_COLUMNS,
    .trace_columns = REQUEST_TRACE_COLUMNS,
    .filters = FILTER_ANY,
    .fill = fill,
};
