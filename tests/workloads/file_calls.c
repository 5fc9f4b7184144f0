/*
 * file_calls SCENARIO DIRECTORY
 * Makes a known set of file calls in a directory. Each scenario is a function below.
 */
#include <linux/aio_abi.h>
#include <pthread.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "file_calls.h"

#define NOINLINE __attribute__((noinline))

static char *program;

static void every_call(void)
{
    struct iovec halves[] = {{buffer, 100}, {buffer, 200}};
    int fd = create("a", 0), copy = create("b", 0), pair[2], pipes[2];
    struct statx extended;
    struct stat status;
    off_t from = 10, to = 5000;

    for (int i = 0; i < 10; i++)
        must(write(fd, buffer, 1000)); /* the plain write */
    must(pwrite(fd, buffer, 500, 20000));
    must(writev(fd, halves, 2));
    must(pwritev(fd, halves, 2, 30000));
    must(pwritev2(fd, halves, 2, -1, RWF_DSYNC));
    must(lseek(fd, 100, SEEK_SET));
    must(read(fd, buffer, 50));
    must(pread(fd, buffer, 1000, 30000));
    must(readv(fd, halves, 2));
    must(preadv(fd, halves, 2, 7));
    must(preadv2(fd, halves, 2, -1, 0));
    if (pread(fd, buffer, 1, -5) >= 0 || open("missing", O_RDONLY) >= 0)
        exit(1);
    must(fsync(fd));
    must(fdatasync(fd));
    must(sync_file_range(fd, PAGE, PAGE, SYNC_FILE_RANGE_WRITE));
    must(ftruncate(fd, 40000));
    must(truncate("./a", 50000));
    must(fallocate(fd, 0, PAGE, 2 * PAGE));
    must(fstat(fd, &status));
    must(stat("a", &status));
    must(statx(AT_FDCWD, "a", 0, STATX_SIZE, &extended));
    must(mmap(NULL, 2 * PAGE, PROT_READ, MAP_SHARED, fd, PAGE));
    must(sendfile(copy, fd, &from, 700));
    must(copy_file_range(fd, &from, copy, &to, 800, 0));

    must(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
    must(pipe(pipes));
    must(write(pair[0], buffer, 11111));
    must(read(pair[1], buffer, 11111));
    must(write(pipes[1], buffer, 11111));
    must(read(pipes[0], buffer, 11111));
    must(sendfile(pair[0], fd, &from, 900));
    must(close(fd));
    must(close(copy));
    must(rename("b", "c"));
    must(unlink("c"));
}

/* Each write has a size of its own, by which a test finds it. */
static void paths(void)
{
    int fd = create("first", 0), other = create("second", 0), twin = (int)must(dup(fd));
    char number[16];

    must(write(twin, buffer, 1));
    must(dup2(other, twin));
    must(write(twin, buffer, 2));
    if (!must(fork()))
        exit(must(write(fd, buffer, 3)) != 3);
    must(wait(NULL));
    must(rename("first", "renamed"));
    must(write(fd, buffer, 4));
    must(mkdir("folder", 0755));
    int inner = create("folder/inner", 0);

    must(write(inner, buffer, 5));
    must(rename("folder", "moved"));
    must(write(inner, buffer, 6));
    for (int i = 0; i < 50; i++) {
        snprintf(number, sizeof(number), "brief%d", i);
        int brief = create(number, 0);

        must(write(brief, buffer, 100 + i));
        must(close(brief));
        must(unlink(number));
    }
    must(unlinkat((int)must(open("moved", O_PATH)), "../second", 0));
    must(dup2(fd, 99));
    must(execl(program, program, "after-exec", ".", NULL));
}

static void after_exec(void)
{
    must(write(99, buffer, 7));
}

/* Opens its file, and writes one byte to it for each byte of its input. */
static void running(void)
{
    int fd = create("held", 0);

    must(write(STDOUT_FILENO, "open\n", 5));
    while (must(read(STDIN_FILENO, buffer, 1)))
        must(write(fd, buffer, 1));
}

static void patterns(void)
{
    static const int scattered[] = {7, 1, 12, 3, 15, 0, 9, 4, 14, 2};
    const char *names[] = {"sequential", "strided", "random", "twice"};
    int fds[4];

    for (int i = 0; i < 4; i++)
        must(ftruncate(fds[i] = create(names[i], 0), 16 * 65536L));
    for (long i = 0; i < 10; i++) {
        must(read(fds[0], buffer, 1000));
        must(pread(fds[1], buffer, PAGE, i * 65536));
        must(pread(fds[2], buffer, PAGE, scattered[i] * 65536L + 1));
        must(pwrite(fds[3], buffer, 2 * PAGE, i % 5 * 2 * PAGE));
    }
}

static void *write_many_files(void *number)
{
    char name[32];

    for (int i = 0; i < 500; i++) {
        snprintf(name, sizeof(name), "many-%ld-%d", (long)number, i);
        int fd = create(name, 0);

        for (int j = 0; j < 20; j++)
            must(write(fd, buffer, 10));
        must(close(fd));
        if (i % 100 == 0)
            usleep(150000); /* so that the run outlasts an interval of totals */
    }
    return NULL;
}

static void many(void)
{
    pthread_t threads[4];

    for (long i = 0; i < 4; i++)
        must(-pthread_create(&threads[i], NULL, write_many_files, (void *)i));
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

/* The scenarios from here on that read expect an uncached file named "data". */
static void direct(void)
{
    int fd = (int)must(open("data", O_RDONLY | O_DIRECT));

    for (long i = 0; i < 20; i++)
        must(pread(fd, buffer, PAGE, i * 3 * PAGE)); /* the direct read */
}

static NOINLINE void read_cold(int fd)
{
    for (long i = 0; i < 10; i++)
        must(pread(fd, buffer, PAGE, i * 8 * PAGE)); /* the cold read */
}

static NOINLINE void read_warm(int fd)
{
    for (long i = 0; i < 30; i++)
        must(pread(fd, buffer, PAGE, i % 10 * 8 * PAGE)); /* the warm read */
}

static void cache(void)
{
    int fd = (int)must(open("data", O_RDONLY));

    must(-posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM));
    read_cold(fd);
    read_warm(fd);
}

static void first_page(void)
{
    must(read((int)must(open("data", O_RDONLY)), buffer, PAGE));
}

/* Backwards, since some kernels write the last page again whenever a file grows. */
static NOINLINE void write_records(int fd)
{
    for (int i = 0; i < 20; i++) {
        must(pwrite(fd, buffer, 100, (20L - i) * PAGE)); /* the small write */
        must(fsync(fd));                                 /* the sync of each */
    }
}

static NOINLINE void write_bulk(int fd)
{
    for (int i = 0; i < 16; i++)
        must(write(fd, buffer, 16 * PAGE)); /* the bulk write */
    must(fsync(fd));
}

static void amplify(void)
{
    write_records(create("log", 0));
    write_bulk(create("bulk", 0));
}

static void aio(void)
{
    int fd = (int)must(open("data", O_RDWR | O_DIRECT));
    struct iovec pages[] = {{buffer, PAGE}, {buffer + PAGE, PAGE}};
    struct iocb blocks[11], *list[11];
    struct io_event events[11];
    aio_context_t context = 0;

    must(syscall(SYS_io_setup, 16, &context));
    for (long i = 0; i < 11; i++) {
        list[i] = &blocks[i];
        blocks[i] = (struct iocb){.aio_lio_opcode = i < 5 ? IOCB_CMD_PREAD : IOCB_CMD_PWRITE,
                                  .aio_fildes = fd,
                                  .aio_buf = (__u64)buffer,
                                  .aio_nbytes = PAGE,
                                  .aio_offset = i * 4 * PAGE};
    }
    blocks[7].aio_lio_opcode = IOCB_CMD_PREADV;
    blocks[7].aio_buf = (__u64)pages;
    blocks[7].aio_nbytes = 2;
    blocks[8] = (struct iocb){.aio_lio_opcode = IOCB_CMD_FSYNC, .aio_fildes = fd};
    blocks[9].aio_reserved2 = 1; /* refused, so that the last one is never submitted */
    if (must(syscall(SYS_io_submit, context, 11, list)) != 9) /* the submission */
        exit(1);
    for (long left = 9; left;)
        left -= must(syscall(SYS_io_getevents, context, 1, 11, events, NULL));
}

static void uring(void)
{
    struct iovec pages[] = {{buffer, PAGE}, {buffer + PAGE, PAGE}};
    __u64 data = (__u64)buffer;
    struct statx status;
    int pipes[2];

    if (!open_ring())
        exit(77);
    int fd = (int)must(
        OPERATE(OPENAT, .fd = AT_FDCWD, .addr = (__u64) "data", .open_flags = O_RDWR | O_DIRECT));

    for (long i = 0; i < 5; i++)
        must(OPERATE(READ, .fd = fd, .addr = data, .len = PAGE, .off = i * 4 * PAGE));
    must(OPERATE(READV, .fd = fd, .addr = (__u64)pages, .len = 2, .off = 40 * PAGE));
    must(OPERATE(WRITE, .flags = IOSQE_ASYNC, .fd = fd, .addr = data, .len = PAGE, .off = PAGE));
    must(syscall(SYS_io_uring_register, ring.fd, IORING_REGISTER_FILES, &fd, 1));
    must(OPERATE(WRITE, .flags = IOSQE_FIXED_FILE, .addr = data, .len = 3 * PAGE, .off = 8 * PAGE));
    if (ring.params.features & IORING_FEAT_CQE_SKIP)
        must(OPERATE(READ, .flags = IOSQE_FIXED_FILE | IOSQE_CQE_SKIP_SUCCESS, .addr = data));
    must(OPERATE(FSYNC, .fd = fd));
    must(OPERATE(FALLOCATE, .fd = fd, .off = PAGE, .addr = 5 * PAGE));
    must(pipe(pipes));
    must(OPERATE(WRITE, .fd = pipes[1], .addr = data, .len = 11111, .off = -1));
    must(OPERATE(CLOSE, .fd = fd));
    must(OPERATE(STATX, .fd = AT_FDCWD, .addr = (__u64) "data", .off = (__u64)&status));
    must(OPERATE(RENAMEAT, .fd = AT_FDCWD, .addr = (__u64) "data", .len = AT_FDCWD,
                 .addr2 = (__u64) "gone"));
    must(OPERATE(UNLINKAT, .fd = AT_FDCWD, .addr = (__u64) "gone"));
}

/* Call 3 is read in the 32-bit table, and close in the 64-bit one. */
static void foreign(void)
{
#ifdef __x86_64__
    long fd = create("foreign", 0), result = 3;

    __asm__ volatile("int $0x80" : "+a"(result) : "b"(fd), "c"(0), "d"(0), "D"(fd) : "memory");
    must(write((int)fd, buffer, 1));
#else
    exit(77);
#endif
}

static void odd_names(void)
{
    const char *names[] = {"quo\"te'\\s", "<angle>&amp;]]>", "con\ttrol\n\001\177", "latin\351\377",
                           "\303\251\357\277\276"};

    for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
        must(write(create(names[i], 0), buffer, i + 1));
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"every-call", every_call},
        {"paths", paths},
        {"after-exec", after_exec},
        {"running", running},
        {"patterns", patterns},
        {"many", many},
        {"direct", direct},
        {"cache", cache},
        {"first-page", first_page},
        {"amplify", amplify},
        {"aio", aio},
        {"uring", uring},
        {"foreign", foreign},
        {"odd-names", odd_names},
    };

    program = argv[0];
    return run_scenario(scenarios, sizeof(scenarios) / sizeof(*scenarios), argc, argv);
}
