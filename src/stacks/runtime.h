/*
 * An interpreter or a virtual machine whose frames platio reads. Each is a folder here that defines
 * `const struct runtime NAME_runtime`, and a name in RUNTIMES. All of this runs under the tracker's
 * lock. Whatever a runtime reads of a process is untrusted.
 */
#pragma once

#include "stacks/binary.h"

#define RUNTIME_SYMBOLS 32

struct followed_process;
struct stack_event;
struct stack_interpreter;
struct unwinder_maps;
struct walk;

/* A runtime in one address space, and in those that were forked from it. */
struct runtime_instance {
    const struct runtime *runtime;
    void *state; /* the runtime's own */

    struct binary *binary;        /* the program or library that holds the runtime */
    u64 bias;                     /* an address in it as linked, plus this, is one in the process */
    u64 symbols[RUNTIME_SYMBOLS]; /* the addresses of runtime->symbols; 0 where one is missing */
    struct binary *generated;     /* stands for the process in named frames */
    struct unwinder_maps *maps;   /* NULL without BPF */
    void *shared;                 /* from runtime->start */
    struct runtimes *runtimes;
    u32 references;
};

/* All but `symbols` may be NULL. */
struct runtime {
    /* Ends with NULL. A binary that defines the first holds the runtime. */
    const char *const *symbols;
    /* Of all the processes of a machine, those with this in a binary's name are opened unasked. */
    const char *usual_name;

    /* What all instances share: made before the first, and freed after the last. */
    void *(*start)(struct unwinder_maps *maps);
    void (*stop)(void *shared);
    /* A process has mapped the binary, and may not have run any of it yet. */
    int (*open)(struct runtime_instance *instance, const struct followed_process *process);
    void (*close)(struct runtime_instance *instance);
    /* The process's code map is about to go to the kernel. */
    void (*publish)(struct runtime_instance *instance, const struct followed_process *process);
    /* For one whose frames interpreted.bpf.h takes: fills in all but the serial, or returns false.
     */
    bool (*describe)(const struct runtime_instance *instance,
                     struct stack_interpreter *interpreter);
    /* Offered each event from STACK_EVENT_RUNTIME on. */
    void (*take_event)(void *shared, const struct stack_event *event, const u64 *payload,
                       size_t words);
    /*
     * Offered the last frame of a walk, if it is of generated code. Returns false if the code is
     * not this runtime's; else sets `end` as unwind_step returns it.
     */
    bool (*step)(struct runtime_instance *instance, struct walk *walk, int *end);
    /* Puts the runtime's frames into a finished walk, or ends it with STACK_UNKNOWN_RUNTIME. */
    void (*edit)(struct runtime_instance *instance, struct walk *walk);
};

extern const struct runtime *const runtime_table[];

/* Says, once for each text, why the frames of a runtime are missing. */
PRINTF_LIKE(2, 3) void runtime__note(struct runtime_instance *instance, const char *format, ...);
