/*
 * The words of an index, in order. Ids lack their host and times their delay, so that an index
 * serves wherever its result stands among several.
 *
 *   stamp, version
 *   n, then n numbers of damaged chunks
 *   n, then for each request chunk: its last completion less its first time, and its slowest
 *   n, then for each disk: id, in_flight_ns, busy_ns, depth_max, and for each operation:
 *       struct op_counts
 *       min, max, a mask of the histogram's ranges that are used, and the slots of each
 *       n, then for each origin: id, struct cost_sums
 */
#include "diskio/report/index.h"

#include <string.h>

/* Raise this whenever the words, or the rules by which the totals count, change. */
#define INDEX_VERSION 4

#define WORDS(type) (sizeof(type) / sizeof(u64))

/* Decoding a chunk as this checks all of it and keeps nothing. */
static const struct record_type nothing_type = {.name = "nothing", .size = 1};

static long try_chunk(struct reader *reader, size_t chunk, struct cursor **cursor)
{
    const void *records;

    if (!*cursor && !(*cursor = cursor__new()))
        return -ENOMEM;
    return reader__decode(reader, chunk, &nothing_type, *cursor, &records);
}

struct chunk_check {
    struct reader *reader;
    struct cursor *cursors[MAX_WORKERS];
    enum {
        TO_TRY,
        SOUND,
        DAMAGED
    } * states;
};

static int try_job(void *context, u32 worker, size_t chunk)
{
    struct chunk_check *check = context;

    if (check->states[chunk] != TO_TRY)
        return 0;
    long rows = try_chunk(check->reader, chunk, &check->cursors[worker]);

    check->states[chunk] = rows ? SOUND : DAMAGED;
    return (int)MIN(rows, 0);
}

int index__find_damage(struct session *session, u32 host, chunk_numbers *damaged)
{
    struct chunk_check check = {session__reader(session, host)};
    size_t count = reader__chunk_count(check.reader);

    if (!(check.states = calloc(count + 1, sizeof(*check.states))))
        return fail_memory();
    /* The scan has seen a request in these. */
    vec_each(chunk, &session__chunk_index(session, host)->chunks)
        check.states[chunk->number] = chunk->slowest_ns ? SOUND : TO_TRY;
    int err = parallel__run(count, parallel__workers(), try_job, &check);

    for (size_t chunk = 0; !err && chunk < count; chunk++)
        err = check.states[chunk] == DAMAGED ? vec_push(damaged, chunk) : 0;
    for (size_t i = 0; i < MAX_WORKERS; i++)
        cursor__free(check.cursors[i]);
    free(check.states);
    return err;
}

struct index_writer {
    index_words words;
    int err;
};

static void put_words(struct index_writer *out, const void *words, size_t count)
{
    if (!out->err)
        out->err = vec_append(&out->words, words, count);
}

static void put(struct index_writer *out, u64 word)
{
    put_words(out, &word, 1);
}

static u64 without_host(u64 id)
{
    return id & ((1ULL << ID_HOST_SHIFT) - 1);
}

static void put_histogram(struct index_writer *out, const struct histogram *histogram)
{
    u64 used = 0;

    for (size_t range = 0; range < HISTOGRAM_RANGES; range++)
        used |= (u64)(histogram->slots[range] != NULL) << range;
    put_words(out, (u64[]){histogram->min, histogram->max, used}, 3);
    for (size_t range = 0; range < HISTOGRAM_RANGES; range++)
        put_words(out, histogram->slots[range], histogram->slots[range] ? HISTOGRAM_SLOTS : 0);
}

static void put_disk(struct index_writer *out, u64 id, const struct disk_sums *disk)
{
    put_words(out, (u64[]){without_host(id), disk->in_flight_ns, disk->busy_ns, disk->depth_max},
              4);
    for (enum op op = 0; op < OP_COUNT; op++) {
        const struct cost_sums *sums;

        put_words(out, &disk->ops[op].counts, WORDS(struct op_counts));
        put_histogram(out, &disk->ops[op].latency);
        put(out, disk->costs[op].count);
        idmap_each(sums, &disk->costs[op]) {
            put(out, without_host(idmap__key(sums)));
            put_words(out, sums, WORDS(*sums));
        }
    }
}

int index__write(struct session *session, u32 host, const chunk_numbers *damaged)
{
    const struct chunk_index *chunk_index = session__chunk_index(session, host);
    const struct request_totals *host_totals = chunk_index->whole;
    struct index_writer out = {0};
    u64 disks = 0;

    put_words(&out, (u64[]){0, INDEX_VERSION, damaged->count}, 3);
    vec_each(chunk, damaged)
        put(&out, *chunk);
    put(&out, chunk_index->chunks.count);
    vec_each(chunk, &chunk_index->chunks)
        put_words(&out, (u64[]){chunk->end_ns - chunk->first_ns, chunk->slowest_ns}, 2);
    for (size_t slot = 0; slot < host_totals->slot_count; slot++)
        disks += host_totals->disks[slot] != NULL;
    put(&out, disks);
    for (size_t slot = 0; slot < host_totals->slot_count; slot++) {
        if (host_totals->disks[slot])
            put_disk(&out, slot ? session__disk_at(session, slot - 1)->id : 0,
                     host_totals->disks[slot]);
    }
    int err = out.err ? out.err : index_file__write(session__reader(session, host), &out.words);

    vec_free(&out.words);
    return err;
}

/* After a failure nothing more is taken, and every word reads as 0. */
struct index_reader {
    const u64 *at;
    size_t left;
    u32 host;
    int err;
};

static void require(struct index_reader *in, bool holds)
{
    if (!holds && !in->err)
        in->err = fail(-EBADMSG, "it does not fit the result");
}

/* NULL after a failure. */
static const u64 *take_words(struct index_reader *in, u64 count)
{
    require(in, count <= in->left);
    if (in->err)
        return NULL;
    in->at += count;
    in->left -= count;
    return in->at - count;
}

static void take_into(struct index_reader *in, void *to, size_t count)
{
    const u64 *words = take_words(in, count);

    if (words && !to)
        in->err = fail_memory();
    else if (words)
        memcpy(to, words, count * sizeof(u64));
}

static u64 take(struct index_reader *in)
{
    u64 word = 0;

    take_into(in, &word, 1);
    return word;
}

static u64 take_id(struct index_reader *in)
{
    u64 id = without_host(take(in));

    return id ? id | (u64)in->host << ID_HOST_SHIFT : 0;
}

static void take_histogram(struct index_reader *in, struct histogram *histogram)
{
    histogram->min = take(in);
    histogram->max = take(in);
    require(in, histogram->min <= histogram->max && histogram->max <= HISTOGRAM_MAX);
    u64 used = take(in);

    for (size_t range = 0; !in->err && range < HISTOGRAM_RANGES; range++) {
        if (!(used >> range & 1))
            continue;
        histogram->slots[range] = calloc(HISTOGRAM_SLOTS, sizeof(u64));
        take_into(in, histogram->slots[range], HISTOGRAM_SLOTS);
        histogram->count += histogram__range_count(histogram, range);
    }
}

static void take_disk(struct index_reader *in, const struct session *session,
                      struct request_totals *host_totals)
{
    size_t slot = session__disk_number(session, take_id(in)) + 1;

    require(in, !host_totals->disks[slot]);
    struct disk_sums *disk = in->err ? NULL : request_totals__disk(host_totals, slot);

    if (!disk) {
        in->err = in->err ? in->err : -ENOMEM;
        return;
    }
    disk->in_flight_ns = take(in);
    disk->busy_ns = take(in);
    disk->depth_max = take(in);
    for (enum op op = 0; op < OP_COUNT; op++) {
        take_into(in, &disk->ops[op].counts, WORDS(struct op_counts));
        take_histogram(in, &disk->ops[op].latency);
        for (u64 origins = take(in); !in->err && origins; origins--)
            take_into(in, idmap__put(&disk->costs[op], take_id(in)), WORDS(struct cost_sums));
    }
}

static void take_bounds(struct chunk_index *chunk_index, const u64 *words)
{
    vec_each(chunk, &chunk_index->chunks) {
        chunk->end_ns = chunk->first_ns + (s64)MIN(words[0], 4 * (u64)MAX_TIME_NS);
        chunk->slowest_ns = words[1];
        words += 2;
    }
}

/* The reader counts damage as it meets it. */
static void meet_damage(struct reader *reader, const u64 *chunks, u64 count)
{
    struct cursor *cursor = NULL;

    for (u64 i = 0; i < MIN(count, reader__chunk_count(reader)); i++) {
        if (chunks[i] < reader__chunk_count(reader))
            try_chunk(reader, chunks[i], &cursor);
    }
    cursor__free(cursor);
}

int index__read(struct session *session, u32 host, struct request_totals **result)
{
    struct chunk_index *chunk_index = session__chunk_index(session, host);
    struct request_totals *host_totals = request_totals__new(session);
    index_words words = {0};
    int err = host_totals ? index_file__read(session__reader(session, host), &words) : -ENOMEM;
    struct index_reader in = {words.items, words.count, host, err};

    take(&in);
    require(&in, take(&in) == INDEX_VERSION);
    u64 damaged_count = take(&in);
    const u64 *damaged = take_words(&in, damaged_count);

    require(&in, take(&in) == chunk_index->chunks.count);
    const u64 *bounds = take_words(&in, 2 * chunk_index->chunks.count);

    for (u64 disks = take(&in); !in.err && disks; disks--)
        take_disk(&in, session, host_totals);
    require(&in, !in.left);
    if (in.err) {
        request_totals__free(host_totals);
    } else {
        take_bounds(chunk_index, bounds);
        meet_damage(session__reader(session, host), damaged, damaged_count);
        *result = host_totals;
    }
    vec_free(&words);
    return in.err;
}
