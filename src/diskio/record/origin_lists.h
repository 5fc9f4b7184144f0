/* Holds the origins of bios and requests that have several, until their requests complete. */
#pragma once

#include "base/idmap.h"
#include "base/vec.h"
#include "diskio/record/events.h"

struct held_ids;

typedef VEC(struct origin_part) part_list;

/* Lists that are not used up in time are dropped a generation at a time. */
struct origin_lists {
    struct idmap young, old;
    size_t young_parts;
    s64 turned_ns;
    u64 missing; /* were asked for after they were dropped, or never arrived */
};

void origin_lists__init(struct origin_lists *lists);
void origin_lists__free(struct origin_lists *lists);
int origin_lists__take(struct origin_lists *lists, const struct origin_list_event *event);
void origin_lists__age(struct origin_lists *lists, s64 now_ns);
void origin_lists__hold(const struct origin_lists *lists, struct held_ids *held);
/* The origin of the part's first byte, or 0. It uses nothing up. */
u64 origin_lists__first(struct origin_lists *lists, const struct origin_part *part);
/* Appends the plain parts that `part` stands for. Bytes whose list was lost get origin 0. */
int origin_lists__expand(struct origin_lists *lists, const struct origin_part *part,
                         part_list *parts);
