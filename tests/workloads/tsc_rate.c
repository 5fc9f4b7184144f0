/* tsc_rate: prints the rate of an x86 CPU's time stamp counter, in kHz. */
#include <stdio.h>
#include <time.h>
#include <unistd.h>

struct reading {
    double ms;
    unsigned long long ticks;
};

/* The quickest of some tries, as any one may be preempted. */
static struct reading read_both_clocks(void)
{
    unsigned long long quickest = ~0ULL;
    struct reading best = {0};

    for (int i = 0; i < 100; i++) {
        unsigned long long before = __builtin_ia32_rdtsc();
        struct timespec now;

        clock_gettime(CLOCK_MONOTONIC_RAW, &now);
        unsigned long long took = __builtin_ia32_rdtsc() - before;

        if (took < quickest) {
            quickest = took;
            best = (struct reading){(double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6, before};
        }
    }
    return best;
}

int main(void)
{
    struct reading first = read_both_clocks();

    usleep(50000);
    struct reading last = read_both_clocks();

    printf("%.0f\n", (double)(last.ticks - first.ticks) / (last.ms - first.ms));
    return 0;
}
