/* two_readers COMMON RARE: 1,000 direct reads of one file and, among them, 5 of another. */
#include <err.h>
#include <fcntl.h>
#include <unistd.h>

#define BLOCK 4096L

static _Alignas(BLOCK) char block[BLOCK];

static __attribute__((noinline)) void read_common(int file, int number)
{
    if (pread(file, block, BLOCK, number * BLOCK) != BLOCK) /* the common read */
        err(1, "common");
}

static __attribute__((noinline)) void read_rare(int file, int number)
{
    if (pread(file, block, BLOCK, number * BLOCK) != BLOCK) /* the rare read */
        warn("rare");
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: two_readers COMMON RARE");

    int common = open(argv[1], O_RDONLY | O_DIRECT), rare = open(argv[2], O_RDONLY | O_DIRECT);

    /* btrfs reads through the page cache into memory that was never touched. */
    block[0] = 1;
    for (int i = 0; i < 1000; i++) {
        read_common(common, i); /* calls common */
        if (i % 200 == 100)
            read_rare(rare, i / 200); /* calls rare */
    }
    return 0;
}
