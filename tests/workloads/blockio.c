/*
 * blockio PATH ACTION...: makes exactly the I/O that it is told to. Numbers may end in k or m.
 *
 *   read=OFFSET,SIZE[,COUNT[,STRIDE]]   direct reads; likewise write=, fua= (O_DSYNC), buffered=,
 *                                       and, for a device, discard= and zero=
 *   sync                                fsync
 *   submit=BLOCK,...                    4 KiB asynchronous writes, each in its own io_submit
 *   batch=BLOCK,...                     the same in one io_submit
 *
 * It goes on after an I/O error, and then exits with 1.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/fs.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define BLOCK 4096
#define MAX_NUMBERS 128
#define FRAME __attribute__((noinline))

static _Alignas(BLOCK) char data[4 << 20];
static int direct, buffered, status;

static void expect(long result, long wanted, const char *what)
{
    if (result != wanted) {
        warn("%s", what);
        status = 1;
    }
}

static FRAME void do_read(long offset, long size)
{
    /* btrfs reads through the page cache into memory that was never touched. */
    memset(data, 0, size);
    expect(pread(direct, data, size, offset), size, "read");
}

static FRAME void do_write(long offset, long size)
{
    expect(pwrite(direct, data, size, offset), size, "write");
}

static FRAME void do_fua(long offset, long size)
{
    expect(pwritev2(direct, &(struct iovec){data, size}, 1, offset, RWF_DSYNC), size, "fua");
}

static FRAME void do_buffered(long offset, long size)
{
    expect(pwrite(buffered, data, size, offset), size, "buffered");
}

static FRAME void do_discard(long offset, long size)
{
    expect(ioctl(direct, BLKDISCARD, (long[]){offset, size}), 0, "discard");
}

static FRAME void do_zero(long offset, long size)
{
    expect(ioctl(direct, BLKZEROOUT, (long[]){offset, size}), 0, "zero");
}

static FRAME void do_sync(void)
{
    expect(fsync(buffered), 0, "sync");
}

static FRAME void do_submit(const long *blocks, int count, int at_once)
{
    struct iocb writes[MAX_NUMBERS], *list[MAX_NUMBERS];
    struct io_event events[MAX_NUMBERS];
    aio_context_t context = 0;

    if (syscall(SYS_io_setup, MAX_NUMBERS, &context))
        err(2, "io_setup");
    for (int i = 0; i < count; i++) {
        writes[i] = (struct iocb){.aio_lio_opcode = IOCB_CMD_PWRITE,
                                  .aio_fildes = direct,
                                  .aio_buf = (unsigned long)data,
                                  .aio_nbytes = BLOCK,
                                  .aio_offset = blocks[i] * BLOCK};
        list[i] = &writes[i];
    }
    for (int i = 0; i < count; i += at_once) {
        if (syscall(SYS_io_submit, context, at_once, list + i) != at_once)
            err(2, "io_submit");
    }
    if (syscall(SYS_io_getevents, context, count, count, events, NULL) != count)
        err(2, "io_getevents");
    for (int i = 0; i < count; i++)
        expect(events[i].res, BLOCK, "asynchronous write");
}

static int parse_numbers(char *text, long *numbers)
{
    int count = 0;

    for (char *word; count < MAX_NUMBERS && (word = strsep(&text, ",")); count++) {
        numbers[count] = strtol(word, &word, 10);
        numbers[count] <<= *word == 'k' ? 10 : *word == 'm' ? 20 : 0;
    }
    return count;
}

static void repeat(const char *name, const long *numbers)
{
    static const struct {
        const char *name;
        void (*run)(long offset, long size);
    } transfers[] = {{"read", do_read},         {"write", do_write},     {"fua", do_fua},
                     {"buffered", do_buffered}, {"discard", do_discard}, {"zero", do_zero}};
    long offset = numbers[0], size = numbers[1];
    long count = numbers[2] ?: 1, stride = numbers[3] ?: size;

    for (size_t t = 0; t < sizeof(transfers) / sizeof(*transfers); t++) {
        if (strcmp(name, transfers[t].name) || size > (long)sizeof(data))
            continue;
        for (long i = 0; i < count; i++)
            transfers[t].run(offset + i * stride, size);
        return;
    }
    errx(2, "cannot do '%s' of %ld bytes", name, size);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "usage: blockio PATH ACTION...");
    buffered = open(argv[1], O_RDWR);
    direct = open(argv[1], O_RDWR | O_DIRECT);
    if (direct < 0 || buffered < 0)
        err(2, "%s", argv[1]);
    memset(data, 'x', sizeof(data));

    for (char **action = argv + 2; *action; action++) {
        const char *name = strsep(action, "=");
        long numbers[MAX_NUMBERS] = {0};
        int count = parse_numbers(*action, numbers);

        if (!strcmp(name, "sync"))
            do_sync();
        else if (!strcmp(name, "submit"))
            do_submit(numbers, count, 1);
        else if (!strcmp(name, "batch"))
            do_submit(numbers, count, count);
        else
            repeat(name, numbers);
    }
    return status;
}
