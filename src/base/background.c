#include "base/background.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/thread.h"

/* A thread that never ends is never freed, so their number is bounded. */
#define MOST_JOBS 16
#define POLL_NS (100 * NS_PER_US)

struct background {
    void (*work)(void *data);
    int users; /* atomic: the caller, and the thread until it is done */
    u64 data[];
};

static int jobs; /* atomic */

void background__release(struct background *job)
{
    if (!job || __atomic_sub_fetch(&job->users, 1, __ATOMIC_ACQ_REL))
        return;
    __atomic_sub_fetch(&jobs, 1, __ATOMIC_RELAXED);
    free(job);
}

static void *run(void *argument)
{
    struct background *job = argument;

    job->work(job->data);
    background__release(job);
    return NULL;
}

struct background *background__start(void (*work)(void *data), const void *data, size_t size)
{
    if (__atomic_load_n(&jobs, __ATOMIC_RELAXED) >= MOST_JOBS)
        return NULL;
    struct background *job = malloc(sizeof(*job) + size);
    pthread_t thread;

    if (!job) {
        error__set_memory();
        return NULL;
    }
    *job = (struct background){work, 2};
    memcpy(job->data, data, size);
    if (thread__start(&thread, "background", run, job)) {
        free(job);
        return NULL;
    }
    __atomic_add_fetch(&jobs, 1, __ATOMIC_RELAXED);
    pthread_detach(thread);
    return job;
}

const void *background__result(struct background *job, s64 wait_ns)
{
    s64 until_ns = clock__now() + wait_ns;

    while (__atomic_load_n(&job->users, __ATOMIC_ACQUIRE) > 1) {
        if (clock__now() >= until_ns)
            return NULL;
        clock__sleep(POLL_NS);
    }
    return job->data;
}
