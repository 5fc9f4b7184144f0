/* The `shared-files` view: files that more than one rank read, wrote or synced. */
#include <string.h>

#include "base/pool.h"
#include "correlate/ranks/ranks.h"
#include "result/records/job.h"

#define FIRST_IO_COLUMN 7

static const struct column columns[] = {
    {"file", COLUMN_PATH, FOLD_DROP, "one path and inode number, on however many hosts"},
    {"ranks", COLUMN_COUNT, FOLD_MAX, "ranks that read, wrote or synced it"},
    {"hosts", COLUMN_COUNT, FOLD_MAX, "their hosts"},
    {"readers", COLUMN_COUNT, FOLD_MAX, "ranks that read it"},
    {"writers", COLUMN_COUNT, FOLD_MAX, "ranks that wrote it"},
    {"overlap", COLUMN_BOOL, FOLD_MAX, "a rank wrote within the stretch that another used"},
    {"top_rank_pct", COLUMN_PERCENT, FOLD_MAX, "the busiest rank's share of its bytes"},
    RANK_IO_COLUMNS,
};

/* Empty while `high` is 0. */
struct byte_range {
    u64 low, high;
};

/* One rank's use of one file. */
struct rank_use {
    u64 file_key;
    const struct file_record *file;
    u32 host;
    struct rank_io io;
    struct byte_range used, written;
    bool unplaced; /* some of its calls have no known offset */
    bool syncs;
    /* The file's own data at the device, with no journal or metadata. */
    u64 filled_bytes;  /* read into the page cache, which a write to part of a page does too */
    u64 fetched_bytes; /* read directly, or by a fault */
    u64 stored_bytes;
};

struct file_uses {
    const struct session *session;
    const struct ranks *ranks;
    struct idmap uses;
};

static void byte_range__widen(struct byte_range *range, u64 low, u64 high)
{
    range->low = range->high ? MIN(range->low, low) : low;
    range->high = MAX(range->high, high);
}

/* A device number means nothing on another host, but a shared file keeps its inode number. */
static u64 file_key(const struct session *session, const struct file_record *file, u32 host)
{
    const struct fact_record *boot = session__fact(session, host, BOOT_FACT);
    u64 key = hash_add(hash_bytes(file->path, strlen(file->path)), file->inode);

    /* Hosts that were made from one image have equal numbers for their own files. */
    if (file->flags & FILE_LOCAL)
        return hash_add(key, boot ? hash_bytes(boot->text, strlen(boot->text)) : host);
    return key;
}

static void add_request(struct rank_use *use, const struct rank_event *event, bool has_calls)
{
    enum cause cause = event->cause;

    if (cause == CAUSE_CACHE_MISS || cause == CAUSE_READAHEAD)
        use->filled_bytes += event->io.device_read_bytes;
    if (cause == CAUSE_DIRECT || cause == CAUSE_FAULT)
        use->fetched_bytes += event->io.device_read_bytes;
    if (cause == CAUSE_DIRECT || cause == CAUSE_WRITEBACK)
        use->stored_bytes += event->io.device_write_bytes;
    use->syncs |= !has_calls && (cause == CAUSE_SYNC || cause == CAUSE_JOURNAL);
}

static int add_event(void *context, const struct rank_event *event)
{
    struct file_uses *file_uses = context;

    if (!event->file)
        return 0;
    u32 host = file_uses->ranks->list.items[event->rank].host;
    u64 key = file_key(file_uses->session, event->file, host);
    struct rank_use *use = idmap__put(&file_uses->uses, hash_add(key, event->rank));

    if (!use)
        return fail_memory();
    use->file_key = key;
    use->file = event->file;
    use->host = host;
    rank_io__add(&use->io, &event->io);
    add_request(use, event, host__has_calls(file_uses->session, host));
    use->syncs |= event->syncs;
    use->unplaced |= event->unplaced;
    if (event->high)
        byte_range__widen(&use->used, event->low, event->high);
    if (event->high && event->io.write_bytes)
        byte_range__widen(&use->written, event->low, event->high);
    return 0;
}

static int by_file(const void *a, const void *b)
{
    return COMPARE(((const struct rank_use *)a)->file_key, ((const struct rank_use *)b)->file_key);
}

static bool is_writer(const struct rank_use *use)
{
    return use->io.write_bytes || use->stored_bytes;
}

static bool is_reader(const struct rank_use *use, bool has_calls)
{
    return use->io.read_bytes || use->fetched_bytes ||
           (use->filled_bytes && !(has_calls && use->io.write_bytes));
}

static u64 data_bytes(const struct rank_use *use)
{
    return use->filled_bytes + use->fetched_bytes + use->stored_bytes;
}

/* What goes through a mapping shows only as requests, and has no offsets. */
static bool is_placed(const struct rank_use *use)
{
    return !use->unplaced && (use->io.write_bytes || !is_writer(use)) &&
           (use->io.read_bytes || !is_reader(use, true));
}

/* Ranks are few enough for pairs, and one overlap settles it. */
static struct cell overlap_of(const struct rank_use *uses, size_t count)
{
    bool known = true;

    for (const struct rank_use *writer = uses; writer < uses + count; writer++) {
        known &= is_placed(writer);
        for (const struct rank_use *other = uses; writer->written.high && other < uses + count;
             other++) {
            if (other != writer && other->used.low < writer->written.high &&
                writer->written.low < other->used.high)
                return cell__number(true);
        }
    }
    return known ? cell__number(false) : (struct cell){0};
}

struct shared_file {
    struct rank_io io;
    u32 ranks, hosts, readers, writers, first_host;
    bool calls, requests; /* recorded on all of those hosts */
    u64 top_call_bytes, top_data_bytes, data_bytes;
};

static struct shared_file sum_uses(const struct session *session, const struct rank_use *uses,
                                   size_t count)
{
    struct shared_file sum = {.first_host = MAX_HOSTS, .calls = true, .requests = true};
    bool seen[MAX_HOSTS] = {0};

    for (const struct rank_use *use = uses; use < uses + count; use++) {
        const struct rank_io *io = &use->io;
        bool reads = is_reader(use, host__has_calls(session, use->host)), writes = is_writer(use);

        rank_io__add(&sum.io, io);
        if (!reads && !writes && !use->syncs)
            continue;
        sum.ranks++;
        sum.readers += reads;
        sum.writers += writes;
        sum.hosts += !seen[use->host];
        seen[use->host] = true;
        sum.first_host = MIN(sum.first_host, use->host);
        sum.calls &= host__has_calls(session, use->host);
        sum.requests &= host__has_requests(session, use->host);
        sum.top_call_bytes = MAX(sum.top_call_bytes, io->read_bytes + io->write_bytes);
        sum.top_data_bytes = MAX(sum.top_data_bytes, data_bytes(use));
        sum.data_bytes += data_bytes(use);
    }
    return sum;
}

static int add_file(const struct session *session, const struct rank_use *uses, size_t count,
                    struct rows *rows)
{
    struct shared_file sum = sum_uses(session, uses, count);

    if (sum.ranks < 2 || (!sum.readers && !sum.writers))
        return 0;
    u64 top = sum.top_call_bytes, all = sum.io.read_bytes + sum.io.write_bytes;

    if (!sum.calls || !all) {
        top = sum.top_data_bytes;
        all = sum.data_bytes;
    }
    struct cell overlap = sum.writers ? overlap_of(uses, count) : cell__number(false);
    struct cell cells[ARRAY_SIZE(columns)] = {
        cell__file(uses->file),
        cell__number(sum.ranks),
        cell__number(sum.hosts),
        cell__number(sum.readers),
        cell__number(sum.writers),
        sum.calls ? overlap : (struct cell){0},
        cell__real(100.0 * (double)top / (double)all),
    };

    rank_io__cells(&sum.io, sum.calls, sum.requests, cells + FIRST_IO_COLUMN);
    return rows__add(rows, sum.first_host, cells);
}

static int add_files(const struct session *session, const struct idmap *by_key, struct rows *rows)
{
    VEC(struct rank_use) uses = {0};
    const struct rank_use *use;
    int err = 0;

    idmap_each(use, by_key)
        err = err ? err : vec_push(&uses, *use);
    vec_sort(&uses, by_file);
    for (size_t first = 0, end = 0; first < uses.count && !err; first = end) {
        while (end < uses.count && uses.items[end].file_key == uses.items[first].file_key)
            end++;
        err = add_file(session, uses.items + first, end - first, rows);
    }
    vec_free(&uses);
    return err;
}

static int fill(const struct query *query, struct rows *rows)
{
    struct ranks ranks;
    struct file_uses file_uses = {query->session, &ranks, IDMAP(struct rank_use)};
    int err = ranks__read(&ranks, query->session, rows);

    if (!err)
        err = ranks__scan(&ranks, query, rows, add_event, &file_uses);
    if (!err)
        err = add_files(query->session, &file_uses.uses, rows);
    idmap__free(&file_uses.uses);
    ranks__free(&ranks);
    return err;
}

const struct view shared_files_view = {
    .name = "shared-files",
    .rank = VIEWS_RANKS + 1,
    .help = "files that several ranks of a parallel job read or wrote",
    .columns = columns,
    .column_count = ARRAY_SIZE(columns),
    .text_columns =
        "file,ranks,readers,writers,overlap,read_bytes,write_bytes,call_ns,top_rank_pct",
    .sort = "call_ns,latency_ns,file",
    .filters = RANK_FILTERS,
    .fill = fill,
};
