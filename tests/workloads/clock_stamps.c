/*
 * Prints one moment on each clock that a CSV file can use, as "monotonic raw realtime tsc", and
 * another 100 ms later. The last number is how long the readings took, in ns.
 */
#include <stdio.h>
#include <time.h>

static long long read_clock(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void print_stamps(void)
{
    long long monotonic = read_clock(CLOCK_MONOTONIC);
    long long raw = read_clock(CLOCK_MONOTONIC_RAW);
    long long real = read_clock(CLOCK_REALTIME);
#ifdef __x86_64__
    unsigned long long tsc = __builtin_ia32_rdtsc();
#else
    unsigned long long tsc = 0;
#endif

    printf("%lld %lld %lld %llu %lld\n", monotonic, raw, real, tsc,
           read_clock(CLOCK_MONOTONIC) - monotonic);
}

int main(void)
{
    print_stamps();
    nanosleep(&(struct timespec){0, 100000000}, NULL);
    print_stamps();
    return 0;
}
