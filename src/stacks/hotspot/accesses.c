#include "stacks/hotspot/accesses.h"

#include <capstone/capstone.h>

#include "stacks/unwind.h"

#define MAX_WAY_BYTES 2048
#define MAX_TRAP_BYTES 256
#define MAX_INSTRUCTION_BYTES 15
#define MAX_BRANCHES 8

enum action {
    COMPUTE,
    FIELD_ACCESS, /* with a displacement, which a field always has */
    RAW_ACCESS,
    BRANCH,
    CALL,
    LEAVE,
};

struct decoder {
    struct vm *vm;
    const struct nmethod *nmethod;
    csh handle;
    cs_insn *found;
    u64 target; /* of a branch */
};

#if UNWIND_ARM64
static enum action action_of(struct decoder *decoder)
{
    const cs_arm64 *detail = &decoder->found->detail->arm64;
    unsigned id = decoder->found->id;

    if (id == ARM64_INS_BL || id == ARM64_INS_BLR)
        return CALL;
    if (id == ARM64_INS_RET || id == ARM64_INS_BR || id == ARM64_INS_BRK ||
        (id == ARM64_INS_B && detail->cc == ARM64_CC_INVALID))
        return LEAVE;
    if (id == ARM64_INS_B || id == ARM64_INS_CBZ || id == ARM64_INS_CBNZ || id == ARM64_INS_TBZ ||
        id == ARM64_INS_TBNZ) {
        decoder->target = detail->operands[detail->op_count - 1].imm;
        return BRANCH;
    }
    for (const cs_arm64_op *op = detail->operands; op < detail->operands + detail->op_count; op++)
        if (op->type == ARM64_OP_MEM && op->mem.base != ARM64_REG_SP &&
            op->mem.base != ARM64_REG_X28) /* the thread */
            return op->mem.disp ? FIELD_ACCESS : RAW_ACCESS;
    return COMPUTE;
}
#else
static enum action action_of(struct decoder *decoder)
{
    const cs_x86 *detail = &decoder->found->detail->x86;
    unsigned id = decoder->found->id;

    if (id == X86_INS_CALL)
        return CALL;
    if (id == X86_INS_RET || id == X86_INS_JMP || id == X86_INS_HLT || id == X86_INS_INT3)
        return LEAVE;
    if (cs_insn_group(decoder->handle, decoder->found, CS_GRP_JUMP)) {
        decoder->target = detail->operands[0].imm;
        return BRANCH;
    }
    for (const cs_x86_op *op = detail->operands; op < detail->operands + detail->op_count; op++)
        if (op->type == X86_OP_MEM && id != X86_INS_LEA && id != X86_INS_NOP &&
            op->mem.base != X86_REG_RSP && op->mem.base != X86_REG_RIP &&
            op->mem.base != X86_REG_R15) /* the thread */
            return op->mem.disp ? FIELD_ACCESS : RAW_ACCESS;
    return COMPUTE;
}
#endif

/* Moves `at` past one instruction. What cannot be decoded leaves, and moves it past everything. */
static enum action decode(struct decoder *decoder, u64 *at)
{
    u8 bytes[MAX_INSTRUCTION_BYTES];
    size_t size = MIN(sizeof(bytes), decoder->nmethod->stubs - *at);
    const u8 *next = bytes;
    uint64_t address = *at;

    if (*at < decoder->nmethod->code || *at >= decoder->nmethod->stubs ||
        !vm__read(decoder->vm, *at, bytes, size) ||
        !cs_disasm_iter(decoder->handle, &next, &size, &address, decoder->found)) {
        *at = UINT64_MAX;
        return LEAVE;
    }
    *at = address;
    return action_of(decoder);
}

static u64 scope_at(const struct decoder *decoder, u64 pc)
{
    u64 scope;

    return nmethod__next_described(decoder->vm, decoder->nmethod, pc, &scope) == pc ? scope : 0;
}

/* A check that fails branches to a call of the JVM, whose scope is that of the check. */
static u64 scope_of_trap(struct decoder *decoder, u64 start)
{
    for (u64 at = start; at - start < MAX_TRAP_BYTES;) {
        enum action action = decode(decoder, &at);

        if (action == CALL)
            return scope_at(decoder, at);
        if (action == LEAVE || action == BRANCH)
            break;
    }
    return 0;
}

static u64 search(struct decoder *decoder, u64 address)
{
    u64 at = nmethod__last_described(decoder->vm, decoder->nmethod, address);
    u64 start = at, scope = scope_at(decoder, at), branches[MAX_BRANCHES];
    size_t count = 0;
    enum action action;

    if (address - at > MAX_WAY_BYTES)
        return 0;
    for (u64 before = at; action = decode(decoder, &at), at <= address; before = at) {
        /* A null check is described at its start, and may read an object's first word. */
        if (action == LEAVE || action == CALL || (action == RAW_ACCESS && before != start))
            scope = count = 0;
        else if (action == BRANCH)
            branches[count++ % MAX_BRANCHES] = decoder->target;
    }
    if (action != FIELD_ACCESS && action != RAW_ACCESS && action != CALL)
        return 0;
    for (size_t i = 0; i < MIN(count, MAX_BRANCHES); i++) {
        u64 found = scope_of_trap(decoder, branches[(count - 1 - i) % MAX_BRANCHES]);

        if (found)
            return found;
    }
    return count > MAX_BRANCHES ? 0 : scope;
}

u64 accesses__scope_before(struct vm *vm, const struct nmethod *nmethod, u64 address)
{
    struct decoder decoder = {vm, nmethod};
    u64 scope = 0;

    if (cs_open(UNWIND_ARM64 ? CS_ARCH_ARM64 : CS_ARCH_X86, UNWIND_ARM64 ? CS_MODE_ARM : CS_MODE_64,
                &decoder.handle) != CS_ERR_OK)
        return 0;
    if (cs_option(decoder.handle, CS_OPT_DETAIL, CS_OPT_ON) == CS_ERR_OK &&
        (decoder.found = cs_malloc(decoder.handle))) {
        scope = search(&decoder, address);
        cs_free(decoder.found, 1);
    }
    cs_close(&decoder.handle);
    return scope;
}
