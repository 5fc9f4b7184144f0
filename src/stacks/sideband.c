#include "stacks/sideband.h"

#include <dirent.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/clock.h"
#include "platform/perf.h"
#include "platform/perf_ring.h"
#include "stacks/process_hooks.h"

#define BUFFER_BYTES (128 << 10)
#define QUIET_BYTES (16 << 10) /* the records of about a dozen processes */

/* Each record ends with its time. */
struct record {
    struct perf_event_header header;
    union {
        struct {
            u32 pid, tid;
            u64 start, size, offset;
            u32 major, minor;
            u64 inode, generation;
            u32 protection, flags;
        } map; /* then the path */
        struct {
            u32 pid, parent, tid;
        } task;
    };
};

struct queued_record {
    s64 time_ns;
    u64 order;
    struct record *record;
};

struct sideband {
    int epoll_fd, cpus;
    bool everything, quiet;
    struct process_hooks *hooks; /* in place of perf events, or NULL */
    struct perf_ring *rings;     /* one for each CPU */
    VEC(int) fds;
    VEC(struct queued_record) waiting;
    u64 received, lost;
};

int sideband__open(int epoll_fd, bool quiet, struct sideband **result)
{
    struct sideband *sideband = calloc(1, sizeof(*sideband));
    int cpus = (int)sysconf(_SC_NPROCESSORS_CONF);

    if (!sideband || !(sideband->rings = calloc(cpus, sizeof(struct perf_ring)))) {
        free(sideband);
        return fail_memory();
    }
    sideband->epoll_fd = epoll_fd;
    sideband->cpus = cpus;
    sideband->quiet = quiet;
    *result = sideband;
    return 0;
}

void sideband__close(struct sideband *sideband)
{
    if (!sideband)
        return;
    for (int cpu = 0; cpu < sideband->cpus; cpu++)
        perf_ring__close(&sideband->rings[cpu]);
    process_hooks__close(sideband->hooks);
    vec_each(fd, &sideband->fds)
        close(*fd);
    vec_each(queued, &sideband->waiting)
        free(queued->record);
    vec_free(&sideband->fds);
    vec_free(&sideband->waiting);
    free(sideband->rings);
    free(sideband);
}

static int watch(const struct sideband *sideband, int fd, u32 events)
{
    return epoll_ctl(sideband->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = events})
               ? -errno
               : 0;
}

/* `tid` is -1 for every thread. */
static int listen_to_thread(struct sideband *sideband, pid_t tid)
{
    struct perf_event_attr attr = {
        .size = sizeof(attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .sample_id_all = 1,
        .inherit = tid != -1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .mmap = 1,
        .mmap2 = 1,
        .comm = 1,
        .comm_exec = 1,
        .task = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .watermark = 1,
        .wakeup_watermark = sideband->quiet ? QUIET_BYTES : 1,
    };

    for (int cpu = 0; cpu < sideband->cpus; cpu++) {
        if (vec_reserve(&sideband->fds, sideband->fds.count + 1))
            return -ENOMEM;
        int fd = perf__open(&attr, tid, cpu);

        if (fd < 0 && (errno == ENODEV || errno == ESRCH))
            continue;
        if (fd < 0)
            return -errno;
        sideband->fds.items[sideband->fds.count++] = fd;
        int err = perf_ring__add_event(&sideband->rings[cpu], fd, BUFFER_BYTES);

        /* Edge-triggered, since the event of a thread that has ended is always ready. */
        if (err || (err = watch(sideband, fd, EPOLLIN | EPOLLET)))
            return err;
    }
    return 0;
}

int sideband__listen_to_all(struct sideband *sideband)
{
    int err = sideband->everything ? 0 : listen_to_thread(sideband, -1);

    sideband->everything = !err;
    return err ? fail(err, "cannot watch processes with perf_event_open: %s", strerror(-err)) : 0;
}

int sideband__listen_through_bpf(struct sideband *sideband, struct probe *probe)
{
    int err = process_hooks__open(probe, &sideband->hooks);

    if (!err && watch(sideband, process_hooks__fd(sideband->hooks), EPOLLIN))
        err = fail_errno("cannot wait for process events");
    sideband->everything = !err;
    return err;
}

int sideband__listen(struct sideband *sideband, pid_t pid)
{
    char path[32];
    int err = 0;

    if (sideband->everything)
        return 0;
    snprintf(path, sizeof(path), "/proc/%d/task", pid);
    DIR *threads = opendir(path);

    if (!threads)
        return fail_errno("cannot list the threads of process %d", pid);
    for (struct dirent *entry; !err && (entry = readdir(threads));)
        if (entry->d_name[0] != '.')
            err = listen_to_thread(sideband, (pid_t)strtol(entry->d_name, NULL, 10));
    closedir(threads);
    return err ? fail(err, "cannot watch process %d with perf_event_open: %s", pid, strerror(-err))
               : 0;
}

static void queue_record(void *context, const struct perf_ring *ring, u64 position,
                         struct perf_event_header header)
{
    struct sideband *sideband = context;
    struct queued_record queued = {(s64)perf_ring__word(ring, position + header.size - sizeof(s64)),
                                   sideband->received++,
                                   malloc(MAX(header.size, sizeof(struct record)))};

    if (queued.record)
        perf_ring__copy(ring, position, queued.record, header.size);
    if (!queued.record || vec_push(&sideband->waiting, queued)) {
        free(queued.record);
        sideband->lost++;
    }
}

static void apply_mapping(struct address_spaces *spaces, const struct record *record, s64 time_ns)
{
    struct mapping_event event = {
        .pid = record->map.pid,
        .time_ns = time_ns,
        .start = record->map.start,
        .end = record->map.start + record->map.size,
        .offset = record->map.offset,
        .device = makedev(record->map.major, record->map.minor),
        .inode = record->map.inode,
        .generation = record->map.generation,
        .path = (const char *)(record + 1),
    };

    address_spaces__map(spaces, &event);
}

static void apply(struct address_spaces *spaces, const struct queued_record *queued)
{
    const struct record *record = queued->record;
    u32 type = record->header.type, pid = record->task.pid;

    if (!pid) /* outside platio's PID namespace */
        return;
    if (type == PERF_RECORD_MMAP2)
        apply_mapping(spaces, record, queued->time_ns);
    else if (type == PERF_RECORD_COMM && record->header.misc & PERF_RECORD_MISC_COMM_EXEC)
        address_spaces__exec(spaces, pid, queued->time_ns);
    else if (type == PERF_RECORD_FORK && pid == record->task.tid)
        address_spaces__fork(spaces, record->task.parent, pid, queued->time_ns);
    else if (type == PERF_RECORD_EXIT && pid == record->task.tid)
        address_spaces__exit(spaces, pid, queued->time_ns);
}

static int by_time(const void *left, const void *right)
{
    const struct queued_record *a = left, *b = right;

    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns) : COMPARE(a->order, b->order);
}

s64 sideband__apply(struct sideband *sideband, struct address_spaces *spaces)
{
    s64 now = clock__now();
    u64 lost = sideband->lost;
    size_t kept = 0;
    struct followed_process *process;

    if (sideband->hooks)
        sideband->lost += process_hooks__apply(sideband->hooks, spaces, now);
    for (int cpu = 0; cpu < sideband->cpus; cpu++) {
        u64 overrun = perf_ring__drain(&sideband->rings[cpu], queue_record, sideband);

        sideband->lost += overrun;
    }
    vec_sort(&sideband->waiting, by_time);
    /* What is later than `now` waits: its cause may be in a buffer that was emptied before it. */
    vec_each(queued, &sideband->waiting) {
        if (queued->time_ns > now) {
            sideband->waiting.items[kept++] = *queued;
        } else {
            apply(spaces, queued);
            free(queued->record);
        }
    }
    sideband->waiting.count = kept;
    if (sideband->lost != lost)
        idmap_each(process, &spaces->by_pid)
            process->suspect = true;
    return now;
}

u64 sideband__lost(const struct sideband *sideband)
{
    return sideband->lost;
}
