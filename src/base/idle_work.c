#include "base/idle_work.h"

#include <sched.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/thread.h"

#define PATIENCE_NS (200 * NS_PER_MS)
#define BUSY_NS (10 * NS_PER_S)

static bool may_raise_priority(void)
{
    int usual = getpriority(PRIO_PROCESS, 0);

    return !setpriority(PRIO_PROCESS, 0, usual - 1) && !setpriority(PRIO_PROCESS, 0, usual);
}

void idle_work__run(struct idle_work *idle, void *(*work)(void *), void *context)
{
    s64 now_ns = clock__now(), due_ns = clock__read(CLOCK_REALTIME) + PATIENCE_NS;
    const struct sched_param none = {0};
    pthread_t thread;

    if (now_ns < idle->busy_until_ns || !may_raise_priority() ||
        thread__start(&thread, "platio-idle", work, context)) {
        work(context);
        return;
    }
    pthread_setschedparam(thread, SCHED_IDLE, &none);
    if (!pthread_timedjoin_np(thread, NULL,
                              &(struct timespec){due_ns / NS_PER_S, due_ns % NS_PER_S}))
        return;
    pthread_setschedparam(thread, SCHED_OTHER, &none);
    pthread_join(thread, NULL);
    idle->busy_until_ns = clock__now() + BUSY_NS;
}
