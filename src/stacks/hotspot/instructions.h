/* What the machine instructions of a compiled method do, as far as finding a line needs it. */
#pragma once

#include <capstone/capstone.h>

#include "stacks/hotspot/nmethod.h"

enum action {
    ACTION_COMPUTE,
    ACTION_FIELD_ACCESS, /* with a displacement, which a field always has */
    ACTION_RAW_ACCESS,
    ACTION_BRANCH,
    ACTION_CALL,
    ACTION_JUMP,  /* its target is 0 if that is computed */
    ACTION_LEAVE, /* or it cannot be decoded */
};

enum direction {
    DIRECTION_EITHER,
    DIRECTION_LOAD,
    DIRECTION_STORE
};

struct decoder {
    struct vm *vm;
    const struct nmethod *nmethod;
    csh handle;
    cs_insn *found;
    u64 target;         /* of a branch or a jump */
    const void *memory; /* the operand of an access */
};

bool decoder__open(struct decoder *decoder, struct vm *vm, const struct nmethod *nmethod);
void decoder__close(struct decoder *decoder);
/* Moves `at` past one instruction; or to UINT64_MAX, if there is none. */
enum action decoder__next(struct decoder *decoder, u64 *at);
/* These are of the last instruction, an access. `registers` are as in struct walk; 0 if unknown. */
u64 decoder__address(const struct decoder *decoder, const u64 *registers);
enum direction decoder__direction(const struct decoder *decoder);
