#include "probe/task_iter.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"

#define PERIOD_NS (500 * NS_PER_MS)
#define CPU_SHARE 200 /* the iterator gets this fraction of one CPU */

int task_iter__open(struct task_iter *iter, const struct bpf_program *program)
{
    iter->link = bpf_program__attach_iter(program, NULL);
    return iter->link ? 0 : fail(-ENOTSUP, "cannot iterate over threads: %s", strerror(errno));
}

void task_iter__close(struct task_iter *iter)
{
    bpf_link__destroy(iter->link);
    iter->link = NULL;
}

static int read_events(int fd, size_t size, event_handler handler, void *context)
{
    u64 words[2048];
    u8 *buffer = (u8 *)words;
    size_t held = 0;

    for (;;) {
        ssize_t got = read(fd, buffer + held, sizeof(words) - held);
        size_t at = 0;

        /* EAGAIN: a million threads went by without output. */
        if (got < 0 && (errno == EAGAIN || errno == EINTR))
            continue;
        if (got <= 0)
            return got ? fail_errno("cannot read the list of threads") : 0;
        for (held += got; at + size <= held; at += size)
            handler(context, buffer + at, size);
        held -= at;
        memmove(buffer, buffer + at, held);
    }
}

int task_iter__run(struct task_iter *iter, size_t size, event_handler handler, void *context)
{
    s64 cpu_ns = clock__read(CLOCK_THREAD_CPUTIME_ID);
    int fd = bpf_iter_create(bpf_link__fd(iter->link));
    int err =
        fd < 0 ? fail_errno("cannot list the threads") : read_events(fd, size, handler, context);

    if (fd >= 0)
        close(fd);
    iter->cpu_ns = clock__read(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
    iter->due_ns = clock__now() + MAX(PERIOD_NS, iter->cpu_ns * CPU_SHARE);
    return err;
}
