/*
 * origins MODE PATH: does one kind of I/O from a function of its own, so that a test knows which
 * function every byte belongs to.
 */
#include <err.h>
#include <fcntl.h>
#include <liburing.h>
#include <linux/aio_abi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define KIB 1024L
#define MIB (1024 * KIB)
#define FRAME static __attribute__((noinline))
#define CHECK(condition) ((condition) ? (void)0 : err(1, "%s", #condition))

#define FOLIO (2 * MIB)
#define FOLIOS 8

static _Alignas(4096) char data[FOLIO];
static const char *path;

static int open_path(int flags)
{
    int fd = open(path, O_RDWR | O_CREAT | flags, 0644);

    CHECK(fd >= 0);
    return fd;
}

/* The two differ in what they write, so that the compiler cannot make them one. */
FRAME void write_first(int fd, long offset, long size)
{
    data[0] = 1;
    CHECK(pwrite(fd, data, size, offset) == size); /* the first writer */
}

FRAME void write_second(int fd, long offset, long size)
{
    data[0] = 2;
    CHECK(pwrite(fd, data, size, offset) == size); /* the second writer */
}

FRAME void commit(int fd)
{
    CHECK(!fsync(fd));
}

static void dirty(void)
{
    int fd = open_path(0);

    for (long i = 0; i < 8; i++)
        write_first(fd, i * MIB, MIB);
}

/* 6 MiB and 2 MiB, in ranges that merge into the same requests. */
static void alternate(void)
{
    int fd = open_path(0);

    for (long at = 0; at < 8 * MIB; at += 64 * KIB) {
        for (long piece = 0; piece < 48 * KIB; piece += 16 * KIB)
            write_first(fd, at + piece, 16 * KIB);
        write_second(fd, at + 48 * KIB, 16 * KIB);
    }
}

/* The first writer keeps what is still dirty; what was written out is the second one's. */
static void again(void)
{
    int fd = open_path(0);

    write_first(fd, 0, MIB);
    write_second(fd, 0, MIB);
    commit(fd);
    write_second(fd, 0, MIB);
    write_second(fd, MIB, MIB);
}

static void truncated(void)
{
    int fd = open_path(0);

    write_first(fd, 0, MIB);
    write_first(fd, MIB, MIB);
    CHECK(!ftruncate(fd, 0));
    write_second(fd, 0, MIB);
}

static void deleted(void)
{
    write_first(open_path(0), 0, MIB);
    CHECK(!unlink(path));
}

static void commits(void)
{
    int fd = open_path(0);

    for (long i = 0; i < 50; i++) {
        write_first(fd, i * 4 * KIB, 4 * KIB);
        commit(fd);
    }
}

FRAME void commit_even(int fd)
{
    commit(fd);
    data[0] = 1;
}

FRAME void commit_odd(int fd)
{
    commit(fd);
    data[0] = 2;
}

/* Every fsync has the same registers, and only its outer frames tell it from the last. */
static void commits_in_turn(void)
{
    int fd = open_path(0);

    for (long i = 0; i < 50; i++) {
        write_first(fd, i * 4 * KIB, 4 * KIB);
        (i % 2 ? commit_odd : commit_even)(fd);
    }
}

FRAME void make_folders(void)
{
    CHECK(!mkdir(path, 0755) && !chdir(path));
    for (int i = 0; i < 200; i++)
        CHECK(!mkdir("folder", 0755) && !chdir("folder"));
}

static char *map(int fd, int flags, long size)
{
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0);

    CHECK(memory != MAP_FAILED);
    return memory;
}

FRAME void store_mapped(void)
{
    volatile char *memory = map(open_path(0), MAP_SHARED, 4 * MIB);

    for (long at = 0; at < 4 * MIB; at += 4 * KIB)
        memory[at] = 1; /* the store */
}

FRAME void load_mapped(void)
{
    volatile char *memory = map(open_path(0), MAP_SHARED, 4 * MIB);

    CHECK(!madvise((char *)memory, 4 * MIB, MADV_RANDOM));
    for (long at = 0; at < 4 * MIB; at += 256 * KIB)
        (void)memory[at]; /* the load */
}

FRAME void read_scattered(void)
{
    int fd = open_path(0);

    CHECK(!posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM));
    for (long at = 0; at < 4 * MIB; at += 256 * KIB)
        CHECK(pread(fd, data, 4 * KIB, at) == 4 * KIB);
}

FRAME void read_through(void)
{
    int fd = open_path(0);

    while (read(fd, data, 4 * KIB) > 0)
        continue;
}

FRAME void read_direct(void)
{
    int fd = open_path(O_DIRECT);

    for (long i = 0; i < 20; i++)
        CHECK(pread(fd, data, 4 * KIB, i * 8 * KIB) == 4 * KIB);
}

#define SWAPPED_BYTES (24 * MIB)

FRAME void fill_memory(volatile char *memory)
{
    for (long at = 0; at < SWAPPED_BYTES; at += 4 * KIB)
        memory[at] = 1;
}

FRAME void bring_back(const volatile char *memory)
{
    for (long at = 0; at < SWAPPED_BYTES / 8; at += 4 * KIB)
        (void)memory[at];
}

/* For a cgroup that has less memory than this uses. */
static void swapped(void)
{
    char *memory = map(-1, MAP_PRIVATE | MAP_ANONYMOUS, SWAPPED_BYTES);

    fill_memory(memory);
    bring_back(memory);
}

FRAME void submit_entry(struct io_uring *ring, int fd, long offset, int writing, int flags)
{
    struct io_uring_sqe *entry = io_uring_get_sqe(ring);

    io_uring_prep_rw(writing ? IORING_OP_WRITE : IORING_OP_READ, entry, fd, data, 4 * KIB, offset);
    entry->flags = flags;
    CHECK(io_uring_submit(ring) == 1);
}

static void use_ring(int setup, int open_flags, int writing, int flags)
{
    int fd = open_path(open_flags);
    struct io_uring_cqe *done;
    struct io_uring ring;

    CHECK(!io_uring_queue_init(4, &ring, setup));
    for (long i = 0; i < 20; i++) {
        submit_entry(&ring, fd, i * 8 * KIB, writing, flags);
        CHECK(!io_uring_wait_cqe(&ring, &done) && done->res == 4 * KIB);
        io_uring_cqe_seen(&ring, done);
    }
}

static void ring_read(void)
{
    use_ring(0, O_DIRECT, 0, 0);
}

static void worker_read(void)
{
    use_ring(0, O_DIRECT, 0, IOSQE_ASYNC);
}

static void worker_write(void)
{
    use_ring(0, 0, 1, IOSQE_ASYNC);
}

static void polled_read(void)
{
    use_ring(IORING_SETUP_SQPOLL, O_DIRECT, 0, 0);
}

/* Ways to write through the page cache. */
static void by_pwrite(int fd, long offset, long size)
{
    CHECK(pwrite(fd, data, size, offset) == size);
}

static void by_write(int fd, long offset, long size)
{
    CHECK(lseek(fd, offset, SEEK_SET) == offset);
    for (long piece; size; size -= piece)
        CHECK((piece = write(fd, data, size < 64 * KIB ? size : 64 * KIB)) > 0);
}

static void by_pwritev(int fd, long offset, long size)
{
    struct iovec pieces[] = {{data, 100}, {data, size - 100}};

    CHECK(pwritev(fd, pieces, 2, offset) == size);
}

static void by_ring(int fd, long offset, long size)
{
    struct io_uring_cqe *done;
    struct io_uring ring;

    CHECK(!io_uring_queue_init(1, &ring, 0));
    io_uring_prep_write(io_uring_get_sqe(&ring), fd, data, size, offset);
    CHECK(io_uring_submit(&ring) == 1 && !io_uring_wait_cqe(&ring, &done) && done->res == size);
    io_uring_queue_exit(&ring);
}

static void by_aio(int fd, long offset, long size)
{
    static aio_context_t context;
    struct io_event done;
    struct iocb request = {.aio_lio_opcode = IOCB_CMD_PWRITE,
                           .aio_fildes = fd,
                           .aio_buf = (long)data,
                           .aio_nbytes = size,
                           .aio_offset = offset};

    CHECK(context || !syscall(SYS_io_setup, 1, &context));
    CHECK(syscall(SYS_io_submit, context, 1, (struct iocb *[]){&request}) == 1);
    CHECK(syscall(SYS_io_getevents, context, 1, 1, &done, NULL) == 1 && done.res == size);
}

static void by_splice(int fd, long offset, long size)
{
    int ends[2];

    CHECK(!pipe(ends));
    for (long piece; size; size -= piece) {
        CHECK((piece = write(ends[1], data, size < 32 * KIB ? size : 32 * KIB)) > 0);
        CHECK(splice(ends[0], NULL, fd, &offset, piece, 0) == piece);
    }
    CHECK(!close(ends[0]) && !close(ends[1]));
}

static void by_mapping(int fd, long offset, long size)
{
    volatile char *memory = map(fd, MAP_SHARED, FOLIOS * FOLIO);

    for (long at = offset; at < offset + size; at += 4 * KIB)
        memory[at] = 1;
    CHECK(!munmap((char *)memory, FOLIOS * FOLIO));
}

typedef void (*write_method)(int fd, long offset, long size);

/* The variable `name` picks one; pwrite by default. */
static write_method method_from(const char *name)
{
    static const struct {
        const char *name;
        write_method write;
    } methods[] = {{"write", by_write}, {"pwritev", by_pwritev}, {"io_uring", by_ring},
                   {"aio", by_aio},     {"splice", by_splice},   {"mmap", by_mapping}};
    const char *wanted = getenv(name);

    for (size_t i = 0; wanted && i < sizeof(methods) / sizeof(*methods); i++) {
        if (!strcmp(wanted, methods[i].name))
            return methods[i].write;
    }
    return by_pwrite;
}

/* Leaves clean folios that are as large as this kernel makes them. */
FRAME void lay_out(void)
{
    int fd = open_path(0);

    for (long i = 0; i < FOLIOS; i++)
        by_pwrite(fd, i * FOLIO, FOLIO);
    commit(fd);
}

FRAME void write_heads(void)
{
    int fd = open_path(0);

    for (long i = 0; i < FOLIOS; i++)
        method_from("HEADS")(fd, i * FOLIO, 4 * KIB);
    CHECK(!close(fd));
}

FRAME void write_tails(void)
{
    int fd = open_path(0);

    for (long i = 0; i < FOLIOS; i++)
        method_from("TAILS")(fd, i * FOLIO + 4 * KIB, FOLIO - 4 * KIB);
    CHECK(!close(fd));
}

static void overwrite(void)
{
    write_heads();
    write_tails();
    commit(open_path(0));
}

/* The second writer covers the first one's block in one round, and has it alone in the next. */
static void overlap(void)
{
    int fd = open_path(0);

    write_first(fd, 8 * KIB, 4 * KIB);
    write_second(fd, 0, 64 * KIB);
    commit(fd);
    write_second(fd, MIB, 4 * KIB);
    write_second(fd, 8 * KIB, 4 * KIB);
    commit(fd);
}

/* Each 4 KiB is split one to three. */
static void share_pages(void)
{
    int fd = open_path(0);

    for (long at = 0; at < 256 * KIB; at += 4 * KIB) {
        write_first(fd, at, KIB);
        write_second(fd, at + KIB, 3 * KIB);
    }
    commit(fd);
}

/* Of each 128 KiB, this process writes the first quarter and a child writes the rest. */
static void share_extents(void)
{
    int fd = open_path(0), status;

    for (long at = 0; at < 4 * MIB; at += 128 * KIB)
        write_first(fd, at, 32 * KIB);
    if (!fork()) {
        for (long at = 0; at < 4 * MIB; at += 128 * KIB)
            write_second(fd, at + 32 * KIB, 96 * KIB);
        _exit(0);
    }
    CHECK(wait(&status) > 0 && !status);
    commit(fd);
}

/* FILES files of 1 KiB, in the folder PATH. */
FRAME void small_files(void)
{
    CHECK(!mkdir(path, 0755) && !chdir(path));
    for (long i = strtol(getenv("FILES") ?: "500", NULL, 10); i--;) {
        char name[32];

        snprintf(name, sizeof(name), "%ld", i);
        int fd = creat(name, 0644);

        CHECK(write(fd, data, KIB) == KIB && !close(fd));
    }
}

static void shortened(void)
{
    int fd = open_path(0);

    write_first(fd, 0, FOLIO);
    CHECK(!ftruncate(fd, 64 * KIB));
}

int main(int argc, char **argv)
{
    /* clang-format off */
#define MODE(name) {#name, name}
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {
        MODE(dirty), MODE(alternate), MODE(again), MODE(truncated), MODE(deleted), MODE(commits),
        MODE(make_folders), MODE(store_mapped), MODE(load_mapped), MODE(read_scattered),
        MODE(read_through), MODE(read_direct), MODE(swapped), MODE(ring_read), MODE(worker_read),
        MODE(worker_write), MODE(polled_read), MODE(lay_out), MODE(write_heads), MODE(write_tails),
        MODE(overwrite), MODE(overlap), MODE(share_pages), MODE(share_extents), MODE(small_files),
        MODE(shortened), MODE(commits_in_turn),
    };
    /* clang-format on */

    for (size_t i = 0; argc == 3 && i < sizeof(modes) / sizeof(*modes); i++) {
        if (!strcmp(argv[1], modes[i].name)) {
            path = argv[2];
            memset(data, 'x', sizeof(data));
            modes[i].run();
            return 0;
        }
    }
    errx(2, "usage: origins MODE PATH");
}
