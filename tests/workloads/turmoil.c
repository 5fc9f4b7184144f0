/*
 * turmoil ROUNDS FOLDER...: every kind of I/O at once, from processes that come and go. Each job
 * runs that many rounds, or until SIGTERM; then their numbers are printed. It is meant for a guest.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <liburing.h>
#include <linux/aio_abi.h>
#include <linux/loop.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define BLOCK 4096L
#define BLOCKS 16
#define DEPTH 8
#define CHECK(condition) ((condition) ? (void)0 : err(1, "line %d: %s", __LINE__, #condition))

static _Alignas(BLOCK) char data[BLOCKS * BLOCK];

static long below(long limit)
{
    return random() % limit;
}

/* A file with data, which goes when it is closed. */
static int new_file(int flags)
{
    int fd = open(".", O_TMPFILE | O_RDWR | flags, 0600);

    CHECK(fd >= 0 && write(fd, data, sizeof(data)) == sizeof(data));
    return fd;
}

static void transfer(int fd)
{
    for (int i = 0; i < DEPTH; i++) {
        CHECK(pwrite(fd, data, BLOCK, below(BLOCKS) * BLOCK) == BLOCK);
        CHECK(pread(fd, data, BLOCK, below(BLOCKS) * BLOCK) == BLOCK);
    }
}

static void direct(void)
{
    int fd = new_file(O_DIRECT);

    transfer(fd);
    close(fd);
}

static void buffered(void)
{
    char name[32], renamed[32];

    snprintf(name, sizeof(name), "new.%d", getpid());
    snprintf(renamed, sizeof(renamed), "old.%d", getpid());
    int fd = open(name, O_CREAT | O_RDWR, 0600);

    CHECK(fd >= 0 && write(fd, data, sizeof(data)) == sizeof(data));
    CHECK(!sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE) && !rename(name, renamed));
    CHECK(!posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED));
    transfer(fd);
    CHECK(!ftruncate(fd, below(sizeof(data))));
    close(fd);
}

static void syncs(void)
{
    int (*const calls[])(int) = {fsync, fdatasync, syncfs};
    int fd = new_file(0);

    CHECK(!calls[below(3)](fd) && !posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED));
    transfer(fd);
    close(fd);
}

static void mapped(void)
{
    int fd = new_file(O_DIRECT);
    char *map = mmap(NULL, sizeof(data), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    CHECK(map != MAP_FAILED);
    close(fd);
    for (int i = 0; i < DEPTH; i++)
        map[below(sizeof(data))]++;
    CHECK(!msync(map, sizeof(data), below(2) ? MS_SYNC : MS_ASYNC));
    munmap(map, sizeof(data));
}

/* The file is closed with requests in flight, and at times so is the ring. */
static void uring(void)
{
    struct io_uring ring;
    int fd = new_file(below(2) ? O_DIRECT : 0);

    CHECK(!(errno = -io_uring_queue_init(DEPTH, &ring, 0)));
    for (int i = 0; i < DEPTH; i++) {
        struct io_uring_sqe *entry = io_uring_get_sqe(&ring);

        if (i == DEPTH - 1)
            io_uring_prep_fsync(entry, fd, 0);
        else
            io_uring_prep_rw(i % 2 ? IORING_OP_READ : IORING_OP_WRITE, entry, fd, data, BLOCK,
                             i * BLOCK);
        entry->flags = below(4) ? 0 : IOSQE_ASYNC;
    }
    CHECK(io_uring_submit_and_wait(&ring, below(DEPTH + 1)) == DEPTH);
    close(fd);
    io_uring_queue_exit(&ring);
}

static void aio(void)
{
    aio_context_t context = 0;
    int fd = new_file(O_DIRECT);

    CHECK(!syscall(SYS_io_setup, DEPTH, &context));
    for (int i = 0; i < DEPTH; i++) {
        struct iocb request = {.aio_lio_opcode = i % 2 ? IOCB_CMD_PREAD : IOCB_CMD_PWRITE,
                               .aio_fildes = fd,
                               .aio_buf = (unsigned long)data,
                               .aio_nbytes = BLOCK,
                               .aio_offset = i * BLOCK};

        CHECK(syscall(SYS_io_submit, context, 1, &(struct iocb *){&request}) == 1);
    }
    close(fd);
    CHECK(!syscall(SYS_io_destroy, context));
}

static void *write_for_ever(void *unused)
{
    for (;;)
        direct();
    return unused;
}

/* A child runs the program while its other thread does I/O. Half of them are killed. */
static void execute(int program)
{
    pthread_t thread;
    int status;
    char path[32];

    /* fexecve() fails with ENOENT on Debian's 5.10 for arm64. */
    snprintf(path, sizeof(path), "/proc/self/fd/%d", program);
    pid_t child = fork();

    CHECK(child >= 0);
    if (!child) {
        /* The group gets SIGSTOP, and kernels warn if that meets an exec that ends a thread. */
        CHECK(!setpgid(0, 0));
        CHECK(!pthread_create(&thread, NULL, write_for_ever, NULL));
        usleep(below(5000));
        execl(path, "turmoil", NULL);
        err(1, "exec");
    }
    close(program);
    if (below(2)) {
        usleep(below(100000));
        kill(child, SIGKILL);
    }
    do {
        CHECK(!kill(child, SIGCONT) && waitpid(child, &status, WUNTRACED) == child);
    } while (WIFSTOPPED(status));
    CHECK(status == 0 || status == SIGKILL);
}

static void churn(void)
{
    execute(open("/proc/self/exe", O_RDONLY));
}

static void memfd(void)
{
    int self = open("/proc/self/exe", O_RDONLY), copy = memfd_create("copy", 0);

    CHECK(sendfile(copy, self, NULL, 1 << 30) > 0);
    close(self);
    execute(copy);
}

/* A loop device, over a file or over memory, lives for a few requests. */
static void loop(void)
{
    int control = open("/dev/loop-control", O_RDWR), number = 1000 + getpid();
    int backing = below(2) ? new_file(0) : memfd_create("disk", 0);
    struct loop_config config = {.fd = backing, .info.lo_flags = LO_FLAGS_AUTOCLEAR};
    char path[32];

    snprintf(path, sizeof(path), "/dev/loop%d", number);
    CHECK(!ftruncate(backing, sizeof(data)) && ioctl(control, LOOP_CTL_ADD, number) == number);
    int device = open(path, O_RDWR | (below(2) ? O_DIRECT : 0));

    CHECK(!ioctl(device, LOOP_CONFIGURE, &config));
    close(backing);
    transfer(device);
    close(device);
    while (ioctl(control, LOOP_CTL_REMOVE, number) < 0) {
        CHECK(errno == EBUSY);
        usleep(10000);
    }
    close(control);
}

static const struct job {
    const char *name;
    void (*run)(void);
} jobs[] = {{"direct", direct}, {"buffered", buffered}, {"syncs", syncs},
            {"mapped", mapped}, {"io_uring", uring},    {"aio", aio},
            {"churn", churn},   {"memfd", memfd},       {"loop", loop}};
#define JOBS (sizeof(jobs) / sizeof(*jobs))

static struct progress {
    volatile sig_atomic_t enough;
    long rounds[JOBS];
} * progress;

static void on_term(int number)
{
    progress->enough = number;
}

static void work(size_t job, long rounds, char **folders, int count)
{
    srandom(getpid());
    for (; !progress->enough && progress->rounds[job] < rounds; progress->rounds[job]++) {
        CHECK(!chdir(folders[below(count)]));
        jobs[job].run();
        usleep(below(20000));
    }
    exit(0);
}

int main(int argc, char **argv)
{
    int status;

    if (argc < 3) { /* as execute() runs it */
        direct();
        return 0;
    }
    progress =
        mmap(NULL, sizeof(*progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(progress != MAP_FAILED);
    signal(SIGTERM, on_term);
    fputs("turmoil runs\n", stderr);
    for (size_t job = 0; job < JOBS; job++) {
        if (!fork())
            work(job, strtol(argv[1], NULL, 10), argv + 2, argc - 2);
    }
    while (wait(&status) > 0) {
        if (status)
            errx(1, "a job ended with the status %#x", status);
    }
    for (size_t job = 0; job < JOBS; job++)
        printf("%s %ld\n", jobs[job].name, progress->rounds[job]);
    return 0;
}
