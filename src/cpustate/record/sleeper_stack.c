#include "cpustate/record/sleeper_stack.h"

#include <pthread.h>
#include <stdlib.h>

#include "platform/process_memory.h"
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
    void *copy = malloc(COPY_BYTES);
    size_t size =
        copy ? process_memory__read_some(sleeper->tid, sleeper->registers[1], copy, COPY_BYTES) : 0;

    pthread_mutex_lock(&lock);
    if (unwinder && size)
        query->id =
            stacks__add_sleeping(unwinder, (pid_t)sleeper->pid, sleeper->registers, copy, size);
    pthread_mutex_unlock(&lock);
    free(copy);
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
