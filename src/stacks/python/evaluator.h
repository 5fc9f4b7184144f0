/* Finds the machine code of the function that runs Python frames, even in a stripped binary. */
#pragma once

#include "stacks/object.h"

#define PYTHON_EVALUATOR_PARTS 4

/* Offsets in the file. The compiler may have moved the function's rare paths elsewhere. */
struct python_evaluator {
    struct {
        u64 start, end;
    } parts[PYTHON_EVALUATOR_PARTS];
    size_t count;
};

/* `address` is that of the function, as linked. Finds nothing without an .eh_frame_hdr. */
void python_evaluator__find(struct python_evaluator *evaluator, Elf *elf, int fd, u64 address);
bool python_evaluator__holds(const struct python_evaluator *evaluator, u64 offset);
