#include "sampling/record/disassembler.h"

#include <capstone/capstone.h>

#define ARM64_INSTRUCTION_BYTES 4

struct disassembler {
    enum machine machine;
    csh handle;
    cs_insn *found;
};

int disassembler__open(enum machine machine, struct disassembler **result)
{
    struct disassembler *disassembler = calloc(1, sizeof(*disassembler));

    if (!disassembler)
        return fail_memory();
    disassembler->machine = machine;
    cs_err status = machine == MACHINE_ARM64
                        ? cs_open(CS_ARCH_ARM64, CS_MODE_ARM, &disassembler->handle)
                        : cs_open(CS_ARCH_X86, CS_MODE_64, &disassembler->handle);

    if (status == CS_ERR_OK)
        status = cs_option(disassembler->handle, CS_OPT_DETAIL, CS_OPT_ON);
    if (status == CS_ERR_OK && !(disassembler->found = cs_malloc(disassembler->handle)))
        status = CS_ERR_MEM;
    if (status != CS_ERR_OK) {
        disassembler__close(disassembler);
        return fail(-ENOTSUP, "Capstone: %s", cs_strerror(status));
    }
    *result = disassembler;
    return 0;
}

void disassembler__close(struct disassembler *disassembler)
{
    if (!disassembler)
        return;
    if (disassembler->found)
        cs_free(disassembler->found, 1);
    if (disassembler->handle)
        cs_close(&disassembler->handle);
    free(disassembler);
}

static enum step step_of_x86(const struct disassembler *disassembler, u64 *target)
{
    const cs_insn *found = disassembler->found;
    const cs_x86_op *operand = found->detail->x86.operands;
    unsigned id = found->id;

    if (id == X86_INS_NOP)
        return STEP_PADDING;
    if (id == X86_INS_RET || id == X86_INS_UD2 || id == X86_INS_HLT || id == X86_INS_INT3)
        return STEP_OUT;
    if (!cs_insn_group(disassembler->handle, found, CS_GRP_JUMP) && id != X86_INS_LOOP &&
        id != X86_INS_LOOPE && id != X86_INS_LOOPNE)
        return STEP_ON;
    /* A jump through one fixed word is a tail call. */
    if (operand->type == X86_OP_MEM && operand->mem.index == X86_REG_INVALID)
        return STEP_OUT;
    if (operand->type != X86_OP_IMM)
        return STEP_COMPUTED;
    *target = operand->imm;
    return id == X86_INS_JMP ? STEP_JUMP : STEP_BRANCH;
}

static enum step step_of_arm64(const cs_insn *found, u64 *target)
{
    const cs_arm64 *detail = &found->detail->arm64;

    switch (found->id) {
    case ARM64_INS_NOP:
        return STEP_PADDING;
    case ARM64_INS_RET:
    case ARM64_INS_BRK:
        return STEP_OUT;
    case ARM64_INS_BR:
        return STEP_COMPUTED;
    case ARM64_INS_B:
    case ARM64_INS_CBZ:
    case ARM64_INS_CBNZ:
    case ARM64_INS_TBZ:
    case ARM64_INS_TBNZ:
        *target = detail->operands[detail->op_count - 1].imm;
        return found->id == ARM64_INS_B && detail->cc == ARM64_CC_INVALID ? STEP_JUMP : STEP_BRANCH;
    default:
        return STEP_ON;
    }
}

/*
 * Capstone lacks much of AVX-512, and a wrong length would garble what follows. VEX and EVEX
 * instructions never branch, and their length follows from a few bytes. 0 for any other.
 */
static size_t vector_length(const u8 *code, size_t size)
{
    size_t prefix = code[0] == 0x62 ? 4 : code[0] == 0xc4 ? 3 : code[0] == 0xc5 ? 2 : 0;

    if (!prefix || size < prefix + 3)
        return 0;
    u8 map = prefix == 2 ? 1 : code[1] & 7, opcode = code[prefix];
    u8 mode = code[prefix + 1] >> 6, base = code[prefix + 1] & 7;
    bool indexed = mode != 3 && base == 4;
    bool immediate = map == 3 || (map == 1 && ((opcode & 0xfc) == 0x70 || opcode == 0xc2 ||
                                               (opcode >= 0xc4 && opcode <= 0xc6)));

    if (map == 1 && opcode == 0x77) /* vzeroupper has no operands */
        return prefix + 1;
    if (indexed)
        base = code[prefix + 2] & 7;
    size_t displacement = mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;

    return MIN(prefix + 2 + indexed + displacement + immediate, size);
}

static struct instruction decode_one(struct disassembler *disassembler, const u8 *code, size_t size,
                                     uint64_t address)
{
    bool arm64 = disassembler->machine == MACHINE_ARM64;
    struct instruction next = {address, .size = arm64 ? 0 : vector_length(code, size)};

    if (next.size)
        return next;
    if (!cs_disasm_iter(disassembler->handle, &code, &size, &address, disassembler->found)) {
        next.size = arm64 ? MIN(size, ARM64_INSTRUCTION_BYTES) : 1;
        return next;
    }
    next.size = disassembler->found->size;
    next.step = arm64 ? step_of_arm64(disassembler->found, &next.target)
                      : step_of_x86(disassembler, &next.target);
    return next;
}

int disassembler__run(struct disassembler *disassembler, const u8 *code, size_t size, u64 address,
                      instruction_list *list)
{
    list->count = 0;
    for (size_t at = 0; at < size; at += list->items[list->count - 1].size) {
        if (vec_push(list, decode_one(disassembler, code + at, size - at, address + at)))
            return -ENOMEM;
    }
    return 0;
}
