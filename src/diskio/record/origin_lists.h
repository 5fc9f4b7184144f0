/* Holds the origins of bios and requests that have several, until their requests complete. */
#pragma once

#include "base/idmap.h"
#include "base/vec.h"
#include "diskio/record/events.h"

typedef VEC(struct part) part_list;

/* Spreads that are not used up in time are dropped a generation at a time. */
struct spreads {
    struct idmap young, old;
    size_t young_parts;
    s64 turned_ns;
    u64 missing; /* were asked for after they were dropped, or never arrived */
};

void spreads__init(struct spreads *spreads);
void spreads__free(struct spreads *spreads);
int spreads__take(struct spreads *spreads, const struct parts_event *event);
void spreads__age(struct spreads *spreads, s64 now_ns);
/* Appends the plain parts that `part` stands for. Bytes whose spread was lost get origin 0. */
int spreads__expand(struct spreads *spreads, const struct part *part, part_list *parts);
