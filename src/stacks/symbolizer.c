#include "stacks/symbolizer.h"

#include "base/clock.h"
#include "base/thread.h"
#include "result/records/core.h"
#include "result/writer.h"
#include "stacks/frames.h"

#define MAX_WAITING_PLACES (1 << 20)
/* Waking for each stack would cost more than naming it. */
#define GATHER_NS (2 * NS_PER_MS)

struct job {
    u64 id;
    u32 count;
    u8 end;
};

struct queue {
    VEC(struct job) jobs;
    VEC(struct place) places;
};

struct namer {
    struct writer *writer;
    struct frames *frames;
    pthread_t thread;
    bool running;

    pthread_mutex_t lock; /* of everything below */
    pthread_cond_t wake;
    struct queue waiting;
    bool finishing;
    u64 shed;
};

static void write_queue(struct namer *namer, struct queue *queue)
{
    size_t first = 0;

    vec_each(job, &queue->jobs) {
        frames__write_stack(namer->frames, job->id, job->count ? queue->places.items + first : NULL,
                            job->count, job->end);
        first += job->count;
    }
    vec_each(place, &queue->places) {
        if (place->binary)
            frames__end_batch(namer->frames, place->binary);
        binary__release(place->binary);
    }
    vec_free(&queue->jobs);
    vec_free(&queue->places);
}

static void *run(void *context)
{
    struct namer *namer = context;

    for (bool last = false; !last;) {
        pthread_mutex_lock(&namer->lock);
        while (!namer->waiting.jobs.count && !namer->finishing)
            pthread_cond_wait(&namer->wake, &namer->lock);
        struct queue queue = namer->waiting;
        u64 shed = namer->shed;

        namer->waiting = (struct queue){0};
        namer->shed = 0;
        last = namer->finishing;
        pthread_mutex_unlock(&namer->lock);
        write_queue(namer, &queue);
        record__tally(namer->writer, "shed_stacks", shed);
        if (!last)
            clock__sleep(GATHER_NS);
    }
    return NULL;
}

int namer__open(struct writer *writer, const struct stacks_options *options, struct namer **result)
{
    struct namer *namer = calloc(1, sizeof(*namer));

    if (!namer)
        return fail_memory();
    namer->writer = writer;
    pthread_mutex_init(&namer->lock, NULL);
    pthread_cond_init(&namer->wake, NULL);
    int err = frames__open(writer, options, &namer->frames);

    if (!err)
        err = thread__start(&namer->thread, "platio-symbols", run, namer);
    namer->running = !err;
    if (err)
        namer__close(namer);
    else
        *result = namer;
    return err;
}

void namer__prepare(struct namer *namer)
{
    frames__prepare(namer->frames);
}

void namer__watch(struct namer *namer, stacks_function_watcher watcher, void *context)
{
    frames__watch(namer->frames, watcher, context);
}

void namer__add(struct namer *namer, u64 id, const struct place *places, size_t count,
                enum stack_end end)
{
    struct queue *queue = &namer->waiting;

    pthread_mutex_lock(&namer->lock);
    bool queued = queue->places.count + queue->jobs.count + count <= MAX_WAITING_PLACES &&
                  !vec_reserve(&queue->jobs, queue->jobs.count + 1) &&
                  !vec_append(&queue->places, places, count);

    if (queued) {
        queue->jobs.items[queue->jobs.count++] = (struct job){id, count, end};
        for (size_t i = 0; i < count; i++)
            binary__hold(places[i].binary);
        pthread_cond_signal(&namer->wake);
    }
    namer->shed += !queued;
    pthread_mutex_unlock(&namer->lock);
    if (!queued)
        writer__add(namer->writer, &stack_type, &(struct stack_record){id, .end = STACK_SHED});
}

void namer__finish(struct namer *namer)
{
    if (!namer->running)
        return;
    pthread_mutex_lock(&namer->lock);
    namer->finishing = true;
    pthread_cond_signal(&namer->wake);
    pthread_mutex_unlock(&namer->lock);
    pthread_join(namer->thread, NULL);
    namer->running = false;
}

void namer__close(struct namer *namer)
{
    if (!namer)
        return;
    frames__close(namer->frames);
    vec_free(&namer->waiting.jobs);
    vec_free(&namer->waiting.places);
    pthread_cond_destroy(&namer->wake);
    pthread_mutex_destroy(&namer->lock);
    free(namer);
}
