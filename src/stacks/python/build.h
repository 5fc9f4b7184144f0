/* What the program or library of a CPython says of itself. */
#pragma once

#include "stacks/binary.h"
#include "stacks/python/evaluator.h"
#include "stacks/python/layouts.h"

struct python_build {
    char version[24];
    char problem[160]; /* why its frames cannot be read, to follow its name; or "" */
    struct python_layout layout;
    struct python_evaluator evaluator;
};

/* Returns false if it is worth trying again, through another process. */
bool python_build__read(struct python_build *build, struct binary *binary);
