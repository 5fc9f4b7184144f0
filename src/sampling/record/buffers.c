#include "sampling/record/buffers.h"

#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/idmap.h"
#include "base/thread.h"
#include "platform/perf_ring.h"

#define MAX_WAITING_BYTES (48 << 20)

struct buffers {
    struct idmap by_cpu; /* to struct perf_ring */
    size_t bytes, stack_bytes;
    int epoll_fd, stop_fd;
    pthread_t thread;
    bool running;
    atomic_bool stopping;

    pthread_mutex_t lock; /* of the rings' tails, and everything below */
    raw_records waiting;
    size_t waiting_bytes;
    u64 received, lost;
    u64 told_overruns, counted_overruns; /* by the rings; and in `lost`, ever */
};

/*
 * A sample ends with the size of its stack copy, the copy, and how much of that was filled. The
 * rest is left out, the last word then following the filled part.
 */
static size_t unfilled_bytes(const struct buffers *buffers, const struct perf_ring *ring, u64 end,
                             size_t size)
{
    u64 filled = perf_ring__word(ring, end - sizeof(u64));
    u64 room = MIN(size, buffers->stack_bytes);

    filled = (filled + 7) & ~7ULL;
    if (size < buffers->stack_bytes || filled > room)
        return 0;
    return room - filled;
}

static void keep(void *context, const struct perf_ring *ring, u64 at,
                 struct perf_event_header header)
{
    struct buffers *buffers = context;
    bool is_sample = header.type == PERF_RECORD_SAMPLE;
    u64 end = at + header.size, last = perf_ring__word(ring, end - sizeof(u64));
    size_t size = header.size - (is_sample ? unfilled_bytes(buffers, ring, end, header.size) : 0);
    /* A sample starts with an address and a thread; the others end with time, event and CPU. */
    u64 time_at = is_sample ? at + 3 * sizeof(u64) : end - 3 * sizeof(u64);
    struct raw_record record = {(s64)perf_ring__word(ring, time_at), buffers->received++};

    if (buffers->waiting_bytes < MAX_WAITING_BYTES || !is_sample)
        record.header = malloc(size);
    if (!record.header || vec_push(&buffers->waiting, record)) {
        free(record.header);
        buffers->lost++;
        return;
    }
    perf_ring__copy(ring, at, record.header, size);
    memcpy((u8 *)record.header + size - sizeof(last), &last, sizeof(last));
    record.header->size = size;
    buffers->waiting_bytes += size;
}

static void count_overruns(struct buffers *buffers, u64 total)
{
    if (total <= buffers->counted_overruns)
        return;
    buffers->lost += total - buffers->counted_overruns;
    buffers->counted_overruns = total;
}

static void empty_all(struct buffers *buffers)
{
    struct perf_ring *ring;

    idmap_each(ring, &buffers->by_cpu)
        buffers->told_overruns += perf_ring__drain(ring, keep, buffers);
    count_overruns(buffers, buffers->told_overruns);
}

static void *run(void *context)
{
    struct buffers *buffers = context;
    struct epoll_event ready[16];

    while (!buffers->stopping) {
        epoll_wait(buffers->epoll_fd, ready, ARRAY_SIZE(ready), -1);
        pthread_mutex_lock(&buffers->lock);
        empty_all(buffers);
        pthread_mutex_unlock(&buffers->lock);
    }
    return NULL;
}

/* Edge-triggered, since the event of a thread that has ended is always ready. */
static int watch(const struct buffers *buffers, int fd)
{
    struct epoll_event ready = {.events = EPOLLIN | EPOLLET};

    if (epoll_ctl(buffers->epoll_fd, EPOLL_CTL_ADD, fd, &ready))
        return fail_errno("cannot wait for samples");
    return 0;
}

static int add_event(struct buffers *buffers, const struct perf_fd *perf)
{
    struct perf_ring *ring = idmap__put(&buffers->by_cpu, perf->cpu);

    if (!ring)
        return fail_memory();
    int err = perf_ring__add_event(ring, perf->fd, buffers->bytes);

    if (err && ring->page)
        return fail(-ENOTSUP, "cannot share a buffer of samples: %s", strerror(-err));
    if (err)
        return fail(err,
                    "no room for samples within kernel.perf_event_mlock_kb and `ulimit -l`: %s",
                    strerror(-err));
    return watch(buffers, perf->fd);
}

int buffers__open(const struct perf_fds *fds, const struct event_selection *selection, size_t bytes,
                  size_t stack_bytes, struct buffers **result)
{
    struct buffers *buffers = calloc(1, sizeof(*buffers));

    if (!buffers)
        return fail_memory();
    buffers->by_cpu = IDMAP(struct perf_ring);
    buffers->bytes = bytes;
    buffers->stack_bytes = stack_bytes;
    buffers->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    buffers->stop_fd = eventfd(0, EFD_CLOEXEC);
    pthread_mutex_init(&buffers->lock, NULL);
    int err = watch(buffers, buffers->stop_fd);

    vec_each(perf, fds) {
        if (!err && selection->events[perf->event].attr.sample_period)
            err = add_event(buffers, perf);
    }
    err = err ? err : thread__start(&buffers->thread, "platio-samples", run, buffers);
    buffers->running = !err;
    if (err)
        buffers__close(buffers);
    else
        *result = buffers;
    return err;
}

void buffers__close(struct buffers *buffers)
{
    struct perf_ring *ring;

    if (!buffers)
        return;
    if (buffers->running) {
        buffers->stopping = true;
        eventfd_write(buffers->stop_fd, 1);
        pthread_join(buffers->thread, NULL);
    }
    idmap_each(ring, &buffers->by_cpu)
        perf_ring__close(ring);
    idmap__free(&buffers->by_cpu);
    vec_each(record, &buffers->waiting)
        free(record->header);
    vec_free(&buffers->waiting);
    if (buffers->epoll_fd >= 0)
        close(buffers->epoll_fd);
    if (buffers->stop_fd >= 0)
        close(buffers->stop_fd);
    pthread_mutex_destroy(&buffers->lock);
    free(buffers);
}

bool buffers__count_untold(struct buffers *buffers, u64 overruns)
{
    const struct perf_ring *ring;
    bool untold = false;

    pthread_mutex_lock(&buffers->lock);
    empty_all(buffers);
    count_overruns(buffers, overruns);
    idmap_each(ring, &buffers->by_cpu)
        untold |= perf_ring__may_hide_losses(ring);
    pthread_mutex_unlock(&buffers->lock);
    return untold;
}

u64 buffers__take(struct buffers *buffers, raw_records *records)
{
    pthread_mutex_lock(&buffers->lock);
    empty_all(buffers);
    u64 lost = buffers->lost;

    if (!vec_append(records, buffers->waiting.items, buffers->waiting.count))
        buffers->waiting.count = buffers->waiting_bytes = 0;
    buffers->lost = 0;
    pthread_mutex_unlock(&buffers->lock);
    return lost;
}
