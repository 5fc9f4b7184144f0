/* Finds what the JVM has generated at an address: a blob, and a part of the interpreter. */
#pragma once

#include "stacks/hotspot/vm.h"

#define BLOB_NAME_BYTES 64

struct blob {
    u64 start, end;
    u64 used_at; /* of the flag that is cleared when the blob is freed */
    u64 code;
    u64 frame_bytes; /* with the return address; 0 if it is unknown */
    char name[BLOB_NAME_BYTES];
};

/* A piece of the interpreter. */
struct codelet {
    s32 bytecode; /* that it executes; negative for others */
    char name[BLOB_NAME_BYTES];
};

enum blob_search {
    BLOB_FOUND,
    BLOB_OUTSIDE,
    BLOB_NONE /* free, or unreadable */
};

enum blob_search code_cache__find(struct vm *vm, u64 address, struct blob *blob);
bool code_cache__find_codelet(struct vm *vm, u64 address, struct codelet *codelet);
