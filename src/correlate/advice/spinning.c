/* A thread that spins until others are done looks busy. Its CPU samples give it away. */
#include "correlate/advice/rule_context.h"
#include "result/records/samples.h"

#define FRAMES_LOOKED_AT 8

struct spin_scan {
    struct account *account;
    struct idmap stacks; /* 1 if it works, 2 if it spins; by address */
};

static bool spins(const struct stack *stack)
{
    static const char *const parts[] = {"arrier",   "spin",  "sched_yield",
                                        "progress", "_Wait", "libgomp"};

    for (size_t i = 0; i < MIN(stack->depth, FRAMES_LOOKED_AT); i++) {
        for (size_t part = 0; part < ARRAY_SIZE(parts); part++) {
            if (strstr(*stack->frames[i]->function || i ? stack->frames[i]->function
                                                        : stack->frames[i]->module,
                       parts[part]))
                return true;
        }
    }
    return false;
}

static int take_sample(void *context, const void *record, u32 host)
{
    const struct sample_record *sample = record;
    struct spin_scan *scan = context;
    struct account *account = scan->account;
    const struct stack *stack = session__stack(account->session, sample->stack);
    long number =
        account__find_thread(account, host, session__task(account->session, sample->task));

    if (number < 0 || !stack || !filter__time(account->filter, sample->time_ns))
        return 0;
    u8 *kind = idmap__put(&scan->stacks, (uintptr_t)stack);

    if (!kind)
        return -ENOMEM;
    *kind = *kind ?: 1 + spins(stack);
    account->threads.items[number].samples++;
    account->threads.items[number].spin_samples += *kind - 1;
    return 0;
}

int account__find_spinning(struct account *account)
{
    struct spin_scan scan = {account, IDMAP(u8)};
    int err = session__scan_between(account->session, &sample_type, account->filter->from_ns,
                                    account->filter->to_ns, take_sample, &scan);

    idmap__free(&scan.stacks);
    return err;
}
