/*
 * call_variants SCENARIO DIRECTORY
 * File calls whose kind, file or offset is not what their name and descriptor suggest.
 */
#include <linux/aio_abi.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "file_calls.h"

#define MAPPINGS 300   /* enough for a tree three levels deep */
#define NO_APPEND 0x20 /* RWF_NOAPPEND, from Linux 6.9 */
#define PEER_DELAY_US 300000

static void syncs(void)
{
    int fd = create("ranged", 0), mapped = create("mapped", 0);
    char *pages[MAPPINGS];

    for (long i = 0; i < 5; i++) {
        must(write(fd, buffer, PAGE));
        must(sync_file_range(fd, i * PAGE, PAGE, SYNC_FILE_RANGE_WRITE));
    }
    must(sync_file_range(fd, 0, 5 * PAGE, SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER));
    must(ftruncate(mapped, (MAPPINGS + 2) * PAGE));
    for (long i = 0; i < MAPPINGS; i++)
        pages[i] = mmap(NULL, 2 * PAGE, PROT_WRITE, MAP_SHARED, mapped, (i + 1) * PAGE);
    must(close(mapped));
    pages[0][PAGE] = 1;
    must(msync(pages[0] + PAGE, PAGE, MS_ASYNC));
    for (int i = 0; i < MAPPINGS; i++)
        must(msync(pages[i] + PAGE, PAGE, MS_SYNC));
    must(msync(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), PAGE, MS_SYNC));
}

static void uring_syncs(void)
{
    int fd = create("ranged", 0);

    if (!open_ring())
        exit(77);
    must(OPERATE(WRITE, .fd = fd, .addr = (__u64)buffer, .len = PAGE));
    must(OPERATE(SYNC_FILE_RANGE, .fd = fd, .sync_range_flags = SYNC_FILE_RANGE_WRITE));
    must(OPERATE(SYNC_FILE_RANGE, .fd = fd, .sync_range_flags = SYNC_FILE_RANGE_WAIT_AFTER));
    must(OPERATE(WRITE, .fd = fd, .addr = (__u64)buffer, .len = PAGE, .rw_flags = RWF_DSYNC));
}

/* A write's bytes all hold its size, which no other write has. */
static struct iovec *marked(size_t size)
{
    static struct iovec vectors[128];

    vectors[size] = (struct iovec){memset(buffer + size * 128, (int)size, size), size};
    return &vectors[size];
}

static void print_place(int fd, long size, const char *by)
{
    char data[PAGE];

    if (size > 0)
        printf("%ld %td %s\n", size,
               (char *)memchr(data, (int)size, must(pread(fd, data, PAGE, 0))) - data, by);
}

static struct iocb aio_write(int fd, size_t size, int flags)
{
    return (struct iocb){.aio_lio_opcode = IOCB_CMD_PWRITE,
                         .aio_fildes = fd,
                         .aio_buf = (__u64)marked(size)->iov_base,
                         .aio_nbytes = size,
                         .aio_offset = 3,
                         .aio_rw_flags = flags};
}

static aio_context_t submit(struct iocb *blocks, long count)
{
    aio_context_t context = 0;
    struct iocb *list[8];

    must(syscall(SYS_io_setup, 8, &context));
    for (long i = 0; i < count; i++)
        list[i] = &blocks[i];
    must(syscall(SYS_io_submit, context, count, list));
    return context;
}

#define RING_WRITE(size, ...) OPERATE(WRITEV, .addr = (__u64)marked(size), .len = 1, __VA_ARGS__)

static void appends(void)
{
    int plain = create("log", 0), log = create("log", O_APPEND);
    struct iocb blocks[] = {aio_write(log, 20, 0), aio_write(plain, 21, RWF_APPEND),
                            aio_write(log, 22, 0)};
    bool overrides = pwritev2(create("../probe", O_APPEND), marked(1), 1, 0, NO_APPEND) > 0;
    struct io_event events[3];

    print_place(log, writev(log, marked(10), 1), "call");
    print_place(log, pwritev(log, marked(11), 1, 3), "call");
    print_place(log, pwritev2(plain, marked(12), 1, 3, RWF_APPEND), "call");
    print_place(log, pwritev2(plain, marked(13), 1, -1, RWF_APPEND), "call");
    if (overrides)
        print_place(log, pwritev2(log, marked(14), 1, 3, NO_APPEND), "call");
    must(syscall(SYS_io_getevents, submit(blocks, 3), 3, 3, events, NULL));
    for (int i = 0; i < 3; i++)
        print_place(log, events[i].res, "aio");
    if (!open_ring())
        return;
    must(syscall(SYS_io_uring_register, ring.fd, IORING_REGISTER_FILES, &log, 1));
    print_place(log, RING_WRITE(30, .fd = log, .off = 3), "io_uring");
    print_place(log, RING_WRITE(31, .fd = plain, .off = 3, .rw_flags = RWF_APPEND), "io_uring");
    print_place(log, RING_WRITE(32, .flags = IOSQE_FIXED_FILE, .off = 3), "io_uring");
    print_place(log, RING_WRITE(33, .fd = plain, .off = -1), "io_uring");
    if (overrides)
        print_place(log, RING_WRITE(34, .fd = log, .off = 5, .rw_flags = NO_APPEND), "io_uring");
}

/* Two processes append their pids. A write that syncs sleeps, which lets the other one in. */
static void racing_appends(void)
{
    int shared = create("shared", O_APPEND), placed = create("placed", O_APPEND | O_DSYNC);
    pid_t pid = getpid();

    must(write(shared, &pid, sizeof(pid)));
    must(pwrite(placed, &pid, sizeof(pid), 0));
    pid_t child = (pid_t)must(fork());
    int own = create("own", O_APPEND | O_DSYNC);

    pid = getpid();
    for (int i = 0; i < 100; i++)
        must(pwrite(placed, &pid, sizeof(pid), 0));
    for (int i = 0; i < 100; i++) {
        must(write(shared, &pid, sizeof(pid)));
        must(write(own, &pid, sizeof(pid)));
    }
    if (child)
        must(wait(NULL));
}

static int nameless(long bytes)
{
    int fd = (int)must(open(".", O_TMPFILE | O_RDWR, 0644));

    must(write(fd, buffer, bytes));
    return fd;
}

static void temporary(void)
{
    char path[64];

    must(close(nameless(8))); /* never linked; the next may get its inode number */
    int fd = nameless(1);

    must(linkat(fd, "", AT_FDCWD, "by-descriptor", AT_EMPTY_PATH));
    must(write(fd, buffer, 2));
    snprintf(path, sizeof(path), "/proc/self/fd/%d", nameless(4));
    must(linkat(AT_FDCWD, path, AT_FDCWD, "left-open", AT_SYMLINK_FOLLOW));

    fd = create("first-name", 0);
    must(link("first-name", "second-name"));
    must(write(fd, buffer, 16));
    must(unlink("first-name"));
    must(write(fd, buffer, 32));
}

static void direct_descriptors(void)
{
    const char *names[] = {"linked0", "linked1"};
    int slots[] = {-1, -1};

    if (!open_ring() || !(ring.params.features & IORING_FEAT_LINKED_FILE))
        exit(77);
    must(syscall(SYS_io_uring_register, ring.fd, IORING_REGISTER_FILES, slots, 2));
    must(OPERATE(OPENAT, .fd = AT_FDCWD, .addr = (__u64) "alone", .open_flags = O_CREAT,
                 .file_index = 2));
    must(OPERATE(CLOSE, .file_index = 2));
    for (int i = 0; i < 2; i++) {
        struct io_uring_sqe chain[] = {
            ENTRY(OPENAT, .flags = IOSQE_IO_LINK, .fd = AT_FDCWD, .addr = (__u64)names[i],
                  .open_flags = O_CREAT | O_WRONLY, .file_index = 1),
            ENTRY(WRITE, .flags = IOSQE_IO_LINK | IOSQE_FIXED_FILE, .addr = (__u64)buffer,
                  .len = 9),
            ENTRY(CLOSE, .file_index = 1),
        };

        must(operate(chain, 3, 3));
    }
}

/* Reads of a file of 100 bytes, which are never reaped or whose success would not be told. */
static void unseen_ends(void)
{
    int fd = create("short", 0);
    struct iocb block = {.aio_fildes = fd, .aio_buf = (__u64)buffer, .aio_nbytes = PAGE};

    must(write(fd, buffer, 100));
    submit(&block, 1);
    if (!open_ring() || !(ring.params.features & IORING_FEAT_CQE_SKIP))
        exit(77);
    struct io_uring_sqe entry =
        ENTRY(READ, .flags = IOSQE_CQE_SKIP_SUCCESS, .fd = fd, .addr = (__u64)buffer, .len = 60);

    operate(&entry, 1, 0);
    entry.fd = (int)must(open("short", O_WRONLY));
    operate(&entry, 1, 1);
}

/* A child that waits, and then writes a page to `fd` or reads all that comes from it. */
static void start_slow_peer(int fd, int other, bool writes)
{
    if (must(fork())) {
        must(close(fd));
        return;
    }
    must(close(other));
    usleep(PEER_DELAY_US);
    while (writes ? write(fd, buffer, PAGE) < 0 : read(fd, buffer, sizeof(buffer)) > 0)
        continue;
    _exit(0);
}

static void copies(void)
{
    int fd = create("fast", 0), ends[2];

    must(pipe(ends));
    start_slow_peer(ends[1], ends[0], true);
    must(splice(ends[0], NULL, fd, NULL, PAGE, 0));
    must(write(fd, buffer, sizeof(buffer)));

    must(pipe(ends));
    must(write(ends[1], buffer, fcntl(ends[1], F_GETPIPE_SZ)));
    start_slow_peer(ends[0], ends[1], false);
    must(splice(fd, &(off_t){0}, ends[1], NULL, PAGE, 0));

    must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    start_slow_peer(ends[0], ends[1], false);
    must(sendfile(ends[1], fd, &(off_t){0}, sizeof(buffer)));
    must(close(fd));
}

/* Both copy the file "from" to "to", which may be symbolic links. */
static void send_file(void)
{
    int from = (int)must(open("from", O_RDONLY)), to = create("to", getenv("SYNC") ? O_DSYNC : 0);

    while (must(sendfile(to, from, NULL, 1 << 30)))
        continue;
}

static void copy_range(void)
{
    int from = (int)must(open("from", O_RDONLY)), to = create("to", 0);

    while (must(copy_file_range(from, NULL, to, NULL, 1 << 30, 0)))
        continue;
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"syncs", syncs},
        {"uring-syncs", uring_syncs},
        {"appends", appends},
        {"racing-appends", racing_appends},
        {"tmpfile", temporary},
        {"direct-descriptors", direct_descriptors},
        {"unseen-ends", unseen_ends},
        {"copies", copies},
        {"sendfile", send_file},
        {"copy-range", copy_range},
    };

    return run_scenario(scenarios, sizeof(scenarios) / sizeof(*scenarios), argc, argv);
}
