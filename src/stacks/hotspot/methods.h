/* The names and lines of methods, by the address of their Method. */
#pragma once

#include "stacks/hotspot/counters.h"
#include "stacks/hotspot/streams.h"
#include "stacks/raw_frame.h"

#define JAVA_NAME_BYTES 1024

struct java_function {
    struct frame_name name;
    const char *class_name; /* as in its class file: com/example/Log$Entry */
    bool looked_for;        /* on the class path */
};

struct java_method {
    struct java_function *function;
    bool hidden;  /* the JVM leaves it out of stack traces */
    bool lasting; /* its class is never unloaded */
    u32 unloads;  /* their count when it was read */
    u64 const_method, constants;
    u64 code, code_size; /* its bytecode; a native method has none */
    java_lines lines;
};

struct methods {
    struct vm *vm;
    const struct counters *counters;
    struct idmap by_address; /* to struct java_method */
    struct idmap functions;  /* from the key of a name as it was read to struct java_function * */
    struct pool texts;
    size_t bytes; /* about how much memory all that has taken */
};

#define METHODS(vm, counters)                                                                      \
    ((struct methods){vm, counters, IDMAP(struct java_method), IDMAP(struct java_function *)})

/* Leaves it empty, and ready for use. */
void methods__free(struct methods *methods);

/*
 * These return NULL if the method cannot be read. A method lasts until the next call, and its
 * function until methods__free.
 */
const struct java_method *methods__now(struct methods *methods, u64 address);
/*
 * That of an interpreted frame, from when the count of unloads was `unloads`, or 0 if that is
 * unknown. It is also NULL if another may have taken its place since.
 */
const struct java_method *methods__running(struct methods *methods, u64 address, u64 bytecode,
                                           u32 unloads);
/* The text of a Symbol in a constant pool, cut to fit. Returns false unless it looks like one. */
bool methods__constant(struct vm *vm, u64 pool, u64 index, char text[JAVA_NAME_BYTES]);
