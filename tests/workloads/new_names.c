/*
 * new_names FOLDER FIRST COUNT: COUNT buffered writes, each with a thread's name, a file's name and
 * a stack that no write of another number has. None of the data is left to be written out.
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#define BITS 17
#define WRITES_A_TRUNCATION 500

static int file;
static volatile unsigned turns; /* keeps the compiler from joining the calls */

/* The bits of the number choose between the two calls at each depth. */
static __attribute__((noinline)) void descend(long number, int depth)
{
    if (depth == BITS) {
        if (pwrite(file, "x", 1, number % WRITES_A_TRUNCATION * 8192) != 1)
            err(1, "write");
    } else if (number >> depth & 1) {
        turns += 1;
        descend(number, depth + 1);
        turns += 1;
    } else {
        turns *= 3;
        descend(number, depth + 1);
        turns *= 3;
    }
}

int main(int argc, char **argv)
{
    char name[32] = "file", last[32];

    if (argc != 4)
        errx(2, "usage: new_names FOLDER FIRST COUNT");
    if (chdir(argv[1]) || (file = open(name, O_WRONLY | O_CREAT, 0600)) < 0)
        err(1, "%s", argv[1]);
    for (long number = atol(argv[2]), end = number + atol(argv[3]); number < end; number++) {
        snprintf(last, sizeof(last), "%s", name);
        snprintf(name, sizeof(name), "%ld", number);
        if (rename(last, name) || prctl(PR_SET_NAME, name))
            err(1, "%s", name);
        descend(number, 0);
        /* The pause lets platio's rings empty. */
        if ((number + 1) % WRITES_A_TRUNCATION == 0 && (ftruncate(file, 0) || usleep(5000)))
            err(1, "truncate");
    }
    return unlink(name);
}
