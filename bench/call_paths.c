/* call_paths FILE COUNT: direct reads from 1,000 call paths in turn, each 30 frames deep. */
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define BLOCK 4096L
#ifndef PATHS
#define PATHS 1000
#endif
/* With pread, main and libc's three frames, these make 30. */
#define LEVELS 25

static _Alignas(BLOCK) char block[BLOCK];
static int file;

static long left(long path, int levels);
static long right(long path, int levels);

/* Each bit of the path picks the function of one level. No call is a tail call. */
#define LEVEL(name, room)                                                                          \
    static __attribute__((noinline, noclone)) long name(long path, int levels)                     \
    {                                                                                              \
        volatile char locals[room];                                                                \
                                                                                                   \
        locals[0] = 0;                                                                             \
        if (levels == 1)                                                                           \
            return pread(file, block, BLOCK, 0) + locals[0];                                       \
        return (path & 1 ? left : right)(path >> 1, levels - 1) + locals[0];                       \
    }

LEVEL(left, 64)
LEVEL(right, 128)

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: call_paths FILE COUNT");
    file = open(argv[1], O_RDONLY | O_DIRECT);
    for (long i = 0, count = strtol(argv[2], NULL, 10); i < count; i++) {
        if (left(i % PATHS, LEVELS) != BLOCK)
            err(1, "%s", argv[1]);
    }
    return 0;
}
