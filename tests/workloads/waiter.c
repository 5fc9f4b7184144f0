/*
 * waiter ACTION FILE COUNT: spends its time in one known way, COUNT times over. Reads are 4 KiB,
 * direct unless mapped, and 1 MiB apart. At the end it prints what it measured itself, as JSON.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define BLOCK 4096
#define STRIDE (1L << 20)
#define MS 1000000L
#define FRAME __attribute__((noipa))
#ifdef __clang__
#undef FRAME
#define FRAME __attribute__((noinline, disable_tail_calls))
#endif

static _Alignas(BLOCK) char data[BLOCK];
static const char *path;
static int direct;
static long count, called_ns, slept_ns; /* time in the calls that wait for storage; in others */
static long sleepers;                   /* timed calls that gave up the CPU */

static long clock_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static long must(long result, const char *what)
{
    if (result < 0)
        err(1, "%s", what);
    return result;
}

static long voluntary_switches(void)
{
    struct rusage usage;

    must(getrusage(RUSAGE_THREAD, &usage), "getrusage");
    return usage.ru_nvcsw;
}

#define TIMED(total, call)                                                                         \
    do {                                                                                           \
        long switches = voluntary_switches(), before = clock_ns(CLOCK_MONOTONIC);                  \
        must(call, #call);                                                                         \
        (total) += clock_ns(CLOCK_MONOTONIC) - before;                                             \
        sleepers += voluntary_switches() > switches;                                               \
    } while (0)

static void *map(size_t size, int flags, int fd, off_t offset)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, offset);

    if (memory == MAP_FAILED)
        err(1, "mmap");
    return memory;
}

static void compute(long ns)
{
    for (long end = clock_ns(CLOCK_MONOTONIC) + ns; clock_ns(CLOCK_MONOTONIC) < end;)
        continue;
}

static FRAME void read_block(long i)
{
    TIMED(called_ns, pread(direct, data, BLOCK, i * STRIDE));
}

static void do_read(void)
{
    for (long i = 0; i < count; i++)
        read_block(i);
}

static void do_serial(void)
{
    for (long i = 0; i < count; i++) {
        read_block(i);
        compute(20 * MS);
        TIMED(slept_ns, usleep(10000));
    }
}

static FRAME void do_fsync(void)
{
    int fd = must(open(path, O_WRONLY | O_APPEND), path);

    for (long i = 0; i < count; i++) {
        must(write(fd, data, BLOCK), "write");
        TIMED(called_ns, fsync(fd));
    }
}

static FRAME void do_mapped(void)
{
    volatile char *file = map(count * STRIDE, MAP_SHARED, direct, 0);

    madvise((void *)file, count * STRIDE, MADV_RANDOM);
    for (long i = 0; i < count; i++)
        TIMED(called_ns, (unsigned char)file[i * STRIDE]);
}

static FRAME void *touch_pages(void *unused)
{
    volatile char *memory = map(count * BLOCK, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    madvise((void *)memory, count * BLOCK, MADV_NOHUGEPAGE);
    for (long i = 0; i < count; i++)
        memory[i * BLOCK] = 1;
    return unused;
}

static pthread_t start(void *(*function)(void *))
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, function, NULL))
        errx(1, "cannot start a thread");
    return thread;
}

static void do_anonymous(void)
{
    pthread_t thread = start(touch_pages);

    touch_pages(NULL);
    pthread_join(thread, NULL);
}

static aio_context_t aio;

static void submit_aio(long i)
{
    struct iocb read = {
        .aio_fildes = direct, .aio_buf = (long)data, .aio_nbytes = BLOCK, .aio_offset = i * STRIDE};

    must(syscall(SYS_io_submit, aio, 1, (struct iocb *[]){&read}), "io_submit");
}

static FRAME long reap_aio(struct timespec *timeout)
{
    struct io_event event;

    return must(syscall(SYS_io_getevents, aio, 1, 1, &event, timeout), "io_getevents");
}

static void run_aio(long compute_ns)
{
    must(syscall(SYS_io_setup, 8, &aio), "io_setup");
    for (long i = 0; i < count; i++) {
        submit_aio(i);
        compute(compute_ns);
        TIMED(called_ns, reap_aio(NULL));
    }
}

static void do_aio(void)
{
    run_aio(0);
}

static void do_overlapped(void)
{
    run_aio(20 * MS);
}

static void *reap_all(void *unused)
{
    for (long left = count; left;)
        left -= reap_aio(&(struct timespec){0, 70 * MS});
    return unused;
}

/* One thread polls with a timeout, mostly for nothing, while another submits now and then. */
static void do_reaper(void)
{
    must(syscall(SYS_io_setup, 8, &aio), "io_setup");
    pthread_t thread = start(reap_all);

    for (long i = 0; i < count; i++) {
        usleep(100000);
        submit_aio(i);
    }
    pthread_join(thread, NULL);
}

static struct io_uring_params ring;
static int ring_fd, sockets[2];
static char *ring_memory;
static struct io_uring_sqe *entries;

static void open_ring(void)
{
    ring_fd = must(syscall(SYS_io_uring_setup, 1, &ring), "io_uring_setup");
    ring_memory = map(BLOCK, MAP_SHARED, ring_fd, IORING_OFF_SQ_RING);
    entries = map(sizeof(*entries), MAP_SHARED, ring_fd, IORING_OFF_SQES);
}

static FRAME long run_entry(int opcode, int fd, long offset)
{
    *entries = (struct io_uring_sqe){
        .opcode = opcode, .fd = fd, .off = offset, .addr = (long)data, .len = BLOCK};
    __atomic_fetch_add((unsigned *)(ring_memory + ring.sq_off.tail), 1, __ATOMIC_RELEASE);
    long result = syscall(SYS_io_uring_enter, ring_fd, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0);

    __atomic_fetch_add((unsigned *)(ring_memory + ring.cq_off.head), 1, __ATOMIC_RELEASE);
    return result;
}

static void do_io_uring(void)
{
    open_ring();
    for (long i = 0; i < count; i++)
        TIMED(called_ns, run_entry(IORING_OP_READ, direct, i * STRIDE));
}

static void *send_slowly(void *unused)
{
    for (long i = 0; i < count; i++) {
        usleep(20000);
        must(write(sockets[1], "x", 1), "write");
    }
    return unused;
}

static void do_socket(void)
{
    open_ring();
    must(socketpair(AF_UNIX, SOCK_DGRAM, 0, sockets), "socketpair");
    pthread_t thread = start(send_slowly);

    for (long i = 0; i < count; i++)
        TIMED(slept_ns, run_entry(IORING_OP_RECV, sockets[0], 0));
    pthread_join(thread, NULL);
}

static void report(void)
{
    long running_ns, runnable_ns;
    struct rusage usage;
    FILE *stat = fopen("/proc/thread-self/schedstat", "r");

    if (!stat || fscanf(stat, "%ld %ld", &running_ns, &runnable_ns) != 2)
        err(1, "schedstat");
    /* The first time brings in every page that the second needs, so that its counts are final. */
    for (int last = 0; last < 2; last++) {
        getrusage(RUSAGE_SELF, &usage);
        int size =
            snprintf(data, sizeof(data),
                     "{\"pid\": %d, \"called_ns\": %ld, \"slept_ns\": %ld, \"running_ns\": %ld, "
                     "\"runnable_ns\": %ld, \"minor\": %ld, \"major\": %ld, \"sleepers\": %ld}\n",
                     getpid(), called_ns, slept_ns, clock_ns(CLOCK_THREAD_CPUTIME_ID), runnable_ns,
                     usage.ru_minflt, usage.ru_majflt, sleepers);

        must(syscall(SYS_write, 1, data, last ? size : 0), "write");
    }
    syscall(SYS_exit_group, 0);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } actions[] = {
        {"read", do_read},
        {"serial", do_serial},
        {"fsync", do_fsync},
        {"mapped", do_mapped},
        {"anonymous", do_anonymous},
        {"aio", do_aio},
        {"overlapped", do_overlapped},
        {"reaper", do_reaper},
        {"io_uring", do_io_uring},
        {"socket", do_socket},
    };

    for (size_t i = 0; argc == 4 && i < sizeof(actions) / sizeof(*actions); i++) {
        if (strcmp(argv[1], actions[i].name) != 0)
            continue;
        path = argv[2];
        count = strtol(argv[3], NULL, 10);
        direct = strcmp(path, "-") ? must(open(path, O_RDWR | O_DIRECT), path) : -1;
        actions[i].run();
        report();
    }
    errx(2, "usage: waiter ACTION FILE COUNT");
}
