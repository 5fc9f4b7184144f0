/*
 * secrets FILE: reads the file into its stack and writes it back, directly and through the page
 * cache, with a copy of $SECRET beside it. Then it computes for long enough to be sampled.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define BLOCK 4096
#define BLOCKS 8
#define BUSY_CLOCKS (CLOCKS_PER_SEC / 20)

__attribute__((noinline)) static int rewrite(const char *path, int flags)
{
    _Alignas(BLOCK) char block[BLOCK];
    char copy[256];
    int fd = open(path, O_RDWR | flags), failed = fd < 0;

    snprintf(copy, sizeof(copy), "%s-on-the-stack", getenv("SECRET") ?: "");
    for (off_t at = 0; !failed && at < (off_t)BLOCKS * BLOCK; at += BLOCK) {
        failed = pread(fd, block, BLOCK, at) != BLOCK; /* a remark in the source */
        failed = failed || pwrite(fd, block, BLOCK, at) != BLOCK;
    }
    for (clock_t start = clock(); clock() - start < BUSY_CLOCKS;)
        __asm__ volatile("" : : "r"(copy) : "memory");
    return failed || fsync(fd) || close(fd);
}

int main(int argc, char **argv)
{
    return argc != 2 || rewrite(argv[1], O_DIRECT) || rewrite(argv[1], 0);
}
