#include "collect/intervals.h"

#include <malloc.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "platform/privilege.h"
#include "query/interval.h"
#include "query/parallel.h"
#include "result/spool.h"
#include "result/writer.h"

/* A sink that hangs, as on a dead mount, keeps platio from exiting for this long. */
#define EXIT_PATIENCE_S 60
/* After a slice of this size, the memory that reading it took is given back. */
#define LARGE_SLICE_BYTES (256 << 10)

struct worker {
    struct slice_taker taker; /* first, as only this is handed out */
    struct intervals *intervals;
    struct interval_output output;
    void *state;
    pthread_t thread;
    bool running;

    /* The thread's. */
    s64 from_wall_ns;
    char failure[512]; /* of the latest interval, or "" */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t wake;
    struct slice slices[MOST_SLICES_IN_HAND]; /* the first is being written */
    u32 count;
    bool closing;
};

struct intervals {
    u64 failures; /* atomic */
    bool abandoned;
    size_t count;
    struct worker workers[];
};

static u32 backlog(struct slice_taker *taker)
{
    struct worker *worker = (struct worker *)taker;

    pthread_mutex_lock(&worker->lock);
    u32 count = worker->count;

    pthread_mutex_unlock(&worker->lock);
    return count;
}

static void take(struct slice_taker *taker, const struct slice *slice)
{
    struct worker *worker = (struct worker *)taker;

    pthread_mutex_lock(&worker->lock);
    worker->slices[worker->count++] = *slice;
    pthread_cond_signal(&worker->wake);
    pthread_mutex_unlock(&worker->lock);
}

static int write_interval(struct worker *worker, const struct slice *slice)
{
    s64 start_ns, start_wall_ns, ahead_ns = clock__read(CLOCK_REALTIME) - clock__now();
    struct interval interval = {
        .from_wall_ns = worker->from_wall_ns ?: slice->from_ns + ahead_ns,
        .to_wall_ns = slice->to_ns + ahead_ns,
        .paused = slice->paused,
        .last = slice->last,
        .failures =
            __atomic_load_n(&worker->intervals->failures, __ATOMIC_RELAXED) + !!*slice->failure,
    };

    worker->from_wall_ns = interval.to_wall_ns;
    if (privilege__drop_added())
        return fail_errno("cannot give up capabilities");
    int err = session__open_file("an interval", slice->fd, &interval.session);

    if (err)
        return err;
    reader__start(session__reader(interval.session, 0), &start_ns, &start_wall_ns);
    interval.from_ns = slice->from_ns - start_ns;
    interval.to_ns = slice->to_ns - start_ns;
    err = worker->output.sink->write(worker->state, &interval);
    session__close(interval.session);
    return err;
}

/* A failure that goes on is told once. The last interval's is for intervals__finish. */
static void use_slice(struct worker *worker, const struct slice *slice)
{
    int err = slice->fd < 0 ? 0 : write_interval(worker, slice);
    bool was_failing = *worker->failure;

    if (*slice->failure)
        err = fail(-EIO, "an interval lacks some of its records: %s", slice->failure);
    snprintf(worker->failure, sizeof(worker->failure), "%s", err ? error__text() : "");
    __atomic_add_fetch(&worker->intervals->failures, err != 0, __ATOMIC_RELAXED);
    if (err && !was_failing && !slice->last)
        log__warn("%s: %s; recording goes on", worker->output.sink->option, worker->failure);
    if (slice->fd < 0)
        return;
    if (lseek(slice->fd, 0, SEEK_END) >= LARGE_SLICE_BYTES)
        malloc_trim(0);
    close(slice->fd);
}

static void *work(void *context)
{
    struct worker *worker = context;

    parallel__stay_on_thread();
    pthread_mutex_lock(&worker->lock);
    while (worker->count || !worker->closing) {
        if (!worker->count) {
            pthread_cond_wait(&worker->wake, &worker->lock);
            continue;
        }
        pthread_mutex_unlock(&worker->lock);
        use_slice(worker, worker->slices);
        pthread_mutex_lock(&worker->lock);
        memmove(worker->slices, worker->slices + 1, --worker->count * sizeof(struct slice));
    }
    pthread_mutex_unlock(&worker->lock);
    return NULL;
}

static int start_worker(struct worker *worker, struct user owner, struct writer *writer)
{
    const struct interval_sink *sink = worker->output.sink;
    s64 period_ns = worker->output.period_ns;
    int err = sink->open(&worker->output, owner, &worker->state);

    worker->taker = (struct slice_taker){MIN(sink->first_ns ?: period_ns, period_ns),
                                         period_ns,
                                         sink->patience_ns,
                                         backlog,
                                         take,
                                         sink->marks_cuts};
    err = err ? err : thread__start(&worker->thread, "platio-output", work, worker);
    worker->running = !err;
    err = err ? err : writer__add_taker(writer, &worker->taker);
    return err ? fail_within(err, "%s", sink->option) : 0;
}

int intervals__open(const struct collect_options *options, struct user owner, struct writer *writer,
                    struct intervals **result)
{
    if (!options->output_count)
        return 0;
    struct intervals *intervals = *result =
        calloc(1, sizeof(*intervals) + options->output_count * sizeof(struct worker));
    int err = intervals ? 0 : fail_memory();

    for (size_t i = 0; !err && i < options->output_count; i++) {
        struct worker *worker = &intervals->workers[intervals->count++];

        *worker = (struct worker){.intervals = intervals,
                                  .output = options->outputs[i],
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .wake = PTHREAD_COND_INITIALIZER};
        err = start_worker(worker, owner, writer);
    }
    return err;
}

static int stop_worker(struct worker *worker, const struct timespec *deadline)
{
    const char *option = worker->output.sink->option;

    if (!worker->running)
        return 0;
    pthread_mutex_lock(&worker->lock);
    worker->closing = true;
    pthread_cond_signal(&worker->wake);
    pthread_mutex_unlock(&worker->lock);
    worker->running = false;
    if (!pthread_timedjoin_np(worker->thread, NULL, deadline))
        return *worker->failure ? fail(-EIO, "%s: %s", option, worker->failure) : 0;
    worker->intervals->abandoned = true;
    return fail(-ETIMEDOUT, "%s: writing %s had not ended after %d s", option, worker->output.path,
                EXIT_PATIENCE_S);
}

int intervals__finish(struct intervals *intervals)
{
    struct timespec deadline = {time(NULL) + EXIT_PATIENCE_S};
    int err = 0;

    for (size_t i = 0; intervals && i < intervals->count; i++)
        err = stop_worker(&intervals->workers[i], &deadline) ?: err;
    return err;
}

void intervals__close(struct intervals *intervals)
{
    intervals__finish(intervals);
    if (!intervals || intervals->abandoned)
        return;
    for (size_t i = 0; i < intervals->count; i++) {
        if (intervals->workers[i].state)
            intervals->workers[i].output.sink->close(intervals->workers[i].state);
    }
    free(intervals);
}
