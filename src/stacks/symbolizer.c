#include "stacks/symbolizer.h"

#include "base/clock.h"
#include "base/thread.h"
#include "result/records/core.h"
#include "result/writer.h"
#include "stacks/frames.h"

#define MAX_WAITING_FRAMES (1 << 20)
/* Waking for each stack would cost more than naming it. */
#define GATHER_NS (2 * NS_PER_MS)
#define LEAN_GATHER_NS (50 * NS_PER_MS)
#define RETRY_NS (250 * NS_PER_MS) /* for the names of generated code */

struct job {
    u64 id;
    u32 count;
    u8 end;
};

struct queue {
    VEC(struct job) jobs;
    VEC(struct raw_frame) frames;
    struct idmap names; /* from a key to the queue's own copy, a struct frame_name * */
    struct pool texts;
};

#define QUEUE ((struct queue){.names = IDMAP(struct frame_name *)})

struct symbolizer {
    struct writer *writer;
    struct frames *output;
    pthread_t thread;
    bool running, lean;

    pthread_mutex_t lock; /* of everything below */
    pthread_cond_t wake;
    struct queue waiting;
    bool finishing;
    u64 shed;
};

static void free_queue(struct queue *queue)
{
    struct frame_name **name;

    idmap_each(name, &queue->names)
        free(*name);
    idmap__free(&queue->names);
    pool__free(&queue->texts);
    vec_free(&queue->jobs);
    vec_free(&queue->frames);
}

/* NULL when out of memory. */
static const struct frame_name *keep_name(struct queue *queue, const struct frame_name *name)
{
    struct frame_name **kept = idmap__put(&queue->names, name->key);

    if (!kept || *kept)
        return kept ? *kept : NULL;
    struct frame_name copy = {name->key, name->language, pool__text(&queue->texts, name->function),
                              pool__text(&queue->texts, name->source),
                              pool__text(&queue->texts, name->module)};

    if (copy.function && copy.source && copy.module && (*kept = malloc(sizeof(copy))))
        **kept = copy;
    return *kept;
}

static bool queue_stack(struct queue *queue, struct job job, const struct raw_frame *frames)
{
    size_t first = queue->frames.count;

    if (first + queue->jobs.count + job.count > MAX_WAITING_FRAMES ||
        vec_reserve(&queue->jobs, queue->jobs.count + 1) ||
        vec_append(&queue->frames, frames, job.count))
        return false;
    for (size_t i = 0; i < job.count; i++) {
        if (frames[i].kind == FRAME_NAMED &&
            !(queue->frames.items[first + i].name = keep_name(queue, frames[i].name))) {
            queue->frames.count = first;
            return false;
        }
    }
    for (size_t i = 0; i < job.count; i++)
        binary__hold(frames[i].binary);
    queue->jobs.items[queue->jobs.count++] = job;
    return true;
}

static void write_queue(struct symbolizer *symbolizer, struct queue *queue)
{
    size_t first = 0;

    vec_each(job, &queue->jobs) {
        frames__write_stack(symbolizer->output, job->id,
                            job->count ? queue->frames.items + first : NULL, job->count, job->end);
        first += job->count;
    }
    vec_each(frame, &queue->frames) {
        if (frame->binary)
            frames__end_batch(symbolizer->output, frame->binary);
        binary__release(frame->binary);
    }
    free_queue(queue);
}

/* Under the lock. */
static void wait_for_work(struct symbolizer *symbolizer, s64 retry_ns)
{
    struct timespec deadline = {retry_ns / NS_PER_S, retry_ns % NS_PER_S};

    while (!symbolizer->waiting.jobs.count && !symbolizer->finishing) {
        if (!frames__await_names(symbolizer->output))
            pthread_cond_wait(&symbolizer->wake, &symbolizer->lock);
        else if (pthread_cond_clockwait(&symbolizer->wake, &symbolizer->lock, CLOCK_MONOTONIC,
                                        &deadline))
            return;
    }
}

static void *run(void *context)
{
    struct symbolizer *symbolizer = context;
    s64 retry_ns = 0;

    for (bool last = false; !last;) {
        pthread_mutex_lock(&symbolizer->lock);
        wait_for_work(symbolizer, retry_ns);
        struct queue queue = symbolizer->waiting;
        u64 shed = symbolizer->shed;
        bool had_work = queue.jobs.count;

        symbolizer->waiting = QUEUE;
        symbolizer->shed = 0;
        last = symbolizer->finishing;
        pthread_mutex_unlock(&symbolizer->lock);
        write_queue(symbolizer, &queue);
        if (last || clock__now() >= retry_ns) {
            frames__retry_names(symbolizer->output, last);
            retry_ns = clock__now() + RETRY_NS;
        }
        record__tally(symbolizer->writer, "shed_stacks", shed);
        if (!last && had_work)
            clock__sleep(symbolizer->lean ? LEAN_GATHER_NS : GATHER_NS);
    }
    return NULL;
}

int symbolizer__open(struct writer *writer, const struct stacks_options *options,
                     struct symbolizer **result)
{
    struct symbolizer *symbolizer = calloc(1, sizeof(*symbolizer));

    if (!symbolizer)
        return fail_memory();
    symbolizer->writer = writer;
    symbolizer->lean = options->lean;
    symbolizer->waiting = QUEUE;
    pthread_mutex_init(&symbolizer->lock, NULL);
    pthread_cond_init(&symbolizer->wake, NULL);
    int err = frames__open(writer, options, &symbolizer->output);

    if (!err)
        err = thread__start(&symbolizer->thread, "platio-symbols", run, symbolizer);
    symbolizer->running = !err;
    if (err)
        symbolizer__close(symbolizer);
    else
        *result = symbolizer;
    return err;
}

void symbolizer__prepare(struct symbolizer *symbolizer)
{
    frames__prepare(symbolizer->output);
}

int symbolizer__watch(struct symbolizer *symbolizer, const struct stacks_watcher *watcher)
{
    return frames__watch(symbolizer->output, watcher);
}

void symbolizer__add(struct symbolizer *symbolizer, u64 id, const struct raw_frame *frames,
                     size_t count, enum stack_end end)
{
    pthread_mutex_lock(&symbolizer->lock);
    bool queued = queue_stack(&symbolizer->waiting, (struct job){id, count, end}, frames);

    pthread_cond_signal(&symbolizer->wake);
    symbolizer->shed += !queued;
    pthread_mutex_unlock(&symbolizer->lock);
    if (!queued)
        writer__add(symbolizer->writer, &stack_type, &(struct stack_record){id, .end = STACK_SHED});
}

void symbolizer__finish(struct symbolizer *symbolizer)
{
    if (!symbolizer->running)
        return;
    pthread_mutex_lock(&symbolizer->lock);
    symbolizer->finishing = true;
    pthread_cond_signal(&symbolizer->wake);
    pthread_mutex_unlock(&symbolizer->lock);
    pthread_join(symbolizer->thread, NULL);
    symbolizer->running = false;
}

void symbolizer__close(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    frames__close(symbolizer->output);
    free_queue(&symbolizer->waiting);
    pthread_cond_destroy(&symbolizer->wake);
    pthread_mutex_destroy(&symbolizer->lock);
    free(symbolizer);
}
