/* Where each version of CPython keeps what the walker reads. */
#pragma once

#include "stacks/bytes.h"
#include "stacks/python/shared.h"

#define PYTHON_OLDEST 9
#define PYTHON_NEWEST 14
#define PYTHON_FIRST_WITH_OFFSETS 13
#define PYTHON_OFFSETS_BYTES 256 /* of the start of _PyRuntime */

/*
 * The layout of 3.`minor`. From PYTHON_FIRST_WITH_OFFSETS it takes the start of _PyRuntime too.
 * Returns NULL, or why there is none, as the end of a sentence about the interpreter.
 */
const char *python_layout__find(unsigned minor, struct bytes offsets, struct python_layout *layout);
