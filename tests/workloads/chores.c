/*
 * Programs for bench/diagnosis, each with a corrected twin that does the same work:
 *     chores CHORE bad|good DIRECTORY
 * Sleeps stand for work that needs no storage. It prints "begins", and at the end "elapsed
 * SECONDS".
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096L
#define MIB (1L << 20)
#define MAX_THREADS 16
#define SAMPLES 800
#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

static char buffers[MAX_THREADS][MIB] __attribute__((aligned(PAGE)));
static int good;

static int open_numbered(const char *prefix, long number, int flags)
{
    char name[64];

    snprintf(name, sizeof(name), "%s%ld", prefix, number);
    int fd = open(name, flags); /* opens a file */

    CHECK(fd >= 0);
    return fd;
}

static void commit(long thread)
{
    int fd = open_numbered("log", thread, O_WRONLY);

    for (long i = 1; i <= 600; i++) {
        CHECK(write(fd, buffers[thread], 256) == 256);
        if (!good || i % 200 == 0)
            CHECK(!fdatasync(fd)); /* commits each record */
        if (i % 10 == 0)
            usleep(15000);
    }
}

static void scan(long thread)
{
    int fd = open_numbered("table", thread, O_RDONLY | O_DIRECT);
    long size = good ? MIB : 1024;

    for (long done = 0; done < MIB; done += size)
        CHECK(read(fd, buffers[thread], size) == size); /* scans in sips */
    usleep(1200000);
}

static void commit_and_scan(long thread)
{
    commit(thread);
    scan(thread);
}

/* Waits for storage during about 3% of its time. */
static void tick(long thread)
{
    int fd = open_numbered("log", thread, O_WRONLY);

    usleep(thread * 2500);
    for (long i = 1; i <= 60; i++) {
        CHECK(write(fd, buffers[thread], PAGE) == PAGE);
        if (!good || i == 60)
            CHECK(!fdatasync(fd)); /* commits each tick */
        usleep(45000);
    }
}

static void serve(long thread)
{
    int fd = open_numbered("table", thread, O_RDONLY | O_DIRECT);

    for (long i = 0; i < 60; i++) {
        CHECK(pread(fd, buffers[thread], PAGE, i * 37 % 256 * PAGE) == PAGE); /* looks one up */
        usleep(45000);
    }
}

static void load(long thread)
{
    for (long i = 0; i < (good ? 1 : SAMPLES); i++) {
        int fd = open_numbered(good ? "pack" : "samples/", i, O_RDONLY);

        CHECK(read(fd, buffers[thread], MIB) > 0); /* loads a whole file */
        CHECK(!close(fd));
    }
    usleep(1200000);
}

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static const struct chore {
    const char *name;
    void (*run)(long thread);
    long threads;
} chores[] = {
    {"writer", commit, 1},        {"writers", commit, 4}, {"readers", scan, 4},
    {"both", commit_and_scan, 1}, {"server", serve, 1},   {"tickers", tick, MAX_THREADS},
    {"loader", load, 1},
};

struct worker {
    const struct chore *chore;
    long number;
    pthread_t thread;
};

static void *work(void *argument)
{
    const struct worker *worker = argument;

    worker->chore->run(worker->number);
    return NULL;
}

static void perform(const struct chore *chore)
{
    struct worker workers[MAX_THREADS];
    double start = now();

    CHECK(puts("begins") >= 0 && !fflush(stdout));
    for (long i = 0; i < chore->threads; i++) {
        workers[i] = (struct worker){.chore = chore, .number = i};
        CHECK(!pthread_create(&workers[i].thread, NULL, work, &workers[i]));
    }
    for (long i = 0; i < chore->threads; i++)
        CHECK(!pthread_join(workers[i].thread, NULL));
    printf("elapsed %f\n", now() - start);
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 4 && i < sizeof(chores) / sizeof(*chores); i++) {
        if (!strcmp(argv[1], chores[i].name)) {
            good = !strcmp(argv[2], "good");
            CHECK(!chdir(argv[3]));
            perform(&chores[i]);
            return 0;
        }
    }
    fprintf(stderr, "usage: %s CHORE bad|good DIRECTORY\n", argv[0]);
    return 2;
}
