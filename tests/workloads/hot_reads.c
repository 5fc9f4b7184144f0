/*
 * hot_reads COMMON RARE COUNT: COUNT direct reads of the first four blocks of one file, and five of
 * another. Block 0 is read by one function and the rest by a second, at the same depth, so that
 * only their stacks tell them apart.
 */
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define BLOCK 4096L

static _Alignas(BLOCK) char block[BLOCK];

static __attribute__((noipa)) void read_block(int file, long number)
{
    if (pread(file, block, BLOCK, number * BLOCK) != BLOCK)
        err(1, "pread");
}

/* The barrier keeps each call from becoming a jump. */
#define READER(name)                                                                               \
    static __attribute__((noipa)) void name(int file, long number)                                 \
    {                                                                                              \
        read_block(file, number);                                                                  \
        __asm__ volatile("" ::: "memory");                                                         \
    }

READER(read_quarter)
READER(read_rest)
READER(read_rare)

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: hot_reads COMMON RARE COUNT");

    int common = open(argv[1], O_RDONLY | O_DIRECT), rare = open(argv[2], O_RDONLY | O_DIRECT);
    long count = strtol(argv[3], NULL, 10);

    block[0] = 1;
    for (long i = 0; i < count; i++) {
        if (i % 4)
            read_rest(common, i % 4);
        else
            read_quarter(common, 0);
        if (i % (count / 5) == count / 10) {
            /* So that it is rare however fast the disk is. */
            usleep(300000);
            read_rare(rare, 0);
        }
    }
    return 0;
}
