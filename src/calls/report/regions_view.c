/* The `call-regions` view: which parts of each file are read and written. */
#include "calls/report/cells.h"

enum {
    FILE_NAME,
    LOW,
    HIGH,
    READS,
    WRITES,
    READ_BYTES,
    WRITE_BYTES,
    CONTAINER,
};

static const struct column columns[] = {
    {"file", COLUMN_PATH, FOLD_DROP, "the file"},
    {"low", COLUMN_BYTES, FOLD_MIN, "the offset where the region begins"},
    {"high", COLUMN_BYTES, FOLD_MAX, "where the next begins"},
    {"reads", COLUMN_COUNT, FOLD_SUM, "reads that began in it"},
    {"writes", COLUMN_COUNT, FOLD_SUM, "writes that began in it"},
    {"read_bytes", COLUMN_BYTES, FOLD_SUM, "the bytes of those reads"},
    {"write_bytes", COLUMN_BYTES, FOLD_SUM, "the bytes of those writes"},
    CONTAINER_COLUMNS(""),
};

/* Regions are powers of two, so those of a file that grows merge in pairs. */
struct regions {
    u32 shift;
    u64 calls[2][CALL_REGIONS], bytes[2][CALL_REGIONS]; /* reads, then writes */
};

static void merge_pairs(u64 *values)
{
    for (size_t i = 0; i < CALL_REGIONS; i++)
        values[i] = i < CALL_REGIONS / 2 ? values[2 * i] + values[2 * i + 1] : 0;
}

static void add_list(u64 *values, struct list list, u32 coarser)
{
    for (u64 i = 0; i < MIN(list.count, CALL_REGIONS); i++)
        values[i >> coarser] += list.items[i];
}

static int add_total(void *context, const struct group_member *member,
                     const struct call_total_record *total)
{
    if (!call__moves_data(member->call) || !total->region_calls.count || !member->file)
        return 0;
    struct regions *regions = groups__get(context, member);
    bool write = member->call == CALL_WRITE;

    if (!regions)
        return -ENOMEM;
    for (; regions->shift < total->region_shift; regions->shift++) {
        for (size_t side = 0; side < 2; side++) {
            merge_pairs(regions->calls[side]);
            merge_pairs(regions->bytes[side]);
        }
    }
    add_list(regions->calls[write], total->region_calls, regions->shift - total->region_shift);
    add_list(regions->bytes[write], total->region_bytes, regions->shift - total->region_shift);
    return 0;
}

static int send_file(struct rows *rows, const struct groups *files, size_t number)
{
    const struct group *group = groups__key(files, number);
    const struct regions *regions = groups__value(files, number);
    int err = 0;

    for (u64 i = 0; !err && i < CALL_REGIONS; i++) {
        struct cell cells[ARRAY_SIZE(columns)] = {
            [FILE_NAME] = cell__file(files->examples.items[number].file),
            [LOW] = cell__count(i << regions->shift),
            [HIGH] = cell__count((i + 1) << regions->shift),
            [READS] = cell__count(regions->calls[0][i]),
            [WRITES] = cell__count(regions->calls[1][i]),
            [READ_BYTES] = cell__count(regions->bytes[0][i]),
            [WRITE_BYTES] = cell__count(regions->bytes[1][i]),
        };

        container__fill(files->examples.items[number].task, cells + CONTAINER);
        if (regions->calls[0][i] || regions->calls[1][i])
            err = rows__add(rows, group->host, cells);
    }
    return err;
}

static int fill(const struct query *query, struct rows *rows)
{
    struct groups files =
        GROUPS(BY_FILE_NAME | BY_CONTAINER | rows__finer_keys(rows), struct regions);

    call_view__begin(query, rows);
    int err = calls__each_total(query->session, &query->filter, add_total, &files);

    call_view__show_containers(&files, rows);
    for (size_t i = 0; !err && i < groups__count(&files); i++)
        err = send_file(rows, &files, i);
    groups__free(&files);
    return err;
}

const struct view call_regions_view = {
    .name = "call-regions",
    .rank = VIEWS_CALLS + 7,
    .help = "the reads and writes in each of up to 16 regions of each file",
    .columns = columns,
    .column_count = ARRAY_SIZE(columns),
    .late_count = CONTAINER_COLUMN_COUNT,
    .text_columns = "low,high,reads,writes,read_bytes,write_bytes,file",
    .sort = "file,namespace,pod,container,+low",
    .filters = CALL_FILTERS,
    .fill = fill,
};
