/* What a binary says of its code: symbols, debug information, Go's table or a perf map. */
#pragma once

#include "stacks/binary.h"

#define MAX_INLINED 48

/* What shows whether a source file is still the one that was compiled. Any of it may be missing. */
struct source_check {
    const u8 *md5;
    const char *name; /* of a function in it, which stands at this line and column */
    u32 line, column;
};

struct code_frame {
    const char *function; /* "" if it is unknown */
    const char *source;   /* NULL if it is unknown */
    u32 line;
    struct source_check check;
};

/* Sources last as long as the binary; other texts until its next search, or module__end_batch. */
struct code_place {
    u64 address;                           /* as linked */
    u64 start, end;                        /* of the function; equal if they are unknown */
    size_t count;                          /* at least 1 */
    struct code_frame frames[MAX_INLINED]; /* innermost first */
};

/* The lines of the innermost inlined code at an address, and of the function that holds it. */
struct code_lines {
    struct code_frame inner, outer; /* without names */
};

/* The first search does this too. */
void module__read(struct binary *binary);
/* Whether its debug information is costly to read and to hold. */
bool module__is_large(const struct module *module);
/* Whether any later run would find the same in it: nothing was amiss, or a namespace's own. */
bool module__may_be_cached(const struct module *module);

/* Always fills `place`. Returns false if the binary's file cannot be read. */
bool module__find(struct binary *binary, u64 offset, struct code_place *place);
/* The same for generated code, from its perf map. */
void module__find_generated(struct binary *binary, u64 address, struct code_place *place);
/* How many names the perf map has by now. */
size_t module__count_generated(struct binary *binary);

/* For a binary in which module__find has succeeded. The address is as linked. */
void module__find_lines(struct binary *binary, u64 address, struct code_lines *lines);

/* The next sentence that says what could not be read of the binary, each once; or NULL. */
const char *module__next_problem(struct binary *binary);
/* Closes the files that searches have opened, and lets the next one see a perf map's new lines. */
void module__end_batch(struct binary *binary);

/* Accepts NULL. */
void module__close(struct module *module);
