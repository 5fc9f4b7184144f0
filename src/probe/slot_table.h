/* Reads a table that slot_table.bpf.h defines. For the main thread. */
#pragma once

#include "probe/probe.h"

/* `entry` begins with a struct slot. Anything but 0 ends the walk. */
typedef int (*slot_visitor)(void *context, const void *entry);

/*
 * Visits each entry of NAME_slots and NAME_overflow. One that hooks add or remove meanwhile may be
 * missed, or met twice. Returns what ended the walk, or 0.
 */
int slot_table__walk(const struct bpf_map *slots, const struct bpf_map *overflow,
                     slot_visitor visit, void *context);
/* The same for frequent walks, at next to no cost while the table stays empty. */
int slot_table__walk_if_used(const struct bpf_map *slots, const struct bpf_map *overflow,
                             const struct bpf_map *used, slot_visitor visit, void *context);
/* That keeps the slots mapped, until this call. It must come before the map is destroyed. */
void slot_table__close(const struct bpf_map *slots);
