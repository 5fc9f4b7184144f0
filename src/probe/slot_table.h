/* Reads a table that slot_table.bpf.h defines. For the main thread. */
#pragma once

#include "probe/probe.h"

struct slot_table {
    const struct bpf_map *slots, *overflow, *used;
    const u8 *mapped; /* the slots, or NULL */
};

/* The table of this name in an open skeleton. */
#define SLOT_TABLE_IN(bpf, name)                                                                   \
    ((struct slot_table){(bpf)->maps.name##_slots, (bpf)->maps.name##_overflow,                    \
                         (bpf)->maps.name##_used})

/* `entry` begins with a struct slot. Anything but 0 ends the walk. */
typedef int (*slot_visitor)(void *context, const void *entry);

/*
 * Visits each entry. One that hooks add or remove meanwhile may be missed, or met twice. Returns
 * what ended the walk, or 0.
 */
int slot_table__walk(const struct slot_table *table, slot_visitor visit, void *context);
/* The same for frequent walks, at next to no cost while the table stays empty. */
int slot_table__walk_if_used(struct slot_table *table, slot_visitor visit, void *context);
/* That keeps the slots mapped, until this call. It must come before the maps are destroyed. */
void slot_table__close(struct slot_table *table);
