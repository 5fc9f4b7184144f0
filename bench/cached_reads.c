/*
 * cached_reads FILE SECONDS
 * Reads 4 KiB at random from a cached file. Prints the number of reads, and the nanoseconds for
 * each in the median batch, which other programs disturb less than they do the mean.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define BLOCK 4096
#define BATCH 200
#define MAX_BATCHES (1 << 20)

static double now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv)
{
    static char buffer[BLOCK] __attribute__((aligned(BLOCK)));
    static double batches[MAX_BATCHES];
    int fd = argc == 3 ? open(argv[1], O_RDONLY) : -1;
    long blocks = lseek(fd, 0, SEEK_END) / BLOCK, count = 0;

    if (blocks <= 0) {
        fprintf(stderr, "usage: cached_reads FILE SECONDS\n");
        return 2;
    }
    double begin = now_ns(), end = begin + strtod(argv[2], NULL) * 1e9;

    do {
        for (int i = 0; i < BATCH; i++) {
            if (pread(fd, buffer, BLOCK, random() % blocks * BLOCK) != BLOCK)
                return 1;
        }
        batches[count] = now_ns() - begin;
        begin += batches[count++];
    } while (begin < end && count < MAX_BATCHES);
    qsort(batches, count, sizeof(*batches), compare);
    printf("%ld %.1f\n", count * BATCH, batches[count / 2] / BATCH);
    return 0;
}
