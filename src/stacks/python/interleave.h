/* Puts Python frames in the place of the native frames of the evaluator that ran them. */
#pragma once

#include "stacks/python/build.h"
#include "stacks/python/definitions.h"
#include "stacks/walk.h"

struct python_interleaver {
    const struct python_definitions *definitions;
    const struct python_build *build;
    struct binary *binary, *generated; /* as in struct runtime_instance */

    const struct python_stack *stack;
    size_t next;  /* of its frames */
    bool unnamed; /* the code of some was not known */
    struct raw_frame native[WALK_MAX_FRAMES];
    struct frame_name names[PYTHON_MAX_FRAMES]; /* to which the walk's frames point */
};

/* How many of the walk's frames are the evaluator's. */
size_t python_interleaver__count_calls(const struct python_interleaver *interleaver,
                                       const struct walk *walk);
/* Set the first four members. Returns false if some frames, names or lines could not be read. */
bool python_interleaver__run(struct python_interleaver *interleaver,
                             const struct python_stack *stack, struct walk *walk);
