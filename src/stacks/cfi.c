#include "stacks/cfi.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

/* DWARF's numbers for the registers. */
#define REGISTER_SP (UNWIND_ARM64 ? 31 : 7)
#define REGISTER_FP (UNWIND_ARM64 ? 29 : 6)
#define REGISTER_BASE (UNWIND_ARM64 ? 19 : 3)
#define REGISTER_LINK (UNWIND_ARM64 ? 30 : 5)
#define MAX_REMEMBERED 16
#define MAX_CIE_PROGRAM 256

enum saved_how {
    SAVED_NOT,
    SAVED_UNDEFINED,
    SAVED_AT, /* at `value` bytes from the CFA */
    SAVED_IN, /* in register `value` */
    SAVED_BY_EXPRESSION,
};

struct register_rule {
    enum saved_how how;
    s64 value;
};

struct frame_state {
    u64 cfa_register;
    s64 cfa_offset;
    struct bytes cfa_expression; /* if it is not empty, it replaces the two above */
    struct register_rule fp, base, return_address, ignored;
};

struct cie {
    Dwarf_CIE entry;
    u8 pointer_encoding;
    bool sized, signal;
};

struct fde {
    u64 start, end, cie;
    struct bytes program;
};

struct compiler {
    struct bytes section;
    u64 address;
    struct idmap cies; /* by offset */
    VEC(struct fde) fdes;
};

struct machine {
    const struct cie *cie;
    struct frame_state state, initial, remembered[MAX_REMEMBERED];
    size_t depth;
};

/* `here` is the address at which the bytes are linked. */
static u64 read_pointer(struct bytes *bytes, u8 encoding, u64 here)
{
    static const u8 sizes[8] = {8, 0, 2, 4, 8};
    u8 size = sizes[encoding & 7], relation = encoding & 0x70;
    bool is_signed = encoding & DW_EH_PE_signed;
    u64 value = size ? bytes__unsigned(bytes, size) : bytes__leb(bytes, is_signed);

    if (size && is_signed)
        value = bytes__extend_sign(value, size * 8);
    if (relation != DW_EH_PE_absptr && relation != DW_EH_PE_pcrel)
        bytes->bad = true;
    return relation == DW_EH_PE_pcrel ? here + value : value;
}

u64 cfi__start_in_header(struct bytes header, u64 address)
{
    u8 encoding = bytes__unsigned(&header, 4) >> 8;

    return read_pointer(&header, encoding, address + 4);
}

static bool read_cie(struct cie *cie, const Dwarf_CIE *entry)
{
    struct bytes data = bytes__of(entry->augmentation_data, entry->augmentation_data_size);

    *cie = (struct cie){.entry = *entry, .sized = entry->augmentation[0] == 'z'};
    for (const char *letter = entry->augmentation + cie->sized; *letter; letter++) {
        if (*letter == 'R')
            cie->pointer_encoding = bytes__unsigned(&data, 1);
        else if (*letter == 'L')
            bytes__take(&data, 1);
        else if (*letter == 'P')
            read_pointer(&data, bytes__unsigned(&data, 1) & 0xf, 0);
        else if (*letter == 'S')
            cie->signal = true;
        else if (*letter != 'B' && *letter != 'G')
            return false;
    }
    return !data.bad && entry->initial_instructions <= entry->initial_instructions_end &&
           entry->initial_instructions_end - entry->initial_instructions <= MAX_CIE_PROGRAM;
}

static int add_cie(struct compiler *compiler, u64 offset, const Dwarf_CIE *entry)
{
    struct cie cie, *kept;

    if (!read_cie(&cie, entry))
        return 0;
    if (!(kept = idmap__put(&compiler->cies, offset)))
        return -ENOMEM;
    *kept = cie;
    return 0;
}

static int add_fde(struct compiler *compiler, const Dwarf_FDE *entry)
{
    const struct cie *cie = idmap__find(&compiler->cies, entry->CIE_pointer);
    struct fde fde = {.cie = entry->CIE_pointer, .program = {entry->start, entry->end}};

    if (!cie || entry->start > entry->end)
        return 0;
    fde.start = read_pointer(&fde.program, cie->pointer_encoding,
                             compiler->address + (entry->start - compiler->section.at));
    fde.end = fde.start + read_pointer(&fde.program, cie->pointer_encoding & 0xf, 0);
    if (cie->sized)
        bytes__take(&fde.program, bytes__uleb(&fde.program));
    return fde.program.bad || !fde.start ? 0 : vec_push(&compiler->fdes, fde);
}

static int read_entries(struct compiler *compiler, bool is_eh_frame)
{
    static const u8 ident[EI_NIDENT] = {[EI_CLASS] = ELFCLASS64, [EI_DATA] = ELFDATA2LSB};
    Elf_Data data = {.d_buf = (void *)compiler->section.at,
                     .d_size = bytes__left(&compiler->section)};
    Dwarf_CFI_Entry entry;
    int err = 0;

    for (Dwarf_Off offset = 0, next = 0; !err && offset < data.d_size; offset = next) {
        int status = dwarf_next_cfi(ident, &data, is_eh_frame, offset, &next, &entry);

        if (status > 0 || next <= offset)
            break;
        if (status == 0)
            err = dwarf_cfi_cie_p(&entry) ? add_cie(compiler, offset, &entry.cie)
                                          : add_fde(compiler, &entry.fde);
    }
    return err;
}

static struct register_rule *saved_register(const struct machine *machine,
                                            struct frame_state *state, u64 number)
{
    if (number == machine->cie->entry.return_address_register)
        return &state->return_address;
    return number == REGISTER_FP     ? &state->fp
           : number == REGISTER_BASE ? &state->base
                                     : &state->ignored;
}

static s64 scaled(const struct machine *machine, u64 offset)
{
    return (s64)(offset * (u64)machine->cie->entry.data_alignment_factor);
}

/* Runs an instruction whose first operand is a register. */
static void run_register_rule(struct machine *machine, u8 op, u64 number, struct bytes *program)
{
    struct register_rule *saved = saved_register(machine, &machine->state, number);

    switch (op) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        saved->how = SAVED_AT;
        saved->value = scaled(machine, bytes__leb(program, op == DW_CFA_offset_extended_sf));
        break;
    case DW_CFA_restore_extended:
        *saved = *saved_register(machine, &machine->initial, number);
        break;
    case DW_CFA_undefined:
        saved->how = SAVED_UNDEFINED;
        break;
    case DW_CFA_same_value:
        saved->how = SAVED_NOT;
        break;
    case DW_CFA_register:
        *saved = (struct register_rule){SAVED_IN, (s64)bytes__uleb(program)};
        break;
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        bytes__take(program, bytes__uleb(program));
        saved->how = SAVED_BY_EXPRESSION;
        break;
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        bytes__uleb(program);
        saved->how = SAVED_BY_EXPRESSION;
        break;
    default:
        program->bad = true;
    }
}

static void run_cfa_rule(struct machine *machine, u8 op, struct bytes *program)
{
    struct frame_state *state = &machine->state;

    state->cfa_expression = (struct bytes){0};
    if (op == DW_CFA_def_cfa_expression)
        state->cfa_expression = bytes__take(program, bytes__uleb(program));
    if (op == DW_CFA_def_cfa || op == DW_CFA_def_cfa_sf || op == DW_CFA_def_cfa_register)
        state->cfa_register = bytes__uleb(program);
    if (op == DW_CFA_def_cfa || op == DW_CFA_def_cfa_offset)
        state->cfa_offset = (s64)bytes__uleb(program);
    if (op == DW_CFA_def_cfa_sf || op == DW_CFA_def_cfa_offset_sf)
        state->cfa_offset = scaled(machine, bytes__sleb(program));
}

/* Runs one instruction, and returns by how many code units it advances. */
static u64 run_instruction(struct machine *machine, struct bytes *program)
{
    u8 op = bytes__unsigned(program, 1), operand = op & 0x3f;

    switch (op & 0xc0 ? op & 0xc0 : op) {
    case DW_CFA_advance_loc:
        return operand;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        return bytes__unsigned(program, 1U << (op - DW_CFA_advance_loc1));
    case DW_CFA_offset:
        run_register_rule(machine, DW_CFA_offset_extended, operand, program);
        return 0;
    case DW_CFA_restore:
        run_register_rule(machine, DW_CFA_restore_extended, operand, program);
        return 0;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_register:
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
    case DW_CFA_def_cfa_expression:
        run_cfa_rule(machine, op, program);
        return 0;
    case DW_CFA_remember_state:
        if (!(program->bad |= machine->depth == MAX_REMEMBERED))
            machine->remembered[machine->depth++] = machine->state;
        return 0;
    case DW_CFA_restore_state:
        if (!(program->bad |= machine->depth == 0))
            machine->state = machine->remembered[--machine->depth];
        return 0;
    case DW_CFA_GNU_args_size:
        bytes__uleb(program);
        return 0;
    case DW_CFA_nop:
    case DW_CFA_AARCH64_negate_ra_state:
        return 0;
    default:
        run_register_rule(machine, op, bytes__uleb(program), program);
        return 0;
    }
}

/* Recognises the few expressions that compilers, linkers and OpenSSL write. */
static enum unwind_kind expression_kind(struct bytes expression, s64 *offset, u8 *extra)
{
    u8 plt[] = {DW_OP_breg16, 0,          DW_OP_lit15, DW_OP_and, 0 /* the threshold */,
                DW_OP_ge,     DW_OP_lit3, DW_OP_shl,   DW_OP_plus};
    u64 number = bytes__unsigned(&expression, 1) - DW_OP_breg0, addend = 0;

    *offset = bytes__sleb(&expression);
    if (number == REGISTER_SP && bytes__left(&expression) == sizeof(plt)) {
        plt[4] = expression.at[4];
        *extra = plt[4] - DW_OP_lit0;
        return memcmp(expression.at, plt, sizeof(plt)) ? UNWIND_NONE : UNWIND_PLT;
    }
    if (bytes__unsigned(&expression, 1) != DW_OP_deref)
        return UNWIND_NONE;
    if (bytes__left(&expression) && *expression.at == DW_OP_plus_uconst) {
        bytes__take(&expression, 1);
        addend = bytes__uleb(&expression);
    }
    *extra = addend;
    if (bytes__left(&expression) || expression.bad || addend != *extra)
        return UNWIND_NONE;
    return number == REGISTER_SP   ? UNWIND_AT_SP
           : number == REGISTER_FP ? UNWIND_AT_FP
                                   : UNWIND_NONE;
}

static s64 place_of(const struct register_rule *saved)
{
    return saved->how == SAVED_AT ? saved->value : 0;
}

static bool return_address_known(const struct register_rule *saved)
{
    return saved->how == SAVED_AT || (saved->how == SAVED_NOT && UNWIND_ARM64) ||
           (saved->how == SAVED_IN && saved->value == REGISTER_LINK);
}

static struct unwind_rule current_rule(const struct machine *machine)
{
    const struct frame_state *state = &machine->state;
    struct unwind_rule rule = {0};
    s64 cfa = state->cfa_offset, return_at = place_of(&state->return_address);

    if (machine->cie->signal)
        return (struct unwind_rule){.kind = UNWIND_SIGNAL};
    if (state->return_address.how == SAVED_UNDEFINED)
        return (struct unwind_rule){.kind = UNWIND_OUTERMOST};
    if (bytes__left(&state->cfa_expression))
        rule.kind = expression_kind(state->cfa_expression, &cfa, &rule.extra);
    else
        rule.kind = state->cfa_register == REGISTER_SP     ? UNWIND_FROM_SP
                    : state->cfa_register == REGISTER_FP   ? UNWIND_FROM_FP
                    : state->cfa_register == REGISTER_BASE ? UNWIND_FROM_BASE
                                                           : UNWIND_NONE;
    rule.cfa = (s32)cfa;
    rule.return_at = (s32)return_at;
    rule.fp_at = (s32)place_of(&state->fp);
    rule.base_at = (s16)place_of(&state->base);
    if (rule.kind == UNWIND_NONE || !return_address_known(&state->return_address) ||
        state->fp.how == SAVED_IN || rule.cfa != cfa || rule.return_at != return_at ||
        rule.fp_at != place_of(&state->fp))
        return (struct unwind_rule){0};
    /* Hardly any frame depends on this register, so one out of reach does not end the walk. */
    if (rule.base_at != place_of(&state->base))
        rule.base_at = 0;
    return rule;
}

static int compile_fde(const struct cie *cie, const struct fde *fde, struct rule_sink *sink)
{
    struct bytes program = {cie->entry.initial_instructions, cie->entry.initial_instructions_end};
    struct machine machine;

    machine.cie = cie;
    machine.depth = 0;
    machine.state = machine.initial = (struct frame_state){0};
    while (bytes__left(&program) && !program.bad)
        run_instruction(&machine, &program);
    if (program.bad)
        return 0;
    machine.initial = machine.state;
    program = fde->program;
    for (u64 at = fde->start; at < fde->end;) {
        u64 advance = 0;

        while (!advance && bytes__left(&program) && !program.bad)
            advance = run_instruction(&machine, &program) * cie->entry.code_alignment_factor;
        if (program.bad)
            return 0;
        struct unwind_rule rule = current_rule(&machine);
        u64 end = advance && advance < fde->end - at ? at + advance : fde->end;

        if (sink->add(sink, at, end, &rule))
            return -ENOMEM;
        at = end;
    }
    return 0;
}

static int by_start(const void *a, const void *b)
{
    return COMPARE(((const struct fde *)a)->start, ((const struct fde *)b)->start);
}

int cfi__compile(struct bytes section, u64 address, bool is_eh_frame, struct rule_sink *sink)
{
    struct compiler compiler = {section, address, IDMAP(struct cie)};
    int err = read_entries(&compiler, is_eh_frame);

    vec_sort(&compiler.fdes, by_start);
    vec_each(fde, &compiler.fdes)
        if (!err)
            err = compile_fde(idmap__find(&compiler.cies, fde->cie), fde, sink);
    vec_free(&compiler.fdes);
    idmap__free(&compiler.cies);
    return err;
}
