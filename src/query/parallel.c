#include "query/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>

#include "base/error.h"

struct worker_pool {
    parallel_job job;
    void *context;
    size_t count, next;
    u32 joined;
    int err;
    char message[512];
};

static __thread bool alone;

void parallel__stay_on_thread(void)
{
    alone = true;
}

u32 parallel__workers(void)
{
    cpu_set_t cpus;

    if (alone)
        return 1;
    /* The call fails only where there are more CPUs than the set holds. */
    return sched_getaffinity(0, sizeof(cpus), &cpus) ? MAX_WORKERS
                                                     : MIN(CPU_COUNT(&cpus), MAX_WORKERS);
}

static void *work(void *argument)
{
    struct worker_pool *pool = argument;
    u32 worker = __atomic_fetch_add(&pool->joined, 1, __ATOMIC_RELAXED);
    size_t number;
    int status = 0, none = 0;

    while (!status && (number = __atomic_fetch_add(&pool->next, 1, __ATOMIC_RELAXED)) < pool->count)
        status = pool->job(pool->context, worker, number);
    if (status)
        __atomic_store_n(&pool->next, pool->count, __ATOMIC_RELAXED);
    if (status < 0 && __atomic_compare_exchange_n(&pool->err, &none, status, false,
                                                  __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        snprintf(pool->message, sizeof(pool->message), "%s", error__text());
    return NULL;
}

int parallel__run(size_t count, u32 workers, parallel_job job, void *context)
{
    struct worker_pool pool = {job, context, count};
    pthread_t threads[MAX_WORKERS];
    size_t wanted = MIN(MIN(count, workers), MAX_WORKERS), started = 0;
    sigset_t all, before;

    /* Signals are for the caller's thread. Where no thread can be had, fewer do the work. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    while (started + 1 < wanted && !pthread_create(&threads[started], NULL, work, &pool))
        started++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    work(&pool);
    while (started)
        pthread_join(threads[--started], NULL);
    return pool.err ? fail(pool.err, "%s", pool.message) : 0;
}
