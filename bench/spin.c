/*
 * Spins for three seconds, and prints the percentage of them in which something else had its CPU.
 * Unlike the time that a fixed job takes, that does not drift with the machine's speed.
 */
#include <stdio.h>
#include <time.h>

#define RUN_NS 3000000000LL
#define LONGEST_STEP_NS 500 /* reading the clock takes a tenth of this */

static long long now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int main(void)
{
    long long began = now_ns(), last = began, away = 0;

    while (last - began < RUN_NS) {
        long long now = now_ns();

        away += now - last > LONGEST_STEP_NS ? now - last : 0;
        last = now;
    }
    printf("%f\n", 100.0 * (double)away / (double)(last - began));
    return 0;
}
