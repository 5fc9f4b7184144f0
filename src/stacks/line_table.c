#include "stacks/line_table.h"

#include <dwarf.h>
#include <stdint.h>

#define FIRST_VERSION 2
#define LAST_VERSION 5

bool line_program__open(struct line_program *program, struct bytes bytes)
{
    u64 length = bytes__unsigned(&bytes, 4);

    *program = (struct line_program){.offset_size = length == DWARF3_LENGTH_64_BIT ? 8 : 4};
    if (length == DWARF3_LENGTH_64_BIT)
        length = bytes__unsigned(&bytes, 8);
    bytes = bytes__take(&bytes, length);
    u64 version = bytes__unsigned(&bytes, 2);

    bytes__take(&bytes, version >= 5 ? 2 : 0); /* the sizes of an address and a segment */
    struct bytes header = bytes__take(&bytes, bytes__unsigned(&bytes, program->offset_size));

    program->instruction_size = bytes__unsigned(&header, 1);
    bytes__take(&header, version >= 4 ? 2 : 1); /* operations in an instruction; is_stmt */
    program->line_base = (int)bytes__extend_sign(bytes__unsigned(&header, 1), 8);
    program->line_range = bytes__unsigned(&header, 1);
    program->opcode_base = bytes__unsigned(&header, 1);
    program->argument_counts = bytes__take(&header, (u64)program->opcode_base - 1);
    program->names = version >= 5 ? header : (struct bytes){0};
    program->opcodes = bytes;
    return !header.bad && version >= FIRST_VERSION && version <= LAST_VERSION &&
           program->line_range;
}

enum effect {
    EFFECT_NONE,
    EFFECT_ROW,
    EFFECT_LAST_ROW,
};

static enum effect run_extended(struct bytes *opcodes, struct line_row *row)
{
    struct bytes body = bytes__take(opcodes, bytes__uleb(opcodes));
    u64 opcode = bytes__unsigned(&body, 1);

    if (opcode == DW_LNE_set_address)
        row->address = bytes__unsigned(&body, MIN(bytes__left(&body), sizeof(u64)));
    return opcode == DW_LNE_end_sequence ? EFFECT_LAST_ROW : EFFECT_NONE;
}

static enum effect run_opcode(const struct line_program *program, struct bytes *opcodes,
                              struct line_row *row)
{
    u64 opcode = bytes__unsigned(opcodes, 1), step = program->instruction_size;

    if (opcode >= program->opcode_base) {
        opcode -= program->opcode_base;
        row->address += opcode / program->line_range * step;
        row->line += program->line_base + opcode % program->line_range;
        return EFFECT_ROW;
    }
    switch (opcode) {
    case 0:
        return run_extended(opcodes, row);
    case DW_LNS_copy:
        return EFFECT_ROW;
    case DW_LNS_advance_pc:
        row->address += bytes__uleb(opcodes) * step;
        break;
    case DW_LNS_advance_line:
        row->line += bytes__sleb(opcodes);
        break;
    case DW_LNS_set_file:
        row->file = bytes__uleb(opcodes);
        break;
    case DW_LNS_const_add_pc:
        row->address += (UINT8_MAX - program->opcode_base) / program->line_range * step;
        break;
    case DW_LNS_fixed_advance_pc:
        row->address += bytes__unsigned(opcodes, 2);
        break;
    default:
        for (u8 i = 0; i < program->argument_counts.at[opcode - 1]; i++)
            bytes__uleb(opcodes);
    }
    return EFFECT_NONE;
}

int line_program__read_sequence(const struct line_program *program, struct bytes *opcodes,
                                struct line_rows *rows)
{
    struct line_row row = {.file = 1, .line = 1};
    enum effect effect = EFFECT_NONE;
    bool rises = true;

    rows->count = 0;
    while (effect != EFFECT_LAST_ROW && bytes__left(opcodes)) {
        if ((effect = run_opcode(program, opcodes, &row)) == EFFECT_NONE)
            continue;
        rises &= !rows->count || rows->items[rows->count - 1].address <= row.address;
        if (vec_push(rows, row))
            return -ENOMEM;
    }
    bool cut_short = opcodes->bad || (rows->count && effect != EFFECT_LAST_ROW);

    if (cut_short || !rises)
        rows->count = 0;
    return cut_short ? -EBADMSG : 0;
}

static void skip_form(const struct line_program *program, struct bytes *bytes, u64 form)
{
    const char *text = form == DW_FORM_string ? bytes__text(*bytes) : NULL;

    if (text)
        bytes__take(bytes, strlen(text) + 1);
    else if (form == DW_FORM_udata)
        bytes__uleb(bytes);
    else if (form == DW_FORM_line_strp || form == DW_FORM_strp)
        bytes__take(bytes, program->offset_size);
    else if (form == DW_FORM_data16)
        bytes__take(bytes, MD5_BYTES);
    else
        bytes__take(bytes, UINT64_MAX); /* nothing after it can be found */
}

/* Moves through a list of folders or files. Returns the checksum of entry `wanted`, or NULL. */
static const u8 *read_entries(const struct line_program *program, struct bytes *bytes, u64 wanted)
{
    u64 fields = bytes__unsigned(bytes, 1);
    const struct bytes formats = *bytes;
    bool has_md5 = false;

    for (u64 i = 0; i < fields; i++) {
        has_md5 |= bytes__uleb(bytes) == DW_LNCT_MD5;
        bytes__uleb(bytes);
    }
    if (wanted != UINT64_MAX && !has_md5)
        return NULL;
    for (u64 entry = 0, count = bytes__uleb(bytes); fields && !bytes->bad && entry < count;
         entry++) {
        struct bytes format = formats;

        for (u64 i = 0; i < fields; i++) {
            u64 content = bytes__uleb(&format), form = bytes__uleb(&format);
            const u8 *value = bytes->at;

            skip_form(program, bytes, form);
            if (entry == wanted && content == DW_LNCT_MD5 && form == DW_FORM_data16 && !bytes->bad)
                return value;
        }
    }
    return NULL;
}

const u8 *line_program__md5(const struct line_program *program, u64 file)
{
    static const u8 absent[MD5_BYTES];
    struct bytes names = program->names;

    read_entries(program, &names, UINT64_MAX);
    const u8 *md5 = read_entries(program, &names, file);

    return md5 && memcmp(md5, absent, MD5_BYTES) != 0 ? md5 : NULL;
}

const struct line_row *line_rows__find(const struct line_rows *rows, u64 address)
{
    const struct line_row *row = rows->items;

    for (size_t count = rows->count; count > 1; count -= count / 2)
        if (row[count / 2].address <= address)
            row += count / 2;
    return row;
}
