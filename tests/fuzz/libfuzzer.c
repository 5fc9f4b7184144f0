/* Joins a target to libFuzzer. scripts/fuzz sets the variables that this reads. */
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <time.h>

#include "base/pool.h"
#include "fuzz.h"

size_t LLVMFuzzerMutate(u8 *bytes, size_t size, size_t room);
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(u8 *bytes, size_t size, size_t room, unsigned int luck);

#define CPU_SECONDS_FOR_AN_INPUT 10

static const struct fuzz_target *target;
static timer_t input_timer;

/* libFuzzer's own limits follow the wall clock, which means little on a busy machine. */
static timer_t new_cpu_timer(int signal)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal};
    timer_t timer;

    REQUIRE(!timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer));
    return timer;
}

static void set_timer(timer_t timer, long seconds)
{
    REQUIRE(!timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = seconds}, NULL));
}

static void add_to_corpus(const u8 *bytes, size_t size)
{
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/seed-%016llx", getenv("PLATIO_FUZZ_CORPUS"),
             hash_bytes(bytes, size));
    fuzz__write(path, bytes, size);
}

/* Without a target's name, lists the names. */
int LLVMFuzzerInitialize(UNUSED int *argc, UNUSED char ***argv)
{
    const char *name = getenv("PLATIO_FUZZ_TARGET"), *work = getenv("PLATIO_FUZZ_WORK");
    const char *seconds = getenv("PLATIO_FUZZ_SECONDS");

    for (const struct fuzz_target *const *each = fuzz_targets; *each; each++) {
        if (!name)
            puts((*each)->name);
        else if (!strcmp(name, (*each)->name))
            target = *each;
    }
    if (!name)
        exit(0);
    REQUIRE(target && work);
    fuzz__work_in(work);
    if (getenv("PLATIO_FUZZ_CORPUS"))
        fuzz__each_seed(target, add_to_corpus);
    input_timer = new_cpu_timer(SIGABRT);
    if (seconds) /* libFuzzer takes this signal as a request to finish */
        set_timer(new_cpu_timer(SIGUSR1), strtol(seconds, NULL, 10));
    return 0;
}

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
    set_timer(input_timer, CPU_SECONDS_FOR_AN_INPUT);
    target->run(bytes, size);
    set_timer(input_timer, 0);
    return 0;
}

size_t LLVMFuzzerCustomMutator(u8 *bytes, size_t size, size_t room, unsigned int luck)
{
    return target->mutate
               ? target->mutate(bytes, size, room, hash_add(1, luck) >> 32, LLVMFuzzerMutate)
               : LLVMFuzzerMutate(bytes, size, room);
}
