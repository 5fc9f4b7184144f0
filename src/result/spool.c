#include "result/spool.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "result/definition_cache.h"
#include "result/records/core.h"
#include "result/segment.h"
#include "result/standing.h"
#include "result/used_ids.h"

/* Whoever reads a slice holds its definitions in memory, so one of this size ends early. */
#define FULL_IDS 25000
#define FULL_BYTES (128ULL << 20)
/* If its taker is too far behind for that, it takes no more definitions, or no more records. */
#define MOST_IDS 400000
#define MOST_BYTES (1ULL << 30)
#define SHORTEST_NS (100 * NS_PER_MS)
#define SLICE_FILE "slice"

struct open_slice {
    struct slice slice;
    struct segment segment;
    struct idmap used, missing; /* ids, and those among them that it has no definition of yet */
    u64 refused;                /* uses of the ids that it had no room for */
    s64 sealed_ns;
    bool open;
};

struct series {
    struct slice_taker *taker;
    struct open_slice filling, sealed; /* the second takes only the definitions that it lacks */
    s64 due_ns;
};

struct spool {
    int dir_fd;
    s64 start_ns, start_wall_ns;
    VEC(struct series) series;
    struct definition_cache *cache, own_cache;
    struct standing standing;
    struct encoder encoder; /* for all slices, as each one is large */
    struct encoded encoded;
    bool paused;
};

struct spool *spool__new(int dir_fd)
{
    struct spool *spool = malloc(sizeof(*spool));

    if (!spool)
        return NULL;
    *spool = (struct spool){dir_fd, .standing = STANDING};
    definition_cache__init(&spool->own_cache);
    return spool;
}

int spool__add_taker(struct spool *spool, struct slice_taker *taker)
{
    return vec_push(&spool->series, (struct series){taker});
}

struct definition_cache *spool__cache(struct spool *spool)
{
    return spool ? &spool->own_cache : NULL;
}

static void keep_failure(struct open_slice *slice, int err)
{
    if (err && !*slice->slice.failure)
        snprintf(slice->slice.failure, sizeof(slice->slice.failure), "%s",
                 err == -ENOMEM ? "out of memory" : error__text());
}

static bool takes_records(const struct open_slice *slice)
{
    return slice->open && !*slice->slice.failure;
}

static int encode(struct spool *spool, struct batch *batch)
{
    spool->encoded = (struct encoded){.payload = &spool->encoder.payload};
    int err = encoder__run(&spool->encoder, batch, &spool->encoded.header);

    batch->encoded = err ? NULL : &spool->encoded;
    return err;
}

static int write_batch(struct spool *spool, struct open_slice *slice, struct batch batch)
{
    return batch.rows ? encode(spool, &batch) ?: segment__put_batch(&slice->segment, &batch) : 0;
}

static int write_record(struct spool *spool, struct open_slice *slice,
                        const struct record_type *type, const void *record)
{
    struct batch batch = {.type = type};
    int err = batch__add(&batch, record) ?: write_batch(spool, slice, batch);

    batch__free(&batch);
    return err;
}

static int define_ids(struct spool *spool, struct open_slice *slice, const struct batch *batch);

/* Leaves the batch empty. */
static int write_definitions(struct spool *spool, struct open_slice *slice, struct batch *batch)
{
    int err =
        batch->rows ? define_ids(spool, slice, batch) ?: write_batch(spool, slice, *batch) : 0;

    batch__free(batch);
    return err;
}

/* The definitions that a slice lacks for a batch. */
struct needs {
    struct spool *spool;
    struct open_slice *slice;
    struct batch batches[CACHED_TYPES];
};

static int define_id(void *context, u64 id)
{
    struct needs *needs = context;
    struct spool *spool = needs->spool;
    struct open_slice *slice = needs->slice;
    struct batch *needed = needs->batches;

    if (idmap__find(&slice->used, id))
        return 0;
    if (standing__use(&spool->standing, id))
        return 0;
    if (slice->used.count >= MOST_IDS) {
        slice->refused++;
        return 0;
    }
    if (!idmap__put(&slice->used, id))
        return -ENOMEM;
    int found = definition_cache__get(spool->cache, id, needed), err = MIN(found, 0);

    if (!found && !idmap__put(&slice->missing, id))
        return -ENOMEM;
    for (int i = 0; !err && i < CACHED_TYPES; i++)
        err = batch__is_full(&needed[i]) ? write_definitions(spool, slice, &needed[i]) : 0;
    return err;
}

/* Writes the definitions that a batch uses, and those that they use. */
static int define_ids(struct spool *spool, struct open_slice *slice, const struct batch *batch)
{
    struct needs needs = {spool, slice};
    int err = batch__each_use(batch, 0, batch->rows, define_id, &needs);

    for (int i = 0; i < CACHED_TYPES; i++) {
        err = err ? err : write_definitions(spool, slice, &needs.batches[i]);
        batch__free(&needs.batches[i]);
    }
    return err;
}

/* A slice takes those that it has used: they come late, or replace earlier ones. */
static void offer_definitions(struct spool *spool, struct open_slice *slice,
                              const struct batch *batch, bool stand)
{
    struct batch awaited = {.type = batch->type};
    int err = 0;

    for (u32 row = 0; takes_records(slice) && !err && row < batch->rows; row++) {
        u64 id = batch__ids(batch, 0, row).items[0];

        idmap__remove(&slice->missing, id);
        if (!stand && idmap__find(&slice->used, id))
            err = batch__copy_row(&awaited, batch, row);
    }
    keep_failure(slice, err ?: write_definitions(spool, slice, &awaited));
    batch__free(&awaited);
}

static void put_records(struct spool *spool, struct batch *batch)
{
    vec_each(series, &spool->series) {
        struct open_slice *slice = &series->filling;

        if (slice->segment.bytes >= MOST_BYTES)
            keep_failure(slice, fail(-EFBIG, "writing fell too far behind"));
        if (takes_records(slice))
            keep_failure(slice, define_ids(spool, slice, batch));
    }
    int err = encode(spool, batch);

    vec_each(series, &spool->series) {
        if (takes_records(&series->filling))
            keep_failure(&series->filling,
                         err ?: segment__put_batch(&series->filling.segment, batch));
    }
}

static void follow_pauses(struct spool *spool, const struct batch *batch)
{
    for (u32 row = 0; row < batch->rows; row++) {
        struct mark_record mark;

        batch__read(batch, row, &mark);
        if (mark.kind == MARK_PAUSE || mark.kind == MARK_RESUME)
            spool->paused = mark.kind == MARK_PAUSE;
    }
}

void spool__put_batch(struct spool *spool, struct batch *batch)
{
    if (!spool)
        return;
    bool cached = definition_cache__type_index(batch->type) >= 0;
    bool stand = !cached && standing__wants(batch->type);
    struct batch rest = {.type = batch->type};
    int err = stand ? standing__take(&spool->standing, batch, &rest) : 0;

    if (cached && spool->cache == &spool->own_cache) {
        err = definition_cache__add(spool->cache, batch);
        definition_cache__evict(spool->cache);
    }
    vec_each(series, &spool->series) {
        keep_failure(&series->filling, err);
        if (record_type__defines(batch->type)) {
            offer_definitions(spool, &series->filling, batch, stand);
            offer_definitions(spool, &series->sealed, batch, stand);
        }
    }
    if (batch->type == &mark_type)
        follow_pauses(spool, batch);
    if (!cached && !stand)
        put_records(spool, batch);
    else if (rest.rows)
        put_records(spool, &rest);
    batch__free(&rest);
}

/* The file has no name, so its space comes back however platio ends. */
static void open_slice(struct spool *spool, struct open_slice *slice, s64 from_ns)
{
    int fd = openat(spool->dir_fd, ".", O_RDWR | O_TMPFILE | O_CLOEXEC, 0600);

    if (fd < 0 &&
        (fd = openat(spool->dir_fd, SLICE_FILE, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) >= 0)
        unlinkat(spool->dir_fd, SLICE_FILE, 0);
    *slice = (struct open_slice){{fd, from_ns}, {fd}, IDMAP(bool), IDMAP(bool), .open = true};
    int err = fd < 0 ? fail_errno("cannot write in the result directory")
                     : segment__put_header(&slice->segment, spool->start_ns, spool->start_wall_ns);

    if (!err)
        err = write_record(spool, slice, &part_type, &(struct part_record){from_ns});
    if (!err && spool->paused)
        err = write_record(spool, slice, &mark_type, &(struct mark_record){from_ns, MARK_PAUSE});
    keep_failure(slice, err);
}

static void close_slice(struct open_slice *slice)
{
    if (slice->open)
        segment__close(&slice->segment, 0);
    idmap__free(&slice->used);
    idmap__free(&slice->missing);
    slice->open = false;
}

static void hand_over(struct spool *spool, struct series *series)
{
    struct open_slice *slice = &series->sealed;
    struct tally_record lost = {slice->slice.to_ns, "lost_interval_definitions",
                                slice->missing.count + slice->refused};

    if (!slice->open)
        return;
    vec_each(batch, &spool->standing.batches)
        keep_failure(slice, write_batch(spool, slice, *batch));
    if (lost.count)
        keep_failure(slice, write_record(spool, slice, &tally_type, &lost));
    /* A result that has no end mark reaches to its last record. */
    keep_failure(slice,
                 write_record(spool, slice, &part_type, &(struct part_record){lost.time_ns}));
    series->taker->take(series->taker, &slice->slice);
    slice->segment.fd = -1;
    close_slice(slice);
}

static void seal(struct spool *spool, struct series *series, s64 to_ns)
{
    hand_over(spool, series);
    series->sealed = series->filling;
    series->sealed.slice.to_ns = to_ns;
    series->sealed.slice.paused = spool->paused;
    series->sealed.sealed_ns = clock__now();
    series->filling = (struct open_slice){0};
}

/* When the slice that is filling ends; 0 if it goes on. */
static s64 end_of(struct series *series, s64 whole_until_ns)
{
    const struct open_slice *slice = &series->filling;
    bool full = slice->used.count >= FULL_IDS || slice->segment.bytes >= FULL_BYTES;
    u32 backlog = series->taker->backlog(series->taker) + series->sealed.open;
    s64 end_ns = full ? clock__now() : whole_until_ns;

    if (end_ns < slice->slice.from_ns + SHORTEST_NS)
        return 0;
    return (full ? backlog < 2 : !backlog && end_ns >= series->due_ns) ? end_ns : 0;
}

void spool__begin(struct spool *spool, struct definition_cache *cache, s64 start_ns,
                  s64 start_wall_ns)
{
    if (!spool)
        return;
    spool->cache = cache ? cache : &spool->own_cache;
    spool->start_ns = start_ns;
    spool->start_wall_ns = start_wall_ns;
    vec_each(series, &spool->series) {
        series->due_ns = start_ns + series->taker->first_ns;
        open_slice(spool, &series->filling, start_ns);
    }
}

s64 spool__tick(struct spool *spool, s64 whole_until_ns)
{
    s64 cut_ns = 0;

    if (!spool)
        return 0;
    vec_each(series, &spool->series) {
        const struct open_slice *sealed = &series->sealed;
        s64 period_ns = series->taker->period_ns, end_ns = end_of(series, whole_until_ns);

        if (end_ns) {
            seal(spool, series, end_ns);
            open_slice(spool, &series->filling, end_ns);
            cut_ns = series->taker->marks_cuts ? end_ns : cut_ns;
            if (end_ns >= series->due_ns)
                series->due_ns += ((end_ns - series->due_ns) / period_ns + 1) * period_ns;
        }
        if (sealed->open && (!sealed->missing.count || !takes_records(sealed) ||
                             clock__now() - sealed->sealed_ns >= series->taker->patience_ns))
            hand_over(spool, series);
    }
    return cut_ns;
}

void spool__finish(struct spool *spool)
{
    if (!spool)
        return;
    vec_each(series, &spool->series) {
        seal(spool, series, clock__now());
        series->sealed.slice.last = true;
        hand_over(spool, series);
    }
}

void spool__free(struct spool *spool)
{
    if (!spool)
        return;
    vec_each(series, &spool->series) {
        close_slice(&series->filling);
        close_slice(&series->sealed);
    }
    vec_free(&spool->series);
    definition_cache__free(&spool->own_cache);
    standing__free(&spool->standing);
    encoder__free(&spool->encoder);
    free(spool);
}
