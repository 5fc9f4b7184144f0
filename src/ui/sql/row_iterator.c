#include "ui/sql/row_iterator.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>

#define BATCH_ROWS 8192
#define MAX_KEPT_TEXTS 65536

struct row_iterator {
    struct table_sink base; /* its own `row` is replaced */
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
    struct row_iterator *iterator = (struct row_iterator *)sink;
    int err = table__add_row(iterator->base.table, cells);

    if (!err && iterator->base.table->row_count == BATCH_ROWS) {
        sem_post(&iterator->ready);
        await(&iterator->wanted);
    }
    return err ? err : iterator->stopping;
}

static void *run_view(void *argument)
{
    struct row_iterator *iterator = argument;

    await(&iterator->wanted);
    if (!iterator->stopping)
        iterator->err = view__run(iterator->view, iterator->query, &iterator->base.sink);
    snprintf(iterator->message, sizeof(iterator->message), "%s", error__text());
    iterator->ended = true;
    sem_post(&iterator->ready);
    return NULL;
}

int row_iterator__start(const struct view *view, const struct query *query, struct table *batch,
                        struct row_iterator **iterator)
{
    struct row_iterator *started = malloc(sizeof(*started));

    if (!started)
        return fail_memory();
    *started = (struct row_iterator){table__sink(batch), view, query};
    started->base.sink.row = take_row;
    sem_init(&started->wanted, 0, 0);
    sem_init(&started->ready, 0, 0);
    int code = pthread_create(&started->thread, NULL, run_view, started);

    if (code) {
        free(started);
        return fail(-EAGAIN, "cannot start a thread: %s", strerror(code));
    }
    *iterator = started;
    return 0;
}

int row_iterator__next(struct row_iterator *iterator)
{
    struct table *batch = iterator->base.table;

    batch->row_count = batch->cells.count = batch->remarks.count = 0;
    if (pool__count(&batch->texts) > MAX_KEPT_TEXTS)
        pool__free(&batch->texts);
    if (!iterator->ended) {
        sem_post(&iterator->wanted);
        await(&iterator->ready);
    }
    return iterator->err ? fail(iterator->err, "%s", iterator->message) : !iterator->ended;
}

void row_iterator__stop(struct row_iterator *iterator)
{
    if (!iterator)
        return;
    iterator->stopping = true;
    sem_post(&iterator->wanted);
    pthread_join(iterator->thread, NULL);
    sem_destroy(&iterator->wanted);
    sem_destroy(&iterator->ready);
    free(iterator);
}
