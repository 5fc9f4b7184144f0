/* One binary's unwind rules, by offset in its file. A zeroed table is empty. */
#pragma once

#include "base/pool.h"
#include "stacks/shared.h"

#define NO_RULE 0

struct table_rows {
    struct unwind_row *items;
    size_t count, capacity;
};

struct unwind_table {
    struct table_rows rows; /* rising; the first has offset 0 */
    struct pool rules;      /* of struct unwind_rule */
};

/* Takes rules by address as linked. */
struct rule_sink {
    /* `rule` holds from `start` up to `end`. Calls come in rising order. Returns 0 or -ENOMEM. */
    int (*add)(struct rule_sink *sink, u64 start, u64 end, const struct unwind_rule *rule);
};

/* Compiles the table of the ELF file in `fd`. What cannot be understood gets UNWIND_NONE. */
int unwind_table__build(struct unwind_table *table, int fd);
void unwind_table__free(struct unwind_table *table);
/* The rule of the last row at or before `offset`. There is at least one row. */
u32 unwind_rows__find(const struct unwind_row *rows, size_t count, u64 offset);
