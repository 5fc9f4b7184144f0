/*
 * Burns CPU time in known places.
 *   burner ratio ROUNDS     heavy() takes three times as long as light()
 *   burner nest ROUNDS      nearly all in the inner of two loops
 *   burner threads ROUNDS   as `ratio`, but in a thread named "worker" and in a child process
 *   burner deep ROUNDS      light() below 200 KiB of stack
 *   burner kernel ROUNDS    in system calls
 *   burner touch PAGES      one page fault for each
 * Several may follow one another. It prints the CPU time in ns that the kernel has charged to it
 * and its children.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))
#define STEPS 100000
#define BATCH 50

static volatile unsigned long sink;
static volatile long width = 1000;
static long rounds;

/* Each step needs the last, so its time does not depend on where the code lies. */
KEPT void heavy(void)
{
    unsigned long state = sink;

    for (long i = 0; i < 3 * STEPS; i++)
        state = state * state + 3; /* heavy's work */
    sink = state;
}

KEPT void light(void)
{
    unsigned long state = sink;

    for (long i = 0; i < STEPS; i++)
        state = state * state + 3; /* light's work */
    sink = state;
}

/* Each batch lasts many sampling periods, so that chance plays almost no part. */
KEPT void ratio(void)
{
    for (long done = 0; done < rounds; done += BATCH) {
        for (int i = 0; i < BATCH; i++)
            heavy(); /* the call of heavy */
        for (int i = 0; i < BATCH; i++)
            light(); /* the call of light */
    }
}

KEPT void nest(void)
{
    unsigned long state = sink;
    long columns = width;

    for (long row = 0; row < rounds * 100; row++) {         /* outer begins */
        for (long column = 0; column < columns; column++) { /* inner begins */
            state = state * state + column;
            state ^= state >> 7; /* inner ends */
        }
        sink = state; /* outer ends */
    }
}

static void *work(void *unused)
{
    pthread_setname_np(pthread_self(), "worker");
    for (long i = 0; i < rounds; i++)
        heavy();
    return unused;
}

KEPT void threads(void)
{
    pthread_t worker;

    if (!fork()) {
        for (long i = 0; i < rounds; i++)
            light();
        _exit(0);
    }
    pthread_create(&worker, NULL, work, NULL);
    pthread_join(worker, NULL);
    wait(NULL);
}

KEPT void deep(int levels)
{
    volatile char padding[10 << 10];

    padding[0] = 0;
    if (levels)
        deep(levels - 1);
    for (long i = 0; !levels && i < rounds; i++)
        light();
    sink += padding[0];
}

KEPT void kernel(void)
{
    static char bytes[1 << 16];
    int fd = open("/dev/urandom", O_RDONLY);

    for (long i = 0; i < rounds; i++)
        sink += read(fd, bytes, sizeof(bytes));
}

KEPT void touch(void)
{
    long page = sysconf(_SC_PAGESIZE);
    volatile char *memory =
        mmap(NULL, rounds * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    madvise((void *)memory, rounds * page, MADV_NOHUGEPAGE);
    for (long i = 0; i < rounds; i++)
        memory[i * page] = 1;
}

static long long used_ns(int who)
{
    struct rusage usage;

    getrusage(who, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000000LL +
           (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000LL;
}

int main(int argc, char **argv)
{
    if (argc < 3 || argc % 2 == 0)
        return 2;
    for (char **word = argv + 1; *word; word += 2) {
        rounds = strtol(word[1], NULL, 10);
        if (!strcmp(*word, "ratio"))
            ratio();
        else if (!strcmp(*word, "nest"))
            nest();
        else if (!strcmp(*word, "threads"))
            threads();
        else if (!strcmp(*word, "deep"))
            deep(20);
        else if (!strcmp(*word, "kernel"))
            kernel();
        else if (!strcmp(*word, "touch"))
            touch();
        else
            return 2;
    }
    printf("%lld\n", used_ns(RUSAGE_SELF) + used_ns(RUSAGE_CHILDREN));
    return 0;
}
