#include "stacks/late_names.h"

#include <signal.h>

#include "result/held_ids.h"
#include "stacks/module.h"

#define MAX_FRAMES (1 << 20)

void named_stack__free(struct named_stack *stack)
{
    vec_free(&stack->frames);
    vec_free(&stack->unnamed);
}

bool late_names__add(struct late_names *late, const struct named_stack *stack)
{
    struct binary *binary = stack->unnamed.items[0].binary;
    struct late_process *process = idmap__put(&late->by_binary, binary->key);
    struct named_stack copy = {stack->id, stack->end, .runtime = stack->runtime,
                               .has_mapped_frame = stack->has_mapped_frame};

    if (process && !process->binary)
        process->binary = binary__hold(binary);
    if (!process || late->frames + stack->frames.count > MAX_FRAMES ||
        vec_append(&copy.frames, stack->frames.items, stack->frames.count) ||
        vec_append(&copy.unnamed, stack->unnamed.items, stack->unnamed.count) ||
        vec_push(&process->stacks, copy)) {
        named_stack__free(&copy);
        return false;
    }
    vec_each(frame, &copy.unnamed)
        binary__hold(frame->binary);
    late->frames += copy.frames.count;
    return true;
}

/* Returns false once nothing more can be learnt of the process. */
static bool retry_process(struct late_names *late, struct late_process *process, bool last,
                          const struct late_handlers *handlers)
{
    bool ended = last || (kill((pid_t)process->binary->file.mapping.pid, 0) && errno == ESRCH);
    size_t symbols = module__count_generated(process->binary), kept = 0;

    vec_each(stack, &process->stacks) {
        if (symbols != process->symbols)
            handlers->rename(handlers->context, stack);
        if (stack->unnamed.count && !ended) {
            process->stacks.items[kept++] = *stack;
            continue;
        }
        handlers->settle(handlers->context, stack);
        vec_each(frame, &stack->unnamed)
            binary__release(frame->binary);
        late->frames -= stack->frames.count;
        named_stack__free(stack);
    }
    process->symbols = symbols;
    process->stacks.count = kept;
    module__end_batch(process->binary);
    return kept;
}

void late_names__retry(struct late_names *late, bool last, const struct late_handlers *handlers)
{
    VEC(u64) done = {0};
    struct late_process *process;

    idmap_each(process, &late->by_binary)
        if (!retry_process(late, process, last, handlers))
            (void)vec_push(&done, idmap__key(process));
    vec_each(key, &done) {
        process = idmap__find(&late->by_binary, *key);
        binary__release(process->binary);
        vec_free(&process->stacks);
        idmap__remove(&late->by_binary, *key);
    }
    vec_free(&done);
    if (!late->by_binary.count)
        idmap__free(&late->by_binary);
}

void late_names__hold(const struct late_names *late, struct held_ids *held)
{
    const struct late_process *process;

    idmap_each(process, &late->by_binary) {
        vec_each(stack, &process->stacks) {
            vec_each(frame, &stack->frames)
                held_ids__add(held, *frame);
        }
    }
}
