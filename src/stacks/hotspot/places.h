/* What runs at an address in a JVM's generated code, and how to step over its frame. */
#pragma once

#include "stacks/hotspot/methods.h"
#include "stacks/sites.h"

/* Where a frame of the interpreter has these among its site's words. */
enum {
    WORD_BYTECODE,
    WORD_METHOD
};

enum place_kind {
    PLACE_FOREIGN,     /* outside of the code cache */
    PLACE_INTERPRETER, /* its words say which method it runs */
    PLACE_COMPILED,
    PLACE_DEOPTIMIZED, /* its first word is the real return address */
    PLACE_ENTRY,       /* native code calls Java here */
    PLACE_STUB,
    PLACE_TRAP,      /* a stub whose caller is whole only if that is at a described place */
    PLACE_LEAF_STUB, /* one that is taken to keep a frame pointer */
};

struct java_frame {
    struct java_function *function;
    u32 line;
};

struct place {
    enum place_kind kind;
    struct unwind_site site;
    struct place *older; /* code that had the address before */
    s64 since_ns;        /* when it was first seen */
    u32 seen_with;       /* the count of new code when it was last seen */

    const char *stub_name;
    s32 bytecode; /* that the interpreter is executing, or negative */
    bool at_call; /* in compiled code: the JVM itself could walk this frame */
    bool lasting; /* and none of its methods is ever unloaded */
    size_t count;
    struct java_frame frames[];
};

struct places {
    struct methods *methods;
    struct idmap by_address;           /* to the newest struct place * */
    bool flag_is_known, describes_all; /* -XX:+DebugNonSafepoints */
};

#define PLACES(methods) ((struct places){methods, IDMAP(struct place *)})

/* Leaves it empty, and ready for use. */
void places__free(struct places *places);

/*
 * `address` is as unwind_address gives it. These return NULL if nothing can be read there. A place
 * lasts until the next call. `registers` are those of a thread that stopped there, or NULL.
 */
const struct place *places__now(struct places *places, u64 address, bool after_call,
                                const u64 *registers);
/* The last that was seen there, without a look at the process. */
const struct place *places__known(const struct places *places, u64 address, bool after_call);
/* That of a frame which has been stepped over, with these words. */
const struct place *places__of_frame(struct places *places, u64 address, bool after_call,
                                     const u64 words[SITE_WORDS]);
