#include "result/writer.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/atomic_file.h"
#include "base/clock.h"
#include "result/definition_cache.h"
#include "result/held_ids.h"
#include "result/records/core.h"
#include "result/rotation.h"
#include "result/spool.h"

#define FLUSH_INTERVAL_NS (500 * NS_PER_MS)
/* Beyond this backlog writer__add waits, and the kernel's buffers count what is then lost. */
#define MAX_BACKLOG_BYTES (32 << 20)
/* As many as stay clear of an id's host byte; a flight recorder's numbers go higher. */
#define ID_STARTS ((1ULL << (ID_HOST_SHIFT - 32)) / ID_LANES - 1)

/*
 * Fresh memory costs a page fault for every few records, so it is used again until an interval
 * passes without records of the type.
 */
struct type_buffer {
    struct batch batch; /* the one that is filling */
    struct batch spare;
    bool used; /* in this interval */
};

struct call {
    void (*function)(void *context);
    void *context;
};

struct writer {
    int dir_fd;
    enum writer_mode mode;
    char name[32];
    struct atomic_file whole;  /* of WRITER_WHOLE; else its fd is -1 */
    struct segment segment;    /* the thread's, once it runs */
    struct rotation *rotation; /* likewise; NULL if everything is kept */
    struct spool *spool;       /* likewise; NULL if nobody takes slices */
    pthread_t thread;
    bool begun;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t work, progress;
    VEC(struct type_buffer) buffers; /* one for each type */
    VEC(struct batch) full;          /* oldest first */
    VEC(struct call) calls;          /* one for each batch in `full` that has no type */
    VEC(struct idmap) held;          /* one for each call of hold_ids */
    u64 calls_asked, calls_made;
    size_t backlog_bytes;
    bool closing, calling;
    u64 next_id, size, part_bytes;
    u64 rows_added, rows_written;
    /* The last time that every batch was ended, and the rows that had been added by then. */
    s64 cut_ns;
    u64 rows_at_cut;
    s64 whole_until_ns;
    int err;
    char message[256];
};

static void keep_error(struct writer *writer, int err)
{
    if (err && !writer->err) {
        writer->err = err;
        snprintf(writer->message, sizeof(writer->message), "%s", error__text());
    }
}

static void end_batch(struct writer *writer, struct batch *batch)
{
    if (!batch->rows)
        return;
    if (vec_push(&writer->full, *batch)) {
        keep_error(writer, -ENOMEM);
        return;
    }
    writer->backlog_bytes += batch__bytes(batch);
    *batch = (struct batch){.type = batch->type};
    pthread_cond_signal(&writer->work);
}

static void end_buffer(struct writer *writer, struct type_buffer *buffer)
{
    buffer->used |= buffer->batch.rows;
    end_batch(writer, &buffer->batch);
    if (!buffer->batch.cells && buffer->spare.cells) {
        batch__free(&buffer->batch);
        buffer->batch = buffer->spare;
        buffer->spare = (struct batch){0};
    }
}

static void free_idle_buffers(struct writer *writer)
{
    vec_each(buffer, &writer->buffers) {
        if (!buffer->used && !buffer->batch.rows) {
            batch__free(&buffer->batch);
            batch__free(&buffer->spare);
        }
        buffer->used = false;
    }
}

static void end_batches(struct writer *writer)
{
    vec_each(buffer, &writer->buffers)
        end_buffer(writer, buffer);
    if (writer->err || writer->rows_written < writer->rows_at_cut)
        return;
    writer->whole_until_ns = writer->cut_ns;
    writer->cut_ns = clock__now();
    writer->rows_at_cut = writer->rows_added;
}

static struct type_buffer *find_buffer(struct writer *writer, const struct record_type *type)
{
    vec_each(buffer, &writer->buffers) {
        if (buffer->batch.type == type)
            return buffer;
    }
    return NULL;
}

static void recycle(struct writer *writer, struct batch *batch)
{
    struct type_buffer *buffer = find_buffer(writer, batch->type);

    /* Records with much text are definitions, which come in bursts. */
    if (!buffer || buffer->spare.cells || batch->extra.count > batch->rows) {
        batch__free(batch);
        return;
    }
    batch__clear(batch);
    buffer->spare = *batch;
}

static int put_batch(struct writer *writer, const struct batch *batch)
{
    return writer->rotation ? rotation__put_batch(writer->rotation, batch)
                            : segment__put_batch(&writer->segment, batch);
}

static void write_oldest(struct writer *writer)
{
    struct batch batch = writer->full.items[0];
    size_t bytes = batch__bytes(&batch);

    memmove(writer->full.items, writer->full.items + 1, --writer->full.count * sizeof(batch));
    pthread_mutex_unlock(&writer->lock);
    spool__put_batch(writer->spool, &batch);
    int err = put_batch(writer, &batch);

    pthread_mutex_lock(&writer->lock);
    writer->rows_written += err ? 0 : batch.rows;
    if (writer->rows_written >= writer->rows_at_cut)
        writer->whole_until_ns = writer->cut_ns;
    recycle(writer, &batch);
    keep_error(writer, err);
    writer->size =
        writer->segment.bytes + (writer->rotation ? rotation__size(writer->rotation) : 0);
    writer->part_bytes = writer->rotation ? rotation__written(writer->rotation) : 0;
    writer->backlog_bytes -= bytes;
    pthread_cond_broadcast(&writer->progress);
}

static void tick_spool(struct writer *writer)
{
    s64 whole_until_ns = writer->whole_until_ns;

    if (!writer->spool || writer->closing)
        return;
    pthread_mutex_unlock(&writer->lock);
    struct cut_record cut = {spool__tick(writer->spool, whole_until_ns)};
    struct batch batch = {.type = &cut_type};
    int err = cut.time_ns ? batch__add(&batch, &cut) ?: put_batch(writer, &batch) : 0;

    batch__free(&batch);
    pthread_mutex_lock(&writer->lock);
    keep_error(writer, err);
}

static void make_call(struct writer *writer)
{
    struct call call = writer->calls.items[0];

    vec_drop_front(&writer->calls, 1);
    vec_drop_front(&writer->full, 1);
    writer->calling = true;
    pthread_mutex_unlock(&writer->lock);
    call.function(call.context);
    pthread_mutex_lock(&writer->lock);
    writer->calling = false;
    writer->calls_made++;
    pthread_cond_broadcast(&writer->progress);
}

static void *write_loop(void *argument)
{
    struct writer *writer = argument;
    s64 due = clock__now() + FLUSH_INTERVAL_NS;

    pthread_mutex_lock(&writer->lock);
    while (!writer->err && (!writer->closing || writer->full.count)) {
        if (clock__now() >= due) {
            if (writer->mode == WRITER_LIVE)
                end_batches(writer);
            free_idle_buffers(writer);
            due = clock__now() + FLUSH_INTERVAL_NS;
        }
        if (writer->full.count && !writer->full.items[0].type)
            make_call(writer);
        else if (writer->full.count)
            write_oldest(writer);
        else
            pthread_cond_clockwait(&writer->work, &writer->lock, CLOCK_MONOTONIC,
                                   &(struct timespec){due / NS_PER_S, due % NS_PER_S});
        tick_spool(writer);
    }
    pthread_cond_broadcast(&writer->progress);
    pthread_mutex_unlock(&writer->lock);
    return NULL;
}

static int create_file(struct writer *writer)
{
    u32 number;
    int err = segment__next_number(writer->dir_fd, &number);

    if (err)
        return err;
    /* Each segment numbers its ids from a start of its own. */
    writer->next_id = ((u64)(number ? (number - 1) % ID_STARTS + 1 : 0) << 32) + 1;
    snprintf(writer->name, sizeof(writer->name), SEGMENT_NAME, number);
    if (writer->mode == WRITER_LIVE)
        return segment__create(&writer->segment, writer->dir_fd, writer->name);
    err = atomic_file__create(&writer->whole, writer->dir_fd, 0600);
    if (err)
        return fail(err, "cannot write in the result directory: %s", strerror(-err));
    return segment__take_file(&writer->segment, writer->dir_fd,
                              fcntl(writer->whole.fd, F_DUPFD_CLOEXEC, 3));
}

int writer__open(int dir_fd, enum writer_mode mode, struct writer **result)
{
    struct writer *writer = malloc(sizeof(*writer));

    if (!writer)
        return fail_memory();
    *writer = (struct writer){
        .dir_fd = fcntl(dir_fd, F_DUPFD_CLOEXEC, 3),
        .mode = mode,
        .whole.fd = -1,
        .segment.fd = -1,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .work = PTHREAD_COND_INITIALIZER,
        .progress = PTHREAD_COND_INITIALIZER,
    };
    int err = writer->dir_fd < 0 ? fail_errno("cannot open the result") : create_file(writer);

    if (err) {
        writer__close(writer, err);
        return err;
    }
    *result = writer;
    return 0;
}

int writer__begin(struct writer *writer, s64 start_ns, s64 start_wall_ns)
{
    sigset_t all, before;
    int err = segment__put_header(&writer->segment, start_ns, start_wall_ns);

    if (err)
        return err;
    spool__begin(writer->spool, rotation__cache(writer->rotation), start_ns, start_wall_ns);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_mutex_lock(&writer->lock);
    errno = pthread_create(&writer->thread, NULL, write_loop, writer);
    err = errno ? fail_errno("no memory or process left for the writing thread") : 0;
    writer->begun = !err;
    pthread_mutex_unlock(&writer->lock);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return err;
}

static struct type_buffer *buffer_of(struct writer *writer, const struct record_type *type)
{
    struct type_buffer *buffer = find_buffer(writer, type);

    if (buffer || vec_push(&writer->buffers, (struct type_buffer){.batch.type = type}))
        return buffer;
    return &writer->buffers.items[writer->buffers.count - 1];
}

static int status_and_unlock(struct writer *writer)
{
    int err = writer->err ? fail(writer->err, "%s", writer->message) : 0;

    pthread_mutex_unlock(&writer->lock);
    return err;
}

static void wait_for_backlog(struct writer *writer, size_t at_most)
{
    while (writer->begun && !writer->err && writer->backlog_bytes > at_most)
        pthread_cond_wait(&writer->progress, &writer->lock);
}

int writer__add(struct writer *writer, const struct record_type *type, const void *record)
{
    pthread_mutex_lock(&writer->lock);
    wait_for_backlog(writer, MAX_BACKLOG_BYTES);
    writer->rows_added++;
    if (!writer->err) {
        struct type_buffer *buffer = buffer_of(writer, type);

        keep_error(writer, buffer ? batch__add(&buffer->batch, record) : -ENOMEM);
        if (buffer && batch__is_full(&buffer->batch))
            end_buffer(writer, buffer);
    }
    return status_and_unlock(writer);
}

int writer__keep_parts(struct writer *writer, u32 parts)
{
    writer->rotation = rotation__new(writer->dir_fd, &writer->segment, parts);
    return writer->rotation ? 0 : fail_memory();
}

int writer__add_taker(struct writer *writer, struct slice_taker *taker)
{
    if (!writer->spool && !(writer->spool = spool__new(writer->dir_fd)))
        return fail_memory();
    return spool__add_taker(writer->spool, taker);
}

void writer__begin_part(struct writer *writer, s64 time_ns)
{
    struct batch part = {.type = &part_type};

    pthread_mutex_lock(&writer->lock);
    end_batches(writer);
    keep_error(writer, batch__add(&part, &(struct part_record){time_ns}));
    writer->rows_added++;
    end_batch(writer, &part);
    pthread_mutex_unlock(&writer->lock);
    batch__free(&part);
}

/* NULL if nothing is ever forgotten. */
static struct definition_cache *cache_of(struct writer *writer)
{
    return rotation__cache(writer->rotation) ?: spool__cache(writer->spool);
}

bool writer__has_forgotten(struct writer *writer, const struct record_type *type, u32 *evictions)
{
    u32 before = *evictions;

    *evictions = definition_cache__evictions(cache_of(writer), type);
    return *evictions != before;
}

static void hold_ids(void *context)
{
    struct writer *writer = context;

    pthread_mutex_lock(&writer->lock);
    struct idmap ids = writer->held.items[0];

    vec_drop_front(&writer->held, 1);
    pthread_mutex_unlock(&writer->lock);
    definition_cache__hold(cache_of(writer), &ids);
    idmap__free(&ids);
}

void writer__hold(struct writer *writer, struct held_ids *held)
{
    pthread_mutex_lock(&writer->lock);
    bool taken = held->ids.count && cache_of(writer) && !vec_push(&writer->held, held->ids);

    pthread_mutex_unlock(&writer->lock);
    if (taken)
        writer__call(writer, hold_ids, writer);
    else
        idmap__free(&held->ids);
    *held = HELD_IDS;
}

static void allow_eviction(void *cache)
{
    ((struct definition_cache *)cache)->awaits_holders = false;
}

void writer__may_forget(struct writer *writer)
{
    if (cache_of(writer))
        writer__call(writer, allow_eviction, cache_of(writer));
}

u64 writer__new_id(struct writer *writer)
{
    return __atomic_fetch_add(&writer->next_id, 1, __ATOMIC_RELAXED) * ID_LANES + WRITER_ID_LANE;
}

int writer__status(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    return status_and_unlock(writer);
}

u64 writer__size(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    u64 size = writer->size;

    pthread_mutex_unlock(&writer->lock);
    return size;
}

u64 writer__part_bytes(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    u64 bytes = writer->part_bytes;

    pthread_mutex_unlock(&writer->lock);
    return bytes;
}

u64 writer__call(struct writer *writer, void (*function)(void *context), void *context)
{
    pthread_mutex_lock(&writer->lock);
    end_batches(writer);
    keep_error(writer, vec_push(&writer->calls, (struct call){function, context})
                           ?: vec_push(&writer->full, (struct batch){0}));
    u64 call = ++writer->calls_asked;

    pthread_cond_signal(&writer->work);
    pthread_mutex_unlock(&writer->lock);
    return call;
}

int writer__await_call(struct writer *writer, u64 call)
{
    pthread_mutex_lock(&writer->lock);
    while (writer->calls_made < call && (!writer->err || writer->calling))
        pthread_cond_wait(&writer->progress, &writer->lock);
    return status_and_unlock(writer);
}

size_t writer__count_undefined(const struct writer *writer, s64 before_ns)
{
    return writer->rotation ? rotation__count_missing(writer->rotation, before_ns) : 0;
}

int writer__flush(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    end_batches(writer);
    wait_for_backlog(writer, 0);
    return status_and_unlock(writer);
}

struct writer_loss writer__loss(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    struct writer_loss loss = {writer->whole_until_ns, writer->rows_added - writer->rows_written};

    pthread_mutex_unlock(&writer->lock);
    return loss;
}

/* The ids in the segment follow from its number, so it can take no other name. */
static int publish(struct writer *writer, int err)
{
    if (!err && writer->begun && fsync(writer->whole.fd))
        err = fail_errno("cannot write the result");
    int named = atomic_file__finish(&writer->whole, writer->name, ATOMIC_NEW,
                                    writer->begun ? err : -ECANCELED);

    if (err || !named || !writer->begun)
        return err;
    return named == -EEXIST ? fail(named, "something else added to the result; try again")
                            : fail(named, "cannot add to the result: %s", strerror(-named));
}

int writer__close(struct writer *writer, int err)
{
    if (!writer)
        return err;
    if (writer->begun) {
        pthread_mutex_lock(&writer->lock);
        end_batches(writer);
        writer->closing = true;
        pthread_cond_signal(&writer->work);
        pthread_mutex_unlock(&writer->lock);
        pthread_join(writer->thread, NULL);
        spool__finish(writer->spool);
    }
    err = err ? err : writer__status(writer);
    if (!err && writer->begun && writer->rotation)
        err = rotation__finish(writer->rotation);
    if (writer->whole.fd >= 0)
        err = publish(writer, err);
    else if (writer->segment.fd >= 0 && !writer->begun)
        unlinkat(writer->dir_fd, writer->name, 0);
    vec_each(buffer, &writer->buffers) {
        batch__free(&buffer->batch);
        batch__free(&buffer->spare);
    }
    vec_each(batch, &writer->full)
        batch__free(batch);
    vec_each(ids, &writer->held)
        idmap__free(ids);
    vec_free(&writer->held);
    vec_free(&writer->buffers);
    vec_free(&writer->full);
    vec_free(&writer->calls);
    spool__free(writer->spool);
    rotation__free(writer->rotation);
    err = segment__close(&writer->segment, err);
    if (writer->dir_fd >= 0)
        close(writer->dir_fd);
    free(writer);
    return err;
}
