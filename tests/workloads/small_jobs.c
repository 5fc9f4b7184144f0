/*
 * Programs for the held-out scenarios of bench/diagnosis, each with a twin that does the same work:
 *     small_jobs JOB bad|good FILE
 * Sleeps stand for work that needs no storage. It prints "begins", and at the end "elapsed
 * SECONDS".
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096L
#define MIB (1L << 20)
#define CLERKS 6
#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

static char buffer[MIB] __attribute__((aligned(PAGE)));
static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int finished;
static const char *path;
static int good, fd;

static double seconds(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

/* By the thread's own clock, so that the work is the same however long it takes. */
static void compute(double duration)
{
    double end = seconds(CLOCK_THREAD_CPUTIME_ID) + duration;

    while (seconds(CLOCK_THREAD_CPUTIME_ID) < end) {
        for (volatile int i = 0; i < 20000; i++)
            continue;
    }
}

static void open_file(int flags)
{
    fd = open(path, flags, 0644);
    CHECK(fd >= 0);
}

static void look_up(void)
{
    open_file(O_RDONLY | O_DIRECT);
    for (long i = 0; i < 40; i++) {
        CHECK(pread(fd, buffer, PAGE, i * 397 % 1024 * PAGE) == PAGE);
        usleep(55000);
    }
}

static void deliver(void)
{
    open_file(O_WRONLY | O_CREAT | O_APPEND);
    for (long i = 0; i < 100; i++) {
        CHECK(!flock(fd, LOCK_EX)); /* locks the mailbox */
        CHECK(write(fd, buffer, 2 * PAGE) == 2 * PAGE);
        CHECK(!flock(fd, LOCK_UN));
        usleep(22000);
    }
}

static void *clerk(void *unused)
{
    static long entries;

    for (long i = 0; i < 100; i++) {
        pthread_mutex_lock(&ledger_lock);
        CHECK(write(fd, buffer, 512) == 512);
        if (++entries % 200 == 0 || !good)
            CHECK(!fdatasync(fd)); /* commits under the mutex */
        pthread_mutex_unlock(&ledger_lock);
        usleep(12000);
    }
    return unused;
}

static void keep_ledger(void)
{
    pthread_t clerks[CLERKS];

    open_file(O_WRONLY | O_CREAT | O_APPEND);
    for (int i = 0; i < CLERKS; i++)
        CHECK(!pthread_create(&clerks[i], NULL, clerk, NULL));
    for (int i = 0; i < CLERKS; i++)
        pthread_join(clerks[i], NULL);
}

/* The twin asks for the next frame before it works on this one. */
static void render(void)
{
    long size = MIB / 2;

    open_file(O_RDONLY | (good ? 0 : O_DIRECT));
    for (long i = 0; i < 50; i++) {
        CHECK(pread(fd, buffer, size, i * size) == size); /* reads a frame */
        if (good)
            CHECK(!posix_fadvise(fd, (i + 1) * size, size, POSIX_FADV_WILLNEED));
        compute(0.025);
    }
}

/* The twin starts each piece on its way at once. */
static void simulate(void)
{
    open_file(O_WRONLY | O_CREAT);
    for (long i = 0; i < 48; i++) {
        CHECK(write(fd, buffer, MIB) == MIB); /* writes a step */
        if (good)
            CHECK(!sync_file_range(fd, i * MIB, MIB, SYNC_FILE_RANGE_WRITE));
        usleep(45000);
        if (i % 12 == 11)
            CHECK(!fsync(fd)); /* ends an epoch */
    }
}

static void *log_progress(void *unused)
{
    while (!finished) {
        CHECK(write(fd, buffer, 100) == 100 && !fdatasync(fd));
        usleep(20000);
    }
    return unused;
}

static void crunch(void)
{
    pthread_t logger;

    open_file(O_WRONLY | O_CREAT | O_APPEND);
    CHECK(!pthread_create(&logger, NULL, log_progress, NULL));
    compute(1.8);
    finished = 1;
    pthread_join(logger, NULL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } small_jobs[] = {
        {"look-up", look_up}, {"deliver", deliver},   {"ledger", keep_ledger},
        {"render", render},   {"simulate", simulate}, {"crunch", crunch},
    };

    CHECK(argc == 4);
    good = !strcmp(argv[2], "good");
    path = argv[3];
    for (size_t i = 0; i < sizeof(small_jobs) / sizeof(*small_jobs); i++) {
        if (strcmp(argv[1], small_jobs[i].name))
            continue;
        puts("begins");
        fflush(stdout);
        double start = seconds(CLOCK_MONOTONIC);

        small_jobs[i].run();
        printf("elapsed %f\n", seconds(CLOCK_MONOTONIC) - start);
        return 0;
    }
    fprintf(stderr, "There is no small_job %s.\n", argv[1]);
    return 1;
}
