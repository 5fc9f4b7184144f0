#include "ui/sql/row_iterator.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>

#define BATCH_ROWS 8192
#define MAX_KEPT_TEXTS 65536

struct pump {
    struct table_sink keeper; /* its own `row` is replaced */
    const struct view *view;
    const struct query *query;
    pthread_t thread;
    sem_t wanted, ready;
    bool stopping, ended;
    int err;
    char message[512];
};

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) && errno == EINTR)
        continue;
}

static int take_row(struct row_sink *sink, const struct cell *cells)
{
    struct pump *pump = (struct pump *)sink;
    int err = table__add_row(pump->keeper.table, cells);

    if (!err && pump->keeper.table->row_count == BATCH_ROWS) {
        sem_post(&pump->ready);
        await(&pump->wanted);
    }
    return err ? err : pump->stopping;
}

static void *run_view(void *argument)
{
    struct pump *pump = argument;

    await(&pump->wanted);
    if (!pump->stopping)
        pump->err = view__run(pump->view, pump->query, &pump->keeper.sink);
    snprintf(pump->message, sizeof(pump->message), "%s", error__text());
    pump->ended = true;
    sem_post(&pump->ready);
    return NULL;
}

int pump__start(const struct view *view, const struct query *query, struct table *batch,
                struct pump **pump)
{
    struct pump *started = malloc(sizeof(*started));

    if (!started)
        return fail_memory();
    *started = (struct pump){table__sink(batch), view, query};
    started->keeper.sink.row = take_row;
    sem_init(&started->wanted, 0, 0);
    sem_init(&started->ready, 0, 0);
    int code = pthread_create(&started->thread, NULL, run_view, started);

    if (code) {
        free(started);
        return fail(-EAGAIN, "cannot start a thread: %s", strerror(code));
    }
    *pump = started;
    return 0;
}

int pump__next(struct pump *pump)
{
    struct table *batch = pump->keeper.table;

    batch->row_count = batch->cells.count = batch->remarks.count = 0;
    if (pool__count(&batch->texts) > MAX_KEPT_TEXTS)
        pool__free(&batch->texts);
    if (!pump->ended) {
        sem_post(&pump->wanted);
        await(&pump->ready);
    }
    return pump->err ? fail(pump->err, "%s", pump->message) : !pump->ended;
}

void pump__stop(struct pump *pump)
{
    if (!pump)
        return;
    pump->stopping = true;
    sem_post(&pump->wanted);
    pthread_join(pump->thread, NULL);
    sem_destroy(&pump->wanted);
    sem_destroy(&pump->ready);
    free(pump);
}
