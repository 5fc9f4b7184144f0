/*
 * Bad habits of I/O, each with a corrected twin that does the same work:
 *     habits HABIT bad|good FILE
 */
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096L
#define MIB (1L << 20)
#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

static char buffer[MIB] __attribute__((aligned(PAGE)));
static const char *path;
static int good;

static int open_with(int flags)
{
    int fd = open(path, flags, 0600);

    CHECK(fd >= 0);
    return fd;
}

/* By the thread's own clock, so that a loaded machine does not shorten the work. */
static void compute(long ms)
{
    struct timespec now;
    long end = 0;

    for (long at = 0; !end || at < end; end = end ? end : at + ms * 1000000) {
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
        at = now.tv_sec * 1000000000 + now.tv_nsec;
    }
}

static void turns(void)
{
    int fd = open_with(O_RDONLY | O_DIRECT);
    aio_context_t aio = 0;
    struct io_event event;

    CHECK(!syscall(SYS_io_setup, 1, &aio));
    for (long i = 0; i < 12; i++) {
        struct iocb read = {.aio_fildes = fd, .aio_buf = (long)buffer, .aio_nbytes = 16 * PAGE};
        struct iocb *list[] = {&read};

        read.aio_offset = i * 16 * PAGE;
        CHECK(syscall(SYS_io_submit, aio, 1, list) == 1); /* takes turns */
        compute(good ? 20 : 0);
        CHECK(syscall(SYS_io_getevents, aio, 1, 1, &event, NULL) == 1);
        compute(good ? 0 : 20);
    }
}

static void lookups(void)
{
    int fd = open_with(O_RDONLY);

    for (long i = 0; good && i < 20; i++)
        CHECK(!posix_fadvise(fd, (i + 1) * 64 * PAGE, PAGE, POSIX_FADV_WILLNEED));
    usleep(200000); /* its other work */
    for (long i = 0; i < 20; i++)
        CHECK(pread(fd, buffer, PAGE, (i + 1) * 64 * PAGE) == PAGE); /* misses the cache */
}

static void checkpoint(void)
{
    int fd = open_with(O_WRONLY);

    for (long i = 0; i < 8; i++) {
        CHECK(write(fd, buffer, MIB) == MIB);
        CHECK(!good || !sync_file_range(fd, i * MIB, MIB, SYNC_FILE_RANGE_WRITE));
        usleep(100000); /* makes the next part */
    }
    CHECK(!fdatasync(fd)); /* sends the burst */
}

static void commits(void)
{
    int fd = open_with(O_WRONLY);

    for (long i = 1; i <= 40; i++) {
        CHECK(write(fd, buffer, PAGE) == PAGE);
        if (!good || i == 40)
            CHECK(!fdatasync(fd)); /* commits one */
    }
}

static void synced(void)
{
    int fd = open_with(O_WRONLY | O_DSYNC);
    long size = good ? 40 * PAGE : PAGE;

    for (long done = 0; done < 40 * PAGE; done += size)
        CHECK(write(fd, buffer, size) == size); /* syncs by its flag */
}

static void crumbs(void)
{
    int fd = open_with(O_WRONLY | O_TRUNC);
    long size = good ? MIB : 8;

    for (long done = 0; done < 2 * MIB; done += size)
        CHECK(write(fd, buffer, size) == size); /* writes a crumb */
}

static void sips(void)
{
    int fd = open_with(O_RDONLY | O_DIRECT);
    long size = good ? MIB : PAGE;

    for (long done = 0; done < MIB; done += size)
        CHECK(read(fd, buffer, size) == size); /* takes a sip */
}

static void updates(void)
{
    int fd = open_with(O_WRONLY);

    for (long i = 0; i < 24; i++)
        CHECK(pwrite(fd, buffer, PAGE, i * 8 * PAGE + !good * 100) == PAGE); /* straddles pages */
}

/* Reading a few pages in a row makes the kernel expect more. */
static void records(void)
{
    int fd = open_with(O_RDONLY);

    CHECK(!good || !posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM));
    for (long i = 0; i < 8; i++) {
        for (long page = 0; page < 4; page++)
            CHECK(pread(fd, buffer, PAGE, i * MIB + page * PAGE) == PAGE); /* reads a record */
    }
}

static void passes(void)
{
    int fd = open_with(O_RDONLY | O_DIRECT);

    for (long i = 0; i < (good ? 1 : 10); i++)
        CHECK(pread(fd, buffer, MIB / 4, 0) == MIB / 4); /* reads it again */
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } habits[] = {
        {"turns", turns},     {"lookups", lookups}, {"checkpoint", checkpoint},
        {"commits", commits}, {"synced", synced},   {"crumbs", crumbs},
        {"sips", sips},       {"updates", updates}, {"records", records},
        {"passes", passes},
    };

    for (size_t i = 0; argc == 4 && i < sizeof(habits) / sizeof(*habits); i++) {
        if (!strcmp(argv[1], habits[i].name)) {
            good = !strcmp(argv[2], "good");
            path = argv[3];
            habits[i].run();
            return 0;
        }
    }
    fprintf(stderr, "usage: %s HABIT bad|good FILE\n", argv[0]);
    return 2;
}
