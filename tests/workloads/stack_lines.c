/*
 * stack_lines FILE once BLOCK reads a block from code whose lines a linker can confuse. With TWINS,
 * odd blocks are read by a function that has the same code as the one for even blocks.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define BLOCK 4096
#define KEEP __attribute__((noinline))
#define TIMES_8(code) code code code code code code code code

static char buffer[BLOCK] __attribute__((aligned(BLOCK)));
static volatile long sum;

static inline __attribute__((always_inline)) void churn(void)
{
    sum += 3;
    sum ^= 5;
}

/* Nothing calls it, and it is longer than the way from address 0 to the code that is used. */
void unused(void)
{
    TIMES_8(TIMES_8(TIMES_8(churn(); churn();)))
}

static inline __attribute__((always_inline)) long fetch(int fd, long block)
{
    return pread(fd, buffer, BLOCK, block * BLOCK) != BLOCK; /* the read */
}

static KEEP long reader(int fd, long block)
{
    return 3 * fetch(fd, block); /* the reader's call */
}

#ifdef TWINS
static KEEP long twin(int fd, long block)
{
    return 3 * fetch(fd, block); /* the twin's call */
}
#endif

int main(int argc, char **argv)
{
    int fd = argc > 3 ? open(argv[1], O_RDONLY | O_DIRECT) : -1;
    long block = argc > 3 ? strtol(argv[3], NULL, 10) : 0;

#ifdef TWINS
    if (block % 2)
        return twin(fd, block) != 0;
#endif
    return reader(fd, block) > 0; /* the call in main */
}
