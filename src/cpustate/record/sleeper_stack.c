#include "cpustate/record/sleeper_stack.h"

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/uio.h>

#include "stacks/stacks.h"

#define COPY_BYTES (64 << 10)

/* A job may outlive the collection. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct stacks *unwinder;

struct stack_query {
    struct sleeper_event sleeper;
    u64 id;
};

void sleeper_stack__use(struct stacks *stacks)
{
    pthread_mutex_lock(&lock);
    unwinder = stacks;
    pthread_mutex_unlock(&lock);
}

static void run_query(void *data)
{
    struct stack_query *query = data;
    const struct sleeper_event *sleeper = &query->sleeper;
    struct iovec copy = {malloc(COPY_BYTES), COPY_BYTES};
    struct iovec stack = {(void *)(uintptr_t)sleeper->registers[1], COPY_BYTES};
    ssize_t size =
        copy.iov_base ? process_vm_readv((pid_t)sleeper->tid, &copy, 1, &stack, 1, 0) : 0;

    pthread_mutex_lock(&lock);
    if (unwinder && size > 0)
        query->id = stacks__add_sleeping(unwinder, (pid_t)sleeper->pid, sleeper->registers,
                                         copy.iov_base, size);
    pthread_mutex_unlock(&lock);
    free(copy.iov_base);
}

struct background *sleeper_stack__start(const struct sleeper_event *sleeper)
{
    return background__start(run_query, &(struct stack_query){*sleeper},
                             sizeof(struct stack_query));
}

bool sleeper_stack__result(struct background *job, u64 *id)
{
    const struct stack_query *answer = background__result(job, 0);

    *id = answer ? answer->id : 0;
    return answer;
}
