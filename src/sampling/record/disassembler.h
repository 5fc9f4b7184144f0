/* Reduces machine code to its flow of control, with Capstone. */
#pragma once

#include "base/vec.h"

enum machine {
    MACHINE_X86_64,
    MACHINE_ARM64,
};

#ifdef __aarch64__
#define MACHINE_NATIVE MACHINE_ARM64
#else
#define MACHINE_NATIVE MACHINE_X86_64
#endif

enum step {
    STEP_ON,      /* to the next instruction; calls do too */
    STEP_PADDING, /* the same, and it does nothing else */
    STEP_BRANCH,  /* to the next, or to the target */
    STEP_JUMP,
    STEP_COMPUTED, /* a jump through a register or a table */
    STEP_OUT,      /* a return or a trap */
};

struct instruction {
    u64 address, target;
    u8 size, step;
};

typedef VEC(struct instruction) instruction_list;

struct disassembler;

int disassembler__open(enum machine machine, struct disassembler **disassembler);
/* Accepts NULL. */
void disassembler__close(struct disassembler *disassembler);
/* Sets `list` to instructions that cover all of the code, which lies at `address`. */
int disassembler__run(struct disassembler *disassembler, const u8 *code, size_t size, u64 address,
                      instruction_list *list);
