/*
 * Finds the line of an access to a mapped file whose check the compiler has moved out of its loop,
 * so that nothing near it is described. No bytecode but a call can reach such memory, so the line
 * is known if no other line of that method, or of that loop, has a call that could.
 */
#pragma once

#include "stacks/hotspot/accesses.h"
#include "stacks/hotspot/methods.h"

/* For the scope of a method in which the line is unknown. */
#define UNKNOWN_BCI UINT32_MAX

/*
 * A thread was about to run the instruction at `address`, with these registers. Fills in its scopes
 * from the innermost that is known, and returns their number; or 0.
 */
size_t hoisted__scopes(struct methods *methods, struct decoder *decoder, u64 address,
                       const u64 *registers, struct java_scope scopes[MAX_SCOPES]);
