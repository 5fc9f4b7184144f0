/*
 * Decodes DWARF line programs. libdw sorts a unit's rows into one list, in which those of functions
 * that the linker dropped or folded cannot be told from the rest. Here each sequence stays apart.
 */
#pragma once

#include "base/vec.h"
#include "stacks/bytes.h"

#define MD5_BYTES 16

struct line_program {
    struct bytes opcodes;
    struct bytes argument_counts; /* of the standard opcodes */
    struct bytes names;           /* of folders and files; empty before DWARF 5 */
    u8 offset_size, instruction_size, line_range, opcode_base;
    int line_base;
};

struct line_row {
    u64 address;
    u32 file, line;
};

struct line_rows {
    struct line_row *items;
    size_t count, capacity;
};

/* Reads the header at the start of `bytes`. False if it is damaged, or of an unknown version. */
bool line_program__open(struct line_program *program, struct bytes bytes);
/*
 * Sets `rows` to the next sequence of `opcodes`, in which the last row is the end of the code.
 * There are none if its addresses go backwards. Returns 0, -ENOMEM or -EBADMSG, without a message.
 */
int line_program__read_sequence(const struct line_program *program, struct bytes *opcodes,
                                struct line_rows *rows);
/* The checksum that the compiler took of a source file, or NULL. */
const u8 *line_program__md5(const struct line_program *program, u64 file);

/* The last row at or before an address, or else the first. There is at least one row. */
const struct line_row *line_rows__find(const struct line_rows *rows, u64 address);
