/*
 * Finds the check that goes before an access to memory outside the heap. The JVM describes no such
 * access, though it is where a mapped file faults; but it does describe the check of its index.
 */
#pragma once

#include "stacks/hotspot/nmethod.h"

/*
 * The scope of the last described place on the straight way to the instruction that holds
 * `address`. It is 0 unless that instruction accesses memory or calls, and none on the way may have
 * been the access.
 */
u64 accesses__scope_before(struct vm *vm, const struct nmethod *nmethod, u64 address);
