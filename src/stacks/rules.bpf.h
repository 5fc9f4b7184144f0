/* Finds the unwind rule for an address, in the tables that platio has loaded. */
#pragma once

#include "stacks/sites.h"
#include "stacks/work.bpf.h"

#define STACK_NO_RULE (-1)
#define STACK_NO_RANGE (-2)
#define STACK_RANGE_STEPS 12
#define STACK_ROW_STEPS 21

_Static_assert(CODE_MAP_RANGES < 1 << STACK_RANGE_STEPS && STACK_ROWS < 1 << STACK_ROW_STEPS,
               "a bisection must have enough steps");

PROBE_MAP(shared_stack_ranges, ARRAY, struct stack_range, STACK_RANGES, BPF_F_MMAPABLE);
PROBE_MAP(shared_stack_tables, ARRAY, struct stack_table, STACK_TABLES, BPF_F_MMAPABLE);
PROBE_MAP(shared_stack_rows, ARRAY, struct unwind_row, STACK_ROWS, BPF_F_MMAPABLE);
PROBE_MAP(shared_stack_rules, ARRAY, struct unwind_rule, STACK_RULES, BPF_F_MMAPABLE);
PROBE_MAP(shared_stack_hints, ARRAY, u64, STACK_HINTS, BPF_F_MMAPABLE);
PROBE_MAP(shared_stack_sites, ARRAY, struct unwind_site, STACK_SITES, BPF_F_MMAPABLE);

/*
 * The bisections compute with masks, not branches, which would give the verifier a path for each
 * outcome. This is all ones if `a` <= `b`, for numbers below 2^63.
 */
INLINE u64 stack_at_most(u64 a, u64 b)
{
    u64 difference = b - a;

    barrier_var(difference);
    return ~(u64)((s64)difference >> 63);
}

/* The last of `count` ranges that starts at or before `address`, or else the first. */
GLOBAL u32 stack_find_range(u64 first, u64 count, u64 address)
{
    for (int i = 0; i < STACK_RANGE_STEPS && count > 1; i++) {
        struct stack_range *range =
            map_at(&shared_stack_ranges, (first + count / 2) & (STACK_RANGES - 1));

        if (!range)
            break;
        first += count / 2 & stack_at_most(range->start, address);
        count -= count / 2;
    }
    return first & (STACK_RANGES - 1);
}

/* A table's first row has offset 0. */
GLOBAL int stack_find_row(u64 first, u64 count, u64 offset)
{
    for (int i = 0; i < STACK_ROW_STEPS && count > 1; i++) {
        struct unwind_row *row = map_at(&shared_stack_rows, first + count / 2);

        if (!row)
            break;
        first += count / 2 & stack_at_most(row->offset, offset);
        count -= count / 2;
    }
    struct unwind_row *row = map_at(&shared_stack_rows, first);

    return row ? (int)row->rule : STACK_NO_RULE;
}

INLINE int stack_search_rule(u64 first, u64 count, u64 address)
{
    struct stack_range *range =
        map_at(&shared_stack_ranges, stack_find_range(first, count, address));

    if (!range || !count || address < range->start || address >= range->end)
        return STACK_NO_RANGE;
    const volatile struct stack_table *table = map_at(&shared_stack_tables, range->table);

    if (!table || !table->count)
        return STACK_NO_RULE;
    return stack_find_row(table->first, table->count, address - range->base);
}

INLINE int stack_rule_number(const struct code_map *code_map, u64 address)
{
    u64 key = stack_hint_key(code_map->layout, address);
    volatile u64 *first = map_at(&shared_stack_hints, key & (STACK_HINTS - 1));

    if (!first)
        return STACK_NO_RULE;
    u64 hint = *first;

    if (stack_hint_matches(hint, key))
        return hint & (STACK_RULES - 1);
    volatile u64 *second = map_at(&shared_stack_hints, (key ^ 1) & (STACK_HINTS - 1));

    if (!second)
        return STACK_NO_RULE;
    u64 other = *second;

    if (stack_hint_matches(other, key))
        return other & (STACK_RULES - 1);
    int number = stack_search_rule(code_map->first, code_map->count, address);

    if (number >= 0 && hint && !other)
        *second = stack_hint(key, number);
    else if (number >= 0)
        *first = stack_hint(key, number);
    return number;
}
