/*
 * orders FOLDER: a small order service with a slow tail. Most of its reads go to `orders.db`, a
 * few to `archive.db`, and it commits to `orders.log` after every hundred.
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define BLOCK 4096
#define BLOCKS 1024
#define ORDERS 2000

static _Alignas(BLOCK) char block[BLOCK];

static int open_or_exit(const char *name, int flags)
{
    int file = open(name, flags, 0644);

    if (file < 0)
        err(1, "%s", name);
    return file;
}

static void load_order(int orders)
{
    if (pread(orders, block, BLOCK, random() % BLOCKS * BLOCK) != BLOCK)
        err(1, "orders.db");
}

static void load_history(int archive)
{
    if (pread(archive, block, BLOCK, random() % BLOCKS * BLOCK) != BLOCK)
        err(1, "archive.db");
}

static void commit(int log)
{
    if (write(log, block, BLOCK) != BLOCK)
        err(1, "orders.log");
    if (fdatasync(log))
        err(1, "orders.log");
}

int main(int argc, char **argv)
{
    if (argc != 2 || chdir(argv[1]))
        errx(2, "usage: orders FOLDER");

    int orders = open_or_exit("orders.db", O_RDONLY | O_DIRECT);
    int archive = open_or_exit("archive.db", O_RDONLY | O_DIRECT);
    int log = open_or_exit("orders.log", O_WRONLY | O_CREAT | O_APPEND);

    for (int order = 1; order <= ORDERS; order++) {
        load_order(orders);
        if (order % 400 == 0)
            load_history(archive);
        if (order % 100 == 0)
            commit(log);
    }
    printf("served %d orders\n", ORDERS);
    return 0;
}
