/*
 * large_stack buffer|deep FILE: makes one direct read under half a MiB of stack, which is either
 * one buffer or 32 frames.
 */
#include <err.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define BLOCK 4096
#define STACK_BYTES (512 << 10)
#define FRAMES 32
#define FRAME __attribute__((noinline))

static _Alignas(BLOCK) char block[BLOCK];

static void keep(const char *bytes)
{
    __asm__ volatile("" : : "r"(bytes) : "memory");
}

static FRAME void read_block(int fd)
{
    if (read(fd, block, BLOCK) != BLOCK)
        err(1, "read");
}

static FRAME void buffer(int fd)
{
    char bytes[STACK_BYTES] = "";

    read_block(fd);
    keep(bytes);
}

static FRAME void deep(int fd, int frames) /* NOLINT(misc-no-recursion) */
{
    char bytes[STACK_BYTES / FRAMES] = "";

    if (frames > 1)
        deep(fd, frames - 1);
    else
        read_block(fd);
    keep(bytes);
}

int main(int argc, char **argv)
{
    int fd = argc == 3 ? open(argv[2], O_RDONLY | O_DIRECT) : -1;

    if (fd < 0)
        err(1, "usage: large_stack buffer|deep FILE");
    if (!strcmp(argv[1], "deep"))
        deep(fd, FRAMES);
    else
        buffer(fd);
    return 0;
}
