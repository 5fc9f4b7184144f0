#include "stacks/hotspot/instructions.h"

#include <stdlib.h>
#include <string.h>

#include "stacks/unwind.h"

#define MAX_INSTRUCTION_BYTES 15

#if UNWIND_ARM64
static enum action action_of(struct decoder *decoder)
{
    const cs_arm64 *detail = &decoder->found->detail->arm64;
    unsigned id = decoder->found->id;

    if (id == ARM64_INS_BL || id == ARM64_INS_BLR)
        return ACTION_CALL;
    if (id == ARM64_INS_RET || id == ARM64_INS_BRK)
        return ACTION_LEAVE;
    if (id == ARM64_INS_BR)
        return ACTION_JUMP;
    if (id == ARM64_INS_B || id == ARM64_INS_CBZ || id == ARM64_INS_CBNZ || id == ARM64_INS_TBZ ||
        id == ARM64_INS_TBNZ) {
        decoder->target = detail->operands[detail->op_count - 1].imm;
        return id == ARM64_INS_B && detail->cc == ARM64_CC_INVALID ? ACTION_JUMP : ACTION_BRANCH;
    }
    for (const cs_arm64_op *op = detail->operands; op < detail->operands + detail->op_count; op++) {
        if (op->type == ARM64_OP_MEM && op->mem.base != ARM64_REG_SP &&
            op->mem.base != ARM64_REG_X28) { /* the thread */
            decoder->memory = op;
            return op->mem.disp ? ACTION_FIELD_ACCESS : ACTION_RAW_ACCESS;
        }
    }
    return ACTION_COMPUTE;
}

static bool read_register(const char *name, const u64 *registers, u64 *value)
{
    size_t number = !strcmp(name, "fp")   ? 29
                    : !strcmp(name, "lr") ? 30
                                          : strtoul(name + 1, NULL, 10);

    if (!strchr("xwfl", *name) || name[1] == 'z' || number >= UNWIND_GENERAL_REGISTERS)
        return false;
    *value = *name == 'w' ? (u64)(s32)registers[number] : registers[number];
    return true;
}

static u64 scale_of(const cs_arm64_op *op)
{
    return 1ULL << (op->shift.value & 63);
}

enum direction decoder__direction(const struct decoder *decoder)
{
    const char *name = decoder->found->mnemonic;

    return !strncmp(name, "ldr", 3) || !strncmp(name, "ldur", 4)   ? DIRECTION_LOAD
           : !strncmp(name, "str", 3) || !strncmp(name, "stur", 4) ? DIRECTION_STORE
                                                                   : DIRECTION_EITHER;
}

typedef cs_arm64_op operand;
#else
static enum action action_of(struct decoder *decoder)
{
    const cs_x86 *detail = &decoder->found->detail->x86;
    unsigned id = decoder->found->id;

    if (id == X86_INS_CALL)
        return ACTION_CALL;
    if (id == X86_INS_RET || id == X86_INS_HLT || id == X86_INS_INT3)
        return ACTION_LEAVE;
    if (cs_insn_group(decoder->handle, decoder->found, CS_GRP_JUMP)) {
        decoder->target = detail->operands[0].type == X86_OP_IMM ? detail->operands[0].imm : 0;
        return id == X86_INS_JMP ? ACTION_JUMP : ACTION_BRANCH;
    }
    for (const cs_x86_op *op = detail->operands; op < detail->operands + detail->op_count; op++) {
        if (op->type == X86_OP_MEM && id != X86_INS_LEA && id != X86_INS_NOP &&
            op->mem.base != X86_REG_RSP && op->mem.base != X86_REG_RIP &&
            op->mem.base != X86_REG_R15) { /* the thread */
            decoder->memory = op;
            return op->mem.disp ? ACTION_FIELD_ACCESS : ACTION_RAW_ACCESS;
        }
    }
    return ACTION_COMPUTE;
}

static bool read_register(const char *name, const u64 *registers, u64 *value)
{
    static const char *const names[UNWIND_GENERAL_REGISTERS] = {"r15", "r14", "r13", "r12", "rbp",
                                                                "rbx", "r11", "r10", "r9",  "r8",
                                                                "rax", "rcx", "rdx", "rsi", "rdi"};

    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (!strcmp(name, names[i])) {
            *value = registers[i];
            return true;
        }
    }
    return false;
}

static u64 scale_of(const cs_x86_op *op)
{
    return op->mem.scale;
}

enum direction decoder__direction(const struct decoder *decoder)
{
    if (decoder->memory != decoder->found->detail->x86.operands)
        return DIRECTION_LOAD;
    return strstr(decoder->found->mnemonic, "mov") ? DIRECTION_STORE : DIRECTION_EITHER;
}

typedef cs_x86_op operand;
#endif

static bool value_of(const struct decoder *decoder, unsigned id, const u64 *registers, u64 *value)
{
    const char *name = id ? cs_reg_name(decoder->handle, id) : NULL;

    *value = 0;
    return !id || (name && read_register(name, registers, value));
}

u64 decoder__address(const struct decoder *decoder, const u64 *registers)
{
    const operand *op = decoder->memory;
    u64 base, index;

    return value_of(decoder, op->mem.base, registers, &base) &&
                   value_of(decoder, op->mem.index, registers, &index)
               ? base + index * scale_of(op) + op->mem.disp
               : 0;
}

/* On arm64, code is padded with zeros. They trap, but Capstone 4 cannot decode them. */
static bool is_padding(const u8 *bytes, size_t size)
{
    return UNWIND_ARM64 && size >= sizeof(u32) && !memcmp(bytes, &(u32){0}, sizeof(u32));
}

enum action decoder__next(struct decoder *decoder, u64 *at)
{
    u8 bytes[MAX_INSTRUCTION_BYTES];
    size_t size = MIN(sizeof(bytes), decoder->nmethod->stubs - *at);
    const u8 *next = bytes;
    uint64_t address = *at;
    bool read = *at >= decoder->nmethod->code && *at < decoder->nmethod->stubs &&
                vm__read(decoder->vm, *at, bytes, size);

    decoder->target = 0;
    if (read && is_padding(bytes, size)) {
        *at += sizeof(u32);
        return ACTION_LEAVE;
    }
    if (!read || !cs_disasm_iter(decoder->handle, &next, &size, &address, decoder->found)) {
        *at = UINT64_MAX;
        return ACTION_LEAVE;
    }
    *at = address;
    return action_of(decoder);
}

bool decoder__open(struct decoder *decoder, struct vm *vm, const struct nmethod *nmethod)
{
    *decoder = (struct decoder){vm, nmethod};
    if (cs_open(UNWIND_ARM64 ? CS_ARCH_ARM64 : CS_ARCH_X86, UNWIND_ARM64 ? CS_MODE_ARM : CS_MODE_64,
                &decoder->handle) != CS_ERR_OK)
        return false;
    if (cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON) == CS_ERR_OK &&
        (decoder->found = cs_malloc(decoder->handle)))
        return true;
    cs_close(&decoder->handle);
    return false;
}

void decoder__close(struct decoder *decoder)
{
    cs_free(decoder->found, 1);
    cs_close(&decoder->handle);
}
