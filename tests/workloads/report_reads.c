/* Reads the first blocks of a file directly, from one known line. */
#include <fcntl.h>
#include <unistd.h>

#define BLOCKS 12

static char block[4096] __attribute__((aligned(4096)));

__attribute__((noinline)) static int load_block(int fd, int number)
{
    return pread(fd, block, sizeof(block), number * sizeof(block)) != sizeof(block); /* the read */
}

int main(int argc, char **argv)
{
    int fd = argc == 2 ? open(argv[1], O_RDONLY | O_DIRECT) : -1, failures = 0;

    for (int i = 0; i < BLOCKS; i++)
        failures += load_block(fd, i);
    return failures != 0;
}
