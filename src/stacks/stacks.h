/*
 * Follows the targets' mappings, feeds unwind tables to the kernel, and writes each stack with
 * its symbols. stacks.bpf.h is the kernel's side. The slow work has threads of its own.
 */
#pragma once

#include <sys/types.h>

#include "base/types.h"

struct held_ids;
struct probe;
struct stacks;
struct writer;

struct stacks_options {
    bool keep_source;
    uid_t uid; /* source text is read with this user's rights */
    gid_t gid;
    bool lean;           /* its threads wake less often, so names come a little later */
    bool hooks_see_mmap; /* and tell of a target's new code as soon as perf does */
};

/* `probe` may be NULL; if not, call this before loading any object that takes stacks. */
int stacks__open(struct writer *writer, struct probe *probe, const struct stacks_options *options,
                 struct stacks **stacks);
/* Reads the kernel's symbols: once all BPF programs are among them, and before a target runs. */
void stacks__prepare(struct stacks *stacks);
/* Follows a process and its later children: one that is running, or one held before its exec. */
int stacks__follow(struct stacks *stacks, pid_t pid);
int stacks__follow_everything(struct stacks *stacks);
/* Names the stacks that are defined only once, and used for the whole run. */
void stacks__hold(struct stacks *stacks, struct held_ids *held);
/* After the last event: waits until every stack is written. */
void stacks__finish(struct stacks *stacks);
/* Accepts NULL. */
void stacks__close(struct stacks *stacks);

/* What a perf_event sample holds of a user stack. This way in needs neither BPF nor root. */
struct stacks_sample {
    pid_t pid;
    s64 time_ns;          /* on CLOCK_MONOTONIC, and no more than a few seconds ago */
    u64 abi;              /* PERF_SAMPLE_REGS_ABI_* */
    const u64 *registers; /* as the kernel gave them for stacks__sample_registers() */
    const void *stack;
    size_t stack_size; /* the sample's dyn_size */
};

/* The value for perf_event_attr.sample_regs_user. */
u64 stacks__sample_registers(void);
/*
 * These unwind at once and return the id of a stack_record, the same one for equal stacks; or 0 if
 * there is no stack. Any thread may call them. `chain` is a sample's callchain, of which only the
 * kernel's part is used.
 */
u64 stacks__add_sample(struct stacks *stacks, const struct stacks_sample *sample);
/* The same for a thread that sleeps now. `words` are its pc, its sp and each enum unwind_register.
 */
u64 stacks__add_sleeping(struct stacks *stacks, pid_t pid, const u64 *words, const void *stack,
                         size_t stack_size);
u64 stacks__add_kernel_chain(struct stacks *stacks, const u64 *chain, size_t count);

/* The function in which a user stack's innermost frame lies. Addresses are as it was linked. */
struct stacks_function {
    const char *name, *module; /* of the function that holds the machine code */
    u64 start, end;
    const u8 *code; /* end - start bytes */
};

#define UNEXAMINED_TALLY "unexamined_functions"

struct stacks_watcher {
    void (*take)(void *context, const struct stacks_function *function);
    void *context;
    bool can_wait; /* it gets a small share of a CPU, and the rest of its functions at the end */
};

/*
 * Has the watcher called once for each such function that a symbol covers. It runs on the thread
 * that names frames, until stacks__finish returns. Call this before the first stack.
 */
int stacks__watch_functions(struct stacks *stacks, const struct stacks_watcher *watcher);

struct stacks_line {
    const char *source; /* NULL if the line is unknown */
    u32 number;
};

/* Those of the innermost inlined code, and of the function which holds it. */
struct stacks_lines {
    struct stacks_line inner, outer;
};

/* For the watcher only. The lines of an address in the function; texts last until the next call. */
struct stacks_lines stacks__lines_at(const struct stacks_function *function, u64 address);
/* For the watcher only. Writes these lines as source_records, once, if source text is kept. */
void stacks__keep_source(const struct stacks_function *function, const char *source, u32 first,
                         u32 last);
