/*
 * Finds the checks that go before an access to memory outside the heap. The JVM describes no such
 * access, though it is where a mapped file faults; but it does describe the check of its index.
 */
#pragma once

#include "stacks/hotspot/instructions.h"

#define MAX_CHECKS 16

/* The last described place on each way to an instruction in a loop. */
struct checks {
    size_t count;
    u64 scopes[MAX_CHECKS];
    bool unbroken; /* some way round the loop passes none of them */
};

/*
 * The scope of the last described place on the straight way to the instruction that holds
 * `address`. It is 0 unless that instruction accesses memory or calls, and no other near it may be
 * the access that was checked.
 */
u64 accesses__scope_before(struct decoder *decoder, u64 address);
/* Returns false if the instruction at `address` is in no loop, or some way to it is unknown. */
bool accesses__checks_before(struct decoder *decoder, u64 address, struct checks *checks);
