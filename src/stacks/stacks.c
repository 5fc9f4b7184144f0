#include "stacks/stacks.h"

#include <asm/perf_regs.h>
#include <linux/perf_event.h>

#include "base/clock.h"
#include "stacks/tracker.h"

struct stacks {
    struct symbolizer *symbolizer;
    struct tracker *tracker;
};

/* perf's numbers for the pc, the stack pointer, and each enum unwind_register. */
#if UNWIND_ARM64
static const int sampled_registers[] = {PERF_REG_ARM64_PC, PERF_REG_ARM64_SP, PERF_REG_ARM64_X29,
                                        PERF_REG_ARM64_X19, PERF_REG_ARM64_LR};
#else
static const int sampled_registers[] = {PERF_REG_X86_IP, PERF_REG_X86_SP, PERF_REG_X86_BP,
                                        PERF_REG_X86_BX, PERF_REG_X86_DI};
#endif

int stacks__open(struct writer *writer, struct probe *probe, const struct stacks_options *options,
                 struct stacks **result)
{
    struct stacks *stacks = calloc(1, sizeof(*stacks));

    if (!stacks)
        return fail_memory();
    int err = symbolizer__open(writer, options, &stacks->symbolizer);

    if (!err)
        err = tracker__open(writer, probe, options->hooks_see_mmap, stacks->symbolizer,
                            &stacks->tracker);
    if (err)
        stacks__close(stacks);
    else
        *result = stacks;
    return err;
}

void stacks__prepare(struct stacks *stacks)
{
    symbolizer__prepare(stacks->symbolizer);
}

int stacks__follow(struct stacks *stacks, pid_t pid)
{
    return tracker__follow(stacks->tracker, pid);
}

int stacks__follow_everything(struct stacks *stacks)
{
    return tracker__follow(stacks->tracker, -1);
}

void stacks__hold(struct stacks *stacks, struct held_ids *held)
{
    tracker__hold(stacks->tracker, held);
}

void stacks__finish(struct stacks *stacks)
{
    if (stacks->tracker)
        tracker__finish(stacks->tracker);
    if (stacks->symbolizer)
        symbolizer__finish(stacks->symbolizer);
}

void stacks__close(struct stacks *stacks)
{
    if (!stacks)
        return;
    stacks__finish(stacks);
    tracker__close(stacks->tracker);
    symbolizer__close(stacks->symbolizer);
    free(stacks);
}

u64 stacks__sample_registers(void)
{
    u64 mask = 0;

    for (size_t i = 0; i < ARRAY_SIZE(sampled_registers); i++)
        mask |= 1ULL << sampled_registers[i];
    return mask;
}

/* A sample holds its registers in the order of their numbers. */
static u64 sampled_value(const struct stacks_sample *sample, size_t index)
{
    u64 before = stacks__sample_registers() & ((1ULL << sampled_registers[index]) - 1);

    return sample->registers[__builtin_popcountll(before)];
}

u64 stacks__add_sample(struct stacks *stacks, const struct stacks_sample *sample)
{
    if (sample->abi == PERF_SAMPLE_REGS_ABI_32)
        return tracker__add_32_bit(stacks->tracker);
    if (sample->abi != PERF_SAMPLE_REGS_ABI_64 || sample->pid <= 0)
        return 0;
    struct unwind_registers registers = {sampled_value(sample, 0), sampled_value(sample, 1)};

    for (size_t i = 0; i < UNWIND_REGISTERS; i++)
        registers.others[i] = sampled_value(sample, 2 + i);
    return tracker__add_copy(
        stacks->tracker, sample->pid, sample->time_ns, &registers,
        &(struct stack_piece){registers.sp, sample->stack_size, sample->stack});
}

u64 stacks__add_sleeping(struct stacks *stacks, pid_t pid, const u64 *words, const void *stack,
                         size_t stack_size)
{
    struct unwind_registers registers = {words[0], words[1]};

    for (size_t i = 0; i < UNWIND_REGISTERS; i++)
        registers.others[i] = words[2 + i];
    return tracker__add_copy(stacks->tracker, pid, clock__now(), &registers,
                             &(struct stack_piece){registers.sp, stack_size, stack});
}

u64 stacks__add_kernel_chain(struct stacks *stacks, const u64 *chain, size_t count)
{
    size_t first = 0;

    while (first < count && chain[first++] != (u64)PERF_CONTEXT_KERNEL)
        ;
    size_t end = first;

    while (end < count && chain[end] < (u64)PERF_CONTEXT_MAX)
        end++;
    return end > first ? tracker__add_kernel(stacks->tracker, chain + first, end - first) : 0;
}

int stacks__watch_functions(struct stacks *stacks, const struct stacks_watcher *watcher)
{
    return symbolizer__watch(stacks->symbolizer, watcher);
}
