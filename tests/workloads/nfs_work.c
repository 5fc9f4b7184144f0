/* nfs_work ACTION...: known work in the current folder. Tests find its lines by comment. */
#include <err.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define STEP __attribute__((noinline))
#define BLOCK 65536
#define BLOCKS 16
#define PAGE 4096

static char block[BLOCK] __attribute__((aligned(PAGE)));

static long must(long result, const char *what)
{
    if (result < 0)
        err(1, "%s", what);
    return result;
}

static int create(const char *name, int flags)
{
    return must(open(name, O_RDWR | O_CREAT | flags, 0644), name); /* the open */
}

static STEP void bypass_cache(void)
{
    int fd = create("direct", O_DIRECT);

    for (off_t i = 0; i < BLOCKS; i++)
        must(pwrite(fd, block, BLOCK, i * BLOCK), "write"); /* the direct write */
    for (off_t i = 0; i < BLOCKS; i++)
        must(pread(fd, block, BLOCK, i * BLOCK), "read"); /* the direct read */

    struct iocb request = {.aio_fildes = fd, .aio_buf = (long)block, .aio_nbytes = BLOCK};
    aio_context_t context = 0;
    struct io_event event;

    must(syscall(SYS_io_setup, 1, &context), "io_setup");
    must(syscall(SYS_io_submit, context, 1, &(struct iocb *){&request}), "aio"); /* the AIO */
    must(syscall(SYS_io_getevents, context, 1, 1, &event, NULL), "io_getevents");
    must(close(fd), "close");
}

/* Two lines take turns, and a kernel thread writes their data out. */
static STEP void leave_to_flusher(void)
{
    int fd = create("flushed", 0);

    for (int i = 0; i < BLOCKS; i++) {
        must(write(fd, block, BLOCK), "one");       /* the long turn */
        must(write(fd, block, BLOCK / 4), "other"); /* the short turn */
    }
    must(syncfs(fd), "syncfs");
    must(close(fd), "close");
}

/* Readahead has made the folios, which may then be larger than a write. */
static STEP void rewrite(void)
{
    int fd = create("rewritten", 0);

    while (must(read(fd, block, BLOCK), "read")) /* the long read */
        continue;
    for (off_t at = 0; at < BLOCKS * BLOCK; at += 2 * PAGE) {
        must(pwrite(fd, block, PAGE, at), "even");       /* the even pages */
        must(pwrite(fd, block, PAGE, at + PAGE), "odd"); /* the odd pages */
    }
    must(close(fd), "close");
}

static STEP void write_and_close(void)
{
    int fd = create("closed", 0);

    for (int i = 0; i < 2 * BLOCKS; i++)
        must(write(fd, block, BLOCK), "write");
    must(close(fd), "close"); /* the flushing close */
}

static STEP void lock(void)
{
    int fd = create("locked", 0);

    must(fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}), "lock"); /* the lock */
    must(fcntl(fd, F_SETLK, &(struct flock){.l_type = F_UNLCK}), "unlock");
    must(close(fd), "close");
}

/* The inner close has nothing to tell the server. */
static STEP void open_twice(void)
{
    int outer = create("twice", 0);

    for (int i = 0; i < BLOCKS; i++) {
        must(close(must(open("twice", O_RDONLY), "twice")), "close");
        nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL); /* the nap */
    }
    must(close(outer), "close"); /* the outer close */
}

static void cause_outage(void)
{
    if (system("$OUTAGE"))
        errx(1, "no outage");
}

static STEP void write_after_outage(void)
{
    int fd = create("survivor", 0);

    cause_outage();
    for (int i = 0; i < BLOCKS; i++) {
        must(write(fd, block, BLOCK), "one");       /* the first survivor */
        must(write(fd, block, BLOCK / 4), "other"); /* the second survivor */
    }
    must(close(fd), "close");
}

static STEP void read_steadily(void)
{
    int fd = create("steady", O_DIRECT);

    must(pwrite(fd, block, PAGE, 0), "write");
    for (int i = 0; i < 2 * BLOCKS; i++)
        must(pread(fd, block, PAGE, 0), "read");
    cause_outage();
    for (int i = 0; i < 2 * BLOCKS; i++)
        must(pread(fd, block, PAGE, 0), "read"); /* the held read */
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } actions[] = {{"direct", bypass_cache},
                   {"flusher", leave_to_flusher},
                   {"rewrite", rewrite},
                   {"close", write_and_close},
                   {"lock", lock},
                   {"twice", open_twice},
                   {"steady", read_steadily},
                   {"survive", write_after_outage}};

    memset(block, 1, BLOCK); /* or NFS would send each of its pages apart */
    for (int i = 1; i < argc; i++) {
        size_t known = 0, count = sizeof(actions) / sizeof(*actions);

        while (known < count && strcmp(argv[i], actions[known].name) != 0)
            known++;
        if (known == count)
            errx(2, "unknown action %s", argv[i]);
        actions[known].run();
    }
    return 0;
}
