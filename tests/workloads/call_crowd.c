/*
 * call_crowd FILE
 * 3,000 threads, all alive at once, write 1 byte each, twice. Then 1,000 AIO reads of 2 bytes are
 * pending at once, twice; the second lot is never reaped.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#define THREADS 3000
#define READS 1000

static pthread_barrier_t all_alive;
static int fd;

static void *write_twice(void *unused)
{
    for (int i = 0; i < 2; i++) {
        if (write(fd, "x", 1) != 1)
            err(1, "write");
        pthread_barrier_wait(&all_alive);
    }
    return unused;
}

static void write_from_threads(void)
{
    static pthread_t threads[THREADS];
    pthread_attr_t small;

    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 17);
    pthread_barrier_init(&all_alive, NULL, THREADS);
    for (int i = 0; i < THREADS; i++) {
        if (pthread_create(&threads[i], &small, write_twice, NULL))
            errx(77, "cannot start %d threads", THREADS);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void read_asynchronously(void)
{
    static struct iocb blocks[READS], *list[READS];
    static struct io_event events[READS];
    aio_context_t context = 0;
    static char buffer[2];

    for (int i = 0; i < READS; i++) {
        list[i] = &blocks[i];
        blocks[i] = (struct iocb){.aio_fildes = fd, .aio_buf = (__u64)buffer, .aio_nbytes = 2};
    }
    if (syscall(SYS_io_setup, READS, &context) ||
        syscall(SYS_io_submit, context, READS, list) != READS ||
        syscall(SYS_io_getevents, context, READS, READS, events, NULL) != READS ||
        syscall(SYS_io_submit, context, READS, list) != READS)
        err(1, "AIO");
}

int main(int argc, char **argv)
{
    fd = argc == 2 ? open(argv[1], O_RDWR | O_CREAT, 0644) : -1;
    if (fd < 0)
        err(2, "usage: call_crowd FILE");
    write_from_threads();
    read_asynchronously();
    return 0;
}
