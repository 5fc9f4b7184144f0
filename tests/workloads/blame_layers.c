/* Reads a file directly, from two places and through one wrapper: blame_layers FILE */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define BLOCK 4096
#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

static char block[BLOCK] __attribute__((aligned(BLOCK)));

__attribute__((noipa)) static void read_fully(int fd, off_t offset)
{
    CHECK(pread(fd, block, BLOCK, offset) == BLOCK); /* the only call */
}

__attribute__((noipa)) static void load_index(int fd)
{
    for (off_t i = 0; i < 30; i++)
        read_fully(fd, i * BLOCK);
}

__attribute__((noipa)) void scan_table(int fd)
{
    for (off_t i = 0; i < 70; i++)
        read_fully(fd, i * BLOCK);
}

int main(int argc, char **argv)
{
    int fd = argc == 2 ? open(argv[1], O_RDONLY | O_DIRECT) : -1;

    CHECK(fd >= 0);
    load_index(fd);
    scan_table(fd);
    return 0;
}
